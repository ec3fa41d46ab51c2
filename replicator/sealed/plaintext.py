"""The plaintext of each sealed file, as the home stands. The same secrets always give the same bytes."""

import base64
from typing import Any, NamedTuple

from replicator.catalog import CONFIG, profile_of
from replicator.engine.observe import OUTGOING, look_at
from replicator.engine.session import Session
from replicator.live.access import access_files
from replicator.live.model import Document
from replicator.plan.notes import Note
from replicator.sealed.layout import FORMAT, SealedKind, Slot
from replicator.sealed.variables import filled_in
from replicator.strategies.blobs import EXECUTABLE, blob_of, enclosing, mode_of
from replicator.strategies.config.guards import shielded
from replicator.strategies.model import Cause, Key, Standing, Units
from replicator.strategies.sides import Sides, Verdict
from replicator.system.regular import read_regular

_ENV_SIZE = 10**7


class Plaintext(NamedTuple):
    data: bytes
    names: list[str]
    """The variables, keys or paths in it."""


class Plaintexts:
    """All that is to be sealed, from one look at the home."""

    def __init__(self, session: Session) -> None:
        look = look_at(session, session.last_seen(), OUTGOING)
        self.view, given = look.given.view, look.given
        self._given = given
        self._notes = look.report.standing(Standing.HELD)
        self.units: set[Key] = set()
        """The held units that are in a plaintext."""
        self.plain: dict[Slot, Plaintext] = {}
        for profile in given.scan.profiles:
            found = {
                SealedKind.ENV: self._env(profile),
                SealedKind.CONFIG: _config(given.scan.documents.get(profile + CONFIG)),
                SealedKind.KEYS: self._keys(profile),
                SealedKind.ACCESS: self._access(profile),
                SealedKind.HELD: self._held(profile),
            }
            self.plain |= {Slot(profile, kind): plain for kind, plain in found.items() if plain}

    def sources(self, slot: Slot) -> list[str]:
        """The files of the home from which a plaintext comes."""
        return [slot.source] if slot.source else self.plain[slot].names

    def covers(self, slot: Slot) -> bool:
        """Whether the slot's profile was looked for at all."""
        return self._given.catalog.covers_profile(slot.profile)

    def looks_wiped(self, slot: Slot, names: list[str]) -> bool:
        """Whether the home has lost what a sealed file holds, its `names`, rather than a person having edited it."""
        if slot.kind is SealedKind.HELD:
            return any(map(self._is_out_of_sight, names))
        plain = self.plain.get(slot.current)
        if slot.kind is SealedKind.KEYS:
            documents = self._given.scan.documents
            return any(path not in documents or documents[path].projection is None for path in names)
        if slot.kind is SealedKind.ACCESS:
            # Hermes empties these files and never removes one, so a user who was turned away is no loss.
            return plain is None or not set(names) <= set(plain.names)
        return plain is None or set(names).isdisjoint(plain.names)

    def _is_out_of_sight(self, path: str) -> bool:
        """Whether the path was wiped or could not be read, so that nobody can say that its secret was removed."""
        scan, place = self._given.scan, self._given.catalog.place(path)
        if place is None:
            return False
        wiped = any(note.cause.is_accident and enclosing(note.path, (place.path,)) for note in self._notes)
        document = scan.documents.get(path)
        unread = place.profile not in scan.profiles or enclosing(path, scan.held) or (document and document.broken)
        return bool(wiped or unread or place.path in scan.missing)

    def _env(self, profile: str) -> Plaintext | None:
        data = read_regular(f"{self._given.scan.root}/{profile}.env", _ENV_SIZE) or b""
        names = sorted(filled_in(data))
        return Plaintext(data, names) if names else None

    def _keys(self, profile: str) -> Plaintext | None:
        """With the settings that say where they are sent. Unsealing checks that those still hold."""
        files = {
            path: {"secrets": dict(document.secrets), "settings": dict(document.units)}
            for path, document in self._given.scan.documents.items()
            if document.place.profile == profile and document.place.artifact.is_own and document.secrets
        }
        return Plaintext(FORMAT.encode({"files": files}), sorted(files)) if files else None

    def _access(self, profile: str) -> Plaintext | None:
        root, files = self._given.scan.root, {}
        for path in access_files(root, profile):
            if (data := read_regular(f"{root}/{path}", _ENV_SIZE)) is not None:
                files[path] = _content(data)
        return Plaintext(FORMAT.encode({"files": files}), sorted(files)) if files else None

    def _held(self, profile: str) -> Plaintext | None:
        notes = [note for note in self._notes if profile_of(note.path) == profile]
        files: dict[str, Any] = {}
        units: dict[str, list[Any]] = {}
        for note in self._to_seal(notes):
            if document := self._given.scan.documents.get(note.path):
                base = self._given.state.units.get(note.path, {}).get(note.unit)
                unit = {"unit": note.unit, "value": document.units.get(note.unit), "base": base}
                units.setdefault(note.path, []).append(unit)
            elif entry := self._given.scan.files.get(note.path):
                files[note.path] = self._file(note.path, entry)
            else:
                continue
            self.units.add((note.path, note.unit))
        if not (files or units):
            return None
        return Plaintext(FORMAT.encode({"files": files, "units": units}), sorted({*files, *units}))

    def _to_seal(self, held: list[Note]) -> list[Note]:
        """The units that are held for a secret, and the removals that wait for them.

        A held memory entry holds back the removal of its old wording, so the two are saved together.
        """
        documents = self._given.scan.documents
        secret = [note for note in held if note.cause is Cause.SECRET]
        paths = {note.path for note in secret if note.path in documents}
        removals = [note for note in held if note.path in paths and note.unit not in documents[note.path].units]
        return secret + [note for note in removals if not note.cause.is_accident and not note.fingerprints]

    def _file(self, path: str, entry: str) -> dict[str, Any]:
        content = _content(self._given.read_blob(blob_of(entry)))
        return {**content, "executable": mode_of(entry) == EXECUTABLE, "base": self._given.state.files.get(path)}


def _content(data: bytes) -> dict[str, str]:
    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def bytes_of(content: dict[str, str]) -> bytes:
    """Of a file in a plaintext."""
    return content["text"].encode() if "text" in content else base64.b64decode(content["base64"])


def redirects(secret: str, then: Units, unit: str, value: str | None) -> bool:
    """Whether giving a config's `unit` this value would send the secret to another server than it went to `then`."""
    sides = Sides({}, then, then, secrets=frozenset({secret}))
    return shielded(Verdict(unit, value, then.get(unit)), sides).cause is Cause.BESIDE_SECRET


def _config(document: Document | None) -> Plaintext | None:
    """The secrets, with the settings that say where each is sent. Unsealing checks that those still hold."""
    if document is None or not document.secrets:
        return None
    units, secrets = document.units, document.secrets
    addresses = {unit: units[unit] for unit in units if any(redirects(key, units, unit, None) for key in secrets)}
    return Plaintext(FORMAT.encode({"secrets": dict(secrets), "addresses": addresses}), sorted(secrets))
