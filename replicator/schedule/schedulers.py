"""Installs, checks and removes a home's schedule, in whichever scheduler it names.

Every step can be repeated, so running a command again finishes what a killed run began.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple, Protocol

from replicator.engine.health import Work, record_done
from replicator.home import Home
from replicator.schedule.crontab import Crontab
from replicator.schedule.hermes import HermesCron
from replicator.schedule.launchd import Launchd
from replicator.schedule.launchers import launcher_path, launcher_text
from replicator.schedule.record import TASKS, Schedule, Task, job_name, load_schedule, record_file, save_schedule
from replicator.schedule.schtasks import TaskScheduler
from replicator.schedule.systemd import Systemd
from replicator.settings.fields import Duration
from replicator.system import disk, dry_run
from replicator.system.errors import BusyError, ReplicatorError, UsageError
from replicator.system.hints import command
from replicator.system.locks import LockTimeout, file_lock
from replicator.system.user import expand


class Scheduler(Protocol):
    def check(self, schedule: Schedule) -> None:
        """Raise if it could not take this schedule."""

    def present(self) -> list[str]:
        """The keys of this home's tasks that it holds, in any state."""

    def lacking(self, schedule: Schedule) -> list[Task]:
        """The tasks that are missing, paused, doubled or different."""

    def add(self, schedule: Schedule, tasks: Sequence[Task]) -> None:
        """Schedule these tasks, in place of whatever it holds for them."""

    def remove(self, keys: Sequence[str]) -> None: ...

    def advice(self) -> str:
        """What a person must know for the jobs to fire."""

    def why_idle(self) -> str:
        """Why it would fire nothing now, although it takes a schedule. Empty if it would."""

    def why_unheard(self, schedule: Schedule) -> str:
        """Why what the jobs print reaches no person. Empty if it does."""


SCHEDULER: dict[str, Callable[[Home], Scheduler]] = {
    "hermes": HermesCron,
    "systemd": Systemd,
    "cron": Crontab,
    "launchd": Launchd,
    "schtasks": TaskScheduler,
}


class Changes(NamedTuple):
    installed: list[Task]
    removed: list[tuple[str, str]]
    """Each job's name and scheduler."""


class Trouble(Enum):
    UNREADABLE = auto()
    """The record or the scheduler cannot be read."""
    OUT_OF_STEP = auto()
    """A job or a launcher is not as recorded, which `reinstall` puts right."""
    NO_REPO = auto()
    """The repo that autocommit works in is not on this machine."""


class ScheduleProblem(NamedTuple):
    cause: Trouble
    message: str
    hint: str = ""

    def __str__(self) -> str:
        return f"{self.message}; {self.hint}" if self.hint else self.message


def install(home: Home, schedule: Schedule) -> Changes:
    """Put a schedule in place. Whatever else this home had scheduled is removed afterwards."""
    if not str(home.require().root).isprintable():
        raise UsageError("the home's path holds a control character", hint="rename the folder")
    scheduler = SCHEDULER[schedule.scheduler](home)
    scheduler.check(schedule)
    with _locked(home):
        surplus = _surplus(home, schedule.scheduler, schedule.tasks)
        lacking, stale = scheduler.lacking(schedule), _stale(home, schedule)
        for task in stale:
            disk.replace_file(launcher_path(home, task.key), launcher_text(home, schedule, task))
            if task.stays_running and task not in lacking:
                lacking.append(task)  # It reads its launcher only when it is started anew.
        # A scheduler is changed by running its program, which a dry run would refuse.
        if lacking and not dry_run.is_on():
            scheduler.add(schedule, lacking)
        _clear(home, surplus, schedule.tasks)
        save_schedule(home, schedule)
        if lacking:
            record_done(home, Work.SCHEDULING)
    return Changes([task for task in schedule.tasks if task in lacking + stale], _named(surplus))


def remove(home: Home, also: str | None = None) -> Changes:
    """Remove all that this home has scheduled. `also` names a scheduler to look in, although the record does not."""
    with _locked(home.require()):
        surplus = _surplus(home, also, kept=[])
        _clear(home, surplus, kept=[])
        disk.remove(record_file(home))
    return Changes([], _named(surplus))


