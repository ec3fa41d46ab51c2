"""Makes the plan of one run from a scan, a view and the base. It reads blobs by id and changes nothing."""

from collections.abc import Mapping
from typing import TypeVar

from replicator.catalog import profile_of
from replicator.plan.documents import plan_documents
from replicator.plan.model import Given, Plan
from replicator.plan.notes import WIPE, Note
from replicator.plan.state import WHOLE, Advance, State
from replicator.plan.trees import plan_trees
from replicator.repo.view import MARKER, RECORD, Record, encoded, folder_of
from replicator.strategies.blobs import PLAIN, enclosing
from replicator.strategies.model import Mode, Standing

V = TypeVar("V")


def make_plan(given: Given, local_files: Mapping[str, bytes] = {}) -> Plan:
    """`local_files` are our own files, to be saved in this instance's folder so that a restore finds them."""
    plan = Plan(Advance.none())
    given = _holding_deleted_profiles(given)
    scan = given.scan
    plan.notes += (
        Note(path, WHOLE, path, Standing.HELD, reason)
        for path, reason in scan.held.items()
        if given.request.touches(path)
    )
    plan_trees(given, plan)
    stored = (path for path in (*given.view.files, *given.saved) if path.startswith("profiles/"))
    for profile in sorted({*scan.profiles, *map(profile_of, stored)}):
        selected = not profile or given.catalog.selects_profile(profile.split("/")[1])
        if selected and not enclosing(profile.rstrip("/"), scan.ignored):
            plan_documents(given, plan, profile)
    if given.mode.sends:
        files = {folder_of(given.name) + path: data for path, data in local_files.items()}
        files[folder_of(given.name) + RECORD] = encoded(_record(given, plan))
        files |= _marker(given, plan)
        entries = {path: f"{PLAIN} {given.contents.add(data)}" for path, data in files.items()}
        plan.commit |= {path: entry for path, entry in entries.items() if given.view.files.get(path) != entry}
    return plan


def _holding_deleted_profiles(given: Given) -> Given:
    """A profile whose folder is gone neither comes back nor goes from the fleet until a person says which."""
    if given.request.allow_deletes or given.mode is Mode.RESTORE:
        return given
    known = {profile_of(path) for path in (*given.state.files, *given.state.units) if path.startswith("profiles/")}
    gone = [profile.rstrip("/") for profile in known.difference(given.scan.profiles)]
    held = {
        folder: WIPE
        for folder in gone
        if given.catalog.selects_profile(folder.split("/")[1])
        and not enclosing(folder, {*given.scan.held, *given.scan.ignored})
        and any(path.startswith(f"{folder}/") for path in given.view.files)
        and not any(path.startswith(f"{folder}/") for path, _ in given.request.choices)
    }
    return given._replace(scan=given.scan.but(held=given.scan.held | held)) if held else given


def _record(given: Given, plan: Plan) -> Record:
    after = State(standings=dict(given.state.standings))
    after.advance(Advance.joined([plan.pushed, *(write.advance for write in plan.writes)])._replace(files={}, units={}))
    differs = {
        path: {unit: standing for unit, standing in units.items() if standing != Standing.HELD}
        for path, units in after.standings.items()
    }
    for path, units in plan.unfitting.items():
        differs[path] = dict.fromkeys(units, Standing.WAITING.value) | differs.get(path, {})
    old = given.record or Record()
    documents = (item for item in given.scan.documents.items() if not item[1].broken)
    secrets = old.secrets | {path: sorted(document.secrets) for path, document in documents}
    hub_skills = old.hub_skills | {f"{profile}skills": skills for profile, skills in given.scan.hub_skills.items()}
    return Record(given.home_id, False, _filled(differs), _filled(secrets), _filled(hub_skills))


def _marker(given: Given, plan: Plan) -> dict[str, bytes]:
    """A config key that a person shares must reach the other homes, even if it is own by default."""
    marker = given.view.marker
    shared = {path: list(units) for path, units in marker.shared.items()}
    for change in plan.changes:
        chosen = change.direction == "out" and given.choice(change.path, change.unit)
        if (
            chosen
            and change.place.artifact.strategy == "config"
            and change.unit not in shared.setdefault(change.path, [])
        ):
            shared[change.path].append(change.unit)
    left_out = {path: entry for path, entry in marker.left_out.items() if path not in plan.commit}
    wanted = marker.but(shared=shared, left_out=left_out, repo=marker.repo or given.home_id)
    return {MARKER: encoded(wanted)} if wanted != marker else {}


def _filled(table: dict[str, V]) -> dict[str, V]:
    return {path: value for path, value in table.items() if value}
