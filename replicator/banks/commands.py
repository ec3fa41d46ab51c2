"""Snapshot, restore and consolidate, as the `banks` command, tick and the deploy commands run them.

Trouble with Hindsight is in the report, never raised. Trouble with the remote is raised, as by any other command.
Most homes name no server. They contact none, and the imports inside the functions spare them the HTTP and ZIP code.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING

from replicator.banks.due import Chore, record_start, record_success
from replicator.banks.report import BankOutcome, BanksReport, Result, reason
from replicator.banks.server import Server, find_servers, uses_hindsight
from replicator.engine.health import Work, record_done
from replicator.engine.revisions import view_at
from replicator.home import Home
from replicator.settings.schema import Settings
from replicator.system import disk, dry_run
from replicator.system.errors import BusyError, ReplicatorError
from replicator.system.hints import command
from replicator.system.locks import LockTimeout, file_lock

if TYPE_CHECKING:
    from replicator.banks.client import Client
    from replicator.engine.session import Session

NO_SERVER = "this home names no Hindsight server"
HOW_TO_NAME = "set HINDSIGHT_API_URL in the home's .env, or banks.url in the settings"

_LOCK_WAIT = 300


def snapshot(session: "Session", now: float, *, bank: str | None = None, allow_deletes: bool = False) -> BanksReport:
    """Save every wanted bank, or the one named. Only a snapshot of them all puts off the next scheduled one."""
    home = session.home
    if not uses_hindsight(home, session.settings.banks):
        return BanksReport.of()
    from replicator.banks.snapshot import Saver

    def save(client: "Client") -> BanksReport:
        return session.healing(lambda: Saver(session, client, now, bank, allow_deletes).run())

    if bank is None:
        record_start(home, Chore.SNAPSHOT, now)
    report = _with_server(home, session.settings, save, session)
    if bank is None and not report.failed:
        record_success(home, Chore.SNAPSHOT, now)
        record_done(home, Work.BANK_SNAPSHOT)
    return report


def restore(
    session: "Session", *, bank: str | None = None, at: str | None = None, wait: bool = True, source: str | None = None
) -> BanksReport:
    """Bring back this instance's banks, or those of the instance `source`. `wait` gives the server time to start."""
    return session.healing(lambda: _restore(session, bank, at, wait, source))


def _restore(session: "Session", bank: str | None, at: str | None, wait: bool, source: str | None) -> BanksReport:
    home, settings = session.home, session.settings
    view = view_at(session, at) if at else session.fetch()
    asked_by_name = bank is not None or source is not None
    if not asked_by_name and not any(path.startswith("banks/") for path in view.files):
        return BanksReport.of()
    from replicator.banks.restore import Restorer, choose_snapshots
    from replicator.banks.snapshot_folders import SnapshotFolders

    folders = SnapshotFolders(view)
    chosen = choose_snapshots(folders, session, bank, source)
    report = BanksReport.of()
    if not uses_hindsight(home, settings.banks):
        if chosen and settings.banks.enabled:
            note = f"the repo holds Hindsight banks, and {NO_SERVER}; {HOW_TO_NAME}, then run: banks restore"
            return report._replace(notes=(note,))
        return report
    if chosen:
        report = _with_server(
            home, settings, lambda client: Restorer(session, client, view, folders).run(chosen, wait), session
        )
    if bank:
        return report  # Other banks' folders do not matter, and `choose_snapshots` raises if its own is unreadable.
    return report._replace(problems=(*report.problems, *map(reason, folders.unreadable.values())))


def stranded(session: "Session") -> BanksReport | None:
    """This instance's saved banks, as held, if the home names no server to receive them."""
    view = session.last_seen()
    if not session.settings.banks.enabled or not any(path.startswith("banks/") for path in view.files):
        return None
    from replicator.banks.snapshot_folders import SnapshotFolders

    saved = {marker.bank for marker in SnapshotFolders(view).markers if session.name in marker.instances}
    servers = find_servers(session.home, session.settings.banks)
    if not saved or (servers and not _why_not_contacted(servers[0], session.home, session)):
        return None
    why = f"not restored, since {NO_SERVER}; {HOW_TO_NAME}, then run: {command('banks', 'restore')}"
    return BanksReport.of(BankOutcome(bank, Result.FAILED, held=(why,)) for bank in saved)


def consolidate(
    home: Home, settings: Settings, now: float, *, bank: str | None = None
) -> tuple[BanksReport, BanksReport]:
    """The summaries, then a snapshot. Only the snapshot locks the home, so syncs go on while the LLM works."""
    from replicator.banks.consolidate import summarize
    from replicator.engine.session import Session, not_joined

    if not settings.remote:
        raise not_joined(home)
    disk.make_folders(home.state_dir)
    try:
        with file_lock(home.state_dir / "consolidation.lock", 0):
            if bank is None:
                record_start(home, Chore.CONSOLIDATION, now)
            summaries = _with_server(home, settings, lambda client: summarize(client, now, bank))
    except LockTimeout:
        raise BusyError(str(home.root)) from None
    # A dry run has made no summary, so it cannot show the snapshot that would follow one.
    if summaries.problems or dry_run.is_on():
        return summaries, BanksReport.of()
    with Session(home, wait=_LOCK_WAIT) as session:
        saved = snapshot(session, now, bank=bank)
    if bank is None and not summaries.failed:
        record_success(home, Chore.CONSOLIDATION, now)
    return summaries, saved


def _why_not_contacted(server: Server, home: Home, session: "Session | None") -> str:
    if not server.assumed:
        return ""
    from replicator.banks.cloud import why_not_cloud
    from replicator.engine.session import Session

    with nullcontext(session) if session else Session(home, wait=_LOCK_WAIT) as looking:
        return looking.healing(lambda: why_not_cloud(server, looking.fetch(), looking.name))


def _with_server(
    home: Home, settings: Settings, work: Callable[["Client"], BanksReport], session: "Session | None" = None
) -> BanksReport:
    """Do `work` on the home's server. A failure to find or reach it becomes a problem in the report."""
    from replicator.banks.client import Client, ServerError

    try:
        servers = find_servers(home, settings.banks)
    except ReplicatorError as error:
        return BanksReport.of(problems=(reason(error),))
    if not servers:
        return BanksReport.of(problems=(f"{NO_SERVER}; {HOW_TO_NAME}",))
    server, *others = servers
    if why := _why_not_contacted(server, home, session):
        return BanksReport.of(problems=(why,))
    try:
        report = work(Client(server, settings.banks))
    except ServerError as error:
        return BanksReport.of(server=str(server), problems=(reason(error),))
    skipped = (f"a profile uses Hindsight at {other}, which is not covered: a home has one server" for other in others)
    return report._replace(notes=(*report.notes, *skipped))
