"""`diff`: the very plan that `sync` would carry out, line by line."""

from argparse import ArgumentParser, Namespace
from itertools import groupby
from typing import Any

from replicator.cli import report_lines
from replicator.cli.formatting import add_offline, coloured, offline_lines
from replicator.cli.reply import Block, Line, Reply
from replicator.engine.observe import look_even_offline
from replicator.engine.report import Report
from replicator.operations.join import as_if_joined
from replicator.plan.model import Change
from replicator.plan.request import Request
from replicator.steering.addresses import in_home, selects
from replicator.steering.differences import DiffRow, as_patch, difference
from replicator.strategies.blobs import enclosing
from replicator.strategies.model import Mode
from replicator.system.errors import DONE, NEEDS_PERSON

EXAMPLES = """
  hermes-replicator diff
  hermes-replicator diff skills/research config.yaml
  hermes-replicator diff --allow-deletes
"""

_SIDES = {"in": "local", "out": "remote"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH[#UNIT]", help="show only these")
    direction = parser.add_mutually_exclusive_group()
    direction.add_argument("--pull-only", action="store_true", help="as sync --pull-only would")
    direction.add_argument("--push-only", action="store_true", help="as sync --push-only would")
    parser.add_argument("--allow-deletes", action="store_true", help="also the deletions that are held as a wipe")
    add_offline(parser)


def run(args: Namespace) -> Reply:
    request = Request(Mode.of(pull_only=args.pull_only, push_only=args.push_only), allow_deletes=args.allow_deletes)
    addresses = [in_home(args.home, path) for path in args.paths]
    with as_if_joined(args.home) as session:
        look = look_even_offline(session, request, offline=args.offline)
        report = _limited(look.report, addresses) if addresses else look.report
        report.changes.sort(key=_file_of)
        read = look.plan.contents.read
        rows = {one: difference(one.place, one.unit, one.old, one.new, read) for one in report.changes}
    blocks = offline_lines(look.offline)
    for _, group in groupby(report.changes, key=_file_of):
        blocks += _file({change: rows[change] for change in group})
    blocks.append(f"would move {report.account}" if report.changes else "Nothing would move.")
    blocks += [*report_lines.not_due(report), *report_lines.problems(report)]
    data = _data(report, rows) | {"offline": bool(look.offline)}
    return Reply(data, blocks, NEEDS_PERSON if report.needs_person else DONE)


def _limited(report: Report, addresses: list[str]) -> Report:
    changes = [change for change in report.changes if any(selects(address, change) for address in addresses)]
    notes = [note for note in report.notes if note.address in addresses or enclosing(note.path, addresses)]
    return report.but(changes=changes, notes=notes)


def _file_of(change: Change) -> tuple[str, str]:
    return change.direction, change.path


def _data(report: Report, rows: dict[Change, list[DiffRow]]) -> dict[str, Any]:
    data = report.data()
    for direction in _SIDES:
        for item, change in zip(data[direction], report.going(direction), strict=True):
            item["diff"] = as_patch(rows[change])
    return data


def _file(changes: dict[Change, list[DiffRow]]) -> list[Block]:
    first = next(iter(changes))
    blocks: list[Block] = [Line(f"{first.direction}: {first.path}", "heading")]
    if not first.unit:
        name = f"{_SIDES[first.direction]}/{first.path}"
        blocks += [Line(f"--- {name if first.old else '/dev/null'}", "quiet")]
        blocks += [Line(f"+++ {name if first.new else '/dev/null'}", "quiet")]
    for change, rows in changes.items():
        if change.unit and (strategy := change.place.artifact.document).titled_in_diff:
            blocks.append(Line(f"@@ {strategy.noun[0]} {change.unit} ({change.label}) @@", "quiet"))
        blocks += coloured(rows)
    return [*blocks, ""]
