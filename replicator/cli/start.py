"""`init --start`: after the join, the first sync and a schedule, and one screen that tells of all three."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from replicator.cli import report_lines
from replicator.cli.formatting import shortened
from replicator.cli.reply import Block, Line, Reply
from replicator.cli.report_lines import SIDES, explained, named
from replicator.engine.report import Report, summary
from replicator.home import Home
from replicator.operations.sync import sync
from replicator.plan.notes import Note
from replicator.plan.request import Request
from replicator.schedule import schedulers
from replicator.schedule.readiness import Obstacle, scheduler_that_fires, why_it_cannot_fire, why_nobody_hears
from replicator.schedule.record import Schedule, load_schedule
from replicator.sealed.after_sync import seal_after
from replicator.settings.fields import Duration
from replicator.steering.kept import can_be_kept
from replicator.strategies.model import Cause, Standing
from replicator.system.errors import DONE, NEEDS_PERSON, ReplicatorError, from_os_error
from replicator.system.hints import command, hermes_command
from replicator.system.words import counted, listed

_WAIT = 60
"""Seconds to wait for the lock, which a schedule from an earlier start may hold."""
_MOST_CONFLICTS = 4
_MOST_NAMES = 4


class _Scheduling(NamedTuple):
    schedule: Schedule | None
    idle: Obstacle | None = None
    """Why nothing will sync this home by itself."""
    unheard: Obstacle | None = None

    def data(self) -> dict[str, Any]:
        return {
            "scheduler": self.schedule.scheduler if self.schedule else None,
            "fires": not self.idle,
            "warnings": [obstacle._asdict() for obstacle in (self.idle, self.unheard) if obstacle],
        }


def start(home: Home, joined: Reply, preview: Report | None) -> Reply:
    """Carry on from a join. A dry run has joined nothing, and gives its `preview` in place of a sync."""
    report = preview or _first_sync(home)
    # Only now, since some schedulers fire at once, and that run would have the news that this screen is to tell.
    scheduling = _scheduled(home)
    blocks = [*joined.blocks, *_what_moved(report), *_schedule_lines(scheduling, report.dry_run)]
    blocks += report_lines.hermes_needs(report)
    for section in filter(None, (_to_decide(report, scheduling), _optional(report, scheduling))):
        blocks += ["", *section]
    data = joined.data | {"sync": report.data(), "schedule": scheduling.data()}
    return Reply(data, blocks, NEEDS_PERSON if report.needs_person or scheduling.idle else DONE)


def _first_sync(home: Home) -> Report:
    try:
        report = sync(home, Request(), _WAIT)
        seal_after(home, report, allow_deletes=False)
    except (ReplicatorError, OSError) as failure:
        error = failure if isinstance(failure, ReplicatorError) else from_os_error(failure)
        again = command("init", "--start")
        error.state = f"This home has joined, but its first sync did not finish. To carry on: {again}"
        raise error from None
    return report


def _scheduled(home: Home) -> _Scheduling:
    """A schedule that the home has already is kept as it is. A failure here must not hide what the sync did."""
    try:
        schedule = load_schedule(home)
        if schedule is None and (scheduler := scheduler_that_fires(home, Schedule())):
            schedule = replace(Schedule(), scheduler=scheduler)
        if schedule is None:
            ways = (
                f"keep this running: {command('watch')}\nor start Hermes' gateway, then: {command('init', '--start')}"
            )
            return _Scheduling(None, Obstacle("no scheduler runs on this machine", ways))
        schedulers.install(home, schedule)
        idle = why_it_cannot_fire(home, schedule)
        return _Scheduling(schedule, idle, None if idle else why_nobody_hears(home, schedule))
    except (ReplicatorError, OSError) as failure:
        error = failure if isinstance(failure, ReplicatorError) else from_os_error(failure)
        return _Scheduling(None, Obstacle(error.message, error.hint or f"try again: {command('schedule', 'install')}"))


def _what_moved(report: Report) -> list[Block]:
    arrived, sent = ("Would arrive", "Would be sent") if report.dry_run else ("Arrived", "Sent")
    blocks: list[Block] = [f"{arrived}: {summary(report.going('in')) or 'nothing'}"]
    names: dict[str, dict[str, None]] = {}
    for change in report.going("in"):
        artifact = change.place.artifact
        has_a_name = artifact.is_tree or (change.unit and not artifact.document.named_by_content)
        if has_a_name and change.new is not None:
            place = change.place.path
            names.setdefault(place, {})[change.label.removeprefix(f"{place}/")] = None
    lines = [f"  {place}: {listed(list(things), _MOST_NAMES)}" for place, things in names.items()]
    blocks += shortened(lines, _MOST_NAMES)
    if report.removed and not report.dry_run:
        blocks.append(f"  of that, removed here: {report.removed}; to take it back: {command('undo')}")
    return [*blocks, f"{sent}: {summary(report.going('out')) or 'nothing'}", *report.messages]


def _schedule_lines(scheduling: _Scheduling, dry_run: bool) -> list[Block]:
    schedule = scheduling.schedule
    if schedule is None or scheduling.idle:
        return []
    verb = "Would schedule" if dry_run else "Scheduled"
    return [f"{verb}: a sync every {Duration(60 * schedule.minutes)}, with {schedule.scheduler}"]


def _to_decide(report: Report, scheduling: _Scheduling) -> list[Block]:
    blocks = report_lines.displacement(report) + _conflicts(report)
    blocks += report_lines.note_lines(report.standing(Standing.HELD))
    if scheduling.idle:
        blocks += _obstacle("not syncing by itself", scheduling.idle, urgent=True)
    return blocks or [Line("Nothing needs you.", "good")]


def _conflicts(report: Report) -> list[Block]:
    conflicts = [note for note in report.standing(Standing.CONFLICT) if note.cause is not Cause.WITH_NAMESAKE]
    if not conflicts:
        return []
    blocks: list[Block] = [
        Line(
            f"{counted(len(conflicts), 'conflict')} to settle. See the sides: {command('conflicts')}", "heading", True
        ),
        f"{SIDES}; --own keeps each.",
    ]
    for note in conflicts[:_MOST_CONFLICTS]:
        # Any other reason is the same for all: both homes had it before they met.
        title = explained(named(note), note.reason) if note.cause is Cause.NAMESAKE else named(note)
        blocks += [Line(f"conflict: {title}", "warning", True), *_commands(*report_lines.remedies(note).values())]
    if rest := conflicts[_MOST_CONFLICTS:]:
        blocks.append(Line(f"and {len(rest):,} more", "warning", True))
    return blocks


def _optional(report: Report, scheduling: _Scheduling) -> list[Block]:
    """What works as it is, and a person may want otherwise."""
    notices = report.standing(Standing.AGREED)
    doubts = [note for note in notices if note.cause in (Cause.SEEMS_OWN, Cause.SEEMS_ANOTHERS)]
    blocks = _differing(report) + _waiting(report) + _seeming_own(doubts)
    blocks += report_lines.notices(note for note in notices if note not in doubts)
    if scheduling.unheard:
        blocks += _obstacle("warning", scheduling.unheard, urgent=False)
    return [Line("If you like:", "heading"), *blocks] if blocks else []


def _differing(report: Report) -> list[Block]:
    """The keys in which two used homes differ, with one pair of commands for each file."""
    blocks: list[Block] = []
    for path, notes in _by_path(note for note in report_lines.undecided(report) if note.unit).items():
        if can_be_kept(notes[0].key):
            labels = listed([note.label for note in notes], _MOST_NAMES)
            blocks.append(f"{path} keeps {counted(len(notes), 'local value')}: {labels}")
            blocks += _commands(report_lines.owning(path), report_lines.taking(path, "remote"), urgent=False)
    return blocks


def _waiting(report: Report) -> list[Block]:
    blocks: list[Block] = []
    for path, notes in _by_path(report.standing(Standing.WAITING)).items():
        if words := next((note.hermes_words for note in notes if note.hermes_words), ()):
            blocks.append(f"{path} is full: {counted(len(notes), 'entry waits', 'entries wait')}. To make room:")
            blocks += _commands(hermes_command(*words), urgent=False)
        else:
            blocks += report_lines.waiting(report.but(notes=notes))
    return blocks


def _seeming_own(notes: list[Note]) -> list[Block]:
    """A join tells of these once, so none is left out."""
    blocks: list[Block] = []
    for note in notes:
        if note.cause is Cause.SEEMS_OWN:
            blocks += [f'True only here? "{note.label}"', f"  {report_lines.owning(note.address)}"]
        else:
            blocks += [f'True only elsewhere? "{note.label}"', f"  there: {report_lines.owning_there(note.address)}"]
    return blocks


def _by_path(notes: Iterable[Note]) -> dict[str, list[Note]]:
    found: dict[str, list[Note]] = {}
    for note in notes:
        found.setdefault(note.path, []).append(note)
    return found


def _commands(*ways: str, urgent: bool = True) -> list[Block]:
    """Without the purposes that other screens give them, for which this one has no room."""
    return [Line(f"  {way}", "", urgent) for way in ways]


def _obstacle(subject: str, obstacle: Obstacle, *, urgent: bool) -> list[Block]:
    hints = [Line(f"  {line}", "", urgent) for line in obstacle.hint.splitlines()]
    return [Line(f"{subject}: {obstacle.message}", "warning", urgent), *hints]
