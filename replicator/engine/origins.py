"""Which machine wrote a unit of a shared document, and when."""

from collections.abc import Collection
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import NamedTuple

from replicator.catalog import Place
from replicator.engine.history import MOST_COMMITS
from replicator.engine.session import TRAILER
from replicator.git.store import Commit, Store
from replicator.plan.model import Given
from replicator.repo.records import is_name
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.model import Unreadable


class Origin(NamedTuple):
    machine: str
    """Empty for a commit by hand, and for one from before the history that is read."""
    when: int
    is_exact: bool = True
    """Otherwise the unit is older than that."""


def origins(store: Store, given: Given, tip: str, place: Place, units: Collection[str]) -> dict[str, Origin]:
    """For units that the tip has, the commit that last added each. History is read only as far back as they go."""
    found: dict[str, Origin] = {}
    sought, oldest = set(units), 0
    history: chain[Commit | None] = chain(store.history(tip), [None])
    for commit, parent in islice(pairwise(history), MOST_COMMITS):
        assert commit is not None
        oldest = commit.when
        change = store.changes(parent.id, commit.id).get(place.stored) if parent else (None, None)
        if change is None:
            continue
        with suppress(Unreadable):  # A version that does not parse shows nothing, so the search goes on behind it.
            added = sought - _units(given, place, change[0])
            found |= dict.fromkeys(added, Origin(_machine(commit), commit.when))
            sought -= added
        if not sought:
            break
    return found | dict.fromkeys(sought, Origin("", oldest, is_exact=False))


def _units(given: Given, place: Place, entry: str | None) -> set[str]:
    if entry is None or not is_file(entry):
        return set()
    return set(place.artifact.document.parse(given.view.read_blob(blob_of(entry)), given.context))


def _machine(commit: Commit) -> str:
    _, has_trailer, name = commit.message.rpartition(f"\n{TRAILER}")
    return name if has_trailer and is_name(name) else ""
