"""`post-deploy`: make a new or overwritten home the instance that pre-deploy saved.

This file has only the arguments and the wording. The work is in `replicator/unattended/post_deploy.py`.
"""

from argparse import ArgumentParser, Namespace

from replicator.cli.banks import lines as bank_lines
from replicator.cli.init import add_joining, add_only, joining_of
from replicator.cli.reply import Block, Line, Reply
from replicator.cli.restore import restored_reply
from replicator.system.hints import command
from replicator.unattended.post_deploy import PostDeployResult, post_deploy

EXAMPLES = """
  hermes-replicator post-deploy git@example.com:me/agent.git --name server
  hermes-replicator post-deploy /mnt/agent.git --name server --identity key
"""


def configure(parser: ArgumentParser) -> None:
    add_joining(parser)
    add_only(parser)
    parser.add_argument("--identity", metavar="FILE", help="the age or SSH private key that opens sealed secrets")


def run(args: Namespace) -> Reply:
    rebuilt = post_deploy(args.home, joining_of(args), identity=args.identity, dry_run=args.dry_run)
    restored = restored_reply(rebuilt.restored)
    data = {
        **restored.data,
        "known": rebuilt.restored.known,
        "first": rebuilt.first,
        "replaced": rebuilt.replaced,
        "unsealed": rebuilt.unsealed,
        "recipients": list(rebuilt.recipients),
        "banks": rebuilt.banks.data(),
        "schedule": rebuilt.scheduled,
        "warnings": rebuilt.warnings,
        "failed": [*rebuilt.failed, *rebuilt.banks.failed],
    }
    return Reply(data, [*restored.blocks, *_lines(rebuilt, args.dry_run)], rebuilt.code)


def _lines(rebuilt: PostDeployResult, dry_run: bool) -> list[Block]:
    return [
        *_env(rebuilt),
        *_replaced(rebuilt, dry_run),
        *(f"{'would unseal' if dry_run else 'unsealed'}: {name}" for name in rebuilt.unsealed),
        *(f"secrets are sealed for: {key}" for key in rebuilt.recipients),
        *bank_lines(rebuilt.banks),
        *rebuilt.scheduled,
        *(Line(f"warning: {text}", "warning", True) for text in rebuilt.warnings),
        *(Line(f"failed: {text}", "bad", True) for text in rebuilt.failed),
    ]


def _env(rebuilt: PostDeployResult) -> list[Block]:
    text = "No .env was sealed, so none comes back: supply any keys that this home lacks."
    return [Line(text, "warning")] if rebuilt.env_unsaved else []


def _replaced(rebuilt: PostDeployResult, dry_run: bool) -> list[Block]:
    if not rebuilt.replaced:
        return []
    names = ", ".join(rebuilt.replaced)
    if dry_run:
        return [f"would replace: {names}"]
    undo = command("undo") if rebuilt.runs == 1 else command("undo", str(rebuilt.runs))
    return [f"replaced: {names}; to take that back: {undo}"]
