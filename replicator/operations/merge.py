"""Adds what a source has and the home lacks. Nothing is changed, removed or sent, and the base does not advance."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from replicator.catalog import IGNORE_FILE, Catalog, profile_of
from replicator.engine.observe import observe
from replicator.engine.report import Report
from replicator.engine.run import Run
from replicator.engine.session import Session
from replicator.home import Home
from replicator.live.model import Scan
from replicator.live.scan import load_catalog
from replicator.live.skill_search import skills_found
from replicator.live.stock import skill_folders
from replicator.operations.resume import resume
from replicator.plan.evidence import keep_evidence_beside_backup
from replicator.plan.model import Given, Plan
from replicator.plan.planner import make_plan
from replicator.plan.request import Request
from replicator.plan.state import Advance, State
from replicator.plan.versions import Versions
from replicator.repo.judge import Exposed, judge_name, offending_folder
from replicator.repo.records import MARKER, Marker, encoded, folder_of
from replicator.repo.view import View
from replicator.sources.backup import Backup
from replicator.sources.listing import Spool
from replicator.sources.namesakes import second_copies
from replicator.sources.source import Source, open_source
from replicator.strategies.blobs import ancestors, blob_id, blob_of, enclosing, is_file, mode_of
from replicator.strategies.config.values import BLANKS
from replicator.strategies.model import Mode, Standing, Unreadable
from replicator.strategies.skills.names import MANIFEST, folder_name, is_searched, loaded_name
from replicator.system.errors import ReplicatorError
from replicator.system.words import listed

_PASSES = 3


@dataclass
class Merged:
    report: Report
    """Its only notes are notices and entries that wait for room. What needs a person is in `refused`."""
    refused: dict[str, str]
    """What could not be merged, with the reason."""
    kept: list[str]
    """Skills that both have, in different versions. The home's stays whole."""
    excluded: list[str]
    """The source's chat history and credentials. A folder that holds nothing else stands for its files."""
    settings: dict[str, "LeftOut"]
    """By config file: the source's keys that did not arrive."""
    own: list[str]
    """The source's boards, plans and all else that belongs to one machine. None of it is merged."""


class LeftOut(NamedTuple):
    own: list[str]
    """They belong to one machine, or could not stand beside what the home has."""
    secret: list[str]
    differing: list[str]
    """The home has another value."""


def merge_source(home: Home, source: Source, *, dry_run: bool = False) -> Merged:
    with Session(home, dry_run=dry_run, alone=True) as session, ExitStack() as stack:
        resume(session)
        # The source's own marker could release secrets, or share the keys that grant execution, so it is never read.
        catalog, allowed = load_catalog(home, session.settings), _allowed(session)
        backup = open_source(source, home, session.settings, catalog, allowed, stack)
        offer = _Offer(stack.enter_context(Spool()))
        files = offer.copy_of(backup, _wanted(backup, catalog, home.root))
        files[MARKER] = offer.add(encoded(Marker(allowed=sorted(allowed))))
        run = Run(session, Request(Mode.ADD))
        for _ in range(_PASSES):
            given, kept = _beside_source(session, View(None, files, offer, session.settings.limits.file_size))
            if not run.carry_out(given, _leaving_the_base(session, given)):
                break
        run.undo.prune(session.settings.undo)
        settings = _settings_left_out(given, run.report, backup)
    report = run.report
    refused = backup.problems | _refused(report, files, given.scan)
    report.notes = [note for note in report.notes if note.standing in (Standing.AGREED, Standing.WAITING)]
    report.messages, report.displaced = backup.messages, ""
    excluded = sorted({offending_folder(path) or path for path in backup.files if _is_never_merged(path)})
    return Merged(report, refused, kept, excluded, settings, [*backup.own_artifacts(catalog), *_instances(backup)])


def _instances(backup: Backup) -> list[str]:
    """If the source is a fleet's repo, that is where each machine's own things are."""
    return [folder_of(name) for name in backup.view().instances()]


def _settings_left_out(given: Given, report: Report, backup: Backup) -> dict[str, LeftOut]:
    found, versions = {}, Versions(given)
    for path in given.view.files:
        strategy = versions.strategy(path)
        if strategy is None or not strategy.has_own_keys:
            continue
        document = given.scan.documents.get(path)
        home = {**given.scan.units(path), **{c.unit: c.new for c in report.going("in") if c.path == path}}
        offered = versions.stored(path)
        lacking = [key for key in offered if home.get(key) != offered[key] and key not in strategy.bookkeeping]
        # A config may list every default of Hermes', and those were nobody's choice.
        chosen = [key for key in lacking if offered[key] not in (*BLANKS, given.factory.defaults.get(key))]
        left_out = LeftOut(
            own=[key for key in chosen if key not in home],
            secret=[key for key in backup.secrets.get(path, []) if not (document and key in document.secrets)],
            differing=[key for key in chosen if key in home],
        )
        if any(left_out):
            found[path] = left_out
    return found


