"""Knows a factory default also in a document that the setting `include` has made a plain file."""

from replicator.catalog import ARTIFACTS, Place
from replicator.plan.model import Given
from replicator.strategies.blobs import blob_of
from replicator.strategies.model import Unreadable

_DOCUMENTS = {row.path: row for row in ARTIFACTS if row.may_be_plain}


def is_reseeded(given: Given, place: Place, local: str | None, kept: str | None) -> bool:
    """Whether Hermes has put its default text where the repo has `kept` a person's. Both are entries."""
    if place.artifact.path not in _DOCUMENTS or local is None or kept is None or local == kept:
        return False
    strategy = _DOCUMENTS[place.artifact.path].document
    try:
        here, there = (strategy.project(given.read_blob(blob_of(entry)), given.context) for entry in (local, kept))
    except Unreadable:
        return False  # Screening holds the file.
    return here is None and there is not None
