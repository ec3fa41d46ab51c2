"""The order in which a tree's files are renamed and removed, so that Hermes never loads half a skill."""

from enum import IntEnum

from replicator.plan.model import Write
from replicator.strategies.blobs import ancestors, enclosing
from replicator.strategies.files.names import folded


class _Turn(IntEnum):
    """Arrivals come before removals, so that a moved skill is never in neither place."""

    MANIFEST_IN_THE_WAY = -1
    IN_THE_WAY = 0
    """A removal that frees a name for an arrival."""
    ARRIVES = 1
    MANIFEST_ARRIVES = 2
    MANIFEST_GOES = 3
    GOES = 4


def in_safe_order(writes: list[Write]) -> list[Write]:
    arriving: set[str] = set()
    if any(write.entry is None for write in writes):  # Folding every name is not worth it for a join.
        arriving = {folded(write.path) for write in writes if write.entry}
    folders = {folder for path in arriving for folder in ancestors(path)}

    def turn(write: Write) -> _Turn:
        is_manifest = write.place.artifact.tree.is_manifest(write.path)
        if write.entry:
            return _Turn.MANIFEST_ARRIVES if is_manifest else _Turn.ARRIVES
        if folded(write.path) in folders or enclosing(folded(write.path), arriving):
            return _Turn.MANIFEST_IN_THE_WAY if is_manifest else _Turn.IN_THE_WAY
        return _Turn.MANIFEST_GOES if is_manifest else _Turn.GOES

    return sorted(writes, key=turn)
