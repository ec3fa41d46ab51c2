"""Makes the plan of one run from a scan, a view and the base. The same values always give the same plan."""

from dataclasses import replace
from typing import TypeVar

from replicator.catalog import profile_of
from replicator.plan.damage import is_sent_on_purpose
from replicator.plan.deleted_profiles import holds_of_deleted_profiles, with_deleted_profiles_held
from replicator.plan.documents import plan_documents
from replicator.plan.edited_holds import edited_while_held
from replicator.plan.evidence import keep_evidence
from replicator.plan.foreign_paths import foreign_paths, root_to_record
from replicator.plan.lacking import lost_needs, new_hub_skills, unsaved_skills
from replicator.plan.large_removals import large_removals
from replicator.plan.links import spared_by_links, with_links_removed
from replicator.plan.model import Change, Given, Plan, PlanContents
from replicator.plan.notes import held_whole
from replicator.plan.owed import newly_owed
from replicator.plan.seeming_own import seeming_own
from replicator.plan.state import Advance
from replicator.plan.step_back import stepped_back
from replicator.plan.stock import reset_notices, sent_as_stock
from replicator.plan.trees import plan_trees
from replicator.plan.unsaved import held_after
from replicator.plan.unseeded import opted_out, stock_writes, unseeded_skills
from replicator.plan.versions import Versions
from replicator.repo.choices import UNEDITED, choices_file, choices_left_for
from replicator.repo.judge import judge_text
from replicator.repo.records import MARKER, RECORD, Marker, Record, encoded
from replicator.strategies.blobs import enclosing, entry_of, mark_of
from replicator.strategies.model import Choice, Key, Mode, Standing
from replicator.strategies.text.secrets import mask

V = TypeVar("V")


def make_plan(given: Given) -> Plan:
    given = with_deleted_profiles_held(_with_choices_from_elsewhere(given))
    plan = _plan(given)
    spared = spared_by_links(given, plan)
    if any(spared):
        given = replace(given, spared=spared)
        plan = _plan(given)
    plan.writes = with_links_removed(given, plan.writes)
    return plan


def _plan(given: Given) -> Plan:
    plan = Plan(PlanContents(given.read_blob))
    for data in given.request.contents:
        plan.contents.add(data)
    plan.notes += [held_whole(path, why) for path, why in given.scan.held.items() if given.request.touches(path)]
    plan.pushed.standings.update(holds_of_deleted_profiles(given))
    old_values = stepped_back(given)
    gone_back = {**edited_while_held(given), **old_values}
    plan.owed = {**given.circumstances.owed, **newly_owed(given, old_values)}
    given = replace(given, circumstances=given.circumstances._replace(owed=plan.owed)) if plan.owed else given
    plan_trees(given, plan, gone_back)
    for profile in _profiles(given):
        plan_documents(given, plan, profile, gone_back)
    keep_evidence(given, plan)
    plan.notes += [*large_removals(given, plan.changes), *lost_needs(given, plan), *new_hub_skills(given)]
    plan.notes += seeming_own(given)
    plan.notes += [*foreign_paths(given, plan), *unsaved_skills(given)]
    plan.stock_writes += stock_writes(given)
    if given.mode.sends:
        plan.notes += reset_notices(given, plan)
        plan.commit_files(given.view, _our_files(given, plan))
    return plan


def _profiles(given: Given) -> list[str]:
    """The root, and every profile that this home or the repo has and this home syncs."""
    stored = (path for path in (*given.view.in_profiles, *given.saved) if path.startswith("profiles/"))
    known = sorted({*given.scan.profiles, *map(profile_of, stored)})
    covered = filter(given.catalog.covers_profile, known)
    return [profile for profile in covered if not enclosing(profile.rstrip("/"), given.scan.ignored)]


def _with_choices_from_elsewhere(given: Given) -> Given:
    if not (_follows_choices(given) and (choices := choices_from_elsewhere(given))):
        return given
    return replace(given, request=given.request._replace(choices={**choices, **given.request.choices}))


def choices_from_elsewhere(given: Given) -> dict[Key, Choice]:
    """What a person chose on another machine, wherever this home still has the very side that they saw."""
    versions, choices = Versions(given), {}
    for key, mark in choices_left_for(given.view, given.name).items():
        if given.request.selects(*key) and _gives_way(versions, key, mark):
            choices[key] = Choice(versions.shared(key), share=False)
    return choices


