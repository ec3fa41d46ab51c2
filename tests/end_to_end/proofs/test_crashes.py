"""A run may die at any moment: Hermes still loads the home, and the next run finishes the work."""

import os
import random
import signal
import stat
from itertools import count
from pathlib import Path

import pytest

from replicator.system import disk
from support.crashing import COMMANDS, Trial, killed_at_random
from support.encrypted import IS_ON, encrypting
from support.interrupting import folder_in_memory, watching

DISPOSABLE = ("hashes", "hashes-trees", "rest", "rest-hashes", "health.json")


@pytest.fixture(scope="module", params=COMMANDS)
def trial(request):
    with folder_in_memory() as folder, encrypting(IS_ON):
        yield Trial(folder, request.param)


def test_a_kill_at_every_write_is_survived(trial, hermes):
    for point in count():
        _, status = os.waitpid(trial.start(_killing_at(point)), 0)
        if not os.WIFSIGNALED(status):
            break
        trial.check_recovery()
    assert status == 0
    homes = trial.check_hermes_loads(hermes)
    print(f"{point} write points, {homes} different homes")
    assert homes > 10


def test_kills_at_random_moments_are_survived(trial):
    for _ in killed_at_random(trial, 3, random.Random(1)):
        trial.check_recovery()


def test_kills_on_an_encrypted_repo_are_survived():
    with folder_in_memory() as folder, encrypting():
        trial = Trial(folder, "sync")
        for _ in killed_at_random(trial, 12, random.Random(1)):
            trial.check_recovery()


def test_data_is_on_the_disk_before_anything_points_to_it(trial):
    trial.reset()
    home, remote = trial.home.root, trial.fleet.bare
    ours, flushed, checked = home / ".replicator", Flushed(trial.fleet.folder), set()
    journal, packs = ours / "journal.jsonl", remote / "objects"

    def before(name, *arguments):
        if name == "fsync":
            return flushed.add(*arguments)
        target = Path(arguments[0 if name == "unlink" else 1]) if name in ("replace", "link", "unlink") else None
        if target is None or target.name in DISPOSABLE or target.name.startswith(disk.TEMP_PREFIX):
            return None
        if name != "unlink" and not str(target).startswith(f"{ours}/cache"):
            assert flushed.has_content(arguments[0]), f"{target} gets its name before its bytes"
        if target == remote / "refs/heads/main":
            checked.add("push")
            assert not flushed.missing(packs, journal)
        elif target == ours / "state.json":
            checked.add("base")
            assert not flushed.missing(remote / "refs/heads", *(path for path in home.iterdir() if path != ours))
        elif target.is_relative_to(home) and not target.is_relative_to(ours):
            checked.add("apply")
            assert journal.exists() and not flushed.missing(journal, ours / "state.json", *ours.glob("undo*"))
        return None

    with watching(before):
        trial.command()
    assert checked >= {"base", "apply"} and ("push" in checked or not trial.pushes)


class Flushed:
    """What a power cut would leave: each file as it was when last flushed, under the names that were flushed."""

    def __init__(self, top):
        self._top, self._files, self._folders = top, set(), {}
        for path in (top, *top.rglob("*")):
            self.add(path)

    def add(self, file):
        status = os.stat(file)
        if stat.S_ISDIR(status.st_mode):
            self._folders[status.st_ino] = _listing(file)
        else:
            self._files.add(_version(file))

    def has_content(self, path):
        if os.path.isdir(path):
            return all(map(self._is_whole, (Path(path), *Path(path).rglob("*"))))
        # SQLite flushes its own database.
        return _version(path) in self._files or str(path).endswith(".db")

    def missing(self, *tops):
        """The paths at or below `tops` that would be lost, changed or brought back."""
        paths = [path for top in tops if top.exists() for path in (top, *top.rglob("*")) if _matters(path.name)]
        return [path for path in paths if not (self._is_named(path) and self._is_whole(path))]

    def _is_whole(self, path):
        return self._folders.get(path.stat().st_ino, {}) == _listing(path) if path.is_dir() else self.has_content(path)

    def _is_named(self, path):
        names = self._folders.get(path.parent.stat().st_ino, {})
        return path == self._top or (names.get(path.name) == path.stat().st_ino and self._is_named(path.parent))


def _listing(folder):
    return {item.name: item.inode() for item in os.scandir(folder) if _matters(item.name)}


def _matters(name):
    return not name.startswith(disk.TEMP_PREFIX) and not name.endswith(".lock")


def _version(file):
    status = os.stat(file)
    return status.st_ino, status.st_size, status.st_mtime_ns


def _killing_at(point):
    """A kill before a flush, or before a removal of nothing, leaves what a kill before the next write does."""
    writes = count()

    def before(name, *arguments):
        idle = name == "fsync" or (name == "unlink" and not os.path.lexists(arguments[0]))
        if not idle and next(writes) == point:
            if name == "write":
                os.pwrite(arguments[0], arguments[1][: len(arguments[1]) // 2], os.fstat(arguments[0]).st_size)
            os.kill(os.getpid(), signal.SIGKILL)

    return before
