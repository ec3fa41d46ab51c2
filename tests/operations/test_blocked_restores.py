"""A restore that cannot write a file goes on owing it, so that no sync drops what the instance had saved."""

import shutil

import pytest

from support.faults import held, with_mode

SKILL = "skills/notes/SKILL.md"
CONFIG = "profiles/work/config.yaml"
SAVED = f"instances/b/{SKILL}"


@pytest.fixture
def rebuilt(fleet):
    """`b` after a wipe. Only the repo has its side of a conflict, and its own values of the config."""
    a, b = fleet.join("a", "b")
    a.skill("notes")
    a.write(CONFIG, "model: one\n")
    fleet.settle(a, b)
    for machine in (a, b):
        machine.edit(SKILL, "the thing", f"it as {machine.name} does")
        machine.write(CONFIG, f"model: one\nterminal:\n  cwd: /srv/{machine.name}\n")
        machine.sync(expect=None)
    shutil.rmtree(b.root)
    for folder in ("skills/notes", "profiles/work"):
        (b / folder).mkdir(parents=True)
    return b


def restore(fleet, machine):
    return machine.run("restore", fleet.url, "--name", machine.name, "--json", expect=3).json


def assert_whole(machine):
    assert "as b does" in machine.read(SKILL) and "/srv/b" in machine.read(CONFIG)


@pytest.mark.parametrize("mode", [0o000, 0o500], ids=oct)
@pytest.mark.parametrize("folder", ["skills/notes", "profiles/work"])
def test_saved_values_stay_at_the_tip_and_arrive_once_they_can(fleet, rebuilt, folder, mode):
    saved = {path: fleet.show(path) for path in (SAVED, f"instances/b/{CONFIG}")}
    with with_mode(rebuilt / folder, mode):
        restore(fleet, rebuilt)
        rebuilt.skill("travel")
        for _ in range(2):
            assert any(path.startswith(folder) for path in held(rebuilt.sync(expect=3)))
            assert {path: fleet.show(path) for path in saved} == saved
    assert "skills/travel/SKILL.md" in fleet.paths()
    assert not held(rebuilt.sync(expect=3))
    assert_whole(rebuilt)
    assert {path: fleet.show(path) for path in saved} == saved
    assert not rebuilt.has(".replicator/found.json")


def test_what_is_written_meanwhile_is_not_replaced(fleet, rebuilt):
    with with_mode(rebuilt / "skills/notes", 0o500):
        restore(fleet, rebuilt)
    rebuilt.skill("notes", "Written anew.\n")
    rebuilt.sync(expect=3)
    assert "Written anew" in rebuilt.read(SKILL) and "Written anew" in fleet.show(SAVED)


def test_a_second_restore_ends_the_wait(fleet, rebuilt):
    with with_mode(rebuilt / "skills/notes", 0o500):
        restore(fleet, rebuilt)
        assert "a restore has yet to" in rebuilt.run("status", expect=None).out
    assert not held(restore(fleet, rebuilt))
    assert_whole(rebuilt)
    assert "a restore has yet to" not in rebuilt.run("status", expect=None).out
