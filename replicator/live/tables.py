"""An own database as text and back, while Hermes has it open. Its strategy says which tables and columns.

An export reads a copy, so it is one snapshot and no writer waits. An import is one transaction, happens only if the
export is still what the plan saw, and writes only the rows that differ.
"""

import os
import re
import sqlite3
from collections.abc import Mapping
from contextlib import AbstractContextManager, closing
from pathlib import Path

from replicator.live.connections import create, exists, in_memory, opened
from replicator.live.databases import read_as_saved
from replicator.strategies.model import Unreadable
from replicator.strategies.own.tables import MASTER, SCHEMA, Row, Rows, Table, TablesStrategy, read_rows, write_rows
from replicator.system.open_files import CarefulReader


def export_tables(location: str, strategy: TablesStrategy, size_limit: int) -> bytes | None:
    """`None` if there is no file. Raises `OSError` or `Unreadable`."""
    if not exists(Path(location)):
        return None
    with _copy_of(location, size_limit) as connection:
        return write_rows(_Database(connection, strategy).read())


def unknown_tables(location: str, strategy: TablesStrategy, size_limit: int) -> list[str]:
    """Those with rows that a newer Hermes or a plugin has added, and that an export leaves out."""
    with _copy_of(location, size_limit) as connection:
        return _Database(connection, strategy).unknown_tables()


def _copy_of(location: str, size_limit: int) -> AbstractContextManager[sqlite3.Connection]:
    return in_memory(read_as_saved(location, CarefulReader(size_limit)) or b"")


def import_tables(location: str, strategy: TablesStrategy, before: bytes | None, after: bytes) -> bool:
    """Make the database hold `after`. False, with nothing written, if its export is not `before`."""
    if exists(Path(location)) != (before is not None):
        return False
    db, wanted = Path(os.path.realpath(location)), read_rows(after)
    if before is None:
        return create(db, lambda connection: _Database(connection, strategy).write({}, wanted))
    with opened(db, "mode=rw") as connection:
        connection.execute("BEGIN IMMEDIATE")
        database = _Database(connection, strategy)
        if write_rows(present := database.read()) != before:
            return False
        database.write(present, wanted)
        connection.execute("COMMIT")
    return True


class _Database:
    """Every method runs inside the caller's transaction."""

    def __init__(self, connection: sqlite3.Connection, strategy: TablesStrategy) -> None:
        self._connection, self._sql, self._strategy = connection, connection.execute, strategy
        self._made_by: dict[str, str] = dict(self._sql(f"SELECT name, sql FROM {MASTER} WHERE type = 'table'"))

    def read(self) -> dict[str, Rows]:
        """A database without rows has no units, so one that Hermes has only just made is nothing to save."""
        tables = [table for table in self._strategy.tables if table.name in self._made_by]
        if not tables and self._made_by:
            raise Unreadable(f"it has no table {self._strategy.tables[0].name}, so it is not what Hermes keeps there")
        things: dict[str, Rows] = {}
        for table in tables:
            for row in self._rows(table):
                things.setdefault(str(row[table.owner]), {}).setdefault(table.name, []).append(row)
        if not things:
            return {}
        schema = [{"name": table.name, "sql": self._made_by[table.name]} for table in tables]
        return {SCHEMA: {MASTER: schema}, **things}

    def unknown_tables(self) -> list[str]:
        known = {*(table.name for table in self._strategy.tables), *self._strategy.run_tables}
        plain = (name for name, made_by in self._made_by.items() if made_by.startswith("CREATE TABLE"))
        others = (name for name in plain if name not in known and not name.startswith("sqlite_"))
        return sorted(name for name in others if self._sql(f"SELECT 1 FROM {_quoted(name)} LIMIT 1").fetchone())

    def _rows(self, table: Table) -> list[Row]:
        cursor = self._sql(f"SELECT * FROM {table.name} WHERE {table.where} ORDER BY {table.order}")
        columns = [column[0] for column in cursor.description]
        rows = [self._strategy.without_run_state(table.name, dict(zip(columns, row, strict=True))) for row in cursor]
        if any(row.get(table.owner) in (None, "") for row in rows):
            raise Unreadable(f"a row of its table {table.name} has no {table.owner}; fix or delete that row")
        if any(isinstance(cell, bytes) for row in rows for cell in row.values()):
            raise Unreadable(f"a row of its table {table.name} holds bytes in place of text; fix or delete that row")
        return rows

    def write(self, present: Mapping[str, Rows], wanted: Mapping[str, Rows]) -> None:
        saved_schema = {row.get("name"): str(row.get("sql")) for row in wanted.get(SCHEMA, {}).get(MASTER, ())}
        for table in self._strategy.tables:
            old, new = (_in_table(table, things) for things in (present, wanted))
            self._make_room(table, saved_schema.get(table.name, table.made_by), new)
            changed = [unit for unit in {**old, **new} if old.get(unit) != new.get(unit)]
            # All removals come first, so that a name or a number can pass from one unit to another.
            for unit in filter(old.__contains__, changed):
                self._sql(f"DELETE FROM {table.name} WHERE {table.owner} = ? AND {table.where}", (unit,))
            for unit in changed:
                for row in new.get(unit, ()):
                    self._insert(table, row)

    def _make_room(self, table: Table, made_by: str, rows: Mapping[str, list[Row]]) -> None:
        """Make the table as it was saved. If an older Hermes has made it, add the columns that it lacks."""
        needed = {column for unit in rows.values() for row in unit for column in row}
        if table.name not in self._made_by:
            if made_by or needed:
                self._sql(_checked(table, made_by))
        elif lacking := needed - _columns(self._connection, table).keys():
            with closing(sqlite3.connect(":memory:")) as scratch:
                scratch.execute(_checked(table, made_by))
                definitions = _columns(scratch, table)
            for column in sorted(lacking):
                self._sql(f"ALTER TABLE {table.name} ADD COLUMN {_quoted(column)} {definitions.get(column, '')}")

    def _insert(self, table: Table, row: Row) -> None:
        if table.serial:
            taken = self._sql(f"SELECT 1 FROM {table.name} WHERE {table.serial} = ?", (row.get(table.serial),))
            if taken.fetchone():
                row = {**row, table.serial: None}
        columns, marks = ", ".join(map(_quoted, row)), ", ".join("?" * len(row))
        self._sql(f"INSERT INTO {table.name} ({columns}) VALUES ({marks})", list(row.values()))


def _in_table(table: Table, things: Mapping[str, Rows]) -> dict[str, list[Row]]:
    return {unit: rows[table.name] for unit, rows in things.items() if table.name in rows}


def _checked(table: Table, made_by: str) -> str:
    """The statement comes from the repo. It may make this one table from a list of columns, and nothing else."""
    if not re.match(rf'CREATE TABLE "?{table.name}"?\s*\(', made_by):
        raise Unreadable(f"the saved copy does not say how to make its table {table.name}; restore the whole file")
    return made_by


def _columns(connection: sqlite3.Connection, table: Table) -> dict[str, str]:
    """By name: the type and the default."""
    columns = {}
    for _, name, kind, _, default, _ in connection.execute(f"PRAGMA table_info({table.name})"):
        columns[name] = kind if default is None else f"{kind} DEFAULT ({default})"
    return columns


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
