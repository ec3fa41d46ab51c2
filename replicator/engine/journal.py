"""Keeps the base true through a crash. Each step is on the disk before the act that it describes.

A write is staged under a temporary name and then renamed, so the staged file's absence tells a later run
whether it happened, even if Hermes has edited the target since.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from replicator.plan.state import Advance, State
from replicator.strategies.model import Unreadable
from replicator.system import disk
from replicator.system.hashes import Stamp, stamp_at
from replicator.system.in_place import finish_if_torn
from replicator.system.stored import Format

_FORMAT = Format()
"""Of the state, and of each line of the journal."""


class Ready(NamedTuple):
    """A write that is about to happen, and the step of the base that follows from it."""

    target: str
    staged: str | None
    """`None` for a removal."""
    stamp: Stamp | None
    """Of the target before the write."""
    advance: Advance
    facts: tuple[list[str], list[str]] | None = None
    """For the fact database: the lines that its export gains and loses."""


class Journal:
    """The state of one home, and the only way to change it. In a dry run, changes stay in memory."""

    def __init__(self, folder: Path) -> None:
        self._state_file, self._file = folder / "state.json", folder / "journal.jsonl"
        self._root = str(folder.parent)
        self._staged: list[str] = []
        self._open = self._changed = False
        self.state: State = _load_state(self._state_file)
        self._recover()

    def set(self, **fields: Any) -> None:
        """Change fields of the state. They reach the disk with the next record, or at the end of the run."""
        self._changed |= any(getattr(self.state, name) != value for name, value in fields.items())
        vars(self.state).update(fields)

    def advance(self, step: Advance) -> None:
        """Advance the base. A pushed step is safe in its intent; any other is made again by the next plan."""
        self._changed = self._changed or not self.state.has_taken(step)
        self.state.advance(step)

    def intend(self, commit: str, parent: str | None, step: Advance) -> None:
        """Before a push."""
        intent = {"commit": commit, "parent": parent, "advance": step}
        self._append({"intent": intent})
        self.set(intents=[*self.state.intents[-2:], intent])

    def stage(self, names: list[str]) -> None:
        """Before temporary files or folders are created, so that none is ever left behind."""
        self._append({"staged": names})
        self._staged += names

    def ready(self, writes: list[Ready]) -> None:
        """Before staged files are renamed. Call `advance` for each write that then happens."""
        self._append({"ready": writes})

    def done(self, step: Advance) -> None:
        """Advance the base for a write that is on the disk, and of which a later edit could remove every trace."""
        self._append({"done": step})
        self.advance(step)

    def checkpoint(self) -> None:
        """Store the state whole. Staged files go only afterwards: until then they are evidence."""
        if self._changed or self._open:
            if not self.state.generation:  # Our folder is new, and the home may be: their names must last too.
                _flush_folders(self._file.parents[1:3])
            self.state.generation += 1
            _FORMAT.save(self._state_file, vars(self.state))
        for name in filter(os.path.lexists, self._staged):
            disk.remove_tree(name)
        if self._open or self._staged:
            disk.remove(self._file)
        self._staged, self._open, self._changed = [], False, False

    def _append(self, record: dict[str, Any]) -> None:
        if self._changed and not self._open:
            self.checkpoint()
        header = {"generation": self.state.generation, "root": self._root}
        disk.append(self._file, _FORMAT.encode(header | record) + b"\n")
        self._open = True

    def _recover(self) -> None:
        if not self._file.exists():
            return
        folders: set[Path] = set()
        for record in self._records():
            here = partial(_relocated, old=record.get("root", self._root), new=self._root)
            # These will be removed, so a damaged journal must not be able to name anything else.
            staged = (name for name in record.get("staged", ()) if disk.TEMP_PREFIX in os.path.basename(name))
            self._staged += map(here, staged)
            # A record of an earlier generation is in the state already: the run died just before removing the journal.
            if record.get("generation") == self.state.generation:
                folders.update(self._replay(record, here))
        # The killed run's renames may be in memory only, and the base must not reach the disk ahead of them.
        _flush_folders(folders)
        self._open = True
        self.checkpoint()

    def _replay(self, record: dict[str, Any], here: Callable[[str], str]) -> Iterator[Path]:
        """Take the steps of the writes that happened, and yield the folders around those."""
        if "intent" in record:
            self.state.intents.append(record["intent"])
        if "done" in record:
            self.state.advance(Advance(*record["done"]))
        for target, staged, *others in record.get("ready", ()):
            write = Ready(here(target), staged and here(staged), *others)
            if write.staged:
                finish_if_torn(write.staged, write.target)
            if _happened(write):
                self.state.advance(Advance(*write.advance))
                yield from Path(write.target).parents

    def _records(self) -> Iterator[dict[str, Any]]:
        for line in self._file.read_bytes().splitlines():
            try:
                yield _FORMAT.checked(json.loads(line), str(self._file))
            except (ValueError, Unreadable):
                return  # A torn record was never acted on.


def _load_state(path: Path) -> State:
    """A missing or damaged state is no base at all, which makes the next merge a union."""
    try:
        state = State(**_FORMAT.load(path))
        return state if _is_sound(state) else State()
    except (ValueError, TypeError, AttributeError):
        return State()


def _is_sound(state: State) -> bool:
    """Whether every field has its form. One that is far off raises instead."""
    for path in state.standings:
        state.before(path)
    bases = (value for table in (state.files, *state.units.values()) for value in table.values())
    texts = all(isinstance(text, str) for text in (state.repo, state.tip or "", *bases))
    numbers = isinstance(state.snapshot_at, int | float) and isinstance(state.generation, int | float)
    intents = all({"commit", "parent", "advance"} <= intent.keys() for intent in state.intents)
    return texts and numbers and intents and (state.unfinished is None or "command" in state.unfinished)


def _flush_folders(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):  # Gone since, or above the home and not ours to open.
            disk.flush_path(folder)


def _relocated(path: str, old: str, new: str) -> str:
    """The home may have been moved or copied since the crash."""
    return new + path[len(old) :] if Path(path).is_relative_to(old) else path


def _happened(write: Ready) -> bool:
    if write.facts:
        return _facts_changed(write.target, *write.facts)
    if write.staged and os.path.lexists(write.staged):
        return False
    stamp = stamp_at(write.target)
    if write.staged is None:
        return stamp is None
    return stamp is not None and stamp != tuple(write.stamp or ())


def _facts_changed(database: str, gained: list[str], lost: list[str]) -> bool:
    """The import is one transaction, so any trace of it proves all of it."""
    from replicator.live.facts import export_facts

    try:
        lines = set((export_facts(Path(database)) or b"").decode().split("\n"))
    except Unreadable:
        return False
    return any(line in lines for line in gained) if gained else not any(line in lines for line in lost)
