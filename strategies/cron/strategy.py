"""Cron jobs: every home has each job, and one home fires it unless a person chose otherwise.

A unit is a job's id. `cron_job` has the values, `cron_rules` the merge, and `cron_choices` take and restore.
"""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..model import Choice, Context, Projection, Sides, Strategy, Units, Verdict
from . import file as cron_file
from .choices import restored, restored_as_saved, taken
from .job import Job, Placement, encodable
from .rules import Case, decide

__all__ = [
    "CronStrategy",
    "Needs",
    "Placement",
    "disarmed",
    "disarms",
    "everywhere",
    "handed_over",
    "moved",
    "needs",
    "placement",
    "to_data",
]


class Needs(NamedTuple):
    """What a home must have for a job to run there. The script is relative to `scripts/`."""

    skills: tuple[str, ...]
    script: str | None


def to_data(value: str) -> Any:
    """The job as plain data, for a structural diff."""
    return json.loads(value)


def disarms(local: str | None, home: str | None) -> bool:
    """Whether going from `local` to `home` stops the job from firing and leaves its definition alone."""
    if local is None or home is None:
        return False
    before, after = Job.read(local), Job.read(home)
    return before.enabled and not after.enabled and before.definition == after.definition


def disarmed(value: str) -> str:
    """The same job, disabled."""
    return Job.read(value)._replace(enabled=False).value


def placement(value: str) -> Placement:
    job = Job.read(value)
    return Placement(job.owner, job.everywhere, job.moving_to, job.enabled)


def moved(value: str, to: str) -> str:
    """Ask the owner to hand the job to another instance. Naming the owner calls a move off."""
    job = Job.read(value)
    if job.owner in ("", to):
        return handed_over(value, to)
    return job._replace(moving_to=to).value


def handed_over(value: str, to: str) -> str:
    """Change the owner at once. Safe only when the old owner no longer runs."""
    return Job.read(value)._replace(owner=to, moving_to="", marker=None).value


def everywhere(value: str, on: bool) -> str:
    return Job.read(value)._replace(everywhere=on, marker=None).value


def needs(value: str) -> Needs:
    job = Job.read(value)
    return Needs(job.skills, str(job.definition.get("script") or "").strip() or None)


class CronStrategy(Strategy):
    noun = ("job", "jobs")

    to_data = staticmethod(to_data)
    disarms = staticmethod(disarms)
    disarmed = staticmethod(disarmed)

    def project(self, live: bytes, context: Context) -> Projection:
        return Projection(cron_file.live_units(live, context))

    def embed(self, units: Units, live: bytes | None, context: Context) -> bytes:
        return cron_file.live_file(units, live, context)

    def parse(self, stored: bytes, context: Context) -> Units:
        return cron_file.stored_units(stored, context)

    def render(self, units: Units, stored: bytes | None, context: Context) -> bytes:
        return cron_file.stored_file(units)

    def merge(self, sides: Sides, context: Context) -> list[Verdict]:
        return [decide(Case.of(unit, sides, context)) for unit in sides.names()]

    def take(self, unit: str, choice: Choice, sides: Sides, context: Context) -> Verdict:
        wanted = None if choice.value is None else Job.read(choice.value)
        return taken(Case.of(unit, sides, context), wanted, choice.share)

    def restore(self, sides: Sides, context: Context) -> list[Verdict]:
        verdicts = []
        for unit in {**sides.remote, **sides.saved, **sides.before}:
            case = Case.of(unit, sides, context)
            if case.before is not None and case.before.saved:
                saved = Job.read(sides.saved[unit]) if unit in sides.saved else None
                verdicts.append(restored_as_saved(case, saved, case.before))
            elif case.remote is not None:
                verdicts.append(restored(case, case.remote))
        return verdicts

    def label(self, unit: str, value: str) -> str:
        return encodable(" ".join(str(to_data(value).get("name") or "").split())) or unit

    def readable(self, value: str) -> str:
        """One `field: text` line for each value, without JSON's escapes, which would hide a secret from a scan."""
        return encodable("\n".join(_lines("", to_data(value)))) + "\n"


def _lines(path: str, data: Any) -> Iterator[str]:
    if isinstance(data, dict) and data:
        for key, item in data.items():
            yield from _lines(f"{path}.{key}" if path else key, item)
    elif isinstance(data, list) and data:
        for item in data:
            yield from _lines(path, item)
    elif data is not None:
        yield f"{path}: {data if isinstance(data, str) else json.dumps(data)}"
