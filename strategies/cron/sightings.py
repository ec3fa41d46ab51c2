"""Tells run state that we do not know by name, from what a run of the job does to it.

Each look at a job leaves a sighting. An unknown field is run state if it changed between two sightings in which the job
ran and was not edited. A Hermes that lists its authored fields says more: a listed field is never run state, and for
any other a run is evidence enough. What a person adds between two runs stays part of the definition.
"""

from collections.abc import Mapping
from typing import Any

from ..blobs import differing, mark_of
from ..model import Context, RunState, Sighting, Units
from ..text.paths import to_portable
from .fields import CLAIMS, KNOWN, PAUSE, RUN_STATE
from .job import Job, dump

_RUNNING = "running"
_NEVER_RAN = "never ran:"


def sighting_of(record: Mapping[str, Any], context: Context) -> Sighting:
    meaning = to_portable(Job.from_record(record).meaning, *context.roots)
    authored = {key: item for key, item in meaning.items() if not is_unknown(key, context)}
    return _run_mark(record), _mark(authored), _unknown_marks(meaning, context)


def is_unknown(field: str, context: Context) -> bool:
    return field not in KNOWN and field not in context.authored


def found_run_state(
    now: Mapping[str, Sighting], before: Mapping[str, Sighting], synced: Units, context: Context
) -> RunState:
    """By job in `now`: its unknown fields that are run state. `context.run_state` has what was found earlier."""
    found = {}
    for unit, sighting in now.items():
        names = set(context.run_state.get(unit, ()))
        as_synced = _unknown_marks(Job.read(synced[unit]).meaning, context) if unit in synced else None
        # A value that the base or the repo has was written by a sync, or by a person before one.
        news = differing(as_synced or {}, sighting[2])
        if unit in before:
            names = _after_interval(names, before[unit], sighting, news, context)
        elif not sighting[0].startswith(_NEVER_RAN):
            names |= _at_first_sight(news & sighting[2].keys(), context)
        found[unit] = tuple(sorted(name for name in names if is_unknown(name, context)))
    return found


def _after_interval(names: set[str], before: Sighting, now: Sighting, news: set[str], context: Context) -> set[str]:
    (old_run, old_authored, old_fields), (run, authored, fields) = before, now
    changed = differing(old_fields, fields)
    ran, edited = run != old_run or run == _RUNNING, authored != old_authored
    if not ran:
        # Taking the field out between two runs is how a person has it judged afresh.
        return names - (changed - fields.keys())
    if edited and not context.authored:
        return names | (changed & news & _found_in_any_job(context))
    return names | (changed & news)


def _at_first_sight(fields: set[str], context: Context) -> set[str]:
    """The job has run unseen, so only Hermes' list, or what other jobs have shown, can tell."""
    return fields if context.authored else fields & _found_in_any_job(context)


def _found_in_any_job(context: Context) -> set[str]:
    return {name for names in context.run_state.values() for name in names}


def _run_mark(record: Mapping[str, Any]) -> str:
    if any(record.get(claim) for claim in CLAIMS):
        return _RUNNING
    state = {key: item for key, item in record.items() if key in RUN_STATE - PAUSE and item}
    repeat = record.get("repeat")
    completed = repeat.get("completed") if isinstance(repeat, dict) else None
    # Hermes also sets the next time when a job is resumed or arrives, which is no run.
    state.pop("next_run_at", None)
    has_run = any(state.get(key) for key in ("last_run_at", "last_dispatch", "pending_slot")) or completed
    return ("" if has_run else _NEVER_RAN) + _mark([state, completed or 0])


def _unknown_marks(meaning: Mapping[str, Any], context: Context) -> dict[str, str]:
    return {key: _mark(item) for key, item in meaning.items() if is_unknown(key, context)}


def _mark(data: Any) -> str:
    return mark_of(dump(data, sort_keys=True))
