"""Finds the Hermes home among the files of a backup that someone made by hand or with another tool.

The home may be at the top of the backup or in a folder of it, and its files may have been regrouped. There are three
steps:

1. `_parts` finds each file or folder that belongs in a home, such as SOUL.md or skills/.
2. `_home_folder` picks the folder that those parts point to. Old copies count only if there is nothing else.
3. `_strays` lists the parts in that folder which are not where Hermes expects them.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from replicator.exclusions import is_hermes_config
from replicator.repo.records import MARKER
from replicator.repo.view import View
from replicator.strategies.blobs import is_file
from replicator.strategies.model import Unreadable
from replicator.strategies.text.regex import regex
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
"""By its name, the path that each file has in a home."""
_DECOY = regex(
    r"(^|/)(\.?(backups?|archived?|archives|old|previous|(state-)?snapshots?|checkpoints|trash)"
    r"|[^/]*(\d{8}|\d{4}-\d\d-\d\d)[^/]*|[^/]*[._-](bak|old)"
    r"|docs?|examples?|templates?|tests?|fixtures|workspace|plans|sandboxes|scripts|plugins|hooks|instances"
    r"|hermes-agent|node_modules|__MACOSX|_external|\.(claude|agents|github|cursor|codex|openclaw))/",
    re.IGNORECASE,
)
"""Folders whose content can look like a home but is an old copy, a sample or another agent's."""
_SKILLS = regex(r"((?:[^/]+/)*?skills)/")
_PROFILES = regex(r"((?:[^/]+/)*?profiles)/[a-z0-9][a-z0-9_-]*/")
_NAMED_AS_A_HOME = regex(r"(^|/)\.?hermes([_-]home)?$", re.IGNORECASE)


class Layout(NamedTuple):
    folder: str
    """Empty for the top."""
    strays: Mapping[str, list[str]]
    """The parts that are out of place: for each path in a home, where it was found within `folder`.

    If a part was found in several places, we cannot tell which is the right one.
    """


class _Part(NamedTuple):
    """A file or folder of the backup that belongs in a home."""

    name: str
    """Its path in a home."""
    path: str
    """Its path in the backup."""

    @property
    def home(self) -> str | None:
        """The folder in which this part is in its usual place. `None` for a loose part, such as `notes/USER.md`."""
        if not f"/{self.path}".endswith(f"/{self.name}"):
            return None
        return self.path.removesuffix(self.name).rstrip("/")


_Homes = dict[str, set[str]]
"""Each folder that may be a home, with the names of the parts that are in their usual place in it."""


def find_layout(view: View) -> Layout | None:
    """`None` if nothing looks like a home. Raises if several folders do."""
    parts = set(_parts(view))
    folder = _home_folder({part for part in parts if not _DECOY.search(part.path)}, view)
    if folder is None:
        # A backup tool may put everything in a folder such as `backup/` or `2026-01-01/`, which is then the home.
        folder = _home_folder({part for part in parts if part.home is not None}, view)
    if folder is None:
        return None
    return Layout(folder, _strays(parts, folder))


def strays_at_top(view: View) -> Mapping[str, list[str]]:
    """The strays of a home that is at the top of `view`. There are none if the home, or several, lie in folders."""
    with suppress(ReplicatorError):
        if (layout := find_layout(view)) and not layout.folder:
            return layout.strays
    return {}


def _parts(view: View) -> Iterator[_Part]:
    for path, entry in view.files.items():
        name = posixpath.basename(path)
        is_telling = name == "SKILL.md" or name in _DOCUMENTS
        if is_telling and is_file(entry) and (part := _part_shown_by(view, path, name)):
            yield part


def _part_shown_by(view: View, path: str, name: str) -> _Part | None:
    """The part that a file with a telling name is, or lies in."""
    skills, profiles = _SKILLS.match(path), _PROFILES.match(path)
    if profiles and name != MARKER:
        # A profile has the files of a home, but is a part of the home around it. A skill may have a folder
        # `profiles` too, which is none of Hermes'.
        within_a_skill = skills is not None and skills.end() < profiles.end()
        if not within_a_skill:
            return _Part("profiles", profiles[1])
    if skills:
        # A SOUL.md or a config.yaml within a skill is one of that skill's templates.
        return _Part("skills", skills[1]) if name == "SKILL.md" else None
    if name in _DOCUMENTS and _is_hermes(view, path, name):
        return _Part(_DOCUMENTS[name], path)
    return None


def _is_hermes(view: View, path: str, name: str) -> bool:
    """Whether a file is Hermes' own. Many programs have a config.yaml or a jobs.json, so those are read."""
    try:
        if name == "config.yaml":
            return is_hermes_config(view.read(path) or b"")
        if name == "jobs.json":
            return f"/{path}".endswith("/cron/jobs.json") or b'"schedule"' in (view.read(path) or b"")
    except Unreadable:
        return False
    return True


