"""An own SQLite database as stable text: one line for each thing in it, such as a task with its comments.

    {"format": 1}
    {"id": "(schema)", "rows": {"sqlite_master": [{"name": "tasks", "sql": "CREATE TABLE tasks (...)"}]}}
    {"id": "t_1", "rows": {"task_comments": [{...}], "tasks": [{...}]}}

A subclass says which tables hold the user's work, and what in them is run state. `live.tables` does the SQL.
"""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..model import Context, Units, Unreadable
from ..sides import Projection
from ..text.decoding import decode
from ..text.loading import Unparsable, load_json
from ..text.paths import to_live, to_portable
from .document import OwnDocumentStrategy

FORMAT = 1
SCHEMA = "(schema)"
"""The unit that says how Hermes had made the tables, so that they come back alike whichever release that was."""
MASTER = "sqlite_master"

Row = dict[str, Any]
Rows = dict[str, list[Row]]
"""One unit's rows, by table."""


class Table(NamedTuple):
    name: str
    owner: str
    """The column that names the unit to which a row belongs."""
    where: str = "1"
    """The SQL condition for the rows that are saved."""
    order: str = "rowid"
    serial: str = ""
    """A column that SQLite numbers. A row that comes back keeps its number unless another has taken it."""
    made_by: str = ""
    """The statement that makes the table, if a unit may arrive without `SCHEMA`."""


class TablesStrategy(OwnDocumentStrategy):
    tables: tuple[Table, ...]
    """The first has the things themselves."""
    run_tables: tuple[str, ...] = ()
    """Those that hold only run state. Any other that is not saved is named as such."""
    title: str = ""
    """The column of that table by which a person knows a thing."""
    bookkeeping = frozenset({SCHEMA})
    titled_in_diff = True

    def without_run_state(self, table: str, row: Row) -> Row:
        """The row as it is saved. A column that is left out comes back with its default."""
        return row

    def project(self, live: bytes, context: Context) -> Projection:
        things = read_rows(live, context)
        return Projection({unit: value_of(to_portable(rows, *context.roots)) for unit, rows in things.items()})

    def embed(self, units: Units, live: bytes | None, context: Context) -> bytes:
        return write_rows({unit: to_live(rows_of(value), context.root) for unit, value in units.items()})

    def parse(self, stored: bytes, context: Context) -> Units:
        return {unit: value_of(rows) for unit, rows in read_rows(stored, context).items()}

    def render(self, units: Units, stored: bytes | None, context: Context) -> bytes:
        return write_rows({unit: rows_of(value) for unit, value in units.items()})

    def label(self, unit: str, value: str) -> str:
        titles = (row.get(self.title) for row in rows_of(value).get(self.tables[0].name, ()))
        return str(next(titles, None) or unit)

    def readable(self, value: str) -> str:
        rows = (row for table in rows_of(value).values() for row in table)
        return "\n".join(f"{column}: {cell}" for row in rows for column, cell in row.items() if cell is not None)


def rows_of(value: str) -> Rows:
    rows: Rows = json.loads(value)
    return rows


def value_of(rows: Mapping[str, Any]) -> str:
    return json.dumps(rows, ensure_ascii=False, sort_keys=True)


def write_rows(things: Mapping[str, Rows]) -> bytes:
    """The lines keep their order, which is the one in which Hermes lists things that it ranks alike."""
    lines: list[Row] = [{"format": FORMAT}, *({"id": unit, "rows": rows} for unit, rows in things.items())]
    return "".join(f"{value_of(line)}\n" for line in lines).encode()


def read_rows(text: bytes, context: Context = Context()) -> dict[str, Rows]:  # noqa: B008
    things = {}
    for number, line in enumerate(decode(text).split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = load_json(line, context)
        except Unparsable as error:
            raise Unreadable(f"line {number} {error.fault}") from None
        match record:
            case {"format": int(version)} if version > FORMAT:
                raise Unreadable(
                    f"it has format {version}, and this release reads format {FORMAT}; upgrade hermes-replicator"
                )
            case {"format": int()}:
                pass
            case {"id": str(unit), "rows": dict(rows)} if unit and _are_rows(rows) and _is_text(record):
                things[unit] = rows
            case _:
                raise Unreadable(f"line {number} is not an id with rows")
    return things


def _are_rows(rows: dict[str, Any]) -> bool:
    return all(isinstance(table, list) and all(map(_is_row, table)) for table in rows.values())


def _is_row(row: object) -> bool:
    return isinstance(row, dict) and bool(row) and all(map(_is_cell, row.values()))


def _is_cell(cell: object) -> bool:
    if isinstance(cell, int):
        return -(2**63) <= cell < 2**63
    return isinstance(cell, str | float | None)


def _is_text(record: dict[str, Any]) -> bool:
    """An escape can spell half of a surrogate pair, which neither SQLite nor a file can hold."""
    try:
        value_of(record).encode()
    except UnicodeEncodeError:
        return False
    return True
