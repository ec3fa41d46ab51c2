"""Brings sealed secrets back into a restored home, at mode 0600. A secret that the home has is never replaced."""

import base64
import os
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from replicator.engine.apply import Applier
from replicator.engine.session import Session
from replicator.engine.undo_log import UndoLog
from replicator.plan.model import Given, Write
from replicator.plan.state import Advance
from replicator.repo.view import folder_of
from replicator.sealed.keys import IDENTITY_VARIABLE, Identities, find_identities
from replicator.sealed.layout import Known, Slot, decoded, digest_of, load_index, load_ledger, save_ledger, slots_in
from replicator.sealed.plaintext import Gathered, redirects
from replicator.sealed.seal import look
from replicator.sealed.variables import completed, filled_in
from replicator.strategies.blobs import EXECUTABLE, PLAIN, blob_of
from replicator.strategies.config.strategy import with_secrets
from replicator.strategies.model import Unreadable
from replicator.strategies.registry import strategy_named
from replicator.strategies.text.secrets import find_secrets
from replicator.system import disk
from replicator.system.errors import ReplicatorError


@dataclass
class Unsealed:
    paths: list[str] = field(default_factory=list)
    """The files of the home that received a secret."""
    warnings: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


def unseal(session: Session, identity: str | None) -> Unsealed:
    view = session.view(session.state.tip)
    entries, result = slots_in(view, session.name), Unsealed()
    if not entries:
        return result
    load_index(view, session.name)  # Refuses a newer layout.
    ledger = _still_true(session, load_ledger(session.home, entries))
    identities = find_identities(identity, session.settings.sealed.identity)
    closed = [slot for slot in entries if slot not in ledger]
    if identities is None:
        if closed:
            result.warnings.append(
                f"sealed secrets stay closed; run post-deploy again with --identity FILE or {IDENTITY_VARIABLE}"
            )
        return result
    for slot in closed:
        if known := _Opening(session, slot, result).run(identities, entries[slot]):
            ledger[slot] = known
    if not session.preview:
        save_ledger(session.home, ledger)
    result.paths = list(dict.fromkeys(result.paths))
    return result


def _still_true(session: Session, ledger: dict[Slot, Known]) -> dict[Slot, Known]:
    """A deploy may have overwritten secrets. Their sealed file must then outlive the next tick, opened or not."""
    if ledger:
        plain = Gathered(look(session)).plain
        ledger = {s: known for s, known in ledger.items() if s in plain and digest_of(plain[s].data) == known.digest}
        if not session.preview:
            save_ledger(session.home, ledger)
    return ledger


