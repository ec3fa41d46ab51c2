"""`status`: whether the machines agree, and the command for each thing on which they do not."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence

from replicator.cli import report_lines
from replicator.cli.conflicts import conflict_heading, conflict_steps
from replicator.cli.formatting import add_offline, ago, duration, offline_lines, shortened, span
from replicator.cli.reply import Block, Line, Reply, Table
from replicator.cli.report_lines import owning, steps, taking
from replicator.engine.report import Report
from replicator.plan.notes import Note
from replicator.steering.instances import Instance
from replicator.steering.kept import can_be_kept
from replicator.steering.status import Status, status
from replicator.strategies.model import Cause, Standing
from replicator.system.errors import DONE, NEEDS_PERSON
from replicator.system.hints import command
from replicator.system.version import __version__
from replicator.system.words import counted, listed

EXAMPLES = """
  hermes-replicator status
  hermes-replicator status --all
  hermes-replicator status --max-age 6h
  hermes-replicator status --offline --json
"""

_FEW = 5
_FOLDED = {Cause.OWN_BY_DEFAULT: "own by default", Cause.KEPT: "own by choice", Cause.MARKED_OWN: "own by choice"}
"""The own values that are only counted, unless all is asked for."""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="list everything, also the values that are own by default")
    parser.add_argument(
        "--max-age",
        type=duration,
        metavar="TIME",
        help="exit 3 if an instance has been silent for longer; an idle one is heard from hourly",
    )
    add_offline(parser)


def run(args: Namespace) -> Reply:
    found = status(args.home, offline=args.offline, max_age=args.max_age or 0)
    screen = _StatusScreen(found, args.all)
    sections = (screen.heading(), screen.moving(), screen.problems(), screen.apart(), screen.memory(), screen.fleet())
    blocks: list[Block] = []
    for section in filter(None, sections):
        if blocks:
            blocks.append("")
        blocks += section
    if screen.folded:
        blocks.append(Line(f"See the rest: {command('status', '--all')}", "quiet"))
    return Reply(found.data(), blocks, NEEDS_PERSON if found.needs_person else DONE)


class _StatusScreen:
    """The sections of the output."""

    def __init__(self, found: Status, everything: bool) -> None:
        self.status, self.report, self.everything = found, found.report, everything
        self.folded = False
        """Whether something was left out that --all would show."""

    def heading(self) -> list[Block]:
        found, health = self.status, self.status.health
        if not found.joined:
            return [
                Line("This home has not joined a repo.", "heading"),
                f"A first sync joins {found.remote} as {self.report.instance}.",
                f"To use a repo of your own, see {command('init', '--help')}",
            ]
        remote = f"{found.remote} (encrypted)" if found.encrypted else found.remote
        blocks: list[Block] = [Line(f"{self.report.instance}, with {remote}", "heading")]
        if found.only:
            blocks.append(f"follows only: {', '.join(found.only)}")
        if found.receive_only:
            blocks.append("only receives: what changes here is not sent")
        blocks.append(f"last sync: {ago(health.last_success) if health.last_success else 'never'}")
        if health.last_error and health.last_error_at:
            failing = health.failing_since is not None
            since = f", failing for {span(time.time() - health.failing_since)}" if health.failing_since else ""
            text = f"last error ({ago(health.last_error_at)}{since}): {health.last_error}"
            blocks.append(Line(text, "bad" if failing else "quiet", failing))
            if failing:
                blocks += steps({"try again": command("sync")})
        return blocks + offline_lines(found.stale)

    def moving(self) -> list[Block]:
        if not self.report.changes:
            return [Line("Nothing to send." if self.status.offline else "Nothing to send or receive.", "good")]
        blocks = [
            Line(f"would move {self.report.account}", "heading"),
            *self._few(report_lines.changes(self.report), 8),
        ]
        if self.status.snapshot_every:
            blocks.append(Line(f"  memories, facts and jobs move once in {span(self.status.snapshot_every)}", "quiet"))
        return blocks + steps({"look": command("diff"), "do it": command("sync")}, urgent=False)

    def problems(self) -> list[Block]:
        blocks = report_lines.displacement(self.report)
        shown = self.status.conflicts if self.everything else self.status.conflicts[:_FEW]
        for conflict in shown:
            blocks += [conflict_heading(conflict), *conflict_steps(conflict)]
        if count := len(self.status.conflicts):
            blocks += steps({"see the sides" if count == 1 else f"see all {count:,}": command("conflicts")})
        return blocks + report_lines.note_lines(self.report.standing(Standing.HELD))

    def apart(self) -> list[Block]:
        """What differs from the fleet and needs nobody."""
        own = self.report.standing(Standing.OWN)
        shown = [note for note in own if self.everything or note.cause not in _FOLDED]
        unchosen = [note for note in self.report.notes if self.everything and note.cause is Cause.UNCHOSEN]
        blocks = self._notes("undone here", self.report.standing(Standing.UNDONE), _ways_after_undo)
        blocks += self._notes("job drift", report_lines.drifted(self.report), _either_side)
        blocks += self._notes("own values", shown, _ways_for_own)
        blocks += self._notes(
            "written by Hermes", unchosen, lambda note: {"take remote": taking(note.address, "remote")}
        )
        blocks += [] if self.everything else self._counts(own)
        if offered := self.status.offered:
            lines = [f"  {package}: {', '.join(names)}" for package, names in offered.items()]
            package, names = next(iter(offered.items()))
            blocks += [Line("hooks and plugins that only others have", "heading"), *self._few(lines)]
            blocks += steps({"take one": taking(package, names[0])}, urgent=False)
        if hub_skills := self.status.hub_skills:
            lines = [f"  {report_lines.installing(place, skill.identifier)}" for place, skill in hub_skills.items()]
            blocks += [Line("hub skills that only others have", "heading"), *self._few(lines)]
        return blocks

    def _counts(self, own: list[Note]) -> list[Block]:
        """The files of a skill count as one."""
        things: dict[str, set[str]] = {}
        for note in own:
            if title := _FOLDED.get(note.cause):
                things.setdefault(title, set()).add(note.address if note.unit else note.label)
        self.folded |= bool(things)
        nouns = {"own by default": "setting", "own by choice": "value"}
        return [Line(f"{title}: {counted(len(each), nouns[title])}", "quiet") for title, each in sorted(things.items())]

    def memory(self) -> list[Block]:
        blocks: list[Block] = []
        for path, (used, limit) in self.report.memory.items():
            share = f" ({100 * used // limit}%)" if limit else ""
            blocks.append(Line(f"{path}: {used:,} of {limit:,} characters{share}", "warning" if used > limit else ""))
            blocks += self._waiting(self.report, path)
        return blocks

    def fleet(self) -> list[Block]:
        rows = [
            (f"{one.name} (here)" if one.here else one.name, _state(one), _last_heard(one), self._remarks(one))
            for one in self.status.instances
        ]
        columns = ("instance", "state", "last heard", "apart" if any(row[3] for row in rows) else "")
        return [Table(columns, rows), *self._silences()] if rows else []

    def _silences(self) -> list[Block]:
        blocks: list[Block] = []
        for one in self.status.instances:
            if one.name in self.status.overdue and one.last_heard is not None:
                silence = span(time.time() - one.last_heard)
                blocks.append(Line(f"{one.name} has been silent for {silence}, which is over --max-age.", "bad", True))
                if not one.here:
                    blocks += steps({"if it is gone for good": command("jobs", "retire", one.name)})
        if names := self.status.unjudged:
            text = f"warning: --max-age cannot tell whether these are silent, for want of a heartbeat: {listed(names)}"
            blocks.append(Line(text, "warning", True))
        return blocks

    def _remarks(self, one: Instance) -> str:
        words = []
        if conflicts := sum(one.name in found.others or (one.here and found.here) for found in self.status.conflicts):
            words.append(counted(conflicts, "conflict"))
        counts = {"undone": one.undone, "waiting": one.waiting, "drifted": one.drifted}
        if one.here:
            # The repo's record of this home is as old as its last push.
            counts = {
                "undone": len(self.report.standing(Standing.UNDONE)),
                "waiting": len(self.report.standing(Standing.WAITING)),
                "drifted": len(report_lines.drifted(self.report)),
            }
        return ", ".join(words + [f"{count:,} {word}" for word, count in counts.items() if count])

    def _waiting(self, report: Report, path: str) -> list[Block]:
        notes = [note for note in report.standing(Standing.WAITING) if note.path == path]
        if not notes:
            return []
        heading = Line(f"  {counted(len(notes), 'entry waits', 'entries wait')}:", "warning")
        return [heading, *self._few([f"    - {note.label}" for note in notes], 3), *report_lines.why_waiting(notes)]

    def _notes(self, title: str, notes: list[Note], ways_for: Callable[[Note], dict[str, str]]) -> list[Block]:
        """A list, with the commands that settle the first note that is not meant to stay."""
        if not notes:
            return []
        lines = list(map(_note_line, notes))
        usual = (note for note in notes if not note.cause.is_own_by_design)
        first = next(usual, None)
        ways = report_lines.workable(first, ways_for(first)) if first else {}
        return [Line(title, "heading"), *self._few(lines), *steps(ways, urgent=False)]

    def _few(self, lines: Sequence[Block], most: int = _FEW) -> list[Block]:
        shown = list(lines) if self.everything else shortened(lines, most)
        self.folded |= len(shown) < len(lines)
        return shown


def _either_side(note: Note) -> dict[str, str]:
    return {"take remote": taking(note.address, "remote"), "take local, everywhere": taking(note.address, "local")}


def _keeping(note: Note) -> dict[str, str]:
    return {"keep it so": owning(note.address)} if can_be_kept(note.key) else {}


def _ways_for_own(note: Note) -> dict[str, str]:
    """A file is own where the home lacks it, as a skill that it archived. `--take local` would delete it everywhere."""
    return _keeping(note) | (_either_side(note) if note.unit else {"take remote": taking(note.label, "remote")})


def _ways_after_undo(note: Note) -> dict[str, str]:
    return _keeping(note) | {
        "bring it back": taking(note.address, "remote"),
        "undo it everywhere": taking(note.address, "local"),
    }


def _note_line(note: Note) -> str:
    name = f"  {report_lines.named(note)}"
    said_by_the_heading = note.standing is Standing.UNDONE
    return report_lines.explained(name, note.reason) if note.reason and not said_by_the_heading else name


def _last_heard(one: Instance) -> Line:
    if one.last_heard is None:
        return Line("unknown", "quiet")
    other_release = f" (release {one.version})" if one.version not in (None, __version__) else ""
    return Line(ago(one.last_heard) + other_release, "warning" if one.silent else "")


def _state(one: Instance) -> Line:
    if one.retired:
        return Line("retired", "quiet")
    if one.silent:
        return Line(f"silent, {counted(one.behind, 'change')} behind" if one.behind else "silent", "warning")
    if one.since is None:
        return Line("up to date", "good") if one.accuracy == "exact" else Line("not known", "quiet")
    bound = "" if one.accuracy == "exact" else f"{one.accuracy} "
    return Line(f"{bound}{counted(one.behind, 'change')} behind, for {span(time.time() - one.since)}", "warning")
