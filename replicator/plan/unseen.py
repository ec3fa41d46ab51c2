"""A document that is left out for a while keeps its base, so that it catches up with the fleet once it syncs again.

What it lost meanwhile was not looked at. That comes back, as the files of a tree do.
"""

from replicator.plan.model import Given
from replicator.plan.state import Advance


def unseen_documents(given: Given) -> frozenset[str]:
    """Those with a base that this home does not sync, or has not read since it did not."""
    earlier = given.circumstances.unseen
    return frozenset(
        path for path in given.state.units if not given.syncs(path) or (path in earlier and not _is_read(given, path))
    )


def without_unseen_losses(given: Given) -> Advance:
    """The step that takes, from the base of each document that syncs again, the units which the home lacks."""
    step = Advance.none()
    for path in given.circumstances.unseen & given.state.units.keys():
        place, here = given.catalog.place(path), given.scan.units(path)
        if place and not place.artifact.is_tree and _is_read(given, path):
            ended = place.artifact.document.ends_by_itself  # A job that has had its one run must not get another.
            base = given.state.units[path]
            step.units[path] = {unit: value for unit, value in base.items() if unit in here or ended(value)}
    return step


def _is_read(given: Given, path: str) -> bool:
    document = given.scan.documents.get(path)
    return given.looked_for(path) and not (document and document.broken)
