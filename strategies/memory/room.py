"""What enters a home's memory. No entry is evicted, and none enters that would take the file past its limit."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..model import Units
from .entries import DELIMITER, usage

WAITED_PERCENT = 80
"""What has waited fills a file only this far, so that room which the agent frees stays its own."""


class Intake(NamedTuple):
    waiting: frozenset[str]
    reason: str


def intake(
    staying: Units, incoming: Units, replaced: Mapping[str, str], waited: Collection[str], limit: int, *, now: int
) -> Intake:
    """Which incoming entries wait: rewordings enter first, then new entries, then those that have waited.

    `replaced` gives the staying entry that leaves when a rewording enters. `now` is the file's present usage:
    a rewording may always fill it as far again. A limit of 0 is no limit.
    """
    growth = {
        unit: len(text) - len(staying[replaced[unit]]) if unit in replaced else len(text) + len(DELIMITER)
        for unit, text in incoming.items()
    }
    used = usage(staying) if staying else -len(DELIMITER)
    total = max(used + sum(growth.values()), *map(len, incoming.values()), 0)
    waiting = set()
    for unit in sorted(incoming, key=lambda unit: (0, growth[unit]) if unit in replaced else (1, unit in waited)):
        ceiling = limit * WAITED_PERCENT // 100 if unit in waited else limit
        if unit in replaced:
            ceiling = max(ceiling, now)
        # One entry over the limit would make Hermes refuse every replace and remove in the file.
        if not limit or (used + growth[unit] <= ceiling and len(incoming[unit]) <= limit):
            used += growth[unit]
        else:
            waiting.add(unit)
    enough = -(-total * 100 // WAITED_PERCENT)
    reason = f"no room for it yet ({max(used, 0)} of {limit} characters used); a limit of {enough} would fit all"
    return Intake(frozenset(waiting), reason)
