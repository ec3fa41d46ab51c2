"""Adds to a turn the few waiting memory entries that bear on the user's message, for the Hermes plugin.

It offers only what the last sync listed and scanned, and only where Hermes itself shows memory. A session is given
each entry once, and is told once how to keep an entry to this machine.
"""

import hashlib
import logging
import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from replicator.context.audience import AUTOMATED
from replicator.context.relevance import Index
from replicator.context.state_files import FORMAT, RECALLED, locked, strings_in
from replicator.home import Home
from replicator.live import waiting
from replicator.settings.file import load_settings
from replicator.strategies.memory.skill import ABOUT_OWN, Entry
from replicator.system.hashes import Stamp, stamp_at

_HEADER = "[From your memory on other machines, which has no room here. It may bear on this message.]"
_LONGEST_PASSAGE = 600
_MOST_CHARACTERS = 2000
_SESSIONS_REMEMBERED = 300
_LOCK_SECONDS = 0.5
_TAUGHT = "own"
"""Stands among a session's marks once it has been told of the prefix."""
_REVIEW_THREAD = "bg-review"
"""Here Hermes reviews a chat under that chat's own session id. What it were given, the chat would never get."""


class _Offer:
    """What waits in one profile, indexed."""

    def __init__(self, listed: waiting.Waiting, profile: str) -> None:
        self.has_company = listed.has_company
        self._passages = [passage for entry in listed.shown_in(profile) for passage in _passages(entry)]
        self._index = Index([passage.text for passage in self._passages]) if self._passages else None

    def bearing_on(self, message: str) -> list[Entry]:
        return [self._passages[number] for number in self._index.bearing_on(message)] if self._index else []


def recalled(home: Home, profile: str, session_id: str, platform: str, message: object) -> str | None:
    """The text to add to the turn. Never raises: it runs inside a user's turn."""
    if platform in AUTOMATED or threading.current_thread().name == _REVIEW_THREAD:
        return None
    try:
        return _recalled(home, profile, f"{profile}{session_id}", _text_of(message))
    except Exception as error:
        logging.getLogger(__name__).warning("waiting memories were not recalled (%s)", type(error).__name__)
        return None


def _recalled(home: Home, profile: str, session: str, message: str) -> str | None:
    stamp = stamp_at(str(home.state_dir / waiting.FILE))
    if stamp is None or not (most := load_settings(home).memory_recall):
        return None
    offer = _offer(home.state_dir, profile, stamp)
    # The best are taken before those already given are left out. Else a repeated question would bring ever worse ones.
    best = _within_bounds(offer.bearing_on(message)[:most])
    blocks = {_mark(entry): f"{entry.heading}\n{entry.text}" for entry in best}
    marks = [*blocks, _TAUGHT] if offer.has_company else list(blocks)
    news = _mark_as_given(home, session, marks) if marks else []
    parts = [blocks[mark] for mark in news if mark in blocks]
    if parts:
        parts.insert(0, _HEADER)
    if _TAUGHT in news:
        parts.append(f"[{ABOUT_OWN}]")
    return "\n".join(parts) or None


@lru_cache(maxsize=16)
def _offer(state_dir: Path, profile: str, _: Stamp) -> _Offer:
    """The list's stamp is an argument so that a new list is indexed anew."""
    return _Offer(waiting.load_waiting(state_dir), profile)


def _passages(entry: Entry) -> Iterator[Entry]:
    """A long entry, such as a page of free-form memory, is offered in runs of its lines."""
    rest = entry.text
    while len(rest) > _LONGEST_PASSAGE:
        cuts = (rest.rfind(mark, _LONGEST_PASSAGE // 3, _LONGEST_PASSAGE) + 1 for mark in ("\n", "。", ". ", " "))
        cut = next(filter(None, cuts), _LONGEST_PASSAGE)
        yield entry._replace(text=f"{rest[:cut].rstrip()} …")
        rest = f"… {rest[cut:].lstrip()}"
    yield entry._replace(text=rest)


def _within_bounds(entries: Sequence[Entry]) -> Iterator[Entry]:
    room = _MOST_CHARACTERS
    for entry in entries:
        room -= len(entry.heading) + len(entry.text)
        if room >= 0:
            yield entry


def _text_of(message: object) -> str:
    """A message with a picture is a list of parts."""
    if isinstance(message, list):
        return " ".join(str(part.get("text", "")) for part in message if isinstance(part, dict))
    return message if isinstance(message, str) else ""


def _mark(entry: Entry) -> str:
    return hashlib.sha256(entry.text.encode()).hexdigest()[:12]


def _mark_as_given(home: Home, session: str, marks: list[str]) -> list[str]:
    """Returns those that the session had not been given. They are stored, since a session outlives a process."""
    path = home.state_dir / RECALLED
    with locked(home, "recalled", _LOCK_SECONDS):
        stored = FORMAT.load(path).get("sessions")
        rows = (strings_in(row) for row in stored) if isinstance(stored, list) else ()
        sessions = {row[0]: row[1:] for row in rows if row}
        given = sessions.pop(session, [])
        if news := [mark for mark in marks if mark not in given]:
            sessions[session] = given + news
            latest = [[name, *its_marks] for name, its_marks in sessions.items()][-_SESSIONS_REMEMBERED:]
            FORMAT.save(path, {"sessions": latest}, flush=False)
    return news
