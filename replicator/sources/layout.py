"""Finds the home among a backup's files: at the top, in a folder, or regrouped. An old copy is never taken for it."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from replicator.repo.view import MARKER, View
from replicator.strategies.blobs import is_file
from replicator.strategies.model import Unreadable
from replicator.system.errors import UNCHANGED, ReplicatorError

_DOCUMENTS = {
    "SOUL.md": "SOUL.md",
    "config.yaml": "config.yaml",
    "MEMORY.md": "memories/MEMORY.md",
    "USER.md": "memories/USER.md",
    "jobs.json": "cron/jobs.json",
    "memory_store.db": "memory_store.db",
    MARKER: MARKER,
}
_DECOY = re.compile(
    r"(^|/)(\.?(backups?|archived?|archives|old|previous|(state-)?snapshots?|checkpoints|trash)"
    r"|[^/]*(\d{8}|\d{4}-\d\d-\d\d)[^/]*|[^/]*[._-](bak|old)"
    r"|docs?|examples?|templates?|tests?|fixtures|workspace|plans|sandboxes|scripts|plugins|hooks|instances"
    r"|hermes-agent|node_modules|__MACOSX|_external|\.(claude|agents|github|cursor|codex|openclaw))/",
    re.IGNORECASE,
)
_SKILLS = re.compile(r"((?:[^/]+/)*?skills)/")
_PROFILES = re.compile(r"((?:[^/]+/)*?profiles)/[a-z0-9][a-z0-9_-]*/")
_NAMED_AS_A_HOME = re.compile(r"(^|/)\.?hermes([_-]home)?$", re.IGNORECASE)
_HERMES_KEYS = re.compile(
    rb"^(_config_version|model|toolsets|platform_toolsets|custom_providers|mcp_servers|terminal|memory|display):",
    re.MULTILINE,
)


class Layout(NamedTuple):
    folder: str
    """Empty for the top."""
    strays: Mapping[str, list[str]]
    """By its path in a home: where, within the folder, a file or folder lies instead. Several leave it in doubt."""


class _Part(NamedTuple):
    name: str
    """Its path in a home."""
    path: str

    @property
    def home(self) -> str | None:
        """The folder that is a home if this part is in its usual place."""
        return self.path.removesuffix(self.name).rstrip("/") if f"/{self.path}".endswith(f"/{self.name}") else None


def find_layout(view: View) -> Layout | None:
    """`None` if nothing looks like a home. Raises if several folders do."""
    parts = set(_parts(view))
    current = {part for part in parts if not _DECOY.search(part.path)}
    # Where there is nothing but what looks like an old copy, that copy is the backup.
    for candidates in (current, {part for part in parts if part.home is not None}):
        folder = _folder_of(candidates, view)
        if folder is not None:
            return Layout(folder, _strays(parts, folder))
    return None


def strays_at_top(view: View) -> Mapping[str, list[str]]:
    """The strays of a home at the top. There are none if the parts that were found belong to homes further down."""
    with suppress(ReplicatorError):
        if (layout := find_layout(view)) and not layout.folder:
            return layout.strays
    return {}


def is_hermes_config(data: bytes) -> bool:
    return bool(_HERMES_KEYS.search(data.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")))


def _parts(view: View) -> Iterator[_Part]:
    for path, entry in view.files.items():
        name = path.rpartition("/")[2]
        if not is_file(entry) or (name != "SKILL.md" and name not in _DOCUMENTS):
            continue
        skills, profiles = _SKILLS.match(path), _PROFILES.match(path)
        if profiles and name != MARKER and not (skills and skills.end() < profiles.end()):
            yield _Part("profiles", profiles[1])
        elif skills:
            yield from [_Part("skills", skills[1])] * (name == "SKILL.md")
        elif name in _DOCUMENTS and _is_hermes(view, path, name):
            yield _Part(_DOCUMENTS[name], path)


def _is_hermes(view: View, path: str, name: str) -> bool:
    """Many programs have a config.yaml or a jobs.json."""
    with suppress(Unreadable):
        if name == "config.yaml":
            return is_hermes_config(view.read(path) or b"")
        if name == "jobs.json":
            return f"/{path}".endswith("/cron/jobs.json") or b'"schedule"' in (view.read(path) or b"")
    return name not in ("config.yaml", "jobs.json")


def _folder_of(parts: set[_Part], view: View) -> str | None:
    homes: dict[str, set[str]] = {}
    for part in parts:
        if part.home is not None:
            homes.setdefault(part.home, set()).add(part.name)
    if fleets := [folder for folder, names in homes.items() if MARKER in names]:
        return "" if "" in fleets else _only_one(fleets)
    homes = {folder: names for folder, names in homes.items() if names != {"skills"} or _is_whole(folder, view)}
    if not homes:
        loose = [part for part in parts if part.home is None and part.name != "skills"]
        return _common(loose) if any(part.name == "memories/MEMORY.md" for part in loose) else None
    best = max(homes, key=lambda folder: (len(homes[folder]), -len(folder), folder))
    if not best or len(homes.get("", ())) > 1:
        return ""
    enough = min(2, len(homes[best]))
    alike = [folder for folder, names in homes.items() if names & homes[best] and len(names) >= enough]
    _only_one([folder for folder in alike if not folder.startswith(f"{best}/")])
    inside = [part for part in parts if part.path.startswith(f"{best}/")]
    elsewhere = [part for part in parts if all(part.name != other.name for other in inside)]
    if len(homes[best]) > 1:  # The skills beside such a folder are the surrounding project's.
        elsewhere = [part for part in elsewhere if part.name != "skills"]
    if not elsewhere or len(homes[best]) > 2 or _NAMED_AS_A_HOME.search(best):
        return best
    return _common([*inside, *elsewhere])


def _is_whole(folder: str, view: View) -> bool:
    """Whether skills alone make this folder a home. Many a project has some of its own."""
    wraps_all = all(path.startswith(f"{folder}/") for path in view.files)
    return not folder or wraps_all or bool(_NAMED_AS_A_HOME.search(folder))


def _common(parts: list[_Part]) -> str:
    folders = {posixpath.dirname(part.path) for part in parts}
    return posixpath.dirname(folders.pop()) if len(folders) == 1 else posixpath.commonpath(list(folders))


def _strays(parts: set[_Part], folder: str) -> dict[str, list[str]]:
    prefix = f"{folder}/" if folder else ""
    inside = [part._replace(path=part.path[len(prefix) :]) for part in parts if part.path.startswith(prefix)]
    placed = {part.name for part in inside if part.home == ""}
    copies = {part.home for part in inside if part.home and part.name in placed}
    strays: dict[str, list[str]] = {}
    for part in sorted(inside) if MARKER not in placed else ():
        if part.name not in (*placed, MARKER) and part.home not in copies and not _DECOY.search(part.path):
            strays.setdefault(part.name, []).append(part.path)
    return strays


def _only_one(folders: list[str]) -> str:
    if len(folders) > 1:
        raise ReplicatorError(
            f"there is more than one Hermes home in it: {', '.join(sorted(folder or '.' for folder in folders)[:10])}",
            hint="choose one with --subdir",
            state=UNCHANGED,
            kind="several-homes",
        )
    return folders[0]
