"""Checks that need no remote and no lock: the home, its settings, its schedule and its last runs."""

import os
import time
from collections.abc import Iterator

from replicator.banks.server import uses_hindsight
from replicator.doctor.finding import Finding, Grade
from replicator.engine.health import Done, Work, last_done, load_health
from replicator.engine.session import not_joined
from replicator.home import Home
from replicator.live.scan import load_catalog
from replicator.schedule import schedulers
from replicator.schedule.readiness import way_to_schedule, why_it_cannot_fire
from replicator.schedule.record import Schedule, load_schedule
from replicator.schedule.schedulers import ScheduleProblem, Trouble
from replicator.settings.fields import Duration
from replicator.settings.file import load_settings
from replicator.system.hints import command
from replicator.system.words import ago, utc_minute
from replicator.unattended.pause import load_pause

_DAY = 86400
_LONG_RUN = 600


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
        yield Finding("schedule", Grade.WARNING, "no periodic sync is installed", way_to_schedule(home))
    elif not problems:
        schedule = load_schedule(home)
        if schedule and (obstacle := why_it_cannot_fire(home, schedule)):
            yield Finding("schedule", Grade.WARNING, f"installed, but {obstacle.message}", obstacle.hint)
        elif schedule and schedule.no_sync:
            yield Finding("schedule", Grade.OK, "installed, without a sync")
        else:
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
    health, pause = load_health(home), load_pause(home)
    if pause and pause.holds(time.time()):
        fix = f"when the deploy is over: {command('post-deploy')}, or {command('pre-deploy', '--cancel')}"
        yield Finding("runs", Grade.WARNING, f"paused for a deploy until {utc_minute(pause.until)}", fix)
    schedule = _sound_schedule(home)
    if health.failing_since:
        message = f"syncs have failed since {utc_minute(health.failing_since)}: {health.last_error}"
        yield Finding("runs", Grade.PROBLEM, message, f"once the cause is gone: {command('sync')}")
    elif health.last_success is None:
        yield Finding("runs", Grade.WARNING, "this home has not synced yet", command("sync"))
    else:
        yield _tick_finding(home, schedule, health.last_success)
    yield from _bank_findings(home, schedule)
    yield from _digest_findings(home, schedule)


def _sound_schedule(home: Home) -> Schedule | None:
    """`check_schedule` reports one that is missing or broken."""
    return load_schedule(home) if schedulers.problems(home) == [] else None


def _tick_finding(home: Home, schedule: Schedule | None, last_sync: float) -> Finding:
    """A sync by hand says nothing about the scheduler, so this goes by the ticks themselves."""
    synced, ticked = f"last synced {utc_minute(last_sync)}", last_done(home, Work.TICK)
    if schedule is None or schedule.no_sync:
        return Finding("runs", Grade.OK, synced)
    # A home that an older release scheduled has neither record until its next tick.
    since = _expected_since(home, ticked) or Done(last_sync, time.monotonic())
    if _is_overdue(since, 60 * schedule.minutes):
        message = f"a sync is scheduled, but none has run since {utc_minute(since.at)}"
        fix = f"see what keeps {schedule.scheduler} from firing it: {command('schedule')}"
        return Finding("runs", Grade.WARNING, message, fix)
    return Finding("runs", Grade.OK, f"{synced}; " + (f"last tick {ago(ticked.at)}" if ticked else "no tick yet"))


def _bank_findings(home: Home, schedule: Schedule | None) -> Iterator[Finding]:
    settings = load_settings(home)
    if settings.banks.enabled and uses_hindsight(home, settings.banks):
        every = max(settings.banks.every, 60 * schedule.minutes if schedule else 0)
        yield _age_finding(home, Work.BANK_SNAPSHOT, "bank snapshot", every, command("banks", "snapshot"))


def _digest_findings(home: Home, schedule: Schedule | None) -> Iterator[Finding]:
    task = next((task for task in schedule.tasks if task.key == "digest"), None) if schedule else None
    if task or last_done(home, Work.DIGEST):
        yield _age_finding(home, Work.DIGEST, "digest", 60 * task.minutes if task else 0, command("digest"))


def _age_finding(home: Home, work: Work, name: str, every: float, fix: str) -> Finding:
    """`every` is 0 for work that nothing repeats."""
    done = last_done(home, work)
    message = f"last {name} {ago(done.at)}" if done else f"no {name} is on record"
    since = _expected_since(home, done)
    if every and since and _is_overdue(since, every):
        return Finding("runs", Grade.WARNING, f"{message}; one is due every {Duration(every)}", fix)
    return Finding("runs", Grade.OK, message)


def _expected_since(home: Home, done: Done | None) -> Done | None:
    """The later of when the work was done and when the schedule was installed."""
    return max(filter(None, (done, last_done(home, Work.SCHEDULING))), default=None)


def _is_overdue(since: Done, every: float) -> bool:
    """A laptop may sleep for a day. A machine that is awake may miss two turns, and a long run may take its time."""
    return time.time() - since.at > _DAY + every or since.seconds_awake_since() > 3 * every + _LONG_RUN
