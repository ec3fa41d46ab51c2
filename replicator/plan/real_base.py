"""Finds in history the base of a home that has none: one that was copied from another, or made from an old image.

A unit that is exactly as the repo once had it gets that value as its base. So whatever the fleet has done to it since
arrives, deletions included, and the home's old value is not sent as news. What the home lacks gets no base: a join
deletes nothing from the fleet.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from replicator.catalog import Place
from replicator.plan.model import Given
from replicator.plan.past import Past, Version
from replicator.plan.state import Advance
from replicator.plan.versions import Versions
from replicator.repo.judge import judge_file, judge_unit
from replicator.strategies.blobs import EMPTY_BLOB, blob_of, enclosing, is_file
from replicator.strategies.model import WHOLE, Key, Units, Unreadable
from replicator.strategies.text.merge import Clash, merge_text

_CLOCK_SLACK = 3600
"""Seconds by which a file's time may precede a commit that it came from, since two machines' clocks differ."""
_FEWEST_KEYS = 3


class RealBase(NamedTuple):
    step: Advance
    deleted: int
    """How many of the home's files the fleet has deleted."""
    by_hand: bool
    """Some deletion was made by hand, so the deletion guard has yet to weigh it."""


def paths_to_look_up(given: Given) -> set[str]:
    """The paths whose history could give a base. Empty if the home has nothing but what the tip has."""
    files = {path for path in given.scan.files if path not in given.state.files and _may_get_base(given, path)}
    versions = Versions(given)
    shared = (path for path in given.scan.documents if not versions.is_own_file(path))
    documents = {path: _without_base(given, path, given.scan.units(path)) for path in shared}
    files_are_current = all(given.scan.files[path] == given.view.files.get(path) for path in files)
    if files_are_current and all(
        units.items() <= versions.stored(path).items() for path, units in documents.items() if units
    ):
        return set()
    return files | {
        path for path, units in documents.items() if units
    }  # What equals the tip shows how recent the home is.


def real_base(given: Given, past: Past, *, is_copy: bool) -> RealBase:
    """Only in a copy are all files of one age, so that the others show what an edited one was made from."""
    return _Search(given, past, is_copy).run()


def _may_get_base(given: Given, path: str) -> bool:
    place = given.catalog.place(path)
    is_apart = path in given.state.standings or (given.record is not None and path in given.record.differs)
    # What an adoption left out is no longer offered, which must not pass for a deletion.
    return place is not None and not (place.artifact.is_own or is_apart or path in given.view.marker.left_out)


def _without_base(given: Given, path: str, units: Units) -> dict[str, str]:
    known = {*given.state.units.get(path, ()), *given.state.before(path), *given.before(path)}
    return {unit: value for unit, value in units.items() if unit not in known}


