"""Walks the repo's history, newest first."""

from collections.abc import Iterator

from replicator.engine.session import TRAILER
from replicator.git.store import Commit, MissingObject, Store

Files = dict[str, tuple[str | None, str | None]]
"""By path in the repo: the entry before and after."""


def walk(store: Store, tip: str | None, *, offline: bool = False) -> Iterator[tuple[Commit, Files]]:
    """Each commit with what it changed. Offline, the walk ends where the cache does."""
    for commit in store.history(tip) if tip else ():
        parent = commit.parents[0] if commit.parents else None
        if offline and parent and not _is_cached(store, parent):
            return
        yield commit, store.changes(parent, commit.id)


def instance_of(commit: Commit) -> str:
    """The instance that made a commit. Empty if a person did."""
    last = commit.message.rstrip().rpartition("\n")[2]
    return last.removeprefix(TRAILER) if last.startswith(TRAILER) else ""


def _is_cached(store: Store, commit: str) -> bool:
    try:
        store.size(commit)
    except MissingObject:
        return False
    return True
