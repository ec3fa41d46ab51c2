"""The tables of memory_store.db: which ones a database has, and reading and changing their rows.

Every function runs inside the caller's transaction. A row that does not change is not written.
"""

import sqlite3
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from replicator.strategies.facts.text import Details, Fact, FactExport, FactStore
from replicator.strategies.memory.rewording import rewordings_by_likeness
from replicator.strategies.model import Unreadable

from .derived_facts import Derive, Derived
from .fact_vectors import vector

_HERMES_COLUMNS = {
    "facts": {"fact_id", "content", "category", "tags", "trust_score", "updated_at"},
    "entities": {"entity_id", "name", "aliases"},
    "fact_entities": {"fact_id", "entity_id"},
}
_BATCH = 100
"""Rows to a statement, after each of which SQLite writes out its search index."""
_NOW = "TIMESTAMP DEFAULT CURRENT_TIMESTAMP"
_KEY = "INTEGER PRIMARY KEY AUTOINCREMENT"
_INDEX = "INSERT INTO facts_fts (rowid, content, tags) VALUES (new.fact_id, new.content, new.tags);"
_UNINDEX = (
    "INSERT INTO facts_fts (facts_fts, rowid, content, tags) VALUES ('delete', old.fact_id, old.content, old.tags);"
)
# Hermes adds its indexes and its table of banks when it opens the file.
_SCHEMA = (
    f"CREATE TABLE facts (fact_id {_KEY}, content TEXT NOT NULL UNIQUE, category TEXT DEFAULT 'general',"
    " tags TEXT DEFAULT '', trust_score REAL DEFAULT 0.5, retrieval_count INTEGER DEFAULT 0,"
    f" helpful_count INTEGER DEFAULT 0, created_at {_NOW}, updated_at {_NOW}, hrr_vector BLOB)",
    f"CREATE TABLE entities (entity_id {_KEY}, name TEXT NOT NULL, entity_type TEXT DEFAULT 'unknown',"
    f" aliases TEXT DEFAULT '', created_at {_NOW})",
    "CREATE TABLE fact_entities (fact_id INTEGER REFERENCES facts (fact_id),"
    " entity_id INTEGER REFERENCES entities (entity_id), PRIMARY KEY (fact_id, entity_id))",
    "CREATE VIRTUAL TABLE facts_fts USING fts5(content, tags, content=facts, content_rowid=fact_id)",
    f"CREATE TRIGGER facts_ai AFTER INSERT ON facts BEGIN {_INDEX} END",
    f"CREATE TRIGGER facts_ad AFTER DELETE ON facts BEGIN {_UNINDEX} END",
    f"CREATE TRIGGER facts_au AFTER UPDATE ON facts BEGIN {_UNINDEX} {_INDEX} END",
)


class _Row(NamedTuple):
    fact_id: int
    content: str
    details: Details


class _Prepared(NamedTuple):
    columns: dict[str, Any]
    entity_ids: list[int]