def reinstall(home: Home) -> list[str]:
    """Put the recorded schedule back on a rebuilt machine. Raises `ReplicatorError` if its scheduler refuses."""
    schedule = load_schedule(home)
    if schedule is None:
        return []
    installed = install(home, schedule).installed
    lines = [f"Scheduled {described(task)}, with {schedule.scheduler}." for task in installed]
    return lines + [problem.message for problem in _repo_problems(schedule)]


def problems(home: Home) -> list[ScheduleProblem] | None:
    """What keeps the recorded schedule from running. `None` if none is recorded."""
    try:
        schedule = load_schedule(home)
        if schedule is None:
            return None
        lacking = SCHEDULER[schedule.scheduler](home).lacking(schedule)
    except ReplicatorError as error:
        return [ScheduleProblem(Trouble.UNREADABLE, error.message, error.hint)]
    found = [f"the job {task.name} is missing, paused or altered in {schedule.scheduler}" for task in lacking]
    found += [f"{launcher_path(home, task.key)} is missing or out of date" for task in _stale(home, schedule)]
    hint = f"run {command('schedule', 'repair')}"
    return [ScheduleProblem(Trouble.OUT_OF_STEP, message, hint) for message in found] + _repo_problems(schedule)


def described(task: Task) -> str:
    if task.stays_running:
        return f"`watch`, asking the remote every {Duration(task.minutes * 60)}"
    return f"`{' '.join(word for word in task.words if word != '--quiet')}` every {Duration(task.minutes * 60)}"


def _repo_problems(schedule: Schedule) -> list[ScheduleProblem]:
    if schedule.autocommit and schedule.repo and not Path(expand(schedule.repo)).is_dir():
        message = f"the scheduled autocommit fails until its repo is cloned to {schedule.repo}"
        return [ScheduleProblem(Trouble.NO_REPO, message)]
    return []


def _stale(home: Home, schedule: Schedule) -> list[Task]:
    """The tasks whose launcher is missing or differs from the one that we would write."""
    texts = {task: launcher_text(home, schedule, task) for task in schedule.tasks}
    return [task for task, text in texts.items() if not disk.holds(launcher_path(home, task.key), text)]


def _surplus(home: Home, chosen: str | None, kept: Sequence[Task]) -> dict[str, list[str]]:
    """By scheduler, the keys of this home's tasks to remove: all but those that are `kept` in the `chosen` one."""
    wanted = {(chosen, task.key) for task in kept}
    names = ["hermes", "systemd", "launchd"]
    # Those are looked at through their files. The others take a program, which we run only with a reason.
    names += sorted({"cron", "schtasks"} & {chosen, _recorded_scheduler(home)})
    surplus = {}
    for name in names:
        try:
            present = SCHEDULER[name](home).present()
        except ReplicatorError as error:
            if error.kind == "no-program":
                continue  # A restored record names a scheduler that this machine does not have.
            raise
        if unwanted := [key for key in present if (name, key) not in wanted]:
            surplus[name] = unwanted
    return surplus


def _recorded_scheduler(home: Home) -> str | None:
    try:
        schedule = load_schedule(home)
    except ReplicatorError as error:
        if error.kind != "schedule-record":
            raise
        # A damaged record must not stop `install` or `remove`, which are how a person gets rid of it.
        return None
    return schedule.scheduler if schedule else None


def _clear(home: Home, surplus: dict[str, list[str]], kept: Sequence[Task]) -> None:
    """Remove the surplus jobs, and then the launchers that no kept task needs."""
    if not dry_run.is_on():  # It would refuse the schedulers' programs.
        for name, keys in surplus.items():
            SCHEDULER[name](home).remove(keys)
    for key in set(TASKS) - {task.key for task in kept}:
        disk.remove(launcher_path(home, key))


def _named(surplus: dict[str, list[str]]) -> list[tuple[str, str]]:
    return [(job_name(key), name) for name, keys in surplus.items() for key in keys]


@contextmanager
def _locked(home: Home) -> Iterator[None]:
    """The schedule has a lock of its own, since post-deploy may hold the run lock and a long sync would keep it."""
    if dry_run.is_on():
        yield  # A dry run neither waits for another run nor makes one wait.
        return
    disk.make_folders(home.state_dir)
    try:
        with file_lock(home.state_dir / "schedule.lock", 60):
            yield
    except LockTimeout:
        raise BusyError(str(home.root)) from None
