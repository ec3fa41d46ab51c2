"""Carries a person's choices out, and says what became of each.

A choice holds only for the versions that the person saw: if either has changed meanwhile, nothing is done.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from replicator.catalog import Place
from replicator.engine.observe import Look
from replicator.engine.report import Report
from replicator.engine.run import Run
from replicator.engine.session import Session
from replicator.plan.model import Given, Plan
from replicator.plan.notes import Note, address_of
from replicator.plan.planner import make_plan
from replicator.plan.request import Request
from replicator.plan.versions import Versions
from replicator.repo.choices import choices_file, choices_left_for, encoded_choices
from replicator.repo.view import View
from replicator.steering.choices import Choices, UnitChoice
from replicator.steering.conflicts import Conflict
from replicator.strategies.blobs import mark_of
from replicator.strategies.model import WHOLE, Choice, Key, Mode, Standing
from replicator.system.errors import ReplicatorError
from replicator.system.hints import command
from replicator.system.words import counted


class ChoiceResult(NamedTuple):
    path: str
    unit: str
    label: str
    refused: str
    """Why the choice was not carried out, or not in full."""
    shared: bool
    """Whether the fleet gets the version."""
    told: tuple[str, ...]
    """The instances whose side gives way at their next sync."""

    @property
    def key(self) -> Key:
        return self.path, self.unit


@dataclass
class Resolved:
    report: Report
    results: list[ChoiceResult] = field(default_factory=list)
    still_open: list[Conflict] = field(default_factory=list)
    """Other instances' sides of the same units."""
    kept: bool = False
    """The results are of `--own`: each machine keeps what it has."""

    def data(self) -> dict[str, Any]:
        return self.report.data() | {
            "resolved": [result._asdict() for result in self.results if not result.refused],
            "refused": [result._asdict() for result in self.results if result.refused],
            "still_open": [conflict.data() for conflict in self.still_open],
        }


def carry_out(look: Look, choices: Choices, conflicts: dict[Key, Conflict]) -> Resolved:
    """First in this home and the shared tree; then the instances that are to give way are told."""
    session = look.session
    if any(choice.is_shared or choice.overruled for choice in choices.units.values()):
        session.require_name(look.given.view)
    session.circumstances.note_owed(look.plan.owed)  # With the choices made, the accident may no longer show.
    report = _run_here(session, choices)
    results = list(_results(choices, report, look.versions))
    if overruling := {result.key: choices.units[result.key] for result in results if result.told}:
        commit = session.publish(partial(_files_for_others, overruling), _subject(session, list(overruling)))
        report.commit = commit or report.commit
    left = (_left_open(conflicts[key], one, look.versions) for key, one in choices.units.items() if key in conflicts)
    return Resolved(report, results, [conflict for conflict in left if conflict.others and not conflict.goes_with])


def _run_here(session: Session, choices: Choices) -> Report:
    here = {key: choice.here for key, choice in choices.units.items() if choice.here}
    if not here:
        return Report(session.name, Mode.SYNC, session.dry_run)
    request = Request(
        only=frozenset(map(address_of, here)),
        choices=here,
        contents=tuple(choices.blobs),
        message=_subject(session, list(here)),
    )
    return Run(session, request, partial(_plan_if_unchanged, choices)).complete()


def _plan_if_unchanged(choices: Choices, given: Given) -> Plan:
    versions = Versions(given)
    for key, choice in given.request.choices.items():
        seen = choices.units[key]
        edited_here = versions.local(key) != seen.local
        # After a push whose answer was lost, the shared version is the chosen one already.
        if edited_here or versions.shared(key) not in (seen.shared, choice.value):
            raise ReplicatorError(
                f"{address_of(key)} changed while it was being resolved",
                hint=f"look again: {command('conflicts')}",
                state="This home keeps its newer version." if edited_here else "",
                kind="changed",
            )
    return make_plan(given)


def _results(choices: Choices, report: Report, versions: Versions) -> Iterator[ChoiceResult]:
    notes = {(note.path, note.unit): note for note in report.notes if note.standing is not Standing.AGREED}
    moved = {(change.direction, change.path, change.unit): change.new for change in report.changes}
    for key, choice in choices.units.items():
        refused = ""
        if choice.here:
            home, shared = moved.get(("in", *key), choice.local), moved.get(("out", *key), choice.shared)
            note = notes.get((key[0], WHOLE)) or notes.get(key)
            refused = _refusal(choice.here, home, shared, note, versions.place(key[0]))
        if refused:
            yield ChoiceResult(*key, choice.label, refused, shared=False, told=())
        else:
            yield ChoiceResult(*key, choice.label, "", choice.is_shared, tuple(choice.overruled))


def _refusal(choice: Choice, home: str | None, shared: str | None, note: Note | None, place: Place | None) -> str:
    """Why the unit did not end up as chosen, given its values after the run. Empty if it did."""
    if note and (note.standing.needs_person or note.standing is Standing.WAITING):
        return note.reason
    if _shows(choice, home, shared, place):
        return ""
    return note.reason if note and note.reason else "it stays on each machine"


def _shows(choice: Choice, home: str | None, shared: str | None, place: Place | None) -> bool:
    values = [home, shared] if choice.share else [home]
    if place and place.artifact.is_own:
        return True  # An own file has no shared side in the plan.
    if place and not place.artifact.is_tree:
        return all(place.artifact.document.shows_choice(choice.value, value) for value in values)
    return all(value == choice.value for value in values)


def _left_open(conflict: Conflict, choice: UnitChoice, versions: Versions) -> Conflict:
    """The conflict with only those sides that neither give way nor equal what was chosen."""
    value = choice.here.value if choice.here else choice.shared
    staying = (name for name in conflict.others if name not in choice.overruled)
    others = tuple(name for name in staying if versions.of(name, conflict.key) != value)
    return conflict._replace(here=False, others=others)


def _files_for_others(choices: dict[Key, UnitChoice], view: View) -> dict[str, bytes]:
    """The file of choices of each overruled instance, with these added to any that wait there already."""
    marks: dict[str, dict[Key, str]] = {}
    for key, choice in choices.items():
        for name, side in choice.overruled.items():
            marks.setdefault(name, {})[key] = mark_of(side)
    return {choices_file(name): encoded_choices(choices_left_for(view, name) | new) for name, new in marks.items()}


def _subject(session: Session, keys: list[Key]) -> str:
    """Of the commit."""
    in_one_file = len({path for path, _ in keys}) == 1
    what = ascii(keys[0][0])[1:-1] if in_one_file else counted(len(keys), "unit")
    return f"{session.name}: resolve {what}"
