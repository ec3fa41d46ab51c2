"""Keeps an instance's sealed files equal to its secrets. Only a changed plaintext or recipient is encrypted again."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from replicator.catalog import profile_of
from replicator.engine.session import Session
from replicator.repo.records import folder_of
from replicator.repo.view import View
from replicator.sealed.keys import Recipients
from replicator.sealed.layout import (
    FORMAT,
    INDEX,
    LedgerLine,
    SealedKind,
    Slot,
    digest_of,
    load_index,
    load_ledger,
    save_ledger,
    slots_in,
)
from replicator.sealed.plaintext import Plaintext, Plaintexts
from replicator.strategies.blobs import entry_of
from replicator.strategies.model import Key, Unreadable
from replicator.system.errors import ReplicatorError


class Covered(NamedTuple):
    """What a restore with the identity brings back."""

    files: frozenset[str] = frozenset()
    """Each file whose secrets are sealed."""
    units: frozenset[Key] = frozenset()


def seal(session: Session, *, allow_deletes: bool = False) -> Covered:
    """Bring the sealed files up to date. Call it after a run, whose fetch it builds on."""
    if not session.settings.sealed.recipients:
        return Covered()
    recipients = Recipients(session.settings.sealed.recipients)
    try:
        plaintexts = Plaintexts(session)
        edit = _Sealing(session, plaintexts, recipients, allow_deletes)
        if edit(plaintexts.view):  # Tried on the cache first, so that the remote is left alone if nothing has changed.
            session.publish(edit, f"{session.name}: sealed secrets")
            save_ledger(session.home, edit.ledger)
    except Unreadable as error:
        raise ReplicatorError(
            f"the secrets were not sealed: {error}", hint="check the home's .env files and run again", kind="sealing"
        ) from None
    return covered_by(plaintexts, plaintexts.plain)


def covered_by(plaintexts: Plaintexts, slots: Collection[Slot]) -> Covered:
    """What these sealed files bring back, if they hold the plaintexts."""
    files = (path for slot in slots if slot.kind is not SealedKind.HELD for path in plaintexts.sources(slot))
    units = (key for key in plaintexts.units if Slot(profile_of(key[0]), SealedKind.HELD) in slots)
    return Covered(frozenset(files), frozenset(units))


class _Sealing:
    """The changes to the repo for a given tip, and the ledger that holds once they have landed."""

    def __init__(self, session: Session, plaintexts: Plaintexts, recipients: Recipients, allow_deletes: bool) -> None:
        self._session, self._plaintexts = session, plaintexts
        self._recipients, self._allow_deletes = recipients, allow_deletes
        self._folder = folder_of(session.name)

    def __call__(self, view: View) -> Mapping[str, bytes | None]:
        session = self._session
        self._view, self._entries = view, slots_in(view, session.name)
        self._index = load_index(view, session.name)
        self.ledger = load_ledger(session.home, self._entries)
        self._changes: dict[str, bytes | None] = {}
        if not session.holds(view.record(session.name)):
            return {}
        for slot in [slot for slot in self.ledger if slot not in self._plaintexts.plain and self._may_go(slot)]:
            self._changes[slot.path] = None
            del self.ledger[slot]
            self._index.pop(slot.path, None)
        for slot, plain in self._plaintexts.plain.items():
            self._put(slot, plain)
        if self._changes:
            self._changes[INDEX] = FORMAT.encode({"recipients": self._index}) if self._index else None
        return {self._folder + path: data for path, data in self._changes.items()}

    def _may_go(self, slot: Slot) -> bool:
        """Whether the file may be removed or replaced: this home knows its content, and has not lost that in a wipe."""
        known = self.ledger.get(slot)
        if not self._plaintexts.covers(slot):
            return False
        return known is not None and (self._allow_deletes or not self._plaintexts.looks_wiped(slot, known.names))

    def _put(self, slot: Slot, plain: Plaintext) -> None:
        known, digest = self.ledger.get(slot), digest_of(plain.data)
        unchanged = known is not None and known.digest == digest
        if unchanged and self._index.get(slot.path) == self._recipients.names:
            return
        if slot in self._entries and not (unchanged or self._may_go(slot)):
            self._set_aside(slot)
        ciphertext = self._changes[slot.path] = self._recipients.encrypt(plain.data)
        self._index[slot.path] = self._recipients.names
        self.ledger[slot] = LedgerLine(entry_of(ciphertext), digest, plain.names)

    def _set_aside(self, slot: Slot) -> None:
        """Keep the file under `earlier/`, since it may be the only copy of a secret."""
        aside = slot._replace(earlier=1 + max(other.earlier for other in self._entries))
        self._changes[aside.path] = self._view.read(self._folder + slot.path)
        self._index[aside.path] = self._index.get(slot.path, [])
