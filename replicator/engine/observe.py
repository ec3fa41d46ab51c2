"""The one way to look at a home: scan it, gather all that a plan needs, and preview that plan.

A run goes on to carry the plan out. Status, diff, doctor, export and sealing stop here, and so see what a run would.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

from replicator.catalog import IGNORE_FILE, Catalog, Place
from replicator.engine.blob_reader import BlobReader
from replicator.engine.history import read_past, removed_by_instances
from replicator.engine.refusals import Refusals
from replicator.engine.report import Report
from replicator.engine.run_state import with_run_state_aside
from replicator.engine.session import Session
from replicator.git.model import MissingObject
from replicator.home import SETTINGS_FILE, STATE_FOLDER
from replicator.live import defaults
from replicator.live.create_dir import note_unsaved_skills
from replicator.live.databases import is_corrupt
from replicator.live.exec_bits import ExecBits
from replicator.live.installation import programs_inside
from replicator.live.model import Factory, Scan
from replicator.live.scan import Scanner, load_catalog
from replicator.live.skill_search import note_unsynced_skills
from replicator.live.spellings import take_fleet_spellings
from replicator.live.survey import Survey
from replicator.plan.forgotten import Later, later_values
from replicator.plan.model import Given, Plan, is_wanted
from replicator.plan.owed import saved_and_forgotten
from replicator.plan.planner import make_plan
from replicator.plan.real_base import paths_to_look_up, real_base
from replicator.plan.request import Request
from replicator.plan.state import Advance
from replicator.plan.step_back import paths_in_doubt
from replicator.plan.unseen import without_unseen_losses
from replicator.plan.versions import Versions
from replicator.repo.records import folder_of
from replicator.repo.view import View
from replicator.settings.file import parse_settings
from replicator.settings.saved import without_secrets
from replicator.strategies.blobs import blob_of, differing
from replicator.strategies.model import Context, Mode, Unreadable, Why
from replicator.system.errors import RemoteError, ReplicatorError
from replicator.system.hashes import Hashes
from replicator.system.hints import command

SETUP_FILES = ("settings.yaml", "schedule.json")
"""Our own files that are saved with the instance, so that a rebuilt machine is set up as before."""
EVERYTHING = Request(capture_all=True)
OUTGOING = Request(Mode.PUSH, capture_all=True)
"""For what may leave the home, whatever there is to receive."""

_SAVED_LATER = Why("the repo has a later version of this home's own; a two-way sync puts it back")


@dataclass(frozen=True)
class Offline:
    """The remote was not read, so the repo is as this home last saw it."""

    failure: str = ""
    """Why it could not be reached. Empty if a person asked to leave it alone."""

    @property
    def reason(self) -> str:
        return self.failure or "as asked"


@dataclass(frozen=True, eq=False, repr=False)
class Look:
    """A home beside the repo, and the plan that a run would carry out."""

    session: Session
    given: Given
    plan: Plan
    offline: Offline | None = None

    @cached_property
    def report(self) -> Report:
        report = new_report(self.session, self.given)
        report.dry_run, report.tip = True, self.given.view.tip
        report.changes, report.notes, report.memory = list(self.plan.changes), list(self.plan.notes), self.plan.memory
        return report

    @cached_property
    def versions(self) -> Versions:
        return Versions(self.given)


def look_now(session: Session, request: Request = EVERYTHING) -> Look:
    """Against the remote as it is now, on which any choice must rest."""
    return session.healing(lambda: look_at(session, session.fetch(), request, fetched=True))


def look_at(session: Session, view: View, request: Request = EVERYTHING, *, fetched: bool = False) -> Look:
    """Against a view that is at hand. The remote is contacted only if the view was `fetched` from it just now."""
    given = observe(session, view, request, fetched=fetched)
    return Look(session, given, make_plan(given))


def look_even_offline(session: Session, request: Request = EVERYTHING, *, offline: bool = False) -> Look:
    """As `look_now`, but against the cache if the remote cannot be reached, or with `offline`."""

    def attempt() -> Look:
        view, stale = latest(session, offline=offline)
        given = observe(session, view, request, fetched=stale is None)
        return Look(session, given, make_plan(given), stale)

    # A damaged cache is thrown away only where it can be fetched again.
    return attempt() if offline else session.healing(attempt)


def with_refusals(look: Look) -> Look:
    """The look with those files held that the host refused last time, and that have not changed since."""
    refusals = Refusals(look.session)
    refusals.recall(look.given)
    if not refusals.held:
        return look
    given = refusals.holding(look.given)
    return Look(look.session, given, make_plan(given), look.offline)


def latest(session: Session, *, offline: bool = False) -> tuple[View, Offline | None]:
    """The remote's tip, else the repo as this home last saw it."""
    stale = Offline()
    if not offline:
        try:
            return session.fetch(), None
        except RemoteError as error:
            stale = Offline(error.message)
    try:
        return session.last_seen(), stale
    except MissingObject as error:
        raise ReplicatorError(
            f"offline ({stale.reason}), and {error.message}", hint=f"when online: {command('sync')}", kind=error.kind
        ) from None


