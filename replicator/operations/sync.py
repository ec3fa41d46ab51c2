"""Sync. Nearly every run has nothing to do, and ends here, on the idle path, before the engine is even imported."""

import time
from collections.abc import Mapping
from contextlib import closing, nullcontext

from replicator.engine import health
from replicator.engine.heartbeats import Heartbeats
from replicator.engine.leases import RENEW, Leases, fence_if_able
from replicator.engine.report import Report
from replicator.git.glance import Connection, dial, peek_ref, peek_refs, peek_tip
from replicator.home import Home, run_lock
from replicator.live.knowing import spare_reading
from replicator.live.witness import witness
from replicator.operations.idle import IdleRun, recall
from replicator.plan.request import Request
from replicator.system.dry_run import active, is_on
from replicator.system.errors import ReplicatorError


def sync(home: Home, request: Request, wait: float = 0, *, dry_run: bool = False) -> Report:
    """Carry out a request in a home. One that has not joined a repo joins the default remote first."""
    with active(dry_run):
        if not home.require().settings_file.exists():
            from replicator.operations.full_sync import first_sync

            return first_sync(home, request, wait)
        fence_if_able(home)  # Before anything that can hang.
        try:
            return _under_lock(home, request, wait)
        except (ReplicatorError, OSError):
            fence_if_able(home)  # The failure may have taken a long time.
            raise


def _under_lock(home: Home, request: Request, wait: float) -> Report:
    with run_lock(home, wait):
        last = None if is_on() else recall(home, request)
        if last is None:
            return _in_full(home, request)
        return _beside_local_remote(home, request, last) if last.is_local else _over_network(home, request, last)


def _beside_local_remote(home: Home, request: Request, last: IdleRun) -> Report:
    tip, token = peek_tip(last.remote, last.branch), peek_ref(last.remote, last.token_ref)
    if not (last.has_seen(tip, token) and last.home_is_unchanged(home)):
        return _in_full(home, request)
    if _fleet_needs_nothing(home, last, peek_refs(last.remote, last.heartbeat_refs)):
        return _repeated(home, last)
    return _in_full(home, request, last=last)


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
        has_no_news = refs and last.has_seen(refs.get(f"refs/heads/{last.branch}"), refs.get(last.token_ref))
        if refs and has_no_news and _fleet_needs_nothing(home, last, refs):
            return _repeated(home, last)
        # The remote has news, or a heartbeat is due, or it is reached over HTTP and has not been asked yet.
        return _in_full(home, request, dialled, last)


def _fleet_needs_nothing(home: Home, last: IdleRun, refs: Mapping[str, str]) -> bool:
    """Note the heartbeats in a listing of the remote. Returns whether none is to be written, read or acted on."""
    ids = last.heartbeats_in(refs)
    if ids is None:
        return False
    heartbeats, leases = Heartbeats(home.state_dir), Leases(home)
    heartbeats.notice(ids)
    leases.notice(ids)
    heartbeats.save()
    leases.save()
    if heartbeats.is_due(last.report.instance) or heartbeats.needs_content(time.time()):
        return False
    return not (leases.has_used(RENEW) or leases.is_any_holder_silent())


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
            from replicator.operations.presence import attend_idly

            with health.recording(home, success=False):
                view = session.fetch()
                store = session.store
                has_no_news = last.has_seen(store.host_tip(view.tip), store.token(session.name))
                knows_all_names = store.host_heartbeats() == (last.heartbeat_refs, last.hidden_names)
                if has_no_news and knows_all_names and attend_idly(session, view):
                    return _repeated(home, last)

        from replicator.operations.full_sync import sync_in

        if watcher := witness.get():
            session.hearsay = watcher.hearsay()
        return sync_in(session, request, view)
