"""`log`: which instance changed what, and when."""

from argparse import ArgumentParser, Namespace
from functools import partial
from itertools import islice

from replicator.cli.formatting import add_offline, coloured, moment, offline_lines, shortened
from replicator.cli.reply import Block, Line, Reply
from replicator.cli.report_lines import sign_of, steps
from replicator.cli.review import review_lines
from replicator.cli.runs import reply_for_log
from replicator.engine.observe import latest
from replicator.engine.revisions import SHORT_ID, commit_before, is_revision, period_of
from replicator.engine.session import Session
from replicator.operations.join import as_if_joined
from replicator.repo.view import View
from replicator.steering.addresses import in_home
from replicator.steering.differences import difference
from replicator.steering.history import History, LoggedChange, LoggedCommit, history_of
from replicator.steering.net import is_shared_content
from replicator.steering.review import account_of, first_with_content, review
from replicator.system.errors import UsageError
from replicator.system.hints import command

EXAMPLES = """
  hermes-replicator log
  hermes-replicator log skills/research --patch
  hermes-replicator log 'config.yaml#display' -n 5
  hermes-replicator log --since 7d --net
  hermes-replicator log --runs
"""

_MOST_LINES = 12
_COMMITS = 20
_WEEK = "7d"
_YOUNG = (
    "The repo is younger than the period, so this starts after its first sync.\n"
    "What a later machine brought counts as added: taking that back deletes it."
)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", default="", metavar="PATH[#UNIT]", help="show only changes to this")
    parser.add_argument("-n", "--limit", type=int, metavar="N", help="show N commits (default 20; 0 is all)")
    parser.add_argument("--since", metavar="WHEN", help="show all after this time or commit, such as 7d")
    parser.add_argument("--net", action="store_true", help="review the net changes, by kind (default: of 7 days)")
    parser.add_argument("-p", "--patch", action="store_true", help="show each change in full")
    parser.add_argument("--runs", action="store_true", help="show what this home's unattended runs said and moved")
    add_offline(parser)


def run(args: Namespace) -> Reply:
    if args.limit is not None and args.limit < 0:
        raise UsageError("--limit cannot be negative", hint="give 0 for all")
    if args.net and args.limit is not None:
        raise UsageError("--net shows no commits, so it takes no --limit", hint="give --since, or a path")
    if args.limit is None:
        args.limit = 0 if args.since else _COMMITS
    if args.runs:
        if args.path or args.patch or args.since or args.net:
            raise UsageError(
                "--runs takes no path and no --patch, --since or --net", hint=f"run {command('log', '--runs')}"
            )
        return reply_for_log(args.home, args.limit)
    with as_if_joined(args.home) as session:
        look = partial(_review if args.net else _log, session, args)
        # A damaged cache is thrown away only where it can be fetched again.
        return look() if args.offline else session.healing(look)


def _review(session: Session, args: Namespace) -> Reply:
    view, offline = latest(session, offline=args.offline)
    history, since = partial(history_of, session.store, view.tip, offline=bool(offline)), args.since or _WEEK
    start, when = commit_before(history(), since), since if is_revision(since) else moment(period_of(since).start)
    is_young = start is None
    if is_young and (start := first_with_content(session, view, history())):
        when = moment(start.when)
    reviewed = review(session, view, start, in_home(args.home, args.path)) if start else []
    blocks = offline_lines(offline)
    if is_young and start:
        blocks.append(Line(_YOUNG, "warning", bool(reviewed)))
    blocks += review_lines(reviewed, when, view, patch=args.patch, for_chat=args.quiet)
    data = {"since": start.id if start else None, "changes": [each.data() for each in reviewed]}
    return Reply(data | {"account": account_of(reviewed), "offline": bool(offline)}, blocks)


def _log(session: Session, args: Namespace) -> Reply:
    address = in_home(args.home, args.path)
    view, offline = latest(session, offline=args.offline)
    start = (
        commit_before(history_of(session.store, view.tip, offline=bool(offline)), args.since) if args.since else None
    )
    found = History(session, view, address).commits(offline=bool(offline), until=start.id if start else "")
    commits = list(islice(found, args.limit or None))
    blocks = offline_lines(offline)
    for logged_commit in commits:
        blocks.append(_heading(logged_commit))
        blocks += _patch(logged_commit, view) if args.patch else _summary(logged_commit, whole=bool(address))
    if commits:
        blocks += _way_back(commits, address)
    else:
        what = f" to {address}" if address else ""
        blocks.append(f"No changes{what} in the repo{' in that time' if args.since else ''}.")
    return Reply({"commits": [logged_commit.data() for logged_commit in commits], "offline": bool(offline)}, blocks)


def _heading(logged_commit: LoggedCommit) -> Line:
    who = logged_commit.instance or f"{logged_commit.commit.author} (by hand)"
    return Line(f"{moment(logged_commit.commit.when)}  {logged_commit.commit.id[:SHORT_ID]}  {who}", "heading")


def _summary(logged_commit: LoggedCommit, *, whole: bool) -> list[Block]:
    """A line for each skill, entry, key or job. With `whole`, a line for each file, and none is left out."""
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


def _way_back(commits: list[LoggedCommit], address: str) -> list[Block]:
    """The command that previews taking back the newest change to the shared tree."""
    for logged_commit in commits:
        if logged_commit.commit.parents and any(map(_is_shared_content, logged_commit.changes)):
            only = ("--only", address) if address else ()
            preview = command("rollback", "--commit", logged_commit.commit.id[:SHORT_ID], *only, "--dry-run")
            return ["", "To take a commit back on every machine:", *steps({"preview": preview}, urgent=False)]
    return []


def _is_shared_content(logged: LoggedChange) -> bool:
    return not logged.saved_for and is_shared_content(logged.change)
