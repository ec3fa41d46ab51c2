"""Brings snapshots back to the server. It deletes nothing there, overwrites nothing newer, and checks what arrived."""

from collections import Counter
from dataclasses import dataclass

from replicator.banks import transfer
from replicator.banks.bases import read_base, write_base
from replicator.banks.client import Client, ServerError
from replicator.banks.content import Content, UnitKind, count
from replicator.banks.plan import Restoring, agree, plan_restoring, set_aside, superseded
from replicator.banks.report import BankOutcome, BanksReport, Result, reason
from replicator.banks.selection import each, select, wanted
from replicator.banks.snapshot_files import ROOT, read_snapshot
from replicator.banks.snapshot_folders import SnapshotFolders, SnapshotMarker, preferred
from replicator.banks.transfer import CARRIER, Live
from replicator.banks.waiting import showing
from replicator.engine.session import Session
from replicator.repo.view import View
from replicator.strategies.model import Unreadable
from replicator.system import dry_run
from replicator.system.errors import ReplicatorError
from replicator.system.words import counted

_MEMORIES = {UnitKind.DOCUMENT, UnitKind.OBSERVATION}
_MERGEABLE = _MEMORIES | {UnitKind.MODEL, UnitKind.PAGE, UnitKind.SETTING, UnitKind.DIRECTIVE}


def choose_snapshots(
    folders: SnapshotFolders, session: Session, bank: str | None, source: str | None
) -> dict[str, SnapshotMarker]:
    """The snapshot to restore for each bank: all of the instance's own, and the latest of each other wanted bank."""
    markers = [marker for marker in folders.markers if source is None or source in marker.instances]
    if source is not None and not markers:
        known = sorted({name for marker in folders.markers for name in marker.instances})
        raise ReplicatorError(
            f"the repo has no bank saved by {source}", hint=f"it has banks of {', '.join(known) or 'nobody'}"
        )
    instance, settings = source or session.name, session.settings.banks
    if bank is not None:
        folders.of(bank)
        banks = set(select({marker.bank for marker in markers}, settings, bank, "the repo"))
    else:
        banks = {marker.bank for marker in markers if instance in marker.instances or wanted(marker.bank, settings)}
    return {bank: preferred([marker for marker in markers if marker.bank == bank], instance) for bank in banks}


