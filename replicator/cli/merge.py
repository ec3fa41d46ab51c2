"""`merge`: add what is missing, and change nothing else."""

from argparse import ArgumentParser, Namespace

from replicator.cli.reply import Block, Line, Reply
from replicator.cli.report_lines import account, reply_for
from replicator.operations.merge import LeftOut, merge_source
from replicator.operations.sync import sync
from replicator.plan.request import Request
from replicator.sources.source import Source
from replicator.strategies.model import Mode
from replicator.system.errors import DONE, NEEDS_PERSON, UsageError
from replicator.system.hints import command
from replicator.system.words import counted, listed

EXAMPLES = """
  hermes-replicator merge
  hermes-replicator merge ~/hermes-backup.zip --dry-run
  hermes-replicator merge /mnt/old-laptop/.hermes
  hermes-replicator merge https://example.com/friend/agent.git --subdir hermes
"""
_SHOWN = 20


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("source", nargs="?", metavar="SOURCE", help="a repo, folder or archive (default: the remote)")
    parser.add_argument("--branch", metavar="B", help="the source repo's branch (default: main, else master)")
    parser.add_argument("--subdir", metavar="D", help="the home's folder in the source (default: where it is found)")


def run(args: Namespace) -> Reply:
    if args.source is None:
        return _from_remote(args)
    merged = merge_source(args.home, Source(args.source, args.branch, args.subdir), dry_run=args.dry_run)
    blocks: list[Block] = [*account(merged.report)]
    if merged.kept:
        skills = counted(len(merged.kept), "skill")
        blocks.append(f"Kept the local version of {skills}: {listed(merged.kept)}")
    for path, left_out in merged.settings.items():
        blocks += _settings(path, left_out)
    if merged.own:
        names = listed(merged.own, _SHOWN)
        blocks.append(f"These belong to one machine and were left out; copy by hand those that you want: {names}")
    if merged.excluded:
        blocks.append(Line(f"Never merged: {listed(merged.excluded)}", "quiet"))
    blocks += reasons("not merged", merged.refused)
    if merged.report.changes and not args.dry_run:
        blocks.append(Line(f"To take it back: {command('undo')}", "quiet"))
    data = {**merged.report.data(), "refused": merged.refused, "kept": merged.kept, "excluded": merged.excluded}
    data["settings_left_out"] = {path: left_out._asdict() for path, left_out in merged.settings.items()}
    data["own_left_out"] = merged.own
    return Reply(data, blocks, NEEDS_PERSON if merged.refused else DONE)


def _settings(path: str, left_out: LeftOut) -> list[Block]:
    kinds = {
        "they belong to one machine": left_out.own,
        "they are secrets": left_out.secret,
        "this home has its own value": left_out.differing,
    }
    lines = [f"  {why}: {listed(keys, _SHOWN)}" for why, keys in kinds.items() if keys]
    return [f"Settings of {path} that were left out; copy by hand those that you want:", *lines]


def reasons(outcome: str, by_path: dict[str, str]) -> list[Block]:
    """A warning for each path that was left out, up to a limit."""
    lines = [f"{outcome}: {path}: {reason}" for path, reason in by_path.items()]
    if len(lines) > _SHOWN:
        lines[_SHOWN:] = [f"{outcome}: {len(lines) - _SHOWN:,} more (see --json)"]
    return [Line(line, "warning", True) for line in lines]


def _from_remote(args: Namespace) -> Reply:
    if args.branch or args.subdir is not None:
        raise UsageError("--branch and --subdir describe a SOURCE", hint="name one, or leave them out")
    if not args.home.require().settings_file.exists():
        raise UsageError(
            "this home has not joined a repo, so there is no remote to merge from",
            hint=f"name a source: {command('merge', 'SOURCE')}",
        )
    return reply_for(sync(args.home, Request(Mode.ADD)))
