"""Tick, the periodic job. A step that fails does not stop the others, and it speaks only when a person is needed.

Nearly every tick has nothing to do, so each step imports what it needs only when it has work.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from replicator.banks.due import may_name_server, snapshot_due
from replicator.engine.leases import Leases, fence_if_able
from replicator.home import Home
from replicator.settings.file import load_settings
from replicator.settings.schema import Settings
from replicator.settings.unattended import Tick
from replicator.strategies.model import Cause, Mode, Standing
from replicator.system import disk
from replicator.system.dry_run import active, is_on
from replicator.system.errors import BusyError, RemoteError, ReplicatorError, from_os_error
from replicator.system.hashes import Hashes
from replicator.system.hints import command
from replicator.system.locks import LockTimeout, file_lock
from replicator.unattended.fleet_news import fence_news, silence_news
from replicator.unattended.pause import Pause, load_pause, paused, set_pause
from replicator.unattended.reminders import Reminders

if TYPE_CHECKING:
    from replicator.banks.report import BanksReport
    from replicator.engine.report import Report
    from replicator.plan.notes import Note


PING = "ping"
"""The one step whose failure is not the tick's."""


class StepFailure(NamedTuple):
    step: str
    error: ReplicatorError
    due: bool
    """Whether it is time to report it."""
    since: float


class TickResult:
    def __init__(self, skipped: str = "") -> None:
        self.skipped = skipped
        """`paused` or `busy`."""
        self.timed_out: Pause | None = None
        self.report: Report | None = None
        self.news: Report | None = None
        """`report`, cut down to what has not been said yet. `None` if that is nothing."""
        self.banks: BanksReport | None = None
        self.bank_news: list[str] = []
        self.fleet_news: list[str] = []
        self.failures: list[StepFailure] = []
        self.recovered: dict[str, float] = {}
        """The steps whose reported failure has ended, and when each began to fail."""


def tick(home: Home, now: float, *, dry_run: bool = False, heard: bool = True, chores: bool = True) -> TickResult:
    """A tick whose output is thrown away, such as the plugin's, leaves its news to the next one that is `heard`.

    Without `chores` it only syncs and seals, and leaves summaries, banks and the ping to a tick that is in no hurry.
    """
    with active(dry_run):
        fence_if_able(home)  # A lease runs out whether or not this tick gets any further.
    if paused(home):
        return TickResult("paused")
    home.require()
    with active(dry_run):
        if is_on():
            return _TickRun(home, now, heard, chores).run()  # With no lock, so that no real tick loses its turn.
        disk.make_folders(home.state_dir)
        try:
            with file_lock(home.state_dir / "tick.lock", 0):
                return _TickRun(home, now, heard, chores).run()
        except LockTimeout:
            return TickResult("busy")


