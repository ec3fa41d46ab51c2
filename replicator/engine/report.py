"""What a run did, or would do, in the user's terms."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal

from replicator.plan.notes import Note
from replicator.strategies.model import Cause, Mode, Standing

if TYPE_CHECKING:
    from replicator.catalog import Artifact
    from replicator.plan.model import Change

Displacement = Literal["", "replaced", "retired", "copied"]

_LISTS = {
    "conflicts": Standing.CONFLICT,
    "notices": Standing.AGREED,
    "held": Standing.HELD,
    "own": Standing.OWN,
    "waiting": Standing.WAITING,
    "drift": Standing.DRIFT,
    "undone": Standing.UNDONE,
}
"""The lists of notes in the `--json` form."""


class Report(SimpleNamespace):
    """An idle run makes one too, so it is no dataclass: importing that module would be a sixth of such a run."""

    def __init__(self, instance: str, mode: Mode, dry_run: bool = False, commit: str | None = None) -> None:
        self.instance, self.mode, self.dry_run = instance, mode, dry_run
        self.changes: list[Change] = []
        self.notes: list[Note] = []
        """Conflicts, held units, own values, waiting entries, drift, undone units and notices."""
        self.commit = commit
        """The commit that this run pushed."""
        self.tip: str | None = None
        self.displaced: Displacement = ""
        """How this home lost its name, if it has. It then only receives."""
        self.snapshots_skipped = False
        self.replayed = False
        """The run took the idle path, so this is the last run's report."""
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
        reworded, moved = _reworded_and_moved([change for change in arrived if change.old is None])
        gone = (change for change in arrived if change.new is None and _is_all_of_it(change))
        return summary(change for change in gone if change.path not in reworded and change.old not in moved)

    @property
    def hermes_needs(self) -> str:
        """`restart`, `new-session` or nothing: what it takes for Hermes to see all that arrived."""
        needs = {change.place.artifact.hermes_needs for change in self.going("in")}
        return next((need for need in ("restart", "new-session") if need in needs), "")

    def going(self, direction: str) -> list[Change]:
        return [change for change in self.changes if change.direction == direction]

    def standing(self, standing: Standing) -> list[Note]:
        """Without the values that Hermes wrote by itself, of which a config may have hundreds."""
        return [note for note in self.notes if note.standing is standing and note.cause is not Cause.UNCHOSEN]

    def data(self) -> dict[str, Any]:
        """The `--json` form. It names units and never holds their values."""
        return {
            "instance": self.instance,
            "mode": self.mode.value,
            "dry_run": self.dry_run,
            "account": self.account,
            "commit": self.commit,
            "tip": self.tip,
            "in": list(map(_change, self.going("in"))),
            "out": list(map(_change, self.going("out"))),
            **{name: list(map(_note, self.standing(standing))) for name, standing in _LISTS.items()},
            "memory": {path: {"used": used, "limit": limit} for path, (used, limit) in self.memory.items()},
            "hermes_needs": self.hermes_needs or None,
            "displaced": self.displaced or None,
            "snapshots_skipped": self.snapshots_skipped,
            "messages": self.messages,
        }


def summary(changes: Iterable[Change]) -> str:
    """Such as `2 skills, 3 memories, 1 setting`."""
    by_place: dict[tuple[str, tuple[str, str]], dict[str, Change]] = {}
    for change in changes:
        # The files of one skill share a label, and count as one.
        by_place.setdefault((change.place.path, nouns_of(change)), {})[change.unit or change.label] = change
    counts: Counter[tuple[str, str]] = Counter()
    artifacts: dict[tuple[str, str], Artifact] = {}
    for things in by_place.values():
        first = next(iter(things.values()))
        nouns = nouns_of(first)
        artifacts[nouns] = first.place.artifact
        counts[nouns] += len(things) - _rewordings(first.place.artifact, things.values())
    ranked = sorted(counts, key=lambda nouns: artifacts[nouns].rank)
    return ", ".join(_counted(counts[nouns], nouns, artifacts[nouns]) for nouns in ranked)


def nouns_of(change: Change) -> tuple[str, str]:
    artifact = change.place.artifact
    if artifact.is_tree and artifact.tree.counts_folders and change.label == change.path:
        return "file", "files"  # It lies in no skill, as a category's description does.
    return (artifact.noun, f"{artifact.noun}s") if artifact.is_tree else artifact.document.noun


def _reworded_and_moved(added: list[Change]) -> tuple[set[str], set[str | None]]:
    """The documents in which a removal may be a rewording, and the entries of files that may only have moved."""
    reworded = {change.path for change in added if _is_named_by_content(change.place.artifact)}
    return reworded, {change.new for change in added if change.place.artifact.is_tree}


def _rewordings(artifact: Artifact, changes: Iterable[Change]) -> int:
    """A reworded entry is one that goes and one that comes, but to a person it is one change."""
    if not _is_named_by_content(artifact):
        return 0
    actions = Counter(change.action for change in changes)
    return min(actions["add"], actions["remove"])


def _counted(count: int, nouns: tuple[str, str], artifact: Artifact) -> str:
    one, many = nouns
    if count != 1:
        return f"{count:,} {many}"
    is_a_name = not artifact.is_tree and artifact.document.one_unit
    return one if is_a_name else f"1 {one}"


def _is_named_by_content(artifact: Artifact) -> bool:
    return not artifact.is_tree and artifact.document.named_by_content


def _is_all_of_it(change: Change) -> bool:
    """A skill is gone when its manifest is. The removal of any other file in it is an edit."""
    artifact = change.place.artifact
    return not (artifact.is_tree and artifact.tree.counts_folders) or artifact.tree.is_manifest(change.path)


def _change(change: Change) -> dict[str, str]:
    kind = nouns_of(change)[0]
    return {"path": change.path, "unit": change.unit, "label": change.label, "kind": kind, "action": change.action}


def _note(note: Note) -> dict[str, Any]:
    fields = {"path": note.path, "unit": note.unit, "label": note.label, "reason": note.reason}
    return fields | {"fingerprints": list(note.fingerprints)}
