"""Turns the archive that a server exports into content. The same bank gives the same content on any server.

The server gives facts new ids at each import. So each gets an id made from what it says, and references to it are
rewritten. An incomplete archive is refused. Only known members are read, so the operations log, the queues and
webhooks never get in.
"""

import base64
import io
import json
import re
import uuid
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from replicator.banks.content import Content, Key, Row, UnitKind, count, digest, units
from replicator.strategies.model import Unreadable
from replicator.strategies.text.regex import regex
from replicator.system.errors import newer_format

SCHEMA = 1
TABLES = {
    UnitKind.DIRECTIVE: "directives.json",
    UnitKind.MODEL: "mental_models.json",
    UnitKind.MODEL_HISTORY: "mental_model_history.json",
    UnitKind.PAGE: "knowledge_pages.json",
    UnitKind.INVALIDATED: "data/invalidated_memory_units.json",
}
PLAIN_DISPOSITION = {"empathy": 3, "literalism": 3, "skepticism": 3}
SET_ASIDE = regex(r"(~kept-[0-9a-f]{8})+$")
"""The suffix that `plan.set_aside` gives a document's id when another document has taken that id."""

_JSON_COLUMNS = {
    UnitKind.MODEL: ("reflect_response", "trigger", "structured_content", "observations", "links"),
    UnitKind.MODEL_HISTORY: ("content",),
    UnitKind.INVALIDATED: ("metadata", "causal_links", "observation_scopes"),
}
_UUID = regex(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CHANGED_BY_IMPORT = ("id", "updated_at", "source_memory_ids")


class Unpacked(NamedTuple):
    content: Content
    internal_id: str = ""
    """The server's own name for the bank. A restore gives a new one."""


def unpack(data: bytes, bank: str, size_limit: int) -> Unpacked:
    """Raises `Unreadable` for anything but a whole archive."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > size_limit:
                raise Unreadable("it unpacks to more than the setting limits.archive_size")
            return _Reader(archive).read(bank)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise Unreadable("it is not a whole ZIP file") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Unreadable("a part of it is missing or malformed") from None


def from_listing(rows: Iterable[Row]) -> Unpacked:
    listed = [{name: value for name, value in row.items() if name not in _CHANGED_BY_IMPORT} for row in rows]
    return Unpacked(units(UnitKind.LISTED, listed))


def portable_setting(name: str) -> bool:
    """Whether a setting may pass through the repo. Keys are secret, and an address could send memories elsewhere."""
    return not re.search(r"(?i)(^|[._])(api_?key|key|secret|password|token|credentials|url|headers)$", name)


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.members = set(archive.namelist())
        self.new_ids: dict[str, str] = {}
        """Our id for each id that the server gave to a fact or an observation."""
        self.fact_ids: dict[str, list[str]] = {}
        """By document: our ids of its facts, in the order by which the archive refers to them."""
        self.repeats = Counter[str]()
        """How often each identity has been met, so that equal facts still get different ids."""

    def read(self, bank: str) -> Unpacked:
        manifest = json.loads(self.archive.read("manifest.json"))
        if manifest["schema_version"] != SCHEMA:
            raise newer_format("the server's export", manifest["schema_version"], SCHEMA)
        content = units(UnitKind.DOCUMENT, self._documents())
        content |= units(UnitKind.OBSERVATION, [self._observation(row) for row in self._load("observations.json")])
        content |= units(UnitKind.ATTACHMENT, [self._attachment(row) for row in self._load("attachments.json")])
        for kind, member in TABLES.items():
            content |= units(kind, [self._row(kind, row) for row in self._load(member)])
        _check_counts(manifest, content)
        profile = self._load("banks.json")[0] if manifest.get("archive_type") == "bank" else {}
        content |= units(UnitKind.SETTING, _settings(profile, bank))
        return Unpacked(content, str(profile.get("internal_id") or ""))

    def _load(self, member: str) -> Any:
        return json.loads(self.archive.read(member)) if member in self.members else []

    def _documents(self) -> list[Row]:
        names = sorted(name for name in self.members if name.startswith("documents/") and name.endswith(".json"))
        return [self._document(self._load(name)) for name in names]

    def _document(self, raw: Row) -> Row:
        # A document that was set aside keeps the ids of its facts, as observations refer to them.
        owner = SET_ASIDE.sub("", raw["id"])
        self.repeats.clear()
        facts = [_dated(_without_defaults(fact)) for fact in raw["facts"]]
        for fact in sorted(facts, key=_fact_order):
            self._give_id(fact, [owner, fact["text"], fact["fact_type"], fact.get("mentioned_at")])
        ids = self.fact_ids[raw["id"]] = [fact["source_id"] for fact in facts]
        for fact in facts:
            if "entities" in fact:
                fact["entities"].sort()
            if "causal_relations" in fact:
                causes = sorted(
                    (ids[row["target_fact_index"]], row["relation_type"]) for row in fact["causal_relations"]
                )
                fact["causal_relations"] = [
                    {"relation_type": relation, "target": target} for target, relation in causes
                ]
        return _without_defaults(raw) | {"facts": sorted(facts, key=_fact_order)}

    def _observation(self, raw: Row) -> Row:
        row = _dated(_without_defaults(raw))
        row["sources"] = sorted(self.fact_ids[at["document_id"]][at["fact_index"]] for at in raw.get("sources", []))
        self._give_id(row, [row["text"], row["sources"], row.get("tags"), row.get("mentioned_at")])
        return row

    def _give_id(self, row: Row, identity: object) -> None:
        """Replace the server's id in `row` with one that follows from `identity`."""
        name = digest(identity)
        self.repeats[name] += 1
        new = str(uuid.UUID(digest([name, self.repeats[name]], 32)))
        self.new_ids[row.get("source_id", new)] = new
        row["source_id"] = new

    def _attachment(self, raw: Row) -> Row:
        row = {name: value for name, value in raw.items() if name not in ("bank_id", "entry")}
        return row | {"base64": base64.b64encode(self.archive.read(raw["entry"])).decode()}

    def _row(self, kind: UnitKind, raw: Row) -> Row:
        """A table's row, with our id wherever it mentions a fact or an observation."""
        row: Row = json.loads(_UUID.sub(lambda found: self.new_ids.get(found[0], found[0]), json.dumps(raw)))
        row.pop("bank_id", None)
        return row | {name: _decoded(row[name]) for name in _JSON_COLUMNS.get(kind, ()) if name in row}


def _without_defaults(row: Row) -> Row:
    """Releases of the server differ in which empty fields they export, so none is kept."""
    return {
        name: value for name, value in row.items() if value not in (None, [], {}) and (name, value) != ("context", "")
    }


def _dated(row: Row) -> Row:
    """With the date that an import would give it."""
    if "occurred_start" not in row and "mentioned_at" not in row and "event_date" in row:
        row["mentioned_at"] = row["event_date"]
    return row


def _fact_order(fact: Row) -> tuple[int, str, str, str]:
    rest = {name: value for name, value in fact.items() if name not in ("source_id", "causal_relations")}
    return fact.get("chunk_index", 0), fact.get("mentioned_at", ""), fact["text"], digest(rest)


def _decoded(value: Any) -> Any:
    """Parse a JSON column, which arrives as text. Only objects and lists: an import would parse a string again."""
    return json.loads(value) if isinstance(value, str) and value.startswith(("{", "[")) else value


def _settings(profile: Row, bank: str) -> list[Row]:
    """The settings that differ from the defaults. So a bank that Hermes has just created overwrites no saved one."""
    chosen = {f"config.{name}": value for name, value in (_decoded(profile.get("config")) or {}).items()}
    for name, default in (("name", bank), ("mission", ""), ("disposition", PLAIN_DISPOSITION)):
        if _decoded(profile.get(name)) not in (None, default):
            chosen[name] = _decoded(profile[name])
    return [{"name": name, "value": value} for name, value in chosen.items() if portable_setting(name)]


def _check_counts(manifest: Row, content: dict[Key, Row]) -> None:
    kinds, counts = Counter(key.kind for key in content), count(content)
    found = {
        "document": counts.documents,
        "fact": counts.facts,
        "observation": counts.observations,
        "mental_model": kinds[UnitKind.MODEL],
        "knowledge_page": kinds[UnitKind.PAGE],
        "directive": kinds[UnitKind.DIRECTIVE],
        "attachment": kinds[UnitKind.ATTACHMENT],
        "invalidated_memory": kinds[UnitKind.INVALIDATED],
    }
    for name, number in found.items():
        if number < manifest.get(f"{name}_count", 0):
            raise Unreadable(
                f"it holds {number:,} of its {manifest[f'{name}_count']:,} {name.replace('_', ' ')} entries"
            )
