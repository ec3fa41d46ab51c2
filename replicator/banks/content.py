"""What a bank holds, in a form that is the same on every server.

A bank is a set of units: documents, observations, settings and so on. Each has a key that an import does not change.
"""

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
    ALIAS = "aliases"
    LISTED = "listed_memories"
    """A row of the plain list of memories, which is all that a server without export gives. It cannot be imported."""

    @property
    def singular(self) -> str:
        if self is UnitKind.ALIAS:
            return "alias"
        return self.replace("_", " ").replace("memories", "memory").removesuffix("s")


class Key(NamedTuple):
    kind: UnitKind
    name: str


Content = Mapping[Key, Row]

# The text fields that a row must have. The first one is its name, unless its kind is in `_NAMED_BY`.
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
    UnitKind.ALIAS: ("alias",),
    UnitKind.LISTED: ("text",),
}
# Kinds whose rows have no name of their own, with the fields whose digest serves as one.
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
        name = _name_of(kind, row)
        seen[name] += 1
        if seen[name] > 1:
            name = f"{name} ({seen[name]})"
        found[Key(kind, name)] = row
    return found


def _name_of(kind: UnitKind, row: Row) -> str:
    if kind in _NAMED_BY:
        return digest([row.get(field) for field in _NAMED_BY[kind]])
    name: str = row[_REQUIRED[kind][0]]
    return name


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
    facts = sum(1 for _ in facts_of(content)) + kinds[UnitKind.LISTED]
    return Counts(kinds[UnitKind.DOCUMENT], facts, kinds[UnitKind.OBSERVATION])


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
    if kind is UnitKind.OBSERVATION:
        sources = row.get("sources")
        if not isinstance(sources, list) or not all(isinstance(source, str) for source in sources):
            raise Unreadable("an observation has no list of `sources`")
    if not all(isinstance(row.get(field), str | None) for field in ("document_id", "mental_model_id")):
        raise Unreadable("an entry refers to an id that is not text")
