"""Verify: the restore drill, the sealed secrets and the banks beside it, and the installed Hermes as the last judge."""

from dataclasses import dataclass, field
from typing import Any

from replicator.banks import commands as bank_commands
from replicator.banks.report import Result
from replicator.banks.snapshot_files import ROOT as BANKS
from replicator.engine.session import Session
from replicator.home import Home
from replicator.live.account import Unsaved, unsaved_in
from replicator.live.installation import hermes_python
from replicator.live.loading import load_in_hermes
from replicator.operations.addresses import inside_home
from replicator.operations.drill import Drill, drill
from replicator.plan.shortfall import Lost
from replicator.sealed.check import check_sealed
from replicator.strategies.model import WHOLE, Unreadable
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.hints import command
from replicator.unattended.pre_deploy import secrets_in


@dataclass
class Verified:
    instance: str
    tip: str | None
    """The commit that was rebuilt."""
    account: str
    """What came back, such as `2 skills, 3 memories`."""
    lost: list[Lost]
    secrets: dict[str, list[str]] = field(default_factory=dict)
    """By file: the keys whose values are not sealed, so that a person has to supply them."""
    not_saved: list[Unsaved] = field(default_factory=list)
    """What lies outside the tiers and is not disposable."""
    hub_skills: dict[str, str] = field(default_factory=dict)
    """Those to install again: the place of each, and its identifier."""
    loaded: dict[str, int] | None = None
    """What the installed Hermes found in the rebuilt home. `None` if there was none to ask."""
    warnings: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.lost

    def data(self) -> dict[str, Any]:
        """The `--json` form. It names units and never holds their values."""
        return {
            "ok": self.ok,
            "instance": self.instance,
            "tip": self.tip,
            "account": self.account,
            "lost": [each.data() for each in self.lost],
            "secrets_not_saved": self.secrets,
            "not_saved": [item.data() for item in self.not_saved],
            "hub_skills": self.hub_skills,
            "hermes": self.loaded,
            "warnings": self.warnings,
        }


def verify(home: Home, now: float, *, identity: str | None = None, wait: float = 0) -> Verified:
    """Nothing changes but the home's cache."""
    with Session(home, wait, dry_run=True) as session:
        if session.displacement(session.fetch()):
            raise ReplicatorError(
                f"this home does not hold the name {session.name}, so nothing of it is being saved",
                hint=f"see {command('status')}",
                state=UNCHANGED,
                kind="displaced",
            )
        with drill(session) as done:
            report = done.restored.report
            verified = Verified(session.name, report.tip, report.account.removeprefix("in: "), done.lost)
            verified.hub_skills = done.restored.hub_skills
            verified.not_saved = unsaved_in(done.live.given.scan, done.live.given.catalog, session.settings)
            _check_secrets(session, done, identity, verified)
            _ask_hermes(home, done, verified)
        verified.lost += _banks_lost(session, now)
        if problem := inside_home(home, session.settings.remote):
            verified.warnings.append(problem)
    return verified


def _check_secrets(session: Session, done: Drill, identity: str | None, verified: Verified) -> None:
    try:
        covered, lacking = check_sealed(session, identity)
    except Unreadable as error:
        verified.lost.append(_whole(".env", f"the secrets cannot be read: {error}"))
        return
    verified.lost = [each for each in verified.lost if each.key not in covered.units]
    verified.lost += [_whole(path, why) for path, why in lacking.items()]
    secrets = secrets_in(session.home, done.live.given.scan)
    verified.secrets = {path: keys for path, keys in secrets.items() if path not in {*covered.files, *lacking}}


def _ask_hermes(home: Home, done: Drill, verified: Verified) -> None:
    """A Hermes that cannot be asked says nothing against the rebuilt home, so that is only a warning."""
    python = hermes_python(home)
    if python is None:
        return
    counts: dict[str, int] = {}
    for profile in done.rebuilt.scan.profiles:
        try:
            loaded = load_in_hermes(python, done.home.root / profile, done.home.root.parent)
        except (ReplicatorError, OSError, ValueError, TypeError) as error:
            verified.warnings.append(f"the installed Hermes could not be asked to load it: {error}")
            return
        for noun, count in loaded.counts.items():
            counts[noun] = counts.get(noun, 0) + count
        for path, why in loaded.failed.items():
            verified.lost.append(_whole(profile + path, f"Hermes cannot load what comes back ({why})"))
        if loaded.unknown and not profile:
            verified.warnings.append(f"the installed Hermes could not be asked to load {', '.join(loaded.unknown)}")
    verified.loaded = counts or None


def _banks_lost(session: Session, now: float) -> list[Lost]:
    """A bank cannot be restored without a server to spare. So each is compared with its snapshot, in a dry run."""
    report = bank_commands.snapshot(session, now)
    lost = [_whole(BANKS, f"they could not be compared: {problem}") for problem in report.problems]
    for outcome in report.outcomes:
        reasons = [*outcome.held, *outcome.failed]
        if outcome.result is Result.SAVED:
            reasons.append(f"it has changed since its last snapshot; run: {command('banks', 'snapshot')}")
        lost += [_whole(outcome.folder or f"{BANKS}/{outcome.bank}", reason) for reason in reasons]
    return lost


def _whole(path: str, reason: str) -> Lost:
    return Lost(path, WHOLE, path, reason)
