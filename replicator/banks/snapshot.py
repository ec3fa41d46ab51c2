"""Takes a snapshot of each bank, in one commit. A bank that fails keeps its last snapshot and stops no other."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from replicator.banks import transfer
from replicator.banks.bases import read_base, write_base
from replicator.banks.client import Client
from replicator.banks.content import Content, count, digest
from replicator.banks.plan import Base, Saving, plan_saving, set_aside
from replicator.banks.report import BankOutcome, BanksReport, Result
from replicator.banks.screening import screen, screen_id
from replicator.banks.selection import for_each_bank, select, wanted
from replicator.banks.server import CLOUD_URL
from replicator.banks.snapshot_files import NOTHING, ROOT, Stored, changed_files, read_snapshot
from replicator.banks.snapshot_folders import SnapshotFolders, SnapshotMarker
from replicator.banks.transfer import Live
from replicator.engine.session import Session
from replicator.repo.view import View
from replicator.system.errors import ReplicatorError
from replicator.system.words import counted

Changes = dict[str, bytes | None]

_CHOICE = "`banks restore` fills the server, `banks snapshot --allow-deletes` accepts the loss"


class _BankPlan(NamedTuple):
    outcome: BankOutcome
    changes: Changes
    base: Base | None = None


@dataclass
class Saver:
    """One run: export each bank, plan the changes against the remote's tip, and publish them."""

    session: Session
    client: Client
    now: float
    named: str | None = None
    allow_deletes: bool = False

    def run(self) -> BanksReport:
        self.listed = self.client.banks()
        view = self.session.fetch()
        known = {*self.listed, *(marker.bank for marker in SnapshotFolders(view).markers)}
        selected = select(known, self.client.settings, self.named, f"Hindsight at {self.client.server}")
        on_server = [bank for bank in selected if bank in self.listed]
        self.exports, not_exported = for_each_bank(on_server, "Exporting", self._export)
        self._plan(view)
        commit = None
        if any(plan.changes for plan in self.plans.values()):
            commit = self.session.publish(self._edit, self._message())
        # Only after the push: a base must never claim more than the repo has.
        for bank, plan in self.plans.items():
            if plan.base is not None:
                write_base(self.session.home, bank, self.exports[bank].incarnation, plan.base)
        outcomes = [*not_exported, *self.failures, *(plan.outcome for plan in self.plans.values())]
        return BanksReport.of(outcomes, server=str(self.client.server), commit=commit, notes=self._notes())

    def _export(self, bank: str) -> Live:
        return transfer.export(self.client, self.listed[bank], self.session.settings.limits.archive_size)

    def _edit(self, view: View) -> Changes:
        if view.tip != self.view.tip:
            # Another instance pushed since the plan was made.
            self._plan(view)
        return {path: data for plan in self.plans.values() for path, data in plan.changes.items()}

    def _plan(self, view: View) -> None:
        self.view, self.folders, self.instance = view, SnapshotFolders(view), _saving_name(self.session, view)
        self.plans, self.failures = for_each_bank(self.exports, "Comparing", self._plan_bank)
        for marker in self.folders.markers:
            covered = marker.bank == self.named if self.named else wanted(marker.bank, self.client.settings)
            if covered and marker.bank not in self.listed and self.instance in marker.instances:
                self.plans[marker.bank] = self._plan_absent(marker)

    def _plan_bank(self, bank: str) -> _BankPlan:
        name, live = self.instance, self.exports[bank]
        if why := screen_id(bank, self.view.allowed):
            return _BankPlan(BankOutcome(bank, Result.UNCHANGED, held=(why,)), {})
        own = self.folders.to_save(bank, live.incarnation, name)
        marker = own or self.folders.to_restore(bank, name)
        stored = read_snapshot(self.view, marker.folder) if marker else NOTHING
        saving, held = self._reconcile(bank, stored)
        if own is None and saving.content == stored.content:
            # Another instance's snapshot holds all of this bank, so it needs no folder until the two differ.
            outcome = _outcome(bank, Result.UNCHANGED, marker.folder if marker else "", saving.content, held)
            return _BankPlan(outcome, {}, saving.base)
        if own is None:
            # The bank gets a folder of its own, which starts empty.
            stored = NOTHING
            saving, held = self._reconcile(bank, stored)
        folder = own.folder if own else self.folders.new_folder(bank, name)
        changes = changed_files(folder, stored, saving.content)
        self._check_sizes(changes)
        outcome = _outcome(bank, Result.SAVED if changes else Result.UNCHANGED, folder, saving.content, held)
        changes |= self._marker_changes(own, bank, folder, content_changed=bool(changes))
        return _BankPlan(_explained(outcome, saving, stored, changes), changes, saving.base)

    def _reconcile(self, bank: str, stored: Stored) -> tuple[Saving, list[str]]:
        """The next snapshot of a bank, and why units with a secret were held."""
        live = self.exports[bank]
        base = read_base(self.session.home, bank, live.incarnation)
        content = set_aside(stored.content, live.content, base)
        held = screen(content, live.content, self.view.allowed)
        saving = plan_saving(content, live.content, base, held, self.allow_deletes)
        return saving, [reason for reasons in held.values() for reason in reasons]

    def _marker_changes(self, old: SnapshotMarker | None, bank: str, folder: str, content_changed: bool) -> Changes:
        """The markers to write so that `folder` is this instance's one snapshot of the bank."""
        saved_at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.now))
        if old and not content_changed:
            if self.folders.to_restore(bank, self.instance) == old:
                return {}  # A restore of this instance would take this folder already.
            saved_at = old.saved_at
        incarnation = self.exports[bank].incarnation
        instances = {self.instance}
        if old and old.incarnation == incarnation:
            # The bank is still the one that the other instances saved, so they keep sharing the folder.
            instances.update(old.instances)
        cloud = self.client.server.url == CLOUD_URL
        markers = [SnapshotMarker(folder, bank, tuple(sorted(instances)), incarnation, saved_at, cloud)]
        for marker in self.folders.of(bank):
            if self.instance in marker.instances and marker.folder != folder:
                # This instance saved there while it used another server.
                others = tuple(name for name in marker.instances if name != self.instance)
                markers.append(marker._replace(instances=others))
        return {marker.path: marker.rendered() for marker in markers}

    def _plan_absent(self, marker: SnapshotMarker) -> _BankPlan:
        """A bank that this instance saved, and that the server does not have."""
        folder = f"{ROOT}/{marker.folder}"
        if self.allow_deletes and marker.instances == (self.instance,):
            files: Changes = {path: None for path in self.view.files if path.startswith(f"{folder}/")}
            return _BankPlan(BankOutcome(marker.bank, Result.REMOVED, folder), files)
        note = f"the server lacks it, and its snapshot stays; {_CHOICE}"
        return _BankPlan(BankOutcome(marker.bank, Result.ABSENT, folder, notes=(note,)), {})

    def _check_sizes(self, changes: Changes) -> None:
        limit = self.session.settings.limits.file_size
        for path, data in changes.items():
            if data and len(data) > limit:
                raise ReplicatorError(f"{path} would be over {limit}", hint="raise limits.file_size", kind="too-large")

    def _message(self) -> str:
        changed = [plan.outcome for plan in self.plans.values() if plan.changes]
        lines = [f"Snapshot {counted(len(changed), 'Hindsight bank')}", ""]
        for outcome in changed:
            what = "removed" if outcome.result is Result.REMOVED else counted(outcome.facts, "fact")
            lines.append(f"{outcome.folder}: {what}")
        return "\n".join(lines)

    def _notes(self) -> tuple[str, ...]:
        if self.listed and not self.plans and not any(wanted(bank, self.client.settings) for bank in self.listed):
            return (f"every bank is skipped ({', '.join(self.listed)}); name those to save in banks.include",)
        if not self.exports or (transfer.moves_whole_banks(self.client) and transfer.can_export(self.client)):
            return ()
        if transfer.can_export(self.client):
            return ("this server exports no settings, directives or mental models; Hindsight 0.10.1 does",)
        return (
            "this server has no export, so only a listing of memories is saved, and it CANNOT BE IMPORTED; "
            "use Hindsight 0.8 or later with its export switched on, and keep a PostgreSQL dump",
        )


