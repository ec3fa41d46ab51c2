"""Brings sealed secrets back into a restored home, at mode 0600. A secret that the home has is never replaced.

Like any other write it goes through `engine.apply`, so a file that changes meanwhile is spared, and it can be undone.
"""

import base64
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from replicator.engine.apply import apply_plan
from replicator.engine.observe import observe
from replicator.engine.session import Session
from replicator.engine.undo_log import PastRun, UndoLog
from replicator.plan.model import Contents, Plan, SecretWrite, Write
from replicator.plan.state import Advance
from replicator.repo.judge import judge_content, judge_unit
from replicator.repo.records import folder_of
from replicator.sealed.keys import IDENTITY_VARIABLE, Identities, find_identities
from replicator.sealed.layout import (
    FORMAT,
    Known,
    Slot,
    digest_of,
    forget_ledger,
    load_index,
    load_ledger,
    save_ledger,
    slots_in,
)
from replicator.sealed.plaintext import Gathered, redirects
from replicator.sealed.variables import completed, filled_in
from replicator.strategies.blobs import EXECUTABLE, PLAIN, blob_of
from replicator.strategies.config.strategy import with_secrets
from replicator.strategies.model import Unreadable
from replicator.system.errors import ReplicatorError
from replicator.system.regular import read_regular

_COMMAND = "unseal"


@dataclass
class Unsealed:
    paths: list[str] = field(default_factory=list)
    """The files of the home that received a secret."""
    warnings: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


def unseal(session: Session, identity: str | None) -> Unsealed:
    view = session.last_seen()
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
    # Whole files and units are undone in different ways, so each kind is a run of its own in the undo log.
    for slots in ([s for s in closed if s.kind != "held"], [s for s in closed if s.kind == "held"]):
        undo = UndoLog(session.folder, _COMMAND)
        for slot in slots:
            if known := _Opening(session, slot, result, undo).run(identities, entries[slot]):
                ledger[slot] = known
    save_ledger(session.home, ledger)
    result.paths = list(dict.fromkeys(result.paths))
    return result


def distrust_ledger(session: Session, undone: Iterable[PastRun]) -> None:
    """Before runs are taken back. If one unsealed secrets, their sealed files are the only copy again."""
    if any(run.command == _COMMAND for run in undone):
        forget_ledger(session.home)


def _still_true(session: Session, ledger: dict[Slot, Known]) -> dict[Slot, Known]:
    """A deploy may have overwritten secrets. Their sealed file must then outlive the next tick, opened or not."""
    if ledger:
        plain = Gathered(session).plain
        ledger = {s: known for s, known in ledger.items() if s in plain and digest_of(plain[s].data) == known.digest}
        save_ledger(session.home, ledger)
    return ledger


