"""Puts one file of a home in its place, or removes it: staged, recorded in the journal, and renamed."""

import os
from functools import cache
from pathlib import Path

from replicator.engine.journal import Journal, Ready
from replicator.engine.obstacles import DEAD_LINK
from replicator.plan.state import Advance
from replicator.strategies.model import Changed, Unreadable
from replicator.system import disk
from replicator.system.group_access import group_access, opened_to_group
from replicator.system.hashes import Stamp, stamp_at
from replicator.system.in_place import old_copy_of


class Placer:
    """For one apply. It raises `Changed` for a target that no longer has the stamp that was given."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._group_access = cache(group_access)
        self._token, self._count = os.urandom(4).hex(), 0
        self._nearest: dict[str, str] = {}
        self.touched: set[str] = set()
        """The folders to flush before the base moves."""

    def replace(self, target: str, stamp: Stamp | None, data: bytes | None, step: Advance, *, private: bool) -> None:
        """Stage, record and rename. `None` removes the file."""
        staged = None
        if data is not None:
            self.forget_folders()
            staged = self.temp_beside(target)
            self._journal.stage([staged])
            existing = os.stat(target) if stamp else None
            disk.write_new(staged, data, self.mode(staged, existing, 0o600, private=private))
            disk.give_to_owner(staged, existing or os.stat(os.path.dirname(staged)))
        ready = Ready(target, staged, stamp, step)
        self._journal.ready([ready])
        self.commit(ready)

    def mode(self, staged: str, existing: os.stat_result | None, new: int, *, private: bool) -> int:
        """A file keeps its mode, and a new one gets `new`. A secret is closed to all but those who run Hermes."""
        access = self._group_access(os.path.dirname(staged))
        if existing is None:
            return 0o600 if private else opened_to_group(new, access)
        return 0o600 | existing.st_mode & (0o100 | access) if private else existing.st_mode & 0o777

    def commit(self, ready: Ready, *, is_database: bool = False) -> None:
        is_new = ready.stamp is None
        if ready.staged and is_new:
            self.make_folder_of(ready.target)
        is_free = is_new and not os.path.lexists(ready.target)
        if not is_free and stamp_at(ready.target) != ready.stamp:
            raise Changed
        if is_new and not is_free:
            raise Unreadable(DEAD_LINK)
        try:
            if ready.staged:
                disk.rename(ready.staged, ready.target)
            else:
                disk.remove(ready.target)
        except OSError as error:
            if is_new or not disk.is_mount(error):
                raise
            if is_database or not ready.staged:
                raise Unreadable("it is mounted by itself, so it must stay; mount its folder instead") from None
            self._write_in_place(ready, ready.staged)
        self.touched.add(os.path.dirname(ready.target))
        self._journal.advance(ready.advance)

    def _write_in_place(self, ready: Ready, staged: str) -> None:
        """As Hermes writes a file that is mounted by itself. With the old copy, the journal can finish a torn write."""
        old_copy = old_copy_of(staged)
        self._journal.stage([old_copy])
        disk.write_new(old_copy, Path(ready.target).read_bytes())
        disk.flush_path(os.path.dirname(staged))
        if stamp_at(ready.target) != ready.stamp:
            raise Changed
        disk.write_in_place(staged, ready.target)

    def make_folder_of(self, location: str) -> None:
        self.touched.update(map(os.path.dirname, disk.make_folders(os.path.dirname(location))))

    def temp_beside(self, target: str) -> str:
        """A name on the target's own mount. A hidden file, unlike a folder, is never taken for a skill."""
        self._count += 1
        return f"{self._nearest_folder(os.path.dirname(target))}/{disk.TEMP_PREFIX}{self._token}-{self._count}"

    def forget_folders(self) -> None:
        """After folders may have been made or removed."""
        self._nearest.clear()

    def _nearest_folder(self, folder: str) -> str:
        if folder not in self._nearest:
            self._nearest[folder] = folder if os.path.isdir(folder) else self._nearest_folder(os.path.dirname(folder))
        return self._nearest[folder]
