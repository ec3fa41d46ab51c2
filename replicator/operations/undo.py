"""Takes a run back in this home, without the remote. What is undone stays local until a person resolves it."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from replicator.engine.report import Report
from replicator.engine.run import Run
from replicator.engine.session import Session
from replicator.engine.undo_log import PastRun, UndoLog, forget, past_runs
from replicator.plan.model import Given
from replicator.plan.notes import Note
from replicator.plan.planner import make_plan
from replicator.plan.request import Key, Request
from replicator.plan.state import WHOLE, Advance
from replicator.strategies.blobs import blob_of, enclosing, mode_of
from replicator.strategies.model import Choice, Mode, Standing, Unreadable
from replicator.strategies.text.merge import Clash, merge_text
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.hints import command


class Undone(NamedTuple):
    run: PastRun
    report: Report
    """Its notices name the units that were edited since, and kept."""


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
    return [Undone(run, _take_back(session, run, imagined)) for run in runs[:count]]


def finish_undo(session: Session, name: str) -> None:
    for run in past_runs(session.folder):
        if run.folder.name == name:
            _take_back(session, run, {})


def _take_back(session: Session, past: PastRun, imagined: dict[Key, str | None]) -> Report:
    """Safe to repeat: only a unit that still shows the run's work is touched.

    A preview leaves in `imagined` what the home would hold, for the preview of the run before.
    """
    run = Run(session, Request(Mode.PULL, session.preview, capture_all=True, undoing=True))
    run.undo = UndoLog(session.folder, "undo", shelf="undone")
    given = run.prepare(session.view(session.state.tip) if _is_cached(session) else session.fetch())
    choices, kept = _choices(given, past, imagined)
    if session.preview:
        imagined |= {key: choice.value for key, choice in choices.items()}
    if choices:
        only = tuple(f"{path}#{unit}" if unit else path for path, unit in choices)
        given = given._replace(request=given.request._replace(choices=choices, only=frozenset(only)))
        session.journal.set(unfinished={"command": "undo", "run": past.folder.name})
        session.journal.set(intents=[_with_undone(intent, choices) for intent in session.state.intents])
        run.carry_out(given, make_plan(given))
    if not session.preview:
        if not any(note.standing is Standing.HELD for note in run.report.notes):
            forget(past.folder)
        run.undo.prune(session.settings.undo)
    session.journal.set(unfinished=None)
    run.report.notes += kept
    return run.report


def _with_undone(intent: dict[str, Any], keys: Iterable[Key]) -> dict[str, Any]:
    """A push that proves to have landed brings its own standings, which would let the undo spread as an edit."""
    step = Advance(*intent["advance"])
    standings = {path: dict(units) for path, units in step.standings.items()}
    for path, unit in keys:
        if path in standings:
            standings[path][unit] = Standing.UNDONE.value
    return intent | {"advance": step._replace(standings=standings)}


def _is_cached(session: Session) -> bool:
    with suppress(ReplicatorError):
        return session.view(session.state.tip).tip is not None
    return False


def _choices(given: Given, past: PastRun, imagined: dict[Key, str | None]) -> tuple[dict[Key, Choice], list[Note]]:
    choices, kept = {}, []
    for path, (before, after, copy) in past.paths.items():
        place, document = given.catalog.place(path), given.scan.documents.get(path)
        if place is None:
            continue
        stock = given.scan.stock.get(enclosing(path, given.scan.stock) or "", {})
        entry = given.scan.files.get(path) or stock.get(path)
        now = document.units if document else {WHOLE: entry} if entry else {}
        if place.artifact.is_tree and copy:
            given.contents.add((past.folder / copy).read_bytes())
        for unit in {**before, **after}:
            old, new, current = before.get(unit), after.get(unit), imagined.get((path, unit), now.get(unit))
            if old in (new, current):
                continue
            if current != new:
                old = _without_change(given, path, place.artifact.is_tree, old, new, current) if unit == WHOLE else None
                if old is None:
                    kept.append(Note(path, unit, unit or path, Standing.AGREED, "it was edited since, and is kept"))
                    continue
            choices[path, unit] = Choice(old, share=False)
    return _keeping_edited_skills(choices, kept, given), kept


def _without_change(
    given: Given, path: str, is_tree: bool, old: str | None, new: str | None, now: str | None
) -> str | None:
    """A text that was edited after the run, with the run's lines alone taken back."""
    if old is None or new is None or now is None:
        return None
    try:
        if not is_tree:
            return merge_text(path, new.encode(), now.encode(), old.encode(), given.context).decode()
        base, local, other = (given.contents.read(blob_of(entry)) for entry in (new, now, old))
        return f"{mode_of(now)} {given.contents.add(merge_text(path, base, local, other, given.context))}"
    except (Clash, Unreadable, ReplicatorError):
        return None


def _keeping_edited_skills(choices: dict[Key, Choice], kept: list[Note], given: Given) -> dict[Key, Choice]:
    """A skill that arrived and was edited since stays whole."""
    leaving = {
        path.rpartition("/")[0] for (path, _), (value, _) in choices.items() if path.endswith("/SKILL.md") and not value
    }
    arrived = {note.path.rpartition("/")[0] for note in kept if note.path.endswith("/SKILL.md")}
    staying = (path for path in given.scan.files if (path, WHOLE) not in choices)
    edited = {folder for path in staying if (folder := enclosing(path, leaving))} if leaving else set()
    whole = edited | {folder for folder in arrived if f"{folder}/SKILL.md" in given.scan.files}
    return {key: choice for key, choice in choices.items() if choice.value or not enclosing(key[0], whole)}
