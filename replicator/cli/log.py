"""`log`: which instance changed what, and when."""

from argparse import ArgumentParser, Namespace
from itertools import islice

from replicator.cli.formatting import add_offline, coloured, moment, offline_lines, shortened
from replicator.cli.reply import Block, Line, Reply
from replicator.cli.report_lines import SIGNS, steps
from replicator.engine.observe import latest
from replicator.operations.join import as_if_joined
from replicator.plan.notes import address_of
from replicator.repo.view import View
from replicator.steering.addresses import in_home
from replicator.steering.differences import difference
from replicator.steering.history import Entry, Event, History
from replicator.system.errors import UsageError
from replicator.system.hints import command

EXAMPLES = """
  hermes-replicator log
  hermes-replicator log skills/research --patch
  hermes-replicator log 'config.yaml#display' -n 5
"""

_MOST_LINES = 12
_SHORT_ID = 10


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", default="", metavar="PATH[#UNIT]", help="show only changes to this")
    parser.add_argument(
        "-n", "--limit", type=int, default=20, metavar="N", help="show N commits (default 20; 0 is all)"
    )
    parser.add_argument("-p", "--patch", action="store_true", help="show each change in full")
    add_offline(parser)


def run(args: Namespace) -> Reply:
    if args.limit < 0:
        raise UsageError("--limit cannot be negative", hint="give 0 for all")
    address = in_home(args.home, args.path)
    with as_if_joined(args.home) as session:

        def reply() -> Reply:
            view, offline = latest(session, offline=args.offline)
            found = History(session, view, address).entries(offline=bool(offline))
            entries = list(islice(found, args.limit or None))
            blocks = offline_lines(offline)
            for entry in entries:
                blocks += [_heading(entry), *(_patch(entry, view) if args.patch else _summary(entry, bool(address)))]
            blocks += (
                _way_back(entries) if entries else [f"No changes{f' to {address}' if address else ''} in the repo."]
            )
            return Reply({"commits": [entry.data() for entry in entries], "offline": bool(offline)}, blocks)

        return reply() if args.offline else session.healing(reply)


def _heading(entry: Entry) -> Line:
    who = entry.instance or f"{entry.commit.author} (by hand)"
    return Line(f"{moment(entry.commit.when)}  {entry.commit.id[:_SHORT_ID]}  {who}", "heading")


def _summary(entry: Entry, whole: bool) -> list[Block]:
    actions: dict[str, set[str]] = {}
    for event in entry.events:
        actions.setdefault(_title(event, by_file=whole), set()).add(event.change.action)
    lines: list[Block] = [
        f"  {SIGNS[did.pop() if len(did) == 1 else 'update']} {title}" for title, did in actions.items()
    ]
    return lines if whole else shortened(lines, _MOST_LINES)


def _patch(entry: Entry, view: View) -> list[Block]:
    blocks: list[Block] = []
    for event in entry.events:
        change = event.change
        blocks.append(f"  {SIGNS[change.action]} {_title(event, by_file=True)}")
        if not event.unreadable:
            blocks += coloured(difference(change.place, change.unit, change.old, change.new, view.read_blob), "    ")
    return blocks


def _title(event: Event, *, by_file: bool) -> str:
    change = event.change
    name = f"{change.path}: {change.label}" if change.unit else change.path if by_file else change.label
    remark = " (one version cannot be read)" if event.unreadable else ""
    return name + remark + (f" (saved for {event.saved_for})" if event.saved_for else "")


def _way_back(entries: list[Entry]) -> list[Block]:
    """The command for the newest change that replaced or removed something."""
    for entry in entries:
        for change, saved_for, unreadable in entry.events:
            if (
                change.old
                and entry.commit.parents
                and not (saved_for or unreadable or change.unit == "_config_version")
            ):
                at, only = entry.commit.parents[0][:_SHORT_ID], address_of((change.path, change.unit))
                return [
                    "",
                    "To bring back an earlier version:",
                    *steps({"for example": command("restore", "--at", at, "--only", only)}, urgent=False),
                ]
    return []
