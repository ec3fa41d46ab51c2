"""The open conflicts of the whole fleet: this home's from its plan, the others' from their folders in the repo."""

from typing import Any, NamedTuple

from replicator.engine.observe import Look
from replicator.plan.notes import address_of
from replicator.repo.choices import choices_left_for
from replicator.steering.differences import Row, difference
from replicator.strategies.blobs import mark_of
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

    @property
    def key(self) -> Key:
        return self.path, self.unit

    @property
    def address(self) -> str:
        return address_of(self.key)

    def data(self) -> dict[str, Any]:
        return {**self._asdict(), "others": list(self.others)}


def open_conflicts(look: Look) -> list[Conflict]:
    """A side that was decided on, or that the shared tree now equals, only awaits its instance's next sync."""
    versions = look.versions
    found = {
        (note.path, note.unit): Conflict(note.path, note.unit, note.label, note.reason, True, ())
        for note in look.report.standing(Standing.CONFLICT)
    }
    for name in versions.others:
        decided = choices_left_for(look.given.view, name)
        for key in (key for key, standing in versions.apart(name).items() if standing is Standing.CONFLICT):
            side = versions.of(name, key)
            if decided.get(key) != mark_of(side) and not _agree(versions.strategy(key[0]), side, versions.shared(key)):
                known = found.get(key) or Conflict(*key, versions.label(key, side), "both sides changed it", False, ())
                found[key] = known._replace(others=(*known.others, name))
    return sorted(found.values())


def sides_of(look: Look, conflict: Conflict) -> dict[str, list[Row]]:
    """How each side, `local` or an instance's, differs from the remote's."""
    versions, key = look.versions, conflict.key
    values = {"local": versions.local(key)} if conflict.here else {}
    values |= {name: versions.of(name, key) for name in conflict.others}
    place, read = versions.place(conflict.path), look.plan.contents.read
    return {name: difference(place, key[1], versions.shared(key), side, read) for name, side in values.items() if place}


def _agree(strategy: Strategy | None, side: str | None, shared: str | None) -> bool:
    if strategy and side and shared:
        return strategy.same_version(side, shared)
    return side == shared
