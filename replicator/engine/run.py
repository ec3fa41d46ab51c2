"""One run: fetch, observe, plan, push, apply. Every command that moves units is a request to this."""

import time
from collections.abc import Callable
from functools import partial

from replicator.catalog import CREATE_DIR, IGNORE_FILE
from replicator.engine.apply import apply_plan
from replicator.engine.observe import new_report, observe
from replicator.engine.refusals import Refusals
from replicator.engine.report import Report, summary
from replicator.engine.run_state import remember_run_state
from replicator.engine.session import LostRace, Session, until_landed
from replicator.engine.undo_log import UndoLog
from replicator.engine.within_reach import Reach, keep_within_reach
from replicator.git.failures import PushRefused
from replicator.plan.daily import daily_changes
from replicator.plan.model import Given, Plan
from replicator.plan.notes import held_whole
from replicator.plan.owed import paid
from replicator.plan.planner import make_plan
from replicator.plan.request import Request
from replicator.plan.unseen import unseen_documents
from replicator.repo.view import View
from replicator.strategies.blobs import enclosing
from replicator.strategies.model import Cause, Changed, Mode, Standing, Why
from replicator.system.epoch import today
from replicator.system.errors import RemoteError
from replicator.system.words import listed

Planner = Callable[[Given], Plan]
Observer = Callable[[View, Request], Given]

_PASSES = 4
_PATHS_IN_MESSAGE = 20


class _NotSent(Exception):
    """The remote can be read, but takes no commit from this home for now."""

    def __init__(self, error: RemoteError) -> None:
        self.error = error