class _Opening:
    def __init__(self, session: Session, slot: Slot, result: Unsealed) -> None:
        self.session, self.slot, self.result = session, slot, result
        self.given: Given = look(session)
        self.stored = folder_of(session.name) + slot.path
        self.whole = True

    def run(self, identities: Identities, entry: str) -> Known | None:
        """The ledger's line, if the home now has all that the file holds, or values of its own in their place."""
        slot = self.slot
        if slot.profile and not self.given.catalog.selects_profile(slot.profile.split("/")[1]):
            return None
        try:
            plaintext = identities.decrypt(self.given.view.read(self.stored) or b"")
            names = {"env": self._env, "config": self._config, "held": self._held}[slot.kind](plaintext)
        except (Unreadable, ReplicatorError, OSError) as error:
            self._trouble(str(error))
        except (ValueError, TypeError, LookupError, AttributeError):
            self._trouble("its content has the wrong form")
        else:
            return Known(entry, digest_of(plaintext), names) if self.whole else None
        return None

    def _trouble(self, why: str) -> None:
        self.whole = False
        (self.result.warnings if self.slot.earlier else self.result.failed).append(f"{self.stored}: {why}")

    def _env(self, plaintext: bytes) -> list[str]:
        path = f"{self.slot.profile}.env"
        live = self._at(path).read_bytes() if self._at(path).exists() else b""
        self._write(path, live, completed(live, plaintext))
        return sorted(filled_in(plaintext))

    def _config(self, plaintext: bytes) -> list[str]:
        content, path = decoded(plaintext, self.stored), f"{self.slot.profile}config.yaml"
        document, context = self.given.scan.documents.get(path), self.given.context
        if document is None and self.slot.profile in self.given.scan.profiles:
            raise Unreadable(f"{path} is held or left out")
        units, present, live = (document.units, document.secrets, document.live) if document else ({}, {}, None)
        then, wanted = content["addresses"], {k: v for k, v in content["secrets"].items() if k not in present}
        moved = [key for key in wanted if any(redirects(key, then, u, units.get(u)) for u in {**then, **units})]
        if safe := {key: value for key, value in wanted.items() if key not in moved}:
            if self.given.scan.managed:
                raise Unreadable("this Hermes is managed, so its config cannot be written")
            self._write(path, live or b"", with_secrets(live, safe, context))
        if moved and not self.session.preview:
            self.whole = False
            why = "the provider or address has changed since it was sealed"
            self.result.warnings.append(f"{path}: {', '.join(moved)} stays sealed: {why}")
        return sorted(content["secrets"])

    def _held(self, plaintext: bytes) -> list[str]:
        content, session = decoded(plaintext, self.stored), self.session
        planned = [self._file(path, saved) for path, saved in content["files"].items()]
        planned += [self._units(path, saved) for path, saved in content["units"].items()]
        writes, skipped = [write for write in planned if write], {}
        if writes and not session.preview:
            undo = UndoLog(session.folder, "unseal")
            skipped = Applier(self.given, session.journal, undo, session.settings.limits.file_size).apply(writes)
        for write in writes:
            if write.path in skipped:
                self._trouble(f"{write.path}: {skipped[write.path]}")
            else:
                self._received(write.path)
        return sorted({*content["files"], *content["units"]})

    def _file(self, path: str, saved: dict[str, Any]) -> Write | None:
        """The base goes back with the file, so that what the fleet did to it since is merged and not overwritten."""
        given, place = self.given, self.given.catalog.place(path)
        if place is None or not place.artifact.is_tree:
            self._trouble(f"{path} is not a file that this home syncs")
            return None
        local = given.scan.files.get(path)
        if local and find_secrets(given.contents.read(blob_of(local)), given.context.allowed):
            return None
        data = saved["text"].encode() if "text" in saved else base64.b64decode(saved["base64"])
        entry = f"{EXECUTABLE if saved['executable'] else PLAIN} {given.contents.add(data)}"
        base = {} if place.artifact.strategy == "own" else {path: _text_or_none(saved["base"])}
        if base.get(path) not in (None, given.view.files.get(path)) and given.view.tip:
            deque(self.session.store.history(given.view.tip), 0)  # A new cache has only the tip; the base is older.
        return None if entry == local else Write(place, path, Advance(base, {}, {}), entry=entry)

    def _units(self, path: str, saved: list[dict[str, Any]]) -> Write | None:
        given, place = self.given, self.given.catalog.place(path)
        if place is None or place.artifact.is_tree:
            self._trouble(f"{path} is not a file that this home syncs")
            return None
        strategy, document = strategy_named(place.artifact.strategy), given.scan.documents.get(path)
        local = document.units if document else {}
        units, base = dict(local), dict(given.state.units.get(path, {}))
        for item in saved:
            unit = item["unit"]
            if unit in local and find_secrets(strategy.readable(local[unit]), given.context.allowed):
                continue
            for table, value in ((units, item["value"]), (base, item["base"])):
                if (text := _text_or_none(value)) is None:
                    table.pop(unit, None)
                else:
                    table[unit] = text
        return None if units == local else Write(place, path, Advance({}, {path: base}, {}), units=units)

    def _write(self, path: str, old: bytes, new: bytes) -> None:
        if new != old:
            if not self.session.preview:
                self._make_private(path)  # The new file takes the old one's mode.
                disk.replace_file(self._at(path), new)
            self.result.paths.append(path)

    def _received(self, path: str) -> None:
        if not self.session.preview:
            self._make_private(path)
        self.result.paths.append(path)

    def _make_private(self, path: str) -> None:
        if self._at(path).exists():
            os.chmod(self._at(path), 0o700 if self._at(path).stat().st_mode & 0o100 else 0o600)

    def _at(self, path: str) -> Path:
        return self.session.home.root / path


def _text_or_none(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    raise TypeError
