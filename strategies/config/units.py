"""Splits a document into units and secrets, and puts changed units back without disturbing a secret."""

from collections import Counter
from typing import Any, NamedTuple

from ..model import Context, Units, Unreadable
from ..text.paths import to_live, to_portable
from . import policy
from .credentials import fingerprint_of, is_secret, is_secret_key, is_secret_name
from .keys import KeyPath, entry_part, is_entry, is_within, key_for, name_of, part_for, path_of
from .values import BLANKS, copied, is_blank, to_data, to_text

ConfigData = dict[Any, Any]
"""A config.yaml as PyYAML loads it."""
MISSING: Any = object()
"""No value at all, where `None` is YAML's null."""

_SHORTEST_COPIED_SECRET = 16
"""A shorter secret could turn up in another value by chance."""


class Split(NamedTuple):
    units: dict[str, str]
    secrets: dict[KeyPath, Any]


def split(document: ConfigData, context: Context) -> Split:
    result = Split({}, {})
    if _has_secret_name(document, context.allowed):
        raise Unreadable("a top-level key is itself a token; remove it from the file")
    for key, value in document.items():
        _collect((part_for(key),), value, result, context)
    _withhold_copies(document, result)
    return result


def with_units(document: ConfigData, units: Units, context: Context) -> ConfigData:
    """`document` changed to hold `units`. A change that would overwrite or drop a secret is left out."""
    old, secrets = split(document, context)
    wanted = _without_clashes(units, old)
    result: ConfigData = copied(document)
    arrivals = {path_of(unit): text for unit, text in wanted.items() if old.get(unit) != text}
    departures = [path_of(unit) for unit in old if unit not in wanted]
    for path in departures:
        _replace(result, path, MISSING, secrets)
    for path, text in arrivals.items():
        _replace(result, path, to_live(to_data(text), context.root), secrets)
    # Pruning comes last, so that a mapping which loses one key and gains another keeps its place.
    for path in departures:
        _prune(result, path, wanted)
    return result


def with_missing(document: ConfigData, values: Units) -> ConfigData:
    """`document` with each of `values` whose place is free or blank."""
    result: ConfigData = copied(document)
    for name, text in values.items():
        _fill(result, path_of(name), to_data(text))
    return result


def find(value: Any, path: KeyPath) -> Any:
    """The value at `path`, or MISSING."""
    for part in path:
        slot = _slot(value, part)
        if slot is MISSING:
            return MISSING
        value = value[slot]
    return value


def has_room(value: Any, path: KeyPath) -> bool:
    """Whether a secret can be put at `path` in `value`, and taken out again, leaving `value` as it was."""
    for index, part in enumerate(path):
        if not isinstance(value, list if is_entry(part) else dict) or not value:
            return False
        value = find(value, (part,))
        if value is MISSING:
            return not any(map(is_entry, path[index:]))
    return False


def entry_parts(entries: list[Any]) -> list[str]:
    """How each entry of a list is known: by its name, or else its provider and model. Repeats are numbered."""
    seen: Counter[str] = Counter()
    parts = []
    for entry in entries:
        fields = entry if isinstance(entry, dict) else {}
        label = str(fields.get("name") or f"{fields.get('provider', '')}/{fields.get('model', '')}")
        seen[label] += 1
        parts.append(entry_part(label if seen[label] == 1 else f"{label}~{seen[label]}"))
    return parts


# Splitting.


def _collect(path: KeyPath, value: Any, result: Split, context: Context) -> None:
    """Add the units and the secrets of the value at `path` to `result`."""
    if children := _children(path, value, context.allowed):
        for part, child in children:
            _collect((*path, part), child, result, context)
        return
    secrets: dict[KeyPath, Any] = {}
    portable = value
    is_whole_entry = isinstance(value, dict) and policy.moves_as_one(path)
    if is_whole_entry or policy.is_chain(path):
        portable = _stripped(path, value, secrets, context.allowed)
    still_secret = portable is not MISSING and is_secret(path, portable, context.allowed)
    # An entry without its address, name or model would mean something else, so it does not travel at all.
    if still_secret or any(map(_identifies_entry, secrets)):
        if fingerprint_of(value) not in context.allowed:
            result.secrets[path] = value
            return
        # A person allowed the value as a whole, so nothing is taken out of it.
        portable, secrets = value, {}
    result.secrets.update(secrets)
    if portable is not MISSING:
        result.units[name_of(path)] = to_text(to_portable(portable, *context.roots))


def _identifies_entry(path: KeyPath) -> bool:
    return policy.is_address_key(path[-1]) or path[-1] in ("name", "model", "default")


def _withhold_copies(document: ConfigData, result: Split) -> None:
    """A credential is as secret under a harmless key, where an alias or a paste may have put it."""
    spellings = _spellings(result.secrets)
    copies = [unit for unit, text in result.units.items() if any(spelling in text for spelling in spellings)]
    for unit in copies:
        path = path_of(unit)
        # The whole unit becomes one secret, which takes in those that were stripped from it.
        for inner in [secret for secret in result.secrets if is_within(secret, path)]:
            del result.secrets[inner]
        result.secrets[path] = find(document, path)
        del result.units[unit]


def _spellings(secrets: dict[KeyPath, Any]) -> set[str]:
    """Each credential as it would stand inside the text of a unit."""
    credentials = (value for path, value in secrets.items() if isinstance(value, str) and is_secret_key(path[-1]))
    return {to_text(value)[1:-1] for value in credentials if len(value) >= _SHORTEST_COPIED_SECRET}


