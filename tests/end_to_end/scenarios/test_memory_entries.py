"""MEMORY.md and USER.md, with two and with three homes."""

import pytest

from support.fleet import MEMORY
from support.tokens import fake_token

START = ["The user drinks green tea every morning", "The server lives in Frankfurt", "Deploys happen on Fridays"]


@pytest.fixture(params=["ab", "abc"])
def homes(request, fleet):
    homes = fleet.join(*request.param)
    homes[0].memory = START
    fleet.settle(*homes)
    return homes


def filler(name, size=100):
    return f"{name} ".ljust(size, name[-1])


def test_additions_from_all_sides_are_kept_once(fleet, homes):
    for number, home in enumerate(homes, 1):
        home.memory = [*START, f"Learned on {home.name}", f"Known{' ' * number}everywhere"]
        home.write("memories/USER.md", f"Met {home.name}")
    fleet.settle(*homes)
    expected = sorted([*START, "Known everywhere", *(f"Learned on {home.name}" for home in homes)])
    for home in homes:
        assert sorted(" ".join(entry.split()) for entry in home.memory) == expected
        assert sorted(home.read("memories/USER.md").split("\n§\n")) == [f"Met {other.name}" for other in homes]


def test_removals_and_rewordings_stick(fleet, homes):
    homes[0].memory = START[:2]
    homes[-1].edit(MEMORY, "green", "black")
    fleet.settle(*homes)
    assert all(home.memory == ["The user drinks black tea every morning", START[1]] for home in homes)


def test_two_rewordings_of_one_entry_both_stay(fleet, homes):
    homes[0].edit(MEMORY, "green", "black")
    homes[-1].edit(MEMORY, "morning", "evening")
    fleet.settle(*homes)
    both = {START[0].replace("green", "black"), START[0].replace("morning", "evening")}
    assert all(set(home.memory) == both | set(START[1:]) for home in homes)


def test_a_full_memory_evicts_nothing_and_the_named_limit_fits_all(fleet, homes):
    for home in homes:
        home.memory = [*START, *(filler(f"{number}{home.name}") for number in range(20))]
    before = [home.memory for home in homes]
    fleet.settle(*homes)
    assert [home.memory for home in homes] == before
    assert set(fleet.show(MEMORY).strip().split("\n§\n")) == set().union(*before)
    waiting = homes[0].sync()["waiting"]
    assert len(waiting) == 20 * (len(homes) - 1)
    limit = waiting[-1]["reason"].partition("a limit of ")[2].split()[0]
    homes[0].write("config.yaml", f"memory:\n  memory_char_limit: {limit}\n")
    fleet.settle(*homes)
    assert all(set(home.memory) == set().union(*before) for home in homes)


def test_what_has_waited_enters_only_up_to_four_fifths_of_the_limit(fleet):
    a, b = fleet.join("a", "b")
    a.memory = [filler(f"{number}a") for number in range(21)]
    b.memory = [filler(f"{number}b") for number in range(21)]
    fleet.settle(a, b)
    b.memory = b.memory[:18]
    assert not b.sync()["in"]
    b.memory = b.memory[:10]
    b.sync()
    assert 1760 - 103 < len(b.read(MEMORY)) <= 1760


def test_a_rewording_enters_a_full_memory_before_an_addition(fleet):
    a, b = fleet.join("a", "b")
    a.memory = [START[0], *(filler(f"{number}a") for number in range(20))]
    fleet.settle(a, b)
    longer = START[0] + ", brewed for three minutes in the small pot that stands by the window"
    a.memory = [filler("new", 80), longer, *a.memory[1:]]
    a.sync()
    assert len(b.sync()["waiting"]) == 1
    assert b.memory == a.memory[1:]


def test_while_an_addition_is_held_its_files_removals_are_too(fleet, homes):
    a, b = homes[0], homes[-1]
    a.edit(MEMORY, "Frankfurt", f"Frankfurt, token {fake_token()}")
    a.sync(expect=3)
    b.sync()
    assert b.memory == START
    a.edit(MEMORY, fake_token(), "in the vault")
    fleet.settle(*homes)
    assert b.memory == a.memory and START[1] not in b.memory


def test_a_rewritten_file_gets_the_canonical_form_and_an_untouched_one_stays(fleet, homes):
    a, b = homes[0], homes[-1]
    untidy = "\ufeff" + "\r\n\r\n§\r\n".join(START) + "\r\n§\r\n"
    b.write(MEMORY, untidy)
    assert not b.sync()["account"] and b.read(MEMORY) == untidy
    a.memory = [*START, "New"]
    fleet.settle(*homes)
    assert b.read(MEMORY) == "\n§\n".join([*START, "New"])


def test_local_entries_are_own_and_come_back_in_a_restore(fleet, homes):
    homes[0].memory = [*START, "[local] The GPU is in slot 2"]
    fleet.settle(*homes)
    assert all(home.memory == START for home in homes[1:]) and "GPU" not in fleet.show(MEMORY)
    rebuilt = fleet.home("rebuilt")
    rebuilt.run("restore", fleet.url, "--name", "a")
    assert sorted(rebuilt.memory) == sorted(homes[0].memory)
