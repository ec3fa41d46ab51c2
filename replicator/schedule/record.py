"""What a home has scheduled. The record comes back with a restore, so it holds choices and never a command."""

import json
import re
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import NamedTuple

from replicator.home import Home
from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.loading import load_json
from replicator.system import disk
from replicator.system.errors import ReplicatorError, newer_format
from replicator.system.user import expand, user_folder

FORMAT = 1
SCHEDULERS = ("hermes", "systemd", "cron")
TASKS = ("tick", "digest", "autocommit", "consolidate")

_LONGEST = 31 * 24 * 60


class Task(NamedTuple):
    key: str
    minutes: int
    words: tuple[str, ...]

    @property
    def name(self) -> str:
        return job_name(self.key)


@dataclass(frozen=True)
class Schedule:
    """Raises `ValueError` for values that cannot be scheduled."""

    scheduler: str = "hermes"
    minutes: int = 15
    deliver: str = "origin"
    digest: bool = False
    autocommit: bool = False
    repo: str = ""
    without_block: bool = False
    consolidate: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            if type(getattr(self, field.name)) is not field.type:
                raise ValueError(f"{field.name} has the wrong type")
        if self.scheduler not in SCHEDULERS:
            raise ValueError(f"the scheduler must be one of {', '.join(SCHEDULERS)}")
        if not 1 <= self.minutes <= _LONGEST:
            raise ValueError("the interval must be from 1m to 31d")
        if not re.fullmatch(r"[a-zA-Z][\w:@#!+.,=-]{0,200}", self.deliver):
            raise ValueError("the delivery target must be like origin, local, telegram or telegram:CHAT")
        if self.repo and not (self.repo.isprintable() and Path(expand(self.repo)).is_absolute()):
            raise ValueError("the repo must be an absolute path without control characters")

    @property
    def tasks(self) -> list[Task]:
        in_repo = ("--repo", expand(self.repo), *["--without-block"] * self.without_block) if self.repo else ()
        chosen = (
            (True, Task("tick", self.minutes, ("tick",))),
            (self.digest, Task("digest", 5, ("digest", "--quiet"))),
            (self.autocommit, Task("autocommit", 60, ("autocommit", *in_repo, "--quiet"))),
            (self.consolidate, Task("consolidate", 60, ("banks", "consolidate", "--if-due", "--quiet"))),
        )
        return [task for wanted, task in chosen if wanted]


def job_name(key: str) -> str:
    return f"hermes-replicator-{key}"


def portable(path: Path) -> str:
    """A path that still holds when the rebuilt machine has another user."""
    return f"~/{path.relative_to(user_folder()).as_posix()}" if path.is_relative_to(user_folder()) else str(path)


def record_file(home: Home) -> Path:
    return home.state_dir / "schedule.json"


def load_schedule(home: Home) -> Schedule | None:
    path = record_file(home)
    try:
        values = load_json(decode(path.read_bytes()))
        if not isinstance(values, dict) or type(version := values.pop("format", None)) is not int:
            raise ValueError("it names no format")
        if version > FORMAT:
            raise newer_format(str(path), version, FORMAT)
        if values.keys() - {field.name for field in fields(Schedule)}:
            raise ValueError("it has an unknown field")
        return Schedule(**values)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (Unreadable, ValueError) as error:
        raise ReplicatorError(
            f"{path} cannot be used: {error}",
            hint="write it anew with: hermes-replicator schedule install",
            kind="schedule-record",
        ) from None


def encoded(schedule: Schedule) -> bytes:
    return (json.dumps({"format": FORMAT, **asdict(schedule)}, indent=2) + "\n").encode()


def holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data


def put(path: Path, data: bytes, mode: int = 0o600) -> bool:
    """Write a file unless it is right already. Returns whether it changed."""
    if holds(path, data):
        return False
    disk.replace_file(path, data, mode)
    return True
