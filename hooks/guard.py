"""`guard`: a git hook that rejects state.db, credentials and secrets from any writer."""

import argparse
import os
import sys
from pathlib import Path

from replicator.cli.reply import Line, Reply
from replicator.repo.judge import Offence
from replicator.repo.records import MARKER
from replicator.system.console import is_terminal
from replicator.system.errors import FAILED, UsageError
from replicator.system.hints import see_help
from replicator.system.words import counted
from replicator.worktree import hookfile
from replicator.worktree.guard import Rejected, check_push, check_staged
from replicator.worktree.repo import Repo

EXAMPLES = """
  hermes-replicator guard install --repo /srv/git/agent.git
  hermes-replicator guard install --chain
  hermes-replicator guard pre-commit
"""

_MOST_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=("install", "remove", *hookfile.HOOKS),
        default="pre-commit",
        help="pre-commit (the default) checks what is staged; pre-receive checks a push",
    )
    parser.add_argument("--repo", metavar="DIR", help="the repo (default: the current folder's)")
    parser.add_argument(
        "--hook", choices=hookfile.HOOKS, help="install, remove: which (default: pre-receive in a bare repo)"
    )
    parser.add_argument("--chain", action="store_true", help="install: keep a hook that is there, and run it first")


def run(args: argparse.Namespace) -> Reply:
    checking = args.action in hookfile.HOOKS
    if (args.hook and checking) or (args.chain and args.action != "install"):
        raise UsageError("--hook and --chain belong to guard install", hint=see_help("guard"))
    repo = Repo(Path(os.path.expanduser(args.repo or ".")).absolute(), in_hook=checking)
    if args.action == "pre-receive":
        if is_terminal(sys.stdin):
            raise UsageError("guard pre-receive reads a push from git", hint="set it up with guard install")
        return _verdict(check_push(repo, os.fsdecode(sys.stdin.buffer.read())), "push")
    if args.action == "pre-commit":
        if repo.top is None:
            raise UsageError(f"nothing can be staged in {repo.folder}", hint="guard its pushes with guard install")
        return _verdict(check_staged(repo), "commit")
    return _install_or_remove(repo, args)


def _install_or_remove(repo: Repo, args: argparse.Namespace) -> Reply:
    name = args.hook or ("pre-commit" if repo.top else "pre-receive")
    if args.action == "install":
        hook = hookfile.install(repo, name, chain=args.chain)
        unchanged, would, did = "Already installed:", "Would install", "Installed"
        about_earlier = f"The earlier hook runs first, as {hook.kept}"
    else:
        hook = hookfile.remove(repo, name)
        unchanged, would, did = "There is no guard at", "Would remove", "Removed"
        about_earlier = "The earlier hook takes its place."
    verb = would if args.dry_run else did
    lines = [f"{verb if hook.changed else unchanged} {hook.path}"]
    if hook.kept:
        lines.append(about_earlier)
    data = {"hook": str(hook.path), "changed": hook.changed, "chained": bool(hook.kept), "dry_run": args.dry_run}
    return Reply(data, lines)


def _verdict(rejected: list[Rejected], what: str) -> Reply:
    data = {"rejected": [_as_data(each) for each in rejected]}
    if not rejected:
        return Reply(data)
    lines = [f"hermes-replicator guard rejects this {what}:", *map(_described, rejected[:_MOST_SHOWN])]
    if len(rejected) > _MOST_SHOWN:
        lines.append(f"  and {counted(len(rejected) - _MOST_SHOWN, 'other')}")
    if what == "push":
        lines.append("hint: rewrite the commits named above; a later commit that removes a file leaves it in history")
    else:
        lines.append("hint: edit the file and stage it again, or leave it out with: git reset -- PATH")
    if any(r.offence.fingerprint for r in rejected):
        lines.append(f'hint: for what is no secret, add its fingerprint to the list "allowed" in {MARKER}')
    return Reply(data, [Line(line, urgent=True) for line in lines], FAILED)


def _as_data(rejected: Rejected) -> dict[str, object]:
    path, commit, offence = rejected
    what, line = _what_and_line(offence)
    return {"path": path, "commit": commit or None, "what": what, "line": line, "fingerprint": offence.fingerprint}


def _described(rejected: Rejected) -> str:
    where, commit, offence = rejected
    what, line = _what_and_line(offence)
    if line:
        where += f":{line}"
    if commit:
        where += f" in {commit[:10]}"
    if offence.fingerprint:
        what += f" (fingerprint {offence.fingerprint})"
    return f"  {where}: {what}"


def _what_and_line(offence: Offence) -> tuple[str, int]:
    if offence.in_name and offence.fingerprint:
        return f"{offence.what} in its name", 0
    return offence.what, offence.line
