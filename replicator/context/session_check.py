"""Which recent sessions have the block. A session keeps the prompt that it started with."""

from enum import StrEnum
from typing import NamedTuple

from replicator.context.audience import Admission, Audience
from replicator.context.statedb import open_state
from replicator.home import Home
from replicator.settings.context import Digest


class Sight(StrEnum):
    BLOCK = "yes"
    NO_BLOCK = "no"
    BLOCKED = "file blocked"
    NO_PROMPT = "no prompt stored"


class Seen(NamedTuple):
    session: str
    platform: str
    user: str
    chat: str
    open: bool
    last_active: float
    sight: Sight
    admission: Admission


def recent_sessions(home: Home, settings: Digest, now: float) -> list[Seen]:
    """People's sessions within the longer window, newest first."""
    with open_state(home) as db:
        if db is None:
            return []
        audience = Audience(home, db, settings)
        found = []
        for session in db.active_since(now - max(settings.file.window, settings.block.window)):
            if not audience.automated(session):
                chat = audience.chat(session)
                state = (session.ended_at is None, db.last_activity(session), _sight(db.prompt(session.id)))
                found.append(Seen(session.id, chat.platform, chat.person, chat.chat_id, *state, audience.admits(chat)))
    return sorted(found, key=lambda seen: -seen.last_active)


def _sight(prompt: str | None) -> Sight:
    if prompt is None:
        return Sight.NO_PROMPT
    if "<!-- CROSS-PLATFORM:BEGIN" in prompt:
        return Sight.BLOCK
    return Sight.BLOCKED if "[blocked: agents.md" in prompt.lower() else Sight.NO_BLOCK
