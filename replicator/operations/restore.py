"""Restore: the repo wins. What only this home has is kept, and what is replaced can be undone."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from replicator.catalog import Place, profile_of
from replicator.engine import health
from replicator.engine.observe import OUTGOING, catalog_for, look_at, observe
from replicator.engine.report import Report
from replicator.engine.revisions import view_at
from replicator.engine.run import Run
from replicator.engine.session import Session
from replicator.home import Home
from replicator.live.documents import fact_database
from replicator.live.model import Scan
from replicator.operations.after_run import attend_to_restore
from replicator.operations.as_found import AsFound
from replicator.operations.join import Joining, join, settings_for
from replicator.plan.factory_text import is_reseeded
from replicator.plan.model import Change, Given, Plan
from replicator.plan.planner import make_plan
from replicator.plan.request import Request
from replicator.plan.state import Advance, stored_standings
from replicator.plan.unsaved import held_files
from replicator.plan.versions import Versions
from replicator.repo.records import RECORD, Record, folder_of
from replicator.repo.view import View
from replicator.settings.file import load_settings
from replicator.settings.schema import Settings
from replicator.strategies.blobs import enclosing
from replicator.strategies.model import WHOLE, Cause, Choice, Context, Key, Mode, Standing, Unreadable, Why
from replicator.system import disk
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import Placeholder, command


@dataclass
class Restored:
    report: Report
    known: bool = False
    """Whether the repo already knew the instance, so that its own values came back too."""
    secrets: dict[str, list[str]] = field(default_factory=dict)
    """By config file: the keys whose secrets are still to be supplied."""
    hub_skills: dict[str, str] = field(default_factory=dict)
    """Hub skills to install again: the place of each, and its identifier."""
    gone: dict[str, str] = field(default_factory=dict)
    """The files that the instance held, so that its version never reached the repo, each with the record's reason."""
    unsent: list[str] = field(default_factory=list)
    """The files and units in which the repo won over an edit that it never had."""
    left: list[str] = field(default_factory=list)
    """After a restore from history: what was added since, and stays."""
    at: str | None = None
    """The commit that it restored from, unless that was the tip."""


def restore(
    home: Home, joining: Joining, *, at: str = "", only: tuple[str, ...] = (), dry_run: bool = False, wait: float = 0
) -> Restored:
    if only and (joining.remote or joining.name):
        hint = f"join first: {command('init', Placeholder('[REMOTE]'))}"
        raise UsageError("--only works in a home that has joined", hint=hint)
    with nullcontext(home) if only else existing(home, dry_run=dry_run) as target:
        settings = None if only else settings_for(target, joining)
        with Session(target, wait, dry_run=dry_run, settings=settings) as session:
            name_before = load_settings(target).name
            restored = restore_in(session, joining, at=at, only=only)
            if session.name != name_before and (warning := about_a_new_instance(session, restored, "restore")):
                restored.report.messages.append(f"warning: {warning}")
            return restored


def about_a_new_instance(session: Session, restored: Restored, again: str) -> str:
    """Empty unless the repo knew only other names. `again` is the command that would take the right one.

    The name may be mistyped, or that of a machine that only received, whose limits the repo never had.
    """
    name, settings = session.name, session.settings
    others = [other for other in session.view(restored.report.tip).instances() if other != name]
    if restored.known or not others:
        return ""
    lines = [f"{name} is a new instance, so it got only what is shared; the repo also knows {', '.join(others)}"]
    if not settings.receive_only:
        lines += [
            "From its next sync it sends what this home holds and learns to the fleet.",
            f"  to send nothing: {command('init', '--receive-only')}",
            f"  to sync only some paths: {command('init', '--only', Placeholder('PATH'))}",
            f"  if the name is mistyped: {command(again, '--name', Placeholder('NAME'))}",
            f"  and after that: {command('jobs', 'retire', name)}",
        ]
    return "\n".join(lines)


@contextmanager
def existing(home: Home, *, dry_run: bool) -> Iterator[Home]:
    """The home, created if it is missing. For a dry run an empty one elsewhere stands in."""
    if home.root.exists():
        yield home
    elif dry_run:
        with disk.scratch_folder() as folder:
            yield Home(folder)
    else:
        disk.make_plain_folders(home.root.parent)
        disk.make_folders(home.root)
        yield home


