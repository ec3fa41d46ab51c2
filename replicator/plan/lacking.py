"""Notices of what a home lacks although every file has synced: what its jobs need, and skills that do not travel."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from replicator.catalog import CREATE_DIR, Place, profile_of
from replicator.plan.model import Change, Given, Plan
from replicator.plan.notes import Note
from replicator.plan.versions import Versions
from replicator.strategies.blobs import enclosing
from replicator.strategies.model import WHOLE, Cause, Mode, Standing

_Name = tuple[str, str]
"""A tree, and a name by which something is asked for there."""


def lost_needs(given: Given, plan: Plan) -> Iterator[Note]:
    """A notice for each unit, such as a job that fires here, from which the run takes a skill or a script."""
    incoming = [change for change in plan.changes if change.direction == "in"]
    if not (gone := _names_taken_away(given, plan, incoming)):
        return
    # An undo cannot be taken back by another, which would go further back.
    cause = Cause.OTHER if given.request.undoing else Cause.REMOVED_HERE
    after = {(change.path, change.unit): change.new for change in incoming}
    for path, document in given.scan.documents.items():
        place = document.place
        for unit in dict.fromkeys((*document.units, *(unit for changed, unit in after if changed == path))):
            value = after.get((path, unit), document.units.get(unit))
            needed = place.artifact.document.needs_here(value) if value else ()
            keys = ((place.profile + tree, name) for tree, name in needed)
            if lost := [gone[key].removeprefix(place.profile) for key in keys if key in gone]:
                reason = f"it needs {' and '.join(lost)}, which this run takes away"
                yield Note(path, unit, place.label(unit, value), Standing.AGREED, reason, cause=cause)


def _names_taken_away(given: Given, plan: Plan, incoming: list[Change]) -> dict[_Name, str]:
    """Each with what is missing: itself, or some of the names that it stands for."""
    changes = [change for change in incoming if change.place.artifact.is_tree]
    if not (before := _names(plan, ((change.place, change.path, change.old) for change in changes))):
        return {}
    # What was only moved or edited answers to the same name as before.
    gone = before - _names(plan, ((change.place, change.path, change.new) for change in changes))
    if not gone:
        return {}
    found = {(top, name): f"{top}/{name}" for top, name in gone}
    for path, entry in (given.scan.files | {change.path: change.new for change in changes}).items():
        place = given.catalog.place(path)
        if not (place and entry and place.artifact.part_of):
            continue
        top, members = _top(place), place.artifact.tree.members(_inside(place, path), entry, plan.contents)
        if missing := sorted(name for name in members if (top, name) in gone):
            for _, name in _names(plan, [(place, path, entry)]):
                found[top, name] = f"{top}/{', '.join(missing)} (in {name})"
    return found


def _names(plan: Plan, files: Iterable[tuple[Place, str, str | None]]) -> set[_Name]:
    names = set()
    for place, path, entry in files:
        if entry:
            asked_for_as = place.artifact.tree.names(_inside(place, path), entry, plan.contents)
            names |= {(_top(place), name) for name in asked_for_as}
    return names


def _top(place: Place) -> str:
    return place.profile + (place.artifact.part_of or place.artifact.path)


def _inside(place: Place, path: str) -> str:
    return path.removeprefix(f"{place.path}/")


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
