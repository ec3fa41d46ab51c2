"""`restore`: the repo wins."""

from argparse import ArgumentParser, Namespace

from replicator.cli.formatting import shortened
from replicator.cli.init import add_joining, joining_of
from replicator.cli.reply import Block, Line, Reply
from replicator.cli.report_lines import explained, installing, reply_for, steps
from replicator.engine.revisions import SHORT_ID
from replicator.operations.restore import Restored, restore
from replicator.plan.unsaved import FOR_A_SECRET
from replicator.system.hints import command
from replicator.system.words import listed

EXAMPLES = """
  hermes-replicator restore git@example.com:me/agent.git --name server
  hermes-replicator restore --at 2026-01-31 --only skills/research
  hermes-replicator restore --at HEAD~3 --only config.yaml#display.skin
"""
_SHOWN = 20


def configure(parser: ArgumentParser) -> None:
    add_joining(parser)
    parser.add_argument("--at", default="", metavar="REV|DATE", help="take the values from this point in history")
    parser.add_argument("--only", action="append", default=[], metavar="PATH[#UNIT]", help="leave all else as it is")


def run(args: Namespace) -> Reply:
    only = tuple(path.removeprefix("./").rstrip("/") for path in args.only)
    restored = restore(args.home, joining_of(args), at=args.at, only=only, dry_run=args.dry_run)
    reply = restored_reply(restored)
    return reply._replace(blocks=[*reply.blocks, *_unsent(restored.unsent, args.dry_run), *_left(restored, only)])


def _left(restored: Restored, only: tuple[str, ...]) -> list[Block]:
    if not (restored.left and restored.at):
        return []
    lines = shortened([Line(f"  {name}", "", True) for name in restored.left], _SHOWN)
    limits = (word for path in only for word in ("--only", path))
    preview = command("rollback", "--to", restored.at[:SHORT_ID], *limits, "--dry-run")
    heading = Line("A restore removes nothing. These were added since, and stay:", "warning", True)
    return [heading, *lines, *steps({"to preview going back without them": preview})]


def _unsent(names: list[str], dry_run: bool) -> list[Block]:
    if not names:
        return []
    verb = "would replace" if dry_run else "replaced"
    line = Line(f"{verb} edits that were never sent: {listed(names, _SHOWN)}", "warning", True)
    return [line] if dry_run else [line, *steps({"to take that back": command("undo")})]


def restored_reply(restored: Restored) -> Reply:
    reply = reply_for(restored.report)
    blocks: list[Block] = [*reply.blocks]
    for path, keys in restored.secrets.items():
        blocks.append(Line(f"secrets to supply in {path}: {', '.join(keys)}", "warning", True))
    for place, identifier in restored.hub_skills.items():
        blocks.append(Line(f"hub skill to reinstall: {installing(place, identifier)}", "warning", True))
    for path, why in restored.gone.items():
        held = "held for a secret" if why == FOR_A_SECRET else "held"
        blocks.append(Line(explained(f"gone: {path}", f"what was {held} there was never saved"), "warning", True))
    data = {
        **reply.data,
        "secrets_needed": restored.secrets,
        "hub_skills": restored.hub_skills,
        "gone": sorted(restored.gone),
        "unsent_replaced": restored.unsent,
        "left": restored.left,
    }
    return Reply(data, blocks, reply.code)
