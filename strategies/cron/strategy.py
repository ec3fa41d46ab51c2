"""Cron jobs: every home has each job, and one home fires it unless a person chose otherwise.

A unit is a job's id. `job` has a job's value, `file` the format of jobs.json, `rules` the merge, `handover` the move of
a job to another machine, and `choices` a person's choice and a restore. `fields`, `sightings` and `leftovers` keep run
state out.
"""

import json
import posixpath
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from ..interface import Strategy
from ..model import Choice, Context, RunState, Sighting, Units, Unreadable
from ..sides import Projection, Sides, Verdict
from ..text.decoding import decode
from ..text.loading import load_json
from ..text.paths import HOME_TOKEN
from ..text.secrets import mask_cut
from . import leftovers, rollback
from .case import JobCase
from .choices import restored, restored_as_saved, taken
from .file import live_file, live_sightings, live_units, stored_file, stored_units
from .job import Job, encodable, malformed
from .rules import decide
from .sightings import found_run_state


class Needs(NamedTuple):
    """What a home must have for a job to run there. Scripts are relative to `scripts/`."""

    skills: tuple[str, ...]
    script: str | None
    monitor_script: str | None = None
    interpreter: str | None = None
    """The path of the Python that runs the scripts, which no sync brings."""
    workdir: str | None = None

    @property
    def scripts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (self.script, self.monitor_script))))


def needs(value: str) -> Needs:
    job = Job.read(value)
    paths = (str(job.definition.get(field) or "").strip() for field in Needs._fields[1:])
    return Needs(job.skills, *(path or None for path in paths))


