"""The folders of a simulated fleet: laying them out, and reading and writing a home as a dict."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from end_to_end.simulation import edits
from replicator.engine.session import Session
from replicator.home import Home
from replicator.operations.full_sync import sync_in
from replicator.operations.join import Joining, join, settings_for
from replicator.plan.request import Request

NAMES = "abcde"


def read_home(root):
    files = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name != ".replicator"]
        for path in (f"{folder}/{name}" for name in names if name[0] != "." and not name.endswith(".lock")):
            with suppress(FileNotFoundError), open(path, "rb", buffering=0) as file:
                files[path[len(str(root)) + 1 :]] = file.read().decode()
    return files


def write_home(root, changes):
    for path, text in changes.items():
        if text is not None:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(text.encode())
            continue
        (root / path).unlink()
        for folder in Path(path).parents[:-2]:
            with suppress(OSError):
                (root / folder).rmdir()


def difference(before, after):
    return {path: after.get(path) for path in sorted({*before, *after}) if before.get(path) != after.get(path)}


class Stage:
    """Lays out a fleet at rest, always at the same place, from a copy that is made once."""

    def __init__(self, folder):
        self.folder, self._copies = folder / "fleet", {}

    def set(self, size, kinds):
        shutil.rmtree(self.folder, ignore_errors=True)
        key = size, frozenset(kinds)
        if key not in self._copies:
            self._build(size, edits.first_files(kinds))
            paths = sorted(self.folder.rglob("*"))
            self._copies[key] = [(str(path), path.read_bytes() if path.is_file() else None) for path in paths]
            shutil.rmtree(self.folder)
        self.folder.mkdir()
        for path, data in self._copies[key]:
            if data is None:
                os.mkdir(path)
            else:
                with open(path, "wb", buffering=0) as file:
                    file.write(data)

    def _build(self, size, files):
        write_home(self.folder / "a", files)
        for name in NAMES[:size]:
            (self.folder / name).mkdir(exist_ok=True)
            home, joining = Home(self.folder / name), Joining(str(self.folder / "remote.git"), name)
            with Session(home, settings=settings_for(home, joining)) as session:
                join(session, joining)
                sync_in(session, Request())
            shutil.rmtree(home.state_dir / "undo", ignore_errors=True)
