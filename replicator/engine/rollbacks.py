"""Knows a rollback's commit. What it removed is meant, even if it reaches a home together with a commit by hand."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from replicator.engine.history import MOST_COMMITS, units_of
from replicator.engine.session import TRAILER
from replicator.git.store import Commit, Store
from replicator.plan.model import Given
from replicator.strategies.model import Key, Unreadable

_SUBJECT = re.compile(r"\S+: roll back ")


def subject_of_rollback(name: str, what: str) -> str:
    return f"{name}: roll back {what}"


def is_rollback(commit: Commit) -> bool:
    return bool(_SUBJECT.match(commit.message)) and f"\n{TRAILER}" in commit.message


def removed_by_rollbacks(store: Store, given: Given) -> frozenset[Key]:
    """Only a commit by hand makes the guard weigh what arrives, so the history is read only after one."""
    if not (given.state.by_hand and given.view.tip):
        return frozenset()
    commits = filter(is_rollback, islice(store.history(given.view.tip), MOST_COMMITS))
    return frozenset(key for commit in commits if commit.parents for key in _removed(store, given, commit))


def _removed(store: Store, given: Given, commit: Commit) -> Iterator[Key]:
    for stored, (old, new) in store.changes(commit.parents[0], commit.id).items():
        if place := given.catalog.place_of_stored(stored):
            with suppress(Unreadable):
                gone = units_of(given, place, old)[0].keys() - units_of(given, place, new)[0].keys()
                yield from ((place.in_home(stored), unit) for unit in gone)
