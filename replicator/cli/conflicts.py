"""`conflicts`: the open conflicts of the whole fleet, with each side."""

from argparse import ArgumentParser, Namespace
from typing import Any

from replicator.cli.formatting import add_offline, coloured, offline_lines
from replicator.cli.reply import Block, Line, Reply
from replicator.cli.report_lines import SIDES, explained, only_receives, owning, steps, taking
from replicator.engine.observe import look_even_offline
from replicator.operations.join import as_if_joined
from replicator.steering.addresses import in_home, titled
from replicator.steering.conflicts import Conflict, open_conflicts, sides_of
from replicator.steering.differences import DiffRow, as_patch
from replicator.strategies.blobs import enclosing
from replicator.system.errors import DONE, NEEDS_PERSON
from replicator.system.hints import command

EXAMPLES = """
  hermes-replicator conflicts
  hermes-replicator conflicts skills/research --json
"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="show only those in these files or folders")
    add_offline(parser)


def run(args: Namespace) -> Reply:
    paths = [in_home(args.home, path) for path in args.paths]
    with as_if_joined(args.home) as session:
        look = look_even_offline(session, offline=args.offline)
        found = open_conflicts(look)
        if paths:
            found = [conflict for conflict in found if conflict.address in paths or enclosing(conflict.path, paths)]
        sides = {conflict: sides_of(look, conflict) for conflict in found}
    blocks = offline_lines(look.offline)
    for conflict in found:
        if conflict is not found[0]:
            blocks.append("")
        blocks += _with_sides(conflict, sides[conflict])
    if found:
        blocks += ["", Line(f"In each, {SIDES}.", "quiet")]
    else:
        blocks.append(Line("No open conflicts.", "good"))
    data = {"conflicts": [_data(conflict, sides[conflict]) for conflict in found], "offline": bool(look.offline)}
    return Reply(data, blocks, NEEDS_PERSON if found else DONE)


def conflict_heading(conflict: Conflict) -> Line:
    places = []
    if conflict.here:
        places.append("here")
    if conflict.others:
        places.append(f"on {', '.join(conflict.others)}")
    subject = f"conflict {' and '.join(places)}: {titled(conflict.key, conflict.label)}"
    return Line(explained(subject, conflict.reason), "warning", True)


def conflict_steps(conflict: Conflict) -> list[Block]:
    """The command that takes each side."""
    if only_receives():
        return _steps_without_sending(conflict)
    sides = ["local"] if conflict.here else []
    ways = {f"take {side}": taking(conflict.address, side) for side in (*sides, *conflict.others, "remote")}
    if not conflict.unit:
        ways["keep each"] = owning(conflict.address)
    return steps(ways)


def _steps_without_sending(conflict: Conflict) -> list[Block]:
    """Whatever settles another instance's side has to be written to the repo."""
    if not conflict.here:
        return ["  This machine only receives, so settle it on another."]
    ways = {"take remote": taking(conflict.address, "remote")}
    if not (conflict.unit or conflict.others):
        ways["keep each"] = owning(conflict.address)
    return steps(ways)


def _with_sides(conflict: Conflict, sides: dict[str, list[DiffRow]]) -> list[Block]:
    blocks: list[Block] = [conflict_heading(conflict)]
    for name, rows in sides.items():
        blocks += [Line("--- remote", "quiet"), Line(f"+++ {name}", "quiet"), *coloured(rows)]
    combine = [] if only_receives() else steps({"combine them": command("resolve", conflict.address, "--edit")})
    return [*blocks, *conflict_steps(conflict), *combine]


def _data(conflict: Conflict, sides: dict[str, list[DiffRow]]) -> dict[str, Any]:
    return conflict.data() | {"sides": {name: as_patch(rows) for name, rows in sides.items()}}
