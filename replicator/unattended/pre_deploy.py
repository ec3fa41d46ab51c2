"""Pre-deploy: push all that the tiers cover, and say whether a restore would bring all of it back.

Nothing counts as saved until the restore drill has brought it back from the remote.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path

from replicator.banks import commands as bank_commands
from replicator.banks.report import BanksReport, reason
from replicator.engine.observe import observe
from replicator.engine.report import Report
from replicator.engine.session import Session
from replicator.home import Home, default_remote
from replicator.live.account import Unsaved, unsaved_in
from replicator.live.model import Scan
from replicator.operations.drill import drill
from replicator.operations.full_sync import sync_in
from replicator.operations.join import Joining, join_by_default, settings_for
from replicator.plan.model import Given
from replicator.plan.request import Request
from replicator.plan.shortfall import Lost
from replicator.repo.judge import judge_text
from replicator.sealed.seal import Covered, seal
from replicator.settings.file import load_settings
from replicator.settings.schema import Settings
from replicator.strategies.model import WHOLE, Mode, Standing
from replicator.system.dotenv import read_dotenv
from replicator.system.dry_run import active, is_on
from replicator.system.errors import DONE, FAILED, NEEDS_PERSON, ReplicatorError, from_os_error
from replicator.system.hints import command
from replicator.unattended.pause import Pause, load_pause, set_pause

_ROUNDS = 4


@dataclass
class PreDeployResult:
    report: Report
    settings: Settings
    banks: BanksReport = field(default_factory=BanksReport)
    secrets: dict[str, list[str]] = field(default_factory=dict)
    """By file: the keys whose values a restore would not bring back."""
    sealed: list[str] = field(default_factory=list)
    """Files whose secrets are sealed, and units that are saved although held. Those are not in the report."""
    not_saved: list[Unsaved] = field(default_factory=list)
    """What lies outside the tiers and is not disposable. It does not change the exit code."""
    warnings: list[str] = field(default_factory=list)
    held: list[str] = field(default_factory=list)
    """What is not saved, beside the report's held units."""
    lost: list[Lost] = field(default_factory=list)
    """What the drill did not bring back, beside all that is held."""
    failed: list[str] = field(default_factory=list)
    pause: Pause | None = None

    @property
    def code(self) -> int:
        if self.failed or self.banks.failed:
            return FAILED
        is_held = self.held or self.banks.held or self.report.standing(Standing.HELD)
        return NEEDS_PERSON if is_held or self.lost else DONE


def pre_deploy(home: Home, now: float, *, dry_run: bool = False, allow_local: bool = False) -> PreDeployResult:
    """Pause tick, and save. After a failure the deploy must not go ahead, so the pause is taken back."""
    settings = load_settings(home.require())
    earlier = load_pause(home)
    pause = Pause(now, now + settings.deploy.pause) if settings.deploy.pause else None
    with active(dry_run):
        set_pause(home, pause)  # First, so that no tick can start behind this run.
        try:
            saved = _save(home, settings, now, allow_local)
        except BaseException:
            set_pause(home, earlier)
            raise
        if saved.code == FAILED:
            set_pause(home, earlier)
        elif not is_on():
            saved.pause = pause  # A dry run has paused nothing, and must not say that it has.
    return saved


def cancel(home: Home, *, dry_run: bool = False) -> bool:
    """End the pause, since the deploy is off. Returns whether there was one."""
    found = load_pause(home.require()) is not None
    with active(dry_run):
        set_pause(home, None)
    return found


def _save(home: Home, settings: Settings, now: float, allow_local: bool) -> PreDeployResult:
    unsummarized = _summarize(home, settings)
    # A home that has never synced joins the default remote, as it would in a first sync.
    first = None if home.settings_file.exists() else settings_for(home, Joining())
    with Session(home, settings.deploy.wait, settings=first) as session:
        joined = join_by_default(session) if first else []
        # If tick.mode has this home take only additions, or nothing, pre-deploy only sends.
        request = Request(Mode.SYNC if settings.tick.mode == "sync" else Mode.PUSH, capture_all=True)
        saved = PreDeployResult(sync_in(session, request), session.settings, held=unsummarized)
        if not (saved.report.displaced or settings.receive_only):
            _snapshot_banks(session, saved, now)
        covered = _seal_and_confirm(session, request, saved)
        saved.warnings += joined
        if saved.report.displaced:
            saved.failed.append(f"this home does not hold the name {session.name}, so it can save nothing")
            return saved
        given = _compare(session, covered, saved)
        _list_left_behind(home, given, saved)
        _count_as_saved(covered, saved)
        saved.not_saved = unsaved_in(given.scan, given.catalog, session.settings)
        if settings.receive_only:
            # What lies outside the tiers is usually left behind by choice. Here nobody has chosen.
            findings = saved.held if saved.not_saved else saved.warnings
            findings.append("this home only receives, so nothing of it was sent, not even its settings")
        if (folder := session.store.address.path) and not allow_local:
            _check_local_remote(home, folder, saved)
    return saved


