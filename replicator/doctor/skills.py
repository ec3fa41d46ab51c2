"""Checks that Hermes can load each skill by its name, and that those which the agent makes are saved."""

import shlex
from collections.abc import Iterator

from replicator.catalog import CREATE_DIR
from replicator.doctor.finding import Finding, Grade
from replicator.live.skill_search import skills_found
from replicator.plan.model import Given
from replicator.strategies.skills.names import MANIFEST


def check_skills(given: Given) -> Iterator[Finding]:
    findings = [finding for profile in given.scan.profiles for finding in _namesakes(given, profile)]
    findings += [_unsaved(given, profile, folder) for profile, folder in given.scan.unsaved_skills.items()]
    yield from findings or [Finding("skills", Grade.OK, "each has a name of its own")]


def _unsaved(given: Given, profile: str, folder: str) -> Finding:
    link = f"{profile}skills/created"
    linking = shlex.join(["ln", "-s", folder, f"{given.scan.root}/{link}"])
    message = f"the agent makes its skills in {folder} ({CREATE_DIR}), and they are not saved"
    return Finding("skills", Grade.WARNING, message, f"list {link} in the setting follow_links, and run: {linking}")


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
