"""Checks that Hermes can load each skill by its name."""

from collections.abc import Iterator

from replicator.doctor.finding import Finding, Grade
from replicator.live.skill_search import skills_found
from replicator.plan.model import Given
from replicator.strategies.skills.names import MANIFEST


def check_skills(given: Given) -> Iterator[Finding]:
    findings = [finding for profile in given.scan.profiles for finding in _namesakes(given, profile)]
    yield from findings or [Finding("skills", Grade.OK, "each has a name of its own")]


def _namesakes(given: Given, profile: str) -> Iterator[Finding]:
    claimants: dict[str, list[str]] = {}
    for path, names in skills_found(given.scan, profile).items():
        for name in names:
            claimants.setdefault(name, []).append(path)
    for name, paths in sorted(claimants.items()):
        folders = [path.removesuffix(f"/{MANIFEST}") for path in paths]
        if len(paths) > 1 and folders != paths:
            message = f"{len(paths):,} skills are called {name}, so Hermes loads none of them by that name"
            fix = f"remove all but one, or give each another folder name and another name in its {MANIFEST}"
            yield Finding("skills", Grade.WARNING, message, fix, folders)