def _saving_name(session: Session, view: View) -> str:
    """The name under which this home saves banks.

    A home that was copied or replaced has lost its instance name to another. It still saves its banks, under a name
    of its own, so that it does not overwrite that home's snapshots.
    """
    holds = session.holds(view.record(session.name))
    return session.name if holds else f"{session.name}-{digest([session.identity.id, str(session.home.root)], 6)}"


def _outcome(bank: str, result: Result, folder: str, content: Content, held: list[str]) -> BankOutcome:
    return BankOutcome(bank, result, folder and f"{ROOT}/{folder}", *count(content), held=tuple(held))


def _explained(outcome: BankOutcome, saving: Saving, stored: Stored, changes: Changes) -> BankOutcome:
    """`outcome`, with a word on all that the snapshot keeps and the server does not have."""
    notes = [f"{path} is left as it is: {why}" for path, why in stored.damaged.items() if path not in changes]
    held = list(outcome.held)
    if saving.kept:
        notes.append(f"the snapshot keeps {counted(saving.kept, 'document')} that the server lacks; {_CHOICE}")
    if saving.vanished:
        held.append(
            f"{counted(saving.vanished, 'document')} vanished from the server and not from the snapshot; {_CHOICE}"
        )
    return outcome._replace(notes=tuple(notes), held=tuple(held))
