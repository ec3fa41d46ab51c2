"""What enters a home's memory. No entry is evicted, and none enters that would take the file past its limit."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..model import Units
from .entries import DELIMITER, usage

WAITED_PERCENT = 80
"""Entries that have waited fill a file only this far. Otherwise they would take all room that the agent frees."""


class Intake(NamedTuple):
    waiting: frozenset[str]
    reason: str
    """What to tell a person about each entry that waits."""


def intake(
    staying: Units, incoming: Units, replaced: Mapping[str, str], waited: Collection[str], limit: int, *, now: int
) -> Intake:
    """Which incoming entries wait: rewordings enter first, then new entries, then those that have waited.

    `replaced` gives the staying entry that leaves when a rewording enters. `now` is the file's present usage:
    a rewording may always fill it as far again. A limit of 0 is no limit.
    """

    def growth(unit: str) -> int:
        if unit in replaced:
            return len(incoming[unit]) - len(staying[replaced[unit]])
        return len(incoming[unit]) + len(DELIMITER)

    def turn(unit: str) -> tuple[int, int]:
        if unit in replaced:
            return 0, growth(unit)  # A rewording that shrinks makes room for the next one.
        return 1, unit in waited

    # The first entry of a file needs no delimiter.
    used = usage(staying) if staying else -len(DELIMITER)
    total = max(used + sum(map(growth, incoming)), *map(len, incoming.values()), 0)
    waiting = set()
    for unit in sorted(incoming, key=turn):
        ceiling = limit * WAITED_PERCENT // 100 if unit in waited else limit
        if unit in replaced:
            ceiling = max(ceiling, now)
        # One entry over the limit would make Hermes refuse every replace and remove in the file.
        fits = used + growth(unit) <= ceiling and len(incoming[unit]) <= limit
        if fits or not limit:
            used += growth(unit)
        else:
            waiting.add(unit)
    enough = math.ceil(total * 100 / WAITED_PERCENT)
    reason = f"no room for it yet ({max(used, 0)} of {limit} characters used); a limit of {enough} would fit all"
    return Intake(frozenset(waiting), reason)
