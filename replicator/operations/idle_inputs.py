"""Records an idle run with every file on which its plan depended. The scan says which of the home's those are."""

import os
from collections.abc import Iterable
from heapq import nlargest
from operator import itemgetter

from replicator.engine import circumstances, holder, refusals
from replicator.engine.observe import SETUP_FILES
from replicator.engine.report import Report
from replicator.engine.session import Session
from replicator.live import known_values, waiting
from replicator.live.access import access_inputs
from replicator.live.model import Scan
from replicator.live.witness import witness
from replicator.operations import idle
from replicator.plan.model import Given
from replicator.repo.judge import known_in
from replicator.strategies.blobs import enclosing, mark_of
from replicator.strategies.files.names import respelled
from replicator.strategies.model import Mode
from replicator.strategies.text.known_values import in_force
from replicator.system.hashes import Stamp, are_settled, stamp_at

_FEW = 50


def record_idle_run(session: Session, given: Given, report: Report, asked: Mode, put_off_on: int) -> None:
    if report.displaced or report.snapshots_skipped or not session.store.host_tip(report.tip):
        return
    if known_in([repr(report.notes).encode()], in_force.get()()):
        return  # An idle run does not read the known values, so it could not mask this one.
    token = session.store.token(session.name)
    if session.holder.is_due(token) or session.holder.now.forgotten:
        return
    session.journal.checkpoint()
    if inputs := inputs_of(session, given.scan):
        home, settings, store, address = session.home, session.settings, session.store, session.store.address
        # Sizes and durations are subclasses of int, which `marshal` does not take.
        network = tuple(int(value) if isinstance(value, int) else value for value in settings.network)
        packed = idle.packed(home, inputs, given.context, int(settings.limits.file_size))
        refs = (store.host_tip(report.tip), store.host_ref(store.token_ref(session.name)), token)
        where = (address.text, bool(address.path), settings.branch, network)
        run = idle.IdleRun(report, *where, *refs, *store.host_heartbeats(), put_off_on, packed)
        idle.remember(home, run, inputs.stamps[str(home.settings_file)], asked)
        if watcher := witness.get():
            watcher.learn(inputs.in_trees)


def inputs_of(session: Session, scan: Scan) -> idle.Inputs | None:
    """`None` unless every one is older than the run, which proves that the run saw it as it is now."""
    if scan.held:
        return None  # What could not be read may become readable with no change to any stamp.
    try:
        in_trees = _in_trees(scan)
        stamps = _stamps(session, scan, scan.stamps.keys() - in_trees.keys())
        listings = _listings(scan, stamps)
    except OSError:
        return None
    vanished = any(document.live is not None and not stamps[document.location] for document in scan.documents.values())
    if vanished or not are_settled(filter(None, (*stamps.values(), *in_trees.values())), session.started_ns):
        return None
    # These may be newer than the run: they only change under our lock.
    under_lock = (
        str(session.folder / name)
        for name in ("state.json", holder.FILE, refusals.FILE, known_values.FILE, waiting.FILE)
    )
    locked = {path: stamp_at(path) for path in under_lock}
    real = {document.location: os.path.realpath(document.location) for document in scan.documents.values()}
    watched = {path: stamp for path, stamp in (locked | stamps).items() if path not in listings}
    return idle.Inputs(watched, _restless(scan), real, listings, _in_order_of_checking(scan, in_trees))


def _listings(scan: Scan, stamps: dict[str, Stamp | None]) -> dict[str, list[str]]:
    """A folder that has changed since the scan gets none, and so is still watched by the stamp that it had then."""
    folders = {os.path.dirname(path) for path in _restless(scan)} & stamps.keys()
    listings = {folder: sorted(os.listdir(folder)) for folder in folders}
    return {folder: names for folder, names in listings.items() if stamp_at(folder) == stamps[folder]}


def _stamps(session: Session, scan: Scan, from_trees: Iterable[str]) -> dict[str, Stamp | None]:
    ours = [str(session.folder / name) for name in (*SETUP_FILES, "identity.json", circumstances.FILE, "journal.jsonl")]
    if session.settings.encryption:
        ours.append(str(session.home.key_file(session.settings.encryption)))
    # Sealing follows a sync, and is skipped after one that was only repeated.
    sealed = [f"{scan.root}/{profile}.env" for profile in scan.profiles]
    sealed += [path for profile in scan.profiles for path in access_inputs(scan.root, profile)]
    credentials = known_values.paths_read(session.home)
    stamps = {path: stamp_at(path) for path in (*ours, *sealed, *credentials, *sorted(scan.consulted))}
    stamps |= {scan.at(path): None for path in scan.missing}
    stamps |= {scan.at(path): scan.stamps[path] for path in from_trees}
    return stamps


def _in_trees(scan: Scan) -> dict[str, Stamp]:
    """What lies inside a tree's folder. A write behind a link, or to a database's log, may raise no event there."""
    inside = scan.stamps.copy()
    for top in scan.tops:
        if top.rpartition("/")[0] not in scan.stamps:
            inside.pop(top, None)
    if scan.links:
        inside = {path: stamp for path, stamp in inside.items() if not enclosing(path, scan.links)}
    for location in (*scan.consulted, *map(os.path.dirname, _restless(scan))):
        inside.pop(location.removeprefix(f"{scan.root}/"), None)
    return inside


def _in_order_of_checking(scan: Scan, in_trees: dict[str, Stamp]) -> dict[str, Stamp]:
    """A check ends at the first difference, and what was edited last is likely to be edited next."""
    ordered = dict(nlargest(_FEW, in_trees.items(), key=itemgetter(1))) | in_trees
    if scan.spellings:
        return {respelled(path, scan.spellings): stamp for path, stamp in ordered.items()}
    return ordered


def _restless(scan: Scan) -> dict[str, tuple[str, str]]:
    return {
        document.location: (document.place.artifact.strategy, mark_of(document.projection))
        for document in scan.documents.values()
        if document.place.artifact.restless and document.live and not document.broken
    }
