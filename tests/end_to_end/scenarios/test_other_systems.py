"""The forms that Windows and macOS need, with their answers stood in for on this system."""

import os
import sys
from types import SimpleNamespace

import pytest

from replicator import home as homes
from replicator.live import scan
from replicator.system import locks

TWINS = [("a/Notes.md", "a/notes.md"), ("caf\u00e9.md", "cafe\u0301.md"), ("Refs/a.md", "refs/b.md"), ("A", "a/b")]


def pretend(monkeypatch, platform, *modules):
    for module in modules:
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform=platform))


@pytest.mark.skipif(sys.platform != "linux", reason="the sending home must be able to hold both names")
@pytest.mark.parametrize("names", TWINS)
def test_names_that_a_file_system_takes_for_one_never_overwrite_each_other(fleet, names):
    a, b = fleet.join("a", "b")
    (b / ".REPLICATOR").symlink_to(".replicator")  # This is how a scan tells that case is ignored.
    first, second = (f"scripts/{name}" for name in names)
    a.sync()
    fleet.commit_by_hand(lambda clone: [clone.write(path, path) for path in (first, second)])
    (note,) = b.sync(expect=3)["held"]
    assert "its name clashes with" in note["reason"] and len(b.files()) == 1
    b.sync(expect=3)
    a.sync()
    assert a.read(first) == first and a.read(second) == second


def test_windows_holds_names_that_it_forbids_and_keeps_the_exec_bit_of_the_fleet(fleet, monkeypatch):
    a, b = fleet.join("a", "b")
    forbidden = ["scripts/a:b", "scripts/aux.py", "scripts/end.", "scripts/what?"]
    for path in (*forbidden, "scripts/run.sh"):
        a.write(path, "echo\n")
    (a / "scripts/run.sh").chmod(0o755)
    a.sync()
    with monkeypatch.context() as patch:
        pretend(patch, "win32", scan)
        assert [note["path"] for note in b.sync(expect=3)["held"]] == forbidden
        (b / "scripts/run.sh").chmod(0o644)
        b.write("scripts/run.sh", "echo two\n")
        b.sync(expect=3)
    a.sync()
    assert a.read("scripts/run.sh") == "echo two\n" and os.access(a / "scripts/run.sh", os.X_OK)
    assert all(map(a.has, forbidden))


def test_the_home_and_the_default_remote_are_where_each_system_keeps_them(monkeypatch, user):
    monkeypatch.setenv("LOCALAPPDATA", str(user / "Local"))
    expected = {
        "linux": (".hermes", ".local/share"),
        "darwin": (".hermes", "Library/Application Support"),
        "win32": ("Local/hermes", "Local"),
    }
    for platform, (home, data) in expected.items():
        pretend(monkeypatch, platform, homes)
        assert homes.find_home().root == user / home
        assert homes.default_remote() == user / data / "hermes-replicator/backup.git"


def test_on_windows_the_lock_is_the_files_first_byte(monkeypatch, tmp_path):
    taken = []

    def locking(descriptor, mode, size):
        if taken and mode == 2:
            raise PermissionError
        taken.append((os.lseek(descriptor, 0, os.SEEK_CUR), mode, size))

    monkeypatch.setitem(sys.modules, "msvcrt", SimpleNamespace(locking=locking, LK_NBLCK=2, LK_UNLCK=0))
    pretend(monkeypatch, "win32", locks)
    lock = tmp_path / "MEMORY.md.lock"
    with locks.file_lock(lock, 0), pytest.raises(locks.LockTimeout), locks.file_lock(lock, 0):
        pass
    assert taken == [(0, 2, 1), (0, 0, 1)]
