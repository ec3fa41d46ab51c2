"""Each version of a unit: in this home, in the shared tree, and as another instance saved it.

A file in a tree is one unit whose value is its entry. `None` is an absent unit.
"""

from replicator.catalog import Place
from replicator.plan.model import Given
from replicator.plan.request import Key
from replicator.plan.state import WHOLE
from replicator.repo.view import Record, folder_of
from replicator.strategies.blobs import blob_of, enclosing, is_file
from replicator.strategies.model import Standing, Units, Unreadable
from replicator.strategies.registry import strategy_named


def address_of(key: Key) -> str:
    return f"{key[0]}#{key[1]}" if key[1] else key[0]


class Versions:
    def __init__(self, given: Given) -> None:
        self.given = given
        self._parsed: dict[str, Units] = {}
        self._own_trees = [place.path for place in given.catalog.places("") if place.artifact.strategy == "own"]
        self.records = {name: given.view.record(name) or Record() for name in given.view.instances()}
        self.others = [name for name in self.records if name != given.context.instance]

    def place(self, path: str) -> Place | None:
        return self.given.catalog.place(path)

    def kind(self, path: str) -> str:
        """The name of the path's strategy. Empty if this home does not sync it."""
        place = self.place(path)
        return place.artifact.strategy if place else ""

    def package(self, path: str) -> str:
        """The hook or plugin that a file is part of. Empty for a file that is not own."""
        if not any(f"{top}/" in f"{path}/" for top in self._own_trees):
            return ""
        place = self.place(path)
        if place is None or place.artifact.strategy != "own":
            return ""
        return "/".join(path.split("/")[: place.path.count("/") + 2])

    def local(self, key: Key) -> str | None:
        path, scan = key[0], self.given.scan
        if path in scan.documents:
            return scan.documents[path].units.get(key[1])
        return scan.files.get(path) or scan.stock.get(enclosing(path, scan.stock) or "", {}).get(path)

    def shared(self, key: Key) -> str | None:
        return self.stored(key[0]).get(key[1])

    def of(self, name: str, key: Key) -> str | None:
        """What an instance has, as far as the repo knows."""
        standing = self.records[name].standings(key[0]).get(key[1])
        if self.kind(key[0]) == "own" or (standing and standing.saved):
            return self.stored(key[0], folder_of(name)).get(key[1])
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
                units = strategy_named(place.artifact.strategy).parse(data, self.given.context) if data else {}
            except Unreadable:
                units = {}
            self._parsed[folder + path] = units
        return self._parsed[folder + path]

    def label(self, key: Key, value: str | None = None) -> str:
        value = value or self.local(key) or self.shared(key)
        return strategy_named(self.kind(key[0])).label(key[1], value) if key[1] and value else key[1] or key[0]

    def content(self, path: str, value: str) -> bytes:
        """The bytes of a unit that is a whole file. Raises `Unreadable`."""
        place = self.place(path)
        if place and not place.artifact.is_tree:
            return value.encode()
        if not is_file(value):
            raise Unreadable("it is a link or a submodule")
        return self.given.contents.read(blob_of(value))