def _gives_way(versions: Versions, key: Key, mark: str) -> bool:
    (path, unit), state, local = key, versions.given.state, versions.local(key)
    standing = state.before(path).get(unit)
    if mark != UNEDITED:
        return standing is Standing.CONFLICT and mark_of(local) == mark
    base, strategy = state.units.get(path, {}).get(unit), versions.strategy(path)
    if not (strategy and base and local and versions.shared(key)):
        return False
    # A run that did not follow the choice has found the rollback as drift.
    return standing in (None, Standing.DRIFT) and strategy.same_version(base, local)


def _follows_choices(given: Given) -> bool:
    holds_its_name = bool(given.context.instance)
    return holds_its_name and given.mode in (Mode.SYNC, Mode.PULL) and not given.request.only


def _our_files(given: Given, plan: Plan) -> dict[str, bytes | None]:
    """The files in the repo that are about the fleet and this instance, rather than Hermes' own."""
    files: dict[str, bytes | None] = {given.folder + RECORD: encoded(_record(given, plan))}
    if not given.request.only:
        for path, data in given.setup.items():
            is_saved = given.saved.get(path) == entry_of(data)
            if not (is_saved or judge_text(data, given.context.allowed)):
                files[given.folder + path] = data
    if (marker := _marker(given, plan)) != given.view.marker:
        files[MARKER] = encoded(marker)
    if _has_spent_choices(given):
        files[choices_file(given.name)] = None
    return files


def _has_spent_choices(given: Given) -> bool:
    """Choices from elsewhere are removed once a two-way run has looked at everything that they can name."""
    if not _follows_choices(given) or given.kept != given.own:
        return False
    places = (given.catalog.place(path) for path, _ in choices_left_for(given.view, given.name))
    return all(given.wants(place) for place in places if place)


def _record(given: Given, plan: Plan) -> Record:
    """The instance as it will be after the run. What this run did not scan stays as the last record has it."""
    old, scan = given.record or Record(), given.scan
    # A person may have put a credential in the name of a key, or in the address of a skill.
    secrets = {path: sorted(map(mask, each.secrets)) for path, each in scan.documents.items() if not each.broken}
    hub_skills = {
        f"{profile}skills": {mask(name): mask(source) for name, source in skills.items()}
        for profile, skills in scan.hub_skills.items()
    }
    return Record(
        home=given.home_id,
        differs=_without_empty(_differs(given, plan)),
        secrets=_without_empty(old.secrets | secrets),
        hub_skills=_without_empty(old.hub_skills | hub_skills),
        unseeded=_without_empty(unseeded_skills(given, plan, old)),
        opted_out=opted_out(given, old),
        root=root_to_record(given, plan) or old.root,
        overfull=_without_empty(old.overfull | plan.overfull),
        held=held_after(given, plan.notes, old.held),
    )


def _differs(given: Given, plan: Plan) -> dict[str, dict[str, str]]:
    steps = Advance.joined([plan.pushed, *(write.advance for write in plan.writes)])
    # A held deletion stays between this home and its person. A rebuilt home gets the fleet's version.
    differs = {
        path: {unit: standing for unit, standing in units.items() if standing != Standing.HELD}
        for path, units in (_not_yet_found_again(given) | given.state.standings | steps.standings).items()
    }
    for path, units in plan.unfitting.items():
        differs[path] = dict.fromkeys(units, Standing.WAITING.value) | differs.get(path, {})
    return differs


def _not_yet_found_again(given: Given) -> dict[str, dict[str, str]]:
    """Until a home that lost its state has looked at a file, only the record says that the file stands apart."""
    recorded = given.record.differs if given.record and given.circumstances.joining else {}
    return {path: units for path, units in recorded.items() if not given.request.selects(path)}


def _marker(given: Given, plan: Plan) -> Marker:
    marker = given.view.marker
    shared = {path: list(units) for path, units in marker.shared.items()}
    for change in plan.changes:
        if _shares_a_key(given, change) and change.unit not in shared.setdefault(change.path, []):
            shared[change.path].append(change.unit)
        elif is_sent_on_purpose(given, plan.contents, change):
            shared[change.path] = [str(change.new)]
    # A file that a home has sent is the fleet's from now on.
    left_out = {path: entry for path, entry in marker.left_out.items() if path not in plan.commit}
    stock = sorted({*marker.stock, *sent_as_stock(given, plan).values()})
    return replace(marker, shared=shared, left_out=left_out, stock=stock, repo=marker.repo or given.home_id)


def _shares_a_key(given: Given, change: Change) -> bool:
    """A key that a person shares must reach the other homes, even if it is own by default."""
    artifact = change.place.artifact
    chosen = change.direction == "out" and given.choice(change.path, change.unit) is not None
    return chosen and not artifact.is_tree and artifact.document.has_own_keys


def _without_empty(table: dict[str, V]) -> dict[str, V]:
    return {path: value for path, value in table.items() if value}
