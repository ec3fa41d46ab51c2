"""The review of what the agent learned: the net changes of the shared tree since a commit, and who made each."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from replicator.catalog import SUMMARIES
from replicator.engine.report import nouns_of, summary
from replicator.engine.revisions import SHORT_ID
from replicator.engine.session import Session
from replicator.git.store import Commit
from replicator.plan.model import Change
from replicator.repo.view import View
from replicator.steering.addresses import selects
from replicator.steering.differences import DiffRow, as_patch, difference
from replicator.steering.history import Files, instance_of, shared_tree, walk
from replicator.steering.net import NetChange
from replicator.strategies.blobs import mark_of
from replicator.strategies.model import Key
from replicator.system.hints import command


class Reviewed(NamedTuple):
    change: NetChange
    machines: list[str]
    """Those that had a part in it, in order. A commit by hand is known by its author."""
    rows: list[DiffRow]
    """For a unit of a document: its text before and after."""
    take_back: str

    def data(self) -> dict[str, Any]:
        change = self.change
        where = {"path": change.key[0], "unit": change.key[1], "label": change.label}
        what = {"kind": nouns_of(change.parts[0])[0], "action": change.action, "text": as_patch(self.rows)}
        version = mark_of([(part.path, part.unit, part.new) for part in change.parts])
        return where | what | {"version": version, "machines": self.machines, "take_back": self.take_back}


def review(session: Session, view: View, start: Commit, address: str = "") -> list[Reviewed]:
    """In the order of the kinds. Summaries of sessions are a record, not something learned, and are left out."""
    tree, before = shared_tree(session, view), session.view(start.id)
    changes = [change for change in tree.changes(before, view) if change.place.artifact not in SUMMARIES]
    if address:
        changes = [change for change in changes if any(selects(address, part) for part in change.parts)]
    touched: list[tuple[str, set[Key]]] = []
    for commit, files in walk(session.store, view.tip if changes else None, until=start.id):
        parts = (part for change in tree.changes(*_sides_of(files, view)) for part in change.parts)
        touched.append((instance_of(commit) or f"{commit.author} (by hand)", set(map(_key, parts))))

    reviewed = []
    for change in sorted(changes, key=lambda change: (change.place.artifact.rank, change.place.path)):
        machines = (name for name, keys in reversed(touched) if not keys.isdisjoint(map(_key, change.parts)))
        way_back = command("rollback", "--to", start.id[:SHORT_ID], "--only", change.address)
        reviewed.append(Reviewed(change, list(dict.fromkeys(machines)), _rows(change, view), way_back))
    return reviewed


def first_with_content(session: Session, view: View, history: Iterable[Commit]) -> Commit | None:
    """Where the review of a young repo starts. Going back any further would delete what the agent had before it joined.

    `history` has the newest first.
    """
    tree = shared_tree(session, view)
    for commit in reversed(list(history)):
        if any(map(tree.place, session.view(commit.id).files)):
            return commit
    return None


def account_of(reviewed: list[Reviewed]) -> str:
    """Such as `2 skills, 3 memories`."""
    return summary(part for each in reviewed for part in each.change.parts)


def _key(change: Change) -> Key:
    return change.path, change.unit


def _sides_of(files: Files, view: View) -> tuple[View, View]:
    """Only the files that one commit changed, before it and after."""
    before = {path: old for path, (old, _) in files.items() if old}
    after = {path: new for path, (_, new) in files.items() if new}
    return view.with_files(before), view.with_files(after)


def _rows(change: NetChange, view: View) -> list[DiffRow]:
    if change.place.artifact.is_tree or change.is_unreadable:
        return []
    return [
        row for part in change.parts for row in difference(change.place, part.unit, part.old, part.new, view.read_blob)
    ]
