"""Three-way merges inside one unit: sets, ordered lists and the fields of a named entry."""

from collections.abc import Mapping
from typing import Any

from ..sides import one_sided
from . import policy
from .keys import KeyPath, is_entry
from .values import to_data, to_text

Items = Mapping[str, str]
"""The parts of a value, in order: identity to text."""


def combined(path: KeyPath, base: str | None, local: str, remote: str) -> str | None:
    """A value with the changes of both sides, or `None` when they collide or the value is indivisible."""
    values = [None if text is None else to_data(text) for text in (base, local, remote)]
    if is_entry(path[-1]):
        return _combined_entry(values)
    if policy.is_set(path) or policy.is_ordered(path):
        return _combined_list(path, values)
    return None


def _combined_entry(values: list[Any]) -> str | None:
    """The base's, the home's and the remote's version of a named entry, merged field by field."""
    sides = [{to_text(key): to_text(item) for key, item in (value or {}).items()} for value in values]
    fields = _merged(*sides)
    if fields is None:
        return None
    return to_text({to_data(key): to_data(item) for key, item in fields.items()})


def _combined_list(path: KeyPath, values: list[Any]) -> str | None:
    """The base's, the home's and the remote's version of a list, merged item by item."""
    was, ours, theirs = (_items(path, value) for value in values)
    if was is None or ours is None or theirs is None:
        return None
    items = _merged(was, ours, theirs)
    order = [*{**theirs, **ours}] if policy.is_set(path) else _order(was, ours, theirs)
    if items is None or order is None:
        return None
    return to_text([to_data(items[name]) for name in order if name in items])


def _items(path: KeyPath, value: Any) -> Items | None:
    """`None` for what cannot be merged by item: no list, or an ordered one in which two items have one identity."""
    if value is None:
        return {}
    if not isinstance(value, list):
        return None
    items = {_identity(item): to_text(item) for item in value}
    return items if policy.is_set(path) or len(items) == len(value) else None


def _identity(item: Any) -> str:
    if isinstance(item, dict):
        return to_text([item.get(key) for key in ("provider", "model", "base_url", "command", "matcher")])
    return to_text(item)


def _merged(base: Items, local: Items, remote: Items) -> Items | None:
    items = {}
    for name in {**remote, **local}:
        verdict = one_sided(name, base.get(name), local.get(name), remote.get(name))
        if verdict is None:
            return None
        if verdict.home is not None:
            items[name] = verdict.home
    return items


def _order(base: Items, local: Items, remote: Items) -> list[str] | None:
    """The order of the side that reordered, with the other side's additions before their next neighbours."""
    was, ours, theirs = ([name for name in side if name in local and name in remote] for side in (base, local, remote))
    if ours in (was, theirs):
        lead, other = remote, local
    elif theirs == was:
        lead, other = local, remote
    else:
        return None
    order = list(lead)
    position = len(order)
    for name in reversed(list(other)):
        if name in lead:
            position = order.index(name)
        else:
            order.insert(position, name)
    return order
