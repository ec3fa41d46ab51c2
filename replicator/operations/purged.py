"""Carries a home on after a text was purged from the repo's history, and takes it out of our own files.

An ordinary rejoin forgets the base and looks for it in history. That cannot find a unit whose text was replaced
there, so the unit would pass for new and be sent again, even if the fleet has deleted it. Here the base is kept.
That is sound once the new history is shown to hold the last synced commit, with nothing changed but by the purge.
"""

from fnmatch import fnmatchcase
from glob import escape
from typing import NamedTuple

from replicator.catalog import Catalog
from replicator.engine.report import Report
from replicator.engine.session import Session
from replicator.git.store import MissingObject
from replicator.operations.full_sync import sync_in
from replicator.operations.join import Joining, join
from replicator.plan.request import Request
from replicator.plan.state import Advance
from replicator.repo.records import RECORD, folder_of, split_instance
from replicator.repo.view import View
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.model import Mode
from replicator.strategies.text.stand_ins import PURGED
from replicator.system import disk

_MAY_QUOTE = (
    *("undo", "undone"),
    *("runs.json", "tick.json", "health.json", "digest*.json", "recalled.json"),
    *("hashes*", "rest*", "tick-hashes", "sightings", f"{disk.TEMP_PREFIX}*"),
)
"""Our files that keep earlier text or names: undo data, what was said or shown, and what only saves time."""


class Rejoined(NamedTuple):
    report: Report | None
    """Of the run that took in the new history. `None` if the home could only join anew."""
    messages: list[str]
    own: list[str]
    """The paths at which the purge changed this instance's own version. The home still has it as it was."""


class _Counterpart(NamedTuple):
    """The last synced commit as the purge left it."""

    commit: str
    dropped: list[str]
    changed: list[str]


def rejoin_purged(session: Session) -> Rejoined:
    counterpart = _find_counterpart(session)
    if counterpart is None:
        rejoined = Rejoined(None, join(session, Joining(rejoin=True)), [])
    else:
        rejoined = _carry_on(session, counterpart)
    if not session.dry_run:
        session.journal.checkpoint()
        for path in [path for pattern in _MAY_QUOTE for path in session.folder.glob(pattern)]:
            disk.remove_tree(path)
        session.store.reset()
        session.fetch()
    return rejoined


def _carry_on(session: Session, counterpart: _Counterpart) -> Rejoined:
    # A file that was dropped from history whole is not deleted from the home, which may have its only copy.
    session.journal.advance(Advance(dict.fromkeys(counterpart.dropped), {}, {}))
    if counterpart.commit != session.state.tip:
        session.journal.set(tip=counterpart.commit, intents=[])
        session.holder.start_anew(session.identity, forget=True)
    report = sync_in(session, Request(Mode.PULL, capture_all=True))
    folder = folder_of(session.name)
    own = (path.removeprefix(folder) for path in counterpart.changed if path.startswith(folder))
    return Rejoined(report, [], [path for path in own if path != RECORD])


def _find_counterpart(session: Session) -> _Counterpart | None:
    store, last = session.store, session.state.tip
    if last is None:
        return None
    try:
        tip = store.fetch(last)
        old, was = next(store.history(last)), session.last_seen()
        commits = store.commits(tip, None) if tip else None
        alike = [each.id for each in commits or () if (each.when, each.author) == (old.when, old.author)]
        found = [each for commit in alike if (each := _as_purged(session, was, session.view(commit)))]
    except MissingObject:
        return None  # The cache has lost the old history, and nothing else has it.
    # Several commits may be of one second.
    return min(found, key=lambda each: (each.commit != last, len(each.dropped), len(each.changed)), default=None)


def _as_purged(session: Session, old: View, new: View) -> _Counterpart | None:
    """`None` if the two differ in any way that a purge does not explain."""
    changed = [path for path, entry in new.files.items() if old.files.get(path) != entry]
    renamed = [path for path in changed if path not in old.files]
    if not all(PURGED in path if path in renamed else _was_replaced_in(new, path) for path in changed):
        return None
    old_names = [escape(path).replace(PURGED, "*") for path in renamed]
    gone = old.files.keys() - new.files.keys()
    dropped = [path for path in gone if not any(fnmatchcase(path, name) for name in old_names)]
    catalog = Catalog(session.settings)
    places = (catalog.place_of_stored(split_instance(path)[1]) for path in dropped)
    if old.marker.repo != new.marker.repo or any(place and not place.artifact.is_tree for place in places):
        return None
    return _Counterpart(str(new.tip), dropped, changed)


def _was_replaced_in(view: View, path: str) -> bool:
    entry = view.files[path]
    return is_file(entry) and PURGED.encode() in view.blobs.read(blob_of(entry))