def _home_folder(parts: set[_Part], view: View) -> str | None:
    """The folder that these parts show to be the home. It is empty for the top, and `None` if there is no home."""
    homes = _possible_homes(parts, view)
    if not homes:
        return _folder_of_loose_parts(parts)

    marked = [folder for folder, names in homes.items() if MARKER in names]
    if marked:
        # A repo that we wrote, or a copy of one. The marker lies beside the agent, so nothing has to be guessed.
        return "" if "" in marked else _only_one(marked)

    # The most parts win, and among equals the shortest path.
    best = max(homes, key=lambda folder: (len(homes[folder]), -len(folder), folder))
    if best == "" or len(homes.get("", ())) > 1:
        # A plain copy of a home. A folder within it is an extra copy, even if it has more parts.
        return ""
    # A backup of several machines, such as `laptop/` and `server/`. Only a person can choose.
    _only_one([best, *_rivals(best, homes)])
    return _widened(best, homes[best], parts)


def _possible_homes(parts: set[_Part], view: View) -> _Homes:
    homes: _Homes = {}
    for part in parts:
        if part.home is not None:
            homes.setdefault(part.home, set()).add(part.name)
    # Many a project has skills of its own, in a folder such as `tool/skills/`.
    return {folder: names for folder, names in homes.items() if names != {"skills"} or _skills_suffice(folder, view)}


def _skills_suffice(folder: str, view: View) -> bool:
    """Whether a folder that has skills, and no other part, is a home."""
    if folder == "":
        return True  # A backup of the skills alone.
    if _NAMED_AS_A_HOME.search(folder):
        return True
    # `hermes profile export` puts everything in one folder, which has the profile's name.
    return all(path.startswith(f"{folder}/") for path in view.files)


def _folder_of_loose_parts(parts: set[_Part]) -> str | None:
    """The home in a backup where nothing is in its usual place, such as one with only `identity/MEMORY.md`."""
    loose = [part for part in parts if part.home is None]
    # Any project may have a USER.md or a jobs.json. It takes a MEMORY.md to show that this is an agent.
    if any(part.name == "memories/MEMORY.md" for part in loose):
        return _folder_around(loose)
    return None


def _rivals(best: str, homes: _Homes) -> list[str]:
    """The other folders that are homes as well: they have a part that `best` has too, and are no mere scrap."""
    enough = min(2, len(homes[best]))
    rivals = []
    for folder, names in homes.items():
        is_within_best = f"{folder}/".startswith(f"{best}/")
        if not is_within_best and names & homes[best] and len(names) >= enough:
            rivals.append(folder)
    return rivals


def _widened(best: str, placed: set[str], parts: set[_Part]) -> str:
    """`best`, or a folder around it if the home's parts were sorted into several folders."""
    if len(placed) > 2 or _NAMED_AS_A_HOME.search(best):
        # A whole home within a project or a repo of dotfiles. What lies beside it is not Hermes'.
        return best
    inside = [part for part in parts if part.path.startswith(f"{best}/")]
    names_inside = {part.name for part in inside}
    elsewhere = [part for part in parts if part.name not in names_inside]
    if len(placed) > 1:
        # `agent/SOUL.md` and `agent/config.yaml` beside `skills/`: the skills are the surrounding project's.
        elsewhere = [part for part in elsewhere if part.name != "skills"]
    if not elsewhere:
        return best
    # A backup that was sorted by subject, such as `identity/SOUL.md` beside `state/cron/jobs.json`.
    return _folder_around([*inside, *elsewhere])


def _folder_around(parts: list[_Part]) -> str:
    """The folder in which these parts were regrouped."""
    folders = {posixpath.dirname(part.path) for part in parts}
    if len(folders) == 1:
        # A single folder, such as `identity/`, is one of the groups, and the home is the folder above it.
        return posixpath.dirname(folders.pop())
    return posixpath.commonpath(list(folders))


def _strays(parts: set[_Part], folder: str) -> dict[str, list[str]]:
    """Where, within the home's folder, each part lies that the home lacks in its usual place."""
    inside = _within(folder, parts)
    placed = {part.name for part in inside if part.home == ""}
    if MARKER in placed:
        return {}  # We wrote this repo, so every file is where it was meant to be.
    # A folder that repeats a part of the home is a copy of a home, and its other parts are that copy's too.
    copies = {part.home for part in inside if part.home and part.name in placed}
    strays: dict[str, list[str]] = {}
    for part in sorted(inside):
        is_lacking = part.name not in placed and part.name != MARKER
        is_old = part.home in copies or _DECOY.search(part.path)
        if is_lacking and not is_old:
            strays.setdefault(part.name, []).append(part.path)
    return strays


def _within(folder: str, parts: set[_Part]) -> list[_Part]:
    """The parts in a folder, with their paths from there."""
    prefix = f"{folder}/" if folder else ""
    return [_Part(name, path.removeprefix(prefix)) for name, path in parts if path.startswith(prefix)]


def _only_one(folders: list[str]) -> str:
    """The one folder. Raises if there are more."""
    if len(folders) > 1:
        raise ReplicatorError(
            f"there is more than one Hermes home in it: {', '.join(sorted(folder or '.' for folder in folders)[:10])}",
            hint="choose one with --subdir",
            state=UNCHANGED,
            kind="several-homes",
        )
    return folders[0]
