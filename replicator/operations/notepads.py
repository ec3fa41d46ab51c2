"""Brings a job's notepad along when the job comes to this home.

Each instance saves its own notepads in the repo. The run that makes a job this home's own also takes the one that its
last owner saved, and writes that first: a job that has arrived never starts from an old cursor.
A notepad is saved daily, and by the commit that hands its job on. But a take-over comes unannounced, so the notepad of
a job with a standby is saved by every run.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from replicator.catalog import JOBS, NOTEPAD, profile_of
from replicator.engine.run import Run
from replicator.engine.session import Session
from replicator.plan.daily import daily_changes, put_off_daily
from replicator.plan.model import Change, Given, Plan
from replicator.plan.planner import make_plan
from replicator.plan.request import Request
from replicator.repo.jobs import is_job_file, shared_jobs
from replicator.repo.records import folder_of
from replicator.repo.standbys import leased_in
from replicator.repo.view import View
from replicator.strategies.cron.handover import placement
from replicator.strategies.cron.job import Job
from replicator.strategies.model import Choice, Key, Unreadable
from replicator.system.epoch import today

_MOST_COMMITS = 2000


def run_with_notepads(session: Session, request: Request) -> Run:
    """A run that is limited to a jobs file also saves, and may write, the notepads of its jobs."""
    only = request.only | {_notepad_of(path) for path in request.only if is_job_file(path)}
    return Run(session, request._replace(only=only), partial(_plan, session))


def _plan(session: Session, given: Given) -> Plan:
    plan, choices = make_plan(given), dict[Key, Choice]()
    for path, id in _becoming_own(plan):
        with suppress(Unreadable):  # The sync of the instance that saved it says so.
            if given.looked_for(_notepad_of(path)) and (value := _handed_on(session, given, path, id)):
                choices[_notepad_of(path), id] = Choice(value, share=False)
    if not choices:
        if not any(_may_change_hands(given, change) for change in daily_changes(plan)):
            put_off_daily(given, plan, today())
        return plan
    plan = make_plan(replace(given, request=given.request._replace(choices={**choices, **given.request.choices})))
    notepads = [write for write in plan.writes if any(write.path == path for path, _ in choices)]
    others = [write for write in plan.writes if write not in notepads]
    # A jobs file waits for its notepad, if that is skipped.
    waiting = (write._replace(after=_notepad_of(write.path)) if is_job_file(write.path) else write for write in others)
    plan.writes = [*notepads, *waiting]
    return plan


def _may_change_hands(given: Given, change: Change) -> bool:
    """Whether it is to the notepad of a job that has a standby, or that has left while its last run here went on."""
    if change.place.artifact != NOTEPAD:
        return False
    path = change.place.profile + JOBS.path
    value = shared_jobs(given.view, given.context).get(path, {}).get(change.unit)
    has_left = value is not None and placement(value).owner != given.name and not placement(value).everywhere
    return has_left or change.unit in leased_in(given.view, path)


def _becoming_own(plan: Plan) -> Iterator[Key]:
    for change in plan.changes:
        if change.direction == "in" and is_job_file(change.path) and change.new:
            was_own = change.old is not None and Job.read(change.old).marker is None
            if Job.read(change.new).marker is None and not was_own:
                yield change.path, change.unit


def _handed_on(session: Session, given: Given, path: str, id: str) -> str | None:
    """The last owner's notepad, unless this home has it already or has written its own since the job was given to it.

    The latter is so when a move is called off, or a lost jobs file comes back.
    """
    view, me = given.view, given.name
    others = {name: _saved(given, view, name, path, id) for name in view.instances() if name != me}
    if not any(others.values()) or (found := _last_change_of_owner(session, given, path, id)) is None:
        return None
    giver, then = found
    theirs, ours_then = others.get(giver), _saved(given, then, me, path, id)
    ours = given.scan.units(_notepad_of(path)).get(id)
    is_untouched = ours == ours_then and _saved(given, view, me, path, id) in (ours_then, theirs)
    return theirs if is_untouched and theirs != ours else None


def _last_change_of_owner(session: Session, given: Given, path: str, id: str) -> tuple[str, View] | None:
    """Who owned the job before this home, and the repo as it was until then."""
    for commit in islice(session.store.history(given.view.tip or ""), _MOST_COMMITS):
        if not commit.parents or path not in session.store.changes(commit.parents[0], commit.id):
            continue
        before = session.view(commit.parents[0])
        value = JOBS.document.parse(before.read(path) or b"[]", given.context).get(id)
        if value is None:
            return None
        if (owner := Job.read(value).owner) != given.name:
            return owner, before
    return None


def _saved(given: Given, view: View, name: str, path: str, id: str) -> str | None:
    stored = view.read(folder_of(name) + profile_of(path) + NOTEPAD.stored)
    return NOTEPAD.document.parse(stored, given.context).get(id) if stored else None


def _notepad_of(path: str) -> str:
    return profile_of(path) + NOTEPAD.path
