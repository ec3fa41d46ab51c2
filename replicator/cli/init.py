"""`init`: join a repo."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from replicator.cli.purged import after_purge
from replicator.cli.reply import Block, Line, Reply
from replicator.cli.report_lines import account
from replicator.engine.observe import look_now
from replicator.engine.report import Report
from replicator.engine.session import Session
from replicator.operations.encryption import Keying
from replicator.operations.join import Joining, join, settings_for
from replicator.operations.limits import Limiting
from replicator.plan.request import Request
from replicator.settings.file import load_settings
from replicator.settings.key import KEY_VARIABLE
from replicator.system.errors import UsageError
from replicator.system.hints import command

EXAMPLES = """
  hermes-replicator init git@example.com:me/agent.git --name laptop --start
  hermes-replicator init https://example.com/me/infra.git --subdir hermes
  hermes-replicator init git@example.com:me/agent.git --encrypt --key-file ~/key
  hermes-replicator init /mnt/agent.git --only skills/work --receive-only
  hermes-replicator init --rejoin --dry-run
"""


def configure(parser: ArgumentParser) -> None:
    add_joining(parser)
    parser.add_argument("--start", action="store_true", help="also do the first sync, and schedule the later ones")
    parser.add_argument("--rejoin", action="store_true", help="carry on after the remote was rewritten or emptied")
    parser.add_argument(
        "--purged", action="store_true", help="with --rejoin: take in a purged history, and discard undo data and logs"
    )
    parser.add_argument("--history", metavar="DIR", help="with --purged: a purged clone, to encrypt into the repo")
    parser.add_argument("--encrypt", action="store_true", help="start an encrypted repo, or move the fleet to one")
    add_only(parser)


def add_only(parser: ArgumentParser) -> None:
    about = "follow only this file or folder; repeat for more"
    parser.add_argument("--only", action="append", dest="follows", metavar="PATH", help=about)


def add_joining(parser: ArgumentParser) -> None:
    """The arguments of every command that can join a repo."""
    parser.add_argument("remote", nargs="?", metavar="REMOTE", help="a path, or an SSH or HTTP(S) address")
    parser.add_argument("--name", metavar="N", help="this instance's name (default: the machine's)")
    parser.add_argument("--branch", metavar="B", help="the remote's branch (default: its own default)")
    parser.add_argument(
        "--subdir", metavar="D", help="the agent's folder in a larger repo (default: where it is found)"
    )
    parser.add_argument("--key-file", metavar="F", help=f"an encrypted repo's key (default: ${KEY_VARIABLE})")
    parser.add_argument("--receive-only", action=BooleanOptionalAction, help="never send anything from this machine")


def joining_of(args: Namespace) -> Joining:
    follows = getattr(args, "follows", None)
    return Joining(
        args.remote,
        args.name,
        args.branch,
        args.subdir,
        getattr(args, "rejoin", False),
        keying=Keying(args.key_file, getattr(args, "encrypt", False)),
        limiting=Limiting(follows and tuple(follows), args.receive_only),
    )


def run(args: Namespace) -> Reply:
    if args.start and (args.rejoin or args.purged or args.history is not None):
        hint = f"rejoin first, read what the next sync would move, and then: {command('init', '--start')}"
        raise UsageError("--start is for a join, not a rejoin", hint=hint)
    if args.purged or args.history is not None:
        return after_purge(args)
    joining = joining_of(args)
    begins_to_send = args.receive_only is False and load_settings(args.home).receive_only
    with Session(args.home, dry_run=args.dry_run, settings=settings_for(args.home, joining)) as session:
        messages = join(session, joining)
        settings = session.settings
        preview = _next_sync(session) if args.dry_run else None
    if (args.rejoin or begins_to_send) and not (args.dry_run or args.start):
        # The next sync may then move much, so a person is shown it even without --dry-run.
        with Session(args.home, dry_run=True) as session:
            preview = _next_sync(session)
    data = {name: getattr(settings, name) for name in ("name", "remote", "branch", "subdir", "receive_only")}
    data |= {"only": list(settings.only), "encrypted": bool(settings.encryption)}
    data |= {"settings": str(args.home.settings_file), "dry_run": args.dry_run, "messages": messages}
    verb = "Would join" if args.dry_run else "Joined"
    blocks: list[Block] = [Line(f"{verb} {settings.remote} as {settings.name}.", "good")]
    if settings.encryption:
        blocks.append("The repo is encrypted: its host sees sizes and times, and no content or name.")
    blocks += [Line(message, urgent=True) for message in messages]
    if args.start:
        from replicator.cli.start import start  # The commands that share our arguments need no scheduler.

        return start(args.home, Reply(data, blocks), preview)
    if preview:
        data["preview"] = preview.data()
        blocks += ["The next sync:", *account(preview)]
    if not args.dry_run:
        blocks.append(f"Settings are in {args.home.settings_file}. Next: {command('sync')}")
    return Reply(data, blocks)


def _next_sync(session: Session) -> Report:
    return look_now(session, Request()).report
