"""`restore`: the repo wins."""

from argparse import ArgumentParser, Namespace

from replicator.cli.init import add_joining, joining_of
from replicator.cli.reply import Block, Line, Reply
from replicator.cli.report_lines import installing, reply_for
from replicator.operations.restore import Restored, restore

EXAMPLES = """
  hermes-replicator restore git@example.com:me/agent.git --name server
  hermes-replicator restore --at 2026-01-31 --only skills/research
  hermes-replicator restore --at HEAD~3 --only config.yaml#display.skin
"""


def configure(parser: ArgumentParser) -> None:
    add_joining(parser)
    parser.add_argument("--at", default="", metavar="REV|DATE", help="take the values from this point in history")
    parser.add_argument("--only", action="append", default=[], metavar="PATH[#UNIT]", help="leave all else as it is")


def run(args: Namespace) -> Reply:
    only = tuple(path.removeprefix("./").rstrip("/") for path in args.only)
    return restored_reply(restore(args.home, joining_of(args), at=args.at, only=only, dry_run=args.dry_run))


def restored_reply(restored: Restored) -> Reply:
    reply = reply_for(restored.report)
    blocks: list[Block] = [*reply.blocks]
    for path, keys in restored.secrets.items():
        blocks.append(Line(f"secrets to supply in {path}: {', '.join(keys)}", "warning", True))
    for place, identifier in restored.hub_skills.items():
        blocks.append(Line(f"hub skill to reinstall: {installing(place, identifier)}", "warning", True))
    data = {**reply.data, "secrets_needed": restored.secrets, "hub_skills": restored.hub_skills}
    return Reply(data, blocks, reply.code)
