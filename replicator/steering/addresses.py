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
    """An address as a shell may complete it, made relative to the home."""
    address = address.replace(os.sep, "/").removeprefix(f"{home.root.as_posix()}/").removeprefix("./")
    return address if "#" in address else address.rstrip("/")


def under(address: str, keys: Collection[Key]) -> list[Key]:
    """The units in a file or folder. A file's name may itself hold a `#`."""
    return sorted(key for key in keys if enclosing(key[0], (address,)))


def named(address: str, keys: Collection[Key], label: Callable[[Key], str]) -> list[Key]:
    """The one unit that `PATH#UNIT` gives by its name, its label, or the start of either. Empty if none."""
    path, _, word = address.partition("#")
    names = {key: (key[1], label(key).casefold()) for key in keys if key[0] == path and key[1] and word}
    folded = word.casefold()
    matches = (
        [key for key in names if key[1] == word]
        or [key for key, (_, title) in names.items() if title == folded]
        or [key for key, (unit, title) in names.items() if unit.startswith(word) or _starts(title, folded)]
    )
    if len(matches) > 1:
        listed = ", ".join(titled(key, label(key)) for key in sorted(matches)[:8])
        raise UsageError(f"{address} could mean {len(matches)} units: {listed}", hint="name one of them")
    return matches


def selects(address: str, change: Change) -> bool:
    """For a filter, which may match many units: a config key also stands for the keys under it."""
    path, _, word = address.partition("#")
    if enclosing(change.path, (address,)):
        return True
    is_near = change.unit.startswith(word) or _starts(change.label.casefold(), word.casefold())
    return change.path == path and is_near


def titled(key: Key, label: str) -> str:
    """The address, with the label if that says more."""
    return f"{address_of(key)} ({label})" if key[1] and label != key[1] else address_of(key)


def _starts(title: str, word: str) -> bool:
    """A long entry's label is cut short, so the words given may also go on past it."""
    return title.startswith(word) or (title.endswith("…") and word.startswith(title[:-1]))
