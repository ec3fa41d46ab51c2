"""Brings sealed secrets back into a restored home, at mode 0600. A secret that the home has is never replaced.

Like any other write it goes through `engine.apply`, so a file that changes meanwhile is spared, and it can be undone.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from replicator.catalog import profile_of
from replicator.engine.apply import apply_plan
from replicator.engine.observe import observe
from replicator.engine.session import Session
from replicator.engine.undo_log import PastRun, UndoLog, past_runs
from replicator.live.access import is_access_file
from replicator.live.model import Document
from replicator.plan.model import Given, Plan, PlanContents, SecretWrite, Write
from replicator.plan.state import Advance
from replicator.repo.judge import judge_content, judge_unit
from replicator.repo.records import folder_of
from replicator.sealed.keys import IDENTITY_VARIABLE, Identities, find_identities
from replicator.sealed.layout import (
    FORMAT,
    LedgerLine,
    SealedKind,
    Slot,
    digest_of,
    forget_ledger,
    load_index,
    load_ledger,
    save_ledger,
    slots_in,
)
from replicator.sealed.plaintext import Plaintexts, bytes_of, redirects
from replicator.sealed.variables import completed, filled_in
from replicator.strategies.blobs import EXECUTABLE, PLAIN, blob_of
from replicator.strategies.config.strategy import with_secrets
from replicator.strategies.model import Units, Unreadable, Why
from replicator.strategies.own.settings import names_other_servers, with_keys
from replicator.system.errors import ReplicatorError
from replicator.system.regular import read_regular

_COMMAND = "unseal"


@dataclass
class Unsealed:
    paths: list[str] = field(default_factory=list)
    """The files of the home that received a secret."""
    warnings: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    runs: int = 0
    """How many runs this has added to the undo log."""


def unseal(session: Session, identity: str | None) -> Unsealed:
    """Open each sealed file whose content the home is not known to have."""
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
    runs_before, writer = len(past_runs(session.folder)), _Writer(session)
    for slot in sorted(closed, key=lambda slot: slot.kind is SealedKind.HELD):
        if line := _Opening(session, slot, result, writer).run(identities, entries[slot]):
            ledger[slot] = line
    result.runs = len(past_runs(session.folder)) - runs_before
    save_ledger(session.home, ledger)
    result.paths = list(dict.fromkeys(result.paths))
    return result


def distrust_ledger(session: Session, undone: Iterable[PastRun]) -> None:
    """Call it before runs are taken back. If one of them unsealed secrets, the sealed files become their only copy.

    Without the ledger, the next sync neither replaces nor removes those files.
    """
    if any(run.command == _COMMAND for run in undone):
        forget_ledger(session.home)


def _still_true(session: Session, ledger: dict[Slot, LedgerLine]) -> dict[Slot, LedgerLine]:
    """Drop the lines about secrets that the home does not have any more, since a deploy may have overwritten them.

    This is saved at once, so that their sealed file outlives the next tick even if it cannot be opened here.
    """
    if not ledger:
        return ledger
    digests = {slot: digest_of(plain.data) for slot, plain in Plaintexts(session).plain.items()}
    ledger = {slot: line for slot, line in ledger.items() if digests.get(slot) == line.digest}
    save_ledger(session.home, ledger)
    return ledger


class _Writer:
    """Applies the plans of all sealed files as one run in the undo log, so that one `undo` takes all secrets out."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._undo = UndoLog(session.folder, _COMMAND)
        self._written_whole: set[str] = set()

    def apply(self, given: Given, plan: Plan) -> dict[str, Why]:
        """Returns the paths that were skipped."""
        if any(write.path in self._written_whole for write in plan.writes):
            # A config has had its secrets back, and gets a held unit too. One run cannot undo a file both as a
            # whole and by unit, so this takes a second.
            self._undo, self._written_whole = UndoLog(self._session.folder, _COMMAND), set()
        self._written_whole.update(write.path for write in plan.secret_writes)
        return apply_plan(self._session, given, plan, self._undo)


