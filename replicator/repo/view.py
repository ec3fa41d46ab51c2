"""The repo at one commit: its shared tree, its marker and each instance's record. All of it is untrusted."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Protocol, TypeVar, get_args, get_origin

from replicator.engine.identity import is_name
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.model import Standing, Unreadable
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.loading import load_json
from replicator.system.errors import UNCHANGED, ReplicatorError, newer_format
from replicator.system.regular import too_large
from replicator.values import Value

FORMAT = 1
MARKER = "hermes-replicator.json"
RECORD = "instance.json"
_UNKNOWN_HOME = "unknown"


class DamagedFile(ReplicatorError):
    """The marker or a record cannot be understood."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(
            f"the remote's {path} is damaged: {problem}",
            hint="in a clone of the remote, git revert the commit that changed it",
            state=UNCHANGED,
            kind="damaged-remote",
        )


class Blobs(Protocol):
    def size(self, blob: str) -> int: ...
    def read(self, blob: str) -> bytes: ...


class Marker(Value):
    repo: str = ""
    allowed: list[str] = []
    """Fingerprints that a person declared not to be secrets."""
    shared: dict[str, list[str]] = {}
    """By config file: keys that a person shared although they are own by default."""
    left_out: dict[str, str] = {}
    """Entries of an adopted backup that no home should receive, such as its untouched bundled skills."""


class Record(Value):
    """What the repo knows of an instance, beside the files in its folder."""

    home: str = ""
    """The id of the home that holds the name."""
    retired: bool = False
    differs: dict[str, dict[str, str]] = {}
    """By path and unit: the standing of all that is not as in the shared tree."""
    secrets: dict[str, list[str]] = {}
    """By config file: the keys whose values stay on the machine."""
    hub_skills: dict[str, dict[str, str]] = {}
    """By skills folder: the name and hub identifier of each skill installed from the hub."""

    def standings(self, path: str) -> dict[str, Standing]:
        known = {standing.value for standing in Standing}
        return {unit: Standing(value) for unit, value in self.differs.get(path, {}).items() if value in known}


Stored = TypeVar("Stored", Marker, Record)


class View:
    def __init__(
        self, tip: str | None, files: Mapping[str, str], blobs: Blobs, size_limit: int, reader: str | None = None
    ) -> None:
        """`reader` names the instance that is looking. Only its own record, if damaged, stops it."""
        self.tip, self.files, self.blobs, self._size_limit, self._reader = tip, files, blobs, size_limit, reader

    def read(self, path: str) -> bytes | None:
        """A file's content, `None` if there is none. Raises `Unreadable` for a link or a file over the limit."""
        entry = self.files.get(path)
        if entry is not None and not is_file(entry):
            raise Unreadable("it is a link or a submodule")
        return None if entry is None else self.read_blob(blob_of(entry))

    def read_blob(self, blob: str) -> bytes:
        if (size := self.blobs.size(blob)) > self._size_limit:
            raise Unreadable(too_large(size))
        return self.blobs.read(blob)

    @cached_property
    def marker(self) -> Marker:
        return self._stored(MARKER, Marker) or Marker()

    @property
    def allowed(self) -> frozenset[str]:
        return frozenset(self.marker.allowed)

    def record(self, name: str) -> Record | None:
        """Another instance's damaged record says only that the name is taken."""
        try:
            return self._stored(folder_of(name) + RECORD, Record)
        except DamagedFile:
            if self._reader in (None, name):
                raise
        return Record(home=_UNKNOWN_HOME)

    def damaged_records(self) -> list[ReplicatorError]:
        found: list[ReplicatorError] = []
        for name in self.instances():
            try:
                self._stored(folder_of(name) + RECORD, Record)
            except DamagedFile as error:
                found.append(error)
        return found

    def instances(self) -> list[str]:
        parts = (path.split("/") for path in self.files if path.endswith(RECORD))
        return sorted(part[1] for part in parts if part[::2] == ["instances", RECORD] and is_name(part[1]))

    def saved(self, name: str) -> dict[str, str]:
        """The entries in an instance's folder, by path within it."""
        prefix = folder_of(name)
        return {path[len(prefix) :]: entry for path, entry in self.files.items() if path.startswith(prefix)}

    def _stored(self, path: str, kind: type[Stored]) -> Stored | None:
        try:
            data = self.read(path)
            if data is None:
                return None
            stored = load_json(decode(data))
            if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
                raise Unreadable("it names no format")
            if stored["format"] > FORMAT:
                raise newer_format(f"the remote's {path}", stored["format"], FORMAT)
            known = {name: form for name, form in kind.__annotations__.items() if name in stored}
            if wrong := [name for name, form in known.items() if not _fits(stored[name], form)]:
                raise Unreadable(f"its field {wrong[0]} has the wrong form")
        except Unreadable as error:
            raise DamagedFile(path, str(error)) from None
        return kind(**{name: stored[name] for name in known})


def folder_of(name: str) -> str:
    return f"instances/{name}/"


def encoded(stored: Marker | Record) -> bytes:
    """Stable text, so that an unchanged record makes no commit."""
    content = {name: value for name, value in vars(stored).items() if value}
    return json.dumps({"format": FORMAT, **content}, indent=2, sort_keys=True).encode() + b"\n"


def _fits(value: Any, kind: Any) -> bool:
    if not isinstance(value, get_origin(kind) or kind):
        return False
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return all(_fits(item, get_args(kind)[-1]) for item in items)