class _Opening:
    def __init__(self, session: Session, slot: Slot, result: Unsealed, undo: UndoLog) -> None:
        self.session, self.slot, self.result, self.undo = session, slot, result, undo
        self.given = observe(session, session.last_seen())
        self.plan = Plan(Contents(self.given.read_blob))
        self.stored = folder_of(session.name) + slot.path
        self.whole = True

    def run(self, identities: Identities, entry: str) -> Known | None:
        """The ledger's line, if the home now has all that the file holds, or values of its own in their place."""
        slot = self.slot
        if not self.given.catalog.covers_profile(slot.profile):
            return None
        try:
            plaintext = identities.decrypt(self.given.view.read(self.stored) or b"")
            names = {"env": self._env, "config": self._config, "held": self._held}[slot.kind](plaintext)
            self._apply()
        except (Unreadable, ReplicatorError, OSError) as error:
            self._trouble(str(error))
        except (ValueError, TypeError, LookupError, AttributeError):
            self._trouble("its content has the wrong form")
        else:
            return Known(entry, digest_of(plaintext), names) if self.whole else None
        return None

    def _apply(self) -> None:
        skipped = apply_plan(self.session, self.given, self.plan, self.undo)
        paths = [write.path for write in self.plan.writes] + [write.path for write in self.plan.secret_writes]
        for path in paths:
            if path in skipped:
                self._trouble(f"{path}: {skipped[path].reason}")
            else:
                self.result.paths.append(path)

    def _trouble(self, why: str) -> None:
        self.whole = False
        (self.result.warnings if self.slot.earlier else self.result.failed).append(f"{self.stored}: {why}")

    def _env(self, plaintext: bytes) -> list[str]:
        path = f"{self.slot.profile}.env"
        live = read_regular(f"{self.given.scan.root}/{path}", self.session.settings.limits.file_size)
        self._write(path, live, completed(live or b"", plaintext))
        return sorted(filled_in(plaintext))

    def _config(self, plaintext: bytes) -> list[str]:
        content, path = FORMAT.decode(plaintext, self.stored), f"{self.slot.profile}config.yaml"
        document, context = self.given.scan.documents.get(path), self.given.context
        if document is None and self.slot.profile in self.given.scan.profiles:
            raise Unreadable(f"{path} is held or left out")
        units, present, live = (document.units, document.secrets, document.live) if document else ({}, {}, None)
        then, wanted = content["addresses"], {k: v for k, v in content["secrets"].items() if k not in present}
        moved = [key for key in wanted if any(redirects(key, then, u, units.get(u)) for u in {**then, **units})]
        if safe := {key: value for key, value in wanted.items() if key not in moved}:
            if self.given.scan.managed:
                raise Unreadable("this Hermes is managed, so its config cannot be written")
            self._write(path, live, with_secrets(live, safe, context))
        if moved and not self.session.preview:
            self.whole = False
            why = "the provider or address has changed since it was sealed"
            self.result.warnings.append(f"{path}: {', '.join(moved)} stays sealed: {why}")
        return sorted(content["secrets"])

    def _held(self, plaintext: bytes) -> list[str]:
        content = FORMAT.decode(plaintext, self.stored)
        planned = [self._file(path, saved) for path, saved in content["files"].items()]
        planned += [self._units(path, saved) for path, saved in content["units"].items()]
        self.plan.writes += [write._replace(private=True) for write in planned if write]
        return sorted({*content["files"], *content["units"]})

    def _file(self, path: str, saved: dict[str, Any]) -> Write | None:
        """The base goes back with the file, so that what the fleet did to it since is merged and not overwritten."""
        given, place = self.given, self.given.catalog.place(path)
        if place is None or not place.artifact.is_tree:
            self._trouble(f"{path} is not a file that this home syncs")
            return None
        local = given.scan.files.get(path)
        if local and judge_content([given.read_blob(blob_of(local))], given.context.allowed):
            return None
        data = saved["text"].encode() if "text" in saved else base64.b64decode(saved["base64"])
        entry = f"{EXECUTABLE if saved['executable'] else PLAIN} {self.plan.contents.add(data)}"
        base = {} if place.artifact.is_own else {path: _text_or_none(saved["base"])}
        return None if entry == local else Write(place, path, Advance(base, {}, {}), entry=entry)

    def _units(self, path: str, saved: list[dict[str, Any]]) -> Write | None:
        given, place = self.given, self.given.catalog.place(path)
        if place is None or place.artifact.is_tree:
            self._trouble(f"{path} is not a file that this home syncs")
            return None
        strategy, document = place.artifact.document, given.scan.documents.get(path)
        local = document.units if document else {}
        units, base = dict(local), dict(given.state.units.get(path, {}))
        for item in saved:
            unit = item["unit"]
            if unit in local and judge_unit(strategy, local[unit], given.context.allowed):
                continue
            for table, value in ((units, item["value"]), (base, item["base"])):
                if (text := _text_or_none(value)) is None:
                    table.pop(unit, None)
                else:
                    table[unit] = text
        return None if units == local else Write(place, path, Advance({}, {path: base}, {}), units=units)

    def _write(self, path: str, old: bytes | None, new: bytes) -> None:
        if new != (old or b""):
            self.plan.secret_writes.append(SecretWrite(path, old, new))


def _text_or_none(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    raise TypeError
