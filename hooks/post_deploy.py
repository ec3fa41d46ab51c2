"""`post-deploy`: make a new or overwritten home the instance that pre-deploy saved."""

from argparse import ArgumentParser, Namespace

from replicator.callers.rebuilding import Rebuilt, post_deploy
from replicator.cli.banks import lines as bank_lines
from replicator.cli.init import add_joining, joining_of
from replicator.cli.reply import Block, Line, Reply
from replicator.cli.restore import restored_reply

EXAMPLES = """
  hermes-replicator post-deploy git@example.com:me/agent.git --name server
"""


def configure(parser: ArgumentParser) -> None:
    add_joining(parser)


def run(args: Namespace) -> Reply:
    rebuilt = post_deploy(args.home, joining_of(args), dry_run=args.dry_run)
    restored = restored_reply(rebuilt.restored)
    data = {
        **restored.data,
        "known": rebuilt.restored.known,
        "first": rebuilt.first,
        "unsealed": rebuilt.unsealed,
        "banks": rebuilt.banks.data(),
        "schedule": rebuilt.scheduled,
        "warnings": rebuilt.warnings,
        "failed": [*rebuilt.failed, *rebuilt.banks.failed],
    }
    return Reply(data, [*restored.blocks, *_lines(rebuilt)], rebuilt.code)


def _lines(rebuilt: Rebuilt) -> list[Block]:
    return [
        *(f"unsealed: {name}" for name in rebuilt.unsealed),
        *bank_lines(rebuilt.banks),
        *rebuilt.scheduled,
        *(Line(f"warning: {text}", "warning", True) for text in rebuilt.warnings),
        *(Line(f"failed: {text}", "bad", True) for text in rebuilt.failed),
    ]
