"""What a home held when a restore was asked for. The restore may replace that, and nothing that was learned since."""

from collections.abc import Mapping
from contextlib import suppress

from replicator.engine.session import Session
from replicator.live.model import Scan
from replicator.plan.state import State
from replicator.strategies.blobs import mark_of
from replicator.strategies.model import WHOLE, Key
from replicator.system import disk
from replicator.system.stored import Format

_FORMAT = Format()


class AsFound:
    """It is kept on the disk until the restore is finished, since a later run may have to finish it."""

    def __init__(self, session: Session) -> None:
        self._file = session.folder / "found.json"
        self._marks: dict[Key, str] = {}

    def load(self) -> None:
        with suppress(ValueError, TypeError, KeyError):
            self._marks = {(path, unit): mark for path, unit, mark in _FORMAT.load(self._file)["marks"]}

    def note(self, scan: Scan) -> None:
        self._marks = _marks(scan)
        if self._marks:
            _FORMAT.save(self._file, {"marks": [[*key, mark] for key, mark in self._marks.items()]})
        else:
            self.forget()

    def forget(self) -> None:
        """With nothing noted, all that the home holds counts as learned since."""
        self._marks = {}
        disk.remove(self._file)

    def changed(self, scan: Scan, begun: State | None, written: Mapping[Key, str | None]) -> frozenset[Key]:
        """The units that are no longer as they were found, nor as this run has `written` them.

        `begun` is the state, once the restore has written anything.
        """
        now = _marks(scan)
        edited = {key for key, mark in now.items() if self._marks.get(key) != mark}
        # A unit that the restore has put back has a base. If it is missing now, it was deleted since.
        once_there = self._marks.keys() | (_with_base(begun) if begun else set())
        # A file that did not parse was noted as one unit. Once it has units of its own, that one is not deleted.
        mended = {(path, WHOLE) for path, unit in now if unit != WHOLE}
        deleted = once_there - now.keys() - mended
        ours = {key for key, value in written.items() if now.get(key) == (value and mark_of(value))}
        return frozenset((edited | deleted) - ours)


def _with_base(state: State) -> set[Key]:
    files = {(path, WHOLE) for path in state.files}
    return files | {(path, unit) for path, units in state.units.items() for unit in units}


def _marks(scan: Scan) -> dict[Key, str]:
    marks = {(path, WHOLE): mark_of(entry) for path, entry in scan.files.items()}
    for path, document in scan.documents.items():
        values = {WHOLE: document.live} if document.broken else document.units
        marks |= {(path, unit): mark_of(value) for unit, value in values.items()}
    return marks
