"""Reads what some paths held in the repo's recent history, for the plan to weigh a change against. It is bounded."""

from collections.abc import Collection
from itertools import islice, pairwise

from replicator.catalog import Place
from replicator.engine.session import TRAILER
from replicator.git.store import Commit, Store
from replicator.plan.model import Given
from replicator.plan.past import Past, Version
from replicator.plan.versions import Versions
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.model import WHOLE, Key, Units, Unreadable

MOST_COMMITS = 1000
_MOST_PARSED = 2 * 10**6
"""Bytes of each document's earlier versions. Older versions of a large one are left unread."""


def read_past(store: Store, given: Given, paths: Collection[str]) -> Past:
    """`paths` are the home's. An own file's history is that of its copy in the instance's folder."""
    if not (paths and given.view.tip):
        return Past()
    places = {path: place for path in paths if (place := given.catalog.place(path))}
    stored = {_stored(given, place, path): path for path, place in places.items()}
    commits = list(islice(store.history(given.view.tip), MOST_COMMITS))[::-1]

    changes: dict[str, list[tuple[int, str | None]]] = {name: [] for name in stored}
    """For each path, newest first: the commit that changed it, and what it held before."""
    for number, (older, newer) in reversed(list(enumerate(pairwise(commits), 1))):
        for name, (old, _) in store.changes(older.id, newer.id).items():
            if name in changes:
                changes[name].append((number, old))
    found = {path: _versions(given, places[path], name, changes[name], commits) for name, path in stored.items()}
    return Past({path: versions for path, versions in found.items() if versions})


def removed_by_instances(store: Store, given: Given) -> frozenset[Key]:
    """Only a commit by hand makes the guard weigh what arrives, so the history is read only after one."""
    if not given.state.by_hand:
        return frozenset()
    state, versions = given.state, Versions(given)
    gone = {(path, WHOLE) for path in state.files.keys() - given.view.files.keys() - given.saved.keys()}
    for path, units in state.units.items():
        gone.update((path, unit) for unit in units.keys() - versions.stored(path).keys())
    past = read_past(store, given, {path for path, _ in gone})
    return frozenset(filter(past.was_removed_by_instance, gone))


def _stored(given: Given, place: Place, path: str) -> str:
    if not place.artifact.is_tree:
        return place.in_repo(given.folder)
    return given.folder + path if place.artifact.is_own else path


def _versions(
    given: Given, place: Place, name: str, changes: list[tuple[int, str | None]], commits: list[Commit]
) -> list[Version]:
    """From the tip backwards: each change ends one version, and gives the entry of the one before."""
    versions: list[Version] = []
    entry, last, room = given.view.files.get(name), len(commits) - 1, _MOST_PARSED
    for first, before in (*changes, (0, None)):
        try:
            units, size = _units_of(given, place, entry)
        except Unreadable:
            # A version that does not parse shows nothing. Were it the tip's, all else would seem deleted.
            if not versions:
                return []
        else:
            commit = commits[first]
            versions.append(Version(first, last, units, commit.when, _maker_of(commit)))
            room -= size
        if room < 0:
            break
        entry, last = before, first - 1
    return versions[::-1]


def _maker_of(commit: Commit) -> str:
    _, trailer, name = commit.message.rpartition(f"\n{TRAILER}")
    return name.strip() if trailer else ""


def _units_of(given: Given, place: Place, entry: str | None) -> tuple[Units, int]:
    """Also gives the number of bytes that were parsed."""
    if entry is None:
        return {}, 0
    if place.artifact.is_tree:
        return {WHOLE: entry}, 0
    if not is_file(entry):
        raise Unreadable("it is a link or a submodule")
    data = given.view.read_blob(blob_of(entry))
    return place.artifact.document.parse(data, given.context), len(data)
