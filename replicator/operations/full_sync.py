"""A sync that plans in full. `sync` comes here only when the idle path cannot answer."""

from contextlib import nullcontext

from replicator.engine import health
from replicator.engine.known_in_repo import already_sent
from replicator.engine.report import Report
from replicator.engine.session import Session
from replicator.home import Home
from replicator.operations.after_run import attend, attend_though_refused
from replicator.operations.heartbeat import listed_heartbeats
from replicator.operations.idle import can_be_idle
from replicator.operations.idle_inputs import record_idle_run
from replicator.operations.lost_state import note_joined
from replicator.operations.notepads import run_with_notepads
from replicator.operations.own_setting import add_own
from replicator.operations.reclaim import reclaim, with_reclaimed
from replicator.operations.resume import resume
from replicator.plan.request import Request
from replicator.repo.choices import kept_for
from replicator.repo.view import View
from replicator.strategies.model import Mode
from replicator.system.errors import RemoteError, receive_only


def sync_in(session: Session, request: Request, view: View | None = None) -> Report:
    """Carry out a request in an open session, after finishing a restore or undo that was cut short.

    `view` is the remote's tip, if it has just been fetched.
    """
    asked = request.mode
    with health.recording(session.home) if request.is_whole_sync else nullcontext():
        request = _within_limits(session, request)
        if session.state.unfinished:
            resume(session)
            view = None
        view = view or session.fetch()
        add_own(session, kept_for(view, session.name))
        reclaimed = None
        if not session.holder.now.noticed:
            _renew_token(session, view)
        if session.holder.now.noticed or session.holder.now.forgotten:
            reclaimed, view = session.healing(lambda: reclaim(session, request.mode)), None
            _renew_token(session, session.last_seen())
        run = run_with_notepads(session, request)
        try:
            report = run.complete(view)
        except RemoteError as error:
            if run.was_refused:
                attend_though_refused(session, request, run.report, error)
            raise
        if request.is_whole_sync:
            report.messages += already_sent(session.home, session.store, session.last_seen)
        is_all = session.healing(lambda: attend(session, request, report))
        if is_all and run.idle and can_be_idle(request) and not report.dry_run:
            record_idle_run(session, run.idle, report, asked, run.put_off_on)
    return with_reclaimed(session, report, reclaimed) if reclaimed else report


def _within_limits(session: Session, request: Request) -> Request:
    """A home that only receives does that half of a sync."""
    if session.settings.receive_only and request.mode is Mode.PUSH:
        raise receive_only()
    is_cut_short = session.settings.receive_only and request.mode is Mode.SYNC
    return request._replace(mode=Mode.PULL) if is_cut_short else request


def _renew_token(session: Session, view: View) -> None:
    """Leave a new sign of life on the remote if the home may have been copied, for a twin to find."""
    holder = session.holder
    if session.dry_run or session.displacement(view):
        return
    if not (holder.is_due(session.store.token(session.name)) or listed_heartbeats(session).is_anothers(session.name)):
        return
    note_joined(session.home, session.settings)
    is_copy = holder.is_in_new_folder() and not holder.now.noticed
    if not holder.renew(session.store, session.name) and is_copy:
        session.take_new_id(view, [])  # Only a commit can tell the original, if there is one.


def first_sync(home: Home, request: Request, wait: float) -> Report:
    """A home that has not joined a repo joins the default remote."""
    from replicator.operations.join import Joining, join_by_default, settings_for  # Only a first run needs it.

    with Session(home, wait, settings=settings_for(home, Joining())) as session:
        messages = join_by_default(session)
        report = sync_in(session, request)
    report.messages[:0] = messages
    return report
