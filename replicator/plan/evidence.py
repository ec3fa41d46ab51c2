"""Keeps the evidence of an accident through a run that deals with only a part of what it struck.

A missing file or folder is no deletion, and a wipe is held. But once some of it is back, the rest looks like ordinary
deletions. So the rest of what was missing loses its base, and the rest of a wipe is held.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import filterfalse

from replicator.catalog import Place
from replicator.plan.deletion_guard import is_lost, wiped_in
from replicator.plan.model import Given, Plan
from replicator.plan.owed import newly_owed
from replicator.plan.state import Advance, State
from replicator.strategies.blobs import mark_of
from replicator.strategies.model import Key, Mode, Standing


def keep_evidence(given: Given, plan: Plan) -> None:
    """For a run of a few files or units, or one that only adds."""
    if not (given.request.only or given.mode is Mode.ADD):
        return
    changed = {(change.path, change.unit) for change in plan.changes}
    remade = _remade(given, plan)
    for place in {change.place for change in plan.changes}:
        if place in remade:
            # The planner of a document has dropped its base already.
            files = filterfalse(given.request.selects, _paths_in(given, place, given.state.files))
            plan.pushed.files.update(dict.fromkeys(files))
        elif wiped := wiped_in(given, place):
            _hold(given.state, plan, wiped - changed)


def keep_evidence_beside_backup(given: Given, plan: Plan, state: State) -> None:
    """For a plan that was made without the home's `state`. What the backup brings may be old, so it gets no base."""
    given, brought = replace(given, state=state), {(change.path, change.unit): change.new for change in plan.changes}
    remade = _remade(given, plan)
    for place in {change.place for change in plan.changes}:
        if place in remade:
            plan.pushed.files.update(dict.fromkeys(_paths_in(given, place, state.files)))
            plan.pushed.units.update({path: {} for path in _paths_in(given, place, state.units)})
        elif wiped := wiped_in(given, place):
            _drop_base(state, plan.pushed, wiped & brought.keys())
            _hold(state, plan, wiped - brought.keys())
    plan.owed |= newly_owed(given)
    plan.owed |= {key: mark_of(brought[key]) for key in plan.owed.keys() & brought.keys()}


def _remade(given: Given, plan: Plan) -> set[Place]:
    """The missing files and folders into which the plan writes, those of a missing profile too."""
    written = {write.place for write in plan.writes}
    return {place for place in written if is_lost(given, place) or place.profile not in given.scan.profiles}


def _paths_in(given: Given, place: Place, paths: Iterable[str]) -> list[str]:
    return [path for path in paths if given.catalog.place(path) == place]


def _drop_base(state: State, step: Advance, keys: Iterable[Key]) -> None:
    for path, unit in keys:
        if path not in state.units:
            step.files[path] = None
        else:
            if path not in step.units:
                step.units[path] = dict(state.units[path])
            del step.units[path][unit]


def _hold(state: State, plan: Plan, keys: Iterable[Key]) -> None:
    held: dict[str, dict[str, str]] = {}
    for path, unit in keys:
        held.setdefault(path, {})[unit] = Standing.HELD.value
    for path in held:
        plan.pushed.standings.setdefault(path, state.standings.get(path, {}))
    for step in (plan.pushed, *(write.advance for write in plan.writes)):
        step.standings.update({path: held[path] | step.standings[path] for path in step.standings.keys() & held})
