"""Which files are open: in this process, whose locks a careless read would drop, and in any other."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from replicator.system.regular import read_known

_PIECE = 2**24


class CarefulReader:
    """Reads a file without dropping this process's locks on it, as closing any descriptor of that file would.

    A program that calls us may have a database open. Such a file is read through the descriptor that is there already.
    """

    def __init__(self, size_limit: int) -> None:
        self.size_limit = size_limit

    def read(self, location: str, size_limit: int | None = None) -> bytes | None:
        """As `read_regular`."""
        try:
            status = os.stat(location)
        except FileNotFoundError:
            return None
        return self.read_known(location, status, size_limit)

    def read_known(self, location: str, status: os.stat_result, size_limit: int | None = None) -> bytes:
        limit, descriptor = size_limit or self.size_limit, self._descriptor_for(status)
        if descriptor is not None and (size := os.fstat(descriptor).st_size) <= limit:
            with suppress(OSError):  # It is open only for writing.
                return b"".join(_read_at(descriptor, _PIECE, offset) for offset in range(0, size, _PIECE))
        return read_known(location, status, limit)

    def start(self, location: str, size: int = 32) -> bytes | None:
        """The first bytes of a file. `None` if there is none that can be read."""
        with suppress(OSError):
            if (descriptor := self._descriptor_of(location)) is not None:
                return _read_at(descriptor, size, 0)
            if os.path.isfile(location):
                with open(location, "rb", buffering=0) as file:
                    return file.read(size)
        return None

    def has_open(self, location: str) -> bool:
        return self._descriptor_of(location) is not None

    def _descriptor_of(self, location: str) -> int | None:
        with suppress(OSError):
            return self._descriptor_for(os.stat(location))
        return None

    def _descriptor_for(self, status: os.stat_result) -> int | None:
        descriptor = self._descriptors.get((status.st_dev, status.st_ino))
        if descriptor is not None and stat.S_ISREG(status.st_mode):
            with suppress(OSError):
                # Its number may have gone to another file since.
                return descriptor if os.path.samestat(status, os.fstat(descriptor)) else None
        return None

    @cached_property
    def _descriptors(self) -> dict[tuple[int, int], int]:
        found = {}
        for descriptor in _numbers_in("/proc/self/fd" if sys.platform == "linux" else "/dev/fd"):
            with suppress(OSError):
                status = os.fstat(descriptor)
                found[status.st_dev, status.st_ino] = descriptor
        return found


def process_with_open(location: str) -> int | None:
    """The id of another process that has this file open. Only Linux tells, and only of processes that we may see."""
    status, name = os.stat(location), os.path.basename(os.path.realpath(location))
    for process in _numbers_in("/proc"):
        if process != os.getpid() and any(_is_file(link, name, status) for link in _descriptor_links(process)):
            return process
    return None


def _descriptor_links(process: int) -> Iterator[str]:
    folder = f"/proc/{process}/fd"
    return (f"{folder}/{descriptor}" for descriptor in _numbers_in(folder))


def _is_file(link: str, name: str, status: os.stat_result) -> bool:
    try:
        # The name comes first, since to ask about a file on a dead network mount would hang.
        return os.path.basename(os.readlink(link)) == name and os.path.samestat(status, os.stat(link))
    except OSError:
        return False


def _read_at(descriptor: int, size: int, offset: int) -> bytes:
    if sys.platform == "win32":
        raise NotImplementedError
    return os.pread(descriptor, size, offset)


def _numbers_in(folder: str) -> list[int]:
    if sys.platform == "win32":
        return []  # It has no such lists, and there a lock lasts as long as its own descriptor.
    try:
        return [int(name) for name in os.listdir(folder) if name.isdecimal()]
    except OSError:
        return []
