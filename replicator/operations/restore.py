"""Restore: the repo wins. What only this home has is kept, and what is replaced can be undone."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

from replicator.engine import health
from replicator.engine.report import Report
from replicator.engine.revenants import revenants
from replicator.engine.run import Run
from replicator.engine.session import Session
from replicator.home import Home
from replicator.live.scan import Scan, load_catalog
from replicator.operations.as_found import Found
from replicator.operations.join import Joining, join, settings_for
from replicator.plan.model import Given, Plan
from replicator.plan.request import Key, Request
from replicator.plan.state import WHOLE, Advance
from replicator.repo.view import Record, View, folder_of
from replicator.strategies.blobs import enclosing
from replicator.strategies.model import Choice, Mode, Unreadable
from replicator.strategies.registry import strategy_named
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


def restore(
    home: Home, joining: Joining, *, at: str = "", only: tuple[str, ...] = (), dry_run: bool = False, wait: float = 0
) -> Restored:
    if only and (joining.remote or joining.name):
        hint = f"join first: {command('init', Placeholder('[REMOTE]'))}"
        raise UsageError("--only works in a home that has joined", hint=hint)
    with nullcontext(home) if only else existing(home, dry_run=dry_run) as target:
        settings = None if only else settings_for(target, joining)
        with Session(target, wait, preview=dry_run, settings=settings) as session:
            return restore_in(session, joining, at=at, only=only)


@contextmanager
def existing(home: Home, *, dry_run: bool) -> Iterator[Home]:
    """The home, created if it is missing. For a dry run an empty folder elsewhere stands in."""
    if dry_run and not home.root.exists():
        with disk.scratch_folder() as folder:
            yield Home(folder)
    else:
        home.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield home


def restore_in(session: Session, joining: Joining, *, at: str = "", only: tuple[str, ...] = ()) -> Restored:
    """`restore` in an open session, whose settings come from `settings_for` unless `only` is given."""
    request = Request(Mode.RESTORE, session.preview, only=frozenset(only))
    if at and session.home.settings_file.exists():
        session.view_at(at)  # A mistyped date must fail before anything is claimed.
    # Joining already obliges the next run to finish the restore. It knows no date, so may then replace nothing.
    found = Found(session)
    found.note(None if at or only else _scan(session, request))
    messages = [] if only else join(session, replace(joining, restoring=True))
    view = session.view_at(at) if at else session.fetch()
    record = view.record(session.name) or Record()
    choices = _values_in(session, view, request) if at or only else {}
    for selector in only:
        if not any(request._replace(only=frozenset([selector])).selects(*key) for key in choices):
            raise ReplicatorError(
                f"the repo has nothing at {selector}" + (f" as of {at}" if at else ""),
                hint=f"see {command('log')}",
                state=UNCHANGED,
                kind="no-path",
            )
    if at or only:
        found.note(_scan(session, request))
    restoring = _Restore(session, request._replace(choices=choices if at else {}), view.tip if at else None)
    report = restoring.finished()
    report.messages[:0] = messages
    if only:
        return Restored(report)
    if not (session.preview or at):
        health.record_success(session.home)
    known = bool(view.saved(session.name).keys() - {"instance.json"})
    return Restored(report, known, *restoring.lacking(record))


def finish_restore(session: Session, pending: dict[str, Any] | None) -> None:
    """Do what a killed restore had left to do, except where the home has changed since it was asked for."""
    only, at = (pending["only"], pending["at"]) if pending else ((), None)
    request = Request(Mode.RESTORE, only=frozenset(only))
    if at:
        request = request._replace(choices=_values_in(session, session.view(at), request))
    _Restore(session, request, at, begun=pending is not None).finished()


class _Restore(Run):
    """Marks itself unfinished, since a sync of a half-restored home would drop its saved own values."""

    def __init__(self, session: Session, request: Request, at: str | None, *, begun: bool = False) -> None:
        super().__init__(session, request)
        self._pending = {"only": sorted(request.only), "at": at}
        self._asked, self._found, self._begun = request, Found(session), begun

    def prepare(self, view: View) -> Given:
        given = super().prepare(view)
        if self.session.preview:
            return given
        written = {(change.path, change.unit): change.new for change in self.report.changes}
        spared = self._found.changed(given.scan, given.state if self._begun else None, written)
        return given._replace(request=self._asked._replace(choices=given.request.choices, spared=spared))

    def finished(self) -> Report:
        report = self.complete()
        unwritten = self._unwritten()
        rest = {"command": "restore", "pending": {"only": sorted(unwritten), "at": None}, "unwritten": unwritten}
        for path in unwritten.keys() - self.session.state.standings.keys():
            # A sync writes the record anew from the state, and the next try reads that record.
            standings = {unit: standing.value for unit, standing in self._given.before(path).items()}
            self.session.journal.advance(Advance({}, {}, {path: standings}))
        self.session.journal.set(unfinished=rest if unwritten else None)
        self.session.journal.checkpoint()
        if not unwritten:
            self._found.forget()
        return report

    def _unwritten(self) -> dict[str, str]:
        """Why each path with saved values was not restored. Each later run tries again, and else holds it."""
        given = self._given
        places = {stored: given.catalog.place_of_stored(stored) for stored in given.saved if not self._pending["at"]}
        saved = [stored if place.artifact.is_tree else place.path for stored, place in places.items() if place]
        blocked = given.scan.held | self.skipped
        causes = {path: enclosing(path, blocked) for path in saved if self._asked.selects(path)}
        return {path: blocked[cause] for path, cause in causes.items() if cause}

    def carry_out(self, given: Given, plan: Plan, *, foreign: bool = False) -> bool:
        self._given, self._begun = given, True
        if not (given.request.only or given.request.choices) and (back := revenants(self.session.store, given)):
            # With a base they are deletions that have yet to arrive, instead of additions.
            plan.pushed.files.update(back)
            self.report.messages.append(
                f"{len(back):,} of the files here were deleted in the fleet; the next sync removes them."
            )
        self.session.journal.set(unfinished={"command": "restore", "pending": self._pending})
        return super().carry_out(given, plan)

    def lacking(self, record: Record) -> tuple[dict[str, list[str]], dict[str, str]]:
        scan, secrets = self._given.scan, {}
        for path, keys in record.secrets.items():
            present = scan.documents[path].secrets if path in scan.documents else {}
            if missing := [key for key in keys if key not in present]:
                secrets[path] = missing
        skills = {
            f"{folder}/{name}": identifier
            for folder, installed in record.hub_skills.items()
            for name, identifier in installed.items()
            if name not in scan.hub_skills.get(folder.removesuffix("skills"), {})
        }
        return secrets, skills


def _values_in(session: Session, view: View, request: Request) -> dict[Key, Choice]:
    """Every selected unit as this instance had it at `view`. Taken back, it goes out as an edit."""
    catalog, context = load_catalog(session.home, session.settings), session.context(view)
    choices: dict[Key, Choice] = {}
    for prefix, files in (("", view.files), (folder_of(session.name), view.saved(session.name))):
        for stored, entry in files.items():
            place = catalog.place_of_stored(stored)
            if place is None or not request.touches(stored if place.artifact.is_tree else place.path):
                continue
            if place.artifact.is_tree:
                if prefix or place.artifact.strategy != "own":
                    choices[stored, WHOLE] = Choice(entry, share=place.artifact.strategy != "own")
                continue
            try:
                units = strategy_named(place.artifact.strategy).parse(view.read(prefix + stored) or b"", context)
            except Unreadable:
                continue
            own = bool(prefix) and place.artifact.strategy not in ("soul", "agents")
            chosen = {unit: value for unit, value in units.items() if request.selects(place.path, unit)}
            chosen.pop("_config_version", None)
            choices |= {(place.path, unit): Choice(value, share=not own) for unit, value in chosen.items()}
    return choices


def _scan(session: Session, request: Request) -> Scan | None:
    return None if session.preview else Run(session, request).prepare(session.view(None)).scan
