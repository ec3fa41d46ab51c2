"""The deletion guards: a loss that looks like a wipe waits for a person."""

from collections.abc import Collection, Mapping

from .model import Standing


def wiped(
    removed: Collection[str], *, had: int, kept: int, before: Mapping[str, Standing], by_share: bool = True
) -> set[str]:
    """Which of the removed units to hold, in a component that `had` units and `kept` some of them.

    A held removal stays held however the component grows again, or the next addition would release a wipe.
    """
    everything = had >= 3 and kept == 0
    large_share = by_share and len(removed) >= 10 and 3 * len(removed) > had
    return {unit for unit in removed if everything or large_share or before.get(unit) is Standing.HELD}
