"""The front of a run. Nearly every run has nothing to do, and ends here before the engine is even imported."""

from contextlib import closing, nullcontext
from typing import TYPE_CHECKING

from replicator.engine import health
from replicator.engine.report import Report
from replicator.git.glance import peek_tip
from replicator.home import Home, run_lock
from replicator.operations import idle as rest
from replicator.plan.request import Request

if TYPE_CHECKING:
    from replicator.git.glance import Connection


def sync(home: Home, request: Request, wait: float = 0) -> Report:
    """Carry out a request in a home. One that has not joined a repo joins the default remote first."""
    if not home.require().settings_file.exists():
        from replicator.operations.join import sync_with_default

        return sync_with_default(home, request, wait)
    with run_lock(home, wait):
        last = rest.recall(home, request)
        if last is None or last.is_local:
            if last and peek_tip(last.remote, last.branch) == last.report.tip and last.is_unchanged(home):
                return _repeated(home, last)
            return _in_full(home, request)
        with health.recording(home, success=False):
            dialled = _dial(last)
        with closing(dialled) if dialled else nullcontext():
            if not last.is_unchanged(home):
                return _in_full(home, request, dialled)
            with health.recording(home, success=False):
                refs = dialled and dialled.glance()
            if refs and refs.get(f"refs/heads/{last.branch}") == last.report.tip:
                return _repeated(home, last)
            return _in_full(home, request, dialled, last)


def _dial(last: rest.Rest) -> "Connection | None":
    """An SSH handshake takes longer than all else in an idle run, so the rest is done meanwhile."""
    from replicator.git.address import parse_address
    from replicator.git.glance import dial
    from replicator.settings.network import Network

    return dial(parse_address(last.remote), Network(*last.network))


def _repeated(home: Home, last: rest.Rest) -> Report:
    health.record_success(home)
    return last.report


def _in_full(
    home: Home, request: Request, dialled: "Connection | None" = None, unchanged: rest.Rest | None = None
) -> Report:
    """`unchanged` is the last run, if only the remote can have news since."""
    from replicator.engine.session import Session

    with Session(home, preview=request.dry_run, locked=True, dialled=dialled) as session:
        view = None
        if unchanged:
            with health.recording(home, success=False):
                view = session.fetch()
            if view.tip == unchanged.report.tip:
                return _repeated(home, unchanged)

        from replicator.engine.run import run

        return run(session, request, view)