@dataclass
class Restorer:
    session: Session
    client: Client
    view: View
    folders: SnapshotFolders

    def run(self, chosen: dict[str, SnapshotMarker], wait: bool) -> BanksReport:
        if wait:
            with showing(f"Waiting for Hindsight at {self.client.server}"):
                self.client.wait_until_up()
        for bank in self.client.banks():
            if bank.startswith(CARRIER) and not dry_run.is_on():
                with showing("Waiting for an earlier restore"):
                    transfer.settle(self.client, bank)
        outcomes, failures = each(sorted(chosen), "Restoring", lambda bank: self._restore(chosen[bank]))
        return BanksReport(
            tuple(sorted([*outcomes.values(), *failures])), str(self.client.server), None, dry_run.is_on()
        )

    def _restore(self, marker: SnapshotMarker) -> BankOutcome:
        bank, others = marker.bank, [other for other in self.folders.of(marker.bank) if other != marker]
        if self.client.server.assumed and not marker.cloud:
            raise ReplicatorError(
                "it came from a server of your own, and this home names none, which means Hindsight Cloud",
                hint="set HINDSIGHT_API_URL to the server that is to receive it",
            )
        stored = read_snapshot(self.view, marker.folder)
        try:
            outcome = self._fill(bank, stored.content)
        except Unreadable as error:
            raise ReplicatorError(f"{ROOT}/{marker.folder}: {error}", hint="try an earlier one with --at") from None
        notes = (
            f"{ROOT}/{other.folder} was not used; add it with: banks restore --from {other.instances[0]}"
            for other in others
            if other.instances
        )
        damaged = (f"{path} was left out: {why}; try an earlier one with --at" for path, why in stored.damaged.items())
        return outcome._replace(
            folder=f"{ROOT}/{marker.folder}", notes=(*outcome.notes, *notes), failed=(*outcome.failed, *damaged)
        )

    def _fill(self, bank: str, stored: Content) -> BankOutcome:
        before = self._look(bank)
        live, base = (before.content, read_base(self.session.home, bank, before.incarnation)) if before else ({}, {})
        stored = set_aside(stored, live, base)
        whole = before is None and transfer.moves_whole_banks(self.client)
        kinds = set(UnitKind) if whole else _MERGEABLE if transfer.moves_whole_banks(self.client) else _MEMORIES
        plan = plan_restoring({key: row for key, row in stored.items() if key.kind in kinds}, live, base)
        sent = {**plan.missing, **plan.newer}
        result = Result.UNCHANGED if not sent else Result.MERGED if before else Result.RESTORED
        outcome = _with_leftovers(BankOutcome(bank, result, "", *count(sent)), stored, {**live, **sent})
        if sent and not transfer.can_import(self.client):
            raise ReplicatorError(
                "this server cannot import", hint="use Hindsight 0.8 or later with import switched on"
            )
        if dry_run.is_on():
            return outcome
        if whole and sent and not self._create(bank, sent):
            return self._fill(bank, stored)
        problems = [] if whole else self._merge(bank, plan)
        after = self._look(bank) if sent else before
        if after:
            write_base(self.session.home, bank, after.incarnation, agree(stored, after.content, sent, base))
        problems += _shortfall(sent, after.content if after else {})
        return outcome._replace(failed=(*outcome.failed, *problems))

    def _look(self, bank: str) -> Live | None:
        listed = self.client.banks().get(bank)
        return transfer.export(self.client, listed, self.session.settings.limits.archive_size) if listed else None

    def _create(self, bank: str, content: Content) -> bool:
        """False if Hermes created the bank in the meantime."""
        try:
            transfer.create(self.client, bank, content)
        except ServerError as error:
            if "already exists" in error.message and bank in self.client.banks():
                return False
            raise
        return True

    def _merge(self, bank: str, plan: Restoring) -> list[str]:
        """Settings go first, as they steer the import; but one that is refused must not keep the memories out."""
        problems = []
        try:
            transfer.configure(self.client, bank, plan.missing)
        except ServerError as error:
            problems.append(f"its settings and directives were not all restored: {reason(error)}")
        transfer.merge(self.client, bank, plan.missing)
        transfer.merge(self.client, bank, plan.newer, replace=True)
        return problems


def _with_leftovers(outcome: BankOutcome, stored: Content, covered: Content) -> BankOutcome:
    """Say what the snapshot holds that this restore cannot bring."""
    left = Counter(key.kind for key in stored.keys() - covered.keys() - superseded(stored, covered))
    if listed := left.pop(UnitKind.LISTED, 0):
        why = f"the listing of {counted(listed, 'memory', 'memories')} from a server without export cannot be imported"
        result = Result.FAILED if outcome.result is Result.UNCHANGED else outcome.result
        outcome = outcome._replace(result=result, failed=(f"{why}; restore a PostgreSQL dump",))
    if left:
        kinds = ", ".join(f"{kind.replace('_', ' ')} ({number:,})" for kind, number in sorted(left.items()))
        outcome = outcome._replace(
            notes=(f"a merge on this server cannot bring these, which stay in the snapshot: {kinds}",)
        )
    return outcome


def _shortfall(sent: Content, live: Content) -> list[str]:
    """Counts are compared over what was sent, so that what Hermes retains meanwhile can hide no loss."""
    wanted, found = count(sent), count({key: live[key] for key in sent if key in live})
    # A server that consolidates on its own may rewrite an observation at once, so those are only counted.
    found = found._replace(observations=count(live).observations)
    return [
        f"the server has {has:,} of the {needs:,} {name} that were sent; see its log"
        for name, has, needs in zip(wanted._fields, found, wanted, strict=True)
        if has < needs
    ]
