"""A service for each task in the user's own systemd, with a timer unless it stays running."""

import os
from collections.abc import Sequence
from pathlib import Path

from replicator.home import Home
from replicator.schedule.launchers import launch_command, tagged_name
from replicator.schedule.record import TASKS, WATCH, Schedule, Task
from replicator.system import disk
from replicator.system.errors import NEEDS_PERSON, ReplicatorError
from replicator.system.programs import Finished, run_program
from replicator.system.user import user_folder
from replicator.system.words import quote

_QUESTIONS = ("show-environment", "is-enabled", "is-active")
"""The commands of systemctl that change nothing."""

_SERVICE = """# Written by hermes-replicator schedule install, which replaces any edit.
[Unit]
Description={name}

[Service]
Type=oneshot
ExecStart={command}
SuccessExitStatus={needs_person}
TimeoutStartSec=2h
Nice=10
"""
_LASTING_SERVICE = """# Written by hermes-replicator schedule install, which replaces any edit.
[Unit]
Description={name}
StartLimitIntervalSec=0

[Service]
ExecStart={command}
Restart=always
RestartSec=30
KillMode=mixed

[Install]
WantedBy=default.target
"""
_TIMER = """# Written by hermes-replicator schedule install, which replaces any edit.
[Unit]
Description={name}, every {minutes} min

[Timer]
OnActiveSec=1min
OnUnitActiveSec={minutes}min
AccuracySec=10s

[Install]
WantedBy=timers.target
"""


class Systemd:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._folder = Path(os.environ.get("XDG_CONFIG_HOME") or user_folder() / ".config") / "systemd" / "user"

    def check(self, schedule: Schedule) -> None:
        _require("show-environment")

    def present(self) -> list[str]:
        return [key for key in TASKS if self._unit(key, "timer").exists() or self._unit(key, "service").exists()]

    def lacking(self, schedule: Schedule) -> list[Task]:
        return [task for task in schedule.tasks if not self._in_place(task)]

    def add(self, schedule: Schedule, tasks: Sequence[Task]) -> None:
        for task in tasks:
            for path, text in self._units(task).items():
                disk.replace_if_different(path, text, 0o644)
        names = [self._to_enable(task.key) for task in tasks]
        _require("daemon-reload")
        _require("enable", *names)
        _require("restart", *names)

    def remove(self, keys: Sequence[str]) -> None:
        """A failure of systemctl is ignored. Once their files are gone, the units end with the user's session."""
        for key in keys:
            name = self._to_enable(key)
            _systemctl("disable", "--now", name)
            links = (self._folder / f"{target}.target.wants" / name for target in ("timers", "default"))
            for path in (*links, self._unit(key, "timer"), self._unit(key, "service")):
                disk.remove(path)
        _systemctl("daemon-reload")

    def advice(self) -> str:
        return "To keep them running while you are logged out: loginctl enable-linger"

    def why_idle(self) -> str:
        return ""  # It runs wherever `check` passes.

    def why_unheard(self, schedule: Schedule) -> str:
        return "systemd only writes them to its journal"

    def _to_enable(self, key: str) -> str:
        return self._unit(key, "service" if key == WATCH else "timer").name

    def _in_place(self, task: Task) -> bool:
        name = self._to_enable(task.key)
        if not all(disk.holds(path, text) for path, text in self._units(task).items()):
            return False
        return _systemctl("is-enabled", name).code == 0 and _systemctl("is-active", name).code == 0

    def _units(self, task: Task) -> dict[Path, bytes]:
        python, *words = launch_command(self._home, task)
        # systemd expands variables in the arguments, but not in the program's path.
        command = " ".join([_quoted(python), *(_quoted(word).replace("$", "$$") for word in words)])
        if task.stays_running:
            service = _LASTING_SERVICE.format(name=task.name, command=command)
            return {self._unit(task.key, "service"): os.fsencode(service)}
        service = _SERVICE.format(name=task.name, command=command, needs_person=NEEDS_PERSON)
        timer = _TIMER.format(name=task.name, minutes=task.minutes)
        return {self._unit(task.key, "service"): os.fsencode(service), self._unit(task.key, "timer"): timer.encode()}

    def _unit(self, key: str, kind: str) -> Path:
        return self._folder / f"{tagged_name(self._home, key)}.{kind}"


def _quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _systemctl(verb: str, *words: str) -> Finished:
    return run_program(["systemctl", "--user", "--no-ask-password", verb, *words], 60, only_reads=verb in _QUESTIONS)


def _require(*words: str) -> None:
    done = _systemctl(*words)
    if done.code:
        raise ReplicatorError(
            f"systemctl --user {words[0]} failed: {quote(done.err)}",
            hint="start this user's systemd with loginctl enable-linger and log in again, or schedule --with cron",
            kind="scheduler",
        )
