"""Damage is no edit: a damaged file of a tree replaces no good copy, in the repo or in a home, unless a person says so.

What counts as damage is in `strategies.text.damage`. A damaged document does not parse, and is held for that.
"""

from collections.abc import Iterable
from contextlib import suppress

from replicator.catalog import Place
from replicator.plan.model import Change, Given, PlanContents
from replicator.strategies.blobs import blob_of, enclosing, is_file
from replicator.strategies.files.sqlite import is_database
from replicator.strategies.model import WHOLE, Cause, Unreadable, Why
from replicator.strategies.text.damage import damage, may_be_damaged, refuse_damage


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


def damaged_stock(given: Given, contents: PlanContents, place: Place) -> dict[str, Why]:
    """The files of each bundled or hub skill that differs from what was installed by damage, and has no base yet.

    There may be no other copy to compare with. The sound files wait too, since they are a factory default.
    """
    tree, files = place.artifact.tree, given.scan.files
    altered = given.scan.altered_stock | (given.circumstances.stock - given.scan.stock.keys())
    folders = {folder for folder in altered if tree.manifest_in(folder) not in given.state.files}
    members = {path: folder for path in (files if folders else ()) if (folder := enclosing(path, folders))}
    held, waiting = {}, {}
    for path, folder in members.items():
        is_open = not given.choice(path, WHOLE) and files[path] != given.view.files.get(path)
        if is_open and (seen := _damage_alone(contents, files[path], is_manifest=tree.is_manifest(path))):
            held[path] = Why(seen, Cause.DAMAGED if path in given.view.files else Cause.DAMAGED_STOCK)
            waiting[folder] = Why(f"it waits for {path}, which is held", Cause.BEHIND_HELD)
    return {path: waiting[folder] for path, folder in members.items() if folder in waiting} | held


def damaged_manifest(contents: PlanContents, place: Place, path: str, entry: str, *, must_have_text: bool) -> str:
    """A manifest is text, so it needs no good copy to be found damaged, as when its skill was renamed since."""
    return _damage_alone(contents, entry, is_manifest=must_have_text) if place.artifact.tree.is_manifest(path) else ""


def _damage_alone(contents: PlanContents, entry: str, *, is_manifest: bool) -> str:
    try:
        data = contents.read(blob_of(entry))
        refuse_damage(data)
    except Unreadable as error:
        return str(error) if error.why.cause.is_damage else ""
    return "it is damaged: 0 bytes of it are left" if is_manifest and not data else ""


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