def restore_in(session: Session, joining: Joining, *, at: str = "", only: tuple[str, ...] = ()) -> Restored:
    """`restore` in an open session, whose settings come from `settings_for` unless `only` is given."""
    found = AsFound(session)
    if at or only:
        view, request, messages = _begin_in_part(session, joining, found, at, only)
    else:
        request = Request(Mode.RESTORE)
        found.note(_scan(session, request))
        settings = session.settings
        messages = join(session, replace(joining, restoring=True))
        if _selection(session.settings) != _selection(settings):
            # The saved settings cover other files, or read one in another way. Those are no edits made since.
            found.note(_scan(session, request))
        view = session.fetch()
    restoring = _Restoring(session, request, found, view.tip if at else None)
    report = restoring.finish()
    report.messages[:0] = messages
    restored = Restored(report, unsent=restoring.unsent())
    if at:
        restored.left, restored.at = _added_since(restoring.given, request), view.tip
    if only:
        return restored
    if not at:
        health.record_success(session.home)
    attend_to_restore(session, report)
    known = bool(view.saved(session.name).keys() - {RECORD})
    record, scan = view.record(session.name) or Record(), restoring.given.scan
    secrets, hub_skills = secrets_lacking(record.secrets, scan), _hub_skills_lacking(record, scan)
    gone = still_gone(session, view, record.held)
    return replace(restored, known=known, secrets=secrets, hub_skills=hub_skills, gone=gone)


def _added_since(given: Given, request: Request) -> list[str]:
    """What a person calls each selected thing that the home or the fleet has, and that the old commit lacks."""
    versions, files, names = Versions(given), {**given.view.files, **given.scan.files}, set()
    for path in files:
        place = given.catalog.place(path)
        if place and place.artifact.is_tree and request.selects(path) and (path, WHOLE) not in request.choices:
            folder = place.artifact.tree.label(path, files)
            names.add(path if (place.artifact.tree.manifest_in(folder), WHOLE) in request.choices else folder)
    for path, document in given.scan.documents.items():
        by_hermes = {*document.place.artifact.document.bookkeeping, *given.circumstances.unchosen.get(path, ())}
        for unit in {*document.units, *versions.stored(path)} - by_hermes:
            if request.selects(path, unit) and (path, unit) not in request.choices:
                names.add(f"{path} ({versions.label((path, unit))})" if unit else path)
    return sorted(names)


def _selection(settings: Settings) -> tuple[object, ...]:
    """The settings that say which files a scan finds, and as what."""
    return settings.include, settings.exclude, settings.profiles, settings.follow_links, settings.summaries.sync


def still_gone(session: Session, view: View, held: dict[str, str]) -> dict[str, str]:
    """Those of an instance's held files that this home does not have, as one that survived does."""
    if not held:
        return {}
    look = look_at(session, view, OUTGOING)
    unsent = {change.path for change in look.plan.changes if change.direction == "out" and change.new}
    here = unsent | held_files(look.plan.notes).keys()
    return {path: reason for path, reason in held.items() if path not in here}


def _begin_in_part(
    session: Session, joining: Joining, found: AsFound, at: str, only: tuple[str, ...]
) -> tuple[View, Request, list[str]]:
    """The view and the request for a restore of some paths or from history, and what the join had to say."""
    if at and session.home.settings_file.exists():
        view_at(session, at)  # A mistyped date must fail before the name is claimed.
    # If this run is killed after the join, the next one finishes it as a plain restore: it cannot know of `at`.
    # So until that is recorded, nothing is noted as found, and such a run would replace nothing.
    found.forget()
    messages = [] if only else join(session, replace(joining, restoring=True))
    view, request = view_at(session, at) if at else session.fetch(), Request(Mode.RESTORE, only=frozenset(only))
    choices = _values_in(session, view, request)
    _require_something_at(only, choices, at)
    found.note(_scan(session, request))
    # The tip's values need no choices: taking them is what a restore does.
    return view, request._replace(choices=choices if at else {}), messages


