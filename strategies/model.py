"""What every strategy shares: units, verdicts and the three-way rule.

A unit's value is always canonical text and `None` means absent, so equality is exact and a base can be
stored as it is. A strategy only decides. The plan turns verdicts into writes and advances the base:

    standing AGREED   after the push, base := local (if anything was sent); after the apply, base := home
    anything else     the old base is kept
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import NamedTuple

Units = Mapping[str, str]
"""The units of one artifact, in file order: name to value."""


class Unreadable(Exception):
    """A file cannot be understood, or cannot be rewritten safely. The text names the cause, never a secret."""


class Mode(StrEnum):
    SYNC = "sync"
    PUSH = "push-only"
    PULL = "pull-only"
    ADD = "merge"
    RESTORE = "restore"

    @property
    def sends(self) -> bool:
        return self in (Mode.SYNC, Mode.PUSH)

    @property
    def receives(self) -> bool:
        return self is not Mode.PUSH


class Standing(StrEnum):
    """Where a unit stands once a verdict is carried out."""

    AGREED = "agreed"
    CONFLICT = "conflict"
    HELD = "held"
    OWN = "own"
    WAITING = "waiting"
    DRIFT = "drift"
    UNDONE = "undone"

    @property
    def saved(self) -> bool:
        """Whether the home's side is stored under `instances/NAME/`."""
        return self in (Standing.CONFLICT, Standing.OWN, Standing.DRIFT, Standing.UNDONE)

    @property
    def needs_person(self) -> bool:
        return self in (Standing.CONFLICT, Standing.HELD)


class Verdict(NamedTuple):
    """What one unit should be in the home and in the remote's shared tree."""

    unit: str
    home: str | None
    shared: str | None
    standing: Standing = Standing.AGREED
    reason: str = ""
    """Why, in the user's terms. On an AGREED verdict it is a notice, shown when the home is changed."""
    replaces: str | None = None
    """For a new unit: the unit whose place in the file it takes."""
    again: bool = False
    """Another run must follow this one's apply to finish the work."""


class Choice(NamedTuple):
    """A person's decision on a unit: the value to take (`None` removes it), and whether the fleet gets it."""

    value: str | None
    share: bool


class Context(NamedTuple):
    """What a strategy may know about the home."""

    instance: str = ""
    """This instance's name. Empty when the home holds no name, so that it owns nothing."""
    root: str = ""
    """The absolute path of the root home, for portable paths."""
    mode: Mode = Mode.SYNC
    now: str = ""
    """The time of the run, in ISO 8601."""
    char_limit: int = 0
    """The configured size limit of the memory file in hand."""
    own_keys: tuple[str, ...] = ()
    """Config keys (dotted, `*` for any one part) that the settings make own."""
    shared_keys: tuple[str, ...] = ()
    """Config keys that sync although they are own by default."""
    allowed: frozenset[str] = frozenset()
    """Fingerprints of findings that a person declared not to be secrets."""
    max_depth: int = 100
    max_nodes: int = 200_000
    """The most values that a YAML or JSON document may hold once its aliases are expanded."""


class Projection(NamedTuple):
    """The portable form of a live file."""

    units: Units
    secrets: Units = {}
    """What was kept out, by key. Values leave the home only sealed."""


class Sides(NamedTuple):
    """Everything known about one artifact when it is merged."""

    base: Units
    """Empty on a first join, which makes the merge a union."""
    local: Units
    remote: Units
    before: Mapping[str, Standing] = {}
    """Standings other than AGREED, from the last run (in a restore: from the instance's record)."""
    saved: Units = {}
    """In a restore: this instance's values under `instances/NAME/`."""
    fixed: frozenset[str] = frozenset()
    """Units that the plan leaves as they are on both sides, whatever the verdict: held or undone."""
    secrets: frozenset[str] = frozenset()
    """Keys of the secrets that the live file holds."""

    def names(self) -> Iterator[str]:
        """Every unit that any side knows: local order first, then remote order."""
        return iter({**self.local, **self.remote, **self.base})

    def of(self, unit: str) -> tuple[str | None, str | None, str | None]:
        return self.base.get(unit), self.local.get(unit), self.remote.get(unit)

    def stay(self, unit: str, standing: Standing, reason: str = "") -> Verdict:
        """The verdict that changes neither side."""
        return Verdict(unit, self.local.get(unit), self.remote.get(unit), standing, reason)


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
    order = [name for unit in units for name in (unit, *successors.get(unit, ()))]
    return {name: result[name] for name in (*order, *result) if name in result}


class Strategy(ABC):
    """How one kind of file is split into units and merged. Any method may raise `Unreadable`."""

    noun: tuple[str, str]
    """What people call one unit, and several."""

    @abstractmethod
    def project(self, live: bytes, context: Context) -> Projection | None:
        """Live file to portable units: no secrets, run state or generated text. `None` for a factory default."""

    @abstractmethod
    def embed(self, units: Units, live: bytes | None, context: Context) -> bytes:
        """The live file that projects to `units` and keeps all that `project` leaves out of `live`."""

    @abstractmethod
    def parse(self, stored: bytes, context: Context) -> Units:
        """The units of a file in the repo, which a person may have written or copied from a live home."""

    @abstractmethod
    def render(self, units: Units, stored: bytes | None, context: Context) -> bytes:
        """The repo's file for `units`, the inverse of `parse`. `stored` is the file that it replaces."""

    @abstractmethod
    def merge(self, sides: Sides, context: Context) -> list[Verdict]:
        """One verdict for each unit that any side knows."""

    def take(self, unit: str, choice: Choice, sides: Sides, context: Context) -> Verdict:
        """The verdict for a person's choice. The value comes from any side, or from history."""
        shared = choice.value if choice.share else sides.remote.get(unit)
        return Verdict(unit, choice.value, shared, Standing.AGREED if choice.value == shared else Standing.OWN)

    def restore(self, sides: Sides, context: Context) -> list[Verdict]:
        """The repo wins: this instance's saved values, then the shared ones. Local-only units are kept."""
        verdicts = []
        for unit in {**sides.remote, **sides.saved, **sides.before}:
            standing = sides.before.get(unit)
            own = standing is not None and standing.saved
            value = sides.saved.get(unit) if own else sides.remote.get(unit, sides.local.get(unit))
            verdict = self.take(unit, Choice(value, share=False), sides, context)
            if own and standing is not None:
                verdicts.append(verdict._replace(standing=standing))
            elif unit in sides.remote:
                verdicts.append(verdict)
        return verdicts

    def label(self, unit: str, value: str) -> str:
        """A short name by which a person knows the unit."""
        return unit

    def readable(self, value: str) -> str:
        """The value as a person would read it, which is also the text that is scanned for secrets."""
        return value