class _TickRun:
    def __init__(self, home: Home, now: float, heard: bool, chores: bool) -> None:
        self.home, self.now, self.heard, self.chores = home, now, heard, chores
        self.settings, self.reminders, self.result = Settings(), Reminders(home, heard), TickResult()
        self.hashes = Hashes(home.state_dir / "tick-hashes")

    def run(self) -> TickResult:
        with self._step("settings"):
            self.settings = load_settings(self.home, self.hashes)
        if not self.result.failures:
            self._steps()
            self._watch_fleet()
            self._ping()
        self.reminders.save()
        self.hashes.save(complete=False)
        return self.result

    def _steps(self) -> None:
        self._summarize()
        # A model can take minutes over the summaries, time enough for a deploy to begin.
        if paused(self.home):
            self.result.skipped = "paused"
            return
        self.result.timed_out = load_pause(self.home)
        with self._step("sync"):
            if self.result.timed_out and self.heard:
                set_pause(self.home, None)  # It is removed only by the tick that tells a person of it.
            self._sync()
        report = self.result.report
        # A dry run shows the sync alone.
        if report and report.mode.sends and not (report.displaced or report.dry_run):
            self._save_the_rest(report)

    def _summarize(self) -> None:
        # A dry run does not pay a model for text that it would drop.
        if not (self.settings.summaries.sync and self.chores) or is_on():
            return
        from replicator.context.summarize import summarize_due

        with self._step("summaries", may_pass=True):
            summarize_due(self.home, self.settings)

    def _sync(self) -> None:
        from replicator.operations.sync import sync
        from replicator.plan.request import Request

        self.result.report = sync(self.home, Request(Mode(self.settings.tick.mode), may_put_off=True))
        self.result.news = self._news_in(self.result.report)

    def _save_the_rest(self, report: "Report") -> None:
        if self.settings.sealed.recipients:
            from replicator.sealed.after_sync import seal_after

            with self._step("sealing"):
                seal_after(self.home, report)
        banks = self.settings.banks
        if self.chores and may_name_server(self.home, banks, self.hashes) and snapshot_due(self.home, banks, self.now):
            with self._step("banks", may_pass=True):
                self._snapshot_banks()

    def _snapshot_banks(self) -> None:
        from replicator.banks import commands as bank_commands
        from replicator.engine.session import Session

        with Session(self.home) as session:
            banks = self.result.banks = bank_commands.snapshot(session, self.now)
        self.result.bank_news = sorted(self.reminders.news("banks", banks.held, lambda _: bool(banks.failed)))
        if banks.failed:
            raise ReplicatorError("; ".join(banks.failed), hint=f"run {command('banks', 'snapshot')}", kind="banks")

    def _watch_fleet(self) -> None:
        report, news = self.result.report, self.result.fleet_news
        with self._step("leases"):
            Leases(self.home).fence()
            news += fence_news(self.home, self.reminders, synced=report is not None)
        if report and not report.displaced:
            news += silence_news(self.home, self.reminders, time.time(), heard=self.heard)

    def _ping(self) -> None:
        """A home that only receives, since it has lost its name, is backed up by nobody. Its monitor must go off."""
        report = self.result.report
        is_good = report and not (report.displaced or report.dry_run or self.result.failures)
        if self.settings.tick.ping and is_good and self.chores:
            from replicator.unattended.ping import ping

            with self._step(PING):
                ping(self.home, self.settings.tick.ping)

    def _news_in(self, report: "Report") -> "Report | None":
        notes, displaced = self._new_notes(report), self._is_newly_displaced(report)
        if not (notes or displaced or report.messages):
            return None
        return report.but(notes=notes, displaced=report.displaced if displaced else "")

    def _new_notes(self, report: "Report") -> "list[Note]":
        """The conflicts, held units and notices that have not been said yet."""
        notes = [note for note in report.notes if note.standing.needs_person or note.standing is Standing.AGREED]
        notes += [note for note in report.notes if note.cause is Cause.OUTDATED_COPY]
        # Hermes writing a file just then needs nobody, unless the next tick meets it too.
        first_met = self.reminders.news("fleeting", (_key(note) for note in notes if note.cause.is_fleeting))
        keys = set(map(_key, notes)) - first_met
        new = self.reminders.news("sync", keys, lambda key: report.snapshots_skipped and self._is_snapshotted(key))
        return [note for note in notes if _key(note) in new]

    def _is_newly_displaced(self, report: "Report") -> bool:
        return bool(self.reminders.news("displaced", [report.displaced] if report.displaced else []))

    def _is_snapshotted(self, key: str) -> bool:
        from replicator.catalog import Catalog, Tier

        place = Catalog(self.settings).place(key.partition("\0")[0])
        return place is not None and place.artifact.tier is Tier.SNAPSHOTTED

    @contextmanager
    def _step(self, name: str, *, may_pass: bool = False) -> Iterator[None]:
        """Record how a step went. A failure that `may_pass` is reported only once it has lasted for `tick.grace`."""
        try:
            yield
        except (ReplicatorError, OSError) as raised:
            error = from_os_error(raised) if isinstance(raised, OSError) else raised
            transient = isinstance(error, RemoteError) and error.transient
            grace = self.settings.tick.grace if may_pass or transient else 0
            if isinstance(error, BusyError):
                # Overlapping runs are normal, so this waits out the default grace even if the settings have none.
                self.result.skipped, grace = "busy", max(self.settings.tick.grace, Tick().grace)
            due = self.reminders.failed(name, error.kind, grace, self.settings.tick, self.now)
            self.result.failures.append(StepFailure(name, error, due is not None, due.since if due else self.now))
        else:
            if ended := self.reminders.succeeded(name):
                self.result.recovered[name] = ended.since


def _key(note: "Note") -> str:
    """What makes two notes the same news. The reason is left out, since its line numbers move with every edit."""
    # A notice tells of an event, such as a removal or a step of a job's move. The next in the same place is news again.
    event = (note.reason, note.commit) if note.standing is Standing.AGREED else ()
    return "\0".join((note.path, note.unit, note.standing, *note.fingerprints, *event))
