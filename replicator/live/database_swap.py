"""Lets a SQLite database in a tree be replaced or removed: only while nobody has it open, and with no log left over.

A connection to a file that was swapped goes on committing rows that nobody will ever see. One race remains: a program
that opens the file between the last check and the rename.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

from replicator.live.databases import read_as_saved
from replicator.strategies.blobs import blob_id
from replicator.strategies.files.sqlite import COMPANIONS, LOGS
from replicator.strategies.model import Cause, Changed, Unreadable
from replicator.system import disk
from replicator.system.hashes import Stamp, stamp_at
from replicator.system.locks import LockTimeout, range_lock
from replicator.system.open_files import CarefulReader, process_with_open
from replicator.system.windows_files import is_open_elsewhere

_LOCK_START, _LOCK_LENGTH = 2**30, 512
"""The bytes on which SQLite takes its locks. In WAL mode even an idle connection holds one."""


@contextmanager
def unused(location: str) -> Iterator[None]:
    """Keep SQLite's connections out of the file. Raises `Unreadable` if there is one already."""
    with ExitStack() as stack:
        if os.path.isfile(location):
            # This comes first: the lock opens the file, and closing it would drop the locks of this very process.
            process = os.getpid() if CarefulReader(0).has_open(location) else process_with_open(location)
            if process:
                raise _in_use(f"process {process}")
            if is_open_elsewhere(location):
                raise _in_use("another program")
            try:
                stack.enter_context(range_lock(location, _LOCK_START, _LOCK_LENGTH))
            except LockTimeout:
                raise _in_use("another program") from None
        yield


def make_whole(location: str, blob: str, size_limit: int) -> tuple[bytes, Stamp | None]:
    """Fold in the logs that a killed writer left. Gives the content, which must still be `blob`, and the new stamp.

    It has the same rows after a crash at any step, since a log that is applied twice changes nothing more.
    """
    with unused(location):
        reader = CarefulReader(size_limit)
        data = read_as_saved(location, reader)
        if data is None or blob_id(data) != blob:
            raise Changed
        if reader.read(location) != data:
            disk.replace_file(location, data)
        _remove(_companions(location, COMPANIONS))
        return data, stamp_at(location)


@contextmanager
def swapping(location: str, *, made_whole: bool, spared: Collection[str]) -> Iterator[None]:
    """Around the rename or the removal. `spared` are suffixes under which the home has ordinary files."""
    with unused(location):
        if made_whole and any(map(os.path.getsize, _companions(location, LOGS))):
            raise Changed
        # What is left belongs to a database that is gone, and SQLite would apply it to the new one.
        _remove(_companions(location, [suffix for suffix in COMPANIONS if suffix not in spared]))
        yield


def _companions(location: str, suffixes: Collection[str]) -> list[str]:
    real = os.path.realpath(location)
    return [real + suffix for suffix in suffixes if os.path.isfile(real + suffix)]


def _remove(companions: list[str]) -> None:
    for companion in companions:
        disk.remove(companion)
    if companions:
        disk.flush_path(os.path.dirname(companions[0]))  # No power cut may bring one back beside the new file.


def _in_use(who: str) -> Unreadable:
    return Unreadable(f"{who} has this database open; the change arrives once it is closed", Cause.IN_USE)
