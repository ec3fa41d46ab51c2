"""`doctor`: check the set-up, and name or apply the fixes."""

import os
from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path
from typing import Any

from replicator.cli.reply import Block, Line, Reply, Style
from replicator.doctor.checkup import examine, treat
from replicator.doctor.finding import Finding, Grade
from replicator.doctor.history import Prepared, prepare_purge
from replicator.strategies.text.stand_ins import PURGED
from replicator.system.errors import DONE, NEEDS_PERSON
from replicator.system.hints import command
from replicator.system.words import counted, listed

EXAMPLES = """
  hermes-replicator doctor
  hermes-replicator doctor --fix --dry-run
  hermes-replicator doctor --fix
  hermes-replicator doctor --purge secrets.txt
"""

_STYLES: dict[Grade, Style] = {
    Grade.OK: "",
    Grade.WARNING: "warning",
    Grade.PROBLEM: "bad",
    Grade.FIXED: "good",
    Grade.SKIPPED: "quiet",
}


def configure(parser: ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--fix", action="store_true", help="apply the fixes that lose nothing")
    either.add_argument(
        "--purge", metavar="FILE", help="find each line of FILE in the repo's history, and print how to get it out"
    )


def run(args: Namespace) -> Reply:
    if args.purge is not None:
        return _purge_reply(prepare_purge(args.home, Path(os.path.expanduser(args.purge))), args.dry_run)
    # A fix counts only if a second look confirms it, so a dry run just names those that it would try.
    would_fix = args.fix and args.dry_run
    findings = treat(args.home) if args.fix and not would_fix else examine(args.home)
    grades = Counter(finding.grade for finding in findings)
    blocks = [line for finding in findings for line in _lines(finding, would_fix)]
    blocks += ["", _total(grades[Grade.PROBLEM], grades[Grade.WARNING])]
    return Reply({"findings": list(map(_data, findings))}, blocks, NEEDS_PERSON if grades[Grade.PROBLEM] else DONE)


def _purge_reply(prepared: Prepared, dry_run: bool) -> Reply:
    blocks: list[Block] = []
    for line, *places in prepared.sightings:
        labels = ("at the tip", "in history", "on this machine")
        found = [f"  {label}: {listed(paths, 5)}" for label, paths in zip(labels, places, strict=True) if paths]
        blocks += [f"line {line}:", *found] if found else [f"line {line}: nowhere in the repo or in .replicator/"]
    if any(each.at_tip for each in prepared.sightings):
        blocks.append(Line(f"Best take it out in the home first, and sync. Otherwise it becomes {PURGED}.", "warning"))
    if prepared.rules:
        blocks.append(
            'To keep a chat, a bank or an unsent edit from bringing it back, add LEAKED_SECRET="..." to .env.'
        )
        verb = "Would write" if dry_run else "Wrote"
        blocks += [f"{verb} {prepared.rules}. Nothing is purged yet. In that folder, run:", *prepared.steps]
    elif any(each.here for each in prepared.sightings):
        blocks.append(f"To discard this machine's undo data and logs: {command('init', '--rejoin', '--purged')}")
    data = {
        "texts": [each._asdict() for each in prepared.sightings],
        "rules": prepared.rules and str(prepared.rules),
        "steps": prepared.steps,
        "dry_run": dry_run,
    }
    return Reply(data, blocks)


def _total(problems: int, warnings: int) -> Line:
    if not (problems or warnings):
        return Line("All is well.", "good")
    return Line(f"{counted(problems, 'problem')}, {counted(warnings, 'warning')}.", "heading")


def _lines(finding: Finding, would_fix: bool) -> list[Block]:
    # What was fixed stays urgent: a secret that has left the tip must still be rotated.
    urgent = finding.grade in (Grade.PROBLEM, Grade.FIXED)
    fix = f"fix: {finding.fix}" if finding.fix else ""
    if would_fix and finding.repair:
        fix = "would be fixed"
    return [
        Line(f"{finding.grade:<8} {finding.check:<9} {finding.message}", _STYLES[finding.grade], urgent),
        *(Line(f"    {text}", "", urgent) for text in (*finding.details, fix) if text),
    ]


def _data(finding: Finding) -> dict[str, Any]:
    return {
        "check": finding.check,
        "grade": finding.grade.value,
        "message": finding.message,
        "details": list(finding.details),
        "fix": finding.fix or None,
        "fixable": finding.repair is not None,
        **finding.data,
    }
