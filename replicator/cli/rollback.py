"""`rollback`: take changes back, on every machine."""

from argparse import ArgumentParser, Namespace

from replicator.cli import report_lines
from replicator.cli.formatting import shortened
from replicator.cli.reply import Block, Line, Reply
from replicator.cli.report_lines import explained, named, steps
from replicator.engine.revisions import SHORT_ID
from replicator.steering.rollback import RolledBack, rollback
from replicator.strategies.model import Standing
from replicator.system.errors import DONE, NEEDS_PERSON
from replicator.system.hints import command
from replicator.system.words import listed

EXAMPLES = """
  hermes-replicator rollback --to yesterday --dry-run
  hermes-replicator rollback --to '2 hours ago' --only memories/USER.md
  hermes-replicator rollback --commit 4f2a9c1e07
"""

_MOST = 10


def configure(parser: ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--to", default="", metavar="WHEN", help="go back to this time or commit; additions go too")
    what.add_argument("--commit", default="", metavar="ID", help="take back this commit, and keep what came later")
    parser.add_argument("--only", action="append", default=[], metavar="PATH[#UNIT]", help="leave all else as it is")


def run(args: Namespace) -> Reply:
    done = rollback(args.home, to=args.to, commit=args.commit, only=args.only, dry_run=args.dry_run)
    here = done.report.but(notes=[note for note in done.report.notes if note not in done.left])
    blocks = [*here.messages, *_account(done), *_left(done), *report_lines.problems(here)]
    blocks += [*report_lines.notices(here.standing(Standing.AGREED)), *report_lines.waiting(here), *_kept_here(done)]
    blocks += report_lines.hermes_needs(here)
    return Reply(done.data(), blocks, NEEDS_PERSON if done.report.needs_person else DONE)


def _account(done: RolledBack) -> list[Block]:
    report = done.report.but(changes=done.report.going("out"))
    if not report.changes:
        return ["Nothing was rolled back." if done.left else "There is nothing to roll back in what the fleet shares."]
    lines = report_lines.changes(report, directions=False)
    if report.dry_run:
        return [Line("Would roll back, on every machine:", "heading"), *lines]
    blocks = [Line("Rolled back:", "good"), *lines, "The other machines follow at their next sync."]
    if report.commit:
        blocks += steps({"to take this back": command("rollback", "--commit", report.commit[:SHORT_ID])}, urgent=False)
    return blocks


def _left(done: RolledBack) -> list[Block]:
    blocks: list[Block] = []
    for note in done.left:
        is_conflict = note.standing is Standing.CONFLICT
        title = "conflict, the later version stays" if is_conflict else "not rolled back"
        blocks.append(Line(explained(f"{title}: {named(note)}", note.reason), "warning", True))
        ways = {"see its changes": command("log", note.path, "--patch")}
        if is_conflict:
            going_back = command("rollback", "--to", done.before[:SHORT_ID], "--only", note.address)
            ways["to preview dropping the later ones too"] = f"{going_back} --dry-run"
        blocks += steps(ways)
    return blocks


def _kept_here(done: RolledBack) -> list[Block]:
    """What this home still has, although a person may have expected it to go back."""
    report, blocks = done.report, list[Block]()
    rolled_back = {(change.path, change.unit) for change in report.going("out")}
    apart = (note for note in report.notes if note.standing.saved and not note.standing.needs_person)
    if kept := [named(note) for note in apart if note.key in rolled_back]:
        blocks.append(Line(explained("this machine keeps its own version of", listed(kept, _MOST)), "warning", True))
    if done.unsent:
        lines = report_lines.changes(report.but(changes=done.unsent), directions=False)
        blocks.append(Line("This machine has edits that were never sent, and they stay:", "warning", True))
        blocks += shortened([Line(str(line), "", True) for line in lines], _MOST)
        blocks += steps({"to roll them back too, first": command("sync")})
    if done.own:
        blocks.append(Line(explained("this machine's own values stay in", listed(done.own, _MOST)), "quiet"))
    return blocks
