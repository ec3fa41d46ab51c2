"""`autocommit`: commit and push AGENTS.md alone. Success and no change both print nothing."""

import argparse
import os
from pathlib import Path

from replicator.cli.reply import Line, Reply
from replicator.settings.file import load_settings
from replicator.system.errors import DONE, NEEDS_PERSON, UsageError
from replicator.unattended.pause import paused
from replicator.worktree.autocommit import FILE, AutocommitResult, in_home, in_work_tree

EXAMPLES = """
  hermes-replicator autocommit
  hermes-replicator autocommit --repo ~/project --without-block
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--repo", metavar="DIR", help="your own work tree (default: the home and the backup repo)")
    parser.add_argument(
        "--without-block", action="store_true", help="with --repo: leave out the digest block and its chat excerpts"
    )


def run(args: argparse.Namespace) -> Reply:
    outcome = _autocommit(args)
    problem = outcome.problem
    data = {
        "committed": outcome.committed,
        "pushed": outcome.pushed,
        "skipped": outcome.skipped or None,
        "problem": problem and {"kind": problem.kind, "message": problem.message, "hint": problem.hint},
        "dry_run": args.dry_run,
    }
    # A scheduler alerts on any output or failing exit code, so under --quiet a known problem is not raised again.
    if problem and not (outcome.repeated and args.quiet):
        lines = [
            Line(f"warning: {problem.message}", "warning", urgent=True),
            Line(f"hint: {problem.hint}", urgent=True),
        ]
        return Reply(data, lines, NEEDS_PERSON if outcome.needs_person else DONE)
    if outcome.recovered and args.quiet and not args.dry_run:
        return Reply(data, [Line(f"The autocommit of {FILE} works again.", "good", urgent=True)])
    return Reply(data, [_preview(outcome)] if args.dry_run else [])


def _autocommit(args: argparse.Namespace) -> AutocommitResult:
    if args.repo is None:
        if paused(args.home):
            return AutocommitResult(skipped="a deploy is under way")
        return in_home(args.home)
    if not args.repo:
        raise UsageError("--repo is empty", hint="name a work tree, or leave the option out")
    folder = Path(os.path.abspath(os.path.expanduser(args.repo)))
    return in_work_tree(folder, load_settings(args.home).network, without_block=args.without_block)


def _preview(outcome: AutocommitResult) -> str:
    if outcome.skipped:
        return f"Would leave the repo alone: {outcome.skipped}."
    steps = []
    if outcome.committed:
        steps.append("commit")
    if outcome.pushed:
        steps.append("push")
    return f"Would {' and '.join(steps)} {FILE}." if steps else f"{FILE} has not changed."
