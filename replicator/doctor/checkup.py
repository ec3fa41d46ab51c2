"""Runs every check that can run. One that fails is a finding, and stops only the checks that depend on it."""

from collections.abc import Callable, Iterable, Iterator

from replicator.doctor import agent, fleet, hermes, machine, memory, repo, skills
from replicator.doctor.finding import Finding, Grade, failed
from replicator.engine.observe import look_at, with_refusals
from replicator.engine.session import Session
from replicator.git.store import MissingObject
from replicator.home import Home
from replicator.repo.view import View
from replicator.system.errors import BusyError, ReplicatorError

CHECKS = (
    "home",
    "settings",
    "hermes",
    "remote",
    "cache",
    "contents",
    "size",
    "schedule",
    "runs",
    "units",
    "memory",
    "skills",
    "jobs",
    "unsaved",
    "fleet",
)


def examine(home: Home) -> list[Finding]:
    """At least one finding for each check. Nothing changes but the cache."""
    found = list(_findings(home))
    skipped = set(CHECKS) - {finding.check for finding in found}
    found += [Finding(check, Grade.SKIPPED, "not checked") for check in skipped]
    return _in_order(found)


def treat(home: Home) -> list[Finding]:
    """Apply the safe fixes. A finding counts as fixed only if a second look no longer finds it."""
    before = examine(home)
    treated = [finding for finding in before if finding.repair]
    if not treated:
        return before
    failures = _repair(treated)
    after = examine(home)
    unconfirmed = {finding.check for finding in after if finding.repair or finding.grade is Grade.SKIPPED}
    fixed = [each._replace(grade=Grade.FIXED, fix="", repair=None) for each in treated if each.check not in unconfirmed]
    return _in_order([*fixed, *after, *failures])


def _repair(findings: list[Finding]) -> list[Finding]:
    """Run one repair for each check, which mends all of that check's findings. Returns the failures."""
    repairs = {finding.check: finding.repair for finding in findings if finding.repair}
    failures = []
    for check, repair in repairs.items():
        try:
            repair()
        except (ReplicatorError, OSError) as error:
            failures.append(failed(check, error))
    return failures


def _findings(home: Home) -> Iterator[Finding]:
    for name, check in (("home", machine.check_home), ("settings", machine.check_settings)):
        found = _guarded(name, check, home)
        yield from found
        if any(finding.grade is Grade.PROBLEM for finding in found):
            return
    yield from _guarded("hermes", hermes.check_version, home)
    yield from _guarded("schedule", machine.check_schedule, home)
    yield from _guarded("runs", machine.check_runs, home)
    yield from _guarded("home", _with_session, home)


def _with_session(home: Home) -> Iterator[Finding]:
    with Session(home, dry_run=True) as session:
        yield from _guarded("cache", repo.check_cache, session)
        try:
            view = session.fetch()
        except (ReplicatorError, OSError) as error:
            yield failed("remote", error)
            yield from _offline(session)
            return
        yield from _guarded("remote", repo.check_remote, session, view)
        yield from _guarded("contents", _healing, session, repo.check_contents)
        yield from _guarded("size", _healing, session, repo.check_size)
        yield from _guarded("units", _healing, session, _of_plan)
        yield from _guarded("fleet", _healing, session, fleet.check_fleet)


def _healing(session: Session, check: Callable[[Session, View], Iterable[Finding]]) -> list[Finding]:
    """Run a check, on a rebuilt cache if it meets damage. The check of the cache has reported that damage already."""
    try:
        return list(check(session, session.last_seen()))
    except MissingObject:
        session.store.reset()
        return list(check(session, session.fetch()))


def _offline(session: Session) -> list[Finding]:
    """Without the remote, the home is checked against the last fetch, if the cache still has that."""
    try:
        return list(_of_plan(session, session.last_seen(), fetched=False))
    except ReplicatorError:
        return []


def _of_plan(session: Session, view: View, *, fetched: bool = True) -> Iterator[Finding]:
    look = with_refusals(look_at(session, view, fetched=fetched))
    given, plan = look.given, look.plan
    yield from hermes.check_profiles(session.home, given.scan)
    yield from agent.check_units(given, plan)
    yield from memory.check_memory(look)
    yield from _guarded("skills", skills.check_skills, given)
    yield from _guarded("jobs", agent.check_jobs, given, plan)
    yield from _guarded("unsaved", agent.check_unsaved, given, session.settings)


def _guarded(name: str, check: Callable[..., Iterable[Finding]], *arguments: object) -> list[Finding]:
    """Run a check. If it fails, that is its finding."""
    try:
        return list(check(*arguments))
    except BusyError:
        raise
    except (ReplicatorError, OSError) as error:
        return [failed(name, error)]


def _in_order(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: CHECKS.index(finding.check))
