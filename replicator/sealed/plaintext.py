"""The plaintext of each sealed file, as the home stands. The same secrets always give the same bytes."""

import base64
from typing import Any, NamedTuple

from replicator.catalog import profile_of
from replicator.engine.observe import OUTGOING, look_at
from replicator.engine.session import Session
from replicator.live.model import Document
from replicator.plan.notes import Note
from replicator.sealed.layout import FORMAT, Slot
from replicator.sealed.variables import filled_in
from replicator.strategies.blobs import EXECUTABLE, blob_of, enclosing, mode_of
from replicator.strategies.config.guards import shielded
from replicator.strategies.model import Cause, Key, Sides, Standing, Units, Verdict
from replicator.system.regular import read_regular

_ENV_SIZE = 10**7


class Plain(NamedTuple):
    data: bytes
    names: list[str]
    """The variables, keys or paths in it."""


class Gathered:
    def __init__(self, session: Session) -> None:
        look = look_at(session, session.last_seen(), OUTGOING)
        self.view, given = look.given.view, look.given
        self._given = given
        self._notes = look.report.standing(Standing.HELD)
        self.units: set[Key] = set()
        """The held units that are in a plaintext."""
        self.plain: dict[Slot, Plain] = {}
        for profile in given.scan.profiles:
            config = given.scan.documents.get(f"{profile}config.yaml")
            found = {"env": self._env(profile), "config": _config(config), "held": self._held(profile)}
            self.plain |= {Slot(profile, kind): plain for kind, plain in found.items() if plain}

    def merely_lacks(self, slot: Slot, names: list[str]) -> bool:
        """Whether what a file had is gone in the way of a wipe, rather than of a person's edit."""
        if slot.kind == "held":
            return any(map(self._is_out_of_sight, names))
        plain = self.plain.get(slot.current)
        return plain is None or set(names).isdisjoint(plain.names)

    def _is_out_of_sight(self, path: str) -> bool:
        scan, place = self._given.scan, self._given.catalog.place(path)
        if place is None:
            return False
        wiped = any(note.cause is Cause.WIPE and enclosing(note.path, (place.path,)) for note in self._notes)
        document = scan.documents.get(path)
        unread = place.profile not in scan.profiles or enclosing(path, scan.held) or (document and document.broken)
        return bool(wiped or unread or place.path in scan.missing)

    def _env(self, profile: str) -> Plain | None:
        data = read_regular(f"{self._given.scan.root}/{profile}.env", _ENV_SIZE) or b""
        names = sorted(filled_in(data))
        return Plain(data, names) if names else None

    def _held(self, profile: str) -> Plain | None:
        notes = [note for note in self._notes if profile_of(note.path) == profile]
        secret = [note for note in notes if note.cause is Cause.SECRET]
        files: dict[str, Any] = {}
        units: dict[str, list[Any]] = {}
        for note in (*secret, *self._removals(notes, {note.path for note in secret})):
            if document := self._given.scan.documents.get(note.path):
                base = self._given.state.units.get(note.path, {}).get(note.unit)
                unit = {"unit": note.unit, "value": document.units.get(note.unit), "base": base}
                units.setdefault(note.path, []).append(unit)
            elif entry := self._given.scan.files.get(note.path):
                files[note.path] = self._file(note.path, entry)
            else:
                continue
            self.units.add((note.path, note.unit))
        return (
            Plain(FORMAT.encode({"files": files, "units": units}), sorted({*files, *units})) if files or units else None
        )

    def _removals(self, notes: list[Note], paths: set[str]) -> list[Note]:
        """A held memory entry holds back the removal of its old wording, so the two are saved together."""
        documents = self._given.scan.documents
        return [
            note
            for note in notes
            if note.path in paths and note.path in documents and note.unit not in documents[note.path].units
            if note.cause is not Cause.WIPE and not note.fingerprints
        ]

    def _file(self, path: str, entry: str) -> dict[str, Any]:
        data = self._given.read_blob(blob_of(entry))
        try:
            content = {"text": data.decode()}
        except UnicodeDecodeError:
            content = {"base64": base64.b64encode(data).decode()}
        return {**content, "executable": mode_of(entry) == EXECUTABLE, "base": self._given.state.files.get(path)}


def redirects(secret: str, then: Units, unit: str, value: str | None) -> bool:
    """Whether giving a config `unit` this value would send a secret elsewhere than the units `then` did."""
    sides = Sides({}, then, then, secrets=frozenset({secret}))
    return shielded(Verdict(unit, value, then.get(unit)), sides).cause is Cause.BESIDE_SECRET


def _config(document: Document | None) -> Plain | None:
    if document is None or not document.secrets:
        return None
    units, secrets = document.units, document.secrets
    addresses = {unit: units[unit] for unit in units if any(redirects(key, units, unit, None) for key in secrets)}
    return Plain(FORMAT.encode({"secrets": dict(secrets), "addresses": addresses}), sorted(secrets))
