"""Builds many new folders aside, on every core, so that each enters the home whole with one rename.

Each file is read once, and screened as it is written. Anything unusual ends the attempt, before the home is touched.
"""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from replicator.home import STATE_FOLDER
from replicator.parallel import mapped
from replicator.plan.model import Given, Write
from replicator.plan.screening import harmless
from replicator.strategies.blobs import EXECUTABLE, blob_of, mode_of
from replicator.system import disk
from replicator.system.hashes import Stamp, stamp_of


class Folder(NamedTuple):
    """A folder that the home lacks, in one that it has."""

    target: str
    staged: str
    parent: os.stat_result
    writes: list[Write]


class NewFolders:
    def __init__(self, given: Given, writes: Iterable[Write]) -> None:
        self._given, self._root = given, given.scan.root
        # Hermes looks for skills in hidden folders too, so these cannot be built beside their place.
        self.staging = f"{self._root}/{STATE_FOLDER}/{disk.TEMP_PREFIX}{os.urandom(4).hex()}"
        self._made: set[str] = set()
        self._alike: dict[str, bool] = {}
        self._outermost: dict[str, Folder | None] = {"": None}
        self.folders: list[Folder] = []
        self.others: list[Write] = []
        """The writes that fall in none of the folders."""
        for write in writes:
            folder = self._around(write.path.rpartition("/")[0]) if write.entry else None
            (folder.writes if folder else self.others).append(write)

    def build(self) -> dict[str, Stamp]:
        """Write and flush every file, and give its stamp by path."""
        disk.make_folders(self.staging)
        self._made.add(self.staging)
        files = [(write, folder) for folder in self.folders for write in folder.writes]
        stamps = mapped(lambda file: self._write(*file), files, "Receiving")
        disk.flush_tree(self.staging)
        return {write.path: stamp for (write, _), stamp in zip(files, stamps, strict=True)}

    def _around(self, path: str) -> Folder | None:
        """The outermost missing folder on the way to `path`."""
        if path not in self._outermost:
            parent = path.rpartition("/")[0]
            self._outermost[path] = self._around(parent) or self._if_missing(path, parent)
        return self._outermost[path]

    def _if_missing(self, path: str, parent: str) -> Folder | None:
        with suppress(OSError):
            status = os.stat(f"{self._root}/{parent}")
            missing = stat.S_ISDIR(status.st_mode) and not os.path.lexists(f"{self._root}/{path}")
            if missing and self._is_like_staging(parent):
                self.folders.append(Folder(f"{self._root}/{path}", f"{self.staging}/{len(self.folders)}", status, []))
                return self.folders[-1]
        return None

    def _is_like_staging(self, parent: str) -> bool:
        """Whether a folder that is built aside comes out as it would in `parent`. Only Linux shows all of that."""
        if parent not in self._alike:
            here, there = (f"{self._root}/{name}" for name in (STATE_FOLDER, parent))
            self._alike[parent] = sys.platform == "linux" and _handed_down(here) == _handed_down(there)
        return self._alike[parent]

    def _write(self, write: Write, folder: Folder) -> Stamp:
        entry, staged = str(write.entry), folder.staged + f"{self._root}/{write.path}"[len(folder.target) :]
        data = harmless(self._given.contents.read(blob_of(entry), keep=False), self._given.context)
        self._make(staged.rpartition("/")[0], folder.parent)
        disk.write_new(staged, data, 0o755 if mode_of(entry) == EXECUTABLE else 0o644, flush=False)
        disk.give_to_owner(staged, folder.parent)
        return stamp_of(os.stat(staged))

    def _make(self, folder: str, like: os.stat_result) -> None:
        if folder not in self._made:
            self._make(folder.rpartition("/")[0], like)
            with suppress(FileExistsError):  # Another worker came first.
                os.mkdir(folder, 0o700)
            disk.give_to_owner(folder, like)
            self._made.add(folder)


def _handed_down(folder: str) -> tuple[object, ...]:
    """What new files take from their folder: the mount, a set-group-id group, a default ACL and a security label."""
    status, inherited = os.stat(folder), {}
    if sys.platform == "linux":
        for name in ("system.posix_acl_default", "security.selinux"):
            with suppress(OSError):
                inherited[name] = os.getxattr(folder, name)
    return status.st_dev, status.st_gid if status.st_mode & stat.S_ISGID else None, inherited
