"""`conflicts`: the open conflicts of the whole fleet, with each side."""

from argparse import ArgumentParser, Namespace

from replicator.cli.formatting import add_offline, coloured, conflict_heading, conflict_steps, offline_lines
from replicator.cli.reply import Block, Line, Reply
from replicator.cli.report_lines import steps
from replicator.engine.observe import look_even_offline
from replicator.operations.join import as_if_joined
from replicator.steering.addresses import in_home
from replicator.steering.conflicts import open_conflicts, sides_of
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
        seen = look_even_offline(session, offline=args.offline)
        found = [one for one in open_conflicts(seen) if not paths or one.address in paths or enclosing(one.path, paths)]
        sides = {conflict: sides_of(seen, conflict) for conflict in found}
    blocks: list[Block] = offline_lines(seen.offline)
    for conflict in found:
        blocks += ["", conflict_heading(conflict)] if conflict is not found[0] else [conflict_heading(conflict)]
        for name, rows in sides[conflict].items():
            blocks += [Line("--- remote", "quiet"), Line(f"+++ {name}", "quiet"), *coloured(rows)]
        blocks += [*conflict_steps(conflict), *steps({"combine them": command("resolve", conflict.address, "--edit")})]
    data = [
        conflict.data()
        | {"sides": {name: "".join(f"{row}\n" for row in rows) for name, rows in sides[conflict].items()}}
        for conflict in found
    ]
    blocks += [] if found else [Line("No open conflicts.", "good")]
    return Reply({"conflicts": data, "offline": bool(seen.offline)}, blocks, NEEDS_PERSON if found else DONE)
