"""Banks as the rest of the program sees them. Light to import, and nothing is contacted unless a server is named.

Trouble with Hindsight is in the report, never raised. Trouble with the remote is raised, as by any other command.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from replicator.banks.report import BanksReport, reason
from replicator.banks.server import find_servers
from replicator.banks.state import Attempt, read_attempt, write_attempt
from replicator.home import Home
from replicator.settings.schema import Settings
from replicator.system import disk
from replicator.system.errors import BusyError, ReplicatorError
from replicator.system.locks import LockTimeout, file_lock

if TYPE_CHECKING:
    from replicator.banks.client import Client
    from replicator.engine.session import Session

NO_SERVER = "this home names no Hindsight server"
HOW_TO_NAME = "set HINDSIGHT_API_URL in the home's .env, or banks.url in the settings"

_DAY = 86400
_TRIES_A_DAY = 3
_LOCK_WAIT = 300


def configured(home: Home, settings: Settings) -> bool:
    """Whether the home uses Hindsight. A damaged set-up counts, so that it is reported and not skipped."""
    try:
        return bool(find_servers(home, settings.banks))
    except ReplicatorError:
        return True


def due(home: Home, settings: Settings, now: float) -> bool:
    """Whether it is time for a snapshot. After a failure: in 15 minutes, then twice as long each time."""
    last, every = read_attempt(home, "snapshot"), settings.banks.every
    pause = last.retry_after(every or _DAY) if last.failures else every
    return not (last.at and 0 <= now - last.at < pause) and configured(home, settings)


def consolidation_due(home: Home, settings: Settings, now: float) -> bool:
    """Whether today's time has passed, in UTC, and today's summary is still owed. Failures cost tokens: three tries."""
    last = read_attempt(home, "consolidation")
    settled = last.at // _DAY == now // _DAY and not 0 < last.failures < _TRIES_A_DAY
    return now % _DAY >= settings.banks.consolidate_at.seconds and not settled and configured(home, settings)


def snapshot(
    session: "Session", now: float, *, dry_run: bool = False, bank: str | None = None, allow_deletes: bool = False
) -> BanksReport:
    """Save every wanted bank, or the one named."""
    home = session.home
    if not configured(home, session.settings):
        return BanksReport(dry_run=dry_run)
    from replicator.banks.snapshot import Saver

    counts = not dry_run and bank is None
    if counts:
        write_attempt(home, "snapshot", Attempt(now, read_attempt(home, "snapshot").failures + 1))
    report = _with_server(
        home,
        session.settings,
        dry_run,
        lambda client: session.healing(lambda: Saver(session, client, now, bank, allow_deletes).run(dry_run)),
    )
    if counts and not report.failed:
        write_attempt(home, "snapshot", Attempt(now))
    return report


def restore(
    session: "Session",
    *,
    bank: str | None = None,
    at: str | None = None,
    wait: bool = True,
    dry_run: bool = False,
    source: str | None = None,
) -> BanksReport:
    """Bring back this instance's banks, or those of the instance `source`. `wait` gives the server time to start."""
    return session.healing(lambda: _restore(session, bank, at, wait, dry_run, source))


def _restore(
    session: "Session", bank: str | None, at: str | None, wait: bool, dry_run: bool, source: str | None
) -> BanksReport:
    view = session.view_at(at) if at else session.fetch()
    if bank is None and source is None and not any(path.startswith("banks/") for path in view.files):
        return BanksReport(dry_run=dry_run)
    from replicator.banks.restore import Restorer, choose
    from replicator.banks.snapshot_folders import Shelf

    shelf = Shelf(view)
    chosen = choose(shelf, session, bank, source)
    if not configured(session.home, session.settings):
        note = f"the repo holds Hindsight banks, and {NO_SERVER}; {HOW_TO_NAME}, then run: banks restore"
        return BanksReport(dry_run=dry_run, notes=(note,) if chosen and session.settings.banks.enabled else ())
    report = BanksReport(dry_run=dry_run)
    if chosen:
        report = _with_server(
            session.home,
            session.settings,
            dry_run,
            lambda client: Restorer(session, client, view, shelf, dry_run).run(chosen, wait),
        )
    unreadable = [] if bank else [reason(error) for error in shelf.unreadable.values()]
    return report._replace(problems=(*report.problems, *unreadable))


def consolidate(
    home: Home, settings: Settings, now: float, *, bank: str | None = None, dry_run: bool = False
) -> tuple[BanksReport, BanksReport]:
    """The summaries, then a snapshot. Only the snapshot locks the home, so syncs go on while the LLM works."""
    from replicator.banks.consolidate import summarize
    from replicator.engine.session import Session, not_joined

    if not settings.remote:
        raise not_joined(home)
    last = read_attempt(home, "consolidation")
    counts = not dry_run and bank is None
    disk.make_folders(home.state_dir)
    try:
        with file_lock(home.state_dir / "consolidation.lock", 0):
            if counts:
                write_attempt(home, "consolidation", Attempt(now, 1 + last.failures * (last.at // _DAY == now // _DAY)))
            summaries = _with_server(home, settings, dry_run, lambda client: summarize(client, now, bank, dry_run))
    except LockTimeout:
        raise BusyError(str(home.root)) from None
    if summaries.problems or dry_run:
        return summaries, BanksReport(dry_run=dry_run)
    with Session(home, wait=_LOCK_WAIT) as session:
        saved = snapshot(session, now, bank=bank)
    if counts and not summaries.failed:
        write_attempt(home, "consolidation", Attempt(now))
    return summaries, saved


def _with_server(home: Home, settings: Settings, dry_run: bool, work: Callable[["Client"], BanksReport]) -> BanksReport:
    from replicator.banks.client import Client, ServerError

    try:
        servers = find_servers(home, settings.banks)
    except ReplicatorError as error:
        return BanksReport(dry_run=dry_run, problems=(reason(error),))
    if not servers:
        return BanksReport(dry_run=dry_run, problems=(f"{NO_SERVER}; {HOW_TO_NAME}",))
    server, *others = servers
    try:
        report = work(Client(server, settings.banks))
    except ServerError as error:
        return BanksReport(server=str(server), dry_run=dry_run, problems=(reason(error),))
    skipped = (f"a profile uses Hindsight at {other}, which is not covered: a home has one server" for other in others)
    return report._replace(notes=(*report.notes, *skipped))
