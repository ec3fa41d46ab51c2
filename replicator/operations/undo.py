"""Takes a run back in this home, without the remote. What is undone stays local until a person resolves it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from replicator.catalog import Place
from replicator.engine.observe import observe
from replicator.engine.report import Report
from replicator.engine.run import Run
from replicator.engine.session import Session
from replicator.engine.undo_log import BYTES, PastRun, Replaced, UndoLog, forget, past_runs
from replicator.plan.model import Given, LinkChange, Plan, PlanContents, SecretWrite
from replicator.plan.notes import Note, address_of
from replicator.plan.planner import make_plan
from replicator.plan.request import Request
from replicator.plan.state import Advance
from replicator.plan.versions import Versions
from replicator.repo.view import View
from replicator.strategies.blobs import blob_of, enclosing, entry_of, mode_of
from replicator.strategies.model import WHOLE, Choice, Key, Mode, Standing, Unreadable
from replicator.strategies.sides import Sides
from replicator.strategies.text.merge import Clash, merge_text
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.hints import command
from replicator.system.regular import read_regular

_REQUEST = Request(Mode.PULL, capture_all=True, undoing=True)


class Undone(NamedTuple):
    run: PastRun
    report: Report
    """Its notices name the units that were edited since, and kept."""
    resealed: tuple[str, ...] = ()
    """The files from which the secrets that had been unsealed are gone again."""


def undo(session: Session, count: int = 1) -> list[Undone]:
    """Take back the last `count` runs that changed the home, newest first."""
    runs = past_runs(session.folder)
    if not runs:
        raise ReplicatorError(
            "there is nothing to undo in this home",
            hint=f"older versions are in the repo: {command('log')}",
            state=UNCHANGED,
            kind="nothing-to-undo",
        )
    imagined: dict[Key, str | None] = {}
    return [_take_back(session, run, imagined) for run in runs[:count]]


def finish_undo(session: Session, unfinished: dict[str, Any]) -> None:
    for run in past_runs(session.folder):
        if run.folder.name == unfinished["run"]:
            _take_back(session, run, {})
    session.journal.set(unfinished=None)


def _begun(session: Session, past: PastRun) -> list[Key]:
    """The units of this run that a killed undo had set out to take back."""
    unfinished = session.state.unfinished or {}
    units = unfinished.get("units", ()) if unfinished.get("run") == past.folder.name else ()
    return [(path, unit) for path, unit in units]


def _note_as_undone(session: Session, keys: Iterable[Key]) -> None:
    """If such a unit was edited since the kill, or is unreadable, nothing shows whether it had been taken back first.

    Sent as an edit, it might replace what the fleet has. So it stays here, as any edit after an undo does.
    """
    standings: dict[str, dict[str, str]] = {}
    for path, unit in keys:
        standings.setdefault(path, dict(session.state.standings.get(path, {})))[unit] = Standing.UNDONE.value
    session.journal.advance(Advance({}, {}, standings))


def _take_back(session: Session, past: PastRun, imagined: dict[Key, str | None]) -> Undone:
    """Safe to repeat: only a unit that still shows the run's work is touched.

    A dry run leaves in `imagined` what the home would hold, for the dry run of the run before.
    """
    run = Run(session, _REQUEST)
    run.undo = UndoLog(session.folder, "undo", shelf="undone")
    reversal = _Reversal(session, observe(session, _any_view(session), _REQUEST), past, imagined)
    choices, secrets = reversal.choices, reversal.secret_writes
    _note_as_undone(session, filter(reversal.is_in_doubt, _begun(session, past)))
    if session.dry_run:
        imagined |= {key: choice.value for key, choice in choices.items()}
    if choices or secrets:
        intents = [_with_undone(intent, choices) for intent in session.state.intents]
        unfinished = {"command": "undo", "run": past.folder.name, "units": reversal.set_apart()}
        session.journal.set(unfinished=unfinished, intents=intents)
        run.carry_out(*reversal.plan())
    if not run.report.standing(Standing.HELD):  # Otherwise it stays, for another try.
        forget(past.folder)
    run.undo.prune(session.settings.undo)
    session.journal.set(unfinished=None)
    run.report.notes += reversal.kept
    return Undone(past, run.report, tuple(write.path for write in secrets if write.path not in run.skipped))


def _any_view(session: Session) -> View:
    """The last one seen, so that an undo works offline. Only a lost cache sends it to the remote."""
    if session.state.tip:
        with suppress(ReplicatorError):
            return session.last_seen()
    return session.fetch()


def _with_undone(intent: dict[str, Any], keys: Iterable[Key]) -> dict[str, Any]:
    """A push that proves to have landed brings its own standings, which would let the undo spread as an edit."""
    step = Advance(*intent["advance"])
    standings = {path: dict(units) for path, units in step.standings.items()}
    for path, unit in keys:
        if path in standings:
            standings[path][unit] = Standing.UNDONE.value
    return intent | {"advance": step._replace(standings=standings)}


class _Reversal:
    """Works out what takes a past run back, given the home as it is now."""

    def __init__(self, session: Session, given: Given, past: PastRun, imagined: dict[Key, str | None]) -> None:
        self._session, self._given, self._past, self._imagined = session, given, past, imagined
        self._versions = Versions(given)
        self._contents: list[bytes] = []
        self.choices: dict[Key, Choice] = {}
        self.secret_writes: list[SecretWrite] = []
        self.kept: list[Note] = []
        """What was edited after the run, and stays."""
        for path, replaced in past.paths.items():
            if BYTES in replaced.after:
                self._reverse_unsealing(path, replaced)
            elif place := given.catalog.place(path):
                self._reverse(place, path, replaced)
        self._keep_edited_skills_whole()
        self._reset_again = set(filter(self._is_reset_again, given.scan.documents))

    def plan(self) -> tuple[Given, Plan]:
        only = frozenset(map(address_of, self.choices))
        request = _REQUEST._replace(choices=self.choices, only=only, contents=tuple(self._contents))
        given = replace(self._given, request=request)
        plan = make_plan(given) if self.choices else Plan(PlanContents(given.read_blob))
        plan.secret_writes = self.secret_writes
        # What went with a link comes back by it.
        links = {path: LinkChange(at, link.target) for at, link in self._past.links.items() for path in link.paths}
        plan.writes = [write._replace(link=links.get(write.path, write.link)) for write in plan.writes]
        for path in self._reset_again:
            self._hold_again(plan, path)
        if self.choices:
            plan.memory = self._usage_now() | plan.memory
        return given, plan

    def is_in_doubt(self, key: Key) -> bool:
        """Whether the unit shows neither the run's work nor what was there before it."""
        return bool(enclosing(key[0], self._given.scan.held)) or any(note.key == key for note in self.kept)

    def set_apart(self) -> list[list[str]]:
        """The units in which the undo leaves this home different from the fleet."""
        versions = self._versions
        shared = (key for key in self.choices if not (versions.is_own_file(key[0]) or key[0] in self._reset_again))
        return [list(key) for key in shared if self.choices[key].value != versions.shared(key)]

    def _is_reset_again(self, path: str) -> bool:
        """Whether the run had repaired a reset, which as undone values would replace the saved own ones."""
        given, versions, document = self._given, self._versions, self._given.scan.documents[path]
        back = {unit: choice.value for (chosen, unit), choice in self.choices.items() if chosen == path}
        before, saved = given.state.before(path), versions.stored(path, given.folder) if back else {}
        if not any(before.get(unit) is Standing.OWN for unit in back.keys() & saved.keys()):
            return False
        local = {unit: value for unit, value in {**document.units, **back}.items() if value is not None}
        base, secrets = given.state.units.get(path, {}), frozenset(document.secrets)
        sides = Sides(base, local, versions.stored(path), before, saved, secrets=secrets)
        accident = document.place.artifact.document.accident(sides, back, given.context_for(path), wiped=False)
        return accident is not None and accident.whole

    def _hold_again(self, plan: Plan, path: str) -> None:
        """Only the file goes back. The base and the standings stay, so the guard holds it as it did before."""
        held = Advance({}, {}, {path: {**self._given.state.standings.get(path, {}), WHOLE: Standing.HELD.value}})
        plan.pushed.units.pop(path, None)
        plan.pushed.standings.pop(path, None)
        plan.writes = [write._replace(advance=held) if write.path == path else write for write in plan.writes]
        plan.notes = [note for note in plan.notes if note.path != path or note.standing is Standing.HELD]
        plan.notes.append(Note(path, WHOLE, path, Standing.AGREED, "it is reset again, and the next sync holds it"))

    def _usage_now(self) -> dict[str, tuple[int, int]]:
        """The report gives the usage of every file with a size limit. The plan has only those that it changes."""
        scan, usage = self._given.scan, {}
        for path, document in scan.documents.items():
            strategy = document.place.artifact.document
            if (limit := strategy.limit(path, scan.units(document.place.config))) is not None:
                usage[path] = strategy.usage(document.units), limit
        return usage

    def _reverse(self, place: Place, path: str, replaced: Replaced) -> None:
        copy = self._copy(replaced) if place.artifact.is_tree else None
        if copy is not None:
            self._contents.append(copy)
        for unit in {**replaced.before, **replaced.after}:
            old, new = replaced.before.get(unit), replaced.after.get(unit)
            now = self._imagined.get((path, unit), self._versions.local((path, unit)))
            if old in (new, now):
                continue  # The run did not change this unit, or it is back already.
            if now == new:
                self.choices[path, unit] = Choice(old, share=False)
            elif unit == WHOLE and old and new and now and (text := self._without_run(path, copy, old, new, now)):
                if text != now:  # Else an undo that was killed has taken the lines back already.
                    self.choices[path, unit] = Choice(text, share=False)
            else:
                self._keep(path, unit)

    def _without_run(self, path: str, copy: bytes | None, old: str, new: str, now: str) -> str | None:
        """A text that was edited after the run, with the run's lines alone taken back. `None` if the two overlap.

        The values are entries if there is a `copy` of the old file, and else the texts themselves.
        """
        given = self._given
        try:
            if copy is None:
                return merge_text(path, new.encode(), now.encode(), old.encode(), given.context).decode()
            self._session.store.fetch_older([blob_of(new)])
            merged = merge_text(path, given.read_blob(blob_of(new)), given.read_blob(blob_of(now)), copy, given.context)
        except (Clash, Unreadable, ReplicatorError):
            return None
        self._contents.append(merged)
        return entry_of(merged, mode_of(now))

    def _reverse_unsealing(self, path: str, replaced: Replaced) -> None:
        """Secrets are no units, so such a file goes back whole or not at all."""
        old = self._copy(replaced)
        try:
            now = read_regular(self._given.scan.at(path), self._session.settings.limits.file_size)
        except Unreadable:
            now = b""
        if now is not None and entry_of(now) == replaced.after[BYTES]:
            self.secret_writes.append(SecretWrite(path, now, old))
        elif now != old:
            self._keep(path, WHOLE)

    def _copy(self, replaced: Replaced) -> bytes | None:
        return (self._past.folder / replaced.copy).read_bytes() if replaced.copy else None

    def _keep(self, path: str, unit: str) -> None:
        self.kept.append(Note(path, unit, unit or path, Standing.AGREED, "it was edited since, and is kept"))

    def _keep_edited_skills_whole(self) -> None:
        """A skill that arrived and was edited since loses none of its files."""
        removed = {path for (path, _), choice in self.choices.items() if not choice.value}
        leaving = self._skill_folders(removed)
        files = self._given.scan.files
        # Its manifest was edited; or the manifest would go, and some other file in it stays.
        whole = self._skill_folders(note.path for note in self.kept if note.path in files)
        for path in files:
            if (path, WHOLE) not in self.choices and (folder := enclosing(path, leaving)):
                whole.add(folder)
        for path in removed:
            if enclosing(path, whole):
                del self.choices[path, WHOLE]

    def _skill_folders(self, paths: Iterable[str]) -> set[str]:
        """The folders of which these paths have the manifest."""
        folders = set()
        for path in paths:
            place = self._given.catalog.place(path)
            if place and place.artifact.is_tree and place.artifact.tree.is_manifest(path):
                folders.add(path.rpartition("/")[0])
        return folders
