"""What a bank holds, in a form that is the same on every server: units, each with a key that no import changes."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from replicator.strategies.model import Unreadable

Row = dict[str, Any]


class UnitKind(StrEnum):
    DOCUMENT = "documents"
    OBSERVATION = "observations"
    SETTING = "settings"
    DIRECTIVE = "directives"
    MODEL = "mental_models"
    MODEL_HISTORY = "mental_model_history"
    PAGE = "knowledge_pages"
    INVALIDATED = "invalidated_facts"
    ATTACHMENT = "attachments"
    LISTED = "listed_memories"
    """All that a server without transfer routes gives. No server can import it."""

    @property
    def singular(self) -> str:
        return self.replace("_", " ").replace("memories", "memory").removesuffix("s")


class Key(NamedTuple):
    kind: UnitKind
    name: str


Content = Mapping[Key, Row]

# Text fields that a row must have. The first one names it, where it has a name.
_REQUIRED = {
    UnitKind.DOCUMENT: ("id",),
    UnitKind.OBSERVATION: ("source_id", "text"),
    UnitKind.SETTING: ("name",),
    UnitKind.DIRECTIVE: ("name", "content"),
    UnitKind.MODEL: ("id",),
    UnitKind.MODEL_HISTORY: ("mental_model_id",),
    UnitKind.PAGE: ("id",),
    UnitKind.INVALIDATED: ("text",),
    UnitKind.ATTACHMENT: ("document_id", "attachment_hash", "base64"),
    UnitKind.LISTED: ("text",),
}
_NAMED_BY = {
    UnitKind.MODEL_HISTORY: ("mental_model_id", "changed_at"),
    UnitKind.INVALIDATED: ("document_id", "text", "invalidated_at"),
    UnitKind.ATTACHMENT: ("document_id", "attachment_hash"),
    UnitKind.LISTED: ("document_id", "text", "fact_type", "mentioned_at", "date"),
}


def digest(value: object, length: int = 16) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def units(kind: UnitKind, rows: object) -> dict[Key, Row]:
    """`rows` by key. Raises `Unreadable` unless each has the shape that the rest of this package relies on."""
    found, seen = {}, Counter[str]()
    for row in sorted(_checked(rows, _REQUIRED[kind]), key=digest):
        _check_references(kind, row)
        name = digest([row.get(field) for field in _NAMED_BY[kind]]) if kind in _NAMED_BY else row[_REQUIRED[kind][0]]
        seen[name] += 1
        found[Key(kind, name if seen[name] == 1 else f"{name} ({seen[name]})")] = row
    return found


def rows_of(content: Content, kind: UnitKind) -> list[Row]:
    return [content[key] for key in sorted(key for key in content if key.kind is kind)]


def facts_of(content: Content) -> Iterator[Row]:
    return (fact for key, row in content.items() if key.kind is UnitKind.DOCUMENT for fact in row["facts"])


def without_loose_ends(content: Content) -> dict[Key, Row]:
    """`content` without the observations that rest on a fact it lacks."""
    facts = {fact["source_id"] for fact in facts_of(content)}
    return {
        key: row
        for key, row in content.items()
        if key.kind is not UnitKind.OBSERVATION or facts.issuperset(row["sources"])
    }


class Counts(NamedTuple):
    documents: int = 0
    facts: int = 0
    observations: int = 0


def count(content: Content) -> Counts:
    kinds = Counter(key.kind for key in content)
    return Counts(
        kinds[UnitKind.DOCUMENT],
        sum(1 for _ in facts_of(content)) + kinds[UnitKind.LISTED],
        kinds[UnitKind.OBSERVATION],
    )


def _checked(rows: object, fields: Iterable[str]) -> list[Row]:
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise Unreadable("it does not hold a list of objects where one belongs")
    for field in fields:
        if not all(isinstance(row.get(field), str) for row in rows):
            raise Unreadable(f"an entry has no text for `{field}`")
    return rows


def _check_references(kind: UnitKind, row: Row) -> None:
    if kind is UnitKind.DOCUMENT:
        for fact in _checked(row.get("facts"), ("source_id", "text", "fact_type")):
            _checked(fact.get("causal_relations", []), ("relation_type", "target"))
    sources = row.get("sources") if kind is UnitKind.OBSERVATION else []
    if not isinstance(sources, list) or not all(isinstance(source, str) for source in sources):
        raise Unreadable("an observation has no list of `sources`")
    if not all(isinstance(row.get(field), str | None) for field in ("document_id", "mental_model_id")):
        raise Unreadable("an entry refers to an id that is not text")