def _leaving_the_base(session: Session, given: Given) -> Plan:
    """The plan without its steps of the base: the base is what the home and the remote agree on, not the source."""
    plan = make_plan(given)
    plan.pushed, plan.writes = Advance.none(), [write._replace(advance=Advance.none()) for write in plan.writes]
    keep_evidence_beside_backup(given, plan, session.state)
    if any(plan.pushed):
        session.circumstances.set(session.circumstances.now._replace(widened=True))
    return plan


def _refused(report: Report, files: Iterable[str], scan: Scan) -> dict[str, str]:
    """What was not merged, and why. A file that the home cannot read counts only if the source has one for there."""
    offered = {part for path in files for part in (path, *ancestors(path))}
    notes = (note for note in report.notes if note.standing.needs_person)
    return {note.address: note.reason for note in notes if note.path in offered or note.path not in scan.held}


class _Offer:
    """The wanted files under their real ids, copied so that the source cannot change between check and write."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._blobs: dict[str, tuple[int, Callable[[], Iterator[bytes]]]] = {}

    def size(self, blob: str) -> int:
        return self._blobs[blob][0]

    def read(self, blob: str) -> bytes:
        return b"".join(self._blobs[blob][1]())

    def add(self, data: bytes, mode: str = "100644") -> str:
        if (blob := blob_id(data)) not in self._blobs:
            self._blobs[blob] = len(data), self._spool.add([data])
        return f"{mode} {blob}"

    def copy_of(self, backup: Backup, paths: list[str]) -> dict[str, str]:
        view, files = backup.view(), {}
        for path in paths:
            try:
                if not is_file(entry := backup.files[path]):
                    raise Unreadable("it is a link or not a regular file")
                files[path] = self.add(view.read_blob(blob_of(entry)), mode_of(entry))
            except Unreadable as error:
                backup.problems[path] = str(error)
        return files


def _wanted(backup: Backup, catalog: Catalog, home: Path) -> list[str]:
    # The source's ignore file would stop this home's own files from syncing.
    unwanted = {IGNORE_FILE, *backup.stock_skills(home), *backup.seeded_descriptions(home), *backup.environments()}
    if copies := second_copies(backup.view(), catalog, home, unwanted):
        backup.messages.append(f"Left out second copies of skills: {listed(sorted(copies))}.")
    unwanted.update(copies)
    wanted, code = [], set()
    for path, entry in backup.files.items():
        place = catalog.place_of_stored(path) or (None if is_file(entry) else catalog.place(f"{path}/"))
        if place and place.artifact.is_code:
            code.add(f"{place.path}/")
        elif place and not place.artifact.is_own and not enclosing(path, unwanted) and not _is_never_merged(path):
            wanted.append(path)
    if code:
        backup.messages.append(f"Hermes runs {' and '.join(sorted(code))} unasked, so copy those by hand if you want.")
    return wanted


def _allowed(session: Session) -> frozenset[str]:
    """What this home's fleet had released when the home last saw it. Nothing, if the cache cannot tell."""
    with suppress(ReplicatorError):
        return session.last_seen().allowed
    return frozenset()


def _is_never_merged(path: str) -> bool:
    """A secret in a name is another matter: a person can allow it, so the plan reports it as refused."""
    return any(offence.exposed is not Exposed.SECRET for offence in judge_name(path, frozenset()))


def _beside_source(session: Session, view: View) -> tuple[Given, list[str]]:
    """What to plan from, and the skills that the home and the source both have in different versions.

    The plan gets no base, so that it is a union; no instance name, so that jobs arrive disabled; and none of the
    skills that the home has, so that those stay whole.
    """
    given = observe(session, view, Request(Mode.ADD))
    scan = given.scan
    in_same_place = {folder: folder for folder in skill_folders(scan.files) | scan.stock.keys()}
    here = dict(_in_other_places(scan, view, in_same_place)) | in_same_place
    inside = {path: folder for path in view.files if (folder := enclosing(path, here))}
    ours = {path: here[folder] + path.removeprefix(folder) for path, folder in inside.items()}
    differing = (path for path in inside if blob_of(scan.entry(ours[path]) or "") != blob_of(view.files[path]))
    kept = sorted({here[inside[path]] for path in differing})
    files = {path: entry for path, entry in view.files.items() if path not in inside}
    offered = View(None, files, view.blobs, session.settings.limits.file_size)
    context = given.context._replace(instance="")
    return replace(given, view=offered, state=State(), context=context, source="the source"), kept


def _in_other_places(scan: Scan, view: View, known: Collection[str]) -> Iterator[tuple[str, str]]:
    """The source's folder and the home's, of each skill that the two file differently."""
    offered = (folder for folder in sorted(skill_folders(view.files)) if not enclosing(folder, known))
    found = {profile: skills_found(scan, profile) for profile in scan.profiles}
    for folder in offered:
        manifest = f"{folder}/{MANIFEST}"
        if not is_searched(manifest, view.files):
            continue
        with suppress(Unreadable):
            name = loaded_name(view.read(manifest) or b"") or folder_name(folder)
            namesakes = [path for path, names in found.get(profile_of(folder), {}).items() if name in names]
            if ours := skill_folders(namesakes):
                yield folder, min(ours)
