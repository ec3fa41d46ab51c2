"""What a run did, or would do, in the user's terms."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from replicator.plan.notes import Note
from replicator.strategies.model import Mode, Standing
from replicator.strategies.registry import strategy_named

if TYPE_CHECKING:
    from replicator.plan.model import Change

_REWORDED = ("memory", "fact")


class Report(SimpleNamespace):
    """Not a dataclass, like all that an idle run imports: that module and its classes would be a sixth of the run."""

    def __init__(self, instance: str, mode: Mode, dry_run: bool = False, commit: str | None = None) -> None:
        self.instance, self.mode, self.dry_run = instance, mode, dry_run
        self.changes: list[Change] = []
        self.notes: list[Note] = []
        """Conflicts, held units, own values, waiting entries, drift, undone units and notices."""
        self.commit = commit
        """The commit that this run pushed."""
        self.tip: str | None = None
        self.displaced = ""
        """`replaced`, `retired` or `copied` if this home does not hold its name. It then only receives."""
        self.snapshots_skipped = False
        self.replayed = False
        """The home was at rest, so this is the last run's report."""
        self.memory: dict[str, tuple[int, int]] = {}
        """By memory file: characters used, and the limit."""
        self.messages: list[str] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Report, (self.instance, self.mode), vars(self)

    def but(self, **fields: Any) -> Report:
        """A copy with some fields changed."""
        report = Report(self.instance, self.mode)
        vars(report).update(vars(self), **fields)
        return report

    @property
    def needs_person(self) -> bool:
        return bool(self.displaced) or any(note.standing.needs_person for note in self.notes)

    @property
    def account(self) -> str:
        """Such as `in: 2 skills, 3 memories; out: 1 skill`. Empty if nothing moves."""
        parts = ((direction, summary(self.going(direction))) for direction in ("in", "out"))
        return "; ".join(f"{direction}: {text}" for direction, text in parts if text)

    @property
    def removed(self) -> str:
        """The part of what came in that is gone from the home altogether, not edited or reworded."""
        arrived = self.going("in")
        reworded = {c.path for c in arrived if c.old is None and nouns_of(c)[0] in _REWORDED}
        moved = {c.new for c in arrived if c.old is None and c.place.artifact.is_tree}
        gone = (c for c in arrived if c.new is None and c.path not in reworded and c.old not in moved)
        return summary(c for c in gone if c.place.artifact.noun != "skill" or c.path.endswith("/SKILL.md"))

    @property
    def hermes_needs(self) -> str:
        """`restart`, `new-session` or nothing: what it takes for Hermes to see all that arrived."""
        needs = {_needs(change) for change in self.going("in")}
        return next((need for need in ("restart", "new-session") if need in needs), "")

    def going(self, direction: str) -> list[Change]:
        return [change for change in self.changes if change.direction == direction]

    def standing(self, standing: Standing) -> list[Note]:
        return [note for note in self.notes if note.standing is standing]

    def data(self) -> dict[str, Any]:
        """The `--json` form. It names units and never holds their values."""
        kinds = {"conflicts": Standing.CONFLICT, "notices": Standing.AGREED}
        kinds |= {standing.value: standing for standing in Standing if standing not in kinds.values()}
        return {
            "instance": self.instance,
            "mode": self.mode.value,
            "dry_run": self.dry_run,
            "account": self.account,
            "commit": self.commit,
            "tip": self.tip,
            **{direction: [_change(change) for change in self.going(direction)] for direction in ("in", "out")},
            **{name: [_note(note) for note in self.standing(standing)] for name, standing in kinds.items()},
            "memory": {path: {"used": used, "limit": limit} for path, (used, limit) in self.memory.items()},
            "hermes_needs": self.hermes_needs or None,
            "displaced": self.displaced or None,
            "snapshots_skipped": self.snapshots_skipped,
            "messages": self.messages,
        }


def summary(changes: Iterable[Change]) -> str:
    """Such as `2 skills, 3 memories, 1 setting`."""
    things = {(nouns_of(change), change.place.path, change.unit or change.label): change for change in changes}
    counts = Counter(nouns for nouns, _, _ in things)
    # A reworded entry is one that goes and one that comes, but to a person it is one change.
    actions = Counter((key[:2], change.action) for key, change in things.items() if key[0][0] in _REWORDED)
    for (nouns, path), action in actions:
        counts[nouns] -= min(actions[(nouns, path), "add"], actions[(nouns, path), "remove"]) * (action == "add")
    order = ("skill", "memory", "fact", "setting", "job")
    ranked = sorted(counts, key=lambda nouns: order.index(nouns[0]) if nouns[0] in order else len(order))
    return ", ".join(
        nouns[0]
        if nouns[0].endswith(".md") and counts[nouns] == 1
        else f"{counts[nouns]:,} {nouns[counts[nouns] != 1]}"
        for nouns in ranked
    )


def nouns_of(change: Change) -> tuple[str, str]:
    artifact = change.place.artifact
    if artifact.is_tree:
        return artifact.noun, f"{artifact.noun}s"
    if artifact.strategy in ("soul", "agents"):
        return artifact.path, f"{artifact.path} files"
    return strategy_named(artifact.strategy).noun


def _needs(change: Change) -> str:
    artifact = change.place.artifact
    if artifact.path in ("skills", "hooks", "plugins", "config.yaml"):
        return "restart"
    return "new-session" if artifact.strategy in ("memory", "soul", "agents") else ""


def _change(change: Change) -> dict[str, str]:
    kind = nouns_of(change)[0]
    return {"path": change.path, "unit": change.unit, "label": change.label, "kind": kind, "action": change.action}


def _note(note: Note) -> dict[str, Any]:
    fields = {"path": note.path, "unit": note.unit, "label": note.label, "reason": note.reason}
    return fields | {"fingerprints": list(note.fingerprints)}
