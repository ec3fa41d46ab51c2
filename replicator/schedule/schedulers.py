"""Makes a scheduler hold exactly a home's schedule. Every step can be repeated, so a run that died is finished."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

from replicator.home import Home
from replicator.schedule.crontab import Crontab
from replicator.schedule.hermes import HermesCron
from replicator.schedule.launchers import launcher_path, launcher_text
from replicator.schedule.record import TASKS, Schedule, Task, encoded, holds, job_name, load_schedule, put, record_file
from replicator.schedule.systemd import Systemd
from replicator.settings.fields import Duration
from replicator.system import disk
from replicator.system.errors import BusyError, ReplicatorError, UsageError
from replicator.system.locks import LockTimeout, file_lock
from replicator.system.user import expand

_REPAIR = "hermes-replicator schedule repair"


class Scheduler(Protocol):
    def check(self, schedule: Schedule) -> None:
        """Raise if it could not take this schedule."""

    def present(self) -> list[str]:
        """The keys of this home's tasks that it holds, in any state."""

    def lacking(self, schedule: Schedule) -> list[Task]:
        """The tasks that are missing, paused, doubled or different."""

    def add(self, schedule: Schedule, tasks: Sequence[Task]) -> None: ...

    def remove(self, keys: Sequence[str]) -> None: ...

    def advice(self) -> str:
        """What a person must know for the jobs to fire."""


SCHEDULER: dict[str, Callable[[Home], Scheduler]] = {"hermes": HermesCron, "systemd": Systemd, "cron": Crontab}


class Changes(NamedTuple):
    installed: list[Task]
    removed: list[tuple[str, str]]
    """Each job's name and scheduler."""


def install(home: Home, schedule: Schedule, *, dry_run: bool = False) -> Changes:
    """Whatever else this home had scheduled is removed, after the new jobs are in place."""
    if not str(home.require().root).isprintable():
        raise UsageError("the home's path holds a control character", hint="rename the folder")
    scheduler = SCHEDULER[schedule.scheduler](home)
    scheduler.check(schedule)
    with _locked(home, dry_run):
        surplus = _surplus(home, schedule, schedule.scheduler)
        lacking, stale = scheduler.lacking(schedule), _stale(home, schedule)
        if not dry_run:
            for task in stale:
                put(launcher_path(home, task.key), launcher_text(home, task))
            if lacking:
                scheduler.add(schedule, lacking)
            _clear(home, surplus, schedule)
            put(record_file(home), encoded(schedule))
    return Changes([task for task in schedule.tasks if task in lacking + stale], _named(surplus))


def remove(home: Home, also: str | None = None, *, dry_run: bool = False) -> Changes:
    """`also` names a scheduler to look in, although the record does not."""
    with _locked(home.require(), dry_run):
        surplus = _surplus(home, None, also)
        if not dry_run:
            _clear(home, surplus, None)
            disk.remove(record_file(home))
    return Changes([], _named(surplus))


def reinstall(home: Home) -> list[str]:
    """Put the recorded schedule back on a rebuilt machine. Raises `ReplicatorError` if its scheduler refuses."""
    schedule = load_schedule(home)
    if schedule is None:
        return []
    installed = install(home, schedule).installed
    return [f"Scheduled {described(task)}, with {schedule.scheduler}." for task in installed] + _repo_problems(schedule)


def problems(home: Home) -> list[str] | None:
    """What keeps the recorded schedule from running, each with its fix. `None` if none is recorded."""
    try:
        schedule = load_schedule(home)
        if schedule is None:
            return None
        lacking = SCHEDULER[schedule.scheduler](home).lacking(schedule)
    except ReplicatorError as error:
        return [f"{error.message}; {error.hint}"]
    found = [f"the job {task.name} is missing, paused or altered in {schedule.scheduler}" for task in lacking]
    found += [f"{launcher_path(home, task.key)} is missing or out of date" for task in _stale(home, schedule)]
    return [f"{problem}; run {_REPAIR}" for problem in found] + _repo_problems(schedule)


def described(task: Task) -> str:
    return f"`{' '.join(word for word in task.words if word != '--quiet')}` every {Duration(task.minutes * 60)}"


def _repo_problems(schedule: Schedule) -> list[str]:
    if schedule.autocommit and schedule.repo and not Path(expand(schedule.repo)).is_dir():
        return [f"the scheduled autocommit fails until its repo is cloned to {schedule.repo}"]
    return []


def _stale(home: Home, schedule: Schedule) -> list[Task]:
    return [task for task in schedule.tasks if not holds(launcher_path(home, task.key), launcher_text(home, task))]


def _surplus(home: Home, schedule: Schedule | None, also: str | None) -> dict[str, list[str]]:
    """The tasks that each scheduler should lose. Only the crontab takes a program to look at, so it needs a reason."""
    wanted = {(schedule.scheduler, task.key) for task in schedule.tasks} if schedule else set()
    names = ["hermes", "systemd", *(["cron"] if "cron" in (also, _recorded_scheduler(home)) else [])]
    surplus = {}
    for name in names:
        try:
            surplus[name] = [key for key in SCHEDULER[name](home).present() if (name, key) not in wanted]
        except ReplicatorError as error:
            # A restored record may name a scheduler that this machine does not have.
            if error.kind != "no-program":
                raise
    return {name: keys for name, keys in surplus.items() if keys}


def _recorded_scheduler(home: Home) -> str | None:
    try:
        schedule = load_schedule(home)
    except ReplicatorError as error:
        if error.kind != "schedule-record":
            raise
        return None
    return schedule.scheduler if schedule else None


def _clear(home: Home, surplus: dict[str, list[str]], kept: Schedule | None) -> None:
    for name, keys in surplus.items():
        SCHEDULER[name](home).remove(keys)
    for key in set(TASKS) - {task.key for task in (kept.tasks if kept else [])}:
        disk.remove(launcher_path(home, key))


def _named(surplus: dict[str, list[str]]) -> list[tuple[str, str]]:
    return [(job_name(key), name) for name, keys in surplus.items() for key in keys]


@contextmanager
def _locked(home: Home, dry_run: bool) -> Iterator[None]:
    """Not the run lock, which post-deploy may hold and a long sync would keep."""
    if dry_run:
        yield
        return
    disk.make_folders(home.state_dir)
    try:
        with file_lock(home.state_dir / "schedule.lock", 60):
            yield
    except LockTimeout:
        raise BusyError(str(home.root)) from None