class CronStrategy(Strategy):
    noun = ("job", "jobs")
    repo_knows_more = True  # Only the repo's version says who owns the job.
    titled_in_diff = True
    needs_defaults = True
    sharing_notice = "Other machines keep their version of a job until they take remote."

    def project(self, live: bytes, context: Context) -> Projection:
        return Projection(live_units(live, context))

    def embed(self, units: Units, live: bytes | None, context: Context) -> bytes:
        return live_file(units, live, context)

    def parse(self, stored: bytes, context: Context) -> Units:
        return dict(stored_units(stored, context))

    def render(self, units: Units, stored: bytes | None, context: Context) -> bytes:
        return stored_file(units)

    def sightings(self, live: bytes, context: Context) -> dict[str, Sighting]:
        return dict(live_sightings(live, context))

    def run_state(
        self, now: Mapping[str, Sighting], before: Mapping[str, Sighting], synced: Units, context: Context
    ) -> RunState:
        return found_run_state(now, before, synced, context)

    def merge(self, sides: Sides, context: Context) -> list[Verdict]:
        cases = (leftovers.with_copy_cleaned(_case(unit, sides, context)) for unit in sides.names())
        return [leftovers.with_repo_cleaned(decide(case), case) for case in cases]

    def take(self, unit: str, choice: Choice, sides: Sides, context: Context) -> Verdict:
        case = _case(unit, sides, context)
        wanted = None if choice.value is None else leftovers.for_home(Job.read(choice.value), case)
        return taken(case, wanted, choice.share)

    def restore(self, sides: Sides, context: Context) -> list[Verdict]:
        verdicts = []
        for unit in {**sides.remote, **sides.saved, **sides.before}:
            case = _case(unit, sides, context)
            if case.before is not None and case.before.saved:
                saved = leftovers.for_home(Job.read(sides.saved[unit]), case) if unit in sides.saved else None
                verdicts.append(restored_as_saved(case, saved, case.before))
            elif case.remote is not None:
                verdicts.append(restored(case, case.remote))
        return verdicts

    def exported(self, units: Units, context: Context) -> Units:
        """As they would arrive in a home with no name: copies, which fire only once a person resumes them."""
        arrived = self.merge(Sides({}, {}, units), context._replace(instance=""))
        return {verdict.unit: verdict.home for verdict in arrived if verdict.home}

    def restore_may_spare(self, local: str, restored: str) -> bool:
        """A job is not spared if that would keep it firing where the repo says that it does not."""
        return Job.read(restored).enabled or not Job.read(local).enabled

    def overrules_undo(self, remote: str) -> bool:
        """A move waits for the owner, so it would never end if the owner's undo could keep it out."""
        return bool(Job.read(remote).moving_to)

    def while_undone(self, local: str, merged: str | None) -> str:
        """A merge that would only switch the job off still does, so that no undo lets it fire in two places."""
        if merged is None:
            return local
        before, after = Job.read(local), Job.read(merged)
        switched_off = before.enabled and not after.enabled and before.definition == after.definition
        return before._replace(enabled=False).value if switched_off else local

    def while_stepped_back(self, local: str, remote: str | None, context: Context) -> str:
        """An old jobs.json does not make a job fire that the fleet has removed, or given to another machine."""
        job, shared = Job.read(local), Job.read(remote) if remote else None
        belongs_here = shared is not None and (shared.everywhere or shared.owner in ("", context.instance))
        return job._replace(enabled=False).value if job.enabled and not belongs_here else local

    def undo_warning(self, label: str, old: str, new: str | None) -> str:
        still_fires = new is not None and Job.read(new).enabled
        return f"The job {label} no longer fires here." if Job.read(old).enabled and not still_fires else ""

    def without_edit(self, unit: str, old: str, edited: str, now: str, context: Context) -> str | None:
        job = rollback.without_edit(Job.read(old), Job.read(edited), Job.read(now))
        return job.value if job else None

    def returning(self, old: str, last: str) -> tuple[str, str]:
        job, notice = rollback.returning(Job.read(old), Job.read(last))
        return job.value, notice

    def same_content(self, one: str, other: str) -> bool:
        return Job.read(one).same_as(Job.read(other))

    def needs_here(self, value: str) -> Collection[tuple[str, str]]:
        if not Job.read(value).enabled:
            return ()
        wanted = needs(value)
        needed = [("skills", name.removeprefix(f"{HOME_TOKEN}/skills/").strip("/")) for name in wanted.skills]
        for script in wanted.scripts:
            needed.append(("scripts", posixpath.normpath(script.removeprefix(f"{HOME_TOKEN}/scripts/"))))
        return needed

    def ends_by_itself(self, value: str) -> bool:
        return Job.read(value).limit > 0

    def same_version(self, one: str, other: str) -> bool:
        first, second = Job.read(one), Job.read(other)
        return first.same_as(second) and first.enabled == second.enabled

    def shows_choice(self, chosen: str | None, value: str | None) -> bool:
        """A job has one shape in the repo, one with its owner and one as a copy, so the values cannot be compared."""
        return True

    def draft_name(self, name: str) -> str:
        return "job.json"

    def draft(self, unit: str, value: str) -> str:
        return json.dumps(Job.read(value).definition, indent=2, ensure_ascii=False) + "\n"

    def from_draft(self, unit: str, written: bytes, old: str | None, context: Context) -> str:
        """A person edits the definition. The job's id, its switch and its owner stay as they are."""
        if old is None:
            return super().from_draft(unit, written, old, context)
        record = load_json(decode(written))
        if not isinstance(record, dict):
            raise Unreadable("a job is a JSON object")
        job = Job.read(old)._replace(definition={**Job.from_record(record).definition, "id": unit})
        if malformed(job):
            raise Unreadable("its schedule and repeat must be JSON objects")
        return job.value

    def fields(self, unit: str, value: str) -> Mapping[str, Any]:
        return dict(json.loads(value))

    def label(self, unit: str, value: str) -> str:
        # Hermes names a job by the start of its prompt.
        return encodable(" ".join(mask_cut(str(json.loads(value).get("name") or "")).split())) or unit

    def readable(self, value: str) -> str:
        """One `field: text` line for each value, without JSON's escapes, which would hide a secret from a scan."""
        return encodable("\n".join(_lines("", json.loads(value)))) + "\n"


def _case(unit: str, sides: Sides, context: Context) -> JobCase:
    return leftovers.set_aside(JobCase.of(unit, sides, context))


def _lines(path: str, data: Any) -> Iterator[str]:
    if isinstance(data, dict) and data:
        for key, item in data.items():
            yield from _lines(f"{path}.{key}" if path else key, item)
    elif isinstance(data, list) and data:
        for item in data:
            yield from _lines(path, item)
    elif data is not None:
        yield f"{path}: {data if isinstance(data, str) else json.dumps(data)}"
