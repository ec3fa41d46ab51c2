"""A task of Windows' Task Scheduler for each of ours.

Each is given as XML, since no option of schtasks lets a task run on battery or catch up after sleep.
"""

import hashlib
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from xml.sax.saxutils import escape

from replicator.home import Home
from replicator.schedule.launchers import launch_command, tagged_name
from replicator.schedule.record import TASKS, Schedule, Task
from replicator.strategies.text.regex import regex
from replicator.system import disk
from replicator.system.errors import ReplicatorError, UsageError
from replicator.system.programs import Finished, run_program
from replicator.system.words import quote

# A task that is still running is not started again. So one that falls due every minute is a service that comes back.
_TASK = """<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo>
    <Description>Written by hermes-replicator schedule install, which replaces any edit. {mark}</Description>
  </RegistrationInfo>
  <Triggers>
    <TimeTrigger>
      <StartBoundary>2020-01-01T00:00:00</StartBoundary>
      <Repetition><Interval>PT{minutes}M</Interval></Repetition>
    </TimeTrigger>
  </Triggers>
  <Principals>
    <Principal id="Author"><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
    <ExecutionTimeLimit>{time_limit}</ExecutionTimeLimit>
  </Settings>
  <Actions Context="Author">
    <Exec><Command>{program}</Command><Arguments>{arguments}</Arguments></Exec>
  </Actions>
</Task>
"""
_INTERVAL = regex(r"<Interval>P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?</Interval>")


class TaskScheduler:
    def __init__(self, home: Home) -> None:
        self._home = home

    def check(self, schedule: Schedule) -> None:
        self.lacking(schedule)  # It runs schtasks and builds each command, and raises if either fails.

    def present(self) -> list[str]:
        return [key for key in TASKS if self._registered(key) is not None]

    def lacking(self, schedule: Schedule) -> list[Task]:
        return [task for task in schedule.tasks if not self._in_place(task)]

    def add(self, schedule: Schedule, tasks: Sequence[Task]) -> None:
        for task in tasks:
            name = tagged_name(self._home, task.key)
            with disk.scratch_folder() as folder:
                disk.write_new(folder / "task.xml", self._definition(task).encode("utf-16"), flush=False)
                _require("/Create", "/TN", name, "/XML", str(folder / "task.xml"), "/F")
            if task.stays_running:
                _schtasks("/End", "/TN", name)  # It fails for a task that is not running.
                _require("/Run", "/TN", name)

    def remove(self, keys: Sequence[str]) -> None:
        for key in keys:
            _schtasks("/End", "/TN", tagged_name(self._home, key))  # Deleting a task does not stop it.
            _require("/Delete", "/TN", tagged_name(self._home, key), "/F")

    def advice(self) -> str:
        return "Task Scheduler fires these jobs while you are logged in."

    def why_idle(self) -> str:
        return ""  # It runs wherever `check` passes.

    def why_unheard(self, schedule: Schedule) -> str:
        return "Task Scheduler drops them"

    def _in_place(self, task: Task) -> bool:
        mark, found = self._mark(task), self._registered(task.key) or ""
        interval = _INTERVAL.search(found)
        if mark not in found or "<Enabled>false</Enabled>" in found or not interval:
            return False
        days, hours, minutes = map(int, interval.groups("0"))
        return (days * 24 + hours) * 60 + minutes == _minutes(task)

    def _registered(self, key: str) -> str | None:
        """What is ASCII in a task's definition. The rest comes in whatever encoding the console has."""
        done = _schtasks("/Query", "/TN", tagged_name(self._home, key), "/XML")
        return None if done.code else done.out.replace(b"\0", b"").decode("ascii", "ignore")

    def _definition(self, task: Task) -> str:
        program, arguments = self._command(task)
        return _TASK.format(
            mark=self._mark(task),
            minutes=_minutes(task),
            time_limit="PT0S" if task.stays_running else "PT2H",
            program=escape(program),
            arguments=escape(arguments),
        )

    def _mark(self, task: Task) -> str:
        """Stands for the command, whose paths do not come back as they were given."""
        return hashlib.sha256(ascii(self._command(task)).encode()).hexdigest()[:16]

    def _command(self, task: Task) -> tuple[str, str]:
        python, *words = launch_command(self._home, task)
        windowless = Path(python).with_name("pythonw.exe")
        program, arguments = str(windowless) if windowless.exists() else python, subprocess.list2cmdline(words)
        if re.search(r"%\w+%", f"{program} {arguments}"):
            raise UsageError("Task Scheduler would take %NAME% in a path for a variable", hint="rename the folder")
        return f'"{program}"', arguments


def _minutes(task: Task) -> int:
    return 1 if task.stays_running else task.minutes


def _schtasks(verb: str, *words: str) -> Finished:
    return run_program(["schtasks", verb, *words], 60, only_reads=verb == "/Query")


def _require(verb: str, *words: str) -> None:
    done = _schtasks(verb, *words)
    if done.code:
        raise ReplicatorError(
            f"schtasks {verb} failed: {quote(done.err)}",
            hint="look at the task in Task Scheduler, and run again",
            kind="scheduler",
        )
