"""`digest`: write recent chat where every platform sees it."""

import argparse
import time
from collections import Counter
from typing import Any

from replicator.cli.reply import Block, Line, Reply, Table
from replicator.context.digest import DigestReport, Output, run_digest
from replicator.context.rendering import label
from replicator.context.session_check import PromptState, RecentSession, recent_sessions
from replicator.settings.file import load_settings
from replicator.system.errors import DONE, NEEDS_PERSON
from replicator.system.words import counted

EXAMPLES = """
  hermes-replicator digest
  hermes-replicator digest --agents-file ~/project/AGENTS.md
  hermes-replicator digest --check
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--agents-file", metavar="FILE", default="", help="the file that gets the block (default: the gateway's)"
    )
    parser.add_argument(
        "--check", action="store_true", help="write nothing; list recent sessions and whether each has the block"
    )


def run(args: argparse.Namespace) -> Reply:
    settings = load_settings(args.home.require()).digest
    if args.check:
        return _check_reply(recent_sessions(args.home, settings, time.time()))
    report = run_digest(args.home, settings, time.time(), args.agents_file)
    # A scheduler alerts on any failing exit code, so under --quiet a known problem is not raised again.
    alarming = report.problem and (report.problem in report.news or not args.quiet)
    return Reply(_data(report, args.dry_run), _blocks(report, args.dry_run), NEEDS_PERSON if alarming else DONE)


def _data(report: DigestReport, dry_run: bool) -> dict[str, Any]:
    outputs = {
        name: {
            "path": str(output.path) if output.path else None,
            "changed": output.changed,
            "turns": dict(Counter(map(label, output.turns))),
        }
        for name, output in (("file", report.file), ("block", report.block))
    }
    return {
        **outputs,
        "dry_run": dry_run,
        "left_out": report.left_out,
        "scanner": "hermes" if report.exact_scan else "cautious",
        "problem": report.problem or None,
        "warnings": report.warnings,
        "sharing_delayed": report.delay or None,
    }


def _blocks(report: DigestReport, dry_run: bool) -> list[Block]:
    blocks: list[Block] = [_output_line(report.file, dry_run)]
    if report.problem:
        blocks.append(Line(f"The block was not written: {report.problem}", "bad", report.problem in report.news))
    else:
        blocks.append(_output_line(report.block, dry_run))
    if report.recovered and not dry_run:
        blocks.append(Line("The digest's block can be written again.", "good", True))
    if report.left_out:
        why = "would block the file" if report.exact_scan else "was not found, and might block the file"
        blocks.append(
            Line(f"Left {counted(report.left_out, 'turn')} out of the block: Hermes' scanner {why}.", "quiet")
        )
    if report.delay:
        blocks.append(Line(f"Other machines' turns are as last seen: {report.delay}", "quiet"))
    return blocks + [Line(f"warning: {warning}", "warning", warning in report.news) for warning in report.warnings]


def _output_line(output: Output, dry_run: bool) -> str:
    verb = "Unchanged"
    if output.changed:
        verb = "Would write" if dry_run else "Wrote"
    platforms = ", ".join(sorted(set(map(label, output.turns))))
    content = f"{counted(len(output.turns), 'turn')} from {platforms}" if output.turns else "no turns"
    return f"{verb} {output.path}: {content}"


def _check_reply(sessions: list[RecentSession]) -> Reply:
    data = [
        {
            "session_id": seen.session,
            "platform": seen.platform,
            "user_id": seen.user or None,
            "chat_id": seen.chat or None,
            "open": seen.open,
            "last_active": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seen.last_active)),
            "has_block": seen.prompt is PromptState.BLOCK,
            "prompt": seen.prompt.name.lower(),
            "admission": seen.admission.name.lower(),
        }
        for seen in sessions
    ]
    columns = ("Session", "Platform", "User", "Chat", "Last active (UTC)", "Open", "Has the block", "In the digest")
    blocks: list[Block] = [Table(columns, list(map(_row, sessions))) if sessions else "No recent sessions."]
    if any(seen.open and seen.prompt is not PromptState.BLOCK for seen in sessions):
        blocks.append("An open session keeps the prompt that it started with. Send /new there, or use handoff.")
    return Reply({"sessions": data}, blocks)


def _row(seen: RecentSession) -> list[str]:
    when = time.strftime("%Y-%m-%d %H:%M", time.gmtime(seen.last_active))
    is_open = "yes" if seen.open else "no"
    return [seen.session, seen.platform, seen.user, seen.chat, when, is_open, seen.prompt, seen.admission]
