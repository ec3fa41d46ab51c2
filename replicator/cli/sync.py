"""`sync`: the main job."""

from argparse import ArgumentParser, Namespace

from replicator.cli.reply import Reply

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
    from replicator.cli.account import reply_for
    from replicator.operations.sync import sync
    from replicator.plan.request import Request
    from replicator.strategies.model import Mode

    mode = Mode.PULL if args.pull_only else Mode.PUSH if args.push_only else Mode.SYNC
    report = sync(args.home, Request(mode, args.dry_run, args.allow_deletes))
    if mode.sends and not (args.dry_run or report.displaced):
        from replicator.sealed import refresh

        refresh(args.home, replayed=report.replayed, allow_deletes=args.allow_deletes)
    return reply_for(report)
