"""Finds the units that a person means by `PATH[#UNIT]`."""

import os
from collections.abc import Callable, Collection

from replicator.home import Home
from replicator.plan.model import Change
from replicator.plan.notes import address_of
from replicator.strategies.blobs import enclosing
from replicator.strategies.model import Key
from replicator.system.errors import UsageError


def in_home(home: Home, address: str) -> str:
    """The address relative to the home. A shell may have completed it to a full path, or with a final slash."""
    address = address.replace(os.sep, "/").removeprefix(f"{home.root.as_posix()}/").removeprefix("./")
    return address if "#" in address else address.rstrip("/")


def under(address: str, keys: Collection[Key]) -> list[Key]:
    """The units in a file or folder. A file's name may itself hold a `#`."""
    return sorted(key for key in keys if enclosing(key[0], (address,)))


def named(address: str, keys: Collection[Key], label: Callable[[Key], str]) -> list[Key]:
    """The one unit that `PATH#UNIT` gives by its name, its label, or the start of either. Empty if none."""
    path, _, word = address.partition("#")
    if not word:
        return []
    matches = _best_matches(word, {key: label(key) for key in keys if key[0] == path and key[1]})
    if len(matches) > 1:
        some = ", ".join(titled(key, label(key)) for key in sorted(matches)[:8])
        raise UsageError(f"{address} could mean {len(matches)} units: {some}", hint="name one of them")
    return matches


def selects(address: str, change: Change) -> bool:
    """Whether a filter matches the change. It may match many: a config key also stands for the keys under it."""
    path, _, word = address.partition("#")
    if enclosing(change.path, (address,)):
        return True
    is_named_as_in_repo = not change.place.artifact.is_tree and path == change.place.stored
    return (change.path == path or is_named_as_in_repo) and _starts(change.unit, change.label, word)


def picked(address: str, changes: Collection[Change]) -> list[Change]:
    """As `selects`, for a command that changes things. A whole name wins, and `model` never means `model_catalog`."""
    word = address.partition("#")[2]
    matching = [change for change in changes if selects(address, change)]
    by_name = [change for change in matching if not change.unit or f"{change.unit}.".startswith(f"{word}.")]
    if not word:
        return matching
    return by_name or [change for change in matching if change.label != change.unit]


def titled(key: Key, label: str) -> str:
    """The address, with the label if that says more."""
    return f"{address_of(key)} ({label})" if key[1] and label != key[1] else address_of(key)


def _best_matches(word: str, labels: dict[Key, str]) -> list[Key]:
    """A whole name wins over a whole label, and that over the start of either. The case of a label is ignored."""
    if by_name := [key for key in labels if key[1] == word]:
        return by_name
    if by_label := [key for key, label in labels.items() if label.casefold() == word.casefold()]:
        return by_label
    return [key for key, label in labels.items() if _starts(key[1], label, word)]


def _starts(unit: str, label: str, word: str) -> bool:
    """Whether `word` is the start of a unit's name or label."""
    if unit.startswith(word):
        return True
    label, word = label.casefold(), word.casefold()
    # A long entry's label is cut short, so the words given may also go on past it.
    return label.startswith(word) or (label.endswith("…") and word.startswith(label[:-1]))