def restore_part(session: Session, request: Request) -> Report:
    """Restore from the tip what the request selects, in a home that has joined."""
    found = AsFound(session)
    found.note(_scan(session, request))
    return _Restoring(session, request, found, None).finish()


def finish_restore(session: Session, pending: dict[str, Any] | None) -> None:
    """Do what a killed restore had left to do, except where the home has changed since it was asked for.

    `pending` is `None` if it was killed before it wrote anything.
    """
    only, at = (pending["only"], pending["at"]) if pending else ((), None)
    request, found = Request(Mode.RESTORE, only=frozenset(only)), AsFound(session)
    found.load()
    if at:
        request = request._replace(choices=_values_in(session, session.view(at), request))
    _Restoring(session, request, found, at, begun=pending is not None).finish()


def secrets_lacking(needed: dict[str, list[str]], scan: Scan) -> dict[str, list[str]]:
    """By config file: those of the keys that have no secret in the home."""
    lacking = {}
    for path, keys in needed.items():
        present = scan.documents[path].secrets if path in scan.documents else {}
        if missing := [key for key in keys if key not in present]:
            lacking[path] = missing
    return lacking


class _Restoring:
    """Stays marked as unfinished until it is done, since a sync of a half-restored home would drop its own values."""

    def __init__(
        self, session: Session, request: Request, found: AsFound, at: str | None, *, begun: bool = False
    ) -> None:
        self._session, self._request, self._found, self._at, self._begun = session, request, found, at, begun
        self._run = Run(session, request, self._plan)
        self._unsent: dict[Key, str] = {}
        self.given: Given
        """Of the last pass."""

    def finish(self) -> Report:
        report, journal = self._run.complete(), self._session.journal
        unwritten = self._unwritten()
        differs = self.given.record.differs if self.given.record else {}
        left_out = {path for path in differs if self.given.catalog.place(path) is None}
        for path in (unwritten.keys() | left_out) - journal.state.standings.keys():
            # The next try reads the instance's record, which a sync in between writes anew from these standings.
            journal.advance(Advance({}, {}, {path: stored_standings(self.given.before(path))}))
        rest = {"command": "restore", "pending": {"only": sorted(unwritten), "at": None}, "unwritten": unwritten}
        journal.set(unfinished=rest if unwritten else None)
        journal.checkpoint()
        if not unwritten:
            self._found.forget()
        return report

    def unsent(self) -> list[str]:
        """What a person calls the edits that were replaced, and of which only the undo data has a copy."""
        done = {(change.path, change.unit) for change in self._run.report.changes}
        return sorted({name for key, name in self._unsent.items() if key in done})

    def _plan(self, given: Given) -> Plan:
        written = {(change.path, change.unit): change.new for change in self._run.report.changes}
        spared = self._found.changed(given.scan, given.state if self._begun else None, written)
        self.given, self._begun = given, True
        plan = make_plan(replace(given, request=given.request._replace(spared=spared)))
        if not self._session.dry_run and (moved := _moved_by_config(given, plan)):
            # They were looked for where the old config had them, so they wait for the pass after the new one.
            plan = make_plan(replace(given, request=given.request._replace(spared=spared | moved)))
            plan.again = True
        versions = Versions(given)
        for change in plan.changes:
            if change.direction == "in" and _replaces_unsent_edit(change, versions):
                name = f"{change.path} ({change.label})" if change.unit else change.path
                self._unsent[change.path, change.unit] = name
        if given.deleted_in_fleet:
            message = (
                f"{given.deleted_in_fleet:,} of the files here were deleted in the fleet; the next sync removes them."
            )
            self._run.report.messages.append(message)
        pending = {"only": sorted(self._request.only), "at": self._at}
        self._session.journal.set(unfinished={"command": "restore", "pending": pending})
        return plan

    def _unwritten(self) -> dict[str, str]:
        """Why each path with saved values was not restored. Each later run tries again, and else holds it."""
        if self._at:
            return {}  # The saved values at the tip are not what was asked for.
        blocked, unwritten = self.given.scan.held | self._run.skipped, {}
        namesakes = (note for note in self._run.report.standing(Standing.HELD) if note.cause is Cause.NAMESAKE)
        blocked |= {note.path: Why(note.reason) for note in namesakes}
        for stored in self.given.saved:
            place = self.given.catalog.place_of_stored(stored)
            path = place.in_home(stored) if place else ""
            if path and self._request.selects(path) and (obstacle := enclosing(path, blocked)):
                unwritten[path] = blocked[obstacle].reason
        return unwritten


