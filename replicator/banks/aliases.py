"""A bank's other ids. No export holds them, and a Hermes that uses one would start an empty bank without it."""

from replicator.banks.client import Client, ServerError, route
from replicator.banks.content import Content, Key, Row, UnitKind, rows_of, units

_NO_SUCH_ROUTE = (404, 405)


def read_aliases(client: Client, bank: str) -> dict[Key, Row]:
    """Raises `Unreadable` for a list that is malformed."""
    try:
        return units(UnitKind.ALIAS, client.call("GET", route(bank, "/aliases")).get("aliases", []))
    except ServerError as error:
        if error.status not in _NO_SUCH_ROUTE:
            raise
        return {}


def missing_aliases(stored: Content, live: Content) -> list[Row]:
    """Those to add. Only one is shown as the bank's name, and the server's choice of that stands."""
    has_primary = any(row.get("primary") for row in rows_of(live, UnitKind.ALIAS))
    missing = (row for row in rows_of(stored, UnitKind.ALIAS) if Key(UnitKind.ALIAS, row["alias"]) not in live)
    return [{"alias": row["alias"], "primary": bool(row.get("primary")) and not has_primary} for row in missing]


def add_aliases(client: Client, bank: str, aliases: list[Row]) -> list[str]:
    """Returns a sentence for each that the server refuses."""
    refusals = []
    for row in aliases:
        try:
            client.call("POST", route(bank, "/aliases"), row)
        except ServerError as error:
            if not error.is_refusal:
                raise
            refusals.append(f"its alias {client.quoted(row['alias'])} was not restored: {_why(error)}")
    return refusals


def _why(error: ServerError) -> str:
    if error.status in _NO_SUCH_ROUTE:
        return "this server has no aliases; upgrade it, or give Hermes the bank's own id"
    if error.status == 409:
        return "another bank has that name; give Hermes this bank's own id, or free the name and restore again"
    return error.message