class Run:
    def __init__(
        self, session: Session, request: Request, planner: Planner = make_plan, observer: Observer | None = None
    ) -> None:
        """An operation that must check or amend each plan, or what it is made from, gives a `planner` or `observer`."""
        self._observe = observer or partial(observe, session, fetched=True)
        self.session, self.request, self._planner = session, request, planner
        self.report = Report(session.name, request.mode, session.dry_run)
        self.undo = UndoLog(session.folder, "resolve" if request.choices and request.mode.sends else request.mode)
        self.idle: Given | None = None
        """What the run was given, if it found nothing at all to do."""
        self.put_off_on = 0
        """As in the last plan."""
        self.skipped: dict[str, Why] = {}
        """The paths that the last apply left alone."""
        self.was_refused = False
        """Whether it ended in an error only for what the remote would not take. What was incoming has arrived."""
        self._fetched: View | None = None
        self._reach = Reach()
        self._refusals = Refusals(session)

    def complete(self, view: View | None = None) -> Report:
        """Make passes until nothing asks for another: a job that changes hands, or a file that Hermes wrote meanwhile.

        `view` is the remote's tip, if it has just been fetched.
        """
        self._fetched = view
        try:
            self._make_passes()
        except _NotSent as stopped:
            self._receive(self.request.only)
            raise self._refused(stopped.error, "This home's changes were not sent.") from None
        if held := sorted(path for path, refusal in self._refusals.held.items() if refusal.mark):
            # A held file is left out of the plan whole, but the fleet's changes to it are still welcome.
            self._receive(frozenset(held))
        if self._refusals.too_large and held:
            raise self._refused(self._refusals.too_large, f"All but {listed(held)} was sent.")
        return self.report

    def carry_out(self, given: Given, plan: Plan) -> bool:
        """Apply a plan whose commit, if any, has landed. Returns whether another pass is called for."""
        if given.mode is Mode.ADD or (given.mode is Mode.RESTORE and given.request.choices):
            self.session.circumstances.note_meant(plan.changes)  # It is taken from a backup or from history.
        self.session.circumstances.note_owed(plan.owed)
        self.skipped = apply_plan(self.session, given, plan, self.undo)
        done = [change for change in plan.changes if change.direction == "out" or change.path not in self.skipped]
        self.report.changes += done
        self._report_state(given, plan)
        self.session.circumstances.note_paid(paid(given, plan.owed, self.report.notes))
        self._reach = keep_within_reach(self.session, given, plan)
        self.report.messages += self._reach.messages
        self.report.notes += self._reach.held
        changed_meanwhile = any(why.cause is Cause.CHANGED for why in (given.scan.held | self.skipped).values())
        arrived = (change for change in done if change.direction == "in")
        rules_arrived = any(change.path == IGNORE_FILE or change.unit == CREATE_DIR for change in arrived)
        # A dry run has changed nothing, so another pass would only find the same.
        return (plan.again or self._reach.again or changed_meanwhile or rules_arrived) and not self.session.dry_run

    def _make_passes(self) -> None:
        for _ in range(_PASSES):
            if not self.session.healing(self._pass):
                break
        self.undo.prune(self.session.settings.undo)

    def _receive(self, only: frozenset[str]) -> None:
        """Take in what a two-way run would have, had the host not refused its push."""
        if self.request.mode is not Mode.SYNC:
            return
        pull = Run(self.session, self.request._replace(mode=Mode.PULL, only=only))
        pull.undo = self.undo
        arrived, report = pull.complete(), self.report
        told = {note.key for note in report.notes}
        report.changes += arrived.changes
        report.notes += [note for note in arrived.notes if note.key not in told]
        report.messages += [message for message in arrived.messages if message not in report.messages]
        report.memory, report.tip = report.memory | arrived.memory, report.tip or arrived.tip

    def _refused(self, error: RemoteError, unsent: str) -> RemoteError:
        self.was_refused, arrived = True, summary(self.report.going("in"))
        error.state = f"{unsent} Received: {arrived}." if arrived else unsent
        return error

    def _pass(self) -> bool:
        given, plan = until_landed(self._plan_and_push)
        has_news = any(note.cause.is_told_once for note in plan.notes)  # An idle run would repeat it.
        had_work = has_news or bool(plan.commit or plan.writes or any(plan.pushed) or self.report.changes)
        again = self.carry_out(given, plan)
        if unwritable := self._newly_unwritable(plan):
            self.request = self.request._replace(unwritable=self.request.unwritable | unwritable)
            return True
        state = self.session.state
        self.idle = None if had_work or again or self._reach.held or state.by_hand or state.intents else given
        self.put_off_on = plan.put_off_on
        if given.snapshots_due and not self.request.only:
            self._note_whole_run(given, plan)
        if not any(note.cause is Cause.CHANGED for note in self.report.notes):
            self.request = self.request._replace(choices={})  # They are carried out, and must not be made twice.
        return again

    def _newly_unwritable(self, plan: Plan) -> set[str]:
        """The documents that cannot be written, and for which another write has waited."""
        awaited = {write.after for write in plan.writes if write.after in self.skipped}
        return {path for path in awaited if not self.skipped[path].cause.is_fleeting} - self.request.unwritable

    def _plan_and_push(self) -> tuple[Given, Plan]:
        view, self._fetched = self._fetched or self.session.fetch(), None
        observed = self._observe(view, self.request)
        if self.request.choices or not observed.mode.sends:
            # Nothing is left out: a person's choice is carried out whole, or it fails.
            plan = self._plan(observed)
            self._push(observed, plan)
            return observed, plan
        if self.session.dry_run:
            self._refusals.recall(observed)
        given, plan = self._send_what_is_taken(observed)
        self._refusals.save(observed)
        return given, plan

    def _send_what_is_taken(self, observed: Given) -> tuple[Given, Plan]:
        """Plan again without each file that the host names, until it takes the rest."""
        while True:
            given = self._refusals.holding(observed)
            plan = self._plan(given)
            try:
                self._push(given, plan)
            except RemoteError as error:
                if error.transient:
                    raise
                if not (isinstance(error, PushRefused) and self._refusals.learn(observed, plan, error)):
                    raise _NotSent(error) from None
            else:
                return given, plan

    def _plan(self, given: Given) -> Plan:
        plan = self._planner(given)
        # Before the base moves, since a migration shows only against the old one.
        self.session.circumstances.note_unchosen(plan.unchosen)
        self.session.circumstances.note_owed(plan.owed)
        self.session.circumstances.note_stock(given.scan.stock)
        remember_run_state(given, self.session.folder)
        return plan

    def _push(self, given: Given, plan: Plan) -> None:
        if not plan.commit:
            return
        session, read = self.session, plan.contents.read
        seen = given.mode is Mode.SYNC and not given.request.only
        try:
            session.store.keep(map(read, plan.keep))
            commit = session.send(given.view, plan.commit, read, self._message(plan), plan.pushed, seen=seen)
        except Changed:
            raise LostRace from None  # Hermes wrote a file that was about to be sent: the cure is the same.
        self.report.commit = commit or self.report.commit
        if commit and daily_changes(plan) and not given.request.only:
            session.circumstances.set(session.circumstances.now._replace(daily_saved_on=today()))

    def _report_state(self, given: Given, plan: Plan) -> None:
        """Changes add up over the passes. All else is as the last pass found it, and notices are kept."""
        report, latest = self.report, new_report(self.session, given)
        report.displaced, report.snapshots_skipped = latest.displaced or report.displaced, latest.snapshots_skipped
        notices = [note for note in report.standing(Standing.AGREED) if note not in plan.notes]
        report.notes = [*notices, *plan.notes, *(held_whole(path, why) for path, why in self.skipped.items())]
        report.memory, report.tip = plan.memory, report.commit or given.view.tip

    def _note_whole_run(self, given: Given, plan: Plan) -> None:
        session = self.session
        self._note_circumstances(given, plan)
        if session.settings.snapshot_every and given.mode.sends:
            session.journal.set(snapshot_at=time.time())
        if given.mode in (Mode.SYNC, Mode.PULL):  # A restore removes nothing, so it has not weighed the removals.
            session.journal.set(by_hand=False)
        if given.mode in (Mode.SYNC, Mode.PULL, Mode.RESTORE) and session.state.tip and given.context.instance:
            session.store.mark_seen(session.name, session.state.tip)

    def _note_circumstances(self, given: Given, plan: Plan) -> None:
        now = self.session.circumstances.now._replace(unseen=unseen_documents(given), joining=False)
        held = {note.path for note in plan.notes if note.standing is Standing.HELD}
        to_put_back = (held & given.saved.keys()) - given.scan.files.keys() - given.scan.documents.keys()
        if given.mode in (Mode.SYNC, Mode.PULL, Mode.RESTORE) and not to_put_back:
            now = now._replace(widened=False)
        apart = self.session.state.standings if now.patterns or now.widened else ()
        now = now._replace(in_sight=frozenset(filter(given.scan.files.__contains__, apart)))
        if not any(note.cause in (Cause.WIPE, Cause.DAMAGED_STOCK) for note in plan.notes) and not given.scan.held:
            now = now._replace(stock=frozenset(given.scan.stock_skills))
        now = now._replace(told=now.told | {note.path for note in plan.notes if note.cause.is_told_once})
        if given.mode.sends:
            # What is held has yet to be sent, and is still meant.
            meant = {key: mark for key, mark in now.meant.items() if enclosing(key[0], held)}
            now = now._replace(meant=meant)
        if now != self.session.circumstances.now:
            self.session.journal.checkpoint()  # The base that history gave must be stored before the search ends.
            self.session.circumstances.set(now)

    def _message(self, plan: Plan) -> str:
        sent = [change for change in plan.changes if change.direction == "out"]
        subject = self.request.message or f"{self.session.name}: {summary(sent) or 'own values'}"
        paths = list(dict.fromkeys(ascii(change.path)[1:-1] for change in sent))
        lines = [subject, "", *paths[:_PATHS_IN_MESSAGE]]
        if len(paths) > _PATHS_IN_MESSAGE:
            lines.append(f"and {len(paths) - _PATHS_IN_MESSAGE:,} more")
        return "\n".join(lines).strip()
