"""Tells of large removals that the deletion guard lets through."""

from collections import Counter
from collections.abc import Iterable, Iterator

from replicator.catalog import Place
from replicator.plan.model import Change, Given
from replicator.plan.notes import Note
from replicator.strategies.model import WHOLE, Cause, Mode, Standing

_FEWEST_TO_TELL = 3
_ALWAYS_TOLD = 5


def large_removals(given: Given, changes: Iterable[Change]) -> Iterator[Note]:
    """A notice for each large removal that goes through, so that a person hears of it while it is easy to take back."""
    if given.request.choices or given.mode is Mode.RESTORE:
        return
    by_place: dict[tuple[Place, str], list[Change]] = {}
    for change in (change for change in changes if not change.place.artifact.drains):
        by_place.setdefault((change.place, change.direction), []).append(change)
    for (place, direction), moving in by_place.items():
        removed, had, noun = _net_removal(given, place, moving)
        is_large = removed >= _ALWAYS_TOLD or (removed >= _FEWEST_TO_TELL and 4 * removed > had)
        if is_large and direction == "in":
            reason = f"{removed:,} of {had:,} {noun} were removed elsewhere, and go here too"
            yield Note(place.path, WHOLE, place.path, Standing.AGREED, reason, cause=Cause.REMOVED_HERE)
        elif is_large and not given.request.allow_deletes:
            reason = f"{removed:,} of {had:,} {noun} were removed here, and go from the repo too"
            note = Note(place.path, WHOLE, place.path, Standing.AGREED, reason, cause=Cause.REMOVED_FROM_REPO)
            yield note._replace(commit=given.view.tip or "")


def _net_removal(given: Given, place: Place, changes: list[Change]) -> tuple[int, int, str]:
    """How many fewer things a place has after these changes, how many it had, and what they are called."""
    artifact = place.artifact
    if artifact.is_tree:
        counts = artifact.tree.is_manifest if artifact.tree.counts_folders else bool
        actions = Counter(change.action for change in changes if counts(change.path))
        if actions["remove"] < _FEWEST_TO_TELL:
            return 0, 0, ""
        had = sum(counts(path) for path in given.state.files if given.catalog.place(path) == place)
        noun = f"{artifact.noun}s"
    else:
        ending = artifact.document.ends_by_itself
        actions = Counter(change.action for change in changes if not (change.old and ending(change.old)))
        had, noun = len(given.state.units.get(place.path, ())), artifact.document.noun[1]
    return actions["remove"] - actions["add"], max(had, actions["remove"]), noun