def _compare(session: Session, covered: Covered, saved: PreDeployResult) -> Given:
    """Note what a rebuild would lose. Returns the home as it was compared."""
    if session.dry_run:
        return observe(session, session.view(saved.report.tip))  # Nothing was sent, so there is nothing to rebuild.
    with drill(session) as done:
        reported = {note.key for note in saved.report.standing(Standing.HELD)}
        named = {*reported, *((path, WHOLE) for path in done.live.given.setup)}
        unnamed = (each for each in done.lost if not (each.is_held and {each.key, (each.path, WHOLE)} & named))
        saved.lost = [each for each in unnamed if each.key not in covered.units]
        return done.live.given


def _summarize(home: Home, settings: Settings) -> list[str]:
    """Summarize the sessions that would be lost. Returns why that failed, if it did."""
    if not settings.summaries.sync or is_on():  # A dry run does not pay a model for text that it would drop.
        return []
    # Imported late for start-up time: most homes keep no summaries.
    from replicator.context.summarize import summarize_due

    try:
        summarize_due(home, settings, last_chance=True)
    except (ReplicatorError, OSError) as error:
        return [f"the latest sessions have no summary: {explained(error)}"]
    return []


def _snapshot_banks(session: Session, saved: PreDeployResult, now: float) -> None:
    try:
        saved.banks = bank_commands.snapshot(session, now)
    except (ReplicatorError, OSError) as error:
        saved.failed.append(f"the banks were not saved: {explained(error)}")


def _seal_and_confirm(session: Session, request: Request, saved: PreDeployResult) -> Covered:
    """Run until a fresh fetch shows every commit of ours, and a fresh scan finds nothing more to send."""
    for _ in range(_ROUNDS):
        covered = _seal(session, saved)
        if session.dry_run:
            return covered  # Nothing was sent, so another round would only count the same changes twice.
        earlier, latest = saved.report, _run_again(session, request)
        saved.report = latest.but(changes=earlier.changes + latest.changes, commit=latest.commit or earlier.commit)
        notices = [note for note in earlier.standing(Standing.AGREED) if note not in latest.notes]
        saved.report.notes = [*notices, *latest.notes]
        if latest.commit is None:
            return covered
    saved.held.append("the home keeps changing; stop Hermes and run pre-deploy again")
    return covered


def _seal(session: Session, saved: PreDeployResult) -> Covered:
    if session.settings.receive_only:
        return Covered()
    try:
        return seal(session)
    except (ReplicatorError, OSError) as error:
        if explained(error) not in saved.failed:
            saved.failed.append(explained(error))
        return Covered()


def _run_again(session: Session, request: Request) -> Report:
    pushed = session.state.tip or ""
    try:
        return sync_in(session, request)
    except ReplicatorError as error:
        if error.kind != "rewritten":
            raise
        raise ReplicatorError(
            f"the remote took the commit {pushed[:12]}, and now does not have it",
            hint=f"find what rewrites the branch, then run: {command('init', '--rejoin')}",
            state="This home is not saved.",
            kind="not-landed",
        ) from None


def _count_as_saved(covered: Covered, saved: PreDeployResult) -> None:
    """What is sealed is saved, so it is reported neither as held nor as left behind."""
    units = [note for note in saved.report.standing(Standing.HELD) if (note.path, note.unit) in covered.units]
    saved.report.notes = [note for note in saved.report.notes if note not in units]
    saved.secrets = {path: keys for path, keys in saved.secrets.items() if path not in covered.files}
    saved.sealed = [*sorted(covered.files), *(note.address for note in units)]


def secrets_in(home: Home, scan: Scan) -> dict[str, list[str]]:
    """By file: the keys and variables whose values stay on this machine."""
    secrets = {path: sorted(document.secrets) for path, document in scan.documents.items() if document.secrets}
    for profile in scan.profiles:
        path = f"{profile}.env"
        if names := sorted(name for name, value in read_dotenv(home.root / path, expand=False).items() if value):
            secrets[path] = names
    return secrets


def _list_left_behind(home: Home, given: Given, saved: PreDeployResult) -> None:
    saved.secrets = secrets_in(home, given.scan)
    for path, data in given.setup.items():
        if judge_text(data, given.view.allowed):
            saved.held.append(f"{path}: it holds a secret; move that to .env")
    for folder in sorted(given.scan.ignored):
        if Home(home.root / folder).syncs_apart():
            saved.warnings.append(f"{folder} syncs by itself, so it needs a pre-deploy of its own, with --home")


def _check_local_remote(home: Home, folder: Path, saved: PreDeployResult) -> None:
    """A remote on this machine may be destroyed together with the home."""
    real, elsewhere = folder.resolve(), f"join one elsewhere: {command('init', 'REMOTE')}"
    inside = real.is_relative_to(home.root.resolve())
    if inside or real == default_remote().resolve():
        where = "inside the home" if inside else "the default one on this machine"
        saved.failed.append(f"the only remote is {where} ({folder}); {elsewhere}, or pass --allow-local if it survives")
    elif real.exists() and os.stat(real).st_dev == os.stat(home.root).st_dev:
        saved.warnings.append(f"the remote {folder} is on the same disk as the home, so that disk must survive")


def explained(error: ReplicatorError | OSError) -> str:
    return reason(from_os_error(error) if isinstance(error, OSError) else error)
