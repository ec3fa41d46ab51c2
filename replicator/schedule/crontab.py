"""One tagged line for each task in the user's crontab. Every other line stays byte for byte."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from replicator.home import Home
from replicator.schedule.launchers import launch_command, tagged_name
from replicator.schedule.record import TASKS, Schedule, Task
from replicator.system.errors import ReplicatorError, UsageError
from replicator.system.programs import Finished, run_program
from replicator.system.words import quote

_HOUR, _DAY = 60, 24 * 60
_PROCESSES = Path("/proc")
_DAEMONS = {b"cron", b"crond", b"fcron", b"dcron", b"bcron-sched"}
_WITHOUT_DAEMON = Path("/usr/lib/systemd/system-generators/systemd-crontab-generator")
_MAILER_FOLDERS = ("/usr/sbin", "/usr/lib")


class Crontab:
    def __init__(self, home: Home) -> None:
        self._home = home

    def check(self, schedule: Schedule) -> None:
        self.lacking(schedule)  # It reads the crontab and builds each line, and raises if either fails.

    def present(self) -> list[str]:
        lines = _read()
        return [key for key in TASKS if self._own(lines, key)]

    def lacking(self, schedule: Schedule) -> list[Task]:
        lines = _read()
        return [task for task in schedule.tasks if self._own(lines, task.key) != [self._line(task)]]

    def add(self, schedule: Schedule, tasks: Sequence[Task]) -> None:
        _write([*self._without([task.key for task in tasks]), *map(self._line, tasks)])

    def remove(self, keys: Sequence[str]) -> None:
        _write(self._without(keys))

    def advice(self) -> str:
        return "Cron mails whatever a job prints to this user, or to the crontab's MAILTO."

    def why_idle(self) -> str:
        """Where the processes of other users cannot be seen, cron is taken to run. macOS starts it when needed."""
        if not (_PROCESSES / "1").exists() or _WITHOUT_DAEMON.exists():
            return ""
        for file in _PROCESSES.glob("[0-9]*/comm"):
            with suppress(OSError):
                if file.read_bytes().strip() in _DAEMONS:
                    return ""
        return "no cron daemon runs on this machine"

    def why_unheard(self, schedule: Schedule) -> str:
        recipients = [match[1] for line in _read() if (match := re.match(rb"\s*MAILTO\s*=(.*)", line))]
        if recipients and not recipients[-1].strip(b" \t\"'"):
            return "the crontab's MAILTO is empty"
        if not shutil.which("sendmail", path=os.pathsep.join([*os.get_exec_path(), *_MAILER_FOLDERS])):
            return "cron has no sendmail to mail them with"
        return ""

    def _without(self, keys: Sequence[str]) -> list[bytes]:
        return [line for line in _read() if not any(self._own([line], key) for key in keys)]

    def _own(self, lines: list[bytes], key: str) -> list[bytes]:
        return [line for line in lines if line.rstrip().endswith(self._tag(key))]

    def _tag(self, key: str) -> bytes:
        return f" # {tagged_name(self._home, key)}".encode()

    def _line(self, task: Task) -> bytes:
        command = shlex.join(launch_command(self._home, task))
        if "\\" in command:
            raise UsageError("cron cannot run a path with a backslash", hint="schedule --with hermes or --with systemd")
        # To cron, a bare % ends the command.
        return os.fsencode(f"{_timing(task.minutes)} " + command.replace("%", "\\%")) + self._tag(task.key)


def _timing(minutes: int) -> str:
    if minutes < _HOUR and _HOUR % minutes == 0:
        return f"*/{minutes} * * * *"
    if minutes == _DAY:
        return "0 0 * * *"
    if minutes % _HOUR == 0 and _DAY % minutes == 0:
        return f"0 */{minutes // _HOUR} * * *"
    raise UsageError(
        f"cron cannot keep an even interval of {minutes} minutes",
        hint="choose one that divides an hour or a day, such as 10m, 15m or 2h",
    )


def _read() -> list[bytes]:
    """The crontab's lines. A failure to read it raises, since writing back too few would delete the user's own."""
    done = run_program(["crontab", "-l"], 30, env={**os.environ, "LC_ALL": "C"}, only_reads=True)
    # A user who has no crontab yet gets a failure too. BusyBox words it as a missing file.
    has_none = "no crontab for" in done.err or ("can't open" in done.err and "No such" in done.err)
    if done.code and not has_none:
        raise _failed("read", done)
    return done.out.removesuffix(b"\n").split(b"\n") if done.out else []


def _write(lines: list[bytes]) -> None:
    done = run_program(["crontab", "-"], 30, feed=b"".join(line + b"\n" for line in lines))
    if done.code:
        raise _failed("written", done)


def _failed(verb: str, done: Finished) -> ReplicatorError:
    return ReplicatorError(
        f"the crontab could not be {verb}: {quote(done.err)}",
        hint="check with crontab -l, or schedule --with hermes or --with systemd",
        kind="scheduler",
    )
