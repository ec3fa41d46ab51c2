"""Keeps the base true through a crash. Each step is on the disk before the act that it describes.

A write is staged under a temporary name and then renamed, so the staged file's absence tells a later run
whether it happened, even if Hermes has edited the target since.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from replicator.plan.state import FORMAT, Advance, State, load_state, save_state
from replicator.system import disk
from replicator.system.errors import newer_format
from replicator.system.hashes import Stamp, stamp_at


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
    """The state of one home, and the only way to change it. With `read_only`, changes stay in memory."""

    def __init__(self, folder: Path, *, read_only: bool = False) -> None:
        self._state_file, self._file = folder / "state.json", folder / "journal.jsonl"
        self._read_only, self._root = read_only, str(folder.parent)
        self._staged: list[str] = []
        self._open = self._changed = False
        self.state: State = load_state(self._state_file)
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

    def checkpoint(self) -> None:
        """Store the state whole. Staged files go only afterwards: until then they are evidence."""
        if self._read_only:
            return
        if self._changed or self._open:
            if not self.state.generation:  # Our folder is new, and the home may be.
                _flush_folders(self._file.parents[1:3])
            self.state.generation += 1
            save_state(self._state_file, self.state)
        for name in self._staged:
            disk.remove_tree(name)
        if self._open or self._staged:
            disk.remove(self._file)
        self._staged, self._open, self._changed = [], False, False

    def _append(self, record: dict[str, Any]) -> None:
        if self._changed and not self._open:
            self.checkpoint()
        header = {"format": FORMAT, "generation": self.state.generation, "root": self._root}
        disk.append(self._file, json.dumps(header | record).encode() + b"\n")
        self._open = True

    def _recover(self) -> None:
        if not self._file.exists():
            return
        folders: set[Path] = set()
        for record in self._records():
            here = partial(_relocated, old=record.get("root", self._root), new=self._root)
            staged = (name for name in record.get("staged", ()) if disk.TEMP_PREFIX in os.path.basename(name))
            self._staged += map(here, staged)
            if record.get("generation") != self.state.generation:
                continue
            if "intent" in record:
                self.state.intents.append(record["intent"])
            for target, temp, *rest in record.get("ready", ()):
                write = Ready(here(target), temp and here(temp), *rest)
                if _happened(write):
                    self.state.advance(Advance(*write.advance))
                    folders.update(Path(write.target).parents)
        # The killed run's renames may be in memory only, and the base must not reach the disk ahead of them.
        _flush_folders(() if self._read_only else folders)
        self._open = True
        self.checkpoint()

    def _records(self) -> Iterator[dict[str, Any]]:
        for line in self._file.read_bytes().splitlines():
            try:
                record = json.loads(line)
                version = int(record["format"])
            except (ValueError, TypeError, KeyError):
                return  # A torn record was never acted on.
            if version > FORMAT:
                raise newer_format(str(self._file), version, FORMAT)
            yield record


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
    from replicator.strategies.model import Unreadable

    try:
        lines = set((export_facts(Path(database)) or b"").decode().split("\n"))
    except Unreadable:
        return False
    return any(line in lines for line in gained) if gained else not any(line in lines for line in lost)
