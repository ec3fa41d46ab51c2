"""Opens and makes the SQLite databases that sync through a text export. SQLite's errors become `Unreadable`."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from replicator.strategies.model import Unreadable
from replicator.system import disk

BUSY_SECONDS = 10.0
"""As long as Hermes itself waits for the database."""

_COMPANIONS = ("-wal", "-shm", "-journal")
_FILE_VERSIONS = slice(18, 20)


def exists(db: Path) -> bool:
    try:
        os.stat(db)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise Unreadable(f"it cannot be opened ({error.strerror})") from None
    if not db.is_file():
        raise Unreadable("it is not a regular file")
    return True


def create(db: Path, fill: Callable[[sqlite3.Connection], None], commit: Callable[[], None] = lambda: None) -> bool:
    """Build a database beside its place, so that Hermes never opens half of one."""
    temp = db.with_name(disk.TEMP_PREFIX + db.name)
    disk.make_folders(db.parent)
    disk.remove(temp)
    try:
        disk.write_new(temp, b"", disk.mode_in(db.parent, 0o600), flush=False)
        with opened(temp, "mode=rw") as connection:
            connection.execute("PRAGMA journal_mode = MEMORY")
            connection.execute("BEGIN IMMEDIATE")
            fill(connection)
            connection.execute("COMMIT")
        disk.give_to_owner(temp, os.stat(db.parent))
        disk.flush_path(temp)
        if db.exists():
            return False
        commit()
        return _publish(temp, db)
    finally:
        disk.remove(temp)


def _publish(temp: Path, db: Path) -> bool:
    """Give the finished file its name, unless Hermes made a database in the meantime."""
    # SQLite would replay the log of a deleted database into the new one.
    for companion in [f"{db}{suffix}" for suffix in _COMPANIONS]:
        if os.path.exists(companion) and not db.exists():
            disk.remove(companion)
    try:
        disk.make_hard_link(db, temp)
    except OSError:
        if db.exists():
            return False
        # A file system without hard links.
        disk.rename(temp, db)
    disk.flush_path(db.parent)
    return True


@contextmanager
def opened(db: Path, mode: str) -> Iterator[sqlite3.Connection]:
    """A connection that rolls back what was not committed. SQLite's errors become `Unreadable`."""
    try:
        uri = f"{db.as_uri()}?{mode}"
        with closing(sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None)) as connection:
            connection.text_factory = _text
            yield connection
    except sqlite3.Error as error:
        raise Unreadable(_reason_for(error)) from None


@contextmanager
def in_memory(database: bytes) -> Iterator[sqlite3.Connection]:
    """A connection to a copy of these bytes."""
    copy = bytearray(database)
    try:
        with closing(sqlite3.connect(":memory:")) as connection:
            if copy:  # A database is empty until its first commit.
                copy[_FILE_VERSIONS] = b"\1\1"  # One in memory cannot be in WAL mode.
                connection.deserialize(copy)
            connection.text_factory = _text
            connection.execute("PRAGMA trusted_schema = OFF")
            yield connection
    except sqlite3.Error as error:
        raise Unreadable(_reason_for(error)) from None


def _text(data: bytes) -> str:
    # The default decoder's error would quote the text, which may be a secret.
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise Unreadable("one of its rows holds text that is not valid UTF-8; fix or delete that row") from None


def _reason_for(error: sqlite3.Error) -> str:
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
            return "another program keeps it locked; the next sync tries again"
        case sqlite3.SQLITE_NOTADB:
            return "it is not a SQLite database; move it away, and the repo's can come back"
        case sqlite3.SQLITE_CORRUPT:
            return "it is damaged; repair it with the `.recover` command of sqlite3, or move it away"
        case sqlite3.SQLITE_CONSTRAINT:
            return f"its table refuses a new row ({error}); give that column a default, or change the row in the way"
    if "fts5" in str(error):
        return "this Python's SQLite lacks FTS5, which Hermes' fact store needs"
    return f"SQLite cannot use it ({error})"
