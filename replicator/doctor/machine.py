"""Checks that need no remote and no lock: the home, its settings, its schedule and its last runs."""

import os
import time
from collections.abc import Iterator

from replicator.doctor.finding import Finding, Grade
from replicator.engine.health import load_health
from replicator.engine.session import not_joined
from replicator.home import Home
from replicator.live.scan import load_catalog
from replicator.schedule import schedulers
from replicator.schedule.record import load_schedule
from replicator.schedule.schedulers import ScheduleProblem, Trouble
from replicator.settings.file import load_settings
from replicator.system.hints import command
from replicator.system.words import utc_minute
from replicator.unattended.pause import load_pause

_DAY = 86400


def check_home(home: Home) -> Iterator[Finding]:
    folders = [folder for folder in (home.require().root, home.state_dir) if folder.exists()]
    if closed := [path for path in folders if not (path.is_dir() and os.access(path, os.R_OK | os.W_OK | os.X_OK))]:
        fix = "run as the user that runs Hermes, or correct its owner and mode"
        yield Finding("home", Grade.PROBLEM, f"{closed[0]} is not a folder that this user can write in", fix)
    else:
        yield Finding("home", Grade.OK, str(home.root))


def check_settings(home: Home) -> Iterator[Finding]:
    settings = load_settings(home)
    load_catalog(home, settings)
    if not (settings.remote and settings.name):
        raise not_joined(home)
    yield Finding("settings", Grade.OK, f"joined as {settings.name}")


def check_schedule(home: Home) -> Iterator[Finding]:
    problems = schedulers.problems(home)
    if problems is None:
        yield Finding("schedule", Grade.WARNING, "no periodic sync is installed", command("schedule", "install"))
    elif not problems:
        yield Finding("schedule", Grade.OK, "installed")
    else:
        for problem in problems:
            yield _schedule_finding(home, problem)


def _schedule_finding(home: Home, problem: ScheduleProblem) -> Finding:
    if problem.cause is Trouble.OUT_OF_STEP:
        fix = command("doctor", "--fix")
        return Finding("schedule", Grade.PROBLEM, problem.message, fix, repair=lambda: schedulers.reinstall(home))
    if problem.cause is Trouble.NO_REPO:
        return Finding("schedule", Grade.PROBLEM, problem.message, "clone it there")
    return Finding("schedule", Grade.PROBLEM, problem.message, problem.hint)


def check_runs(home: Home) -> Iterator[Finding]:
    health, pause, now = load_health(home), load_pause(home), time.time()
    if pause and pause.holds(now):
        fix = f"when the deploy is over: {command('post-deploy')}, or {command('pre-deploy', '--cancel')}"
        yield Finding("runs", Grade.WARNING, f"paused for a deploy until {utc_minute(pause.until)}", fix)
    if health.failing_since:
        message = f"syncs have failed since {utc_minute(health.failing_since)}: {health.last_error}"
        yield Finding("runs", Grade.PROBLEM, message, f"once the cause is gone: {command('sync')}")
    elif health.last_success is None:
        yield Finding("runs", Grade.WARNING, "this home has not synced yet", command("sync"))
    elif _overdue(home, now - health.last_success):
        message = f"a sync is scheduled, but none has run since {utc_minute(health.last_success)}"
        yield Finding("runs", Grade.WARNING, message, "start the scheduler; Hermes fires jobs only under its gateway")
    else:
        yield Finding("runs", Grade.OK, f"last synced {utc_minute(health.last_success)}")


def _overdue(home: Home, idle: float) -> bool:
    """Whether a sound schedule should have synced within the last `idle` seconds. A laptop may sleep for a day."""
    if idle <= _DAY:
        return False
    if schedulers.problems(home) != []:
        return False  # There is no schedule, or a broken one, and `check_schedule` reports both.
    schedule = load_schedule(home)
    return schedule is not None and idle > _DAY + 60 * schedule.minutes
