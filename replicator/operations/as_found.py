"""What a home held when a restore was asked for. That may be replaced; what it learns afterwards may not."""

import json
from collections.abc import Mapping
from contextlib import suppress

from replicator.engine.session import Session
from replicator.live.scan import Scan
from replicator.plan.request import Key
from replicator.plan.state import FORMAT, WHOLE, State
from replicator.strategies.blobs import blob_id
from replicator.system import disk
from replicator.system.errors import newer_format


class Found:
    def __init__(self, session: Session) -> None:
        self._file, self._preview = session.folder / "found.json", session.preview

    def note(self, scan: Scan | None) -> None:
        marks = [[*key, mark] for key, mark in _marks(scan).items()] if scan else []
        if not marks:
            self.forget()
        elif not self._preview:
            disk.replace_file(self._file, json.dumps({"format": FORMAT, "marks": marks}).encode())

    def forget(self) -> None:
        if not self._preview:
            disk.remove(self._file)

    def changed(self, scan: Scan, begun: State | None, written: Mapping[Key, str | None]) -> frozenset[Key]:
        """The units that are no longer as they were found, nor as this run has `written` them.

        Once the restore has `begun`, a missing unit has a base only if it was put back and then deleted.
        """
        found, now = self._load(), _marks(scan)
        ours = {key for key, value in written.items() if now.get(key) == (value and _mark(value))}
        changed = {key for key, mark in now.items() if found.get(key) != mark}
        had = set(found)
        if begun:
            had |= {(path, WHOLE) for path in begun.files}
            had |= {(path, unit) for path, units in begun.units.items() for unit in units}
        mended = {(path, WHOLE) for path, unit in now if unit != WHOLE}
        return frozenset((changed | (had - now.keys() - mended)) - ours)

    def _load(self) -> dict[Key, str]:
        with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
            stored = json.loads(self._file.read_bytes())
            if stored["format"] > FORMAT:
                raise newer_format(str(self._file), stored["format"], FORMAT)
            return {(path, unit): mark for path, unit, mark in stored["marks"]}
        return {}


def _marks(scan: Scan) -> dict[Key, str]:
    marks = {(path, WHOLE): _mark(entry) for path, entry in scan.files.items()}
    for path, document in scan.documents.items():
        values = {WHOLE: document.live} if document.broken else document.units
        marks |= {(path, unit): _mark(value) for unit, value in values.items()}
    return marks


def _mark(value: object) -> str:
    return blob_id(ascii(value).encode())
