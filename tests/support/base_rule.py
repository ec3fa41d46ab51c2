"""What a run leaves behind when it carries out a strategy's verdicts, by the product's own base rule."""

from typing import NamedTuple

from replicator.plan.standings import standings_after
from replicator.strategies.settle import settle_document


class AfterRun(NamedTuple):
    home: dict
    shared: dict
    base: dict
    standings: dict
    saved: dict
    """The home's side of the units in which it differs from the fleet. Only a run that sends stores it."""


def after_run(verdicts, sides, mode, *, crash=False, only=None):
    """A `crash` comes between the push and the apply. A run that is `only` about one unit keeps the other standings."""
    settled = settle_document(verdicts, sides, mode)
    unselected = {} if only is None else {unit: standing for unit, standing in sides.before.items() if unit != only}
    after_push, after_apply = dict(unselected), dict(unselected)
    for each in settled.units:
        unit = each.verdict.unit
        after_push[unit], after_apply[unit] = standings_after(each, sides.before.get(unit), mode)
    saved = {unit: value for unit, value in settled.home.items() if after_apply.get(unit) and after_apply[unit].saved}
    if crash:
        return AfterRun(dict(sides.local), settled.shared, settled.base_pushed, _remembered(after_push), saved)
    return AfterRun(settled.home, settled.shared, settled.base_applied, _remembered(after_apply), saved)


def _remembered(standings):
    return {unit: standing for unit, standing in standings.items() if standing is not None}
