"""The periodic job. Its steps fail one by one, and it has something to say only when a person is needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from replicator.banks.due import may_name_server, snapshot_due
from replicator.home import Home
from replicator.settings.file import load_settings
from replicator.settings.schema import Settings
from replicator.settings.unattended import Tick
from replicator.system import disk
from replicator.system.errors import BusyError, RemoteError, ReplicatorError, from_os_error
from replicator.system.hashes import Hashes
from replicator.system.hints import command
from replicator.system.locks import LockTimeout, file_lock
from replicator.unattended.pause import Pause, load_pause, paused, set_pause
from replicator.unattended.reminders import Reminders

if TYPE_CHECKING:
    from replicator.banks.report import BanksReport
    from replicator.engine.report import Report
    from replicator.plan.notes import Note


class Failure(NamedTuple):
    step: str
    error: ReplicatorError
    due: bool
    """Whether it is time to report it."""
    since: float


class Ticked:
    def __init__(self, skipped: str = "") -> None:
        self.skipped = skipped
        """`paused` or `busy`."""
        self.timed_out: Pause | None = None
        self.report: Report | None = None
        self.news: Report | None = None
        """`report`, cut down to what has not been said yet. `None` if that is nothing."""
        self.banks: BanksReport | None = None
        self.bank_news: list[str] = []
        self.failures: list[Failure] = []


def tick(home: Home, now: float, *, dry_run: bool = False, heard: bool = True) -> Ticked:
    """A tick whose output is thrown away, such as the plugin's, leaves its news to the next one that is `heard`."""
    if paused(home):
        return Ticked("paused")
    home.require()
    if dry_run:
        return _Tick(home, now, dry_run, heard).run()
    disk.make_folders(home.state_dir)
    try:
        with file_lock(home.state_dir / "tick.lock", 0):
            return _Tick(home, now, dry_run, heard).run()
    except LockTimeout:
        return Ticked("busy")


class _Tick:
    def __init__(self, home: Home, now: float, dry_run: bool, heard: bool) -> None:
        self.home, self.now, self.dry_run, self.heard = home, now, dry_run, heard
        self.settings, self.reminders, self.result = Settings(), Reminders(home, heard), Ticked()
        self.hashes = Hashes(home.state_dir / "tick-hashes")

    def run(self) -> Ticked:
        with self._step("settings"):
            self.settings = load_settings(self.home, self.hashes)
        if not self.result.failures:
            self._steps()
        if not self.dry_run:
            self.reminders.save()
            self.hashes.save(complete=False)
        return self.result

    def _steps(self) -> None:
        if self.settings.summaries.sync and not self.dry_run:
            from replicator.context.summarize import summarize_due

            with self._step("summaries", may_pass=True):
                summarize_due(self.home, self.settings)
        # A model can take minutes over the summaries, time enough for a deploy to begin.
        if paused(self.home):
            self.result.skipped = "paused"
            return
        self.result.timed_out = load_pause(self.home)
        with self._step("sync"):
            if self.result.timed_out and self.heard and not self.dry_run:
                set_pause(self.home, None)
            self._sync()
        report = self.result.report
        if report and report.mode.sends and not (report.displaced or self.dry_run):
            self._save_the_rest(report)

    def _sync(self) -> None:
        from replicator.operations.sync import sync
        from replicator.plan.request import Request
        from replicator.strategies.model import Mode

        self.result.report = sync(self.home, Request(Mode(self.settings.tick.mode)), dry_run=self.dry_run)
        self.result.news = self._news_in(self.result.report)

    def _save_the_rest(self, report: "Report") -> None:
        if self.settings.sealed.recipients:
            from replicator.sealed.after_sync import seal_after

            with self._step("sealing"):
                seal_after(self.home, report)
        banks = self.settings.banks
        if may_name_server(self.home, banks, self.hashes) and snapshot_due(self.home, banks, self.now):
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

    def _news_in(self, report: "Report") -> "Report | None":
        notes = [note for note in report.notes if note.standing.needs_person or note.standing == "agreed"]
        # Hermes writing a file just then needs nobody, unless the next tick meets it too.
        first_met = self.reminders.news("fleeting", (_key(note) for note in notes if note.cause.is_fleeting))
        keys = {_key(note) for note in notes} - first_met
        new = self.reminders.news("sync", keys, lambda key: report.snapshots_skipped and self._is_snapshotted(key))
        displaced = report.displaced if self.reminders.news("displaced", filter(None, [report.displaced])) else ""
        if not (new or displaced):
            return None
        return report.but(notes=[note for note in notes if _key(note) in new], displaced=displaced)

    def _is_snapshotted(self, key: str) -> bool:
        from replicator.catalog import Catalog, Tier

        place = Catalog(self.settings).place(key.partition("\0")[0])
        return place is not None and place.artifact.tier is Tier.SNAPSHOTTED

    @contextmanager
    def _step(self, name: str, *, may_pass: bool = False) -> Iterator[None]:
        try:
            yield
        except (ReplicatorError, OSError) as raised:
            error = from_os_error(raised) if isinstance(raised, OSError) else raised
            transient = isinstance(error, RemoteError) and error.transient
            grace = self.settings.tick.grace if may_pass or transient else 0
            if isinstance(error, BusyError):
                self.result.skipped, grace = "busy", max(self.settings.tick.grace, Tick().grace)
            due = self.reminders.failed(name, error.kind, grace, self.settings.tick, self.now)
            self.result.failures.append(Failure(name, error, due is not None, due.since if due else self.now))
        else:
            self.reminders.succeeded(name)


def _key(note: "Note") -> str:
    """Without the reason, whose line numbers move with every edit."""
    return "\0".join((note.path, note.unit, note.standing, *note.fingerprints))
