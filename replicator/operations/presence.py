"""Shows the fleet that this home is alive. It takes no plan, so a run with nothing to merge does it too."""

from functools import partial

from replicator.engine.heartbeats import Heartbeats
from replicator.engine.leases import CLAIM, RENEW, Leases
from replicator.engine.session import Session
from replicator.operations import heartbeat
from replicator.repo.view import View
from replicator.system import clock


def show_life(session: Session, heartbeats: Heartbeats, *, busy: bool = False) -> None:
    """Leave a heartbeat if one is due, which renews each lease that still runs."""
    leases = Leases(session.home)
    if not (leases.has_used(RENEW) or heartbeat.is_due(session, heartbeats, busy=busy)):
        return
    began = clock.now()
    if heartbeat.send(session, heartbeats):
        leases.renewed(began)
        leases.save()


def attend_idly(session: Session, view: View) -> bool:
    """For a run that has nothing to merge. Returns whether that is all, or a lease or a twin needs a full run."""
    heartbeats = heartbeat.listed_heartbeats(session)
    if heartbeats.is_anothers(session.name):
        return False
    show_life(session, heartbeats)
    heartbeat.read_if_needed(session, heartbeats, view)
    heartbeats.save()
    leases = Leases(session.home)
    leases.notice(session.store.heartbeat_ids())
    leases.save()
    if leases.has_used(CLAIM) or leases.is_any_holder_silent():
        return False
    for path in {path for path, _ in leases.held}:
        from replicator.live.fences import set_fences

        set_fences(session.home, path, partial(_may_fire, leases, path))
    return True


def _may_fire(leases: Leases, path: str, id: str) -> bool | None:
    return leases.may_fire((path, id))
