"""Finds the values that Hermes wrote by itself: defaults that it spelled out, and what a migration changed.

A value can be told only in the run that first sees it, since an upgrade changes the defaults. So each is noted, and
the note holds until the key gets another base. The file's version is noted too, to show the next migration.
"""

from collections.abc import Iterator

from ..model import Context, Standing
from ..sides import Sides, Unchosen
from .factory import MODEL, USUAL, is_factory, is_migrated_key, knows_defaults_of, version_number
from .keys import name_of, path_of
from .policy import VERSION, is_own
from .resets import is_meant_reset
from .values import BLANKS, to_data

_FEWEST_AT_ONCE = 3
"""Fewer new defaults than this were typed by a person."""
_FEWEST_IN_A_FIRST_FILE = 20
_FLOOD_KEYS, _FLOOD_SECTIONS = 50, 10
_ANY_PROVIDER = '"auto"'
_PROVIDERS = ("providers", "custom_providers", "fallback_providers", "fallback_model")
_FILLED_BY_PEOPLE = frozenset({*_PROVIDERS, "personalities", "quick_commands", "model_aliases", "channel_prompts"})
"""Sections that are empty until a person fills them, at whatever depth."""
_ROUTED = ("auxiliary", "delegation")
"""Sections in which a person may name a provider, with the keys that go with it."""


def unchosen(sides: Sides, context: Context) -> dict[str, Unchosen]:
    notes = {unit: note for unit, note in sides.unchosen.items() if unit != VERSION and _still_counts(unit, sides)}
    found = _spelled_out([unit for unit in sides.local if unit not in notes and _is_new(unit, sides)], sides, context)
    if _was_migrated(sides) and not is_meant_reset(sides, context):
        found += _migrated(notes, sides, context)
    notes |= {unit: Unchosen(sides.base.get(unit), sides.local.get(unit)) for unit in found}
    if sides.local or sides.remote:
        notes[VERSION] = Unchosen(None, sides.local.get(VERSION))
    return notes


def _still_counts(unit: str, sides: Sides) -> bool:
    """After a person's edit the note stays until that is sent, to say why the key stood apart."""
    note = sides.unchosen[unit]
    base, local, _ = sides.of(unit)
    return note.base == base and (note.value == local or sides.before.get(unit) is Standing.OWN)


# Defaults.


def _is_new(unit: str, sides: Sides) -> bool:
    base, local, remote = sides.of(unit)
    standing = sides.before.get(unit)
    # A rebuilt home has its own values back, but not the notes on them.
    is_free = standing is None or (standing is Standing.OWN and remote is None)
    return unit != VERSION and base is None and local != remote and is_free


def _spelled_out(new: list[str], sides: Sides, context: Context) -> list[str]:
    shareable = {unit for unit in new if not is_own(unit, (sides.local[unit],), context)}
    defaults = [unit for unit in new if _is_default(unit, sides.local[unit], context)]
    fleet_has_config = bool(sides.remote.keys() - {VERSION})
    if len(shareable.intersection(defaults)) < (_FEWEST_AT_ONCE if fleet_has_config else _FEWEST_IN_A_FIRST_FILE):
        return []
    if fleet_has_config and _is_flood(shareable - sides.remote.keys()):
        defaults += _in_doubt(new, sides, context)
    return defaults


def _is_flood(added: set[str]) -> bool:
    return len(added) >= _FLOOD_KEYS and len({path_of(unit)[0] for unit in added}) >= _FLOOD_SECTIONS


def _in_doubt(new: list[str], sides: Sides, context: Context) -> list[str]:
    """In a flood from a Hermes that cannot be asked, nearly all are defaults. A choice among them is still saved."""
    if knows_defaults_of(sides.local, context):
        return []
    return [unit for unit in new if unit not in sides.remote and not _is_plainly_chosen(unit, sides, context)]


def _is_default(unit: str, value: str, context: Context) -> bool:
    """A blank is a choice where the default is something else."""
    is_blanked = value in BLANKS and context.defaults.get(unit, value) not in BLANKS
    return is_factory(unit, value, context) and not is_blanked


def _is_plainly_chosen(unit: str, sides: Sides, context: Context) -> bool:
    path = path_of(unit)
    if path[0] in _ROUTED:
        provider = name_of((*path[:-1], "provider"))
        if sides.local.get(provider) != _ANY_PROVIDER and not is_factory(provider, sides.local.get(provider), context):
            return True
    return unit in USUAL or path[0] in _PROVIDERS or not _FILLED_BY_PEOPLE.isdisjoint(path[:-1])


# Migrations.


def _was_migrated(sides: Sides) -> bool:
    if VERSION in sides.unchosen:
        last = sides.unchosen[VERSION].value
    elif VERSION in sides.base and VERSION not in sides.before:
        last = sides.base[VERSION]
    else:
        return False
    return version_number(sides.local.get(VERSION)) > version_number(last)


def _migrated(notes: dict[str, Unchosen], sides: Sides, context: Context) -> Iterator[str]:
    for unit in sides.names():
        base, local, remote = sides.of(unit)
        stood_apart = unit in sides.before and unit not in notes
        if unit in (VERSION, MODEL) or unit in sides.secrets or stood_apart or local == remote:
            continue
        old = notes[unit].value if unit in notes else base
        if local != old and _is_a_migrations_change(unit, old, sides, context):
            yield unit


def _is_a_migrations_change(unit: str, old: str | None, sides: Sides, context: Context) -> bool:
    """A migration removes, blanks, or moves a default. Any other change beside it is a person's."""
    new = sides.local.get(unit)
    if new is None or is_factory(unit, new, context):
        return True
    value = to_data(new)
    if isinstance(value, bool | list):
        return is_migrated_key(unit)
    if not isinstance(value, int | float) or knows_defaults_of(sides.local, context):
        return False
    # The new defaults are not known, so a number that has left its default may have followed it.
    return old == context.defaults[unit] if unit in context.defaults else is_migrated_key(unit)
