"""jobs.json, live and in the repo. A write changes only the jobs that differ and keeps their run state."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from ..model import Cause, Context, Sighting, Units, Unreadable
from ..remembering import remembered
from ..text.decoding import decode_exactly
from ..text.loading import load_json
from ..text.paths import to_live, to_portable
from .fence import fenced, is_fenced, unfenced
from .fields import FIELD, OWED_RUNS, RUN_STATE
from .job import Job, dump
from .sightings import sighting_of

FORMAT = 1
OUR_NAME = "hermes-replicator"
_NO_JOBS = b"[]"

Record = dict[str, Any]


def live_units(live: bytes, context: Context) -> dict[str, str]:
    return {unit: _projected(unit, record, context).value for unit, record in _entries(live, context) if unit}


@remembered("root", "aliases", "authored", "max_depth")
def live_sightings(live: bytes, context: Context) -> dict[str, Sighting]:
    return {unit: sighting_of(record, context) for unit, record in _entries(live, context) if unit}


@remembered("root", "aliases", "max_depth")
def stored_units(stored: bytes, context: Context) -> dict[str, str]:
    entries = _entries(stored, context)
    return {unit: Job.from_record(_with_id(unit, record)).value for unit, record in entries if unit}


def live_file(units: Units, live: bytes | None, context: Context) -> bytes:
    entries = list(_entries(live or _NO_JOBS, context))
    records = []
    for unit, record in entries:
        if unit is None or units.get(unit) == _projected(unit, record, context).value:
            records.append(record)
        elif unit in units:
            records.append(_rewritten(unit, Job.read(units[unit]), record, context))
    present = {unit or str(record.get("id")) for unit, record in entries}
    new = {unit: Job.read(value) for unit, value in units.items() if unit not in present}
    records += [_rewritten(unit, job, {}, context) for unit, job in new.items()]
    return _with_records(records, live or _NO_JOBS, context)


def with_fences(live: bytes, may_fire: Callable[[str], bool | None], context: Context) -> bytes | None:
    """The file with each job's fence lifted, raised or left as it is. `None` if that changes nothing."""
    entries, records = list(_entries(live, context)), []
    for unit, record in entries:
        wanted = may_fire(unit) if unit else None
        if wanted is None:
            records.append(record)
        else:
            records.append(unfenced(record) if wanted else fenced(record, context.now))
    return None if records == [record for _, record in entries] else _with_records(records, live, context)


def fenced_jobs(live: bytes, context: Context) -> dict[str, str]:
    """The name of each, by its id."""
    entries = _entries(live, context)
    return {unit: str(record.get("name") or unit) for unit, record in entries if unit and is_fenced(record)}


def _with_records(records: list[Record], live: bytes, context: Context) -> bytes:
    envelope = {**_envelope(live, context), "jobs": records}
    if context.now:
        envelope["updated_at"] = context.now
    # ASCII without a byte order mark, in an envelope: the one form that every release loads.
    return json.dumps(envelope, indent=2).encode()


def stored_file(units: Units) -> bytes:
    records = [json.loads(value) for value in units.values()]
    titled = [{key: record[key] for key in ("id", "name") if key in record} | record for record in records]
    return (dump({"format": FORMAT, "jobs": titled}, indent=2) + "\n").encode()


def _envelope(data: bytes, context: Context) -> Record:
    text = decode_exactly(data)
    if not text.strip():
        # Hermes never writes this, and calls it corrupted.
        seen = f"it is damaged: its {len(data):,} bytes hold no JSON"
        raise Unreadable(f'{seen}; to have no jobs, write {{"jobs": []}}', Cause.DAMAGED_DOCUMENT)
    document = load_json(text, context)
    envelope = {"jobs": document} if isinstance(document, list) else document
    if not isinstance(envelope, dict) or not isinstance(envelope.get("jobs", None if envelope else []), list):
        raise Unreadable('it holds no list of jobs; Hermes expects {"jobs": [...]}')
    version = envelope.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise Unreadable(f"it has format {version}, from a newer hermes-replicator; upgrade this machine")
    return envelope


