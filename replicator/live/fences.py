"""Raises and lifts the fences of jobs in a live file.

This is no plan, and does not go through `apply_plan`: it must work with the remote away, and while a run that hangs
has the run lock. It needs only Hermes' own lock, since a fence changes nothing that a merge can see.
"""

import os
import time
from collections.abc import Callable

from replicator.catalog import JOBS, profile_of
from replicator.home import Home
from replicator.settings.schema import Limits
from replicator.strategies.cron.fence import may_have_fences
from replicator.strategies.cron.file import fenced_jobs, with_fences
from replicator.strategies.model import Context, Unreadable
from replicator.system import disk
from replicator.system.errors import ReplicatorError
from replicator.system.hashes import stamp_at
from replicator.system.locks import LockTimeout, file_lock
from replicator.system.regular import read_regular

_LOCK_WAIT = 10
_TRIES = 3

MayFire = Callable[[str], bool | None]
"""Asked of a job's id at the moment of the write. `None` leaves the job as it is."""


def set_fences(home: Home, path: str, may_fire: MayFire) -> None:
    target = os.path.realpath(home.root / path)
    if _changed(home, target, may_fire) is None:
        return
    try:
        with file_lock(home.root / (profile_of(path) + JOBS.lock), _LOCK_WAIT):
            # Hermes before 0.17 takes no lock.
            for _ in range(_TRIES):
                stamp, data = stamp_at(target), _changed(home, target, may_fire)
                if data is None:
                    return
                if stamp_at(target) == stamp:
                    disk.replace_file(target, data)
                    return
    except LockTimeout:
        pass
    raise ReplicatorError(
        f"Hermes kept {path} busy, so a job with a standby could not be switched", hint="run again", kind="jobs"
    )


def fenced_in(home: Home, path: str) -> dict[str, str]:
    """The name of each fenced job, by its id."""
    try:
        live = _read(os.path.realpath(home.root / path))
        return fenced_jobs(live, _context(home)) if live and may_have_fences(live) else {}
    except (OSError, Unreadable):
        return {}


def has_marks(home: Home, path: str) -> bool:
    """Whether the file may have a fence to lift, or the mark of one that a person ended."""
    try:
        return may_have_fences(_read(os.path.realpath(home.root / path)) or b"")
    except (OSError, Unreadable):
        return False


def _changed(home: Home, target: str, may_fire: MayFire) -> bytes | None:
    try:
        live = _read(target)
        return with_fences(live, may_fire, _context(home)) if live else None
    except Unreadable:
        return None  # A sync holds such a file, and says why.


def _read(target: str) -> bytes | None:
    return read_regular(target, Limits().file_size)


def _context(home: Home) -> Context:
    return Context(root=str(home.root), now=time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()))
