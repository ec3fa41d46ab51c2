"""When a snapshot or the daily summary is due, going by this home's last attempt at each.

Every tick asks, so this module imports little. Losing the record of an attempt only brings the next one forward.
"""

import os
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from replicator.home import Home
from replicator.settings.banks import Banks
from replicator.system.hashes import Hashes
from replicator.system.stored import Format
from replicator.system.user import user_folder

_FORMAT = Format()
_DAY = 86400
_FIRST_RETRY = 15 * 60
_TRIES_A_DAY = 3
_FILES_THAT_NAME_A_SERVER = ("hindsight/config.json", ".env", "config.yaml")


class Chore(StrEnum):
    """Work that comes due. Each value names the file that records the last attempt."""

    SNAPSHOT = "snapshot"
    CONSOLIDATION = "consolidation"


class Attempt(NamedTuple):
    at: float = 0
    failures: int = 0
    """How many in a row. An attempt counts as failed until it ends well, so a crash is retried like any failure."""

    def was_on_the_day_of(self, now: float) -> bool:
        return self.at // _DAY == now // _DAY


def snapshot_due(home: Home, settings: Banks, now: float) -> bool:
    """Whether it is time for a snapshot. After a failure: in 15 minutes, then twice as long each time."""
    last = _last_attempt(home, Chore.SNAPSHOT)
    pause: float = settings.every
    if last.failures:
        pause = min(_FIRST_RETRY * 2 ** min(last.failures - 1, 20), settings.every or _DAY)
    # An attempt lies in the future once the clock is set back, and must not hold up the next one.
    too_soon = bool(last.at) and 0 <= now - last.at < pause
    return not too_soon and _uses_hindsight(home, settings)


def consolidation_due(home: Home, settings: Banks, now: float) -> bool:
    """Whether today's time has passed, in UTC, and today's summary is still owed.

    Each try costs model tokens, so a day has only three.
    """
    last = _last_attempt(home, Chore.CONSOLIDATION)
    may_retry = 0 < last.failures < _TRIES_A_DAY
    owed = may_retry or not last.was_on_the_day_of(now)
    time_has_come = now % _DAY >= settings.consolidate_at.seconds
    return time_has_come and owed and _uses_hindsight(home, settings)


def record_start(home: Home, chore: Chore, now: float) -> None:
    last = _last_attempt(home, chore)
    failures = last.failures
    if chore is Chore.CONSOLIDATION and not last.was_on_the_day_of(now):
        failures = 0  # Each day's summary has its own tries.
    _FORMAT.save(_path(home, chore), Attempt(now, failures + 1)._asdict())


def record_success(home: Home, chore: Chore, now: float) -> None:
    _FORMAT.save(_path(home, chore), Attempt(now)._asdict())


def may_name_server(home: Home, settings: Banks, hashes: Hashes) -> bool:
    """A quick check that is false only if the home names no Hindsight server, as most do not.

    The answer is kept in `hashes`, so the home's files are read again only when one of them has changed.
    """
    if not settings.enabled:
        return False
    if settings.url or any(name.startswith("HINDSIGHT_") for name in os.environ):
        return True
    try:
        roots = (home.root, *sorted(home.root.glob("profiles/*/")))
        paths = [f"{root}/{name}" for root in roots for name in _FILES_THAT_NAME_A_SERVER]
        paths.append(f"{user_folder()}/.hindsight/config.json")
        return hashes.of_files("hindsight", paths, lambda: _uses_hindsight(home, settings))
    except OSError:
        return True


def _uses_hindsight(home: Home, settings: Banks) -> bool:
    # Imported here so that an idle tick, which has its answer already, does not load it.
    from replicator.banks.server import uses_hindsight

    return uses_hindsight(home, settings)


def _last_attempt(home: Home, chore: Chore) -> Attempt:
    match _FORMAT.load(_path(home, chore)):
        case {"at": int(at) | float(at), "failures": int(failures)}:
            return Attempt(at, failures)
    return Attempt()


def _path(home: Home, chore: Chore) -> Path:
    return home.state_dir / "banks" / f"{chore}.json"
