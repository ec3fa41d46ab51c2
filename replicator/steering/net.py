"""The net changes of the shared tree between two commits, as a person counts them.

The review lists them and a rollback takes them back, so each line of the one is an address for the other.
"""

from collections.abc import Iterator
from typing import NamedTuple

from replicator.catalog import Catalog, Place
from replicator.plan.model import Change
from replicator.plan.notes import address_of
from replicator.repo.view import View
from replicator.strategies.blobs import blob_of, differing, is_file
from replicator.strategies.model import WHOLE, Context, Key, Units, Unreadable


class NetChange(NamedTuple):
    """One thing that changed: a skill with its files, an entry with its new wording, or any other unit."""

    place: Place
    key: Key
    """For a skill, its folder."""
    label: str
    parts: list[Change]
    is_unreadable: bool = False
    """One version of this document cannot be read, so its one part has the entries of the whole file."""

    @property
    def address(self) -> str:
        return address_of(self.key)

    @property
    def action(self) -> str:
        """A skill comes and goes with its manifest. Any other change to its files is an update."""
        parts, artifact = self.parts, self.place.artifact
        if artifact.is_tree and self.key[0] != parts[0].path:
            parts = [part for part in parts if artifact.tree.is_manifest(part.path)]
        return parts[0].action if len(parts) == 1 else "update"


class SharedTree:
    """Reads the shared tree at any commit. What each instance keeps for itself is no part of it."""

    def __init__(self, catalogs: list[Catalog], context: Context) -> None:
        """A path counts if any of the `catalogs` shares it."""
        self._catalogs, self.context = catalogs, context
        self._parsed: dict[tuple[str, str], Units] = {}

    def place(self, stored: str) -> Place | None:
        places = (catalog.place_of_stored(stored) for catalog in self._catalogs)
        return next((place for place in places if place and not place.artifact.is_own), None)

    def units(self, view: View, place: Place) -> Units:
        """Of a document. Raises `Unreadable`."""
        if (entry := view.files.get(place.stored)) is None:
            return {}
        if not is_file(entry):
            raise Unreadable("it is a link or a submodule")
        if (place.stored, entry) not in self._parsed:
            data = view.read_blob(blob_of(entry))
            self._parsed[place.stored, entry] = place.artifact.document.parse(data, self.context)
        return self._parsed[place.stored, entry]

    def readable_units(self, view: View, place: Place) -> Units | None:
        try:
            return self.units(view, place)
        except Unreadable:
            return None

    def changes(self, before: View, after: View) -> list[NetChange]:
        found: dict[Key, NetChange] = {}
        for stored in sorted(differing(before.files, after.files)):
            if (place := self.place(stored)) is None:
                continue
            old, new = before.files.get(stored), after.files.get(stored)
            if place.artifact.is_tree:
                label = place.artifact.tree.label(stored, after.files, before.files)
                whole = found.setdefault((label, WHOLE), NetChange(place, (label, WHOLE), label, []))
                whole.parts.append(Change("out", place, stored, WHOLE, label, old, new))
                continue
            then, now = self.readable_units(before, place), self.readable_units(after, place)
            if then is None or now is None:
                part = Change("out", place, place.path, WHOLE, place.path, old, new)
                found[place.path, WHOLE] = NetChange(place, (place.path, WHOLE), place.path, [part], True)
            else:
                found |= {change.key: change for change in unit_changes(place, then, now)}
        return list(found.values())


def unit_changes(place: Place, then: Units, now: Units) -> Iterator[NetChange]:
    strategy = place.artifact.document
    reworded = strategy.rewordings(then, now)

    def part(unit: str) -> Change:
        label = place.label(unit, now.get(unit) or then.get(unit))
        return Change("out", place, place.path, unit, label, then.get(unit), now.get(unit))

    for unit in {**then, **now}:
        is_same = unit in then and unit in now and strategy.is_back(then[unit], now[unit])
        if is_same or unit in strategy.bookkeeping or unit in reworded.values():
            continue
        parts = [part(reworded[unit]), part(unit)] if unit in reworded else [part(unit)]
        yield NetChange(place, (place.path, unit), parts[-1].label, parts)


def is_shared_content(change: Change) -> bool:
    artifact = change.place.artifact
    return not artifact.is_own and (artifact.is_tree or change.unit not in artifact.document.bookkeeping)
