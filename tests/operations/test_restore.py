"""A restore under the same name gives back what that instance had, and says what it cannot."""

import shutil

import pytest

PAGE = "# Notes\n\n" + "\n".join(f"- Bed {number} of the garden needs water." for number in range(90))
MANY = [f"Bed {number} of the garden needs water." for number in range(90)]


def restored(fleet, machine, *flags, expect=0):
    shutil.rmtree(machine.root)
    return machine.run("restore", fleet.url, "--name", machine.name, *flags, expect=expect)


@pytest.mark.parametrize("entries", [[PAGE], MANY, ["Likes tea.", f"[local] {PAGE}"]], ids=["page", "many", "own"])
def test_a_memory_over_its_limit_comes_back_whole(fleet, entries):
    a = fleet.join("a")
    a.memory = entries
    a.sync()
    restored(fleet, a)
    assert a.memory == entries
    tip = fleet.tip
    assert not a.sync()["waiting"] and fleet.tip == tip


def test_what_the_instance_never_had_still_needs_room(fleet):
    a = fleet.join("a")
    a.memory = MANY
    a.sync()
    fleet.commit_by_hand(lambda clone: setattr(clone, "memory", ["Added since.", *MANY[1:]]))
    assert len(restored(fleet, a, "--json").json["waiting"]) == 1 and a.memory == MANY[1:]
    other = fleet.home("other")
    other.run("restore", fleet.url, "--name", "other")
    assert 0 < len(other.read("memories/MEMORY.md")) <= 2200
