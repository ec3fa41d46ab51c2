"""Post-deploy: join, restore, check, unseal, and put the banks and the schedule back.

Once the home is restored, a step that fails does not stop the others.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from replicator.banks import commands as bank_commands
from replicator.banks.report import BanksReport
from replicator.catalog import profile_of
from replicator.engine.observe import look_at, observe
from replicator.engine.session import Session
from replicator.home import Home
from replicator.operations.addresses import keep_working_address
from replicator.operations.full_sync import sync_in
from replicator.operations.join import Joining, join, settings_for
from replicator.operations.restore import (
    Restored,
    about_a_new_instance,
    existing,
    restore_in,
    secrets_lacking,
    still_gone,
)
from replicator.plan.request import Request
from replicator.plan.unsaved import FOR_A_SECRET
from replicator.schedule.schedulers import reinstall
from replicator.sealed.layout import SealedKind, slots_in
from replicator.sealed.seal import seal
from replicator.sealed.unseal import unseal
from replicator.strategies.model import Cause, Mode, Standing
from replicator.system.dry_run import active
from replicator.system.errors import DONE, FAILED, NEEDS_PERSON, UNCHANGED, ReplicatorError
from replicator.system.hints import command
from replicator.system.words import listed
from replicator.unattended.pause import set_pause
from replicator.unattended.pre_deploy import explained


@dataclass
class PostDeployResult:
    restored: Restored
    first: bool = False
    """The remote was empty, so this home became its first instance."""
    banks: BanksReport = field(default_factory=BanksReport)
    unsealed: list[str] = field(default_factory=list)
    env_unsaved: bool = False
    """No `.env` was sealed. The repo then has neither its values nor its names."""
    runs: int = 1
    """How many runs `undo` must take back to reach what was replaced: the restore, and any unsealing after it."""
    recipients: tuple[str, ...] = ()
    """Shown because they may have come from the repo, with the saved settings."""
    scheduled: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)

    @property
    def code(self) -> int:
        if self.failed or self.banks.failed:
            return FAILED
        report = self.restored.report
        # After a restore, a unit with a secret is the home's own or was unsealed, and is as it should be.
        held = [note for note in report.standing(Standing.HELD) if self.first or note.cause is not Cause.SECRET]
        return NEEDS_PERSON if report.displaced or held or self.restored.gone or self.banks.held else DONE

    @property
    def replaced(self) -> list[str]:
        """The files and skills in which the repo won over something that was there."""
        changes = (change for change in self.restored.report.going("in") if change.old is not None)
        return sorted({change.path if change.unit else change.label for change in changes})


def post_deploy(
    home: Home, joining: Joining, *, identity: str | None = None, dry_run: bool = False
) -> PostDeployResult:
    with active(dry_run), existing(home, dry_run=dry_run) as target:
        return _rebuild(target, joining, identity)


def _rebuild(home: Home, joining: Joining, identity: str | None) -> PostDeployResult:
    settings = settings_for(home, joining)
    with Session(home, settings.deploy.wait, settings=settings) as session:
        about_address = keep_working_address(session)
        rebuilt = _restore(session, joining)
        rebuilt.restored.report.messages[:0] = about_address
        if not (session.dry_run or rebuilt.first):  # Neither of those has restored anything that could be checked.
            rebuilt.failed += _check(session)
        rebuilt.recipients = session.settings.sealed.recipients
        is_restored = not rebuilt.failed
        # Before the banks, whose server and key are named in .env.
        with _step(rebuilt, "sealed secrets"):
            _unseal(session, identity, rebuilt)
        with _step(rebuilt, "the banks were not restored"):
            rebuilt.banks = bank_commands.stranded(session) or bank_commands.restore(session)
    if is_restored:
        set_pause(home, None)
    if not session.dry_run:  # The schedule's record comes with the restore, so a dry run does not have it.
        with _step(rebuilt, "the schedule was not put back"):
            rebuilt.scheduled = reinstall(home)
    return rebuilt


def _restore(session: Session, joining: Joining) -> PostDeployResult:
    if joining.subdir and not session.state.tip and not session.view(session.store.fetch(None)).files:
        return _first_deploy(session, joining)  # The project's repo has no folder for the agent yet.
    try:
        rebuilt = PostDeployResult(restore_in(session, joining))
    except ReplicatorError as error:
        if error.kind != "empty-remote":
            raise
        return _first_deploy(session, joining)
    if warning := about_a_new_instance(session, rebuilt.restored, "post-deploy"):
        rebuilt.warnings.append(warning)
    return rebuilt


def _first_deploy(session: Session, joining: Joining) -> PostDeployResult:
    """Join an empty remote and push, so that the very first deploy can run the same script as every later one."""
    settings = session.settings
    where = f"branch {settings.branch} of {settings.remote}"
    if settings.subdir:
        where = f"{settings.subdir}/ on {where}"
    if session.name in session.store.seen():
        raise ReplicatorError(
            f"{where} is empty, although {session.name} has synced with this repo before",
            hint=f"check --branch and --subdir; to start anew there, use {command('init')}",
            state=UNCHANGED,
            kind="empty-remote",
        )
    messages = join(session, joining)
    report = sync_in(session, Request(capture_all=True))
    report.messages[:0] = messages
    return PostDeployResult(Restored(report), True, warnings=[f"{where} was empty, so there was nothing to restore"])


def _unseal(session: Session, identity: str | None, rebuilt: PostDeployResult) -> None:
    if rebuilt.first:
        seal(session)
        return
    slots = slots_in(session.last_seen(), session.name)
    rebuilt.env_unsaved = not any(slot.kind is SealedKind.ENV for slot in slots)
    unsealed, restored = unseal(session, identity), rebuilt.restored
    rebuilt.unsealed = unsealed.paths
    rebuilt.runs += unsealed.runs
    rebuilt.warnings += unsealed.warnings
    rebuilt.failed += unsealed.failed
    if unsealed.paths:
        restored.secrets = secrets_lacking(restored.secrets, observe(session, session.last_seen()).scan)
    restored.gone = still_gone(session, session.last_seen(), _not_sealed(session, restored.gone))


def _not_sealed(session: Session, held: dict[str, str]) -> dict[str, str]:
    """What is sealed is not gone, even while it stays closed for want of the identity."""
    slots = slots_in(session.last_seen(), session.name)
    profiles = {slot.profile for slot in slots if slot.kind is SealedKind.HELD}
    return {path: why for path, why in held.items() if why != FOR_A_SECRET or profile_of(path) not in profiles}


def _check(session: Session) -> list[str]:
    """Scan the home anew: a second restore must find nothing left to write."""
    plan = look_at(session, session.last_seen(), Request(Mode.RESTORE)).plan
    paths = sorted({write.path for write in plan.writes})
    return [f"not restored: {listed(paths)}; run post-deploy again"] if paths else []


@contextmanager
def _step(rebuilt: PostDeployResult, otherwise: str) -> Iterator[None]:
    try:
        yield
    except (ReplicatorError, OSError) as error:
        rebuilt.failed.append(f"{otherwise}: {explained(error)}")
