"""`banks snapshot`, `banks restore` and `banks consolidate`."""

import argparse
import time

from replicator.banks import commands
from replicator.banks.due import consolidation_due
from replicator.banks.report import BankOutcome, BanksReport, Result
from replicator.banks.server import uses_hindsight
from replicator.cli.reply import Block, Line, Reply
from replicator.settings.file import load_settings
from replicator.settings.schema import Settings
from replicator.system.errors import FAILED, UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import see_help
from replicator.system.words import counted

EXAMPLES = """
  hermes-replicator banks snapshot
  hermes-replicator banks restore hermes --at 2026-03-01
  hermes-replicator banks consolidate --if-due --quiet
"""

_LOCK_WAIT = 60
_OPTIONS = {
    "allow_deletes": ("--allow-deletes", "snapshot"),
    "at": ("--at", "restore"),
    "source": ("--from", "restore"),
    "wait": ("--wait", "restore"),
    "if_due": ("--if-due", "consolidate"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=("snapshot", "restore", "consolidate"))
    parser.add_argument("bank", nargs="?", metavar="BANK", help="one bank (default: all but `default`)")
    parser.add_argument("--allow-deletes", action="store_true", help="snapshot: drop whatever the server lacks")
    parser.add_argument("--at", metavar="REV|DATE", help="restore: the snapshot as it was then")
    parser.add_argument("--from", dest="source", metavar="INSTANCE", help="restore: another instance's snapshot")
    parser.add_argument("--wait", action="store_true", help="restore: give the server time to start")
    parser.add_argument(
        "--if-due", action="store_true", help="consolidate: only once a day, after banks.consolidate_at"
    )


def run(args: argparse.Namespace) -> Reply:
    for name, (flag, action) in _OPTIONS.items():
        if getattr(args, name) and args.action != action:
            raise UsageError(f"{flag} belongs to banks {action}", hint=see_help("banks"))
    settings, now = load_settings(args.home.require()), time.time()
    if args.if_due and not consolidation_due(args.home, settings.banks, now):
        return Reply({**BanksReport.of().data(), "snapshot": None}, ["No consolidation is due."])
    if not uses_hindsight(args.home, settings.banks):
        return _without_server(args, settings)
    if args.action == "consolidate":
        return _consolidate(args, settings, now)
    # Imported here, so that the frequent `consolidate --if-due` ends without loading the engine.
    from replicator.engine.session import Session

    with Session(args.home, wait=_LOCK_WAIT, dry_run=args.dry_run) as session:
        if args.action == "snapshot":
            report = commands.snapshot(session, now, bank=args.bank, allow_deletes=args.allow_deletes)
        else:
            report = commands.restore(session, bank=args.bank, at=args.at, wait=args.wait, source=args.source)
    return Reply(report.data(), lines(report) or [f"There is no bank to {args.action}."], report.code)


def lines(report: BanksReport) -> list[Block]:
    """A report for people. Only failures and held units are urgent."""
    blocks: list[Block] = []
    for outcome in report.outcomes:
        if outcome.result is not Result.FAILED:
            blocks.append(_headline(outcome, report.dry_run))
        blocks += (Line(f"  {note}", "quiet") for note in outcome.notes)
    blocks += (Line(f"note: {note}", "warning") for note in report.notes)
    blocks += (Line(f"held: {reason}", "warning", urgent=True) for reason in report.held)
    blocks += (Line(f"failed: {reason}", "bad", urgent=True) for reason in report.failed)
    return blocks


def _headline(outcome: BankOutcome, dry_run: bool) -> Line:
    changed = outcome.result not in (Result.UNCHANGED, Result.ABSENT)
    result = f"would be {outcome.result}" if dry_run and changed else outcome.result
    text = f"bank {outcome.bank}: {result}"
    if outcome.documents or outcome.facts:
        text += f", {counted(outcome.facts, 'fact')}"
        if outcome.documents:
            text += f" in {counted(outcome.documents, 'document')}"
        if outcome.observations:
            text += f", {counted(outcome.observations, 'observation')}"
    if outcome.folder:
        text += f" ({outcome.folder})"
    return Line(text, "good" if changed else "")


def _consolidate(args: argparse.Namespace, settings: Settings, now: float) -> Reply:
    summaries, saved = commands.consolidate(args.home, settings, now, bank=args.bank)
    blocks = [*lines(summaries), *lines(saved)] or ["There is no bank to consolidate."]
    code = FAILED if summaries.failed else saved.code
    return Reply({**summaries.data(), "snapshot": saved.data()}, blocks, code)


def _without_server(args: argparse.Namespace, settings: Settings) -> Reply:
    """Without a server there is nothing to save, which is no failure. A restore, or a bank asked for by name, fails."""
    why, hint = commands.NO_SERVER, commands.HOW_TO_NAME
    if not settings.banks.enabled:
        why, hint = "banks are switched off", "set banks.enabled to true in the settings"
    if args.action == "restore" or args.bank:
        raise ReplicatorError(why, hint=hint, state=UNCHANGED, kind="no-server")
    report = BanksReport.of(notes=(f"{why}, so nothing was done; {hint}",))
    return Reply(report.data(), lines(report))