def _children(path: KeyPath, value: Any, allowed: frozenset[str]) -> list[tuple[str, Any]]:
    """The parts of `value` that merge on their own. Empty when it is one unit."""
    if path == policy.NAMED_LIST:
        if _has_named_entries(value, allowed):
            return list(zip(entry_parts(value), value, strict=True))
    elif isinstance(value, dict) and not policy.moves_as_one(path) and not _has_secret_name(value, allowed):
        return [(part_for(key), child) for key, child in value.items()]
    return []


def _has_named_entries(value: Any, allowed: frozenset[str]) -> bool:
    """Whether `value` is a list in which each entry has a name of its own that may be shown."""
    if not isinstance(value, list):
        return False
    names = [entry.get("name") if isinstance(entry, dict) else None for entry in value]
    usable = all(isinstance(name, str) and name and not is_secret(("name",), name, allowed) for name in names)
    return usable and len(set(names)) == len(names)


def _stripped(path: KeyPath, value: Any, secrets: dict[KeyPath, Any], allowed: frozenset[str]) -> Any:
    """An entry, or a list of them, less its secret fields, which go to `secrets`. MISSING when nothing is left."""
    if isinstance(value, list):
        return _stripped_list(path, value, secrets, allowed)
    if not isinstance(value, dict) or not value or _has_secret_name(value, allowed):
        return value
    kept = {}
    for key, item in value.items():
        inner = (*path, part_for(key))
        if isinstance(item, dict):
            item = _stripped(inner, item, secrets, allowed)
        elif is_secret(inner, item, allowed):
            secrets[inner], item = item, MISSING
        elif is_blank(item) and is_secret_key(inner[-1]):
            # An entry is the same entry whether its key is blank, as on one machine, or filled in, as on another.
            item = MISSING
        if item is not MISSING:
            kept[key] = item
    return kept or MISSING


def _stripped_list(
    path: KeyPath, entries: list[Any], secrets: dict[KeyPath, Any], allowed: frozenset[str]
) -> list[Any]:
    kept = []
    for part, entry in zip(entry_parts(entries), entries, strict=True):
        if isinstance(entry, dict) and "model" in entry:
            entry = _stripped((*path, part), entry, secrets, allowed)
        # An entry of which nothing is left keeps its place in the order.
        kept.append({} if entry is MISSING else entry)
    return kept


def _has_secret_name(mapping: ConfigData, allowed: frozenset[str]) -> bool:
    return any(is_secret_name(key, allowed) for key in mapping)


# Putting units back.


def _without_clashes(units: Units, old: Units) -> dict[str, str]:
    """`units` as one tree. Where a key is both a value and a mapping, a new value wins, else the mapping."""
    paths = {path_of(unit): unit for unit in units}
    dropped = set()
    for path, unit in paths.items():
        for depth in range(1, len(path)):
            outer = paths.get(path[:depth])
            if outer is None:
                continue
            value_replaces_mapping = outer not in old and units[outer] not in BLANKS and unit in old
            dropped.add(unit if value_replaces_mapping else outer)
    return {unit: text for unit, text in units.items() if unit not in dropped}


def _replace(document: ConfigData, path: KeyPath, value: Any, secrets: dict[KeyPath, Any]) -> None:
    """Set the unit at `path` to `value`, or remove it, and carry over the secrets that it holds."""
    if any(is_within(path, secret) for secret in secrets):
        return  # The place is a secret, or lies inside one.
    inside = {secret[len(path) :]: item for secret, item in secrets.items() if is_within(secret, path)}
    if inside:
        if value is MISSING and not is_entry(path[-1]):
            value = {}  # The unit goes, but a mapping must remain to hold its secrets.
        if not _move_secrets_into(value, path, inside):
            return
    if value is MISSING:
        _remove(document, path)
    else:
        _put(document, path, value)


def _move_secrets_into(value: Any, path: KeyPath, secrets: dict[KeyPath, Any]) -> bool:
    """Put each secret at its place inside `value`, the new unit at `path`. False if one has no place there."""
    can_hold_secrets = value == {} or policy.holds_entries(path)
    return can_hold_secrets and all(_fill(value, place, item) for place, item in secrets.items())


def _prune(document: ConfigData, removed: KeyPath, wanted: Units) -> None:
    """Remove the mappings and lists that a removal left empty, unless the empty value is itself a wanted unit."""
    for depth in range(len(removed) - 1, 0, -1):
        outer = removed[:depth]
        if find(document, outer) in ({}, []) and name_of(outer) not in wanted:
            _remove(document, outer)


def _fill(document: Any, path: KeyPath, value: Any) -> bool:
    """Put `value` at `path` unless that would replace something or invent a list entry."""
    if not isinstance(document, list if is_entry(path[0]) else dict):
        return False
    found = find(document, path[:1])
    if found is not MISSING and not is_blank(found):
        return len(path) > 1 and _fill(found, path[1:], value)
    if any(map(is_entry, path[:-1])):
        return False
    _put(document, path, value)
    return True


def _put(container: Any, path: KeyPath, value: Any) -> None:
    if len(path) > 1:
        kind = list if is_entry(path[1]) else dict
        inner = find(container, path[:1])
        inner = inner if isinstance(inner, kind) else kind()
        _put(inner, path[1:], value)
        value = inner
    if not is_entry(path[0]):
        container[key_for(path[0])] = value
    elif (slot := _slot(container, path[0])) is MISSING:
        container.append(value)
    else:
        container[slot] = value


def _remove(document: ConfigData, path: KeyPath) -> None:
    container = find(document, path[:-1])
    del container[_slot(container, path[-1])]


def _slot(container: Any, part: str) -> Any:
    """The index or key under which `container` holds `part`, or MISSING."""
    if is_entry(part):
        parts = entry_parts(container) if isinstance(container, list) else []
        return parts.index(part) if part in parts else MISSING
    key = key_for(part)
    return key if isinstance(container, dict) and key in container else MISSING
