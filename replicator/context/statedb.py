"""Reads Hermes' state.db beside a live gateway, on any schema since 0.13.

The database is opened read-only, and Hermes may write between two queries. Finding recent traffic costs one index
probe for each session, and reads no old message.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from replicator.context.brief_reads import BriefReader
from replicator.home import Home
from replicator.system.errors import UNCHANGED, ReplicatorError

_JSON_CONTENT = "\0json:"
_NEEDED = {
    "sessions": {"id", "source", "started_at"},
    "messages": {"id", "session_id", "role", "content", "timestamp"},
}


class SessionRow(NamedTuple):
    """A session. A column that this schema lacks reads as `None`."""

    id: str
    source: str
    started_at: float
    ended_at: float | None
    end_reason: str | None
    parent_session_id: str | None
    user_id: str | None
    chat_id: str | None
    chat_type: str | None
    display_name: str | None
    origin_json: str | None
    model: str | None
    model_config: str | None
    billing_provider: str | None
    cwd: str | None
    git_repo_root: str | None
    hidden: int | None


class Message(NamedTuple):
    id: int
    role: str
    text: str
    at: float
    archived: bool
    """Real history that a compaction took out of the prompt. Later rows may be copies of it."""
    tool_calls: str | None = None
    tool_call_id: str | None = None
    tool_name: str | None = None


@contextmanager
def open_state(home: Home) -> Iterator["StateDb | None"]:
    """The home's sessions, or `None` if Hermes has not stored any yet."""
    path = home.require().root / "state.db"
    if not path.exists():
        yield None
        return
    try:
        with closing(BriefReader(path)) as reader:
            yield StateDb(reader) if reader.rows("SELECT 1 FROM sqlite_master LIMIT 1") else None
    except sqlite3.Error as error:
        raise ReplicatorError(
            f"{path} cannot be read: {error}",
            hint="run again; if it fails again, check the database with: hermes doctor",
            state=UNCHANGED,
            kind="state-db",
        ) from None


