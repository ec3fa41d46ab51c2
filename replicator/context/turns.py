"""Pairs a session's rows into turns: each user message with the first assistant reply that has text."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from replicator.context.statedb import Message, SessionRow, StateDb

HANDOFF_PREFIX = "[Hand-off note"
_NOISE = re.compile(
    r"\s*(?:\[(?:CONTEXT COMPACTION|CONTEXT SUMMARY\]:|PRIOR CONTEXT|System:|System note:|SYSTEM:|IMPORTANT:"
    r"|OUT-OF-BAND USER MESSAGE|Your active task list|interrupt:)"
    rf"|\W{{0,4}}(?:Gateway message origin|Your request was not processed)|{re.escape(HANDOFF_PREFIX)})"
)
_THINKING = re.compile(r"\A\s*<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL)
_LOOK_BACK = 2000
"""How many earlier rows are searched for the turns that a compaction copied. Those all fitted in one prompt."""


class Turn(NamedTuple):
    at: float
    user: str
    reply: str = ""
    platform: str = ""
    instance: str = ""
    """The other instance that it comes from; empty for this one."""
    session: str = ""


def spoken(message: Message) -> str:
    """What a person wrote or was told in this row; nothing for tool rows and Hermes' own notes."""
    if message.role not in ("user", "assistant") or _NOISE.match(message.text):
        return ""
    text = _THINKING.sub("", message.text) if message.role == "assistant" else message.text
    return "" if text.strip() == "(empty)" else text.strip()


def recent_turns(db: StateDb, session: SessionRow, since: float) -> list[Turn]:
    """The session's turns from `since` on, without the copies that compaction makes of older ones."""
    earlier: list[Message] = []
    if session.parent_session_id:
        earlier += db.chat_before(session.parent_session_id, float("inf"), _LOOK_BACK)
    if db.has_inactive(session.id):
        earlier += (message for message in db.chat_before(session.id, since, _LOOK_BACK) if message.archived)
    originals = [turn for turn, _ in _paired(earlier)]
    return _without_copies(_paired(db.chat_since(session.id, since)), originals)


def all_turns(messages: Sequence[Message], inherited: Sequence[Message] = ()) -> list[Turn]:
    """The turns of a transcript, without those copied from the session that it continues."""
    return _without_copies(_paired(messages), [turn for turn, _ in _paired(inherited)])


def _paired(messages: Iterable[Message]) -> list[tuple[Turn, bool]]:
    """Each turn, and whether it was archived."""
    turns: list[tuple[Turn, bool]] = []
    waiting = False
    for message in messages:
        text = spoken(message)
        if text and message.role == "user":
            turns.append((Turn(message.at, text), message.archived))
            waiting = True
        elif text and waiting:
            turn, archived = turns[-1]
            turns[-1] = (turn._replace(reply=text), archived)
            waiting = False
        elif message.text.startswith(HANDOFF_PREFIX):
            # The next reply answers the hand-off note, not the user's last message.
            waiting = False
    return turns


def _without_copies(turns: Iterable[tuple[Turn, bool]], originals: Sequence[Turn]) -> list[Turn]:
    """`turns` without those that a compaction copied.

    A person may well say the same thing twice, so a turn is a copy only if it repeats an archived or inherited one.
    """
    asked = {turn.user for turn in originals}
    answered = {"", *(turn.reply for turn in originals)}
    kept: list[Turn] = []
    for turn, archived in turns:
        if turn.user not in asked:
            kept.append(turn)
        elif turn.reply not in answered:
            # A compaction in the middle of a turn leaves the reply after the copy.
            if kept and kept[-1].user == turn.user and not kept[-1].reply:
                kept.pop()
            kept.append(turn)
        if archived:
            asked.add(turn.user)
            answered.add(turn.reply)
    return kept
