"""Files that the fleet deleted and that a deploy put back, from an old image for instance."""

from itertools import islice, pairwise

from replicator.git.store import Store
from replicator.plan.model import Given

_COMMITS = 1000


def revenants(store: Store, given: Given) -> dict[str, str | None]:
    """The home's files that the repo lacks now, but once held exactly as they are."""
    known = (given.view.files, given.saved, given.state.files)
    extra = {path: entry for path, entry in given.scan.files.items() if not any(path in files for files in known)}
    found: dict[str, str | None] = {}
    commits = islice(store.history(given.view.tip), _COMMITS) if extra and given.view.tip else ()
    for newer, older in pairwise(commits):
        changes = store.changes(older.id, newer.id)
        found |= {path: old for path, (old, _) in changes.items() if old and extra.get(path) == old}
    return found
