"""Remembers what each file held, so that an unchanged file is never read. Losing it only costs time."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from replicator.system import memo

T = TypeVar("T")
Stamp = tuple[int, int, int, int]
_Table = dict[str, tuple[Any, Any]]
_VERSION = (3, *sys.version_info[:2], sys.getfilesystemencoding())
_RECENT_SHARE = 0.02  # Until so much of a table has changed, only the changes are written, to a file beside it.


stamp_of: Callable[[os.stat_result], Stamp] = attrgetter("st_mtime_ns", "st_ctime_ns", "st_size", "st_ino")
"""The change time and inode expose an edit that keeps the size and modification time."""


def stamp_at(path: str) -> Stamp | None:
    try:
        return stamp_of(os.stat(path))
    except (FileNotFoundError, NotADirectoryError):
        return None


def is_settled(stamp: Stamp, now_ns: int) -> bool:
    """Whether any later edit must change the stamp: file systems keep time in ticks, some of 2 seconds."""
    tick = 2 * 10**9 if stamp[1] % 10**9 == 0 else 20 * 10**6
    return sys.platform != "win32" and abs(now_ns - stamp[1]) > tick


def is_only_renamed(before: Stamp, after: Stamp) -> bool:
    """Whether this is still the same file, and older than its rename, so that any later edit must change its stamp."""
    return (before[0], *before[2:]) == (after[0], *after[2:]) and after[0] < after[1] and sys.platform != "win32"


class Hashes:
    """Values by path, each valid for as long as its key (a stamp, or a digest of other values) is the same."""

    def __init__(self, path: Path) -> None:
        self._path, self._recent_path = path, path.with_name(f"{path.name}-recent")
        self.started = time.time_ns()
        self._recent = _load(self._recent_path)
        self._old = _load(path)
        self._old.update(self._recent)
        self._new: _Table = {}

    def get(self, path: str, key: object) -> Any:
        known = self._old.get(path)
        if known is None or known[0] != key:
            return None
        self._new[path] = known
        return known[1]

    def put(self, path: str, key: object, value: object) -> None:
        self._new[path] = (key, value)

    def of_files(self, name: str, paths: Iterable[str], read: Callable[[], T], also: object = None) -> T:
        """What `read` gives, which must follow from these files and `also` alone. They need not exist."""
        stamps = list(map(stamp_at, paths))
        value: T = self.get(name, (stamps, also))
        if value is None:
            value = read()
            if all(is_settled(stamp, self.started) for stamp in stamps if stamp):
                self.put(name, (stamps, also), value)
        return value

    def learn(self, written: Mapping[str, str], stamps: Mapping[str, Stamp]) -> None:
        """Remember the entries of files that were just written, rather than read them back."""
        self._new |= {path: (stamp, written[path]) for path, stamp in stamps.items() if path in written}
        self.save(complete=False)

    def save(self, *, complete: bool) -> None:
        """After a `complete` scan, what it did not ask for may be forgotten."""
        known = self._new if complete else self._old | self._new
        changed = {path: value for path, value in self._new.items() if self._old.get(path) != value}
        self._recent |= changed
        if len(self._recent) + abs(len(self._old) - len(known)) > _RECENT_SHARE * len(known):
            memo.save(self._path, (_VERSION, known))
            memo.forget(self._recent_path)
            self._old, self._recent = dict(known), {}
        elif changed:
            memo.save(self._recent_path, (_VERSION, self._recent))
            self._old |= changed


def _load(path: Path) -> _Table:
    stored = memo.load(path)
    return stored[1] if stored and stored[0] == _VERSION else {}
