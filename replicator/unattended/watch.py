"""Watch: a tick soon after each write, and one at every interval. Between two ticks it holds no lock and no connection.

The lookout only makes ticks sooner and cheaper. What it misses is found by a comparison of every file, now and then.
"""

import gc
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from replicator.engine.health import Work, record_done
from replicator.engine.leases import Leases
from replicator.home import Home
from replicator.live.lookout import Lookout, Seen
from replicator.live.witness import witness
from replicator.system.errors import ReplicatorError, from_os_error
from replicator.system.hints import Placeholder, command
from replicator.unattended.pause import paused
from replicator.unattended.tick import TickResult, tick

_TICKS_PER_FULL_COLLECTION = 100


class Pace(NamedTuple):
    """In seconds."""

    look: float = 1.0
    quiet: float = 0.4
    """A burst of writes has settled after so long without one."""
    longest_burst: float = 1.2
    quiet_after_removal: float = 1.0
    longest_removal: float = 60
    """A wipe must meet the deletion guard whole, and not in pieces that are each too small for it."""
    full_check: float = 900


class Turn(NamedTuple):
    at: float
    outcome: TickResult | ReplicatorError
    blind: str
    """Why writes in the trees are found only at the interval, if they are."""


class Watch:
    def __init__(self, home: Home, every: float, *, heard: bool = True, pace: Pace | None = None) -> None:
        self._home, self._every, self._heard, self._pace = home.require(), every, heard, pace or Pace()
        self._lookout = Lookout(home)
        self._next_poll = self._polled_at = self._checked_at = 0.0
        self._owes_tick = self._has_been_member = False
        self._ticks = 0
        self.stopping = False
        """Set it to end `turns`, after one more tick if something was written."""

    def turns(self) -> Iterator[Turn]:
        with closing(self._lookout):
            self._lookout.start()
            while not self.stopping:
                self._settle(self._lookout.look())
                if self._is_poll_due():
                    yield self._poll()
                elif self._owes_tick:
                    yield self._tick(chores=False)
                time.sleep(max(min(self._pace.look, self._next_poll - time.monotonic()), self._pace.look / 10))
            if self._lookout.look().written or self._owes_tick:
                yield self._tick(chores=False)

    def _settle(self, seen: Seen) -> None:
        """Wait for the end of the burst that `seen` is the start of."""
        pace, start = self._pace, time.monotonic()
        while seen.written:
            self._owes_tick = True
            longest = pace.longest_removal if seen.removed else pace.longest_burst
            if time.monotonic() - start >= longest:
                return
            time.sleep(pace.quiet_after_removal if seen.removed else pace.quiet)
            seen = self._lookout.look()

    def _is_poll_due(self) -> bool:
        """Only the wall clock shows that the machine has slept, and only the other is never set."""
        return time.monotonic() >= self._next_poll or abs(time.time() - self._polled_at) >= self._every

    def _poll(self) -> Turn:
        self._next_poll, self._polled_at = time.monotonic() + self._every, time.time()
        if abs(self._polled_at - self._checked_at) >= self._pace.full_check:
            # No event comes for a write from another host, through a hard link, or while the system's queue was full.
            self._checked_at = self._polled_at
            self._lookout.witness.forget()
            if self._lookout.failure:
                self._lookout.start()
        record_done(self._home, Work.TICK)
        return self._tick(chores=True)

    def _tick(self, *, chores: bool) -> Turn:
        now, began, self._owes_tick = time.time(), time.monotonic(), False
        outcome: TickResult | ReplicatorError
        token = witness.set(None if self._lookout.failure else self._lookout.witness)
        try:
            self._require_membership()
            outcome = tick(self._home, now, heard=self._heard, chores=chores)
            self._owes_tick = bool(outcome.skipped)  # As soon as the other run, or the deploy, has ended.
        except ReplicatorError as error:
            outcome = error
        except OSError as error:
            outcome = from_os_error(error)
        finally:
            witness.reset(token)
        with suppress(ReplicatorError, OSError):  # The tick has said why.
            self._next_poll = min(self._next_poll, began + Leases(self._home).longest_gap())
        self._ticks += 1
        # The program's own objects are there for good, and need not be searched for garbage after each tick.
        gc.collect(1 if self._ticks % _TICKS_PER_FULL_COLLECTION else 2)
        return Turn(now, outcome, self._lookout.failure)

    def _require_membership(self) -> None:
        """A tick would join a home that is only half put back to the default remote."""
        if self._home.settings_file.exists():
            self._has_been_member = True
        elif self._has_been_member and not paused(self._home):
            restore = command("restore", Placeholder("REMOTE"), "--name", Placeholder("NAME"))
            raise ReplicatorError(
                f"{self._home.settings_file} is gone, so nothing syncs until it is back",
                hint=f"if the home was wiped: {restore}",
                kind="not-joined",
            )
