"""The base rule: what a run in a given mode does with a verdict, and where the base stands after each step.

The base only ever moves to a value from which both sides now descend. So whenever a run stops, between the
push and the apply or for good as a one-way run does, the next one still sees who changed what.
"""

from collections.abc import Iterable
from typing import NamedTuple

from .model import Mode, Standing
from .sides import Sides, Verdict, carried_out


class Settled(NamedTuple):
    verdict: Verdict
    local: str | None
    remote: str | None
    sends: bool
    receives: bool
    base_pushed: str | None
    base_applied: str | None

    @property
    def home(self) -> str | None:
        """The unit in the home once the run is over."""
        return self.verdict.home if self.receives else self.local


class SettledDocument(NamedTuple):
    """A whole document after each step."""

    units: list[Settled]
    home: dict[str, str]
    shared: dict[str, str]
    base_pushed: dict[str, str]
    base_applied: dict[str, str]

    @property
    def sends(self) -> bool:
        return any(unit.sends for unit in self.units)

    @property
    def receives(self) -> bool:
        return any(unit.receives for unit in self.units)


def settle(verdict: Verdict, sides: Sides, mode: Mode) -> Settled:
    base, local, remote = sides.of(verdict.unit)
    outgoing, incoming = verdict.shared != remote, verdict.home != local
    sends = outgoing and mode.sends
    receives = incoming and _may_write_home(mode, local)
    if mode is Mode.RESTORE:
        base = _base_in_restore(verdict, base, local, remote)

    if verdict.standing is not Standing.AGREED:
        # The sides stay apart, so the last value on which they agreed is still the one to merge from.
        return Settled(verdict, local, remote, sends, receives, base, base)

    # Once the home's side is in the remote, or was there already, both descend from it.
    already_agreed = not (outgoing or incoming)
    pushed = local if sends or already_agreed else base
    if not receives:
        applied = pushed
    elif outgoing and not sends:
        # A pull merged in the remote's edit. The home's own edit must still show as one, for a later run to send.
        applied = remote
    else:
        applied = verdict.home
    return Settled(verdict, local, remote, sends, receives, pushed, applied)


def settle_document(verdicts: Iterable[Verdict], sides: Sides, mode: Mode) -> SettledDocument:
    """Units without a verdict stay as they are on every side."""
    units = [settle(verdict, sides, mode) for verdict in verdicts]
    if mode.sends:
        units = _with_replaced_in_base(units)
    return SettledDocument(
        units,
        home=carried_out(sides.local, [(unit.verdict, unit.verdict.home) for unit in units if unit.receives]),
        shared=carried_out(sides.remote, [(unit.verdict, unit.verdict.shared) for unit in units if unit.sends]),
        base_pushed=carried_out(sides.base, [(unit.verdict, unit.base_pushed) for unit in units]),
        base_applied=carried_out(sides.base, [(unit.verdict, unit.base_applied) for unit in units]),
    )


def _with_replaced_in_base(units: list[Settled]) -> list[Settled]:
    """Once a unit's successor is in the remote, both sides descend from the home's value, so that becomes the base.

    The value may never have been sent itself: an edit of free-form memory goes out inside the merged text, under
    another name. Without a base, a run after a crash or a push would take it for a new entry, and share both texts.
    """
    replaced = {unit.verdict.replaces for unit in units if unit.verdict.standing is Standing.AGREED}
    result = []
    for unit in units:
        if unit.verdict.unit in replaced and unit.verdict.standing is Standing.AGREED:
            unit = unit._replace(base_pushed=unit.local, base_applied=unit.home)
        result.append(unit)
    return result


def _may_write_home(mode: Mode, local: str | None) -> bool:
    if mode is Mode.ADD:
        return local is None  # A run that only adds changes nothing that the home has.
    return mode.receives


def _base_in_restore(verdict: Verdict, base: str | None, local: str | None, remote: str | None) -> str | None:
    if verdict.standing.saved and verdict.home is None:
        return remote  # The instance lacks the unit on purpose, and only a base can say so.
    if verdict.home != local and (local is None or verdict.standing.saved):
        # What is about to be put back no longer counts as deleted, and a saved side may be older than the base.
        return None
    return base
