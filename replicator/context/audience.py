"""Decides whose chat counts. One database mixes every user and group, and only the owner's may be passed on."""

from collections.abc import Iterator
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple

from replicator.context.statedb import SessionRow, StateDb, json_object
from replicator.home import Home
from replicator.settings.context import Digest

AUTOMATED = frozenset({"cron", "subagent", "curator", "tool", "kanban", "webhook", "msgraph_webhook", "homeassistant"})
_DIRECT = (None, "", "dm", "private", "direct")
_CONTINUED = ("compression", "branched")
_MAX_ANCESTORS = 1000
_BROADCAST = ("ntfy",)
"""Hermes calls a topic there a direct chat, although anyone who knows its name reads and writes it."""


class Admission(StrEnum):
    COUNTS = "counts"
    AUTOMATED = "not a person's chat"
    SKIPPED = "named in digest.skip"
    GROUP = "group chat"
    CROWDED = "several people chat here"
    STRANGER = "another person"


class Chat(NamedTuple):
    """Who a session is with."""

    platform: str
    person: str
    chat_id: str
    group: bool


def people_in(names: str) -> set[str]:
    return set(names.replace(",", " ").split())


def is_private(platform: str, chat_id: str, chat_type: str | None) -> bool:
    """Whether a chat is surely between one person and the agent."""
    # Hermes also calls Slack's chats of several people direct. Only their ids tell them apart.
    is_slack_group = platform == "slack" and not chat_id.startswith("D")
    return bool(chat_type) and chat_type in _DIRECT and not is_slack_group and platform not in (*AUTOMATED, *_BROADCAST)


class Audience:
    def __init__(self, home: Home, db: StateDb, settings: Digest) -> None:
        self._home = home
        self._db = db
        self._settings = settings
        self._people: dict[str, set[str]] = {}

    def admission(self, session: SessionRow) -> Admission:
        if self.automated(session):
            return Admission.AUTOMATED
        return self.admits(self.chat(session))

    def admits(self, chat: Chat) -> Admission:
        if chat.platform in self._settings.skip:
            return Admission.SKIPPED
        if chat.group:
            names = (chat.platform, f"{chat.platform}:{chat.chat_id}")
            wanted = any(fnmatchcase(name, pattern) for name in names for pattern in self._settings.groups)
            return Admission.COUNTS if wanted else Admission.GROUP
        if named := self._settings.users.get(chat.platform):
            return Admission.COUNTS if chat.person in people_in(named) else Admission.STRANGER
        people = (self.people(chat.platform) | {chat.person}) - {""}
        return Admission.COUNTS if len(people) <= 1 else Admission.CROWDED

    def automated(self, session: SessionRow) -> bool:
        return session.source in AUTOMATED or bool(session.hidden) or any(map(self._delegated, self._lineage(session)))

    def chat(self, session: SessionRow) -> Chat:
        """A session that continues another is stored without its user, so that is taken from its nearest ancestor."""
        lineage = list(self._lineage(session))
        origins = [origin for row in lineage for origin in (row._asdict(), self._routes.get(row.id, {}))]
        user, chat_id, chat_type = (
            next((str(origin[name]) for origin in origins if origin.get(name)), "")
            for name in ("user_id", "chat_id", "chat_type")
        )
        group = chat_type not in _DIRECT if chat_type else self._untyped_may_be_group(session.source)
        return Chat(session.source, user or chat_id, chat_id, group)

    def people(self, platform: str) -> set[str]:
        """Everyone who has had a direct chat on the platform."""
        if platform not in self._people:
            direct = self._direct_chats(platform)
            users = {str(user) for user, _ in direct if user}
            # A chat that is never stored with a user stands for a person of its own.
            with_user = {chat for user, chat in direct if user}
            unclaimed = {str(chat) for _, chat in direct if chat and chat not in with_user}
            self._people[platform] = users | unclaimed
        return self._people[platform]

    def names(self, session: SessionRow) -> set[str]:
        """Every name and id by which the session's chat and its people are known."""
        keys = ("display_name", "chat_name", "chat_topic", "user_name", "user_id", "user_id_alt", "chat_id")
        return {
            str(origin[key])
            for row in self._lineage(session)
            for origin in (row._asdict(), json_object(row.origin_json), self._routes.get(row.id, {}))
            for key in keys
            if origin.get(key)
        }

    def _direct_chats(self, platform: str) -> list[tuple[str | None, str | None]]:
        """The user id and chat id of each direct chat that state.db or the gateway knows."""
        peers = [] if self._untyped_may_be_group(platform) else self._db.peers(platform)
        for route in self._routes.values():
            if route.get("platform") == platform:
                peers.append((route.get("user_id"), route.get("chat_id"), route.get("chat_type")))
        return [(user, chat) for user, chat, chat_type in peers if chat_type in _DIRECT]

    def _untyped_may_be_group(self, platform: str) -> bool:
        """An old schema does not say which past sessions were groups. Where there are groups, any may have been."""
        return not self._db.knows_chat_types and any(
            route.get("platform") == platform and route.get("chat_type") not in _DIRECT
            for route in self._routes.values()
        )

    def _delegated(self, session: SessionRow) -> bool:
        """Whether this is a subagent's session, which older releases of Hermes store under its parent's platform.

        A subagent starts while its parent is still open. A session that continues another starts as that one ends.
        """
        if not session.parent_session_id or session.user_id or "_branched_from" in json_object(session.model_config):
            return False
        parent = self._db.session(session.parent_session_id)
        if parent is None:
            return False
        if parent.ended_at is None:
            return True
        margin = 60 if parent.end_reason in _CONTINUED else 0
        return session.started_at + margin < parent.ended_at

    def _lineage(self, session: SessionRow) -> Iterator[SessionRow]:
        """The session, then its ancestors for as long as they are on the same platform."""
        row: SessionRow | None = session
        for _ in range(_MAX_ANCESTORS):
            if row is None or row.source != session.source:
                return
            yield row
            row = self._db.session(row.parent_session_id) if row.parent_session_id else None

    @cached_property
    def _routes(self) -> dict[str, dict[str, Any]]:
        """The gateway's record of each chat's current session, by session id."""
        try:
            entries = json_object((self._home.root / "sessions" / "sessions.json").read_text("utf-8-sig", "replace"))
        except (FileNotFoundError, NotADirectoryError):
            return {}
        return {
            str(entry.get("session_id")): {**entry, **json_object(entry.get("origin"))}
            for entry in entries.values()
            if isinstance(entry, dict)
        }
