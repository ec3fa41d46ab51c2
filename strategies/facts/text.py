"""Facts as text: a header line, then one JSON object for each fact, sorted by content.

The repo's file and the export of a live database share this form. Equal facts always give equal bytes.
"""

import hashlib
import json
import math
import re
from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

from ..model import Context, Unreadable
from ..text.decoding import decode
from ..text.loading import load_json

FORMAT = 1
_DEFAULTS = Context()
_write = json.JSONEncoder(ensure_ascii=False).encode


class FactStore(StrEnum):
    """What an export was read from."""

    HERMES = "hermes"
    PLAIN = "plain"
    """A home-made `memory` table, which holds content alone."""
    UNUSED = "unused"
    """A database that never held a fact, as Hermes makes in place of a lost one."""


class Details(NamedTuple):
    """What Hermes knows about a fact besides its content. The defaults are Hermes' own."""

    category: str = "general"
    tags: frozenset[str] = frozenset()
    trust: float = 0.5

    @staticmethod
    @lru_cache(maxsize=1024)
    def of(category: str | None, tags: str | None, trust: object) -> "Details":
        """From a row's columns. Rounding hides the noise that adding up feedback leaves in a float."""
        default = Details()
        names = frozenset(filter(None, map(str.strip, (tags or "").split(","))))
        score = round(trust, 4) + 0.0 if isinstance(trust, int | float) and math.isfinite(trust) else default.trust
        return Details(category or default.category, names, score)


class Fact(NamedTuple):
    content: str
    details: Details | None = None
    """`None` in a plain table, which has no opinion on them."""

    @staticmethod
    @lru_cache(maxsize=2**15)
    def read(value: str) -> "Fact":
        """A run reads each value half a dozen times."""
        return _fact(json.loads(value))

    @property
    def unit(self) -> str:
        return hashlib.sha256(self.content.encode()).hexdigest()[:16]

    @property
    def value(self) -> str:
        return f'{{"content": {_write(self.content)}{_fields(self.details)}}}'


@lru_cache(maxsize=1024)
def _fields(details: Details | None) -> str:
    """The rest of a fact's JSON object. Most facts have the same."""
    if details is None:
        return ""
    return ", " + _write({"category": details.category, "tags": sorted(details.tags), "trust": details.trust})[1:-1]


class FactExport(NamedTuple):
    store: FactStore
    facts: dict[str, Fact]
    """By content."""


def write_facts(facts: Iterable[Fact], store: FactStore | None = None) -> bytes:
    header = {"format": FORMAT} | ({"store": store.value} if store else {})
    lines = [json.dumps(header), *(fact.value for fact in sorted(facts, key=lambda fact: fact.content))]
    return ("\n".join(lines) + "\n").encode()


def read_facts(data: bytes, context: Context = _DEFAULTS) -> FactExport:
    """Of two lines with the same content, the first counts."""
    store = FactStore.HERMES
    facts: dict[str, Fact] = {}
    for number, line in enumerate(decode(data).split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = load_json(line, context)
        except Unreadable:
            raise Unreadable(f"line {number} is not valid JSON; each line holds one fact") from None
        try:
            if isinstance(record, dict) and "format" in record and "content" not in record:
                store = _store(record)
            else:
                fact = _fact(record)
                facts.setdefault(fact.content, fact)
        except ValueError as error:
            raise Unreadable(f"line {number} {error}") from None
    return FactExport(store, facts)


def _store(header: dict[str, Any]) -> FactStore:
    if header["format"] != FORMAT:
        raise ValueError("names a format from a newer hermes-replicator; upgrade this machine")
    return next((store for store in FactStore if store == header.get("store")), FactStore.HERMES)


def _fact(record: Any) -> Fact:
    if not isinstance(record, dict) or not _is_text(record.get("content")) or not record["content"].strip():
        raise ValueError('is not a fact; write {"content": "..."}')
    content = record["content"].strip()
    if record.keys().isdisjoint(Details._fields):
        return Fact(content)
    return Fact(content, _details(record))


def _details(record: dict[str, Any]) -> Details:
    category, tags, trust = map(record.get, Details._fields)
    if isinstance(tags, list) and all(map(_is_text, tags)):
        tags = ",".join(tags)
    if not ((category is None or _is_text(category)) and (tags is None or _is_text(tags))):
        raise ValueError("has a category or a tag that is not text")
    fits_a_float = isinstance(trust, float) or (isinstance(trust, int) and abs(trust) < 2**53)
    if trust is not None and not fits_a_float:
        raise ValueError("has a trust that is not a number")
    return Details.of(category, tags, trust)


def _is_text(item: Any) -> bool:
    """JSON can spell half a surrogate pair, which SQLite cannot store."""
    return isinstance(item, str) and (item.isascii() or not re.search("[\ud800-\udfff]", item))