class _Search:
    def __init__(self, given: Given, past: Past, is_copy: bool) -> None:
        self.given, self.past, self.is_copy = given, past, is_copy
        self.step, self.deleted, self.by_hand = Advance.none(), 0, False
        self._in_doubt: set[str] = set()
        """Files that the fleet has deleted or moved, in a version that the repo never had and of no known descent."""
        self.reached = max(self._first_appearances(), default=None)
        """The newest commit of which the home shows a trace. `None` if it has nothing that the repo ever had."""

    def run(self) -> RealBase:
        for path in self.past.versions:
            if path in self.given.scan.documents:
                self._document(self.given.scan.documents[path].place)
            else:
                self._file(path, self.given.scan.files[path])
        self._keep_whole(self._in_doubt)
        return RealBase(self.step, self.deleted, self.by_hand)

    def _first_appearances(self) -> Iterator[int]:
        """For each telling value of the home's, the commit that brought it. Two homes may share a setting by chance."""
        scan = self.given.scan
        for path in self.past.versions:
            document = scan.documents.get(path)
            if document and not document.place.artifact.document.has_own_keys:
                held = (self._holding(document.place, unit, value) for unit, value in document.units.items())
                yield from (versions[0].first for versions in held if versions)
            elif not document and blob_of(scan.files[path]) != EMPTY_BLOB:
                yield from (version.first for version in self._with_file(path)[:1])

    def _with_file(self, path: str) -> list[Version]:
        """Only the content counts: a zip or a copy may have lost the exec bit."""
        blob = blob_of(self.given.scan.files[path])
        return [version for version, entry in self.past.values((path, WHOLE)) if blob_of(entry) == blob]

    def _holding(self, place: Place, unit: str, value: str) -> list[Version]:
        same = place.artifact.document.same_content
        return [version for version, old in self.past.values((place.path, unit)) if same(value, old)]

    # Files.

    def _file(self, path: str, entry: str) -> None:
        at_tip = self.given.view.files.get(path)
        if at_tip and blob_of(at_tip) == blob_of(entry):
            return
        with suppress(Unreadable):
            if versions := self._with_file(path):
                if not at_tip and self._was_put_back(path, versions[-1]):
                    self._in_doubt.add(path)
                elif self._may_leave(path) and (at_tip or self._follows_deletion((path, WHOLE), versions[-1])):
                    self.step.files[path] = entry
                    self.deleted += at_tip is None
            elif base := self._base_of_edit(path, blob_of(entry)):
                if self._may_leave(path):
                    self.step.files[path] = base
            elif not at_tip:
                self._in_doubt.add(path)

    def _was_put_back(self, path: str, last_with: Version) -> bool:
        """A home that is no copy is not behind a deletion of its own, nor of what was moved or merged here."""
        if self.is_copy:
            return False
        entry = self.given.scan.files[path]
        is_new_here = entry in self._moved_away or self.given.is_meant((path, WHOLE), entry)
        return is_new_here or self._removal((path, WHOLE), last_with).maker == self.given.name

    @cached_property
    def _moved_away(self) -> set[str]:
        """The entries that have gone from their paths since the base."""
        return {entry for path, entry in self.given.state.files.items() if path not in self.given.scan.files}

    def _may_leave(self, path: str) -> bool:
        """If not, it gets no base: a version from which the secret was cut would replace the home's only copy.

        Asked last, since it reads the file, and a first backup has thousands that history knows nothing of.
        """
        given = self.given
        with suppress(Unreadable):
            return not judge_file(path, given.read_blob(blob_of(given.scan.files[path])), given.context.allowed)
        return False

    def _keep_whole(self, paths: set[str]) -> None:
        """With no base for any of its files a skill is new: it loses none, and replaces nothing where it has moved."""
        if self.step.files.keys() <= self.given.view.files.keys():
            return
        places = {path: place for path in filter(self._may_leave, paths) if (place := self.given.catalog.place(path))}
        folders = {place.artifact.tree.loaded_folder(path, self.given.scan.files) for path, place in places.items()}
        for path in [path for path in self.step.files if enclosing(path, folders)]:
            if path not in self.given.view.files:
                self.deleted -= bool(self._with_file(path))
                del self.step.files[path]

    def _base_of_edit(self, path: str, blob: str) -> str | None:
        return self._edited_from(path, blob) if self.is_copy else self._added_to(path, blob)

    def _edited_from(self, path: str, blob: str) -> str | None:
        """The entry that the home's own version was made from. In doubt none, which makes a conflict."""
        versions = [version for version, entry in self.past.values((path, WHOLE)) if is_file(entry)]
        then = [version for version in versions if self.reached in version.commits]
        if not then:
            return None
        read, base = self.given.read_blob, then[0]
        ours = read(blob)
        for later in versions[versions.index(base) + 1 :]:
            if self._contains(path, ours, base, later):
                base = later
        return base.units[WHOLE] if self._descends(path, ours, base) else None

    def _added_to(self, path: str, blob: str) -> str | None:
        """The tip's entry, if the home's version only adds lines to it, and none that the fleet has removed."""
        at_tip = self.given.view.files.get(path)
        if not (at_tip and is_file(at_tip)):
            return None
        read = self.given.read_blob
        ours, theirs = (set(read(each).splitlines()) for each in (blob, blob_of(at_tip)))
        earlier = (read(blob_of(entry)).splitlines() for _, entry in self.past.values((path, WHOLE)) if is_file(entry))
        only_adds = bool(theirs) and theirs < ours
        return at_tip if only_adds and all(map((ours - theirs).isdisjoint, earlier)) else None

    def _contains(self, path: str, ours: bytes, base: Version, later: Version) -> bool:
        """Whether the home's text already has the edit that led from one version to the other."""
        old, new = (self.given.read_blob(blob_of(version.units[WHOLE])) for version in (base, later))
        try:
            return merge_text(path, old, ours, new, self.given.context) == ours
        except Clash:
            return False

    def _descends(self, path: str, ours: bytes, base: Version) -> bool:
        """The other way round is as likely: a copy made before the repo began lacks edits that its first commit has."""
        lines = self.given.read_blob(blob_of(base.units[WHOLE])).splitlines()
        kept = set(ours.splitlines()).intersection(lines)
        modified = self.given.scan.stamps[path][0] // 10**9
        if 2 * len(kept) <= len(set(lines)) or modified < base.when - _CLOCK_SLACK:
            return False  # It is another text, or older than the commit.
        only_adds = len(kept) == len(set(lines))
        home_is_later = self.reached is not None and self.reached > base.first
        fleet_is_later = base is not self.past.of(path)[-1]
        return only_adds or home_is_later or fleet_is_later

    # Documents.

    def _document(self, place: Place) -> None:
        given, path, strategy = self.given, place.path, place.artifact.document
        units, at_tip = _without_base(given, path, given.scan.units(path)), self.past.of(path)[-1].units
        if strategy.has_own_keys:
            units = self._keys_of_a_copy(path, units)
        found = {}
        for unit, value in units.items():
            versions = self._holding(place, unit, value)
            is_behind = bool(versions) and versions[-1] is not self.past.of(path)[-1]
            if not is_behind or unit in strategy.bookkeeping or judge_unit(strategy, value, given.context.allowed):
                continue
            if unit in at_tip or self._follows_deletion((path, unit), versions[-1]):
                found[unit] = value
        if found:
            self.step.units[path] = given.state.units.get(path, {}) | found

    def _keys_of_a_copy(self, path: str, units: Units) -> dict[str, str]:
        """One key at an older value is a preference. Only a config that is mostly an older one is behind."""
        ours = self.given.scan.units(path).items()
        nearest = max(self.past.of(path), key=lambda version: (len(ours & version.units.items()), version.first))
        alike = dict(ours & nearest.units.items())
        is_telling = self.reached is not None or len(alike) >= _FEWEST_KEYS
        if not (is_telling and 3 * len(alike) >= 2 * len(nearest.units)):
            return {}
        return {unit: value for unit, value in units.items() if unit in alike}

    def _follows_deletion(self, key: Key, last_with: Version) -> bool:
        """Whether a unit that the tip lacks is to leave the home."""
        removal = self._removal(key, last_with)
        if not removal.by_hand:
            return True
        if self.reached is not None and self.reached >= removal.first:
            # The home has things from after the removal, and kept this one: it was only dropped from a backup.
            return False
        self.by_hand = True
        return True

    def _removal(self, key: Key, last_with: Version) -> Version:
        path, unit = key
        return next(each for each in self.past.of(path) if each.first > last_with.last and unit not in each.units)
