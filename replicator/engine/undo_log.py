"""Undo data: for each run that changed the home, what every file held before, under `.replicator/undo/N/`."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from replicator.settings.schema import Undo
from replicator.strategies.blobs import blob_id
from replicator.strategies.model import Units
from replicator.system import disk
from replicator.system.stored import Format

BYTES = "\0"
"""Stands for a unit in the record of a file that received secrets. Its value is the entry of all the file."""

_FORMAT = Format()
_INDEX = "run.json"


class Replaced(NamedTuple):
    """One path's units before and after a run. A file in a tree has one unit, whose value is its entry."""

    before: Units
    after: Units
    copy: str | None
    """The name, in the run's folder, of the bytes that were there."""


class RemovedLink(NamedTuple):
    target: str
    paths: list[str]
    """Those that went with it."""


class PastRun(NamedTuple):
    folder: Path
    command: str
    when: float
    paths: dict[str, Replaced]
    links: dict[str, RemovedLink]


class UndoLog:
    """Collects the undo data of one command. Nothing is created until something is replaced."""

    def __init__(self, state_dir: Path, command: str, shelf: str = "undo") -> None:
        """What an undo itself replaces goes on another `shelf`, so that the next undo goes further back."""
        self._shelf = state_dir / shelf
        folders = _folders(self._shelf)
        number = int(folders[-1].name) + 1 if folders else 1
        self._run = PastRun(self._shelf / str(number), command, time.time(), {}, {})
        self._unflushed: list[str] = []
        self._earlier: dict[str, Replaced | None] = {}
        """For each path of the present apply: its record before that, to go back to if it is skipped."""

    def add(self, path: str, before: Units, after: Units, live: bytes | None) -> None:
        """A path that a later pass replaces again keeps what it held before the first."""
        first = self._earlier[path] = self._run.paths.get(path)
        copy = None if live is None else blob_id(live)
        if live is not None and not (target := self._run.folder / str(copy)).exists():
            self._make_folder()
            disk.write_new(target, live, flush=False)
            disk.give_to_owner(target, os.stat(self._shelf))
            self._unflushed.append(str(target))
        self._run.paths[path] = first._replace(after=after) if first else Replaced(before, after, copy)

    def add_link(self, path: str, link: RemovedLink) -> None:
        self._run.links[path] = link

    def flush(self) -> None:
        """Before anything that was added is replaced."""
        self._make_folder()
        disk.flush_all(self._unflushed)
        self._unflushed = []
        run = self._run
        index = {"command": run.command, "when": run.when, "paths": run.paths}
        if run.links:
            index["links"] = run.links
        _FORMAT.save(run.folder / _INDEX, index)

    def withdraw(self, paths: Iterable[str]) -> None:
        """These were not replaced after all."""
        withdrawn = [path for path in paths if path in self._earlier]
        for path in withdrawn:
            del self._run.paths[path]
            if first := self._earlier[path]:
                self._run.paths[path] = first
        self._earlier = {}
        if withdrawn and self._run.paths:
            self.flush()
        elif withdrawn:
            forget(self._run.folder)

    def prune(self, bounds: Undo) -> None:
        """Drop the oldest runs past the bounds. The newest always stays."""
        if not self._run.paths:
            return
        used = 0
        for age, folder in enumerate(reversed(_folders(self._shelf))):
            used += sum(item.stat().st_size for item in os.scandir(folder))
            if age and (age >= bounds.runs or used > bounds.size):
                forget(folder)

    def _make_folder(self) -> None:
        self._unflushed += map(os.path.dirname, disk.make_folders(self._run.folder))


def past_runs(state_dir: Path) -> list[PastRun]:
    """The runs that can be undone, newest first."""
    runs = []
    for folder in reversed(_folders(state_dir / "undo")):
        with suppress(TypeError, KeyError, AttributeError):  # A damaged run is passed over.
            index = _FORMAT.load(folder / _INDEX)
            paths = {path: Replaced(*fields) for path, fields in index["paths"].items()}
            links = {path: RemovedLink(*fields) for path, fields in index.get("links", {}).items()}
            runs.append(PastRun(folder, index["command"], index["when"], paths, links))
    return runs


def forget(folder: Path) -> None:
    disk.remove(folder / _INDEX)
    with suppress(OSError):
        disk.remove_tree(folder)


def _folders(shelf: Path) -> list[Path]:
    try:
        names = [name for name in os.listdir(shelf) if name.isdecimal()]
    except FileNotFoundError:
        return []
    return [shelf / name for name in sorted(names, key=int)]
