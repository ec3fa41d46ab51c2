"""memory_store.db as text and back, while Hermes has it open.

An export is one snapshot. An import is one transaction, and happens only if the facts are still those that
were exported. An existing database file is never replaced.
"""

import os
from collections.abc import Callable
from pathlib import Path

from replicator.strategies.facts.text import FactStore, read_facts, write_facts
from replicator.system import disk

from .connections import create, exists, opened
from .derived_facts import derived_from
from .fact_tables import Tables


def export_facts(db: Path) -> bytes | None:
    """The database's facts as text, or `None` if there is no file. Raises `Unreadable`."""
    if not exists(db):
        return None
    db = db.resolve()
    with opened(db, _reading_mode(db)) as connection:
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
    if exists(db) != existed:
        return False
    db = db.resolve()
    store, present = read_facts(before or b"")
    wanted = read_facts(after).facts
    new = [] if store is FactStore.PLAIN else [content for content in wanted if content not in present]
    disk.make_folders(db.parent)
    with derived_from(new, dim, db.parent) as derive:
        if before is None:
            return create(db, lambda connection: Tables(connection).write(wanted, derive, dim), commit)
        with opened(db, "mode=rw") as connection:
            connection.execute("BEGIN IMMEDIATE")
            tables = Tables(connection)
            if _exported(tables) != before:
                return False
            tables.write(wanted, derive, dim)
            commit()
            connection.execute("COMMIT")
    return True


def _exported(tables: Tables) -> bytes:
    store, facts = tables.read()
    return write_facts(facts.values(), store)


def _reading_mode(db: Path) -> str:
    if os.path.exists(f"{db}-wal"):
        # A connection that may write would fold the log into the file when it closes.
        return "mode=ro"
    # With no log there is nothing to fold in, and a read-only connection would leave -wal and -shm files behind.
    if os.access(db.parent, os.W_OK):
        return "mode=rw"
    # A backup in a read-only folder: SQLite cannot make those files, and with no log the file is complete.
    return "immutable=1"
