"""What a change is weighed against, beside the base: the repo's recent history, and the home's circumstances."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from replicator.strategies.model import Key, Units
from replicator.strategies.sides import Unchosen


class Version(NamedTuple):
    """What one path held over a run of commits. Commits are numbered from the oldest that was read."""

    first: int
    last: int
    units: Units
    """A file of a tree has the one unit `WHOLE`. A path that was absent has none."""
    when: int
    """The time of the commit that made it."""
    maker: str
    """The instance that made that commit. Empty if none did."""

    @property
    def by_hand(self) -> bool:
        return not self.maker

    @property
    def commits(self) -> range:
        return range(self.first, self.last + 1)


class Past(NamedTuple):
    versions: Mapping[str, list[Version]] = {}
    """By path in the home, oldest first. The last is the tip's. Only the paths that were asked for are here."""

    def of(self, path: str) -> list[Version]:
        return self.versions.get(path, [])

    def values(self, key: Key) -> Iterator[tuple[Version, str]]:
        """Each version of the path that has this unit, with the unit's value."""
        path, unit = key
        return ((version, version.units[unit]) for version in self.of(path) if unit in version.units)

    def was_removed_by_instance(self, key: Key) -> bool:
        """Whether its last removal is known, and was no commit by hand."""
        path, unit = key
        removals = [new for old, new in pairwise(self.of(path)) if unit in old.units and unit not in new.units]
        return bool(removals) and not removals[-1].by_hand


class Circumstances(NamedTuple):
    """What a home knows of itself that its files do not show."""

    joining: bool = False
    """It has no base of its own making yet, so history may give it one."""
    meant: Mapping[Key, str] = {}
    """The marks of older values that a person asked for, and that are still to be sent."""
    stock: frozenset[str] = frozenset()
    """The folders of its untouched bundled and hub skills, as of the last run that held no loss of skills."""
    marks: Mapping[str, str] = {}
    """By folder or file: the mark that it last had as stock."""
    unchosen: Mapping[str, Mapping[str, Unchosen]] = {}
    """By document and unit: the values that Hermes wrote by itself."""
    unseen: frozenset[str] = frozenset()
    """The documents that have a base, and that its settings or patterns have left out since."""
    told: frozenset[str] = frozenset()
    """The paths of the notices that are given once, and have been."""
    patterns: str = ""
    """The mark of the patterns by which it last left paths out. Empty if it had none."""
    widened: bool = False
    """Files that lost their base may sync again: those patterns have changed, or a backup has filled a gap."""
    owed: Mapping[Key, str] = {}
    """The units whose saved value went with an accident and has yet to come back, with the mark of what stands in."""
    in_sight: frozenset[str] = frozenset()
    """The files that stand apart and that its last run saw, if it has patterns. Those were not left out."""
    daily_saved_on: int = 0
    """The last day on which it sent what is saved daily."""