class _Opening:
    """Opens one sealed file, and writes into the home what the home lacks of it."""

    def __init__(self, session: Session, slot: Slot, result: Unsealed, writer: _Writer) -> None:
        self.session, self.slot, self.result, self.writer = session, slot, result, writer
        self.given = observe(session, session.last_seen())
        self.plan = Plan(PlanContents(self.given.read_blob))
        self.stored = folder_of(session.name) + slot.path
        self.whole = True
        """Whether nothing in the file had to be left out."""

    def run(self, identities: Identities, entry: str) -> LedgerLine | None:
        """The ledger's line, if the home now has all that the file holds, or values of its own in their place."""
        slot = self.slot
        if not self.given.catalog.covers_profile(slot.profile):
            return None
        try:
            plaintext = identities.decrypt(self.given.view.read(self.stored) or b"")
            planners = {
                SealedKind.ENV: self._env,
                SealedKind.CONFIG: self._config,
                SealedKind.KEYS: self._keys,
                SealedKind.ACCESS: self._access,
                SealedKind.HELD: self._held,
            }
            names = planners[slot.kind](plaintext)
            self._apply()
        except (Unreadable, ReplicatorError, OSError) as error:
            self._trouble(str(error))
        except (ValueError, TypeError, LookupError, AttributeError):
            self._trouble("its content has the wrong form")
        else:
            return LedgerLine(entry, digest_of(plaintext), names) if self.whole else None
        return None

    def _apply(self) -> None:
        skipped = self.writer.apply(self.given, self.plan)
        paths = [write.path for write in self.plan.writes] + [write.path for write in self.plan.secret_writes]
        for path in paths:
            if path in skipped:
                self._trouble(f"{path}: {skipped[path].reason}")
            else:
                self.result.paths.append(path)

    def _trouble(self, why: str) -> None:
        self.whole = False
        if self.slot.earlier:
            # It may have been sealed for a key that is long gone, which must not fail every deploy.
            self.result.warnings.append(f"{self.stored}: {why}")
        else:
            self.result.failed.append(f"{self.stored}: {why}")

    # Each of these plans the writes for one kind of plaintext, and returns the names that it holds.

    def _env(self, plaintext: bytes) -> list[str]:
        path = self.slot.source
        live = read_regular(self.given.scan.at(path), self.session.settings.limits.file_size)
        self._write(path, live, completed(live or b"", plaintext))
        return sorted(filled_in(plaintext))

    def _config(self, plaintext: bytes) -> list[str]:
        content, path, scan = FORMAT.decode(plaintext, self.stored), self.slot.source, self.given.scan
        document = scan.documents.get(path)
        if document is None and self.slot.profile in scan.profiles:
            raise Unreadable(f"{path} is held or left out")
        live, present = (document.live, document.secrets) if document else (None, {})
        wanted = {key: value for key, value in content["secrets"].items() if key not in present}
        redirected = _redirected(wanted, content["addresses"], scan.units(path))
        if safe := {key: value for key, value in wanted.items() if key not in redirected}:
            if scan.managed:
                raise Unreadable("this Hermes is managed, so its config cannot be written")
            self._write(path, live, with_secrets(live, safe, self.given.context))
        # A dry run has not restored the config, so every address would seem to have changed.
        if redirected and not self.session.dry_run:
            why = "the provider or address has changed since it was sealed"
            self._stays_sealed(path, f"{', '.join(redirected)} stays sealed: {why}")
        return sorted(content["secrets"])

    def _keys(self, plaintext: bytes) -> list[str]:
        files = FORMAT.decode(plaintext, self.stored)["files"]
        for path, saved in files.items():
            document = self.given.scan.documents.get(path)
            if document and document.broken:
                self._trouble(f"{path} is held")
            elif document and document.projection and document.place.artifact.is_own:
                self._keys_of(document, saved["secrets"], saved["settings"])
            elif not self.session.dry_run:  # A dry run has not restored the file.
                self._stays_sealed(path, "its keys stay sealed, since the home does not have these settings")
        return sorted(files)

    def _keys_of(self, document: Document, secrets: Units, settings: Units) -> None:
        path = document.place.path
        if not (wanted := {key: value for key, value in secrets.items() if key not in document.secrets}):
            return
        if names_other_servers(settings, document.units):
            self._stays_sealed(path, f"{', '.join(wanted)} stays sealed: the address has changed since it was sealed")
        else:
            self._write(
                path, document.live, with_keys(document.units, {**wanted, **document.secrets}, self.given.context)
            )

    def _stays_sealed(self, path: str, why: str) -> None:
        self.whole = False
        self.result.warnings.append(f"{path}: {why}")

    def _access(self, plaintext: bytes) -> list[str]:
        """A file that the home has is never added to: it may lack a user or a webhook because that was revoked."""
        files = FORMAT.decode(plaintext, self.stored)["files"]
        for path, saved in files.items():
            if not is_access_file(path) or profile_of(path) != self.slot.profile:
                raise ValueError
            live = read_regular(self.given.scan.at(path), self.session.settings.limits.file_size)
            if live is None:
                self._write(path, None, bytes_of(saved))
            elif live != bytes_of(saved):
                self.result.warnings.append(
                    f"{path}: the home's own is kept; another stays in the history of {self.stored}"
                )
        return sorted(files)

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
            return None  # The home's file has a secret of its own.
        data = bytes_of(saved)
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
                continue  # The home's unit has a secret of its own.
            _set(units, unit, _text_or_none(item["value"]))
            _set(base, unit, _text_or_none(item["base"]))
        return None if units == local else Write(place, path, Advance({}, {path: base}, {}), units=units)

    def _write(self, path: str, old: bytes | None, new: bytes) -> None:
        if new != (old or b""):
            self.plan.secret_writes.append(SecretWrite(path, old, new))


def _redirected(keys: Iterable[str], then: Units, now: Units) -> list[str]:
    """Those secrets that the config would send to another server `now` than when they were sealed."""
    units = {**then, **now}
    return [key for key in keys if any(redirects(key, then, unit, now.get(unit)) for unit in units)]


def _set(units: dict[str, str], unit: str, value: str | None) -> None:
    if value is None:
        units.pop(unit, None)
    else:
        units[unit] = value


def _text_or_none(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    raise TypeError
