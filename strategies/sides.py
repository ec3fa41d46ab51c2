"""The three sides of a merge, its verdicts, and the three-way rule.

A strategy only decides. The plan turns verdicts into writes and advances the base:

    standing AGREED   after the push, base := local (if anything was sent); after the apply, base := home
    anything else     the old base is kept
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .model import Cause, Standing, Units


class Verdict(NamedTuple):
    """What one unit should be in the home and in the remote's shared tree."""

    unit: str
    home: str | None
    shared: str | None
    standing: Standing = Standing.AGREED
    reason: str = ""
    """Why, in the user's terms. On an AGREED verdict it is a notice, shown when the home is changed."""
    cause: Cause = Cause.OTHER
    replaces: str | None = None
    """For a new unit: the unit whose place in the file it takes."""
    again: bool = False
    """Another run must follow this one's apply to finish the work."""
    limit_needed: int = 0
    """For a unit that waits for room: the limit of its file at which nothing would wait."""


class Projection(NamedTuple):
    """The portable form of a live file."""

    units: Units
    secrets: Units = {}
    """What was kept out, by key. Values leave the home only sealed."""


class Unchosen(NamedTuple):
    """A value that Hermes wrote by itself, with the base that the unit had then."""

    base: str | None
    value: str | None


class Sides(NamedTuple):
    """Everything known about one artifact when it is merged."""

    base: Units
    """Empty on a first join, which makes the merge a union."""
    local: Units
    remote: Units
    before: Mapping[str, Standing] = {}
    """Standings other than AGREED, from the last run (in a restore: from the instance's record)."""
    saved: Units = {}
    """In a restore, and for `Strategy.accident`: this instance's values under `instances/NAME/`."""
    fixed: frozenset[str] = frozenset()
    """Units that the plan leaves as they are on both sides, whatever the verdict: held or undone."""
    secrets: frozenset[str] = frozenset()
    """Keys of the secrets that the live file holds."""
    unchosen: Mapping[str, Unchosen] = {}
    """What `Strategy.unchosen` gave. That method itself gets its answer of the last run."""
    had: frozenset[str] = frozenset()
    """In a restore: the shared units that this instance held although its file was over its limit."""

    def names(self) -> Iterator[str]:
        """Every unit that any side knows: local order first, then remote order."""
        return iter({**self.local, **self.remote, **self.base})

    def of(self, unit: str) -> tuple[str | None, str | None, str | None]:
        return self.base.get(unit), self.local.get(unit), self.remote.get(unit)

    def is_unchosen(self, unit: str) -> bool:
        return unit in self.unchosen and self.unchosen[unit].value == self.local.get(unit)

    def stay(self, unit: str, standing: Standing, reason: str = "", cause: Cause = Cause.OTHER) -> Verdict:
        """The verdict that changes neither side."""
        return Verdict(unit, self.local.get(unit), self.remote.get(unit), standing, reason, cause)


def one_sided(unit: str, base: str | None, local: str | None, remote: str | None) -> Verdict | None:
    """The verdict when at most one side changed, or both made the same change. Otherwise `None`."""
    if local == remote or remote == base:
        return Verdict(unit, local, local)
    if local == base:
        return Verdict(unit, remote, remote)
    return None


def carried_out(units: Units, changes: list[tuple[Verdict, str | None]]) -> dict[str, str]:
    """`units` with each verdict's unit set to the paired value. New units go last, or where they replace one."""
    result = dict(units)
    successors: dict[str, list[str]] = {}
    for verdict, value in changes:
        if value is not None and verdict.unit not in units and verdict.replaces is not None:
            successors.setdefault(verdict.replaces, []).append(verdict.unit)
        if value is None:
            result.pop(verdict.unit, None)
        else:
            result[verdict.unit] = value
    if not successors:
        return result
    order = [name for unit in units for name in (unit, *successors.get(unit, ()))]
    return {name: result[name] for name in (*order, *result) if name in result}
