"""memory_store.db as text and back, while Hermes has it open.

An export is one snapshot. An import is one transaction, and happens only if the facts are still those that
were exported. An existing database file is never replaced.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from replicator.strategies.facts.text import FactStore, read_facts, write_facts
from replicator.strategies.model import Unreadable
from replicator.system import disk

from .fact_tables import Derived, Tables

BUSY_SECONDS = 10.0
"""As long as Hermes itself waits for the database."""

_COMPANIONS = ("-wal", "-shm", "-journal")


def export_facts(db: Path) -> bytes | None:
    """The database's facts as text, or `None` if there is no file. Raises `Unreadable`."""
    if not _exists(db):
        return None
    db = db.resolve()
    with _opened(db, _reading_mode(db)) as connection:
        connection.execute("PRAGMA query_only = ON")
        connection.execute("PRAGMA trusted_schema = OFF")
        connection.execute("BEGIN")
        return _exported(Tables(connection))


def import_facts(
    db: Path, before: bytes | None, after: bytes, dim: int = 1024, commit: Callable[[], None] = lambda: None
) -> bool:
    """Make the database hold the facts of `after`. False, with nothing written, if its export is not `before`.

    `commit` is called just before the change takes effect; if it raises, nothing does. Raises `Unreadable`.
    """
    existed = before is not None
    if _exists(db) != existed:
        return False
    db = db.resolve()
    store, present = read_facts(before or b"")
    wanted = read_facts(after).facts
    # The slow part comes before the lock, so that Hermes does not wait for it.
    new = () if store is FactStore.PLAIN else wanted.keys() - present.keys()
    derived = {content: Derived.of(content, dim) for content in new}
    if before is None:
        return _create(db, lambda tables: tables.write(wanted, derived, dim), commit)
    with _opened(db, "mode=rw") as connection:
        connection.execute("BEGIN IMMEDIATE")
        tables = Tables(connection)
        if _exported(tables) != before:
            return False
        tables.write(wanted, derived, dim)
        commit()
        connection.execute("COMMIT")
    return True


def _exported(tables: Tables) -> bytes:
    store, facts = tables.read()
    return write_facts(facts.values(), store)


def _exists(db: Path) -> bool:
    try:
        os.stat(db)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        raise Unreadable(f"it cannot be opened ({error.strerror})") from None
    if not db.is_file():
        raise Unreadable("it is not a regular file")
    return True


def _reading_mode(db: Path) -> str:
    if os.path.exists(f"{db}-wal"):
        # A connection that may write would fold the log into the file when it closes.
        return "mode=ro"
    # With no log there is nothing to fold in, and a read-only connection would leave -wal and -shm files behind.
    if os.access(db.parent, os.W_OK):
        return "mode=rw"
    # A backup in a read-only folder: SQLite cannot make those files, and with no log the file is complete.
    return "immutable=1"


def _create(db: Path, fill: Callable[[Tables], None], commit: Callable[[], None]) -> bool:
    """Build a database beside its place, so that Hermes never opens half of one."""
    temp = db.with_name(disk.TEMP_PREFIX + db.name)
    disk.make_folders(db.parent)
    disk.remove(temp)
    try:
        disk.write_new(temp, b"", flush=False)
        with _opened(temp, "mode=rw") as connection:
            connection.execute("PRAGMA journal_mode = MEMORY")
            connection.execute("BEGIN IMMEDIATE")
            fill(Tables(connection))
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
def _opened(db: Path, mode: str) -> Iterator[sqlite3.Connection]:
    """A connection that rolls back what was not committed. SQLite's errors become `Unreadable`."""
    try:
        uri = f"{db.as_uri()}?{mode}"
        with closing(sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None)) as connection:
            connection.text_factory = _text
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
            return "it is not a SQLite database; move it away, and the next sync makes a new one from the repo"
        case sqlite3.SQLITE_CORRUPT:
            return "it is damaged; repair it with the `.recover` command of sqlite3, or move it away"
        case sqlite3.SQLITE_CONSTRAINT:
            return f"its table refuses a new fact ({error}); give that column a default"
    if "fts5" in str(error):
        return "this Python's SQLite lacks FTS5, which Hermes' fact store needs"
    return f"SQLite cannot use it ({error})"
