"""When this home last synced, failed and did its periodic work. It is advice for people, so losing it is harmless."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from typing import NamedTuple

from replicator.home import Home
from replicator.system.errors import ReplicatorError, from_os_error
from replicator.system.stored import Format

_FORMAT = Format()


class Health(NamedTuple):
    last_success: float | None = None
    last_error: str | None = None
    last_error_at: float | None = None
    failing_since: float | None = None
    """When the failures began, if no run has succeeded since."""


class Work(StrEnum):
    """Each has a file of its own, since they are done by different processes."""

    TICK = "tick"
    DIGEST = "digest"
    BANK_SNAPSHOT = "bank-snapshot"
    SCHEDULING = "scheduling"


class Done(NamedTuple):
    at: float
    uptime: float
    """The monotonic clock, which stands still while the machine sleeps."""

    def seconds_awake_since(self) -> float:
        """For how long the machine has run since, at the least. After a restart only the new uptime counts."""
        uptime = time.monotonic()
        awake = uptime - self.uptime if uptime >= self.uptime else uptime
        return min(awake, time.time() - self.at)


def record_done(home: Home, work: Work) -> None:
    if home.state_dir.is_dir():
        with suppress(OSError):
            done = Done(time.time(), time.monotonic())
            _FORMAT.save(home.state_dir / f"last-{work}.json", done._asdict(), flush=False)


def last_done(home: Home, work: Work) -> Done | None:
    try:
        values = _FORMAT.load_if_readable(home.state_dir / f"last-{work}.json")
        return Done(float(values["at"]), float(values["uptime"]))
    except (KeyError, TypeError, ValueError, ReplicatorError):
        return None


def load_health(home: Home) -> Health:
    try:
        return Health(**_FORMAT.load_if_readable(home.state_dir / "health.json"))
    except (TypeError, ReplicatorError):  # Even one of a newer format is simply made again.
        return Health()


@contextmanager
def recording(home: Home, *, success: bool = True) -> Iterator[None]:
    """Record a failure of the work inside and, if it is a whole run, its `success`."""
    try:
        yield
    except (ReplicatorError, OSError) as error:
        record_failure(home, from_os_error(error) if isinstance(error, OSError) else error)
        raise
    if success:
        record_success(home)


def record_success(home: Home) -> None:
    _save(home, load_health(home)._replace(last_success=time.time(), failing_since=None))


def record_failure(home: Home, error: ReplicatorError) -> None:
    old, now = load_health(home), time.time()
    since = min(old.failing_since or now, now)  # Never in the future, whatever the clock has done.
    _save(home, old._replace(last_error=error.message, last_error_at=now, failing_since=since))


def _save(home: Home, health: Health) -> None:
    with suppress(OSError):
        _FORMAT.save(home.state_dir / "health.json", health._asdict(), flush=False)
