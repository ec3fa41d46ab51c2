"""Lists every file on which a plan depends, with its stamp, for the record of a home at rest."""

import os
from collections.abc import Iterator

from replicator.catalog import IGNORE_FILE
from replicator.home import STATE_FOLDER
from replicator.live.scan import Scan
from replicator.live.stock import BUNDLED_MANIFEST, HUB_LOCK
from replicator.operations.idle import Watched, mark_of
from replicator.system.hashes import Stamp, is_settled, stamp_at

_OURS = ("settings.yaml", "schedule.json", "identity.json", "journal.jsonl")
# Hermes notes each run of a job in jobs.json, also the run of our own tick. The digest rewrites its block.
_RESTLESS = ("cron", "agents")


def watched(scan: Scan, started_ns: int) -> Watched | None:
    """`None` unless every one is older than the run, which proves that the run saw it as it is now."""
    root = scan.root
    stamps: dict[str, Stamp | None] = {f"{root}/{path}": stamp for path, stamp in scan.stamps.items()}
    stamps |= {f"{root}/{path}": None for path in scan.missing}
    try:
        others = {path: stamp_at(path) for path in _others(scan) if path not in stamps}
    except OSError:
        return None
    stamps |= others
    vanished = any(document.live is not None and not stamps[document.location] for document in scan.documents.values())
    if scan.held or vanished or not all(is_settled(stamp, started_ns) for stamp in stamps.values() if stamp):
        return None
    state = f"{root}/{STATE_FOLDER}/state.json"  # This one only changes under our lock.
    restless = {
        document.location: (strategy, mark_of(document.projection))
        for document in scan.documents.values()
        if (strategy := document.place.artifact.strategy) in _RESTLESS and document.live and not document.broken
    }
    real = {document.location: os.path.realpath(document.location) for document in scan.documents.values()}
    # A check ends at the first difference, which is most often in a document or in our own state.
    return Watched({state: stamp_at(state), **others, **stamps}, restless, real)


def _others(scan: Scan) -> Iterator[str]:
    names = [IGNORE_FILE, ".managed", "profiles", *(f"{STATE_FOLDER}/{name}" for name in _OURS)]
    for profile in {*scan.profiles, *(f"{folder}/" for folder in scan.ignored if folder.startswith("profiles/"))}:
        names += [f"{profile}{name}" for name in (".env", f"{STATE_FOLDER}/settings.yaml")]
        names += [f"{profile}skills/{name}" for name in (BUNDLED_MANIFEST, HUB_LOCK, ".archive")]
    yield from (f"{scan.root}/{name}" for name in names)
    for document in scan.documents.values():
        yield document.location
        if document.place.artifact.strategy == "facts":
            yield f"{os.path.realpath(document.location)}-wal"
