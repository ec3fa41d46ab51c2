"""`doctor`: check the set-up, and name or apply the fixes."""

from argparse import ArgumentParser, Namespace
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
    findings = treat(args.home) if args.fix and not args.dry_run else examine(args.home)
    problems, warnings = (sum(each.grade is grade for each in findings) for grade in (Grade.PROBLEM, Grade.WARNING))
    blocks = [line for finding in findings for line in _lines(finding, args.fix and args.dry_run)]
    total = f"{counted(problems, 'problem')}, {counted(warnings, 'warning')}."
    blocks += ["", Line(total, "heading") if problems or warnings else Line("All is well.", "good")]
    return Reply({"findings": [_data(each) for each in findings]}, blocks, NEEDS_PERSON if problems else DONE)


def _lines(finding: Finding, previewing: bool) -> list[Block]:
    # What was fixed stays urgent: a secret that has left the tip must still be rotated.
    urgent = finding.grade in (Grade.PROBLEM, Grade.FIXED)
    fix = "would be fixed" if previewing and finding.repair else finding.fix and f"fix: {finding.fix}"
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
    }
