"""`doctor`: check the set-up, and name or apply the fixes."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from typing import Any

from replicator.cli.reply import Block, Line, Reply, Style
from replicator.doctor.checkup import examine, treat
from replicator.doctor.finding import Finding, Grade
from replicator.system.errors import DONE, NEEDS_PERSON
from replicator.system.words import counted

EXAMPLES = """
  hermes-replicator doctor
  hermes-replicator doctor --fix --dry-run
  hermes-replicator doctor --fix
"""

_STYLES: dict[Grade, Style] = {
    Grade.OK: "",
    Grade.WARNING: "warning",
    Grade.PROBLEM: "bad",
    Grade.FIXED: "good",
    Grade.SKIPPED: "quiet",
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--fix", action="store_true", help="apply the fixes that lose nothing")


def run(args: Namespace) -> Reply:
    # A fix counts only if a second look confirms it, so a dry run just names those that it would try.
    would_fix = args.fix and args.dry_run
    findings = treat(args.home) if args.fix and not would_fix else examine(args.home)
    grades = Counter(finding.grade for finding in findings)
    blocks = [line for finding in findings for line in _lines(finding, would_fix)]
    blocks += ["", _total(grades[Grade.PROBLEM], grades[Grade.WARNING])]
    return Reply({"findings": list(map(_data, findings))}, blocks, NEEDS_PERSON if grades[Grade.PROBLEM] else DONE)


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
