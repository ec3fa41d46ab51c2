"""What a home has scheduled, and the file that records it.

A restore brings the record back from the repo, where anyone with access could edit it. So it holds only options,
and never a command to run.
"""

import re
import sys
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import NamedTuple

from replicator.home import Home
from replicator.settings.fields import Duration
from replicator.strategies.model import Unreadable
from replicator.system import disk
from replicator.system.errors import ReplicatorError
from replicator.system.hints import command
from replicator.system.stored import Format
from replicator.system.user import expand, user_folder

SCHEDULERS = ("hermes", "systemd", "cron", "launchd", "schtasks")
SERVICE_MANAGERS = ("systemd", "launchd", "schtasks")
"""The schedulers that can keep a program running."""
WATCH = "watch"
TASKS = ("tick", WATCH, "digest", "autocommit", "consolidate", "review")

_FORMAT = Format(indented=True)
_MOST_MINUTES = 31 * 24 * 60


class Task(NamedTuple):
    """One of our commands that a scheduler runs at an interval."""

    key: str
    """One of `TASKS`."""
    minutes: int
    words: tuple[str, ...]
    """The command's arguments, without --home."""

    @property
    def name(self) -> str:
        return job_name(self.key)

    @property
    def stays_running(self) -> bool:
        """It keeps the interval itself, and the scheduler only starts it again when it ends."""
        return self.key == WATCH


@dataclass(frozen=True)
class Schedule:
    """The options of `schedule install`. Raises `ValueError` for values that cannot be scheduled."""

    scheduler: str = "hermes"
    minutes: int = 15
    deliver: str = "origin"
    digest: bool = False
    autocommit: bool = False
    repo: str = ""
    without_block: bool = False
    consolidate: bool = False
    watch: bool = False
    review: bool = False
    no_sync: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            if type(getattr(self, field.name)) is not field.type:
                raise ValueError(f"{field.name} has the wrong type")
        if self.scheduler not in SCHEDULERS:
            raise ValueError(f"the scheduler must be one of {', '.join(SCHEDULERS)}")
        if self.watch and self.scheduler not in SERVICE_MANAGERS:
            raise ValueError(f"{self.scheduler} cannot keep watch running; {', '.join(SERVICE_MANAGERS)} can")
        if self.no_sync and (self.watch or not self.tasks):
            raise ValueError("--no-sync goes with another job, such as --digest, and not with --watch")
        if not 1 <= self.minutes <= _MOST_MINUTES:
            raise ValueError("the interval must be from 1m to 31d")
        if not re.fullmatch(r"[a-zA-Z][\w:@#!+.,=-]{0,200}", self.deliver):
            raise ValueError("the delivery target must be like origin, local, telegram or telegram:CHAT")
        if self.repo and not (self.repo.isprintable() and Path(expand(self.repo)).is_absolute()):
            raise ValueError("the repo must be an absolute path without control characters")

    @property
    def tasks(self) -> list[Task]:
        tasks = []
        if self.watch:
            tasks.append(Task(WATCH, self.minutes, ("watch", "--every", str(Duration(60 * self.minutes)), "--quiet")))
        elif not self.no_sync:
            tasks.append(Task("tick", self.minutes, ("tick",)))
        if self.digest:
            tasks.append(Task("digest", 5, ("digest", "--quiet")))
        if self.autocommit:
            options = ["--repo", expand(self.repo)] if self.repo else []
            if self.repo and self.without_block:
                options.append("--without-block")
            tasks.append(Task("autocommit", 60, ("autocommit", *options, "--quiet")))
        if self.consolidate:
            tasks.append(Task("consolidate", 60, ("banks", "consolidate", "--if-due", "--quiet")))
        if self.review:
            tasks.append(Task("review", 7 * 24 * 60, ("log", "--since", "7d", "--net", "--quiet")))
        return tasks

    @property
    def options(self) -> list[str]:
        """The words after `schedule install` that ask for this schedule."""
        words = ["--with", self.scheduler]
        if self.minutes != default_minutes(watch=self.watch):
            words += ["--every", str(Duration(60 * self.minutes))]
        if self.deliver != Schedule.deliver:
            words += ["--deliver", self.deliver]
        if self.repo:
            words += ["--repo", expand(self.repo)]
        switches = (field.name for field in fields(self) if getattr(self, field.name) is True)
        return words + [f"--{name.replace('_', '-')}" for name in switches]


def default_minutes(*, watch: bool) -> int:
    return 1 if watch else Schedule.minutes


def usual_service_manager() -> str:
    return {"darwin": "launchd", "win32": "schtasks"}.get(sys.platform, "systemd")


def job_name(key: str) -> str:
    return f"hermes-replicator-{key}"


def portable(path: Path) -> str:
    """The path with `~` for the user's folder, so that it is still right on a machine with another user name."""
    if path.is_relative_to(user_folder()):
        return f"~/{path.relative_to(user_folder()).as_posix()}"
    return str(path)


def record_file(home: Home) -> Path:
    return home.state_dir / "schedule.json"


def load_schedule(home: Home) -> Schedule | None:
    path = record_file(home)
    try:
        values = _FORMAT.decode(path.read_bytes(), str(path))
        if values.keys() - {field.name for field in fields(Schedule)}:
            raise ValueError("it has an unknown field")
        return Schedule(**values)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (Unreadable, ValueError) as error:
        raise ReplicatorError(
            f"{path} cannot be used: {error}",
            hint=f"write it anew with: {command('schedule', 'install')}",
            kind="schedule-record",
        ) from None


def save_schedule(home: Home, schedule: Schedule) -> None:
    values = asdict(schedule)
    for name in ("watch", "review", "no_sync"):
        if not values[name]:
            del values[name]  # An older release refuses a field that it does not know.
    disk.replace_if_different(record_file(home), _FORMAT.encode(values))
