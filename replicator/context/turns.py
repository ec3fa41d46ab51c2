"""Pairs a session's rows into turns: each user message with its final answer, or else the last words on the way."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from replicator.context.statedb import Message, SessionRow, StateDb
from replicator.strategies.text.regex import regex

HANDOFF_PREFIX = "[Hand-off note"
_NOISE = regex(
    r"\s*(?:\[(?:CONTEXT COMPACTION|CONTEXT SUMMARY\]:|PRIOR CONTEXT|System:|System note:|SYSTEM:|IMPORTANT:"
    r"|OUT-OF-BAND USER MESSAGE|Your active task list|interrupt:)"
    rf"|\W{{0,4}}(?:Gateway message origin|Your request was not processed)|{re.escape(HANDOFF_PREFIX)})"
)
_GO_ON = "[System: Continue now"
"""Hermes says this to a model that announced work and then stopped."""
_THINKING = regex(r"\A\s*<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL)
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
    originals = [pair.turn for pair in _paired(earlier)]
    return _without_copies(_paired(db.chat_since(session.id, since)), originals)


def all_turns(messages: Sequence[Message], inherited: Sequence[Message] = ()) -> list[Turn]:
    """The turns of a transcript, without those copied from the session that it continues."""
    return _without_copies(_paired(messages), [pair.turn for pair in _paired(inherited)])


@dataclass
class _Pair:
    turn: Turn
    archived: bool
    is_answered: bool = False
    """If not, the reply is at most words on the way, such as "let me check"."""


def _paired(messages: Iterable[Message]) -> list[_Pair]:
    pairs: list[_Pair] = []
    running: _Pair | None = None
    for message in messages:
        text = spoken(message)
        if text and message.role == "user":
            running = _Pair(Turn(message.at, text), message.archived)
            pairs.append(running)
        elif running is None:
            continue
        elif message.role == "assistant":
            goes_on = message.tool_calls not in (None, "", "[]")
            if text and (goes_on or not running.is_answered):
                running.turn = running.turn._replace(reply=text)
            # A text that follows an answer with no work between them, such as a job's delivery, is no part of the turn.
            running.is_answered = not goes_on and (running.is_answered or bool(text))
        elif message.text.startswith(_GO_ON):
            running.is_answered = False
        elif message.role == "user" and (running.is_answered or message.text.startswith(HANDOFF_PREFIX)):
            running = None  # What follows answers that note, not the user's last message.
    return pairs


def _without_copies(pairs: Iterable[_Pair], originals: Sequence[Turn]) -> list[Turn]:
    """The turns without those that a compaction copied.

    A person may well say the same thing twice, so a turn is a copy only if it repeats an archived or inherited one.
    """
    asked = {turn.user for turn in originals}
    answered = {"", *(turn.reply for turn in originals)}
    kept: list[_Pair] = []
    for pair in pairs:
        turn = pair.turn
        if turn.user not in asked:
            kept.append(pair)
        elif turn.reply not in answered:
            # A compaction in the middle of a turn leaves the answer after the copy.
            if kept and kept[-1].turn.user == turn.user and not kept[-1].is_answered:
                kept.pop()
            kept.append(pair)
        if pair.archived:
            asked.add(turn.user)
            answered.add(turn.reply)
    return [pair.turn for pair in kept]
