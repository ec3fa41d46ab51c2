"""Remembers what each file held, so that an unchanged file is never read. Losing it only costs time."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from replicator import memo

T = TypeVar("T")
Stamp = tuple[int, int, int, int]
_VERSION = (1, *sys.version_info[:2])
_WORTH_SAVING = 50  # Fewer files are read back sooner than the table is written.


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


class Hashes:
    """Values by path, each valid for as long as its key (a stamp, or a digest of other values) is the same."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.started = time.time_ns()
        self._old: dict[str, tuple[Any, Any]] = {}
        self._new: dict[str, tuple[Any, Any]] = {}
        if (stored := memo.load(path)) and stored[0] == _VERSION:
            self._old = stored[1]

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

    def learn(self, root: str, written: Mapping[str, str], stamps: Mapping[str, Stamp]) -> None:
        """Remember the entries of files that were just renamed into place, rather than read them back.

        `stamps` has those that were settled by then, and that kept their stamp because their folder was renamed.
        """
        self._new |= {path: (stamp, written[path]) for path, stamp in stamps.items() if path in written}
        for path in written.keys() - stamps.keys():
            with suppress(OSError):
                stamp = stamp_of(os.stat(f"{root}/{path}"))
                # Its content is older than its rename, and an edit since would have made it as new.
                if stamp[0] < stamp[1] and sys.platform != "win32":
                    self._new[path] = (stamp, written[path])
        if len(written) > _WORTH_SAVING:
            self.save(complete=False)

    def save(self, *, complete: bool) -> None:
        """After a `complete` scan, what it did not ask for is forgotten."""
        known = self._new if complete else self._old | self._new
        if known != self._old:
            self._old = dict(known)
            memo.save(self._path, (_VERSION, known))
