"""The check of the other machines: whether any has gone silent."""

import time
from collections.abc import Iterator

from replicator.doctor.finding import Finding, Grade
from replicator.engine.session import Session
from replicator.operations.heartbeat import current_heartbeats
from replicator.operations.standby import Placed
from replicator.repo.view import View
from replicator.system.hints import command
from replicator.system.words import listed, span


def check_fleet(session: Session, view: View) -> Iterator[Finding]:
    """One that nobody watches, such as a laptop without jobs, is only a warning."""
    heartbeats, now, silent, unknown = current_heartbeats(session, view), time.time(), [], []
    for name, jobs in Placed(session, view).jobs_of_others(session.name).items():
        heard = heartbeats.of(name)
        if heard is None:
            unknown.append(name)
        elif heard.is_silent(now):
            grade = Grade.PROBLEM if heard.is_watched(has_jobs=bool(jobs)) else Grade.WARNING
            message = f"{name} has been silent for {span(now - heard.at)}"
            fix = f"sync there, or if it is gone for good: {command('jobs', 'retire', name)}"
            silent.append(Finding("fleet", grade, message, fix, [f"its jobs: {listed(jobs)}"] if jobs else []))
    all_heard = f"no machine is known to be silent; unknown: {listed(unknown)}" if unknown else "no machine is silent"
    yield from silent or [Finding("fleet", Grade.OK, all_heard)]
