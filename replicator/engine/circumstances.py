"""Keeps a home's `Circumstances` in a file of their own, which a release that does not know it leaves alone."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from replicator.plan.model import Change
from replicator.plan.past import Circumstances
from replicator.strategies.blobs import mark_of
from replicator.system import disk
from replicator.system.stored import Format

FILE = "circumstances.json"
_FORMAT = Format()
_SETS_OF_PATHS = ("stock", "unseen", "told")


class CircumstancesFile:
    """Losing the file loses nothing: a few changes are then asked about, or weighed by their size alone."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        self.now = Circumstances()
        stored = _FORMAT.load(self._path)
        with suppress(KeyError, TypeError, ValueError):
            meant = {(str(path), str(unit)): str(mark) for path, unit, mark in stored["meant"]}
            paths = {name: frozenset(map(str, stored.get(name, ()))) for name in _SETS_OF_PATHS}
            patterns, widened = str(stored.get("patterns", "")), stored.get("widened") is True
            self.now = Circumstances(stored["joining"] is True, meant, patterns=patterns, widened=widened, **paths)

    def set(self, new: Circumstances) -> None:
        if new == self.now:
            return
        self.now = new
        if new == Circumstances():
            disk.remove(self._path)
        else:
            meant = [[*key, mark] for key, mark in new.meant.items()]
            paths = {name: sorted(getattr(new, name)) for name in _SETS_OF_PATHS}
            selection = {"patterns": new.patterns, "widened": new.widened}
            _FORMAT.save(self._path, {"joining": new.joining, "meant": meant, **selection, **paths})

    def note_patterns(self, patterns: str) -> None:
        """A file that is left out loses its base. When the patterns change it may sync again, and history has one."""
        if patterns != self.now.patterns:
            self.set(self.now._replace(patterns=patterns, widened=self.now.widened or bool(self.now.patterns)))

    def note_meant(self, changes: Iterable[Change]) -> None:
        """Before older values enter the home on a person's word, so that the next sync sends them unasked."""
        marks = {(change.path, change.unit): mark_of(change.new) for change in changes if change.direction == "in"}
        self.set(self.now._replace(meant={**self.now.meant, **marks}))
