"""Time between two moments on one machine, for when a wrong answer would be unsafe.

The wall clock can be set. The steady one cannot, but starts anew with each boot, and on some systems stands still
during sleep. So a span is given as two bounds, and each caller takes the one that errs on its safe side.
"""

import math
import sys
import time
from typing import NamedTuple

from replicator.system.epoch import boot_id


class Moment(NamedTuple):
    wall: float
    steady: float
    boot: str

    def at_least_until(self, later: "Moment") -> float:
        return min(self._spans(later), default=0)

    def at_most_until(self, later: "Moment") -> float:
        return max(self._spans(later), default=math.inf)

    def leads_to(self, later: "Moment") -> bool:
        """False after a restart, or once a clock has been set back past this moment."""
        return bool(self._spans(later))

    def _spans(self, later: "Moment") -> tuple[float, ...]:
        spans = (later.wall - self.wall, later.steady - self.steady)
        return spans if later.boot == self.boot and min(spans) >= 0 else ()


def now() -> Moment:
    return Moment(time.time(), _steady(), boot_id())


def _steady() -> float:
    """The clock that goes on during sleep has another name on each system."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    if sys.platform == "darwin":
        return time.clock_gettime(time.CLOCK_MONOTONIC)
    return time.monotonic()