class StateDb:
    def __init__(self, reader: BriefReader) -> None:
        self._query = reader.rows
        self._columns = {
            table: {row[1] for row in self._query(f"PRAGMA table_info({table})")}
            for table in (*_NEEDED, "system_prompts")
        }
        for table, needed in _NEEDED.items():
            if missing := needed - self._columns[table]:
                raise sqlite3.DatabaseError(f"it has no column {table}.{min(missing)}")

    @property
    def knows_chat_types(self) -> bool:
        return "chat_type" in self._columns["sessions"]

    def session(self, session_id: str) -> SessionRow | None:
        return next(iter(self._sessions("id = ?", session_id)), None)

    def active_since(self, since: float) -> list[SessionRow]:
        """The sessions with a message at or after `since`."""
        return self._sessions(
            "id IN (SELECT id FROM sessions AS s WHERE EXISTS"
            " (SELECT 1 FROM messages WHERE session_id = s.id AND timestamp >= ?))",
            since,
        )

    def open_on(self, platform: str) -> list[SessionRow]:
        return self._sessions("source = ? AND ended_at IS NULL", platform)

    def children(self, session_id: str) -> list[SessionRow]:
        return self._sessions("parent_session_id = ?", session_id)

    def platforms_by_session(self) -> dict[str, str]:
        return dict(self._query("SELECT id, source FROM sessions"))

    def peers(self, platform: str) -> list[tuple[str | None, str | None, str | None]]:
        """Each user id, chat id and chat type that the platform has ever had."""
        columns = self._select("sessions", "user_id", "chat_id", "chat_type")
        return self._query(f"SELECT DISTINCT {columns} FROM sessions WHERE source = ?", (platform,))

    def last_activity(self, session: SessionRow) -> float:
        query = "SELECT MAX(timestamp) FROM messages WHERE session_id = ?"
        return _seconds(self._query(query, (session.id,))[0][0] or session.started_at)

    def first_activity_after(self, session_id: str, after: float) -> float | None:
        query = "SELECT MIN(timestamp) FROM messages WHERE session_id = ? AND timestamp > ?"
        first = self._query(query, (session_id, after))[0][0]
        return None if first is None else _seconds(first)

    def prompt(self, session_id: str) -> str | None:
        """The system prompt that the session was given."""
        stored = self._select("sessions", "system_prompt")
        if "system_prompt_hash" in self._columns["sessions"] and self._columns["system_prompts"]:
            stored = f"COALESCE((SELECT prompt FROM system_prompts WHERE hash = system_prompt_hash), {stored})"
        rows = self._query(f"SELECT {stored} FROM sessions WHERE id = ?", (session_id,))
        if not rows:
            return None
        return _text(rows[0][0]) or None

    def last_message_id(self) -> int:
        return int(self._query("SELECT COALESCE(MAX(id), 0) FROM messages")[0][0])

    def chat_since(self, session_id: str, since: float) -> list[Message]:
        """What the user and the assistant wrote, in order."""
        return self._messages("session_id = ? AND timestamp >= ? AND role IN ('user', 'assistant')", session_id, since)

    def chat_before(self, session_id: str, before: float, rows: int) -> list[Message]:
        """The same, among the last `rows` rows before a time."""
        last = "SELECT id FROM messages WHERE session_id = ? AND timestamp < ? ORDER BY timestamp DESC LIMIT ?"
        return self._messages(f"id IN ({last}) AND role IN ('user', 'assistant')", session_id, before, rows)

    def transcript(self, session_id: str) -> list[Message]:
        return self._messages("session_id = ?", session_id)

    def user_messages_after(self, message_id: int) -> list[tuple[int, str, str]]:
        """Row id, session id and text."""
        query = "SELECT id, session_id, content FROM messages WHERE id > ? AND role = 'user' ORDER BY id"
        return [(row, session, _text(content)) for row, session, content in self._query(query, (message_id,))]

    def has_inactive(self, session_id: str) -> bool:
        """Whether the session was ever compacted or rewound."""
        query = "SELECT 1 FROM messages WHERE session_id = ? AND active = 0 LIMIT 1"
        return "active" in self._columns["messages"] and bool(self._query(query, (session_id,)))

    def _sessions(self, where: str, *values: object) -> list[SessionRow]:
        query = f"SELECT {self._select('sessions', *SessionRow._fields)} FROM sessions WHERE {where}"
        rows = map(SessionRow._make, self._query(query, values))
        return [row._replace(started_at=_seconds(row.started_at)) for row in rows]

    def _messages(self, where: str, *values: object) -> list[Message]:
        """Without the rows that were rewound, only overheard, or never shown to the user."""
        flags = self._select("messages", "active", "compacted", "observed", "display_kind", "_compressed_summary")
        tools = self._select("messages", "tool_calls", "tool_call_id", "tool_name")
        rows = self._query(f"SELECT id, role, content, timestamp, {flags}, {tools} FROM messages WHERE {where}", values)
        # Sorted here: given ORDER BY id, SQLite may prefer a walk of the whole table to the index.
        return sorted(
            Message(row_id, role, _text(content), _seconds(at), active == 0, *tool)
            for row_id, role, content, at, active, compacted, observed, kind, summary, *tool in rows
            if (active != 0 or compacted) and not observed and not summary and kind != "hidden"
        )

    def _select(self, table: str, *names: str) -> str:
        """These columns for a query, with NULL for each that this schema lacks."""
        return ", ".join(name if name in self._columns[table] else "NULL" for name in names)


def json_object(text: object) -> dict[str, Any]:
    """The object that `text` starts with; an empty one for anything else. Hermes appends hints to tool results."""
    if isinstance(text, dict):
        return text
    try:
        value = json.JSONDecoder().raw_decode(text.lstrip())[0] if isinstance(text, str) else None
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _seconds(value: object) -> float:
    """A time that can be shown as a date. Anything else counts as long ago."""
    return float(value) if isinstance(value, int | float) and 0 <= value < 1e11 else 0.0


def _text(content: object) -> str:
    """The text of a message, which may be stored as a list of parts."""
    text = content.decode("utf-8", "replace") if isinstance(content, bytes) else str(content or "")
    if not text.startswith(_JSON_CONTENT):
        return text
    try:
        parts = json.loads(text.removeprefix(_JSON_CONTENT))
    except (ValueError, RecursionError):
        return ""
    return "\n".join(filter(None, map(_part, parts if isinstance(parts, list) else [parts])))


def _part(part: object) -> str:
    if not isinstance(part, dict):
        return part if isinstance(part, str) else ""
    text = part.get("text")
    if isinstance(text, str):
        return text
    return "[image]" if "image" in str(part.get("type")) else ""
