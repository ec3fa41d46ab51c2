"""`resolve`: settle a conflict, take or share an own value, or call off a held deletion."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from replicator.cli import report_lines
from replicator.cli.conflicts import conflict_heading, conflict_steps
from replicator.cli.formatting import shortened
from replicator.cli.reply import Block, Line, Reply
from replicator.engine.report import Report
from replicator.steering import own, resolve
from replicator.steering.addresses import in_home, titled
from replicator.steering.carry_out import ChoiceResult, Resolved
from replicator.system.errors import DONE, NEEDS_PERSON, ReplicatorError, UsageError
from replicator.system.hints import command

EXAMPLES = """
  hermes-replicator resolve SOUL.md --own
  hermes-replicator resolve skills/research --take local
  hermes-replicator resolve skills/research --edit
  hermes-replicator resolve 'config.yaml#display.skin' --take server
  hermes-replicator resolve hooks/notify --take laptop
  hermes-replicator resolve skills --keep
  hermes-replicator resolve 'memories/MEMORY.md#This machine' --own
"""

_MOST = 20


def configure(parser: ArgumentParser) -> None:
    # argparse would put all the ways on one line, whatever the width.
    ways = "(--take SIDE | --edit | --file FILE | --keep | --own) [OPTIONS]"
    parser.usage = f"%(prog)s (PATH[#UNIT]... | --all)\n         {ways}"
    parser.add_argument("paths", nargs="*", metavar="PATH[#UNIT]", help="a file, a folder, or a key, job or entry")
    parser.add_argument("--all", action="store_true", help="every open conflict, or with --keep every held deletion")
    how = parser.add_mutually_exclusive_group(required=True)
    how.add_argument(
        "--take", metavar="SIDE", help="local (this machine's), remote (the repo's), or an instance's name"
    )
    how.add_argument("--edit", action="store_true", help="write the result in $EDITOR, on a copy")
    how.add_argument("--file", type=Path, help="take the result from this file")
    how.add_argument("--keep", action="store_true", help="put back what a deletion held as a wipe would remove")
    how.add_argument("--own", action="store_true", help="keep each machine's version for good")


def run(args: Namespace) -> Reply:
    addresses = [in_home(args.home, path) for path in args.paths]
    if bool(addresses) == args.all:
        raise UsageError("give either a path or --all", hint=f"see what is open: {command('conflicts')}")
    if args.file and len(addresses) != 1:
        raise UsageError("--file settles one unit", hint="give one PATH[#UNIT]")
    try:
        return _reply(_resolved(args, addresses))
    except ReplicatorError as error:
        if error.kind == "receive-only" and args.take is not None:
            error.hint = f"see what can be chosen here: {command('status')}"
        raise


def _resolved(args: Namespace, addresses: list[str]) -> Resolved:
    if args.file:
        return resolve.take_file(args.home, addresses[0], args.file, dry_run=args.dry_run)
    if args.take is not None:
        return resolve.take(args.home, addresses, args.take, dry_run=args.dry_run)
    if args.own:
        return own.mark(args.home, addresses, dry_run=args.dry_run)
    if args.edit:
        return resolve.edit(args.home, addresses, dry_run=args.dry_run)
    return resolve.keep(args.home, addresses, dry_run=args.dry_run)


def _reply(resolved: Resolved) -> Reply:
    report = resolved.report
    done = [result for result in resolved.results if not result.refused]
    refused = [result for result in resolved.results if result.refused]
    blocks: list[Block] = [*report.messages, *(_kept_lines if resolved.kept else _done_lines)(done, report)]
    blocks += [*_sharing_notices(report), *_refusals(refused, report), *report_lines.problems(report)]
    for conflict in resolved.still_open:
        blocks += [conflict_heading(conflict), *conflict_steps(conflict)]
    blocks += report_lines.hermes_needs(report)
    unsettled = refused or resolved.still_open or report.needs_person
    return Reply(resolved.data(), blocks or ["There is nothing to resolve."], NEEDS_PERSON if unsettled else DONE)


def _done_lines(done: list[ChoiceResult], report: Report) -> list[Block]:
    blocks = shortened([_done(result, report.dry_run) for result in done], _MOST)
    if report.account:
        blocks.append(f"would move {report.account}" if report.dry_run else report.account)
    told = {name for result in done for name in result.told}
    return blocks + [f"{name} follows at its next sync, unless it has edited its side since." for name in sorted(told)]


def _kept_lines(done: list[ChoiceResult], report: Report) -> list[Block]:
    verb = "would be own" if report.dry_run else "own from now on"
    blocks = shortened([Line(f"{verb}: {_title(result)}", "good") for result in done], _MOST)
    blocks.append("This machine keeps its version, and the others theirs, until you --take a side.")
    told = {name for result in done for name in result.told}
    return blocks + [f"The conflict on {name} ends at its next sync." for name in sorted(told)]


def _sharing_notices(report: Report) -> list[str]:
    sent = (change.place.artifact for change in report.going("out"))
    notices = dict.fromkeys(artifact.document.sharing_notice for artifact in sent if not artifact.is_tree)
    return [notice for notice in notices if notice]


def _refusals(refused: list[ChoiceResult], report: Report) -> list[Line]:
    """Without the units that are held or in conflict, which get lines of their own."""
    held = {(note.path, note.unit) for note in report.notes if note.standing.needs_person}
    unexplained = (result for result in refused if result.key not in held)
    return [Line(f"not resolved: {_title(result)}: {result.refused}", "warning", True) for result in unexplained]


def _done(result: ChoiceResult, dry_run: bool) -> Line:
    if result.shared:
        verb = "would resolve and share" if dry_run else "resolved and shared"
    else:
        verb = "would resolve" if dry_run else "resolved"
    return Line(f"{verb}: {_title(result)}", "good")


def _title(result: ChoiceResult) -> str:
    return titled(result.key, result.label)
