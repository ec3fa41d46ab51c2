"""`schedule`: install, inspect, repair or remove the periodic jobs."""

import argparse
import os
from pathlib import Path
from typing import Any

from replicator.cli.reply import Block, Line, Reply
from replicator.home import Home
from replicator.schedule import schedulers
from replicator.schedule.readiness import Obstacle, why_it_cannot_fire, why_nobody_hears
from replicator.schedule.record import (
    SCHEDULERS,
    Schedule,
    default_minutes,
    load_schedule,
    portable,
    usual_service_manager,
)
from replicator.settings.fields import Duration
from replicator.system.errors import DONE, NEEDS_PERSON, ReplicatorError, UsageError
from replicator.system.hints import command, see_help
from replicator.worktree.repo import Repo

EXAMPLES = """
  hermes-replicator schedule install
  hermes-replicator schedule install --every 5m --with systemd --digest
  hermes-replicator schedule install --digest --no-sync
  hermes-replicator schedule install --watch
  hermes-replicator schedule install --review
  hermes-replicator schedule install --autocommit --repo ~/project
  hermes-replicator schedule remove
"""

_CHAT_IN_REPO = "The digest block holds chat excerpts. --without-block keeps them out of the repo."
_OF_INSTALL = (
    "every",
    "deliver",
    "digest",
    "autocommit",
    "repo",
    "without_block",
    "consolidate",
    "watch",
    "review",
    "no_sync",
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=("install", "remove", "show", "repair"),
        default="show",
        help="install replaces this home's whole schedule; repair installs the recorded one again",
    )
    parser.add_argument("--every", metavar="TIME", help="how often to sync (default: 15m; 1m with --watch)")
    parser.add_argument(
        "--with",
        dest="scheduler",
        choices=SCHEDULERS,
        metavar="SCHEDULER",
        help=f"{', '.join(SCHEDULERS)} (default: hermes)",
    )
    parser.add_argument("--watch", action="store_true", help="keep watch running as a service, in place of tick")
    parser.add_argument("--deliver", metavar="TARGET", help="where Hermes sends output (default: your home channel)")
    parser.add_argument("--digest", action="store_true", help="also write the digest, every 5 minutes")
    parser.add_argument("--autocommit", action="store_true", help="also commit AGENTS.md, hourly")
    parser.add_argument("--repo", metavar="DIR", help="autocommit in this work tree")
    parser.add_argument("--without-block", action="store_true", help="with --repo: leave the digest block out")
    parser.add_argument("--consolidate", action="store_true", help="also consolidate Hindsight banks, once a day")
    parser.add_argument("--review", action="store_true", help="also send what the agent learned, once a week")
    parser.add_argument("--no-sync", action="store_true", help="schedule only the other jobs, such as --digest")


def run(args: argparse.Namespace) -> Reply:
    home = args.home.require()
    if args.action == "install":
        return _install(home, _asked(args), args.dry_run)
    for name in _OF_INSTALL:
        if getattr(args, name):
            raise UsageError(f"--{name.replace('_', '-')} belongs to schedule install", hint=see_help("schedule"))
    if args.action == "remove":
        return _changed(home, None, schedulers.remove(home, args.scheduler), args.dry_run)
    if args.scheduler:
        raise UsageError("--with belongs to schedule install and schedule remove", hint=see_help("schedule"))
    schedule = load_schedule(home)
    if args.action == "show":
        return _shown(home, schedule)
    if schedule is None:
        raise ReplicatorError("no schedule is recorded", hint=command("schedule", "install"), kind="no-schedule")
    return _install(home, schedule, args.dry_run)


def _install(home: Home, schedule: Schedule, dry_run: bool) -> Reply:
    return _changed(home, schedule, schedulers.install(home, schedule), dry_run)


