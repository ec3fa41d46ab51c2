"""The repo at one commit: its shared tree, its marker and each instance's record. All of it is untrusted."""

from collections.abc import Mapping
from functools import cached_property
from typing import Protocol

from replicator.repo.records import (
    INSTANCES,
    MARKER,
    RECORD,
    Marker,
    Record,
    Stored,
    decoded,
    folder_of,
    is_name,
    split_instance,
)
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.files import lfs
from replicator.strategies.model import Unreadable
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.regular import too_large

_UNKNOWN_HOME = "unknown"
_PROFILES = "profiles/"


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


class View:
    def __init__(
        self, tip: str | None, files: Mapping[str, str], blobs: Blobs, size_limit: int, reader: str | None = None
    ) -> None:
        """`reader` names the instance that is looking. Only its own record, if damaged, stops it."""
        self.tip, self.files, self.blobs, self._size_limit, self._reader = tip, files, blobs, size_limit, reader

    def with_files(self, files: Mapping[str, str]) -> "View":
        return View(self.tip, files, self.blobs, self._size_limit, self._reader)

    def read(self, path: str) -> bytes | None:
        """A file's content, `None` if there is none. Raises `Unreadable` for a link, a pointer or a large file."""
        entry = self.files.get(path)
        if entry is None:
            return None
        if not is_file(entry):
            raise Unreadable("it is a link or a submodule")
        data = self.read_blob(blob_of(entry))
        if lfs.is_pointer(data):
            raise Unreadable(lfs.POINTER)
        return data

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
        candidates = (split_instance(path) for path in self._in_instances if path.endswith(RECORD))
        return sorted(name for name, inner in candidates if inner == RECORD and is_name(name))

    def saved(self, name: str) -> dict[str, str]:
        """The entries in an instance's folder, by path within it."""
        prefix = folder_of(name)
        return {path[len(prefix) :]: entry for path, entry in self._in_instances.items() if path.startswith(prefix)}

    @cached_property
    def in_profiles(self) -> list[str]:
        """The shared tree's paths under `profiles/`."""
        return [path for path in self._beside_root if path.startswith(_PROFILES)]

    @cached_property
    def _in_instances(self) -> dict[str, str]:
        return {path: self.files[path] for path in self._beside_root if path.startswith(INSTANCES)}

    @cached_property
    def _beside_root(self) -> list[str]:
        tops = INSTANCES, _PROFILES
        return [path for path in self.files if path.startswith(tops)]

    def _stored(self, path: str, kind: type[Stored]) -> Stored | None:
        try:
            data = self.read(path)
            return None if data is None else decoded(kind, data, f"the remote's {path}")
        except Unreadable as error:
            raise DamagedFile(path, str(error)) from None