def observe(session: Session, view: View, request: Request = EVERYTHING, *, fetched: bool = False) -> Given:
    """Scan the home, and gather all that a plan against `view` needs. Planning then asks nothing of the remote."""
    only_receives = session.settings.receive_only or session.displacement(view)
    mode = Mode.PULL if request.mode.sends and only_receives else request.mode
    context = session.context(view, mode)._replace(allow_deletes=request.allow_deletes)
    # A home without a name must switch its jobs off at once, whatever the cadence of snapshots.
    snapshots_due = _snapshots_due(session, request) or not context.instance

    catalog, hashes = catalog_for(session, view, mode), Hashes(session.folder / "hashes")
    wanted = partial(is_wanted, request=request, snapshots_due=snapshots_due)
    scan, survey = _scanned(session, catalog, hashes, context, wanted)
    known = (session.state.files, view.saved(session.name), view.files)
    take_fleet_spellings(scan, catalog, known)
    ExecBits(scan, known, session.folder, hashes).correct()
    for remembered in (hashes, survey):
        remembered.save(complete=snapshots_due and not request.only)
    note_unsynced_skills(scan, catalog, view.files)
    note_unsaved_skills(scan, catalog)
    if mode is not Mode.RESTORE:
        scan.held |= _owed_by_restore(session)
    if fetched:
        session.circumstances.note_patterns(catalog.patterns)

    given = Given(
        request=request,
        catalog=catalog,
        scan=scan,
        view=view,
        state=session.state,
        context=context,
        read_blob=BlobReader(scan, view, session.settings.limits.file_size).read,
        is_corrupt=is_corrupt,
        catalogs_elsewhere=cache(partial(catalogs_elsewhere, view, session.name)),
        name=session.name,
        home_id=session.identity.id,
        snapshots_due=snapshots_due,
        setup=setup_to_save(session),
        circumstances=session.circumstances.now,
        factory=_factory(session, scan),
        own=frozenset(address.rstrip("/") for address in session.settings.own),
    )
    given = with_run_state_aside(given, session.folder)
    session.journal.advance(without_unseen_losses(given))
    session.journal.advance(saved_and_forgotten(given))
    if fetched and session.holder.now.forgotten and context.instance and mode is not Mode.RESTORE:
        later = later_than_home(session, given)
        session.journal.advance(later.step)
        scan.held |= {path: _SAVED_LATER for path, _ in later.owed}
    return _with_history(session, given) if fetched else given


def _scanned(
    session: Session, catalog: Catalog, hashes: Hashes, context: Context, wanted: Callable[[Place], bool]
) -> tuple[Scan, Survey]:
    """Hearsay may only say that a file is as in the base. For any edit or deletion, the disk itself is asked."""
    hearsay, session.hearsay = session.hearsay, {}
    survey, stock_marks = Survey(session.folder, hearsay), session.circumstances.now.marks
    scan = Scanner(session.home, session.settings, catalog, hashes, survey, context, stock_marks).run(wanted)
    if hearsay and any(
        path in hearsay or path not in scan.files for path in differing(scan.files, session.state.files)
    ):
        return _scanned(session, catalog, hashes, context, wanted)
    return scan, survey


def later_than_home(session: Session, given: Given) -> Later:
    """What commits under the home's name have saved, that it did not make."""
    if not (forgotten := session.holder.now.forgotten):
        return Later({}, [], Advance.none())
    before = next(session.store.history(forgotten[0])).parents[0]
    return later_values(given, session.view(before), [session.view(commit) for commit in forgotten])


