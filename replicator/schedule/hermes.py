"""Script jobs in Hermes' own cron.

Every change is made with `hermes cron`. That exits 0 even when it fails, so jobs.json is read afterwards to check.
"""

import os
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from replicator.home import Home
from replicator.live.gateway import fires_jobs, platforms_with_home_channel
from replicator.live.installation import hermes_program
from replicator.schedule.launchers import launcher_path
from replicator.schedule.record import TASKS, Schedule, Task
from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.loading import load_json
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.programs import run_program
from replicator.system.words import quote

_SECONDS = 120

_Job = dict[str, Any]


class HermesCron:
    def __init__(self, home: Home) -> None:
        self._home = home

    def check(self, schedule: Schedule) -> None:
        if self.lacking(schedule):
            self._program()

    def present(self) -> list[str]:
        return [key for key in TASKS if self._jobs(key)]

    def lacking(self, schedule: Schedule) -> list[Task]:
        return [task for task in schedule.tasks if not self._in_place(task, schedule)]

    def add(self, schedule: Schedule, tasks: Sequence[Task]) -> None:
        """The new job is created before the old one is removed, so that a failure leaves one running."""
        for task in tasks:
            said = "" if self._fitting(task, schedule) else self._create(task, schedule)
            fitting = self._fitting(task, schedule)
            if not fitting:
                raise _refused(f"create the job {task.name}", said)
            self._remove(task.key, keep=fitting[0]["id"])

    def remove(self, keys: Sequence[str]) -> None:
        for key in keys:
            self._remove(key, keep=None)

    def advice(self) -> str:
        return "Hermes fires these jobs only while the gateway of this home runs."

    def why_idle(self) -> str:
        if fires_jobs(self._home) or self._fires_without_gateway():
            return ""
        return "no gateway runs for this home"

    def why_unheard(self, schedule: Schedule) -> str:
        targets, platforms = set(schedule.deliver.lower().split(",")), platforms_with_home_channel(self._home)
        names_a_chat = any(":" in target for target in targets)
        if names_a_chat or targets & platforms or (platforms and targets & {"origin", "all"}):
            return ""
        return "they are only kept in cron/output" if targets == {"local"} else "Hermes has no home channel for them"

    def _fires_without_gateway(self) -> bool:
        """Some people run `hermes cron tick` from another scheduler. Only the job's last run shows that."""
        if (self._home.root / "gateway.lock").exists():
            return False  # It was a gateway that ran the job, and has stopped since.
        return any(map(_ran_lately, (*self._jobs("tick"), *self._jobs("digest"))))

    def _in_place(self, task: Task, schedule: Schedule) -> bool:
        jobs = self._jobs(task.key)
        return len(jobs) == 1 and _fits(jobs[0], task, schedule)

    def _create(self, task: Task, schedule: Schedule) -> str:
        script = launcher_path(self._home, task.key).name
        options = ("--name", task.name, "--script", script, "--no-agent", "--deliver", schedule.deliver)
        return self._cron("create", f"every {task.minutes}m", *options)

    def _remove(self, key: str, keep: str | None) -> None:
        for id in {job["id"] for job in self._jobs(key)} - {keep}:
            said = self._cron("remove", str(id))
            if any(job["id"] == id for job in self._jobs(key)):
                raise _refused(f"remove the job {id}", said)

    def _fitting(self, task: Task, schedule: Schedule) -> list[_Job]:
        return [job for job in self._jobs(task.key) if _fits(job, task, schedule)]

    def _jobs(self, key: str) -> list[_Job]:
        """The jobs that run a task's launcher. Their names do not count, since a person may have renamed one."""
        path, script = self._home.root / "cron" / "jobs.json", launcher_path(self._home, key).name
        try:
            document = load_json(decode(path.read_bytes()).strip() or "[]")
        except FileNotFoundError:
            return []
        except Unreadable as error:
            raise ReplicatorError(f"{path}: {error}", hint="correct the file and run again", kind="jobs") from None
        jobs = document.get("jobs") if isinstance(document, dict) else document
        if not isinstance(jobs, list):
            return []
        records = (job for job in jobs if isinstance(job, dict))
        return [job for job in records if job.get("script") == script and isinstance(job.get("id"), str)]

    def _cron(self, *words: str) -> str:
        root = self._home.root
        # Without --profile, Hermes would put the job in the active profile and not in this home.
        profile = ["--profile", "default"] if (root / "active_profile").exists() else []
        env = {**os.environ, "HERMES_HOME": str(root), "NO_COLOR": "1"}
        done = run_program([self._program(), *profile, "cron", *words], _SECONDS, env=env, folder=root)
        return f"{done.text}\n{done.err}"

    def _program(self) -> str:
        program = hermes_program(self._home)
        if program is None:
            raise ReplicatorError(
                "the hermes program was not found",
                hint="add its folder to PATH, or schedule --with systemd or --with cron",
                state=UNCHANGED,
                kind="no-hermes",
            )
        return str(program)


def _fits(job: _Job, task: Task, schedule: Schedule) -> bool:
    timing = job.get("schedule")
    on_time = isinstance(timing, dict) and (timing.get("kind"), timing.get("minutes")) == ("interval", task.minutes)
    return bool(on_time and job.get("enabled", True) and job.get("no_agent") and job.get("deliver") == schedule.deliver)


def _ran_lately(job: _Job) -> bool:
    try:
        ran_at = datetime.fromisoformat(job["last_run_at"]).timestamp()
        return abs(time.time() - ran_at) < 2 * 60 * int(job["schedule"]["minutes"])
    except (KeyError, TypeError, ValueError):
        return False


def _refused(what: str, said: str) -> ReplicatorError:
    return ReplicatorError(
        f"Hermes did not {what}: {quote(said) or 'it gave no reason'}",
        hint="look at hermes cron list, and run again",
        kind="scheduler",
    )
