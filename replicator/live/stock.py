"""Skills as Hermes or its hub installed them. An untouched one is a factory default and stays out of the repo."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from replicator.strategies.blobs import ancestors
from replicator.strategies.model import Unreadable
from replicator.strategies.skills.names import declared_name
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.loading import load_json

HUB_LOCK = ".hub/lock.json"
DESCRIPTION = "DESCRIPTION.md"


class Stock:
    """What the records in one skills folder say was installed."""

    def __init__(self, manifest: bytes, hub_lock: bytes) -> None:
        self.bundled: dict[str, str] = {}
        """The hash of each skill that Hermes has seeded, by name. The oldest records have none."""
        self._hub: dict[str, dict[str, Any]] = {}
        with suppress(Unreadable):
            lines = (
                (line if ":" in line else f"{line}:").strip().rpartition(":") for line in decode(manifest).splitlines()
            )
            self.bundled = {name: digest.strip() for name, _, digest in lines if name}
        with suppress(Unreadable, AttributeError, KeyError, TypeError):
            installed = load_json(decode(hub_lock))["installed"].items()
            self._hub = {name: record for name, record in installed if isinstance(record, dict)}
        self.signature = hashlib.sha256(manifest + b"\0" + hub_lock).digest()

    def __bool__(self) -> bool:
        return bool(self.bundled or self._hub)

    def hub_skills(self) -> dict[str, str]:
        """What `hermes skills install` takes to bring each one back, by name."""
        return {name: str(record.get("identifier") or name) for name, record in sorted(self._hub.items())}

    def has(self, folder: str) -> bool:
        """Whether a skill was installed in this folder, as far as the folder's name tells."""
        name = folder.rpartition("/")[2]
        return name in self.bundled or name in self._hub

    def is_untouched(self, folder: str, skill_md: bytes, read_files: Callable[[], Mapping[str, bytes]]) -> bool:
        """`folder` is relative to the skills folder, and the files are relative to `folder`, without bytecode."""
        names = {declared_name(skill_md, nested=True), folder.rpartition("/")[2]}
        expected = {self.bundled.get(name) for name in names}
        for name, record in self._hub.items():
            if name in names or str(record.get("install_path")).replace("\\", "/") == folder:
                expected.add(str(record.get("content_hash")))
        return any(expected) and any(digest in expected for digest in _digests(read_files()))


def skill_folders(paths: Iterable[str]) -> set[str]:
    return {path.removesuffix("/SKILL.md") for path in paths if path.endswith("/SKILL.md")}


def descriptions(paths: Collection[str]) -> list[str]:
    """The files that describe a category."""
    skills = skill_folders(paths)
    return [path for path in paths if path.endswith(f"/{DESCRIPTION}") and skills.isdisjoint(ancestors(path))]


def by_skill(paths: Collection[str]) -> dict[str, list[str]]:
    """The paths by the outermost skill folder around each, as Hermes hashes a skill with any that it contains."""
    skills = skill_folders(paths)
    members: dict[str, list[str]] = {}
    for path in paths:
        if around := [folder for folder in ancestors(path) if folder in skills]:
            members.setdefault(around[-1], []).append(path)
    return members


def _digests(files: Mapping[str, bytes]) -> Iterator[str]:
    """Every hash that a release of Hermes, on any system, records for these files."""
    ordered = sorted(files, key=lambda path: path.split("/"))
    on_windows = sorted(files, key=lambda path: path.lower().split("/"))
    yield _md5([(path, files[path]) for path in ordered])
    for order in (ordered, on_windows, sorted(files)):
        yield _sha256(b"".join(_raw(path) + b"\0" + files[path] for path in order))
        yield _sha256(b"".join(files[path] for path in order))
    yield _md5([(path.replace("/", "\\"), files[path]) for path in on_windows])
    yield _md5([(path.replace("/", "\\"), _with_crlf(files[path])) for path in on_windows])


def _with_crlf(data: bytes) -> bytes:
    return data if b"\0" in data else data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def _md5(files: list[tuple[str, bytes]]) -> str:
    return hashlib.md5(b"".join(_raw(path) + data for path, data in files), usedforsecurity=False).hexdigest()


def _sha256(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()[:16]


def _raw(path: str) -> bytes:
    return path.encode("utf-8", "surrogateescape")