def _moved_by_config(given: Given, plan: Plan) -> set[Key]:
    """The fact databases that the config, as the plan will write it, keeps in another place."""
    root, moved = given.scan.root, set()
    written = {write.path: write.units for write in plan.writes}
    for place in (write.place for write in plan.writes if write.place.artifact.is_database):
        old, new = given.scan.units(place.config), written.get(place.config)
        if new is not None and fact_database(root, root, old) != fact_database(root, root, new):
            moved.add((place.path, WHOLE))
    return moved


def _replaces_unsent_edit(change: Change, versions: Versions) -> bool:
    """Whether the home's value is none that the repo has or had, nor a default that Hermes wrote by itself."""
    given, (path, unit, old) = versions.given, (change.path, change.unit, change.old)
    if old is None:
        return False
    in_repo = [versions.shared((path, unit)), versions.stored(path, given.folder).get(unit)]
    if change.place.artifact.is_tree:
        is_stock = enclosing(path, given.scan.stock) is not None
        is_default = is_stock or is_reseeded(given, change.place, old, change.new)
        return not is_default and old not in (given.state.files.get(path), *in_repo)
    strategy = change.place.artifact.document
    defaults = [given.factory.defaults.get(unit), given.factory.sample.get(unit)] if strategy.needs_defaults else []
    known = filter(None, [given.state.units.get(path, {}).get(unit), *in_repo, *defaults])
    return unit not in strategy.bookkeeping and not any(strategy.same_content(old, value) for value in known)


def _values_in(session: Session, view: View, request: Request) -> dict[Key, Choice]:
    """Every selected unit as this instance had it at `view`. Taken back, it goes out as an edit."""
    catalog, context = catalog_for(session, view, Mode.RESTORE), session.context(view)
    choices: dict[Key, Choice] = {}
    # The instance's saved values come second, so that they take the place of the shared ones.
    for folder, files in (("", view.files), (folder_of(session.name), view.saved(session.name))):
        for stored, entry in files.items():
            place = catalog.place_of_stored(stored)
            if place is None or not request.touches(place.in_home(stored)):
                continue
            if place.artifact.is_own and not folder:
                continue  # An own file in the shared tree is only an offer.
            if not place.artifact.is_tree:
                units = _unit_choices(view, folder, place, context)
                choices |= {key: choice for key, choice in units.items() if request.selects(*key)}
            else:
                choices[stored, WHOLE] = Choice(entry, share=not place.artifact.is_own)
    return choices


def _unit_choices(view: View, folder: str, place: Place, context: Context) -> dict[Key, Choice]:
    strategy = place.artifact.document
    try:
        units = strategy.parse(view.read(folder + place.stored) or b"", context)
    except Unreadable:
        return {}
    # A saved unit stays own. A saved text was a side of a conflict, and goes out like any file.
    share = not folder or strategy.one_unit
    return {(place.path, unit): Choice(units[unit], share) for unit in units if unit not in strategy.bookkeeping}


def _require_something_at(selectors: tuple[str, ...], choices: dict[Key, Choice], at: str) -> None:
    for selector in selectors:
        alone = Request(only=frozenset([selector]))
        if not any(alone.selects(*key) for key in choices):
            when = f" as of {at}" if at else ""
            raise ReplicatorError(
                f"the repo has nothing at {selector}{when}",
                hint=f"see {command('log')}",
                state=UNCHANGED,
                kind="no-path",
            )


def _hub_skills_lacking(record: Record, scan: Scan) -> dict[str, str]:
    lacking: dict[str, str] = {}
    for folder, installed in record.hub_skills.items():
        present = scan.hub_skills.get(profile_of(folder), {})
        lacking |= {f"{folder}/{name}": identifier for name, identifier in installed.items() if name not in present}
    return lacking


def _scan(session: Session, request: Request) -> Scan:
    return observe(session, session.view(None), request).scan
