"""Reads the files of trees as they are saved. A SQLite database is saved as one file with all its committed rows.

That file is, byte for byte, what SQLite itself leaves once the last connection closes, so a checkpoint is no change.
SQLite never opens the user's database for this: it works on a copy.
"""

import os
from collections.abc import Mapping
from contextlib import closing

from replicator.live.model import Scan
from replicator.strategies.blobs import EXECUTABLE, PLAIN, blob_of, entry_of
from replicator.strategies.files.sqlite import COMPANIONS, JOURNAL, LOGS, WAL, is_companion, is_database
from replicator.strategies.model import Changed, Unreadable
from replicator.system import disk
from replicator.system.hashes import Hashes, Stamp, is_settled, stamp_at, stamp_of
from replicator.system.open_files import CarefulReader
from replicator.system.regular import too_large

UNSTEADY = "it changed while it was being read"
_TRIES = 25
_LOG_FACTOR = 8
"""A log has every version of a page, so it may be this many times as large as a file may."""
_MOST_KEPT = 2**27
_FILE_VERSIONS = slice(18, 20)


class TreeFiles:
    """Gives a scan the entry of each file in a tree, and notes in it what it learns of databases."""

    def __init__(self, scan: Scan, hashes: Hashes, size_limit: int) -> None:
        self._scan, self._hashes, self._reader = scan, hashes, CarefulReader(size_limit)
        self._room = _MOST_KEPT

    def is_companion(self, path: str) -> bool:
        return path.endswith(COMPANIONS) and is_companion(path, self._start_of)

    def read(self, location: str) -> bytes | None:
        return read_as_saved(location, self._reader)

    def entry(self, path: str, status: os.stat_result) -> str:
        """For a file that the survey does not know by its stamp, which it never does a database."""
        location, stamp = f"{self._scan.root}/{path}", stamp_of(status)
        mode = EXECUTABLE if status.st_mode & 0o100 and not self._scan.windows else PLAIN
        if known := self._hashes.get(_database_key(path), stamp):
            return self._database(path, stamp, mode, known)
        try:
            data = self._reader.read_known(location, status)
        except FileNotFoundError:
            raise Changed(UNSTEADY) from None
        if is_database(data):
            return self._database(path, stamp, mode, None)
        if stamp_at(location) != stamp:
            raise Changed(UNSTEADY)
        return entry_of(data, mode)

    def _database(self, path: str, stamp: Stamp, mode: str, known: tuple[list[Stamp | None], str] | None) -> str:
        location = os.path.realpath(f"{self._scan.root}/{path}")
        logs = [location + suffix for suffix in LOGS]
        self._scan.databases.add(path)
        self._scan.consulted.update(logs)
        log_stamps = list(map(stamp_at, logs))
        if known and known[0] == log_stamps:
            return known[1]
        data = _committed(location, self._reader)
        entry = entry_of(data, mode)
        # A commit during the read changes a stamp, so what is remembered under these is then never asked for.
        if all(is_settled(each, self._hashes.started) for each in (stamp, *log_stamps) if each):
            self._hashes.put(_database_key(path), stamp, (log_stamps, entry))
        if len(data) <= self._room:
            self._scan.copies[blob_of(entry)] = data
            self._room -= len(data)
        return entry

    def _start_of(self, path: str) -> bytes | None:
        location = f"{self._scan.root}/{path}"
        self._scan.consulted.add(location)
        return self._reader.start(location)


def read_as_saved(location: str, reader: CarefulReader) -> bytes | None:
    """Any file of a tree, or `None` if it is not there. Raises `OSError` or `Unreadable`."""
    data = reader.read(location)
    return _committed(os.path.realpath(location), reader) if is_database(data) else data


def with_logs(database: bytes, logs: Mapping[str, bytes | None]) -> bytes:
    """The database with all that was committed, and nothing else. `logs` are by suffix. Raises `Unreadable`."""
    if not any(logs.values()):
        return database
    import sqlite3

    with disk.scratch_folder() as folder:
        copy = folder / "copy"
        for suffix, data in {"": database, **logs}.items():
            if data:
                disk.write_new(f"{copy}{suffix}", data, flush=False)
        try:
            with closing(sqlite3.connect(copy, isolation_level=None)) as connection:
                # The first read rolls a journal back, and the checkpoint folds a WAL in.
                connection.execute("PRAGMA schema_version")
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except sqlite3.Error as error:
            name = getattr(error, "sqlite_errorname", "an error")
            raise Unreadable(f"SQLite cannot read this database together with its log ({name})") from None
        return copy.read_bytes()


def is_corrupt(data: bytes) -> bool:
    """Whether SQLite finds that a database's pages do not fit together. It looks at a copy in memory."""
    import sqlite3

    copy = bytearray(data)
    copy[_FILE_VERSIONS] = b"\1\1"  # A database in memory cannot be in WAL mode.
    try:
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.deserialize(copy)
            connection.execute("PRAGMA trusted_schema = OFF")
            connection.execute("PRAGMA ignore_check_constraints = ON")
            return bool(connection.execute("PRAGMA quick_check(1)").fetchone()[0].startswith("*** in database"))
    except sqlite3.Error as error:
        # Any other error is about an extension or a collation that only its own program has.
        return getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_CORRUPT
    except (AttributeError, UnicodeDecodeError):
        return False  # This Python's SQLite cannot load one from memory, or cannot word what it found.


def _committed(location: str, reader: CarefulReader) -> bytes:
    """No lock is taken, so no writer ever waits or fails. A read that a writer has spoiled is made again."""
    for _ in range(_TRIES):
        wal_header = reader.start(location + WAL)
        database = reader.read(location)
        logs = {suffix: _log(location + suffix, reader) for suffix in LOGS}
        if database is None or reader.start(location + WAL) != wal_header:
            continue
        # While a WAL keeps its header it only grows, and has every page that a checkpoint may have written meanwhile.
        wal_covers_it = bool(wal_header) and not logs[JOURNAL]
        if wal_covers_it or reader.read(location) == database:
            data = with_logs(database, logs)
            if len(data) > reader.size_limit:
                raise Unreadable(too_large(len(data)))
            return data
    raise Changed(UNSTEADY)


def _log(location: str, reader: CarefulReader) -> bytes | None:
    try:
        return reader.read(location, _LOG_FACTOR * reader.size_limit)
    except FileNotFoundError:
        return None  # Its writer has just finished with it.
    except Unreadable as error:
        raise Unreadable(f"its log {os.path.basename(location)} cannot be read: {error}") from None


def _database_key(path: str) -> str:
    return f"{path}\0"