class Tables:
    """Hermes' tables, a plain `memory` table, or both once Hermes has opened a home-made file."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute
        self._names = {name.lower() for (name,) in self._sql("SELECT name FROM sqlite_master WHERE type = 'table'")}
        self._hermes = all(columns <= self._columns(table) for table, columns in _HERMES_COLUMNS.items())
        self._plain = "content" in self._columns("memory")
        others = {name for name in self._names if not name.startswith("sqlite_")}
        if not self._hermes and ("facts" in others or (others and not self._plain)):
            raise Unreadable(
                "its tables are neither those of Hermes' fact store nor a `memory` table with a `content` column"
            )

    def read(self) -> FactExport:
        facts: dict[str, Fact] = {}
        for row in self._rows():
            facts.setdefault(row.content, Fact(row.content, row.details))
        for text in self._plain_texts():
            facts.setdefault(text.strip(), Fact(text.strip()))
        if self._plain:
            return FactExport(FactStore.HERMES if self._hermes else FactStore.PLAIN, facts)
        return FactExport(FactStore.HERMES if facts or self._was_used() else FactStore.UNUSED, facts)

    def write(self, wanted: Mapping[str, Fact], derive: Derive, dim: int) -> None:
        """Make the tables hold `wanted`. `derive` covers the facts that are new to Hermes' tables."""
        if not self._hermes and not self._plain:
            self._create()
        self._reword(wanted, derive, dim)
        present = self.read().facts
        self._change_present(present, wanted)
        new = [fact for content, fact in wanted.items() if content not in present]
        if self._hermes:
            known = self._entities()
            for start in range(0, len(new), _BATCH):
                batch = new[start : start + _BATCH]
                self._insert([self._prepared(fact, derive(fact.content), known, dim) for fact in batch])
            for category in {(fact.details or Details()).category for fact in new}:
                self._drop_bank(category)
        else:
            for fact in new:
                self._sql("INSERT INTO memory (content) VALUES (?)", (fact.content,))

    def _create(self) -> None:
        for statement in _SCHEMA:
            self._sql(statement)
        self._names |= set(_HERMES_COLUMNS)
        self._hermes = True

    def _reword(self, wanted: Mapping[str, Fact], derive: Derive, dim: int) -> None:
        """A fact that goes for a like one keeps its row. Later Hermes erases the history of a row that is deleted."""
        present = self.read().facts
        rows = {row.content: row for row in self._rows()}
        plain = {} if self._hermes else {text.strip(): text for text in self._plain_texts()}
        gone = [content for content in rows or plain if content not in wanted]
        pairs = rewordings_by_likeness(gone, [content for content in wanted if content not in present])
        known = self._entities() if pairs and rows else {}
        for new, old in pairs.items():
            if rows:
                self._rewrite(rows[old], self._prepared(wanted[new], derive(new), known, dim))
            else:
                self._sql(
                    "UPDATE OR IGNORE memory SET content = ? WHERE CAST(content AS TEXT) = ? COLLATE BINARY",
                    (new, plain[old]),
                )

    def _change_present(self, present: Mapping[str, Fact], wanted: Mapping[str, Fact]) -> None:
        """Remove the rows that are not wanted, and update those whose details differ."""
        for text in self._plain_texts():
            if text.strip() not in wanted:
                self._sql("DELETE FROM memory WHERE CAST(content AS TEXT) = ? COLLATE BINARY", (text,))
        for row in self._rows():
            if row.content not in wanted:
                self._remove(row)
            elif (details := wanted[row.content].details) and details != present[row.content].details:
                self._update(row, details)

    def _columns(self, table: str) -> set[str]:
        if table not in self._names:
            return set()
        return {column[1].lower() for column in self._sql(f"PRAGMA table_info({table})")}

    @cached_property
    def _has_vectors(self) -> bool:
        return "hrr_vector" in self._columns("facts")

    def _was_used(self) -> bool:
        """Whether it ever held a fact. That tells an emptied store from one that Hermes has only just created."""
        if "sqlite_sequence" not in self._names:
            return self._hermes
        return self._sql("SELECT 1 FROM sqlite_sequence WHERE name = 'facts'").fetchone() is not None

    def _rows(self) -> list[_Row]:
        if not self._hermes:
            return []
        rows = self._sql(
            "SELECT fact_id, CAST(content AS TEXT), CAST(category AS TEXT), CAST(tags AS TEXT), trust_score"
            " FROM facts ORDER BY fact_id"
        )
        return [_Row(key, text.strip(), Details.of(*rest)) for key, text, *rest in rows if text and text.strip()]

    def _plain_texts(self) -> list[str]:
        rows = self._sql("SELECT CAST(content AS TEXT) FROM memory") if self._plain else ()
        return [text for (text,) in rows if text and text.strip()]

    def _entities(self) -> dict[str, tuple[int, str]]:
        """Id and name by lower-cased name or alias. A name wins over an alias, and an older row over a newer."""
        rows = self._sql(
            "SELECT entity_id, CAST(name AS TEXT), CAST(aliases AS TEXT) FROM entities ORDER BY entity_id DESC"
        ).fetchall()
        aliased = {alias.lower(): (key, name) for key, name, aliases in rows for alias in (aliases or "").split(",")}
        return aliased | {name.lower(): (key, name) for key, name, _ in rows}

    def _prepared(self, fact: Fact, derived: Derived, known: dict[str, tuple[int, str]], dim: int) -> _Prepared:
        linked = dict(self._entity(name, known) for name in derived.names)
        # The vector was worked out for the names in the text. If one is an alias, it is needed for the real name.
        same_names = [name.lower() for name in linked.values()] == [name.lower() for name in derived.names]
        category, tags, trust = fact.details or Details()
        row = {"content": fact.content, "category": category, "tags": ",".join(sorted(tags)), "trust_score": trust}
        if self._has_vectors:
            row["hrr_vector"] = derived.vector if same_names else vector(fact.content, linked.values(), dim)
        return _Prepared(row, list(linked))

    def _insert(self, facts: Sequence[_Prepared]) -> None:
        """A plain INSERT: OR REPLACE would skip the trigger that keeps the search index true."""
        columns = facts[0].columns
        marks = ", ".join([f"({', '.join('?' * len(columns))})"] * len(facts))
        values = [value for fact in facts for value in fact.columns.values()]
        last_id = self._sql(f"INSERT INTO facts ({', '.join(columns)}) VALUES {marks}", values).lastrowid or 0
        for fact_id, fact in enumerate(facts, last_id - len(facts) + 1):
            self._link(fact_id, fact)

    def _rewrite(self, old: _Row, fact: _Prepared) -> None:
        settings = ", ".join(f"{column} = :{column}" for column in fact.columns)
        self._sql(
            f"UPDATE facts SET {settings}, updated_at = CURRENT_TIMESTAMP WHERE fact_id = {old.fact_id}", fact.columns
        )
        self._sql("DELETE FROM fact_entities WHERE fact_id = ?", (old.fact_id,))
        self._link(old.fact_id, fact)
        self._drop_bank(old.details.category)
        self._drop_bank(fact.columns["category"])

    def _link(self, fact_id: int, fact: _Prepared) -> None:
        for entity_id in fact.entity_ids:
            self._sql("INSERT OR IGNORE INTO fact_entities (fact_id, entity_id) VALUES (?, ?)", (fact_id, entity_id))

    def _entity(self, name: str, known: dict[str, tuple[int, str]]) -> tuple[int, str]:
        """The id and stored name of an entity, which is added if it is not `known`."""
        if name.lower() not in known:
            key = self._sql("INSERT INTO entities (name) VALUES (?)", (name,)).lastrowid
            known[name.lower()] = (key or 0, name)
        return known[name.lower()]

    def _update(self, row: _Row, details: Details) -> None:
        # Tags that are the same set keep the order and spacing that they were written with.
        tags = None if details.tags == row.details.tags else ",".join(sorted(details.tags))
        self._sql(
            "UPDATE facts SET category = ?, tags = coalesce(?, tags), trust_score = ?, updated_at = CURRENT_TIMESTAMP"
            " WHERE fact_id = ?",
            (details.category, tags, details.trust, row.fact_id),
        )
        if details.category != row.details.category:
            self._drop_bank(details.category)
            self._drop_bank(row.details.category)

    def _remove(self, row: _Row) -> None:
        self._sql("DELETE FROM fact_entities WHERE fact_id = ?", (row.fact_id,))
        self._sql("DELETE FROM facts WHERE fact_id = ?", (row.fact_id,))
        self._drop_bank(row.details.category)

    def _drop_bank(self, category: str) -> None:
        """A bank sums up a category. Hermes scores facts directly without one, and rebuilds it on its next write."""
        if "memory_banks" in self._names:
            self._sql("DELETE FROM memory_banks WHERE bank_name = ?", (f"cat:{category}",))
