"""The repo's history: a walk through its commits, and which instance changed which skill, entry, key or job in each.

What changed is read from a commit's files, not from its message.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from replicator.catalog import Catalog, Place
from replicator.engine.observe import catalogs_elsewhere
from replicator.engine.report import nouns_of
from replicator.engine.session import TRAILER, Session
from replicator.git.store import Commit, MissingObject, Store
from replicator.live.scan import load_catalog
from replicator.plan.model import Change
from replicator.repo.records import split_instance
from replicator.repo.view import View
from replicator.settings.schema import Settings
from replicator.steering.addresses import selects
from replicator.steering.net import SharedTree
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.model import WHOLE, Context, Units, Unreadable

Files = dict[str, tuple[str | None, str | None]]
"""By path in the repo: the entry before and after."""


def history_of(store: Store, tip: str | None, *, offline: bool = False) -> Iterator[Commit]:
    """Newest first. Offline, it ends where the cache does."""
    for commit in store.history(tip) if tip else ():
        yield commit
        if offline and commit.parents and not _is_cached(store, commit.parents[0]):
            return


def walk(store: Store, tip: str | None, *, offline: bool = False, until: str = "") -> Iterator[tuple[Commit, Files]]:
    """Each commit after `until` with what it changed, newest first."""
    for commit in history_of(store, tip, offline=offline):
        parent = commit.parents[0] if commit.parents else None
        if commit.id == until or (offline and parent and not _is_cached(store, parent)):
            return
        yield commit, store.changes(parent, commit.id)


def earlier_versions(
    store: Store, view: View, context: Context, place: Place, stored: str
) -> Iterator[tuple[bytes, Units]]:
    """The readable versions that a document had at a path of the repo, newest first."""
    for _, files in walk(store, view.tip):
        if (old := files.get(stored, (None, None))[0]) and is_file(old):
            with suppress(Unreadable):
                data = view.read_blob(blob_of(old))
                yield data, place.artifact.document.parse(data, context)


def last_shared(store: Store, view: View, context: Context, place: Place, unit: str) -> str | None:
    """The value that a unit had when it left the shared tree."""
    versions = earlier_versions(store, view, context, place, place.stored)
    return next((units[unit] for _, units in versions if unit in units), None)


def shared_tree(session: Session, view: View) -> SharedTree:
    """With what this home leaves out, and what only other instances include."""
    catalogs = [load_catalog(session.home, session.settings), Catalog(Settings())]
    return SharedTree([*catalogs, *catalogs_elsewhere(view, session.name)], session.context(view))


def instance_of(commit: Commit) -> str:
    """The instance that made a commit. Empty if a person did."""
    last = commit.message.rstrip().rpartition("\n")[2]
    return last.removeprefix(TRAILER) if last.startswith(TRAILER) else ""


class LoggedChange(NamedTuple):
    change: Change
    saved_for: str
    """The instance whose own value or conflicting side this is. Empty in the shared tree."""
    unreadable: bool = False

    def data(self) -> dict[str, Any]:
        change = self.change
        where = {"path": change.path, "unit": change.unit, "label": change.label, "kind": nouns_of(change)[0]}
        return where | {"action": change.action, "saved_for": self.saved_for or None}


class LoggedCommit(NamedTuple):
    commit: Commit
    instance: str
    """Empty if a person made the commit."""
    changes: list[LoggedChange]

    def data(self) -> dict[str, Any]:
        commit = self.commit
        who = {"instance": self.instance or None, "author": commit.author}
        return {"commit": commit.id, "when": commit.when, **who, "changes": [logged.data() for logged in self.changes]}


class History:
    """The log, limited to a `PATH[#UNIT]` if one is given."""

    def __init__(self, session: Session, view: View, address: str = "") -> None:
        self._session, self._view, self._address = session, view, address
        self._catalog, self._context = load_catalog(session.home, session.settings), session.context(view)

    def commits(self, *, offline: bool = False, until: str = "") -> Iterator[LoggedCommit]:
        """The commits that changed something at the address, newest first."""
        for commit, files in walk(self._session.store, self._view.tip, offline=offline, until=until):
            if changes := self._changes_at_address(files):
                yield LoggedCommit(commit, instance_of(commit), sorted(changes, key=lambda logged: logged.saved_for))

    def _changes_at_address(self, files: Files) -> list[LoggedChange]:
        touched = {path: new or old or "" for path, (old, new) in files.items()}
        changes: list[LoggedChange] = []
        for stored in sorted(files):
            changes += self._changes(stored, *files[stored], touched)
        if not self._address:
            return changes
        return [logged for logged in changes if selects(self._address, logged.change)]

    def _changes(self, stored: str, old: str | None, new: str | None, touched: Units) -> Iterator[LoggedChange]:
        """Of one file. `touched` has all of the commit's files, by which a skill that is gone still gets its name."""
        name, inner = split_instance(stored)
        place = self._catalog.place_of_stored(inner)
        if place is None:
            return
        if place.artifact.is_tree:
            label = place.artifact.tree.label(inner, self._view.files, touched)
            yield LoggedChange(Change("out", place, inner, WHOLE, label, old, new), name)
        elif self._may_be_at_address(place):
            yield from self._unit_changes(place, name, old, new)

    def _may_be_at_address(self, place: Place) -> bool:
        """Parsing a document is slow, so one that the address rules out is not parsed."""
        path = self._address.partition("#")[0]
        return not self._address or f"{place.path}/".startswith(f"{path}/") or path == place.stored

    def _unit_changes(self, place: Place, name: str, old: str | None, new: str | None) -> Iterator[LoggedChange]:
        try:
            before, after = self._units(place, old), self._units(place, new)
        except Unreadable:
            yield LoggedChange(Change("out", place, place.path, WHOLE, place.path, old, new), name, unreadable=True)
            return
        strategy = place.artifact.document
        for unit, value in {**before, **after}.items():
            is_layout = place.artifact.is_own and unit in strategy.bookkeeping  # Such as a database's schema.
            if before.get(unit) != after.get(unit) and not is_layout:
                title = strategy.label(unit, value) if unit else place.path
                yield LoggedChange(
                    Change("out", place, place.path, unit, title, before.get(unit), after.get(unit)), name
                )

    def _units(self, place: Place, entry: str | None) -> Units:
        if entry is None:
            return {}
        if not is_file(entry):
            raise Unreadable("it is a link or a submodule")
        return place.artifact.document.parse(self._view.read_blob(blob_of(entry)), self._context)


def _is_cached(store: Store, commit: str) -> bool:
    try:
        store.size(commit)
    except MissingObject:
        return False
    return True
