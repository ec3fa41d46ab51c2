"""Exchanges the block's turns with other instances, each through a ref that holds only its latest.

Nothing here stops the local digest: when the remote cannot be asked, the notes last seen are used. A note is
untrusted, and its turns pass the same checks as local chat.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from replicator.context.state_files import FORMAT, SHARED_NOTES
from replicator.context.statedb import json_object
from replicator.context.turns import Turn
from replicator.home import Home
from replicator.strategies.model import Unreadable
from replicator.system import disk, dry_run
from replicator.system.errors import BusyError, RemoteError, ReplicatorError
from replicator.system.stored import Format

_NOTE_KIND = "digest"
_NOTE_FORMAT = Format(sorted=True)
_LOCK_SECONDS = 5
_MAX_NOTE_BYTES = 1_000_000
_MAX_TURNS = 500
_CLOCK_SKEW = 3600


class Exchange(NamedTuple):
    turns: Sequence[Turn] = ()
    warnings: Sequence[str] = ()
    delay: str = ""
    """Why the remote was not asked this time, if the cause may pass by itself."""


def exchange(home: Home, mine: Sequence[Turn] | None, now: float) -> Exchange:
    """Publish `mine` and return the others' turns. `None` means that sharing is off, and withdraws our note."""
    seen = FORMAT.load(home.state_dir / SHARED_NOTES)
    if mine is None and not seen.get("published"):
        return Exchange()
    notes = {name: str(note) for name, note in json_object(seen.get("notes")).items()}
    warnings, delay = [], ""
    # A dry run leaves the remote alone, and shows the notes last seen.
    if not dry_run.is_on():
        try:
            notes = _trade(home, mine, notes)
        except ReplicatorError as error:
            if _may_pass(error):
                delay = error.message
            else:
                hint = f"; {error.hint}" if error.hint else ""
                warnings.append(f"the digest was not shared: {error.message}{hint}")
    if mine is None:
        # Sharing was switched off, so the others' turns are left out too.
        return Exchange([], warnings, delay)
    turns: list[Turn] = []
    for name, note in sorted(notes.items()):
        try:
            turns += _turns_in(note, plain_name(name), now)
        except ReplicatorError as error:
            warnings.append(f"{error.message}, so it is left out")
    return Exchange(turns, warnings, delay)


def plain_name(name: str) -> str:
    """A platform's or an instance's name, fit for a heading."""
    return re.sub(r"[^\w.-]+", "_", name)[:40] or "unknown"


def _may_pass(error: ReplicatorError) -> bool:
    return isinstance(error, BusyError) or (isinstance(error, RemoteError) and error.transient)


def _trade(home: Home, mine: Sequence[Turn] | None, seen: dict[str, str]) -> dict[str, str]:
    """Put our note in the remote, or withdraw it. Returns the others' notes by instance; none after a withdrawal."""
    # Sharing is off by default, and a digest without it should not pay for loading the engine.
    from replicator.engine.session import Session

    note = None if mine is None else _note_of(mine)
    with Session(home, wait=_LOCK_SECONDS) as session:
        # Recorded before the push, so that a note which landed unconfirmed is still withdrawn one day.
        _remember(home, seen, published=True)
        stored = dict(session.store.notes(_NOTE_KIND))
        if stored.pop(session.name, None) != note and not session.settings.receive_only:
            session.store.put_note(_NOTE_KIND, session.name, note)
    notes = {}
    if note is not None:
        notes = {name: data[:_MAX_NOTE_BYTES].decode("utf-8", "replace") for name, data in stored.items()}
    _remember(home, notes, published=note is not None)
    return notes


def _remember(home: Home, notes: dict[str, str], *, published: bool) -> None:
    disk.replace_if_different(home.state_dir / SHARED_NOTES, FORMAT.encode({"published": published, "notes": notes}))


def _note_of(turns: Sequence[Turn]) -> bytes:
    fields = ("at", "platform", "user", "reply")
    return _NOTE_FORMAT.encode({"turns": [{name: getattr(turn, name) for name in fields} for turn in turns]})


def _turns_in(note: str, instance: str, now: float) -> list[Turn]:
    try:
        items = _NOTE_FORMAT.checked(json_object(note), f"the digest of {instance}").get("turns")
    except Unreadable:
        items = None
    if not isinstance(items, list):
        raise ReplicatorError(f"the digest of {instance} cannot be read")
    turns = []
    for item in items[-_MAX_TURNS:]:
        match item:
            case {"at": int(at) | float(at), "platform": str(platform), "user": str(user), "reply": str(reply)}:
                if 0 <= at <= now + _CLOCK_SKEW:
                    turns.append(Turn(at, user, reply, plain_name(platform), instance))
    return turns
