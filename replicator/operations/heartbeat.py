"""Leaves this home's heartbeat on the remote, and reads those of the others. Neither ever fails a run."""

import os
import time
from contextlib import suppress

from replicator.engine.heartbeats import FORMAT, Beat, Heartbeats, Sent
from replicator.engine.session import Session
from replicator.home import SETTINGS_FILE
from replicator.repo.records import folder_of
from replicator.repo.view import View
from replicator.system.errors import RemoteError, ReplicatorError
from replicator.system.version import __version__

_HOST_REFUSES = ("refused", "protected-branch")


def listed_heartbeats(session: Session) -> Heartbeats:
    """What is known, with the listing of the session's last fetch."""
    heartbeats = Heartbeats(session.folder)
    heartbeats.notice(session.store.heartbeat_ids())
    return heartbeats


def is_due(session: Session, heartbeats: Heartbeats, *, busy: bool) -> bool:
    sent, settings = heartbeats.sent, session.settings.tick
    has_news = (sent.silent_after, sent.watched) != (settings.silent_after, settings.watched)
    return has_news or heartbeats.is_due(session.name, busy=busy)


def send(session: Session, heartbeats: Heartbeats) -> bool:
    """Returns whether the remote has confirmed it."""
    settings, now = session.settings.tick, time.time()
    beat = Beat(round(now, 3), __version__, int(settings.silent_after), settings.watched)
    # The random part makes each one new, whatever the clock says. A lease rests on that.
    data = FORMAT.encode({**beat._asdict(), "nonce": os.urandom(8).hex()})
    try:
        id = session.store.put_heartbeat(session.name, data)
    except RemoteError as error:
        if not error.transient:  # Else the next run tries again.
            since = (heartbeats.sent.refused_since or now) if error.kind in _HOST_REFUSES else 0
            heartbeats.sent = Sent("", now, beat.silent_after, beat.watched, since)
        return False
    heartbeats.sent = Sent(id, now, beat.silent_after, beat.watched)
    heartbeats.notice(session.store.heartbeat_ids())
    heartbeats.heard[session.name] = heartbeats.heard[session.name]._replace(beat=beat, fetched=id)
    return True


def read_if_needed(session: Session, heartbeats: Heartbeats, view: View) -> None:
    """A run needs the others' heartbeats only to watch them, so it mostly does without this second fetch."""
    watchable = ((name, heard) for name, heard in heartbeats.heard.items() if name in heartbeats.jobs)
    may_have_new_limit = any(
        heard.fetched != heard.id and (not heard.fetched or heard.settings != _saved_settings(view, name))
        for name, heard in watchable
    )
    if may_have_new_limit or heartbeats.needs_content(time.time()):
        _read(session, heartbeats, view)


def current_heartbeats(session: Session, view: View, *, offline: bool = False) -> Heartbeats:
    """For a person: each with its content. `view` has just been fetched, unless `offline`."""
    if offline or session.imagined:
        return Heartbeats(session.folder)
    heartbeats = listed_heartbeats(session)
    if any(heard.fetched != heard.id for heard in heartbeats.heard.values()):
        _read(session, heartbeats, view)
    heartbeats.save()
    return heartbeats


def _read(session: Session, heartbeats: Heartbeats, view: View) -> None:
    with suppress(ReplicatorError):  # The time at which each was first seen stands in.
        for name, (id, data) in session.store.heartbeats().items():
            heard = heartbeats.heard.get(name)
            if heard and heard.id == id and heard.fetched != id:
                settings = _saved_settings(view, name)
                heartbeats.heard[name] = heard._replace(beat=Beat.read(data), fetched=id, settings=settings)


def _saved_settings(view: View, name: str) -> str:
    return view.files.get(folder_of(name) + SETTINGS_FILE, "")
