"""Damage is no edit: a damaged file of a tree replaces no good copy, in the repo or in a home, unless a person says so.

What counts as damage is in `strategies.text.damage`. A damaged document does not parse, and is held for that.
"""

from collections.abc import Iterable
from contextlib import suppress

from replicator.plan.model import Change, Given, PlanContents
from replicator.strategies.blobs import blob_of, is_file
from replicator.strategies.files.sqlite import is_database
from replicator.strategies.model import Unreadable
from replicator.strategies.text.damage import damage, may_be_damaged


def damage_in(given: Given, contents: PlanContents, entry: str, others: Iterable[str | None]) -> str | None:
    """What shows that a file is damaged, beside the first of its other versions that can be read."""
    data = contents.read(blob_of(entry))
    if not may_be_damaged(data):
        return None
    for other in filter(is_file, filter(None, others)):
        with suppress(Unreadable):
            return _beside(given, data, contents.read(blob_of(other)))
    return None


def _beside(given: Given, data: bytes, good: bytes) -> str | None:
    if is_database(data) and is_database(good) and given.is_corrupt(data) and not given.is_corrupt(good):
        return f"it is damaged: SQLite finds this database of {len(data):,} bytes corrupt"
    return damage(data, good)


def is_sent_on_purpose(given: Given, contents: PlanContents, change: Change) -> bool:
    """Whether a person sends a file that looks damaged. The repo's marker then tells the other homes to take it."""
    is_chosen = change.direction == "out" and given.choice(change.path, change.unit) is not None
    if not (is_chosen and change.place.artifact.is_tree and change.new):
        return False
    with suppress(Unreadable):
        return damage_in(given, contents, change.new, [change.old]) is not None
    return False


def was_sent_on_purpose(given: Given, path: str, entry: str) -> bool:
    return entry in given.view.marker.shared.get(path, ())
