"""What a home remembers between runs, the base above all. `engine.journal` keeps it on the disk."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from replicator.strategies.model import Standing


class Advance(NamedTuple):
    """One step of the base. `None` and empty values drop a path."""

    files: dict[str, str | None]
    units: dict[str, dict[str, str]]
    standings: dict[str, dict[str, str]]

    @classmethod
    def none(cls) -> "Advance":
        return cls({}, {}, {})

    @classmethod
    def joined(cls, steps: Iterable["Advance"]) -> "Advance":
        """The steps as one."""
        whole = cls.none()
        for files, units, standings in steps:
            whole.files.update(files)
            whole.units.update(units)
            whole.standings.update(standings)
        return whole


@dataclass
class State:
    """The fields, in this order, are the stored form."""

    repo: str = ""
    """The id in the remote's marker."""
    tip: str | None = None
    """The last commit seen."""
    files: dict[str, str] = field(default_factory=dict)
    """The base of each file in a tree."""
    units: dict[str, dict[str, str]] = field(default_factory=dict)
    """The base of each unit of a document."""
    standings: dict[str, dict[str, str]] = field(default_factory=dict)
    """By path and unit, where not agreed. `held` here is a change that may be an accident."""
    intents: list[dict[str, Any]] = field(default_factory=list)
    """Pushes of unknown outcome: the commit, its parent, and the advance to adopt if it landed."""
    unfinished: dict[str, Any] | None = None
    """A restore or undo that was cut short, or a restore that left files `unwritten`. The next run resumes it."""
    by_hand: bool = False
    """A commit that no instance made has arrived and is not merged yet."""
    snapshot_at: float = 0
    generation: int = 0
    """Ties a journal to the state that it continues."""

    def advance(self, step: Advance) -> None:
        for table, changes in self._tables(step):
            for path, value in changes.items():
                if value:
                    table[path] = value
                else:
                    table.pop(path, None)

    def has_taken(self, step: Advance) -> bool:
        return all(
            table.get(path) == (value or None)
            for table, changes in self._tables(step)
            for path, value in changes.items()
        )

    def before(self, path: str) -> dict[str, Standing]:
        return {unit: Standing(standing) for unit, standing in self.standings.get(path, {}).items()}

    def _tables(self, step: Advance) -> Iterable[tuple[Any, Any]]:
        return zip((self.files, self.units, self.standings), step, strict=True)


def stored_standings(standings: Mapping[str, Standing | None]) -> dict[str, str]:
    """One path's standings as a state keeps them. A unit with none is agreed, and is left out."""
    return {unit: standing.value for unit, standing in standings.items() if standing}
