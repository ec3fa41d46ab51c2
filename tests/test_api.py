"""The Python API."""

import subprocess
import sys

import pytest

import replicator
from replicator.home import Home, run_lock


def test_importing_the_package_loads_nothing_else():
    code = "import sys; before = set(sys.modules); import replicator; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "replicator\n"


def test_every_public_name_loads():
    assert all(getattr(replicator, name).__name__ == name in dir(replicator) for name in replicator.__all__)
    assert not hasattr(replicator, "find_home")


def test_sync_status_and_restore(fleet, capfd):
    a, b = fleet.join("a", "b")
    a.skill("lint")
    a.memory = ["Tea"]
    tip = fleet.tip
    assert replicator.sync(a.root, dry_run=True).account == "out: 1 skill, 1 memory"
    assert not replicator.sync(a.root, pull_only=True).changes and fleet.tip == tip
    assert replicator.sync(str(a.root)).commit == fleet.tip != tip
    assert replicator.status(b.root).report.account == "in: 1 skill, 1 memory" and not b.files()

    rebuilt = fleet.folder / "rebuilt"
    assert replicator.restore(rebuilt, remote=fleet.bare, name="b").report.account == "in: 1 skill, 1 memory"
    a.skill("lint", "Worse\n")
    a.memory = ["Tea", "Cake"]
    replicator.restore(a.root, only="skills/lint/")
    assert "Worse" not in a.read("skills/lint/SKILL.md") and a.memory == ["Tea", "Cake"]
    assert capfd.readouterr() == ("", "")


def test_a_conflict_is_a_result(fleet):
    for home in fleet.join("a", "b"):
        home.write("scripts/x", home.name)
        report = replicator.sync(home.root)
    assert report.needs_person
    assert [note.address for note in report.standing(replicator.Standing.CONFLICT)] == ["scripts/x"]


def test_failures_are_typed(fleet):
    a = fleet.join("a")
    with pytest.raises(replicator.UsageError):
        replicator.sync(a.root, pull_only=True, push_only=True)
    with run_lock(Home(a.root)), pytest.raises(replicator.BusyError):
        replicator.sync(a.root)
    a.write("file", "")
    with pytest.raises(replicator.ReplicatorError):
        replicator.restore(a / "file/home", remote=fleet.bare)
    fleet.bare.rename(fleet.folder / "away")
    with pytest.raises(replicator.RemoteError):
        replicator.sync(a.root)
