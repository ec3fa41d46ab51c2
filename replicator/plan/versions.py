"""Each version of a unit: in this home, in the shared tree, and as another instance saved it.

A file in a tree is one unit whose value is its entry. `None` is an absent unit.
"""

from functools import cached_property

from replicator.catalog import Place
from replicator.plan.model import Given
from replicator.repo.records import Record, folder_of
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.interface import Strategy
from replicator.strategies.model import WHOLE, Key, Standing, Units, Unreadable


class Versions:
    def __init__(self, given: Given) -> None:
        self.given = given
        self._parsed: dict[str, Units] = {}

    @cached_property
    def records(self) -> dict[str, Record]:
        view = self.given.view
        return {name: view.record(name) or Record() for name in view.instances()}

    @cached_property
    def others(self) -> list[str]:
        return [name for name in self.records if name != self.given.context.instance]

    def place(self, path: str) -> Place | None:
        """`None` if this home does not sync the path."""
        return self.given.catalog.place(path)

    def strategy(self, path: str) -> Strategy | None:
        """Of a document. `None` for a file in a tree, or a path that this home does not sync."""
        place = self.place(path)
        return place.artifact.document if place and not place.artifact.is_tree else None

    def is_own_file(self, path: str) -> bool:
        """Whether each instance keeps its own: a file in an own tree, or an own document."""
        place = self.place(path)
        return place is not None and place.artifact.is_own

    def package(self, path: str) -> str:
        """The hook or plugin that an own file is part of. Empty for any other file."""
        # Callers ask this of every file, and the first test is far cheaper than the catalog's.
        if not any(top in f"{path}/" for top in self._own_tops):
            return ""
        place = self.place(path)
        if place is None or not (place.artifact.is_tree and place.artifact.is_own):
            return ""
        return "/".join(path.split("/")[: place.path.count("/") + 2])

    def local(self, key: Key) -> str | None:
        (path, unit), scan = key, self.given.scan
        if path in scan.documents:
            return scan.units(path).get(unit)
        return scan.entry(path) if unit == WHOLE else None

    def shared(self, key: Key) -> str | None:
        return self.stored(key[0]).get(key[1])

    def of(self, name: str, key: Key) -> str | None:
        """What an instance has, as far as the repo knows."""
        path, unit = key
        standing = self.records[name].standings(path).get(unit, Standing.AGREED)
        if standing.saved or self.is_own_file(path):
            return self.stored(path, folder_of(name)).get(unit)
        return self.shared(key)

    def apart(self, name: str) -> dict[Key, Standing]:
        """The units that an instance does not have as the shared tree does, among those that this home syncs."""
        record = self.records[name]
        paths = filter(self.place, record.differs)
        return {(path, unit): standing for path in paths for unit, standing in record.standings(path).items()}

    def stored(self, path: str, folder: str = "") -> Units:
        """The units of a file in the repo. One that cannot be read has none; the plan reports it as held."""
        place, view = self.place(path), self.given.view
        if place is None or place.artifact.is_tree:
            return {WHOLE: view.files[folder + path]} if folder + path in view.files else {}
        if folder + path not in self._parsed:
            try:
                data = view.read(folder + place.stored)
                units = place.artifact.document.parse(data, self.given.context) if data else {}
            except Unreadable:
                units = {}
            self._parsed[folder + path] = units
        return self._parsed[folder + path]

    def label(self, key: Key, value: str | None = None) -> str:
        (path, unit), place = key, self.place(key[0])
        if place is None or unit == WHOLE:
            return unit or path
        return place.label(unit, value or self.local(key) or self.shared(key))

    def content(self, entry: str) -> bytes:
        """The bytes of a file in a tree. Raises `Unreadable`."""
        if not is_file(entry):
            raise Unreadable("it is a link or a submodule")
        return self.given.read_blob(blob_of(entry))

    @cached_property
    def _own_tops(self) -> list[str]:
        return [f"{place.path}/" for place in self.given.catalog.places("") if place.artifact.is_own]
