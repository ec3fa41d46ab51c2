"""Which instance changed which skill, entry, key or job, and when. It is read from the commits, not their messages."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from replicator.catalog import Place
from replicator.engine.report import nouns_of
from replicator.engine.session import Session
from replicator.git.store import Commit
from replicator.live.scan import load_catalog
from replicator.plan.model import Change
from replicator.repo.records import split_instance
from replicator.repo.view import View
from replicator.steering.addresses import selects
from replicator.steering.commits import instance_of, walk
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.model import WHOLE, Units, Unreadable


class Event(NamedTuple):
    change: Change
    saved_for: str
    """The instance whose own value or conflicting side this is. Empty in the shared tree."""
    unreadable: bool = False

    def data(self) -> dict[str, Any]:
        change = self.change
        where = {"path": change.path, "unit": change.unit, "label": change.label, "kind": nouns_of(change)[0]}
        return where | {"action": change.action, "saved_for": self.saved_for or None}


class Entry(NamedTuple):
    commit: Commit
    instance: str
    """Empty if a person made the commit."""
    events: list[Event]

    def data(self) -> dict[str, Any]:
        commit = self.commit
        who = {"instance": self.instance or None, "author": commit.author}
        return {"commit": commit.id, "when": commit.when, **who, "changes": [event.data() for event in self.events]}


class History:
    def __init__(self, session: Session, view: View, address: str = "") -> None:
        self._session, self._view, self._address = session, view, address
        self._catalog, self._context = load_catalog(session.home, session.settings), session.context(view)

    def entries(self, *, offline: bool = False) -> Iterator[Entry]:
        """The commits that changed something at the address, newest first."""
        for commit, files in walk(self._session.store, self._view.tip, offline=offline):
            touched = {path: new or old or "" for path, (old, new) in files.items()}
            events = (event for stored in sorted(files) for event in self._events(stored, *files[stored], touched))
            wanted = [event for event in events if not self._address or selects(self._address, event.change)]
            if wanted:
                yield Entry(commit, instance_of(commit), sorted(wanted, key=lambda event: event.saved_for))

    def _events(self, stored: str, old: str | None, new: str | None, touched: Units) -> Iterator[Event]:
        name, inner = split_instance(stored)
        place = self._catalog.place_of_stored(inner)
        if place is None:
            return
        if place.artifact.is_tree:
            label = place.artifact.tree.label(inner, self._view.files, touched)
            yield Event(Change("out", place, inner, WHOLE, label, old, new), name)
        elif f"{place.path}/".startswith(f"{self._address.partition('#')[0]}/") or not self._address:
            yield from self._unit_events(place, name, old, new)

    def _unit_events(self, place: Place, name: str, old: str | None, new: str | None) -> Iterator[Event]:
        try:
            before, after = self._units(place, old), self._units(place, new)
        except Unreadable:
            yield Event(Change("out", place, place.path, WHOLE, place.path, old, new), name, unreadable=True)
            return
        label = place.artifact.document.label
        for unit, value in {**before, **after}.items():
            if before.get(unit) != after.get(unit):
                title = label(unit, value) if unit else place.path
                yield Event(Change("out", place, place.path, unit, title, before.get(unit), after.get(unit)), name)

    def _units(self, place: Place, entry: str | None) -> Units:
        if entry is None:
            return {}
        if not is_file(entry):
            raise Unreadable("it is a link or a submodule")
        return place.artifact.document.parse(self._view.read_blob(blob_of(entry)), self._context)
