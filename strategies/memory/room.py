"""What enters a home's memory. No entry is evicted, and a sync leaves the agent room for what it learns next."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..model import Standing, Units
from ..sides import Sides, Verdict
from .entries import DELIMITER, usage

_FILLED_PERCENT = 80
_MOST_KEPT_FREE = 500
"""Two entries of the usual length. A large limit needs no more than that."""


class Intake(NamedTuple):
    waiting: frozenset[str]
    growth: Mapping[str, int]
    """The characters that each incoming entry adds to the file."""
    used: int
    limit: int
    enough: int
    """The least limit at which nothing would wait."""

    def wait(self, unit: str, text: str, sides: Sides) -> Verdict:
        """The verdict on an entry that waits."""
        reason = f"{self._obstacle(unit, text)}; a limit of {self.enough} would fit all"
        return sides.stay(unit, Standing.WAITING, reason)._replace(limit_needed=self.enough)

    def _obstacle(self, unit: str, text: str) -> str:
        if len(text) > self.limit:
            return f"it alone is over the limit of {self.limit} characters"
        used = f"{max(self.used, 0)} of {self.limit} characters used"
        if self.used + self.growth[unit] > self.limit:
            return f"no room for it ({used})"
        return f"the last {self.limit - _filled(self.limit)} characters are kept for the agent to learn ({used})"


def intake(
    staying: Units,
    incoming: Units,
    replaced: Mapping[str, str],
    waited: Collection[str],
    limit: int,
    *,
    now: int,
    keeps_room: bool = False,
) -> Intake:
    """Which incoming entries wait: rewordings enter first, then new entries, then those that have waited.

    `replaced` gives the staying entry that leaves when a rewording enters. `now` is the file's present usage. With
    `keeps_room`, new entries leave the agent its share of the limit, as those that have waited always do.
    A limit of 0 is no limit.
    """
    growth = {unit: len(text) + len(DELIMITER) for unit, text in incoming.items()}
    growth |= {unit: len(text) - len(staying[replaced[unit]]) for unit, text in incoming.items() if unit in replaced}
    # The first entry of a file needs no delimiter.
    used = usage(staying) if staying else -len(DELIMITER)
    total = max(used + sum(growth.values()), *map(len, incoming.values()), 0)
    # An empty home that can hold everything becomes a copy of the agent, with as much room as the original has.
    is_a_copy = not now and total <= limit

    def turn(unit: str) -> tuple[int, int]:
        if unit in replaced:
            return 0, growth[unit]  # A rewording that shrinks makes room for the next one.
        return 1, unit in waited

    def ceiling(unit: str) -> int:
        if unit in replaced:
            # An outdated wording is worse than a full file.
            return max(_filled(limit) if unit in waited else limit, now)
        if unit in waited:
            return _filled(limit)  # Else these would take all room that the agent frees.
        if keeps_room and not is_a_copy:
            # What takes the place of removed entries, as after condensing, costs the agent no room.
            return max(_filled(limit), min(now, limit))
        return limit

    waiting = set()
    for unit in sorted(incoming, key=turn):
        # One entry over the limit would make Hermes refuse every replace and remove in the file.
        fits = used + growth[unit] <= ceiling(unit) and len(incoming[unit]) <= limit
        if fits or not limit:
            used += growth[unit]
        else:
            waiting.add(unit)
    return Intake(frozenset(waiting), growth, used, limit, limit_for(total))


def limit_for(used: int) -> int:
    """The least limit at which a sync fills a file this far."""
    return min(math.ceil(used * 100 / _FILLED_PERCENT), used + _MOST_KEPT_FREE)


def _filled(limit: int) -> int:
    """How far a sync fills a file. The rest is the agent's."""
    return max(limit * _FILLED_PERCENT // 100, limit - _MOST_KEPT_FREE)
