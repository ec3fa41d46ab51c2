"""Undo data: for each run that changed the home, what every file held before, under `.replicator/undo/N/`."""

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from replicator.settings.schema import Undo
from replicator.strategies.blobs import blob_id
from replicator.strategies.model import Units
from replicator.system import disk
from replicator.system.errors import newer_format

FORMAT = 1
_INDEX = "run.json"


class Replaced(NamedTuple):
    """One path's units before and after a run. A file in a tree has one unit, whose value is its entry."""

    before: Units
    after: Units
    copy: str | None
    """The name, in the run's folder, of the bytes that were there."""


class PastRun(NamedTuple):
    folder: Path
    command: str
    when: float
    paths: dict[str, Replaced]


class UndoLog:
    """Collects the undo data of one command. Nothing is created until something is replaced."""

    def __init__(self, state_dir: Path, command: str, shelf: str = "undo") -> None:
        """What an undo itself replaces goes on another `shelf`, so that the next undo goes further back."""
        self._shelf = state_dir / shelf
        folders = _folders(self._shelf)
        self._run = PastRun(self._shelf / str(int(folders[-1].name) + 1 if folders else 1), command, time.time(), {})
        self._unflushed: list[str] = []
        self._earlier: dict[str, Replaced | None] = {}
        self._encoded: list[str] = []
        """Runs of the index's paths as JSON, so that a flush for each document does not encode thousands again."""
        self._encoded_paths = 0

    def add(self, path: str, before: Units, after: Units, live: bytes | None) -> None:
        first = self._earlier[path] = self._run.paths.get(path)
        if first:
            self._encoded, self._encoded_paths = [], 0
        copy = None if live is None else blob_id(live)
        if live is not None and not (target := self._run.folder / str(copy)).exists():
            self._make_folder()
            disk.write_new(target, live, flush=False)
            disk.give_to_owner(target, os.stat(self._shelf))
            self._unflushed.append(str(target))
        self._run.paths[path] = first._replace(after=after) if first else Replaced(before, after, copy)

    def flush(self) -> None:
        """Before anything that was added is replaced."""
        self._make_folder()
        disk.flush_all(self._unflushed)
        self._unflushed = []
        if new := dict(islice(self._run.paths.items(), self._encoded_paths, None)):
            self._encoded.append(json.dumps(new)[1:-1])
            self._encoded_paths += len(new)
        head = json.dumps({"format": FORMAT, "command": self._run.command, "when": self._run.when})[:-1]
        disk.replace_file(self._run.folder / _INDEX, f'{head}, "paths": {{{", ".join(self._encoded)}}}}}'.encode())

    def withdraw(self, paths: Iterable[str]) -> None:
        """These were not replaced after all."""
        withdrawn = [path for path in paths if path in self._earlier]
        for path in withdrawn:
            self._encoded, self._encoded_paths = [], 0
            del self._run.paths[path]
            self._run.paths.update({path: first} if (first := self._earlier[path]) else {})
        self._earlier = {}
        if withdrawn and self._run.paths:
            self.flush()
        elif withdrawn:
            forget(self._run.folder)

    def prune(self, bounds: Undo) -> None:
        """Drop the oldest runs past the bounds. The newest always stays."""
        used = 0
        for age, folder in enumerate(reversed(_folders(self._shelf) if self._run.paths else [])):
            used += sum(item.stat().st_size for item in os.scandir(folder))
            if age and (age >= bounds.runs or used > bounds.size):
                forget(folder)

    def _make_folder(self) -> None:
        self._unflushed += map(os.path.dirname, disk.make_folders(self._run.folder))


def past_runs(state_dir: Path) -> list[PastRun]:
    """The runs that can be undone, newest first."""
    runs = []
    for folder in reversed(_folders(state_dir / "undo")):
        with suppress(FileNotFoundError, ValueError, TypeError, KeyError, AttributeError):
            index = json.loads((folder / _INDEX).read_bytes())
            if index["format"] > FORMAT:
                raise newer_format(str(folder / _INDEX), index["format"], FORMAT)
            paths = {path: Replaced(*fields) for path, fields in index["paths"].items()}
            runs.append(PastRun(folder, index["command"], index["when"], paths))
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
