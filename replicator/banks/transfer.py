"""Moves content out of and into a bank, by the routes that the server's release has."""

from contextlib import suppress
from typing import Any, NamedTuple

from replicator.banks.aliases import read_aliases
from replicator.banks.client import Client, ServerError, route
from replicator.banks.content import Content, UnitKind, count, digest, rows_of
from replicator.banks.export_archive import from_listing, unpack
from replicator.banks.import_archive import pack, profile_of
from replicator.banks.waiting import finish, operation_route
from replicator.strategies.model import Unreadable

CARRIER = "hermes-replicator-carrier-"
"""Starts the name of a temporary bank.

The server runs an import as an operation of a bank that exists. So a missing bank is restored through a carrier bank,
which is made for that and then deleted.
"""

_DOCUMENTS_SINCE = (0, 8)
_ASYNC_EXPORT_SINCE = (0, 9, 1)
_WHOLE_BANKS_SINCE = (0, 10, 1)
_MERGED = (UnitKind.DOCUMENT, UnitKind.OBSERVATION, UnitKind.MODEL, UnitKind.PAGE)


class Live(NamedTuple):
    """A bank as a server holds it now."""

    content: Content
    incarnation: str
    """Identifies this bank on this server, whatever address reaches it. A bank that is created again gets a new one."""


def can_export(client: Client) -> bool:
    return client.version >= _DOCUMENTS_SINCE and client.offers("document_export_api")


def can_import(client: Client) -> bool:
    return client.version >= _DOCUMENTS_SINCE and client.offers("document_import_api")


def moves_whole_banks(client: Client) -> bool:
    return client.version >= _WHOLE_BANKS_SINCE


def export(client: Client, listed: dict[str, Any], size_limit: int) -> Live:
    """Read a bank from the server. `listed` is its row in the server's list of banks."""
    bank = str(listed.get("bank_id"))
    try:
        if can_export(client):
            before = _document_total(client, bank)
            found = unpack(_archive(client, bank), bank, size_limit)
            exported = count(found.content).documents
            # Hermes may add or delete documents during the export, so it is short only if both totals say so.
            if exported < before and exported < _document_total(client, bank):
                raise Unreadable(f"it holds {exported:,} of the bank's {before:,} documents")
        else:
            rows = client.pages(route(bank, "/memories/list"), size=1000)
            # A memory that is added between two pages makes the next page repeat a row.
            by_id = {row.get("id", index): row for index, row in enumerate(rows)}
            found = from_listing(by_id.values())
        aliases = read_aliases(client, bank) if moves_whole_banks(client) else {}
    except Unreadable as error:
        raise ServerError(f"the export is incomplete: {error}", hint="run again", kind="partial") from None
    return Live({**found.content, **aliases}, digest([bank, found.internal_id or listed.get("created_at")]))


def create(client: Client, bank: str, content: Content) -> bool:
    """Restore a missing bank whole. False if Hermes created it in the meantime, and then nothing was imported."""
    archive, carrier = pack(content, bank, whole=True), CARRIER + digest(bank, 8)
    client.call("PUT", route(carrier), {})
    started = None
    try:
        started = client.upload(route(carrier, "/transfer/import", mode="restore", target_bank_id=bank), archive)
        finish(client, operation_route(carrier, started), "import")
    except ServerError as error:
        # In any other case the import may still be running, and deleting its bank would cut it short.
        never_began = started is None and error.is_refusal
        if never_began or error.kind == "operation":
            _delete(client, carrier)
        # The server has no code for this refusal, only its words.
        if "already exists" in error.said and bank in client.banks():
            return False
        raise
    _delete(client, carrier)
    return True


def clear_carrier(client: Client, carrier: str) -> None:
    """Wait for the import that an interrupted restore left running, and remove its temporary bank."""
    for operation in list(client.pages(route(carrier, "/operations"), "operations")):
        try:
            finish(client, operation_route(carrier, operation), "import of an earlier restore")
        except ServerError as error:
            # An import that failed is over, which is all that matters here.
            if error.kind != "operation":
                raise
    _delete(client, carrier)


def merge(client: Client, bank: str, content: Content, *, replace: bool = False) -> None:
    """Add memories to a bank. The server skips a document that it has, unless told to `replace` it."""
    conflict = "replace" if replace else "skip"
    if moves_whole_banks(client):
        path = route(bank, "/transfer/import", mode="merge", document_conflict=conflict)
    else:
        path = route(bank, "/document-transfer", on_conflict=conflict)
    memories = {key: row for key, row in content.items() if key.kind in _MERGED}
    if memories:
        started = client.upload(path, pack(memories, bank, whole=False))
        finish(client, operation_route(bank, started), "import")


def configure(client: Client, bank: str, content: Content) -> None:
    """Add the settings and directives in `content`, which a merge leaves out."""
    profile = profile_of(content)
    config = profile.pop("config")
    if profile:
        client.call("PATCH", route(bank), profile)
    if config:
        client.call("PATCH", route(bank, "/config"), {"updates": config})
    for row in rows_of(content, UnitKind.DIRECTIVE):
        fields = {name: row[name] for name in ("name", "content", "priority", "is_active", "tags") if name in row}
        client.call("POST", route(bank, "/directives"), fields)


def _archive(client: Client, bank: str) -> bytes:
    if client.version < _ASYNC_EXPORT_SINCE:
        return client.download(route(bank, "/document-transfer", include_observations="true"))
    if moves_whole_banks(client):
        path = route(bank, "/transfer/export")
    else:
        path = route(bank, "/document-transfer/export", include_observations="true")
    client = client.for_reading()  # Starting, cancelling and deleting an export change no bank.
    operation = operation_route(bank, client.call("POST", path))
    try:
        address = finish(client, operation, "export").get("download_url")
        if not isinstance(address, str):
            raise Unreadable("the server names no file")
        return client.download(address)
    finally:
        # The server would keep every archive for ever.
        with suppress(ServerError):
            client.call("DELETE", f"{operation}/delete")


def _document_total(client: Client, bank: str) -> int:
    """How many documents the bank has, or 0 if the server cannot say exactly."""
    page = client.call("GET", route(bank, "/documents", limit=1))
    total = page.get("total")
    return total if isinstance(total, int) and not page.get("total_is_estimate") else 0


def _delete(client: Client, carrier: str) -> None:
    with suppress(ServerError):
        client.call("DELETE", route(carrier))
