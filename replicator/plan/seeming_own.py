"""At a join, the notices of shared units that read as if they were about one machine."""

from collections.abc import Iterator

from replicator.plan.model import Given
from replicator.plan.notes import Note
from replicator.plan.versions import Versions
from replicator.strategies.model import Cause, Standing, Why

_OURS = Why("it is shared, and may be true only of this machine", Cause.SEEMS_OWN)
_THEIRS = Why("it is shared, and may be true only of the machine that wrote it", Cause.SEEMS_ANOTHERS)


def seeming_own(given: Given) -> Iterator[Note]:
    """Only the first whole sync tells them, and only if there is another machine to mislead."""
    if not (given.circumstances.joining and given.request.is_whole_sync):
        return
    versions = Versions(given)
    if not versions.others:
        return
    for path, document in given.scan.documents.items():
        place, shared = document.place, versions.stored(path)
        for unit, value in {**document.units, **shared}.items():
            if place.artifact.document.seems_own(value) and not given.before(path).get(unit, Standing.AGREED).saved:
                reason, cause = _THEIRS if unit in shared else _OURS
                yield Note(path, unit, place.label(unit, value), Standing.AGREED, reason, cause=cause)
