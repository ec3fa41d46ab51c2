"""`checkout`: a work tree equal to the remote's tip."""

import argparse
import os
from pathlib import Path

from replicator.cli.reply import Block, Line, Reply
from replicator.engine.session import not_joined
from replicator.settings.file import load_settings
from replicator.system.errors import UsageError
from replicator.system.words import counted
from replicator.worktree.checkout import checkout, has_origin

EXAMPLES = """
  hermes-replicator checkout ~/agent-repo
  hermes-replicator checkout ~/agent-repo --dry-run
"""

_MOST_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a new or empty folder, or an earlier checkout, which is reset")


def run(args: argparse.Namespace) -> Reply:
    if not args.folder:
        raise UsageError("DIR is empty", hint="name a new or empty folder")
    settings = load_settings(args.home.require())
    if not settings.remote:
        raise not_joined(args.home)
    folder = Path(os.path.realpath(os.path.expanduser(args.folder)))
    commit, files, (written, removed) = checkout(args.home, settings, folder)
    verb, state = ("Would remove", "would be") if args.dry_run else ("Removed", "is")
    blocks: list[Block] = [Line(f"{verb} {path}", "removed") for path in removed[:_MOST_SHOWN]]
    blocks.append(
        f"{folder} {state} at {commit[:10]} of {settings.branch}: "
        f"{counted(files, 'file')}, {len(written):,} written, {len(removed):,} removed."
    )
    if settings.encryption:
        blocks.append("Its files and history are decrypted. Keep it private, and push it to no host.")
    if not has_origin(settings):
        blocks.append("It has no git remote: make changes in a home.")
    data = {"folder": str(folder), "commit": commit, "files": files, "written": written, "removed": removed}
    return Reply(data | {"dry_run": args.dry_run}, blocks)
