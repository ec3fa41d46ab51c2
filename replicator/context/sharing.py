"""Exchanges the block's turns with other instances, each through a ref that holds only its latest.

Nothing here stops the local digest: when the remote cannot be asked, the notes last seen are used. A note is
untrusted, and its turns pass the same checks as local chat.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from replicator.context import state_files
from replicator.context.statedb import json_object
from replicator.context.turns import Turn
from replicator.home import Home
from replicator.system.errors import BusyError, RemoteError, ReplicatorError

_KIND = "digest"
_LOCK_SECONDS = 5
_MAX_NOTE_BYTES = 1_000_000
_MAX_TURNS = 500
_CLOCK_SKEW = 3600


class Exchange(NamedTuple):
    turns: Sequence[Turn] = ()
    warnings: Sequence[str] = ()
    delay: str = ""
    """Why the remote was not asked this time, if the cause may pass by itself."""


def exchange(home: Home, mine: Sequence[Turn] | None, now: float, dry: bool) -> Exchange:
    """Publish `mine` and return the others' turns. `None` means that sharing is off, and withdraws our note."""
    seen = state_files.load(home, "digest-notes")
    if mine is None and not seen.get("published"):
        return Exchange()
    notes = {name: str(note) for name, note in json_object(seen.get("notes")).items()}
    warnings, delay = [], ""
    try:
        notes = notes if dry else _trade(home, mine, notes)
    except ReplicatorError as error:
        if isinstance(error, BusyError) or (isinstance(error, RemoteError) and error.transient):
            delay = error.message
        else:
            warnings.append("; ".join(filter(None, [f"the digest was not shared: {error.message}", error.hint])))
    turns: list[Turn] = []
    for name, note in sorted(notes.items()) if mine is not None else ():
        try:
            turns += _turns_in(note, plain_name(name), now)
        except ReplicatorError as error:
            warnings.append(f"{error.message}, so it is left out")
    return Exchange(turns, warnings, delay)


def plain_name(name: str) -> str:
    """A platform's or an instance's name, fit for a heading."""
    return re.sub(r"[^\w.-]+", "_", name)[:40] or "unknown"


def _trade(home: Home, mine: Sequence[Turn] | None, seen: dict[str, str]) -> dict[str, str]:
    from replicator.engine.session import Session

    note = None if mine is None else _note_of(mine)
    with Session(home, wait=_LOCK_SECONDS) as session:
        # Recorded before the push, so that a note which landed unconfirmed is still withdrawn one day.
        state_files.save(home, "digest-notes", {"published": True, "notes": seen})
        stored = dict(session.store.notes(_KIND))
        if stored.pop(session.name, None) != note:
            session.store.put_note(_KIND, session.name, note)
    notes = {name: data[:_MAX_NOTE_BYTES].decode("utf-8", "replace") for name, data in stored.items() if note}
    state_files.save(home, "digest-notes", {"published": note is not None, "notes": notes})
    return notes


def _note_of(turns: Sequence[Turn]) -> bytes:
    fields = ("at", "platform", "user", "reply")
    return state_files.encoded({"turns": [{name: getattr(turn, name) for name in fields} for turn in turns]})


def _turns_in(note: str, instance: str, now: float) -> list[Turn]:
    values = json_object(note)
    state_files.check_format(values, f"the digest of {instance}")
    items = values.get("turns")
    if not isinstance(items, list):
        raise ReplicatorError(f"the digest of {instance} cannot be read")
    turns = []
    for item in items[-_MAX_TURNS:]:
        match item:
            case {"at": int(at) | float(at), "platform": str(platform), "user": str(user), "reply": str(reply)}:
                if 0 <= at <= now + _CLOCK_SKEW:
                    turns.append(Turn(at, user, reply, plain_name(platform), instance))
    return turns
