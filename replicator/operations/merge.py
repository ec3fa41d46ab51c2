"""Adds what a source has and the home lacks. Nothing is changed, removed or sent, and the base stays as it is."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from replicator.catalog import IGNORE_FILE, Catalog
from replicator.engine.report import Report
from replicator.engine.run import Run, finish_interrupted
from replicator.engine.session import Session
from replicator.exclusions import is_forbidden
from replicator.home import Home
from replicator.live.scan import Scan, load_catalog
from replicator.plan.model import Contents, Given
from replicator.plan.planner import make_plan
from replicator.plan.request import Request
from replicator.plan.state import State
from replicator.repo.view import MARKER, Marker, View, encoded
from replicator.sources.backup import Backup
from replicator.sources.listing import Spool
from replicator.sources.source import Source, open_source
from replicator.strategies.blobs import ancestors, blob_id, blob_of, enclosing, is_file, mode_of
from replicator.strategies.model import Mode, Standing, Unreadable
from replicator.strategies.skills.merge import MANIFEST
from replicator.system.errors import ReplicatorError

_PASSES = 3


@dataclass
class Merged:
    report: Report
    """Its notes are notices and waiting entries alone."""
    refused: dict[str, str]
    """What could not be merged, with the reason."""
    kept: list[str]
    """Skills that both have, in different versions. The home's stays whole."""
    excluded: list[str]
    """The source's session databases and credential files."""


def merge_source(home: Home, source: Source, *, dry_run: bool = False) -> Merged:
    with Session(home, preview=dry_run, alone=True) as session, ExitStack() as stack:
        finish_interrupted(session)
        catalog = load_catalog(home, session.settings)
        backup = open_source(source, home, session.settings, catalog, stack)
        offer = _Offer(stack.enter_context(Spool()))
        files = offer.copy_of(backup, _wanted(backup, catalog, home.root))
        # The source's own marker could release secrets, or share the keys that grant execution.
        files[MARKER] = offer.add(encoded(Marker(allowed=_allowed(session))))
        run = Run(session, Request(Mode.ADD, dry_run))
        for _ in range(_PASSES):
            given, kept = _prepared(run, View(None, files, offer, session.settings.limits.file_size))
            if not run.carry_out(given, make_plan(given), foreign=True):
                break
        run.undo.prune(session.settings.undo)
    report, refused = run.report, dict(backup.problems)
    offered = {part for path in files for part in (path, *ancestors(path))}
    for note in report.notes:
        if note.standing.needs_person and (note.path in offered or note.path not in given.scan.held):
            refused[note.address] = note.reason.replace("the remote's", "the source's")
    report.notes = [note for note in report.notes if note.standing in (Standing.AGREED, Standing.WAITING)]
    report.messages, report.displaced = backup.messages, ""
    return Merged(report, refused, kept, sorted(filter(is_forbidden, backup.files)))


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
    unwanted = {IGNORE_FILE, *backup.stock_skills(home), *backup.environments()}
    wanted, code = [], set()
    for path, entry in backup.files.items():
        place = catalog.place_of_stored(path) or (None if is_file(entry) else catalog.place(f"{path}/"))
        if place and place.artifact.path in ("hooks", "plugins"):
            code.add(f"{place.path}/")
        elif place and place.artifact.strategy != "own" and not enclosing(path, unwanted):
            wanted.append(path)
    if code:
        backup.messages.append(f"Hermes runs {' and '.join(sorted(code))} unasked, so copy those by hand if you want.")
    return wanted


def _allowed(session: Session) -> list[str]:
    with suppress(ReplicatorError):
        return session.view(session.state.tip).marker.allowed
    return []


def _prepared(run: Run, view: View) -> tuple[Given, list[str]]:
    """What to plan from: no base, no name, and a view without the skills that the home has."""
    given = run.prepare(view)
    scan = given.scan
    here = {path.rpartition("/")[0] for path in scan.files if path.endswith(f"/{MANIFEST}")} | scan.stock.keys()
    inside = {path: folder for path in view.files if (folder := enclosing(path, here))}
    kept = sorted({folder for path, folder in inside.items() if _differs(scan, path, folder, view.files[path])})
    files = {path: entry for path, entry in view.files.items() if path not in inside}
    view = View(None, files, view.blobs, run.session.settings.limits.file_size)
    contents = Contents(scan, view, lambda path: Path(scan.root, path).read_bytes())
    context = given.context._replace(instance="")
    return given._replace(view=view, state=State(), context=context, contents=contents), kept


def _differs(scan: Scan, path: str, folder: str, entry: str) -> bool:
    return blob_of(scan.stock.get(folder, scan.files).get(path, "")) != blob_of(entry)
