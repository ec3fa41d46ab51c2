"""`export`: a zip for `hermes import`."""

import os
import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from replicator.cli.merge import reasons
from replicator.cli.reply import Block, Line, Reply
from replicator.export import export
from replicator.system.errors import DONE, NEEDS_PERSON, UNCHANGED, ReplicatorError
from replicator.system.words import counted

EXAMPLES = """
  hermes-replicator export agent.zip
  hermes-replicator export agent.zip --for-home /opt/data
"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("zip", metavar="ZIP", help="the file to write")
    parser.add_argument("--for-home", default="", metavar="DIR", help="the importing home's path (default: this one's)")
    parser.add_argument("--force", action="store_true", help="replace ZIP if it exists")


def run(args: Namespace) -> Reply:
    target = _checked(Path(os.path.abspath(os.path.expanduser(args.zip))), args.force)
    exported = export(args.home, target, root=args.for_home.rstrip("/\\"))
    verb = "Would write" if args.dry_run else "Wrote"
    blocks: list[Block] = [Line(f"{verb} {counted(len(exported.files), 'file')} to {target}.", "good")]
    blocks += reasons("left out", exported.left_out)
    blocks += [f"secrets to supply in {path}: {', '.join(keys)}" for path, keys in exported.secrets.items()]
    blocks += [f"hub skill to reinstall: hermes skills install {shlex.quote(name)}" for name in exported.hub_skills]
    if exported.jobs:
        blocks.append(f"{counted(exported.jobs, 'job')} will arrive disabled: hermes cron resume ID")
    blocks.append(f"To use it, on a machine whose files it may overwrite: hermes import {shlex.quote(target.name)}")
    data = {"zip": str(target), "dry_run": args.dry_run, **asdict(exported)}
    return Reply(data, blocks, NEEDS_PERSON if exported.left_out else DONE)


def _checked(target: Path, force: bool) -> Path:
    if target.is_dir():
        problem, hint = f"{target} is a folder", "name a file, such as agent.zip"
    elif not target.parent.is_dir():
        problem, hint = f"there is no folder {target.parent}", "create it, or name another place"
    elif os.path.lexists(target) and not force:
        problem, hint = f"{target} exists", "name another file, or replace it with --force"
    else:
        return target
    raise ReplicatorError(problem, hint=hint, state=UNCHANGED, kind="target")