def _with_history(session: Session, given: Given) -> Given:
    """All that the plan needs from before the tip. A cache may lack it, so this is the last use of the remote."""
    store, deleted = session.store, 0
    # A deploy may have filled the home from an old image, whatever its state says.
    is_plain_restore = given.mode is Mode.RESTORE and not (given.request.only or given.request.choices)
    is_copy = given.circumstances.joining or is_plain_restore
    if is_copy or given.circumstances.widened:
        paths = paths_to_look_up(given) if is_copy else paths_to_look_up(given) & given.scan.files.keys()
        found = real_base(given, read_past(store, given, paths), is_copy=is_copy)
        session.journal.advance(found.step)
        session.journal.set(by_hand=session.state.by_hand or found.by_hand)
        deleted = found.deleted
    store.fetch_older(_bases_to_merge_from(given))
    past = read_past(store, given, paths_in_doubt(given, store.ever_had))
    return replace(given, past=past, deleted_in_fleet=deleted, meant_removals=removed_by_instances(store, given))


def new_report(session: Session, given: Given) -> Report:
    """The part of a report that is known before the plan."""
    report = Report(session.name, given.request.mode, session.dry_run)
    report.displaced, report.snapshots_skipped = session.displacement(given.view), not given.snapshots_due
    return report


def catalog_for(session: Session, view: View, mode: Mode) -> Catalog:
    """If the ignore file is damaged, a restore goes by the repo's, which it is about to put back."""
    spare = None
    if mode is Mode.RESTORE:
        with suppress(Unreadable):
            # Before it has fetched, a restore only notes what the home holds.
            spare = view.read(IGNORE_FILE) if view.tip else b""
    return load_catalog(session.home, session.settings, spare)


def catalogs_elsewhere(view: View, name: str) -> list[Catalog]:
    return [catalog for other in view.instances() if other != name and (catalog := saved_catalog(view, other))]


def saved_catalog(view: View, name: str) -> Catalog | None:
    """By the settings that an instance has saved. Those that we cannot read leave nothing out."""
    with suppress(Unreadable, ReplicatorError):
        if data := view.read(folder_of(name) + SETTINGS_FILE):
            return Catalog(parse_settings(data, name))
    return None


def _snapshots_due(session: Session, request: Request) -> bool:
    if request.capture_all or request.only or request.choices or request.mode in (Mode.ADD, Mode.RESTORE):
        return True
    since = time.time() - session.state.snapshot_at
    return not 0 <= since < session.settings.snapshot_every  # Negative if the clock was set back.


def _owed_by_restore(session: Session) -> dict[str, Why]:
    """Files that a restore could not write. A sync would take their absence for an edit, and drop the saved side."""
    unwritten = (session.state.unfinished or {}).get("unwritten", {})
    return {path: Why(f"a restore has yet to put it back: {reason}") for path, reason in unwritten.items()}


def _factory(session: Session, scan: Scan) -> Factory:
    """Hermes is asked only if the run has a file in hand that needs the answer."""
    if not any(each.live and each.place.artifact.document.needs_defaults for each in scan.documents.values()):
        return Factory()
    scan.consulted |= {str(session.folder / defaults.FILE), *programs_inside(session.home)}
    return defaults.factory_config(session.home)


def setup_to_save(session: Session) -> dict[str, bytes]:
    if session.settings.receive_only:
        return {}
    files = (session.home.state_dir / name for name in SETUP_FILES)
    setup = {f"{STATE_FOLDER}/{file.name}": file.read_bytes() for file in files if file.exists()}
    if SETTINGS_FILE in setup:
        try:
            setup[SETTINGS_FILE] = without_secrets(setup[SETTINGS_FILE])
        except Unreadable:
            del setup[SETTINGS_FILE]  # It was broken during this run, and the next one says so.
    return setup


def _bases_to_merge_from(given: Given) -> Iterator[str]:
    """The base of each file that both sides have changed. No file has it any more, so only history does."""
    for path in differing(given.state.files, given.scan.files):
        if (base := given.state.files.get(path)) and base not in (given.view.files.get(path), given.saved.get(path)):
            yield blob_of(base)
