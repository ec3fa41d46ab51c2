"""Checks of what syncs, made on the plan that the next sync would carry out."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from replicator.catalog import profile_of
from replicator.doctor.finding import Finding, Grade
from replicator.doctor.installed import skill_names
from replicator.live.model import Document
from replicator.plan.model import Given, Plan
from replicator.strategies.cron.handover import placement
from replicator.strategies.cron.strategy import needs
from replicator.strategies.model import Standing
from replicator.strategies.registry import strategy_named
from replicator.strategies.text.paths import to_live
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


def check_memory(given: Given, plan: Plan) -> Iterator[Finding]:
    for path, (used, limit) in plan.memory.items():
        key = "user_char_limit" if path.endswith("USER.md") else "memory_char_limit"
        fix = f"shorten entries, or raise the limit: {_hermes(path)} config set memory.{key} N"
        waiting = [note for note in plan.notes if note.path == path and note.standing is Standing.WAITING]
        usage = f"{path}: {used:,} of {limit:,} characters"
        if used > limit:
            yield Finding("memory", Grade.PROBLEM, f"{usage}, so Hermes can add nothing", fix)
        elif waiting:
            yield Finding("memory", Grade.WARNING, f"{usage}, {len(waiting):,} waiting", fix, [waiting[-1].reason])
        elif used:
            yield Finding("memory", Grade.OK, usage)
    if not any(used for used, _ in plan.memory.values()):
        yield Finding("memory", Grade.OK, "no entries yet")


def check_jobs(given: Given, plan: Plan) -> Iterator[Finding]:
    files = [file for file in given.scan.documents.values() if file.place.artifact.strategy == "cron"]
    findings = [finding for file in files for finding in _lacking(given, file)]
    yield from findings or [Finding("jobs", Grade.OK, "none names a missing skill or script")]


def _lacking(given: Given, file: Document) -> Iterator[Finding]:
    profile, root = file.place.profile, given.scan.root
    folder, config = Path(root, profile), given.scan.documents.get(f"{profile}config.yaml")
    wanted = {unit: needs(value) for unit, value in file.units.items()}
    known = skill_names(folder, config.live if config else None) if any(w.skills for w in wanted.values()) else set()
    for unit, (skills, script) in wanted.items():
        # A name with a colon is a plugin's skill, which only a running Hermes can look up.
        names = (to_live(name, root) for name in skills if ":" not in name)
        missing = [f"skill {name}" for name in names if not {name, name.strip("/")} & known]
        if script and not (folder / "scripts" / os.path.expanduser(to_live(script, root))).is_file():
            missing.append(f"script {to_live(script, root)}")
        if missing:
            fires = placement(file.units[unit]).enabled
            label = strategy_named("cron").label(unit, file.units[unit])
            message = f"{profile}{label}{'' if fires else ' (disabled here)'} lacks the {' and the '.join(missing)}"
            fix = f"sync or install what it lacks, or: {_hermes(profile)} cron edit {shlex.quote(unit)}"
            yield Finding("jobs", Grade.PROBLEM if fires else Grade.WARNING, message, fix)


def _hermes(path: str) -> str:
    profile = profile_of(path)
    return f"hermes -p {profile.split('/')[1]}" if profile else "hermes"
