"""Older is not newer: finds a home that has gone back to an earlier commit in several places at once.

That is what an old zip or an rsync of old files leaves. Sent as edits, it would roll the whole fleet back. One place
that goes back is a person's revert, and spreads.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from replicator.catalog import Place
from replicator.plan.model import Given
from replicator.plan.past import Version
from replicator.strategies.blobs import EMPTY_BLOB, blob_of, differing, enclosing
from replicator.strategies.model import WHOLE, Cause, Key, Mode, Standing, Units, Why

_SEVERAL = 2


class Edit(NamedTuple):
    """How the home has changed one path since the base."""

    place: Place
    path: str
    base: Units
    local: Units
    changed: frozenset[str]
    """The units that differ from the base, and that no person has had a say about."""
    held: frozenset[str]
    """Those of them that the last run held."""
    has_holds: bool
    """The last run held some unit of this path, even if that one is gone since."""

    @property
    def same(self) -> Callable[[str, str], bool]:
        return _same_file if self.place.artifact.is_tree else self.place.artifact.document.same_content

    def back_at(self, version: Version) -> set[str]:
        """Those of the changed units that are as they were in that version, present or absent."""
        return {unit for unit in self.changed if self.is_as_in(version, unit)}

    def is_as_in(self, version: Version, unit: str) -> bool:
        now, then = self.local.get(unit), version.units.get(unit)
        return now is then if now is None or then is None else self.same(now, then)


def paths_in_doubt(given: Given, was_ever_stored: Callable[[str], bool]) -> set[str]:
    """The paths whose history must be read to tell. Nearly always none, as most edits plainly go forward."""
    edits = list(edits_of(given))
    paths = {edit.path for edit in edits}
    if any(edit.has_holds for edit in edits):
        return paths
    if not _is_worth_a_look(given, edits):
        return set()
    # Only now is the repo asked, since that may have to fetch the history.
    doubtful = [edit for edit in edits if _may_go_back(edit, was_ever_stored)]
    # What stands apart may have gone back with the rest.
    return paths | given.state.standings.keys() if _is_worth_a_look(given, doubtful) else set()


def _is_worth_a_look(given: Given, edits: list[Edit]) -> bool:
    """Additions to documents are how an agent learns. They are looked into only beside some other change."""
    several = len({_place_of(given, edit) for edit in edits}) >= _SEVERAL
    return several and not all(map(_only_adds_units, edits))


def stepped_back(given: Given) -> Mapping[Key, Why]:
    """The units to hold."""
    edits = [edit for edit in edits_of(given) if given.past.of(edit.path)] if given.past.versions else []
    places: dict[int, set[str]] = {}
    still_held: Counter[int] = Counter()
    for edit in edits:
        for version in _gone_back_to(given, edit):
            for commit in version.commits:
                places.setdefault(commit, set()).add(_place_of(given, edit))
                still_held[commit] += bool(edit.held)
    # A hold lasts although a person settles one place after the other.
    likely = [commit for commit, found in places.items() if len(found) >= _SEVERAL or still_held[commit]]
    if not likely:
        return {}
    commit = max(likely, key=lambda commit: (len(places[commit]), commit))
    when = max(version.when for edit in edits for version in given.past.of(edit.path) if commit in version.commits)
    why = _why(len(places[commit]), when)
    return {(edit.path, unit): why for edit in edits for unit in _old_units(given, edit, set(likely))}


def _old_units(given: Given, edit: Edit, likely: set[int]) -> Iterator[str]:
    """Several commits may fit, and a copy may mix files of several ages. So any old value counts, whatever its age."""
    for version in given.past.of(edit.path):
        back = edit.back_at(version)
        yield from back & edit.local.keys() if likely.isdisjoint(version.commits) else back


def _why(places: int, when: int) -> Why:
    time = datetime.fromtimestamp(max(when, 0), UTC).strftime("%Y-%m-%d %H:%M UTC")
    where = "this place is" if places == 1 else f"{places:,} places at once are"
    return Why(f"this looks like a rollback: {where} as in the repo at {time}", Cause.STEP_BACK)


def edits_of(given: Given, *, with_agreed_removals: bool = False) -> Iterator[Edit]:
    """A file that is as at the tip is left out, unless it is gone from both and `with_agreed_removals`."""
    if given.request.allow_deletes or given.request.undoing or given.mode in (Mode.RESTORE, Mode.ADD):
        return
    scan, state = given.scan, given.state
    if not (state.files or state.units):
        return  # It has not synced yet, so it has nowhere to step back from.
    for path in sorted(differing(scan.files, state.files)):
        place = given.catalog.place(path)
        if place and _was_scanned(given, place, path):
            base, local = ({WHOLE: side[path]} if path in side else {} for side in (state.files, scan.files))
            at_tip = (given.saved if place.artifact.is_own else given.view.files).get(path)
            is_wanted = local.get(WHOLE) != at_tip or (with_agreed_removals and not local)
            if is_wanted and (edit := _edit(given, place, path, base, local)):
                yield edit
    for path, document in scan.documents.items():
        if document.projection is not None and given.wants(document.place):
            edit = _edit(given, document.place, path, state.units.get(path, {}), document.units)
            if edit:
                yield edit


def _was_scanned(given: Given, place: Place, path: str) -> bool:
    scan = given.scan
    is_there = place.profile in scan.profiles and place.path not in scan.missing
    return place.artifact.is_tree and given.looked_for(path) and is_there and not enclosing(path, scan.stock)


def _edit(given: Given, place: Place, path: str, base: Units, local: Units) -> Edit | None:
    before = given.state.before(path)
    edit = Edit(place, path, base, local, frozenset(), frozenset(), Standing.HELD in before.values())
    changed = set()
    for unit in differing(base, local):
        old, new = base.get(unit), local.get(unit)
        if old and new and edit.same(old, new):
            continue  # Only its form differs, as when a job is paused.
        stands_apart = before.get(unit, Standing.HELD) is not Standing.HELD
        asked_for = given.choice(path, unit) or given.is_meant((path, unit), new)
        if not (stands_apart or asked_for):
            changed.add(unit)
    if not changed:
        return None
    return edit._replace(changed=frozenset(changed), held=frozenset(changed & before.keys()))


def _place_of(given: Given, edit: Edit) -> str:
    """All the files of a skill are one place, and so are all the units of a document."""
    if not edit.place.artifact.is_tree:
        return edit.path
    return edit.place.artifact.tree.label(edit.path, given.scan.files, given.state.files)


def _may_go_back(edit: Edit, was_ever_stored: Callable[[str], bool]) -> bool:
    if not edit.place.artifact.is_tree:
        return True
    return WHOLE in edit.local and was_ever_stored(blob_of(edit.local[WHOLE]))


def _only_adds_units(edit: Edit) -> bool:
    return not edit.place.artifact.is_tree and edit.changed.isdisjoint(edit.base)


def _gone_back_to(given: Given, edit: Edit) -> list[Version]:
    """The earlier versions to which this edit bears witness."""
    earlier = [version for version in given.past.of(edit.path)[:-1] if version.units]
    if edit.place.artifact.is_tree:
        versions = [version for version in earlier if edit.back_at(version)]
        return versions if _is_telling_file(given, edit, versions) else []
    return [version for version in earlier if _is_document_back(edit, version)]


def _is_telling_file(given: Given, edit: Edit, versions: list[Version]) -> bool:
    """A deletion is never a witness, since anybody may delete what is new. It is only held along with the rest."""
    if not versions or blob_of(edit.local[WHOLE]) == EMPTY_BLOB:
        return False
    toggles = len(versions) > 1  # A file that a skill switches between a few states has come back before.
    entry, files = edit.local[WHOLE], given.scan.files
    moved = not edit.base and any(old == entry and path not in files for path, old in given.state.files.items())
    return bool(edit.held) or not (toggles or moved)


def _is_document_back(edit: Edit, version: Version) -> bool:
    back = edit.back_at(version)
    if back & edit.held & edit.local.keys():
        return True  # An old value stays held although the fleet's news have arrived beside it.
    # Whatever the fleet has done since that version must be gone: a file that is put back has none of it.
    untouched = (unit for unit in edit.base.keys() - edit.changed if unit in edit.local)
    if not back or not all(edit.is_as_in(version, unit) for unit in untouched if _is_content(edit, unit)):
        return False
    # Rewording the newest entry takes that one away too, but brings as much that is new.
    return len(back) > len(edit.changed - back) or bool(edit.held)


def _is_content(edit: Edit, unit: str) -> bool:
    strategy = edit.place.artifact.document
    return unit not in strategy.bookkeeping and edit.same(edit.base[unit], edit.local[unit])


def _same_file(one: str, other: str) -> bool:
    return blob_of(one) == blob_of(other)
