"""An agent for each task, in the user's own launchd on macOS."""

import os
import plistlib
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from replicator.home import Home
from replicator.schedule.launchers import launch_command, tagged_name
from replicator.schedule.record import TASKS, Schedule, Task
from replicator.system import disk
from replicator.system.errors import ReplicatorError
from replicator.system.programs import Finished, run_program
from replicator.system.user import user_folder
from replicator.system.words import quote

_SECONDS_TO_END = 25


class Launchd:
    def __init__(self, home: Home) -> None:
        self._home, self._library = home, user_folder() / "Library"

    def check(self, schedule: Schedule) -> None:
        done = _launchctl("print", _domain())
        if done.code:
            raise _failed("print", done)

    def present(self) -> list[str]:
        return [key for key in TASKS if self._file(key).exists()]

    def lacking(self, schedule: Schedule) -> list[Task]:
        return [task for task in schedule.tasks if not self._in_place(task)]

    def add(self, schedule: Schedule, tasks: Sequence[Task]) -> None:
        for task in tasks:
            disk.replace_if_different(self._file(task.key), self._agent(task), 0o644)
            _launchctl("bootout", self._target(task.key))  # It fails for an agent that is not loaded.
            _launchctl("enable", self._target(task.key))
            self._load(task.key)

    def remove(self, keys: Sequence[str]) -> None:
        """A failure of launchctl is ignored. Once their files are gone, the agents end with the user's session."""
        for key in keys:
            _launchctl("bootout", self._target(key))
            disk.remove(self._file(key))

    def advice(self) -> str:
        return "launchd fires these jobs while you are logged in."

    def why_idle(self) -> str:
        return ""  # It runs wherever `check` passes.

    def why_unheard(self, schedule: Schedule) -> str:
        return "launchd only writes them to ~/Library/Logs"

    def _load(self, key: str) -> None:
        """`bootout` returns before the old agent has ended, and until then its name is taken."""
        for _ in range(_SECONDS_TO_END):
            if not self._is_loaded(key):
                break
            time.sleep(1)
        done = _launchctl("bootstrap", _domain(), str(self._file(key)))
        if done.code:
            raise _failed("bootstrap", done)

    def _in_place(self, task: Task) -> bool:
        return disk.holds(self._file(task.key), self._agent(task)) and self._is_loaded(task.key)

    def _is_loaded(self, key: str) -> bool:
        return _launchctl("print", self._target(key)).code == 0

    def _agent(self, task: Task) -> bytes:
        label = tagged_name(self._home, task.key)
        log = str(self._library / "Logs" / f"{label}.log")
        timing = {"KeepAlive": True} if task.stays_running else {"StartInterval": 60 * task.minutes}
        return plistlib.dumps(
            {
                "Label": label,
                "ProgramArguments": launch_command(self._home, task),
                "RunAtLoad": True,
                "StandardOutPath": log,
                "StandardErrorPath": log,
                **timing,
            }
        )

    def _file(self, key: str) -> Path:
        return self._library / "LaunchAgents" / f"{tagged_name(self._home, key)}.plist"

    def _target(self, key: str) -> str:
        return f"{_domain()}/{tagged_name(self._home, key)}"


def _domain() -> str:
    """The user's login session, in which the keychain and the SSH agent are at hand."""
    if sys.platform == "win32":
        return "gui"  # Windows has no user numbers, and the missing launchctl is what a person is told of.
    return f"gui/{os.getuid()}"


def _launchctl(verb: str, *words: str) -> Finished:
    return run_program(["launchctl", verb, *words], 60, only_reads=verb == "print")


def _failed(verb: str, done: Finished) -> ReplicatorError:
    return ReplicatorError(
        f"launchctl {verb} failed: {quote(done.err)}",
        hint="log in at this Mac's screen and run again, or schedule --with cron",
        kind="scheduler",
    )
