"""Keeps a home's `Circumstances` in a file of their own, which a release that does not know it leaves alone."""

from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from replicator.plan.model import Change
from replicator.plan.past import Circumstances
from replicator.strategies.blobs import folder_mark, mark_of
from replicator.strategies.model import Key
from replicator.strategies.sides import Unchosen
from replicator.system import disk
from replicator.system.stored import Format

FILE = "circumstances.json"
_FORMAT = Format()
_SETS_OF_PATHS = ("stock", "unseen", "told", "in_sight")


class CircumstancesFile:
    """Losing the file loses nothing: a few changes are then asked about, or weighed by their size alone."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        self.now = Circumstances()
        stored = _FORMAT.load(self._path)
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            meant, owed = _marks_from(stored["meant"]), _marks_from(stored.get("owed", ()))
            paths = {name: frozenset(map(str, stored.get(name, ()))) for name in _SETS_OF_PATHS}
            unchosen = _unchosen(stored.get("unchosen", ()))
            patterns, widened = str(stored.get("patterns", "")), stored.get("widened") is True
            marks = {str(path): str(mark) for path, mark in dict(stored.get("marks", {})).items()}
            self.now = Circumstances(
                stored["joining"] is True,
                meant,
                owed=owed,
                patterns=patterns,
                widened=widened,
                unchosen=unchosen,
                marks=marks,
                daily_saved_on=int(stored.get("daily_saved_on", 0)),
                **paths,
            )

    def set(self, new: Circumstances) -> None:
        if new == self.now:
            return
        self.now = new
        if new == Circumstances():
            disk.remove(self._path)
        else:
            paths = {name: sorted(getattr(new, name)) for name in _SETS_OF_PATHS}
            selection = {"patterns": new.patterns, "widened": new.widened}
            unchosen = [[path, unit, *note] for path, notes in new.unchosen.items() for unit, note in notes.items()]
            _FORMAT.save(
                self._path,
                {
                    "joining": new.joining,
                    "meant": [[*key, mark] for key, mark in new.meant.items()],
                    "owed": [[*key, mark] for key, mark in new.owed.items()],
                    "unchosen": unchosen,
                    "marks": new.marks,
                    "daily_saved_on": new.daily_saved_on,
                    **selection,
                    **paths,
                },
            )

    def note_patterns(self, patterns: str) -> None:
        """A file that is left out loses its base. When the patterns change it may sync again, and history has one."""
        if patterns != self.now.patterns:
            self.set(self.now._replace(patterns=patterns, widened=self.now.widened or bool(self.now.patterns)))

    def note_owed(self, owed: Mapping[Key, str]) -> None:
        self.set(self.now._replace(owed={**self.now.owed, **owed}))

    def note_paid(self, keys: Container[Key]) -> None:
        self.set(self.now._replace(owed={key: mark for key, mark in self.now.owed.items() if key not in keys}))

    def note_unchosen(self, found: Mapping[str, Mapping[str, Unchosen]]) -> None:
        """A document that the run did not plan keeps its notes."""
        both = {**self.now.unchosen, **found}
        self.set(self.now._replace(unchosen={path: notes for path, notes in both.items() if notes}))

    def note_stock(self, stock: Mapping[str, Mapping[str, str]]) -> None:
        """What is no longer there keeps its mark, since Hermes moves a skill aside while it updates it."""
        marks = {folder: folder_mark(folder, files) for folder, files in stock.items()}
        self.set(self.now._replace(marks={**self.now.marks, **marks}))

    def note_meant(self, changes: Iterable[Change]) -> None:
        """Before older values enter the home on a person's word, so that the next sync sends them unasked."""
        marks = {(change.path, change.unit): mark_of(change.new) for change in changes if change.direction == "in"}
        self.set(self.now._replace(meant={**self.now.meant, **marks}))


def _marks_from(rows: Iterable[list[object]]) -> dict[Key, str]:
    return {(str(path), str(unit)): str(mark) for path, unit, mark in rows}


def _unchosen(rows: Iterable[list[object]]) -> dict[str, dict[str, Unchosen]]:
    found: dict[str, dict[str, Unchosen]] = {}
    for path, unit, *values in rows:
        base, value = (None if text is None else str(text) for text in values)
        found.setdefault(str(path), {})[str(unit)] = Unchosen(base, value)
    return found
