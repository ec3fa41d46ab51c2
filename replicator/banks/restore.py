"""Brings snapshots back to the server. It deletes nothing there, overwrites nothing newer, and checks what arrived."""

from collections import Counter
from dataclasses import dataclass

from replicator.banks import transfer
from replicator.banks.aliases import add_aliases, missing_aliases
from replicator.banks.bases import read_base, write_base
from replicator.banks.client import Client, ServerError, route
from replicator.banks.content import Content, UnitKind, count
from replicator.banks.plan import Base, Restoring, agree, plan_restoring, set_aside, superseded
from replicator.banks.report import BankOutcome, BanksReport, Result, reason
from replicator.banks.selection import for_each_bank, select, wanted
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
    markers = folders.markers if source is None else _saved_by(source, folders)
    instance, settings = source or session.name, session.settings.banks
    by_bank: dict[str, list[SnapshotMarker]] = {}
    for marker in markers:
        by_bank.setdefault(marker.bank, []).append(marker)
    if bank is not None:
        folders.check_readable(bank)
        banks = set(select(by_bank, settings, bank, "the repo"))
    else:
        banks = {marker.bank for marker in markers if instance in marker.instances or wanted(marker.bank, settings)}
    return {name: preferred(by_bank[name], instance) for name in banks}


def _saved_by(instance: str, folders: SnapshotFolders) -> list[SnapshotMarker]:
    markers = [marker for marker in folders.markers if instance in marker.instances]
    if not markers:
        known = sorted({name for marker in folders.markers for name in marker.instances})
        raise ReplicatorError(
            f"the repo has no bank saved by {instance}", hint=f"it has banks of {', '.join(known) or 'nobody'}"
        )
    return markers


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
        carriers = [bank for bank in self.client.banks() if bank.startswith(CARRIER)]
        # An interrupted restore left these. Clearing one changes the server, which a dry run cannot pretend.
        if not dry_run.is_on():
            for carrier in carriers:
                with showing("Waiting for an earlier restore"):
                    transfer.clear_carrier(self.client, carrier)
        outcomes, failures = for_each_bank(sorted(chosen), "Restoring", lambda bank: self._restore(chosen[bank]))
        return BanksReport.of([*outcomes.values(), *failures], server=str(self.client.server))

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
        """Send the server what it lacks of `stored`."""
        before = self._look(bank)
        live: Content = {}
        base: Base = {}
        if before:
            live, base = before.content, read_base(self.session.home, bank, before.incarnation)
        stored = set_aside(stored, live, base)
        # A bank that is missing can be restored whole. One that exists takes a merge, which brings fewer kinds.
        whole = before is None and transfer.moves_whole_banks(self.client)
        aliases = missing_aliases(stored, live)
        imported = {key: row for key, row in stored.items() if key.kind is not UnitKind.ALIAS}
        plan = plan_restoring(imported if whole else self._mergeable(imported), live, base)
        sent = {**plan.missing, **plan.newer}
        outcome = BankOutcome(bank, _result(bool(sent or aliases), before), "", *count(sent))
        outcome = _with_leftovers(outcome, imported, {**live, **sent})
        if sent and not transfer.can_import(self.client):
            raise ReplicatorError(
                "this server cannot import", hint="use Hindsight 0.8 or later with import switched on"
            )
        if dry_run.is_on():
            return outcome  # An import cannot be pretended.

        problems = []
        if not whole:
            problems = self._merge(bank, plan)
        elif sent and not transfer.create(self.client, bank, sent):
            # Hermes created the bank since we looked, so plan again, for a merge.
            return self._fill(bank, stored)
        if aliases and not (sent or before):
            self.client.call("PUT", route(bank), {})  # It had nothing but its names.
        refused = add_aliases(self.client, bank, aliases)
        is_changed = bool(sent) or len(refused) < len(aliases)
        if aliases and not is_changed:
            outcome = outcome._replace(result=Result.UNCHANGED)
        after = self._look(bank) if is_changed else before
        if after:
            write_base(self.session.home, bank, after.incarnation, agree(stored, after.content, sent, base))
        problems += _shortfall(sent, after)
        return outcome._replace(held=tuple(refused), failed=(*outcome.failed, *problems))

    def _mergeable(self, stored: Content) -> Content:
        kinds = _MERGEABLE if transfer.moves_whole_banks(self.client) else _MEMORIES
        return {key: row for key, row in stored.items() if key.kind in kinds}

    def _look(self, bank: str) -> Live | None:
        """The bank as the server has it, or `None` if it has no such bank."""
        listed = self.client.banks().get(bank)
        return transfer.export(self.client, listed, self.session.settings.limits.archive_size) if listed else None

    def _merge(self, bank: str, plan: Restoring) -> list[str]:
        """Returns the problems. Settings go first, as they steer the import, but a refused one does not stop it."""
        problems = []
        try:
            transfer.configure(self.client, bank, plan.missing)
        except ServerError as error:
            problems.append(f"its settings and directives were not all restored: {reason(error)}")
        transfer.merge(self.client, bank, plan.missing)
        transfer.merge(self.client, bank, plan.newer, replace=True)
        return problems


def _result(is_changed: bool, before: Live | None) -> Result:
    if not is_changed:
        return Result.UNCHANGED
    return Result.MERGED if before else Result.RESTORED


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


def _shortfall(sent: Content, after: Live | None) -> list[str]:
    """What did not arrive. Only units that were sent are counted, so that what Hermes adds meanwhile hides no loss."""
    live = after.content if after else {}
    expected, found = count(sent), count({key: live[key] for key in sent if key in live})
    # A server that consolidates on its own may rewrite an observation at once, so any observation counts.
    found = found._replace(observations=count(live).observations)
    return [
        f"the server has {has:,} of the {needs:,} {name} that were sent; see its log"
        for name, has, needs in zip(expected._fields, found, expected, strict=True)
        if has < needs
    ]
