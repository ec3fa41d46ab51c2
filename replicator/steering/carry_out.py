"""Carries a person's picks out, and says what truly became of each.

A pick holds only for the versions that it rests on: if either moved meanwhile, nothing is changed.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from replicator.catalog import Place
from replicator.engine.observe import Look
from replicator.engine.report import Report
from replicator.engine.run import Run
from replicator.plan.model import Given, Plan
from replicator.plan.notes import Note, address_of
from replicator.plan.planner import make_plan
from replicator.plan.request import Request
from replicator.plan.versions import Versions
from replicator.repo.choices import choices_file, choices_left_for, encoded_choices
from replicator.repo.view import View
from replicator.steering.choices import Pick, Picks
from replicator.steering.conflicts import Conflict
from replicator.strategies.blobs import mark_of
from replicator.strategies.model import WHOLE, Choice, Key, Mode, Standing
from replicator.system.errors import ReplicatorError
from replicator.system.hints import command


class Outcome(NamedTuple):
    path: str
    unit: str
    label: str
    refused: str
    """Why the choice was not carried out, or not in full."""
    shared: bool
    """Whether the fleet gets the version."""
    told: tuple[str, ...]
    """The instances whose side gives way at their next sync."""


@dataclass
class Resolved:
    report: Report
    outcomes: list[Outcome] = field(default_factory=list)
    still_open: list[Conflict] = field(default_factory=list)
    """Other instances' sides of the same units."""

    def data(self) -> dict[str, Any]:
        return self.report.data() | {
            "resolved": [outcome._asdict() for outcome in self.outcomes if not outcome.refused],
            "refused": [outcome._asdict() for outcome in self.outcomes if outcome.refused],
            "still_open": [conflict.data() for conflict in self.still_open],
        }


def carry_out(look: Look, picks: Picks, conflicts: dict[Key, Conflict]) -> Resolved:
    session = look.session
    choices = {key: pick.choice for key, pick in picks.units.items() if pick.choice}
    if any(choice.share for choice in choices.values()) or any(pick.overruled for pick in picks.units.values()):
        session.require_name(look.given.view)
    report = Report(session.name, Mode.SYNC, session.preview)
    if choices:
        subject = f"{session.name}: resolve {_subject(list(choices))}"
        request = Request(
            only=frozenset(map(address_of, choices)), choices=choices, contents=tuple(picks.blobs), message=subject
        )
        report = Run(session, request, partial(_plan_if_unchanged, picks)).complete()
    outcomes = list(_outcomes(picks, report, look.versions))
    told = {key: picks.units[key] for outcome in outcomes if outcome.told and (key := (outcome.path, outcome.unit))}
    if told:
        subject = f"{session.name}: resolve {_subject(list(told))}"
        report.commit = session.publish(lambda view: _decisions(view, told), subject) or report.commit
    left = (_left_open(conflicts[key], pick, look.versions) for key, pick in picks.units.items() if key in conflicts)
    return Resolved(report, outcomes, [conflict for conflict in left if conflict.others])


def _plan_if_unchanged(picks: Picks, given: Given) -> Plan:
    versions = Versions(given)
    for key, choice in given.request.choices.items():
        pick = picks.units[key]
        edited_here = versions.local(key) != pick.local
        # After a push whose answer was lost, the shared version is the chosen one already.
        if edited_here or versions.shared(key) not in (pick.shared, choice.value):
            raise ReplicatorError(
                f"{address_of(key)} changed while it was being resolved",
                hint=f"look again: {command('conflicts')}",
                state="This home keeps its newer version." if edited_here else "",
                kind="changed",
            )
    return make_plan(given)


def _outcomes(picks: Picks, report: Report, versions: Versions) -> Iterator[Outcome]:
    notes = {(note.path, note.unit): note for note in report.notes if note.standing is not Standing.AGREED}
    moved = {(change.direction, change.path, change.unit): change.new for change in report.changes}
    for key, pick in picks.units.items():
        after = moved.get(("in", *key), pick.local), moved.get(("out", *key), pick.shared)
        note = notes.get((key[0], WHOLE)) or notes.get(key)
        refused = _refusal(pick.choice, *after, note, versions.place(key[0])) if pick.choice else ""
        shared = bool(pick.choice and pick.choice.share and not refused)
        yield Outcome(*key, pick.label, refused, shared, () if refused else tuple(pick.overruled))


def _refusal(choice: Choice, home: str | None, shared: str | None, note: Note | None, place: Place | None) -> str:
    """Why the unit did not end up as chosen, if it did not."""
    if note and (note.standing.needs_person or note.standing is Standing.WAITING):
        return note.reason
    if place and place.artifact.is_own:
        return ""  # An own file has no shared side in the plan.
    shows = place.artifact.document.shows_choice if place and not place.artifact.is_tree else operator.eq
    if shows(choice.value, home) and (shows(choice.value, shared) or not choice.share):
        return ""
    return note.reason if note and note.reason else "it stays on each machine"


def _left_open(conflict: Conflict, pick: Pick, versions: Versions) -> Conflict:
    value = pick.choice.value if pick.choice else pick.shared
    others = (
        name for name in conflict.others if name not in pick.overruled and versions.of(name, conflict.key) != value
    )
    return conflict._replace(here=False, others=tuple(others))


def _decisions(view: View, picks: dict[Key, Pick]) -> dict[str, bytes]:
    marks: dict[str, dict[Key, str]] = {}
    for key, pick in picks.items():
        for name, side in pick.overruled.items():
            marks.setdefault(name, {})[key] = mark_of(side)
    return {choices_file(name): encoded_choices(choices_left_for(view, name) | new) for name, new in marks.items()}


def _subject(keys: list[Key]) -> str:
    return ascii(keys[0][0])[1:-1] if len({path for path, _ in keys}) == 1 else f"{len(keys):,} units"
