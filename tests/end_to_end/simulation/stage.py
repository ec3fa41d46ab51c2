"""The folders of a simulated fleet: laying them out, and reading and writing a home as a dict."""

import os
import shutil
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

from end_to_end.simulation import databases, edits
from replicator.engine.session import Session
from replicator.home import Home
from replicator.operations.full_sync import sync_in
from replicator.operations.join import Joining, join, settings_for
from replicator.plan.request import Request
from support.encrypted import IS_ON, encrypting
from support.interrupting import folder_in_memory, replaced

NAMES = "abcde"
STATE = ".replicator"
GENERATED = "fleet-memory"
"""It is no part of a home: a word that is only there would be lost."""
_NO_CONTENT = (".lock", "-wal", "-shm", "-journal")


@contextmanager
def staged(encrypted=IS_ON):
    """With a user's folder of its own, and without the pause after a lost race."""
    with _folder_without_words() as folder, replaced(time, "sleep", lambda _: None):
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("HERMES_", "XDG_", "GIT_"))}
        with patch.dict(os.environ, kept | {"HOME": str(folder / "fleet/user")}, clear=True), encrypting(encrypted):
            yield Stage(folder, encrypted)


@contextmanager
def _folder_without_words():
    """Its random name enters the repo, where the oracle must not take it for an edit."""
    while True:
        with folder_in_memory() as folder:
            if not edits.WORD.search(str(folder)):
                yield folder
                return


def read_home(root):
    files = {}
    for folder, folders, names in os.walk(root, followlinks=True):
        folders[:] = sorted(name for name in folders if name not in (STATE, GENERATED))
        for path in (f"{folder}/{name}" for name in sorted(names) if name[0] != "." and not name.endswith(_NO_CONTENT)):
            with suppress(FileNotFoundError):
                files[path[len(str(root)) + 1 :]] = _text(path)
    return files


def _text(path):
    data = _bytes(path)
    if not data.startswith(databases.HEADER):
        return data.decode()
    return databases.rows(data, _bytes(f"{path}-wal") if os.path.exists(f"{path}-wal") else b"")


def _bytes(path):
    with open(path, "rb", buffering=0) as file:
        return file.read()


def write_home(root, changes):
    for path, text in changes.items():
        if text is None:
            _remove(root, path)
            continue
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        if path.endswith(".db"):
            databases.write_rows(root / path, text)
        else:
            (root / path).write_bytes(text.encode())


def _remove(root, path):
    """The folders that it leaves empty go too, up to the component's own."""
    (root / path).unlink()
    kept = 4 if path.startswith("profiles/") else 2
    for folder in (root / folder for folder in Path(path).parents[:-kept]):
        if not any(folder.iterdir()):
            folder.unlink() if folder.is_symlink() else folder.rmdir()


def snapshot(root):
    """Each folder and file under `root`, parents first."""
    paths = sorted(root.rglob("*"))
    return [(str(path), path.read_bytes() if path.is_file() else None) for path in paths]


def lay_out(root, contents):
    """Put a snapshot back. As on a whole disk, our own folder keeps its inode."""
    for folder in (root, root / STATE):
        for path in folder.glob("*"):
            if path.is_symlink() or not path.is_dir():
                path.unlink()
            elif path.name != STATE:
                shutil.rmtree(path)
    for path, data in contents:
        if data is None:
            os.makedirs(path, exist_ok=True)
        else:
            with open(path, "wb", buffering=0) as file:
                file.write(data)


def difference(before, after):
    return {path: after.get(path) for path in sorted({*before, *after}) if before.get(path) != after.get(path)}


class Stage:
    """Lays out a fleet at rest, always at the same place, from a copy that is made once."""

    def __init__(self, folder, encrypted=False):
        self.folder, self._copies, self.encrypted = folder / "fleet", {}, encrypted

    def set(self, size, kinds):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        key = size, frozenset(kinds)
        if key not in self._copies:
            self._build(size, edits.first_files(kinds))
            self._copies[key] = snapshot(self.folder)
        lay_out(self.folder, self._copies[key])

    def _build(self, size, files):
        write_home(self.folder / "a", files)
        (self.folder / "user").mkdir()
        for name in NAMES[:size]:
            (self.folder / name).mkdir(exist_ok=True)
            home, joining = Home(self.folder / name), Joining(str(self.folder / "remote.git"), name)
            with Session(home, settings=settings_for(home, joining)) as session:
                join(session, joining)
                sync_in(session, Request())
            shutil.rmtree(home.state_dir / "undo", ignore_errors=True)