def _entries(data: bytes, context: Context) -> Iterator[tuple[str | None, Record]]:
    """Each job with its unit, which is `None` for the jobs that run this program."""
    seen: set[str] = set()
    for position, record in enumerate(_envelope(data, context).get("jobs", []), 1):
        if not isinstance(record, dict):
            raise Unreadable(f"job {position} is not a JSON object")
        if _is_ours(record):
            yield None, record
            continue
        if isinstance(record.get("id") or record.get("job_id"), dict | list):
            raise Unreadable(f"the id of job {position} is not text")
        unit = str(record.get("id") or record.get("job_id") or _derived_id(record, seen, context))
        if unit in seen:
            raise Unreadable(f"job {position} has the id of an earlier job; remove one, or change its id")
        if unit in (".", "..") or re.search(r"[/\\\x00-\x1f\ud800-\udfff]", unit):
            raise Unreadable(f"the id of job {position} cannot name its output folder; use letters and digits")
        seen.add(unit)
        yield unit, record


def _is_ours(record: Record) -> bool:
    script = re.split(r"[/\\]", str(record.get("script")))[-1]
    return str(record.get("name")).startswith(OUR_NAME) or script.startswith(f"{OUR_NAME}-")


def _derived_id(record: Record, seen: set[str], context: Context) -> str:
    """An id for a job without one. It is the same on every machine, and a name or a creation time keeps it stable."""
    definition = to_portable(Job.from_record(record).meaning, *context.roots)
    identity = {key: definition[key] for key in ("name", "created_at") if key in definition} or definition
    candidates = (Job({"of": identity, "twin": twin}, False).fingerprint[:12] for twin in range(len(seen) + 1))
    return next(unit for unit in candidates if unit not in seen)


def _with_id(unit: str, record: Record) -> Record:
    if record.get("id"):
        return record
    return {key: item for key, item in record.items() if key != "job_id"} | {"id": unit}


def _projected(unit: str, record: Record, context: Context) -> Job:
    # A file copied from the repo by hand names owners, but Hermes fires its jobs all the same.
    job = Job.from_record(to_portable(_with_id(unit, unfenced(record)), *context.roots))
    job = job.setting_aside(context.run_state.get(unit, ()))
    return Job(job.definition, job.enabled, job.runs, job.marker)


def _rewritten(unit: str, job: Job, old: Record, context: Context) -> Record:
    """No write lets a job with a standby begin to fire. Only the keeper of its lease lifts a fence."""
    record = _live_record(unit, job, unfenced(old), context)
    was_firing = bool(old) and old.get("enabled", True)
    if is_fenced(old) or (unit in context.leased and not was_firing):
        return fenced(record, context.now)
    return record


def _live_record(unit: str, job: Job, old: Record, context: Context) -> Record:
    """The job as Hermes keeps it. It takes the run state and the order of fields from `old`, which it replaces."""
    job = job._replace(definition=to_live(job.definition, context.root), leftovers={})
    run_state = RUN_STATE.union(context.run_state.get(unit, ()))
    record = job.record() | {key: item for key, item in old.items() if key in run_state}
    if isinstance(repeat := record.get("repeat"), dict):
        record["repeat"] = {**repeat, "completed": _completed_runs(job, old)}
    switched = not old or job.enabled != bool(old.get("enabled", True))
    if switched:
        record = {key: item for key, item in record.items() if key not in OWED_RUNS} | _state_after_switch(job, context)
    is_or_was_copy = job.marker is not None or FIELD in old
    if is_or_was_copy and not (job.enabled or job.finished):
        record["paused_reason"] = _pause_reason(job)
    # Hermes fires at once when it finds a time that has passed, and works out a new one when it finds none.
    if switched or record.get("schedule") != old.get("schedule"):
        record["next_run_at"] = None
    return {key: record[key] for key in old if key in record} | record


def _completed_runs(job: Job, old: Record) -> Any:
    """The count travels with a job that has a limit. Otherwise it is this home's own."""
    if job.limit:
        return job.runs
    repeat = old.get("repeat")
    return repeat.get("completed", 0) if isinstance(repeat, dict) else 0


def _state_after_switch(job: Job, context: Context) -> Record:
    if job.enabled:
        return {"state": "scheduled", "paused_at": None, "paused_reason": None}
    if job.finished:
        return {"state": "completed", "paused_at": None, "paused_reason": None}
    return {"state": "paused", "paused_at": context.now or None, "paused_reason": None}


def _pause_reason(job: Job) -> str | None:
    if job.marker is None:
        return None
    if job.marker.copy_of:
        return f"{OUR_NAME}: a copy of {job.marker.copy_of}'s job"
    return f"{OUR_NAME}: a copy with no owner"
