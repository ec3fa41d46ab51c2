"""`summarize`: write a summary of each finished session."""

import argparse
import math
import os
from datetime import UTC
from pathlib import Path

from replicator.cli.formatting import duration
from replicator.cli.reply import Block, Line, Reply
from replicator.context.summarize import IDLE, Filters, Skipped, SummaryReport, SummaryRequest, summarize
from replicator.engine.revisions import period_of
from replicator.settings.fields import Duration
from replicator.settings.file import load_settings
from replicator.system.errors import DONE, FAILED, UsageError
from replicator.system.words import counted

EXAMPLES = """
  hermes-replicator summarize --out ~/notes/sessions
  hermes-replicator summarize --out . --since 2026-01-01 --platform telegram
"""
_LISTED = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", help="where to write (default: the home, if summaries.sync is set)")
    parser.add_argument("--since", metavar="WHEN", help="only sessions begun since this time or day (UTC)")
    parser.add_argument("--until", metavar="WHEN", help="only sessions begun up to this time or day (UTC)")
    parser.add_argument("--platform", action="append", default=[], help="only this platform; may be repeated")
    parser.add_argument("--model", action="append", default=[], help="only sessions run by this model or pattern")
    parser.add_argument(
        "--idle",
        type=duration,
        default=IDLE,
        metavar="TIME",
        help=f"an open session is finished after this much silence (default: {Duration(IDLE)})",
    )
    parser.add_argument("--no-model", action="store_true", help="only extract, even if summaries.endpoint is set")


def run(args: argparse.Namespace) -> Reply:
    settings = load_settings(args.home.require())
    out = Path(os.path.abspath(os.path.expanduser(args.out))) if args.out else None
    if out is None and not settings.summaries.sync:
        raise UsageError(
            "there is no folder to write to",
            hint=f"pass --out DIR, or set summaries.sync in {args.home.settings_file} to keep summaries in the repo",
        )
    if out and out.exists() and not out.is_dir():
        raise UsageError(f"{out} is not a folder", hint="give --out a folder, new or existing")
    request = SummaryRequest(out, _filters(args), use_model=not args.no_model, idle=args.idle)
    report = summarize(args.home, settings, request)
    written = [
        {"session_id": each.session_id, "file": f"digests/{each.file_name}", "model_written": each.model_written}
        for each in report.written
    ]
    data = {
        "folder": str(report.folder),
        "written": written,
        "skipped": {why.name.lower(): report.skipped[why] for why in Skipped},
        "warnings": report.warnings,
        "failure": report.failure.message if report.failure else None,
        "dry_run": args.dry_run,
    }
    return Reply(data, _blocks(report, args.dry_run, args.idle), FAILED if report.failure else DONE)


def _filters(args: argparse.Namespace) -> Filters:
    since = -math.inf if args.since is None else period_of(args.since, UTC).start
    until = math.inf if args.until is None else period_of(args.until, UTC).end
    if since > until:
        raise UsageError("--since is after --until")
    return Filters(since, until, [platform.lower() for platform in args.platform], args.model)


def _blocks(report: SummaryReport, dry_run: bool, idle: int) -> list[Block]:
    blocks: list[Block] = []
    if report.written:
        count = counted(len(report.written), "summary", "summaries")
        blocks.append(f"{'Would write' if dry_run else 'Wrote'} {count} to {report.folder}:")
        blocks += [f"  digests/{summary.file_name}" for summary in report.written[:_LISTED]]
        if len(report.written) > _LISTED:
            blocks.append(f"  and {len(report.written) - _LISTED:,} more")
        blocks.append(Line("No pattern finds names, places or private matters. Read before you publish.", "quiet"))
    elif not report.failure:
        blocks.append("No new finished sessions.")
    if counts := [f"{report.skipped[why]:,} {why}" for why in Skipped if report.skipped[why]]:
        blocks.append(f"Skipped {counted(report.skipped.total(), 'session')}: {', '.join(counts)}.")
    if report.skipped[Skipped.ACTIVE]:
        blocks.append(Line(f"An open session is summarized after {Duration(idle)} of silence (--idle).", "quiet"))
    blocks += [Line(f"warning: {warning}", "warning", urgent=True) for warning in report.warnings]
    if report.failure:
        lines = (f"error: {report.failure.message}", "Sessions not written wait for the next run.")
        blocks += [Line(text, "bad", urgent=True) for text in (*lines, f"hint: {report.failure.hint}")]
    return blocks
