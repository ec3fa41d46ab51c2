"""Sync. Nearly every run has nothing to do, and ends here, on the idle path, before the engine is even imported."""

from contextlib import closing, nullcontext

from replicator.engine import health
from replicator.engine.report import Report
from replicator.git.glance import Connection, dial, peek_ref, peek_tip
from replicator.home import Home, run_lock
from replicator.live.knowing import spare_reading
from replicator.operations.idle import IdleRun, recall
from replicator.plan.request import Request
from replicator.system.dry_run import active, is_on


def sync(home: Home, request: Request, wait: float = 0, *, dry_run: bool = False) -> Report:
    """Carry out a request in a home. One that has not joined a repo joins the default remote first."""
    with active(dry_run):
        if not home.require().settings_file.exists():
            from replicator.operations.full_sync import first_sync

            return first_sync(home, request, wait)
        with run_lock(home, wait):
            last = None if is_on() else recall(home, request)
            if last is None:
                return _in_full(home, request)
            return _beside_local_remote(home, request, last) if last.is_local else _over_network(home, request, last)


def _beside_local_remote(home: Home, request: Request, last: IdleRun) -> Report:
    tip, token = peek_tip(last.remote, last.branch), peek_ref(last.remote, last.token_ref)
    if last.has_seen(tip, token) and last.home_is_unchanged(home):
        return _repeated(home, last)
    return _in_full(home, request)


def _over_network(home: Home, request: Request, last: IdleRun) -> Report:
    """An SSH handshake takes longer than all else in an idle run, so the home is checked while it is under way."""
    from replicator.git.address import parse_address
    from replicator.settings.network import Network

    with health.recording(home, success=False):
        dialled = dial(parse_address(last.remote), Network(*last.network))
    with closing(dialled) if dialled else nullcontext():
        if not last.home_is_unchanged(home):
            return _in_full(home, request, dialled)
        with health.recording(home, success=False):
            refs = dialled.glance() if dialled else None
        if refs and last.has_seen(refs.get(f"refs/heads/{last.branch}"), refs.get(last.token_ref)):
            return _repeated(home, last)
        # The remote has news, or it is reached over HTTP and has not been asked yet.
        return _in_full(home, request, dialled, last)


def _repeated(home: Home, last: IdleRun) -> Report:
    health.record_success(home)
    spare_reading()
    return last.report


def _in_full(home: Home, request: Request, dialled: Connection | None = None, last: IdleRun | None = None) -> Report:
    """`last` is given if the home is unchanged since, so that only the remote can have news."""
    from replicator.engine.session import Session

    with Session(home, locked=True, dialled=dialled) as session:
        view = None
        if last:
            with health.recording(home, success=False):
                view = session.fetch()
            if last.has_seen(view.tip, session.store.token(session.name)):
                return _repeated(home, last)

        from replicator.operations.full_sync import sync_in

        return sync_in(session, request, view)
