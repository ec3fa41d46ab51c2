"""Stamps, and a memory of what follows from a file, so that an unchanged one is not read again. It only saves time."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from replicator.system import memo

T = TypeVar("T")
Stamp = tuple[int, int, int, int]
_Table = dict[str, tuple[Any, Any]]
_VERSION = (3, *sys.version_info[:2], sys.getfilesystemencoding())
_LONGEST_TICK = 2 * 10**9
_GONE: Stamp = (0, 0, -1, 0)


stamp_of: Callable[[os.stat_result], Stamp] = attrgetter("st_mtime_ns", "st_ctime_ns", "st_size", "st_ino")
"""The change time and inode expose an edit that keeps the size and modification time."""
digest_of: Callable[[Stamp], int] = hash
"""A stamp as one number, for a table of thousands. It is the same in every process of one Python, and never -1."""


def stamp_at(path: str) -> Stamp | None:
    try:
        return stamp_of(os.stat(path))
    except (FileNotFoundError, NotADirectoryError):
        return None


def stamps_at(root: str, paths: Sequence[str]) -> list[Stamp]:
    """Written with `map` alone, since this is thousands of files. One that is gone gets a stamp that no file has."""
    found: list[Stamp] = []
    stamps = map(stamp_of, map(os.stat, map(f"{root}/".__add__, paths)))
    while len(found) < len(paths):
        try:
            found.extend(stamps)
        except OSError:
            found.append(_GONE)
    return found


def is_settled(stamp: Stamp, now_ns: int) -> bool:
    """Whether any later edit must change the stamp: file systems keep time in ticks, some of 2 seconds."""
    tick = _LONGEST_TICK if stamp[1] % 10**9 == 0 else 20 * 10**6
    return sys.platform != "win32" and abs(now_ns - stamp[1]) > tick


def are_settled(stamps: Iterable[Stamp], now_ns: int) -> bool:
    """`is_settled` for thousands, of which few are young enough to be in doubt."""
    oldest_in_doubt = 0 if sys.platform == "win32" else now_ns - _LONGEST_TICK
    return all(is_settled(stamp, now_ns) for stamp in stamps if stamp[1] >= oldest_in_doubt)


def is_only_renamed(before: Stamp, after: Stamp) -> bool:
    """Whether this is still the same file, and older than its rename, so that any later edit must change its stamp."""
    return (before[0], *before[2:]) == (after[0], *after[2:]) and after[0] < after[1] and sys.platform != "win32"


class Hashes:
    """Values by path, each valid for as long as its key (a stamp, or a digest of other values) is the same."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.started = time.time_ns()
        self._old = _load(path)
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
            if are_settled(filter(None, stamps), self.started):
                self.put(name, (stamps, also), value)
        return value

    def save(self, *, complete: bool) -> None:
        """After a `complete` scan, what it did not ask for is forgotten."""
        known = self._new if complete else self._old | self._new
        if known != self._old:
            memo.save(self._path, (_VERSION, known))
            self._old = dict(known)


def _load(path: Path) -> _Table:
    stored = memo.load(path)
    return stored[1] if stored and stored[0] == _VERSION else {}
