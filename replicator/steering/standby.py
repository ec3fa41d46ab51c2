"""`jobs standby`: names the machine that takes a job over while its owner is silent, or ends that.

It only writes the wish into the repo. The rules that the two machines then follow are in `strategies.cron.standby`.
"""

from contextlib import suppress

from replicator.engine.leases import TICKS
from replicator.engine.observe import Look
from replicator.engine.session import Session
from replicator.home import STATE_FOLDER
from replicator.operations.full_sync import sync_in
from replicator.operations.heartbeat import current_heartbeats
from replicator.plan.request import Request
from replicator.repo.records import FORMAT, folder_of
from replicator.repo.view import View
from replicator.settings.fields import Duration
from replicator.steering.jobs import JobsChanged, change, find, member_look, named_jobs, require_active
from replicator.strategies.cron.handover import Placement
from replicator.strategies.cron.standby import Standby
from replicator.strategies.model import Key, Unreadable
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import command


def set_standby(session: Session, words: list[str], name: str, after: Duration, usual_tick: int) -> JobsChanged:
    """`usual_tick` is in seconds, for a machine that has no schedule on record."""
    look = member_look(session)
    require_active(look.given.view, name)
    keys = [find(look, word) for word in words]
    heartbeats = current_heartbeats(session, look.given.view)
    if heartbeats.of(session.name) is None:
        # This home has not synced since it joined or was upgraded.
        sync_in(session, Request(only=frozenset(path for path, _ in keys)))
        look = member_look(session)
        heartbeats = current_heartbeats(session, look.given.view)

    def edit(view: View, key: Key, job: Placement, old: Standby | None) -> Standby | None:
        if key not in keys:
            return old
        new = _standing_by(view, key, job, old, name, int(after))
        for machine in (new.owner, new.standby):
            if heartbeats.of(machine) is None and not (session.dry_run and machine == session.name):
                raise _has_no_heartbeat(machine)
        return new

    changed = change(look, keys, f"let {name} stand by for {named_jobs(keys)}", standbys=edit, going_to=name)
    machines = {name, *(job.owner for job in changed.jobs)}
    tick = max(_tick_of(look, machine) or usual_tick for machine in machines)
    if after < TICKS * tick:
        changed.warnings.append(
            f"{after} is less than {TICKS} ticks of {Duration(tick)}. One late tick can then hand the job over, "
            f"and both machines may fire it. Give --after {Duration(TICKS * tick)} or more."
        )
    return changed


def end_standby(session: Session, words: list[str]) -> JobsChanged:
    look = member_look(session)
    keys = [find(look, word) for word in words]
    subject = f"end the standby of {named_jobs(keys)}"
    return change(look, keys, subject, standbys=lambda _, key, __, old: None if key in keys else old)


def _standing_by(view: View, key: Key, job: Placement, old: Standby | None, name: str, after: int) -> Standby:
    if job.everywhere:
        hint = f"first: {command('jobs', 'everywhere', key[1], '--off')}"
        raise UsageError(f"the job {key[1]} runs everywhere, so it needs no standby", hint=hint)
    if old and old.standby == name and (old.taken or job.owner == old.owner):
        # The holder must learn of a new length before the watcher may go by it.
        return old if old.after == after else old._replace(after=after, term="")
    record = view.record(job.owner) if job.owner in view.instances() else None
    if record is None or record.retired:
        raise UsageError(f"no machine owns the job {key[1]}", hint=f"first: {command('jobs', 'move', key[1])}")
    if name in (job.owner, job.moving_to):
        raise UsageError(f"{name} cannot stand by for its own job", hint="name another machine with --on")
    return Standby(job.owner, name, after)


def _has_no_heartbeat(machine: str) -> ReplicatorError:
    return ReplicatorError(
        f"a standby needs the heartbeat of {machine}, and there is none: it runs an older release, "
        "has not synced yet, or the host refuses refs outside the branch",
        hint=f"upgrade hermes-replicator on {machine}, sync there, and see {command('status')}",
        state=UNCHANGED,
        kind="no-heartbeat",
    )


def _tick_of(look: Look, machine: str) -> int:
    """Seconds between its ticks, by the schedule that it has saved. 0 if there is none."""
    path = f"{STATE_FOLDER}/schedule.json"
    with suppress(Unreadable, ReplicatorError, KeyError, TypeError, ValueError):
        is_here = machine == look.session.name
        data = look.given.setup.get(path) if is_here else look.given.view.read(folder_of(machine) + path)
        return max(60 * int(FORMAT.decode(data or b"", path)["minutes"]), 0)
    return 0
