"""For `digest --check`: which recent sessions have the block. A session keeps the prompt that it started with."""

from enum import StrEnum
from typing import NamedTuple

from replicator.context.audience import Admission, Audience
from replicator.context.statedb import open_state
from replicator.home import Home
from replicator.settings.context import Digest


class PromptState(StrEnum):
    """Whether a session's stored prompt has the block."""

    BLOCK = "yes"
    NO_BLOCK = "no"
    BLOCKED = "file blocked"
    NO_PROMPT = "no prompt stored"


class RecentSession(NamedTuple):
    session: str
    platform: str
    user: str
    chat: str
    open: bool
    last_active: float
    prompt: PromptState
    admission: Admission


def recent_sessions(home: Home, settings: Digest, now: float) -> list[RecentSession]:
    """People's sessions within the longer window, newest first."""
    with open_state(home) as db:
        if db is None:
            return []
        audience = Audience(home, db, settings)
        found = []
        for session in db.active_since(now - max(settings.file.window, settings.block.window)):
            if not audience.automated(session):
                chat = audience.chat(session)
                found.append(
                    RecentSession(
                        session.id,
                        chat.platform,
                        chat.person,
                        chat.chat_id,
                        open=session.ended_at is None,
                        last_active=db.last_activity(session),
                        prompt=_prompt_state(db.prompt(session.id)),
                        admission=audience.admits(chat),
                    )
                )
    return sorted(found, key=lambda seen: -seen.last_active)


def _prompt_state(prompt: str | None) -> PromptState:
    if prompt is None:
        return PromptState.NO_PROMPT
    if "<!-- CROSS-PLATFORM:BEGIN" in prompt:
        return PromptState.BLOCK
    return PromptState.BLOCKED if "[blocked: agents.md" in prompt.lower() else PromptState.NO_BLOCK
