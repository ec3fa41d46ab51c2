"""`log`: which instance changed what, and when."""

from argparse import ArgumentParser, Namespace
from itertools import islice

from replicator.cli.formatting import add_offline, coloured, moment, offline_lines, shortened
from replicator.cli.reply import Block, Line, Reply
from replicator.cli.report_lines import sign_of, steps
from replicator.cli.runs import reply_for_log
from replicator.engine.observe import latest
from replicator.engine.session import Session
from replicator.operations.join import as_if_joined
from replicator.plan.notes import address_of
from replicator.repo.view import View
from replicator.steering.addresses import in_home
from replicator.steering.differences import difference
from replicator.steering.history import History, LoggedChange, LoggedCommit
from replicator.system.errors import UsageError
from replicator.system.hints import command

EXAMPLES = """
  hermes-replicator log
  hermes-replicator log skills/research --patch
  hermes-replicator log 'config.yaml#display' -n 5
  hermes-replicator log --runs
"""

_MOST_LINES = 12
_SHORT_ID = 10


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", default="", metavar="PATH[#UNIT]", help="show only changes to this")
    parser.add_argument(
        "-n", "--limit", type=int, default=20, metavar="N", help="show N commits (default 20; 0 is all)"
    )
    parser.add_argument("-p", "--patch", action="store_true", help="show each change in full")
    parser.add_argument("--runs", action="store_true", help="show what this home's unattended runs said and moved")
    add_offline(parser)


def run(args: Namespace) -> Reply:
    if args.limit < 0:
        raise UsageError("--limit cannot be negative", hint="give 0 for all")
    if args.runs:
        if args.path or args.patch:
            raise UsageError("--runs takes no path and no --patch", hint=f"run {command('log', '--runs')}")
        return reply_for_log(args.home, args.limit)
    with as_if_joined(args.home) as session:
        if args.offline:
            return _log(session, args)  # A damaged cache is thrown away only where it can be fetched again.
        return session.healing(lambda: _log(session, args))


def _log(session: Session, args: Namespace) -> Reply:
    address = in_home(args.home, args.path)
    view, offline = latest(session, offline=args.offline)
    found = History(session, view, address).commits(offline=bool(offline))
    commits = list(islice(found, args.limit or None))
    blocks = offline_lines(offline)
    for logged_commit in commits:
        blocks.append(_heading(logged_commit))
        blocks += _patch(logged_commit, view) if args.patch else _summary(logged_commit, whole=bool(address))
    if commits:
        blocks += _way_back(commits)
    else:
        blocks.append(f"No changes to {address} in the repo." if address else "No changes in the repo.")
    return Reply({"commits": [logged_commit.data() for logged_commit in commits], "offline": bool(offline)}, blocks)


def _heading(logged_commit: LoggedCommit) -> Line:
    who = logged_commit.instance or f"{logged_commit.commit.author} (by hand)"
    return Line(f"{moment(logged_commit.commit.when)}  {logged_commit.commit.id[:_SHORT_ID]}  {who}", "heading")


def _summary(logged_commit: LoggedCommit, *, whole: bool) -> list[Block]:
    """A line for each skill, logged_commit, key or job. With `whole`, a line for each file, and none is left out."""
    actions: dict[str, set[str]] = {}
    for logged in logged_commit.changes:
        actions.setdefault(_title(logged, by_file=whole), set()).add(logged.change.action)
    lines: list[Block] = [f"  {sign_of(done)} {title}" for title, done in actions.items()]
    return lines if whole else shortened(lines, _MOST_LINES)


def _patch(logged_commit: LoggedCommit, view: View) -> list[Block]:
    blocks: list[Block] = []
    for logged in logged_commit.changes:
        change = logged.change
        blocks.append(f"  {sign_of({change.action})} {_title(logged, by_file=True)}")
        if not logged.unreadable:
            blocks += coloured(difference(change.place, change.unit, change.old, change.new, view.read_blob), "    ")
    return blocks


def _title(logged: LoggedChange, *, by_file: bool) -> str:
    change = logged.change
    title = change.label
    if change.unit:
        title = f"{change.path}: {change.label}"
    elif by_file:
        title = change.path
    if logged.unreadable:
        title += " (one version cannot be read)"
    if logged.saved_for:
        title += f" (saved for {logged.saved_for})"
    return title


def _way_back(commits: list[LoggedCommit]) -> list[Block]:
    """The command that takes back the newest change which replaced or removed something."""
    for logged_commit in commits:
        logged = next(filter(_can_be_restored, logged_commit.changes), None)
        if logged and logged_commit.commit.parents:
            at, only = logged_commit.commit.parents[0][:_SHORT_ID], address_of((logged.change.path, logged.change.unit))
            example = steps({"for example": command("restore", "--at", at, "--only", only)}, urgent=False)
            return ["", "To bring back an earlier version:", *example]
    return []


def _can_be_restored(logged: LoggedChange) -> bool:
    change, artifact = logged.change, logged.change.place.artifact
    if not change.old or logged.saved_for or logged.unreadable:
        return False
    return artifact.is_tree or change.unit not in artifact.document.bookkeeping
