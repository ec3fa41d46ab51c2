"""`sync`: the main job."""

from argparse import ArgumentParser, Namespace

from replicator.cli.reply import Reply
from replicator.cli.report_lines import reply_for
from replicator.operations.sync import sync
from replicator.plan.request import Request
from replicator.sealed.after_sync import seal_after
from replicator.strategies.model import Mode

EXAMPLES = """
  hermes-replicator sync
  hermes-replicator sync --dry-run
  hermes-replicator sync --push-only --home /opt/data
"""


def configure(parser: ArgumentParser) -> None:
    direction = parser.add_mutually_exclusive_group()
    direction.add_argument("--pull-only", action="store_true", help="receive, and send nothing")
    direction.add_argument("--push-only", action="store_true", help="send, and change nothing in the home")
    parser.add_argument("--allow-deletes", action="store_true", help="carry out deletions that look like a wipe")


def run(args: Namespace) -> Reply:
    mode = Mode.of(pull_only=args.pull_only, push_only=args.push_only)
    report = sync(args.home, Request(mode, args.allow_deletes))
    seal_after(args.home, report, allow_deletes=args.allow_deletes)
    return reply_for(report)
