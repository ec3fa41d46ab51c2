"""Notices of what a home lacks although every file has synced: what its jobs need, and skills that do not travel."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from replicator.catalog import CREATE_DIR, profile_of
from replicator.plan.model import Change, Given, Plan
from replicator.plan.notes import Note
from replicator.plan.versions import Versions
from replicator.strategies.blobs import enclosing
from replicator.strategies.model import WHOLE, Cause, Mode, Standing


def lost_needs(given: Given, plan: Plan) -> Iterator[Note]:
    """A notice for each unit, such as a job that fires here, from which the run takes a skill or a script."""
    incoming = [change for change in plan.changes if change.direction == "in"]
    removed = _names(plan, (change for change in incoming if change.action == "remove"))
    if not removed:
        return
    # What was only moved answers to the same name as before.
    gone = removed - _names(plan, (change for change in incoming if change.action == "add"))
    after = {(change.path, change.unit): change.new for change in incoming}
    for path, document in given.scan.documents.items():
        place = document.place
        for unit in dict.fromkeys((*document.units, *(unit for changed, unit in after if changed == path))):
            value = after.get((path, unit), document.units.get(unit))
            needed = place.artifact.document.needs_here(value) if value else ()
            if lost := [f"{tree}/{name}" for tree, name in needed if (place.profile + tree, name) in gone]:
                reason = f"it needs {' and '.join(lost)}, which this run takes away"
                yield Note(path, unit, place.label(unit, value), Standing.AGREED, reason, cause=Cause.REMOVED_HERE)


def _names(plan: Plan, changes: Iterable[Change]) -> set[tuple[str, str]]:
    """The tree of each changed file, with each name by which it is asked for there."""
    names = set()
    for change in changes:
        tree, entry = change.place, change.old or change.new
        if tree.artifact.is_tree and entry:
            inside = change.path.removeprefix(f"{tree.path}/")
            top = tree.profile + (tree.artifact.part_of or tree.artifact.path)
            names |= {(top, name) for name in tree.artifact.tree.names(inside, entry, plan.contents)}
    return names


class HubSkill(NamedTuple):
    identifier: str
    """What `hermes skills install` takes."""
    instances: list[str]
    """Those that have it."""


def hub_skills_elsewhere(given: Given) -> dict[str, HubSkill]:
    """Those that other instances have and this home lacks, by skills folder and name. Their files do not travel."""
    versions, found = Versions(given), dict[str, HubSkill]()
    for instance in versions.others:
        record = versions.records[instance]
        for folder, installed in record.hub_skills.items():
            for name, identifier in installed.items():
                if not record.retired and _lacks(given, folder, name):
                    found.setdefault(f"{folder}/{name}", HubSkill(identifier, [])).instances.append(instance)
    return found


def new_hub_skills(given: Given) -> Iterator[Note]:
    """A notice for each that no run has told of. Its unit is the identifier."""
    is_whole_run = given.snapshots_due and not given.request.only
    if not (is_whole_run and given.mode in (Mode.SYNC, Mode.PULL)):
        return
    for path, skill in hub_skills_elsewhere(given).items():
        if path not in given.circumstances.told:
            reason = f"a hub skill that is installed on {', '.join(skill.instances)}, and not here"
            yield Note(path, skill.identifier, path, Standing.AGREED, reason, cause=Cause.HUB_SKILL)


def unsaved_skills(given: Given) -> Iterator[Note]:
    """A notice for each folder of the agent's skills that cannot sync, and that no run has told of."""
    if not (given.snapshots_due and given.request.is_whole_sync):
        return
    for folder in given.scan.unsaved_skills.values():
        if folder not in given.circumstances.told:
            reason = f"the agent makes its skills there ({CREATE_DIR}), and they are not saved"
            yield Note(folder, WHOLE, folder, Standing.AGREED, reason, cause=Cause.UNSAVED_SKILLS)


def _lacks(given: Given, folder: str, name: str) -> bool:
    scan, profile = given.scan, profile_of(f"{folder}/")
    place = given.catalog.place(f"{folder}/{name}/")
    is_looked_at = profile in scan.profiles and not enclosing(f"{folder}/{name}", {*scan.ignored, *scan.held})
    if place is None or not is_looked_at or name in scan.hub_skills.get(profile, {}):
        return False
    # One that was edited travels like any skill, and is in no record of the hub's here.
    ending = "/" + place.artifact.tree.manifest_in(name)
    return not any(path.startswith(folder) and path.endswith(ending) for path in (*scan.files, *given.view.files))
