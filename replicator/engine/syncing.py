"""The front of a run. Nearly every run has nothing to do, and ends here before the engine is even imported."""

from replicator.engine import health, rest
from replicator.engine.report import Report
from replicator.engine.request import Request
from replicator.git.peek import peek_tip
from replicator.home import Home
from replicator.locks import run_lock


def sync(home: Home, request: Request, wait: float = 0) -> Report:
    """Carry out a request in a home. One that has not joined a repo joins the default remote first."""
    if not home.require().settings_file.exists():
        from replicator.engine.joining import sync_with_default

        return sync_with_default(home, request, wait)
    with run_lock(home, wait):
        last = rest.recall(home, request, local=True)
        if last and peek_tip(last.local_remote, last.branch) == last.report.tip:
            health.record_success(home)
            return last.report

    from replicator.engine.session import Session

    with Session(home, wait, preview=request.dry_run) as session:
        view = None
        if last := rest.recall(home, request, local=False):
            with health.recording(home, success=False):
                view = session.fetch()
            if view.tip == last.report.tip:
                health.record_success(home)
                return last.report

        from replicator.engine.run import run

        return run(session, request, view)
