"""`init`: join a repo."""

from argparse import ArgumentParser, Namespace

from replicator.cli.purged import after_purge
from replicator.cli.reply import Block, Line, Reply
from replicator.cli.report_lines import account
from replicator.engine.observe import look_now
from replicator.engine.report import Report
from replicator.engine.session import Session
from replicator.operations.join import Joining, join, settings_for
from replicator.plan.request import Request
from replicator.system.hints import command

EXAMPLES = """
  hermes-replicator init git@example.com:me/agent.git --name laptop
  hermes-replicator init https://example.com/me/infra.git --subdir hermes
  hermes-replicator init --rejoin --dry-run
"""


def configure(parser: ArgumentParser) -> None:
    add_joining(parser)
    parser.add_argument("--rejoin", action="store_true", help="carry on after the remote was rewritten or emptied")
    parser.add_argument(
        "--purged", action="store_true", help="with --rejoin: take in a purged history, and discard undo data and logs"
    )


def add_joining(parser: ArgumentParser) -> None:
    """The arguments of every command that can join a repo."""
    parser.add_argument("remote", nargs="?", metavar="REMOTE", help="a path, or an SSH or HTTP(S) address")
    parser.add_argument("--name", metavar="N", help="this instance's name (default: the machine's)")
    parser.add_argument("--branch", metavar="B", help="the remote's branch (default: main, else master)")
    parser.add_argument(
        "--subdir", metavar="D", help="the agent's folder in a larger repo (default: where it is found)"
    )


def joining_of(args: Namespace) -> Joining:
    return Joining(args.remote, args.name, args.branch, args.subdir, getattr(args, "rejoin", False))


def run(args: Namespace) -> Reply:
    if args.purged:
        return after_purge(args)
    joining = joining_of(args)
    with Session(args.home, dry_run=args.dry_run, settings=settings_for(args.home, joining)) as session:
        messages = join(session, joining)
        settings = session.settings
        preview = _next_sync(session) if args.dry_run else None
    if args.rejoin and not args.dry_run:
        # After a rejoin the next sync may move much, so a person is shown it even without --dry-run.
        with Session(args.home, dry_run=True) as session:
            preview = _next_sync(session)
    data = {name: getattr(settings, name) for name in ("name", "remote", "branch", "subdir")}
    data |= {"settings": str(args.home.settings_file), "dry_run": args.dry_run, "messages": messages}
    verb = "Would join" if args.dry_run else "Joined"
    blocks: list[Block] = [Line(f"{verb} {settings.remote} as {settings.name}.", "good")]
    blocks += [Line(message, urgent=True) for message in messages]
    if preview:
        data["preview"] = preview.data()
        blocks += ["The next sync:", *account(preview)]
    if not args.dry_run:
        blocks.append(f"Settings are in {args.home.settings_file}. Next: {command('sync')}")
    return Reply(data, blocks)


def _next_sync(session: Session) -> Report:
    return look_now(session, Request()).report
