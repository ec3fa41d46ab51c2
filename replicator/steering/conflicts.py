"""The open conflicts of the whole fleet: this home's from its plan, the others' from their folders in the repo."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from replicator.engine.observe import Look
from replicator.plan.model import is_among
from replicator.plan.notes import address_of
from replicator.repo.choices import choices_left_for, kept_for
from replicator.steering.differences import DiffRow, difference
from replicator.strategies.blobs import enclosing, mark_of
from replicator.strategies.interface import Strategy
from replicator.strategies.model import Key, Standing


class Conflict(NamedTuple):
    path: str
    unit: str
    label: str
    reason: str
    here: bool
    """Whether this home has a side in it."""
    others: tuple[str, ...]
    """The other instances that have one."""
    goes_with: str = ""
    """For a file of a skill that is in conflict as a whole: the manifest, which stands for it."""

    @property
    def key(self) -> Key:
        return self.path, self.unit

    @property
    def address(self) -> str:
        return address_of(self.key)

    def data(self) -> dict[str, Any]:
        fields = {name: value for name, value in self._asdict().items() if name != "goes_with"}
        return fields | {"others": list(self.others)}


def open_conflicts(look: Look) -> list[Conflict]:
    """As a person counts them."""
    return [conflict for conflict in units_in_conflict(look) if not conflict.goes_with]


def units_in_conflict(look: Look) -> list[Conflict]:
    found = {
        (note.path, note.unit): Conflict(note.path, note.unit, note.label, note.reason, True, ())
        for note in look.report.standing(Standing.CONFLICT)
    }
    for name in look.versions.others:
        for key, side in _open_sides(look, name):
            if key not in found:
                found[key] = Conflict(*key, look.versions.label(key, side), "both sides changed it", False, ())
            found[key] = found[key]._replace(others=(*found[key].others, name))
    whole = {path.rpartition("/")[0]: path for (path, _), conflict in found.items() if _is_whole(look, conflict)}
    for key, conflict in found.items():
        folder = enclosing(conflict.path, whole)
        if folder and whole[folder] != conflict.path:
            found[key] = conflict._replace(goes_with=whole[folder])
    return sorted(found.values())


def _is_whole(look: Look, conflict: Conflict) -> bool:
    """Whether it is the manifest of a skill that one side has and the other keeps out."""
    versions, key, place = look.versions, conflict.key, look.versions.place(conflict.path)
    if not (place and place.artifact.is_tree and place.artifact.tree.is_manifest(conflict.path)):
        return False
    sides = [versions.shared(key), *(versions.of(name, key) for name in conflict.others)]
    return None in sides or (conflict.here and versions.local(key) is None)


def sides_of(look: Look, conflict: Conflict) -> dict[str, list[DiffRow]]:
    """How each side, `local` or an instance's, differs from the remote's."""
    versions, key = look.versions, conflict.key
    values = {"local": versions.local(key)} if conflict.here else {}
    values |= {name: versions.of(name, key) for name in conflict.others}
    place, read = versions.place(conflict.path), look.plan.contents.read
    return {name: difference(place, key[1], versions.shared(key), side, read) for name, side in values.items() if place}


def _open_sides(look: Look, name: str) -> Iterator[tuple[Key, str | None]]:
    """Another instance's side in each of its conflicts, without those that its next sync will settle."""
    versions, chosen = look.versions, choices_left_for(look.given.view, name)
    kept = kept_for(look.given.view, name)
    for key, standing in versions.apart(name).items():
        if standing is not Standing.CONFLICT or is_among(key, kept):
            continue
        side = versions.of(name, key)
        gives_way = chosen.get(key) == mark_of(side)
        if not gives_way and not _agree(versions.strategy(key[0]), side, versions.shared(key)):
            yield key, side


def _agree(strategy: Strategy | None, side: str | None, shared: str | None) -> bool:
    if strategy and side and shared:
        return strategy.same_version(side, shared)
    return side == shared
