"""`undo`: take back the last runs in this home."""

from argparse import ArgumentParser, Namespace
from typing import Any

from replicator.cli import report_lines
from replicator.cli.formatting import moment, shortened
from replicator.cli.reply import Block, Line, Reply, Table
from replicator.engine.session import PERSON_WAIT, Session
from replicator.engine.undo_log import PastRun, past_runs
from replicator.home import Home
from replicator.operations.undo import Undone, undo
from replicator.plan.model import Change
from replicator.sealed.unseal import distrust_ledger
from replicator.strategies.model import Standing
from replicator.system.errors import DONE, NEEDS_PERSON, UsageError
from replicator.system.hints import command
from replicator.system.words import counted, listed

EXAMPLES = """
  hermes-replicator undo
  hermes-replicator undo --list
  hermes-replicator undo 3 --dry-run
"""

_MOST_LINES = 20
_NAMED_PATHS = 2


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("count", nargs="?", type=int, default=1, metavar="N", help="how many runs (default 1)")
    parser.add_argument("--list", action="store_true", help="show the runs that can be taken back")


def run(args: Namespace) -> Reply:
    if args.list:
        return _listing(args.home)
    if args.count < 1:
        raise UsageError("the number of runs is 1 or more", hint=f"see them with {command('undo', '--list')}")
    with Session(args.home, PERSON_WAIT, dry_run=args.dry_run, alone=True) as session:
        distrust_ledger(session, past_runs(session.folder)[: args.count])
        undone = undo(session, args.count)
    blocks = [block for one in undone for block in _account(one)]
    if len(undone) < args.count:
        blocks.append(f"Only {counted(len(undone), 'run')} can be taken back. For older versions: {command('log')}")
    if not args.dry_run:
        blocks += _what_follows(undone)
    data = {"dry_run": args.dry_run, "undone": [one.report.data() | _run(one.run) for one in undone]}
    return Reply(data, blocks, NEEDS_PERSON if any(map(_held, undone)) else DONE)


def _what_follows(undone: list[Undone]) -> list[Block]:
    blocks: list[Block] = []
    if any(one.report.standing(Standing.UNDONE) for one in undone):
        blocks.append("This stays on this machine: a sync neither spreads it nor reverses it.")
        blocks += report_lines.steps({"to decide either way": command("status")}, urgent=False)
    blocks += dict.fromkeys(block for one in undone for block in report_lines.hermes_needs(one.report))
    return blocks


def _account(undone: Undone) -> list[Block]:
    past, report, resealed = undone
    verb = "Would take" if report.dry_run else "Took"
    blocks: list[Block] = [Line(f"{verb} back the {past.command} of {moment(past.when)}.", "good")]
    lines = [
        *report_lines.changes(report, directions=False),
        *(f"  - the unsealed secrets in {path}" for path in resealed),
    ]
    nothing = "  Nothing changed: what it did was edited since, or would make a job fire in two places."
    blocks += shortened(lines, _MOST_LINES) or [nothing]
    kept = [*report.standing(Standing.AGREED), *report.standing(Standing.WAITING)]
    blocks += [Line(warning, "warning", True) for warning in map(_warning, report.changes) if warning]
    return blocks + report_lines.notices(kept) + report_lines.note_lines(report.standing(Standing.HELD))


def _warning(change: Change) -> str:
    artifact = change.place.artifact
    if artifact.is_tree or change.old is None:
        return ""
    return artifact.document.undo_warning(change.label, change.old, change.new)


def _held(undone: Undone) -> bool:
    return bool(undone.report.standing(Standing.HELD))


def _listing(home: Home) -> Reply:
    runs = past_runs(home.require().state_dir)
    rows = [(str(number), moment(past.when), past.command, _paths(past)) for number, past in enumerate(runs, 1)]
    blocks: list[Block] = [Table(("N", "when", "run", "changed"), rows) if rows else "There is nothing to undo."]
    return Reply({"runs": [_run(past) for past in runs]}, blocks)


def _paths(past: PastRun) -> str:
    return listed(sorted(past.paths), _NAMED_PATHS)


def _run(past: PastRun) -> dict[str, Any]:
    return {"command": past.command, "when": past.when, "paths": sorted(past.paths)}
