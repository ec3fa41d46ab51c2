"""What a home remembers between runs: the base above all. Stored whole in `.replicator/state.json`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from replicator.strategies.model import Standing
from replicator.system import disk
from replicator.system.errors import newer_format
from replicator.values import Value

FORMAT = 1
WHOLE = ""
"""The unit name of a file that is one unit."""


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


class State(Value):
    repo: str = ""
    """The id in the remote's marker."""
    tip: str | None = None
    """The last commit seen."""
    files: dict[str, str] = {}
    """The base of each file in a tree."""
    units: dict[str, dict[str, str]] = {}
    """The base of each unit of a document."""
    standings: dict[str, dict[str, str]] = {}
    """By path and unit, where not agreed. `held` here is a deletion that a guard holds."""
    intents: list[dict[str, Any]] = []
    """Pushes of unknown outcome: the commit, its parent, and the advance to adopt if it landed."""
    unfinished: dict[str, Any] | None = None
    """A restore or undo that was cut short, or a restore that left files `unwritten`. The next run resumes it."""
    by_hand: bool = False
    """A commit that no instance made has arrived and is not merged yet."""
    snapshot_at: float = 0
    generation: int = 0
    """Ties a journal to the state that it continues."""

    def advance(self, step: Advance) -> None:
        for table, values in zip((self.files, self.units, self.standings), step, strict=True):
            _update(table, values)

    def has_taken(self, step: Advance) -> bool:
        tables: Iterable[tuple[Any, Any]] = zip((self.files, self.units, self.standings), step, strict=True)
        return all(table.get(path) == (value or None) for table, values in tables for path, value in values.items())

    def before(self, path: str) -> dict[str, Standing]:
        return {unit: Standing(standing) for unit, standing in self.standings.get(path, {}).items()}


def load_state(path: Path) -> State:
    """A missing or damaged state is no base at all, which makes the next merge a union."""
    try:
        stored = json.loads(path.read_bytes())
        version = stored.pop("format")
        if version > FORMAT:
            raise newer_format(str(path), version, FORMAT)
        state = State(**stored)
        for name in state.standings:
            state.before(name)
        return state if _is_sound(state) else State()
    except (FileNotFoundError, ValueError, TypeError, KeyError, AttributeError):
        return State()


def _is_sound(state: State) -> bool:
    values = (value for table in (state.files, *state.units.values()) for value in table.values())
    return (
        all(isinstance(text, str) for text in (state.repo, state.tip or "", *values))
        and all(isinstance(number, int | float) for number in (state.snapshot_at, state.generation))
        and all({"commit", "parent", "advance"} <= intent.keys() for intent in state.intents)
        and (state.unfinished is None or "command" in state.unfinished)
    )


def save_state(path: Path, state: State) -> None:
    disk.replace_file(path, json.dumps({"format": FORMAT, **vars(state)}).encode())


def _update(table: Any, values: Any) -> None:
    for path, value in values.items():
        if value:
            table[path] = value
        else:
            table.pop(path, None)
