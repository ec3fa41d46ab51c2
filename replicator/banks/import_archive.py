"""Turns content into an archive that the server imports.

Content comes from the repo, so it is not trusted: member names and the bank id are ours, and no webhook, operation,
key or address can be in the result.
"""

import base64
import io
import json
import zipfile
from collections.abc import Iterator

from replicator.banks.content import Content, Key, Row, UnitKind, count, rows_of, without_loose_ends
from replicator.banks.export_archive import PLAIN_DISPOSITION, SCHEMA, TABLES, portable_setting
from replicator.strategies.model import Unreadable

# For each kind of row that belongs to another: the field that names its parent, and the parent's kind.
_PARENTS = {
    UnitKind.MODEL_HISTORY: ("mental_model_id", UnitKind.MODEL),
    UnitKind.PAGE: ("mental_model_id", UnitKind.MODEL),
    UnitKind.INVALIDATED: ("document_id", UnitKind.DOCUMENT),
    UnitKind.ATTACHMENT: ("document_id", UnitKind.DOCUMENT),
}


def pack(content: Content, bank: str, *, whole: bool) -> bytes:
    """An archive for a restore of the `whole` bank, or else for a merge."""
    content = _with_parents(without_loose_ends(content))
    counts = count(content)
    manifest = {
        "schema_version": SCHEMA,
        "source_bank_id": bank,
        "archive_type": "bank" if whole else "documents",
        "bank_rows_json_encoding": "serialized",
        "document_count": counts.documents,
        "fact_count": counts.facts,
        "observation_count": counts.observations,
    }
    members = {"manifest.json": manifest, **dict(_memories(content)), **dict(_attachments(content, bank))}
    for kind, member in TABLES.items():
        members[member] = [row | {"bank_id": bank} for row in rows_of(content, kind)]
    members["banks.json"] = [{"name": bank, "disposition": PLAIN_DISPOSITION, **profile_of(content), "bank_id": bank}]
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, value in members.items():
            archive.writestr(member, value if isinstance(value, bytes) else json.dumps(value))
    return buffer.getvalue()


def profile_of(content: Content) -> Row:
    """The settings in `content`, as the server names them."""
    profile: Row = {"config": {}}
    for row in rows_of(content, UnitKind.SETTING):
        name = row["name"]
        if name in ("name", "mission", "disposition"):
            profile[name] = row.get("value")
        elif name.startswith("config.") and portable_setting(name):
            profile["config"][name.removeprefix("config.")] = row.get("value")
    return profile


def _with_parents(content: Content) -> Content:
    """`content` without the rows whose document or mental model it lacks. One would fail the whole import."""

    def has_parent(key: Key, row: Row) -> bool:
        field, kind = _PARENTS[key.kind]
        return row.get(field) is None or Key(kind, row[field]) in content

    return {key: row for key, row in content.items() if key.kind not in _PARENTS or has_parent(key, row)}


def _memories(content: Content) -> Iterator[tuple[str, object]]:
    """The archive's members for documents and observations. There a fact is referred to by position, not by id."""
    places: dict[str, Row] = {}
    for number, document in enumerate(rows_of(content, UnitKind.DOCUMENT)):
        indexes = {fact["source_id"]: index for index, fact in enumerate(document["facts"])}
        places |= {name: {"document_id": document["id"], "fact_index": index} for name, index in indexes.items()}
        facts = [fact | {"causal_relations": _causes(fact, indexes)} for fact in document["facts"]]
        yield f"documents/{number:06}.json", document | {"facts": facts}
    observations = rows_of(content, UnitKind.OBSERVATION)
    yield "observations.json", [row | {"sources": [places[name] for name in row["sources"]]} for row in observations]


def _causes(fact: Row, indexes: dict[str, int]) -> list[Row]:
    return [
        {"relation_type": cause["relation_type"], "target_fact_index": indexes[cause["target"]]}
        for cause in fact.get("causal_relations", [])
        if cause["target"] in indexes
    ]


def _attachments(content: Content, bank: str) -> Iterator[tuple[str, object]]:
    rows = []
    for number, row in enumerate(rows_of(content, UnitKind.ATTACHMENT)):
        entry = f"blobs/{number:06}"
        try:
            yield entry, base64.b64decode(row["base64"], validate=True)
        except ValueError:
            raise Unreadable(f"an attachment of document {row['document_id']} is damaged") from None
        rows.append(
            {name: value for name, value in row.items() if name != "base64"} | {"bank_id": bank, "entry": entry}
        )
    yield "attachments.json", rows
