"""The leases that this home holds and those that it watches, timed by its own clock.

`strategies.cron.standby` has the rules. An idle run and the plugin load this, so it imports nothing heavy.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from replicator.home import Home
from replicator.strategies.model import Key
from replicator.system import clock
from replicator.system.clock import Moment
from replicator.system.errors import ReplicatorError
from replicator.system.stored import Format, Values

FILE = "leases.json"
_FORMAT = Format()

TICKS = 3
"""How many ticks a lease should last. One of them then falls between `FENCE` and the end, with time to spare."""

# Shares of a lease's length.
RENEW = 0.1
CLAIM = 0.25
"""If a heartbeat has not renewed it by now, a commit must."""
FENCE = 0.5
END = 0.9
"""The rest allows for clocks that run at different rates."""


class Held(NamedTuple):
    after: int
    since: Moment | None
    """From just before the last renewal that counts. `None` if there has been none."""

    def used(self) -> float:
        """The share of the lease that may have gone."""
        return self.since.at_most_until(clock.now()) / self.after if self.since else math.inf


class Watched(NamedTuple):
    after: int
    holder: str
    term: str
    heartbeat: str
    since: Moment
    """From just after this term and this heartbeat were first seen together."""

    def has_ended(self, asked: Moment) -> bool:
        """`asked` is from just before a look at the remote that showed no renewal."""
        return self.since.at_least_until(asked) >= self.after


class Leases:
    """Hold the run lock to change them."""

    def __init__(self, home: Home) -> None:
        self._home, self._path = home, home.state_dir / FILE
        self.held: dict[Key, Held] = {}
        self.watched: dict[Key, Watched] = {}
        stored = _FORMAT.load(self._path)
        with suppress(KeyError, TypeError, ValueError):
            for path, id, after, since in stored["held"]:
                self.held[path, id] = Held(max(int(after), 1), _moment(*since) if since else None)
            for path, id, after, holder, term, heartbeat, since in stored["watched"]:
                self.watched[path, id] = Watched(int(after), holder, term, heartbeat, _moment(*since))
        self._saved = self._values()

    def notice(self, heartbeats: Mapping[str, str]) -> None:
        """Take in a listing of the remote, made just now."""
        for key, watched in self.watched.items():
            heartbeat, now = heartbeats.get(watched.holder, ""), clock.now()
            if heartbeat != watched.heartbeat or not watched.since.leads_to(now):
                self.watched[key] = watched._replace(heartbeat=heartbeat, since=now)

    def has_used(self, share: float) -> bool:
        return any(held.used() >= share for held in self.held.values())

    def longest_gap(self) -> float:
        """Between two ticks, if each lease here is to be renewed in time even when one of them fails."""
        lengths = [held.after for held in self.held.values()] + [watched.after for watched in self.watched.values()]
        return min(lengths, default=math.inf) / (2 * TICKS)

    def is_any_holder_silent(self) -> bool:
        return any(watched.has_ended(clock.now()) for watched in self.watched.values())

    def renewed(self, began: Moment) -> None:
        """A heartbeat that was begun then has just been confirmed."""
        for key, held in self.held.items():
            if held.used() < END:
                self.held[key] = held._replace(since=began)

    def may_fire(self, key: Key, share: float = FENCE) -> bool | None:
        """`None` for a job on which this home holds no lease."""
        return self.held[key].used() < share if key in self.held else None

    def fence(self, share: float = FENCE) -> None:
        """Switch off each job that has used this much of its lease. It needs neither the remote nor the run lock."""
        for path in {path for (path, _), held in self.held.items() if held.used() >= share}:
            self._fence_in(path, share)

    def fenced(self) -> dict[Key, str]:
        """The name of each job that is switched off for want of a renewal."""
        found: dict[Key, str] = {}
        for path in {path for (path, _), held in self.held.items() if held.used() >= FENCE}:
            from replicator.live.fences import fenced_in

            found |= {(path, id): name for id, name in fenced_in(self._home, path).items() if (path, id) in self.held}
        return found

    def save(self) -> None:
        if self._values() != self._saved:
            _FORMAT.save(self._path, self._values())
            self._saved = self._values()

    def _fence_in(self, path: str, share: float) -> None:
        from replicator.live.fences import set_fences  # Only a lease that is running out needs it.

        set_fences(self._home, path, lambda id: False if self.may_fire((path, id), share) is False else None)

    def _values(self) -> Values:
        return {
            "held": [[*key, *held] for key, held in self.held.items()],
            "watched": [[*key, *watched] for key, watched in self.watched.items()],
        }


def fence_if_able(home: Home) -> None:
    """Switch off the jobs whose lease is running out. If that fails the run goes on, since a renewal is the cure."""
    with suppress(ReplicatorError, OSError):
        Leases(home).fence()


def _moment(wall: float, steady: float, boot: str) -> Moment:
    return Moment(float(wall), float(steady), str(boot))
