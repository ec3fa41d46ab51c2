"""Recognises a config that fell to a few keys, or was replaced by Hermes' sample or by its defaults.

All three lose what a person chose. So the choices are counted, however many other keys come or go.
"""

from collections.abc import Collection

from ..model import WHOLE, Context, Standing
from ..sides import Sides
from .factory import MODEL, USUAL, is_factory, is_migrated_key, knows_defaults_of, version_number
from .keys import path_of
from .policy import VERSION

_FEWEST_FOR_ALL = 3
_FEWEST_FOR_MOST = 4
_MANY_KEYS = 20
_FLAGS = "onboarding"
"""Hermes notes there which hints it has shown."""


def reset_seen(sides: Sides, context: Context, *, wiped: bool = False) -> str:
    """What shows that the home's file was reset, in numbers. Empty if it was not. `sides.saved` has its own values."""
    if not wiped and _had(sides).items() <= sides.local.items():
        return ""
    change = _Change(sides, context)
    # A hold lasts although a person sets some keys again, or the rest would go out as an edit.
    still_held = sides.before.get(WHOLE) is Standing.HELD and bool(change.lost)
    if not (wiped or still_held or change.is_reset()):
        return ""
    counted = change.choices if change.lost else change.had
    lost = len(change.lost or change.had.keys() - sides.local.keys())
    noun = "setting" if len(counted) == 1 else "settings"
    return f"the config was reset, and lost {lost:,} of {len(counted):,} {noun}"


def is_meant_reset(sides: Sides, context: Context) -> bool:
    """Whether a person lets a reset through. It may have changed the version too, but is no migration."""
    return context.allow_deletes and bool(reset_seen(sides, context))


def set_since(sides: Sides, context: Context) -> set[str]:
    """The keys of a reset file that a person must have set: they are new, no defaults, and too few to be a sample."""
    changed = {unit for unit, value in sides.local.items() if value != sides.base.get(unit)}
    gained = changed - {*sides.remote, *sides.saved, *sides.before}
    if len(gained) >= _MANY_KEYS:
        return set()
    # A new key beside another model than the restored one would send that model to the wrong place.
    others = (unit for unit in gained if path_of(unit)[0] not in (MODEL, _FLAGS))
    return {unit for unit in others if not is_factory(unit, sides.local[unit], context)}


def _had(sides: Sides) -> dict[str, str]:
    """The values that the home had at its last sync."""
    had = {unit: value for unit, value in sides.base.items() if not _was_apart(sides, unit)}
    had |= {unit: value for unit, value in sides.saved.items() if sides.before.get(unit) is Standing.OWN}
    # A value that became a secret is still in the file.
    return {unit: value for unit, value in had.items() if unit != VERSION and unit not in sides.secrets}


def _was_apart(sides: Sides, unit: str) -> bool:
    return unit in sides.before and sides.before[unit].saved


class _Change:
    """What became of the values that the home had at its last sync."""

    def __init__(self, sides: Sides, context: Context) -> None:
        self._sides, self._context = sides, context
        self.had = _had(sides)
        self.choices = {unit for unit, value in self.had.items() if self._is_choice(unit, value)}
        self._changed = {unit for unit in self.choices if sides.local.get(unit) != self.had[unit]}
        self.lost = self._lost()

    def is_reset(self) -> bool:
        # Own keys come in blocks, such as a server with its arguments, and removing one block is an edit.
        shared = {unit for unit in self.choices if not _was_apart(self._sides, unit)}
        sections = {path_of(unit)[0] for unit in self.lost}
        if self.lost == self.choices and len(sections) >= (1 if self._is_rewritten() else _FEWEST_FOR_ALL):
            return True
        return self._lost_most(shared) or self._lost_the_usual(shared & USUAL.keys())

    def _lost_most(self, choices: set[str]) -> bool:
        lost = self.lost & choices
        if MODEL in lost:
            fewest = 1
        elif self._lost_its_version() or self._is_rewritten():
            fewest = 2
        else:
            fewest = _FEWEST_FOR_ALL if lost == choices else _FEWEST_FOR_MOST
        return len(lost) >= fewest and 2 * len(lost) > len(choices)

    def _lost_the_usual(self, choices: set[str]) -> bool:
        """Where defaults that we do not know pass for choices and survive, the keys that we do know still tell."""
        if knows_defaults_of(self._sides.local, self._context):
            return False
        local = self._sides.local
        back = {unit for unit in choices if local.get(unit) == USUAL[unit]}
        kept = choices - self._changed
        return not kept and (MODEL in back or len(back) >= _FEWEST_FOR_ALL)

    def _is_choice(self, unit: str, value: str) -> bool:
        sides = self._sides
        if is_factory(unit, value, self._context) or path_of(unit)[0] == _FLAGS:
            return False
        base, local, remote = sides.of(unit)
        fleet_did_the_same = base == value and local == remote != base
        upgraded = version_number(sides.local.get(VERSION)) > version_number(sides.base.get(VERSION))
        return not (fleet_did_the_same or (upgraded and is_migrated_key(unit)))

    def _lost(self) -> set[str]:
        local, context = self._sides.local, self._context
        if self._is_rewritten() and not self._gained_only_defaults():
            return self._changed  # It is a file that we do not know, so any other value may be that file's.
        lost = {unit for unit in self._changed if is_factory(unit, local.get(unit), context)}
        # A sample names some model. Another model is a choice, unless every other choice went with it.
        others = self.choices - {MODEL}
        went_with_the_rest = lost >= others and len(others) >= (1 if self._is_rewritten() else 2)
        return self._changed if went_with_the_rest else lost

    def _lost_its_version(self) -> bool:
        sides = self._sides
        return VERSION not in sides.local and (VERSION in sides.base or VERSION in sides.saved)

    def _gained(self) -> Collection[str]:
        sides = self._sides
        return sides.local.keys() - sides.base.keys() - sides.before.keys()

    def _is_rewritten(self) -> bool:
        return len(self._gained()) + len(self.had.keys() - self._sides.local.keys()) >= _MANY_KEYS

    def _gained_only_defaults(self) -> bool:
        """Or nearly, as when `hermes setup` spells out the defaults around a person's answers."""
        gained = self._gained()
        known = sum(is_factory(unit, self._sides.local[unit], self._context) for unit in gained)
        return len(gained) >= _MANY_KEYS and 10 * known >= 9 * len(gained)
