"""The end of a full sync: the heartbeat, the leases, and word of what a job lacks where it has come to fire."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from replicator.engine.leases import Leases
from replicator.engine.report import Report
from replicator.engine.session import Session
from replicator.operations import heartbeat
from replicator.operations.notepads import run_with_notepads
from replicator.operations.presence import show_life
from replicator.operations.standby import LeaseKeeper, Placed
from replicator.plan.notes import Note
from replicator.plan.request import Request
from replicator.repo.jobs import is_job_file
from replicator.repo.standbys import STANDBYS, standbys_if_readable
from replicator.strategies.cron.handover import placement
from replicator.strategies.model import Cause, Key, Mode, Standing
from replicator.system.errors import RemoteError, ReplicatorError


def attend(session: Session, request: Request, report: Report) -> bool:
    """Adds to the run's report. Returns whether it has added nothing, so that an idle run may repeat that."""
    if session.dry_run or report.displaced or not report.tip:
        return True
    heartbeats = heartbeat.listed_heartbeats(session)
    show_life(session, heartbeats, busy=bool(report.changes))
    heartbeats.save()

    keeper = LeaseKeeper(session, request, Placed(session, session.last_seen()))
    keeper.keep()
    notes, commit, newly_watched = keeper.notes, keeper.commit, keeper.newly_watched
    if keeper.taken:
        _enable(session, report, keeper.taken)
        show_life(session, heartbeats)
        keeper = LeaseKeeper(session, request, Placed(session, session.last_seen()))
        keeper.keep()
        notes += [note for note in keeper.notes if note not in notes]
    notes += _what_is_lacking(session, keeper.placed, [*_switched_on(report), *newly_watched])

    heartbeats.jobs = keeper.placed.jobs_of_others(session.name)
    heartbeat.read_if_needed(session, heartbeats, keeper.placed.view)
    heartbeats.save()

    report.notes += notes
    if commit:
        report.commit, report.tip = commit, session.state.tip
    return not (notes or commit)


def attend_though_refused(session: Session, request: Request, report: Report, error: RemoteError) -> None:
    """A refused push must not stop a job that has a standby. What became of such jobs is added to the error.

    A home with no part in a lease leaves no heartbeat, so that the fleet notices that it is not being saved.
    """
    standbys = standbys_if_readable(session.last_seen())
    mine = {key for key, one in standbys.items() if session.name in (one.owner, one.standby)}
    paths = frozenset(path for path, _ in (*mine, *Leases(session.home).held))
    if not paths:
        return
    earlier = list(report.notes)
    with suppress(ReplicatorError):
        if request.is_whole_sync:
            # A hand-over takes a commit, which may pass without the rest.
            report.notes += run_with_notepads(session, Request(request.mode, only=paths)).complete().notes
    with suppress(ReplicatorError):
        attend(session, request, report)
    news = (note for note in report.notes if note not in earlier and note.path in paths and note.unit)
    error.state = " ".join([error.state, *(f"The job {note.label}: {note.reason}." for note in news)])


def attend_to_restore(session: Session, report: Report) -> None:
    """A job with a standby is restored switched off. Claim its lease now, since the next sync may be far away."""
    if session.home.is_scratch or session.settings.receive_only:
        return
    if STANDBYS in session.last_seen().files:
        attend(session, Request(Mode.PUSH), report)


def _enable(session: Session, report: Report, taken: list[Key]) -> None:
    """The last step of a move, for jobs that this home has just taken over."""
    paths = frozenset(path for path, _ in taken)
    second = run_with_notepads(session, Request(only=paths)).complete()
    report.changes += second.changes
    # The take-over has a notice of its own, and all else about these files is as the second run found it.
    kept = (note for note in report.notes if note.path not in paths or note.standing is Standing.AGREED)
    news = (note for note in second.notes if note.key not in taken or note.standing is not Standing.AGREED)
    report.notes = [*kept, *(note for note in news if note.path in paths)]


def _switched_on(report: Report) -> Iterator[Key]:
    for change in report.going("in"):
        was_on = is_job_file(change.path) and change.old and placement(change.old).enabled
        if is_job_file(change.path) and change.new and placement(change.new).enabled and not was_on:
            yield change.path, change.unit


def _what_is_lacking(session: Session, placed: Placed, keys: Iterable[Key]) -> Iterator[Note]:
    for path, id in dict.fromkeys(keys):
        from replicator.live.needs import lacking_here  # Few runs switch a job on.

        value = placed.jobs.get(path, {}).get(id)
        if value and (lacking := lacking_here(session.home, path, value)):
            role = "stands by for it" if (path, id) in placed.standbys else "fires it"
            reason = f"this machine {role}, but lacks the {' and the '.join(lacking)}"
            yield Note(path, id, placed.label((path, id)), Standing.AGREED, reason, cause=Cause.LACKS)