def _asked(args: argparse.Namespace) -> Schedule:
    """The schedule that the options of `schedule install` describe."""
    if args.without_block and not args.repo:
        raise UsageError(
            "--without-block needs --repo: the block never goes to the backup repo", hint=see_help("schedule")
        )
    if args.no_sync and args.every:
        raise UsageError("--every is how often to sync, so it does not go with --no-sync", hint=see_help("schedule"))
    scheduler = args.scheduler or (usual_service_manager() if args.watch else Schedule.scheduler)
    if args.deliver and scheduler != "hermes":
        raise UsageError("only Hermes can --deliver", hint=see_help("schedule"))
    if args.review and scheduler != "hermes":
        hint = f"schedule it with Hermes on one machine, or read it with: {command('log', '--net')}"
        raise UsageError("only Hermes can send the --review", hint=hint)
    repo = ""
    if args.repo:
        folder = Path(os.path.abspath(os.path.expanduser(args.repo)))
        Repo(folder).work_tree()  # Raises if it is none, so that no job is scheduled that could only fail.
        repo = portable(folder)
    try:
        return Schedule(
            scheduler=scheduler,
            minutes=default_minutes(watch=args.watch) if args.every is None else _minutes(args.every),
            deliver=args.deliver or Schedule.deliver,
            digest=args.digest,
            autocommit=args.autocommit or bool(repo),
            repo=repo,
            without_block=args.without_block,
            consolidate=args.consolidate,
            watch=args.watch,
            review=args.review,
            no_sync=args.no_sync,
        )
    except ValueError as error:
        raise UsageError(str(error), hint=see_help("schedule")) from None


def _minutes(text: str) -> int:
    try:
        minutes, seconds = divmod(Duration.parse(text), 60)
    except ValueError as expected:
        raise UsageError(f"--every must be {expected}", hint=see_help("schedule")) from None
    if seconds:
        raise UsageError("--every must be whole minutes, such as 15m", hint=see_help("schedule"))
    return minutes


def _changed(home: Home, schedule: Schedule | None, changes: schedulers.Changes, dry_run: bool) -> Reply:
    added, removed = ("Would schedule", "Would remove") if dry_run else ("Scheduled", "Removed")
    blocks: list[Block] = [f"{removed} {name} from {scheduler}." for name, scheduler in changes.removed]
    obstacles = _obstacles(home, schedule) if schedule else []
    if schedule:
        for task in schedule.tasks:
            verb = added if task in changes.installed else "Already scheduled:"
            blocks.append(f"{verb} {schedulers.described(task)}, with {schedule.scheduler}.")
        blocks.append(Line(schedulers.SCHEDULER[schedule.scheduler](home).advice(), "quiet"))
        if schedule.repo and not schedule.without_block:
            blocks.append(Line(_CHAT_IN_REPO, "warning"))
    blocks += _warnings(obstacles)
    data = {
        "installed": [task.name for task in changes.installed],
        "removed": [name for name, _ in changes.removed],
        "dry_run": dry_run,
        "warnings": [obstacle._asdict() for obstacle in obstacles],
    }
    return Reply(_data(schedule) | data, blocks or ["Nothing is scheduled."])


def _shown(home: Home, schedule: Schedule | None) -> Reply:
    problems = [str(problem) for problem in schedulers.problems(home) or []]
    blocks: list[Block] = [f"Nothing is scheduled. Start with: {command('schedule', 'install')}"]
    if schedule:
        blocks = [f"{schedulers.described(task)}, with {schedule.scheduler}" for task in schedule.tasks]
    blocks += [Line(f"problem: {problem}", "bad", urgent=True) for problem in problems]
    idle = why_it_cannot_fire(home, schedule) if schedule and not problems else None
    data = _data(schedule) | {"problems": problems, "warnings": [idle._asdict()] if idle else []}
    return Reply(data, blocks + _warnings([idle] if idle else []), NEEDS_PERSON if problems else DONE)


def _obstacles(home: Home, schedule: Schedule) -> list[Obstacle]:
    return list(filter(None, (why_it_cannot_fire(home, schedule), why_nobody_hears(home, schedule))))


def _warnings(obstacles: list[Obstacle]) -> list[Block]:
    lines: list[Block] = []
    for message, hint in obstacles:
        lines += [Line(f"warning: {message}", "warning", urgent=True), Line(f"hint: {hint}", urgent=True)]
    return lines


def _data(schedule: Schedule | None) -> dict[str, Any]:
    tasks = schedule.tasks if schedule else []
    jobs = [{"name": task.name, "minutes": task.minutes, "command": task.words} for task in tasks]
    return {"scheduler": schedule.scheduler if schedule else None, "jobs": jobs}
