"""The plan that a sync would carry out, made without changing anything, from the remote or from the cache."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from replicator.engine.report import Report
from replicator.engine.run import Run
from replicator.engine.session import Session
from replicator.git.store import MissingObject
from replicator.home import Home
from replicator.operations.join import Joining, join, settings_for
from replicator.plan.model import Given
from replicator.plan.planner import make_plan
from replicator.plan.request import Request
from replicator.plan.versions import Versions
from replicator.repo.choices import with_decisions
from replicator.repo.view import View
from replicator.system.errors import UNCHANGED, RemoteError, ReplicatorError
from replicator.system.hints import command

WAIT = 5
"""Seconds for which a person's command waits for a run that holds the lock."""
ASKED = "as asked"
EVERYTHING = Request(capture_all=True)


class Look(NamedTuple):
    session: Session
    given: Given
    report: Report
    versions: Versions
    offline: str
    """Why the remote was not read, if it was not."""


@contextmanager
def previewing(home: Home) -> Iterator[Session]:
    """A session that changes nothing. A home that has not joined is seen as its first sync would find it."""
    settings = None if home.require().settings_file.exists() else settings_for(home, Joining())
    with Session(home, WAIT, preview=True, settings=settings) as session:
        if settings:
            join(session, Joining())
        yield session


def latest(session: Session, *, offline: bool = False) -> tuple[View, str]:
    """The remote's tip, else the repo as of the last sync and the reason for that."""
    try:
        if not offline:
            return session.fetch(), ""
        reason = ASKED
    except RemoteError as error:
        reason = error.message
    try:
        return session.view(session.state.tip), reason
    except MissingObject as error:
        raise ReplicatorError(
            f"offline ({reason}), and {error.message}", hint=f"when online: {command('sync')}", kind=error.kind
        ) from None


def look(session: Session, request: Request = EVERYTHING, *, offline: bool = False) -> Look:
    """Falls back on the cache if the remote cannot be reached."""
    if offline:
        return _planned(session, request, *latest(session, offline=True))
    return session.healing(lambda: _planned(session, request, *latest(session)))


def look_online(session: Session) -> Look:
    """For a decision, which must rest on the remote as it is."""
    return session.healing(lambda: _planned(session, EVERYTHING, session.fetch(), ""))


def require_member(session: Session, view: View) -> None:
    """A home that does not hold its name only receives, so it decides nothing for the fleet."""
    if not session.holds(view.record(session.name)):
        raise ReplicatorError(
            f"this home no longer holds the name {session.name}, so it cannot change the repo",
            hint=f"run this on another machine, or see {command('status')}",
            state=UNCHANGED,
            kind="displaced",
        )


def _planned(session: Session, request: Request, view: View, offline: str) -> Look:
    run = Run(session, request)
    given = with_decisions(run.prepare(view))
    plan, report = make_plan(given), run.report
    report.changes, report.notes, report.memory = plan.changes, plan.notes, plan.memory
    report.tip, report.dry_run = view.tip, True
    return Look(session, given, report, Versions(given), offline)
