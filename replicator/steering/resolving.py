"""Carries a person's picks out, and says what truly became of each.

A pick holds only for the versions that it rests on: if either moved meanwhile, nothing is changed.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from replicator.engine.decisions import decisions_for, encoded_decisions, file_of, mark_of
from replicator.engine.plan import Given, Key, Request
from replicator.engine.report import Report
from replicator.engine.run import Run
from replicator.engine.session import Session
from replicator.engine.view import View
from replicator.errors import ReplicatorError
from replicator.hints import command
from replicator.steering.choosing import Pick, Picks
from replicator.steering.conflicts import Conflict
from replicator.steering.look import Look, require_member
from replicator.steering.versions import Versions, address_of
from replicator.strategies.model import Mode, Standing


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
        require_member(session, look.given.view)
    report = Report(session.name, Mode.SYNC, session.preview)
    if choices:
        subject = f"{session.name}: resolve {_subject(list(choices))}"
        request = Request(
            dry_run=session.preview, only=tuple(map(address_of, choices)), choices=choices, message=subject
        )
        report = _Resolving(session, request, picks).complete()
    outcomes = [_outcome(key, pick, report, look.versions) for key, pick in picks.units.items()]
    told = {key: picks.units[key] for outcome in outcomes if outcome.told and (key := (outcome.path, outcome.unit))}
    if told:
        subject = f"{session.name}: resolve {_subject(list(told))}"
        report.commit = session.publish(lambda view: _decisions(view, told), subject) or report.commit
    left = (_left_open(conflicts[key], pick, look.versions) for key, pick in picks.units.items() if key in conflicts)
    return Resolved(report, outcomes, [conflict for conflict in left if conflict.others])


class _Resolving(Run):
    def __init__(self, session: Session, request: Request, picks: Picks) -> None:
        super().__init__(session, request)
        self._picks = picks

    def prepare(self, view: View) -> Given:
        given = super().prepare(view)
        versions = Versions(given)
        for key, choice in self.request.choices.items():
            pick = self._picks.units[key]
            if versions.local(key) != pick.local or versions.shared(key) not in (pick.shared, choice.value):
                raise ReplicatorError(
                    f"{address_of(key)} changed while it was being resolved",
                    hint=f"look again: {command('conflicts')}",
                    state="This home keeps its newer version." if versions.local(key) != pick.local else "",
                    kind="changed",
                )
        for blob in self._picks.blobs:
            given.contents.add(blob)
        return given


def _outcome(key: Key, pick: Pick, report: Report, versions: Versions) -> Outcome:
    refused = _refusal(key, pick, report, versions.kind(key[0]))
    shared = bool(pick.choice and pick.choice.share and not refused)
    return Outcome(*key, pick.label, refused, shared, () if refused else tuple(pick.overruled))


def _refusal(key: Key, pick: Pick, report: Report, kind: str) -> str:
    if pick.choice is None:
        return ""
    notes = [
        n for n in report.notes if n.path == key[0] and n.unit in (key[1], "") and n.standing is not Standing.AGREED
    ]
    if blocking := [note for note in notes if note.standing.needs_person or note.standing is Standing.WAITING]:
        return blocking[0].reason
    if kind in ("cron", "own"):  # A job's value differs by home, and an own file has no shared side in the plan.
        return ""
    after = {"in": pick.local, "out": pick.shared}
    after |= {change.direction: change.new for change in report.changes if (change.path, change.unit) == key}
    value, share = pick.choice
    if after["in"] == value and (after["out"] == value or not share):
        return ""
    return next((note.reason for note in notes if note.reason), "it stays on each machine")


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
    return {file_of(name): encoded_decisions(decisions_for(view, name) | new) for name, new in marks.items()}


def _subject(keys: list[Key]) -> str:
    return ascii(keys[0][0])[1:-1] if len({path for path, _ in keys}) == 1 else f"{len(keys):,} units"
