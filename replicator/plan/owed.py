"""An own value, or a side of a conflict, that goes with an accident was not given up. The saved one is put back.

The guards cannot hold it, since they weigh only what the fleet would lose. It stays owed until a run has written it.
"""

from collections.abc import Iterable, Iterator
from functools import cache

from replicator.catalog import Place
from replicator.plan.deletion_guard import is_lost, wiped_in
from replicator.plan.model import Given
from replicator.plan.notes import Note
from replicator.plan.state import Advance
from replicator.plan.versions import Versions
from replicator.strategies.blobs import enclosing, mark_of
from replicator.strategies.model import WHOLE, Key, Mode, Standing


def newly_owed(given: Given, stepped_back: Iterable[Key] = ()) -> dict[Key, str]:
    """With the mark of what stands in for each. What goes while an accident is held already was removed on purpose."""

    def is_new(accident: Iterable[Key]) -> bool:
        before = {given.state.before(path).get(unit) for path, unit in accident}
        return bool(before) and Standing.HELD not in before

    @cache
    def was_struck(place: Place) -> bool:
        is_missing = is_lost(given, place) or place.profile not in given.scan.profiles
        return given.circumstances.joining or is_missing or is_new(wiped_in(given, place))

    versions, has_old_files, owed = Versions(given), is_new(stepped_back), {}
    for place, key in _apart(given):
        local = versions.local(key)
        if (has_old_files or was_struck(place)) if local is None else (has_old_files and _is_old(given, key, local)):
            owed[key] = mark_of(local)
    return owed


def saved_and_forgotten(given: Given) -> Advance:
    """The step that gives a home which has lost its state the standings of the saved values that it lacks."""
    step = Advance.none()
    if not (given.circumstances.joining and given.record and given.context.instance) or given.mode is Mode.RESTORE:
        return step
    versions = Versions(given)
    for path in filter(given.looked_for, filter(given.catalog.place, given.record.differs)):
        apart = ((path, unit) for unit, standing in given.record.standings(path).items() if standing.saved)
        lacking = [key[1] for key in apart if versions.local(key) is None and versions.of(given.name, key)]
        if lacking:
            recorded = {unit: given.record.differs[path][unit] for unit in lacking}
            step.standings[path] = recorded | given.state.standings.get(path, {})
    return step


def paid(given: Given, owed: Iterable[Key], notes: Iterable[Note]) -> set[Key]:
    """Those that a run has dealt with, which ended with these notes."""
    if given.mode not in (Mode.SYNC, Mode.PULL, Mode.RESTORE):
        return set()
    held = {note.key for note in notes if note.standing is Standing.HELD}
    held_whole = {path for path, unit in held if unit == WHOLE}
    planned = (key for key in owed if given.request.selects(*key) and given.looked_for(key[0]))
    return {key for key in planned if key not in held and not enclosing(key[0], held_whole)}


def _apart(given: Given) -> Iterator[tuple[Place, Key]]:
    for path in given.state.standings:
        place, document = given.catalog.place(path), given.scan.documents.get(path)
        is_unread = document is not None and document.broken and not document.damaged
        if place and not place.artifact.is_own and given.looked_for(path) and not is_unread:
            units = (unit for unit, standing in given.state.before(path).items() if standing.saved)
            yield from ((place, (path, unit)) for unit in units)


def _is_old(given: Given, key: Key, value: str) -> bool:
    """Whether the fleet once shared it, so that nothing is lost with it. A person may have asked for it, though."""
    was_shared = any(value == old for _, old in given.past.values(key))
    return was_shared and not given.is_meant(key, value)
