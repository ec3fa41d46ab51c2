"""Checks of what syncs, made on the plan that the next sync would carry out."""

import shlex
from collections.abc import Iterator

from replicator.catalog import CONFIG, profile_of
from replicator.doctor.finding import Finding, Grade
from replicator.live.account import in_words, unsaved_in
from replicator.live.model import Document
from replicator.live.needs import missing_of, skill_names
from replicator.plan.model import Given, Plan
from replicator.settings.schema import Settings
from replicator.strategies.cron.handover import placement
from replicator.strategies.cron.strategy import CronStrategy, needs
from replicator.strategies.model import Standing
from replicator.system.hints import command

_SHOWN = 8


def check_units(given: Given, plan: Plan) -> Iterator[Finding]:
    for standing, what, shown_by in (
        (Standing.CONFLICT, "in conflict", "conflicts"),
        (Standing.HELD, "held", "status"),
    ):
        if notes := [note for note in plan.notes if note.standing is standing]:
            details = [f"{note.address}: {note.reason}" for note in notes[:_SHOWN]]
            yield Finding("units", Grade.PROBLEM, f"{len(notes):,} {what}", f"see {command(shown_by)}", details)
    if not any(note.standing.needs_person for note in plan.notes):
        yield Finding("units", Grade.OK, "no conflict, and nothing is held")


def check_jobs(given: Given, plan: Plan) -> Iterator[Finding]:
    files = [file for file in given.scan.documents.values() if isinstance(file.place.artifact.document, CronStrategy)]
    findings = [finding for file in files for finding in _incomplete_jobs(given, file)]
    yield from findings or [Finding("jobs", Grade.OK, "none names a missing skill or script")]


def check_unsaved(given: Given, settings: Settings) -> Iterator[Finding]:
    """Every home in use has chat history that stays out, so this is told and is no warning."""
    unsaved = unsaved_in(given.scan, given.catalog, settings)
    message = "a rebuild would not bring these back:" if unsaved else "a rebuild would bring back the whole home"
    data = {"not_saved": [item.data() for item in unsaved]}
    yield Finding("unsaved", Grade.OK, message, details=in_words(unsaved), data=data)


def _incomplete_jobs(given: Given, file: Document) -> Iterator[Finding]:
    profile, root = file.place.profile, given.scan.root
    wanted = {unit: needs(value) for unit, value in file.units.items()}
    skills: set[str] = set()
    if any(job.skills for job in wanted.values()):  # Listing them reads every skill, so it is done only if needed.
        skills = skill_names(root, profile, given.scan.units(profile + CONFIG))
    for unit, value in file.units.items():
        if missing := missing_of(wanted[unit], skills, root, profile):
            name, grade = profile + file.place.label(unit, value), Grade.PROBLEM
            if not placement(value).enabled:
                name, grade = f"{name} (disabled here)", Grade.WARNING
            fix = f"sync or install what it lacks, or: {_hermes(profile)} cron edit {shlex.quote(unit)}"
            yield Finding("jobs", grade, f"{name} lacks the {' and the '.join(missing)}", fix)


def _hermes(path: str) -> str:
    """The command that runs Hermes in the profile of this path."""
    profile = profile_of(path)
    return f"hermes -p {profile.split('/')[1]}" if profile else "hermes"
