"""A sync that plans in full. `sync` comes here only when the idle path cannot answer."""

from contextlib import nullcontext

from replicator.engine import health
from replicator.engine.report import Report
from replicator.engine.run import Run
from replicator.engine.session import Session
from replicator.home import Home
from replicator.operations.idle import can_be_idle
from replicator.operations.idle_inputs import record_idle_run
from replicator.operations.resume import resume
from replicator.plan.request import Request
from replicator.repo.view import View


def sync_in(session: Session, request: Request, view: View | None = None) -> Report:
    """Carry out a request in an open session, after finishing a restore or undo that was cut short.

    `view` is the remote's tip, if it has just been fetched.
    """
    with health.recording(session.home) if request.is_whole_sync else nullcontext():
        if session.state.unfinished:
            resume(session)
            view = None
        run = Run(session, request)
        report = run.complete(view)
        if run.idle and can_be_idle(request) and not report.dry_run:
            record_idle_run(session, run.idle, report)
    return report


def first_sync(home: Home, request: Request, wait: float) -> Report:
    """A home that has not joined a repo joins the default remote."""
    from replicator.operations.join import Joining, join, settings_for  # Only a home's first run needs it.

    with Session(home, wait, settings=settings_for(home, Joining())) as session:
        messages = join(session, Joining())
        report = sync_in(session, request)
    joined = f"{'Would join' if report.dry_run else 'Joined'} {session.settings.remote} as {session.name}."
    report.messages[:0] = [joined, *messages]
    return report
