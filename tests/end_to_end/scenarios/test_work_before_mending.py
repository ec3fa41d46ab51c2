"""An agent works on in a home whose accident is held. The hold outlasts that, and the rest of its work syncs."""

import pytest

from support.fleet import MEMORY
from support.hints import hint, paste
from support.tokens import fake_token

OLD, NEW = "Be brief.\nUse vim.\n", "Be brief.\nUse neovim.\n"
PLACES = ["SOUL.md", "scripts/notes.txt", "memories/USER.md"]


@pytest.fixture
def a(fleet):
    """Its old files are back, and held."""
    a = fleet.join("a")
    for text, status in ((OLD, 0), (NEW, 0), (OLD, 3)):
        for path in PLACES:
            a.write(path, text)
        a.sync(expect=status)
    return a


@pytest.mark.parametrize("path", PLACES)
def test_an_old_file_that_is_edited_stays_held(fleet, a, path):
    a.write(path, f"{OLD}Likes tea.\n")
    a.write("scripts/other.txt", "Honest work.\n")
    a.sync(expect=3)
    said = a.run("sync", expect=3)
    assert "it was edited while it was held as an accident" in said.out
    assert fleet.show(path).strip() == NEW.strip() and "scripts/other.txt" in fleet.paths()
    a.run("resolve", "--all", "--keep")
    a.sync()
    assert a.read(path).strip() == NEW.strip()


def test_it_goes_through_when_a_person_says_so(fleet, a):
    a.write("SOUL.md", f"{OLD}Likes tea.\n")
    paste(hint(a.run("sync", expect=3), "--allow-deletes"))
    assert fleet.show("SOUL.md") == f"{OLD}Likes tea.\n"


def test_a_file_that_was_mended_by_hand_and_added_to_is_free(fleet, a):
    for path in PLACES:
        a.write(path, NEW)
    a.write("SOUL.md", f"{NEW}Likes tea.\n")
    a.sync()
    assert fleet.show("SOUL.md") == f"{NEW}Likes tea.\n"


def test_a_new_profile_does_not_replace_the_deleted_one_of_its_name(fleet):
    a = fleet.join("a")
    a.write("profiles/work/SOUL.md", NEW)
    a.sync()
    a.remove("profiles/work")
    a.sync(expect=3)
    a.write("profiles/work/SOUL.md", "Be somebody else.\n")
    paste(hint(a.run("sync", expect=3), "--keep"))
    assert a.read("profiles/work/SOUL.md") == fleet.show("profiles/work/SOUL.md") == NEW


def test_a_wipe_can_be_called_off_beside_an_entry_with_a_secret(fleet):
    a, entries = fleet.join("a"), [f"Note {number}" for number in range(9)]
    a.memory = entries
    a.sync()
    a.memory = [entries[0], f"The token is {fake_token()}"]
    assert "8 of 9 memories are gone" in a.run("sync", expect=3).out
    a.run("resolve", MEMORY, "--keep", expect=None)
    assert set(entries) < set(a.memory)


@pytest.mark.parametrize("struck", [OLD, "\0" * len(NEW)], ids=["old", "damaged"])
def test_a_skill_that_is_moved_with_a_struck_file_is_held_at_both_ends(fleet, struck):
    a = fleet.join("a")
    for text in (OLD, NEW):
        a.skill("cook", files={"notes.md": text})
        a.write("SOUL.md", text)
        a.sync()
    tip, files = fleet.tip, a.files()
    a.write("skills/cook/notes.md", struck)
    a.write("SOUL.md", OLD if struck == OLD else NEW)
    a.sync(expect=3)
    (a / "skills/home").mkdir()
    (a / "skills/cook").rename(a / "skills/home/cook")
    a.sync(expect=3)
    assert "was moved to skills/home/cook/notes.md" in a.run("sync", expect=3).out
    a.run("resolve", "--all", "--keep")
    a.sync()
    assert (fleet.tip, a.files()) == (tip, files)


def test_an_old_skill_that_is_edited_does_not_follow_the_fleets_move(fleet):
    a, b = fleet.join("a", "b")
    for text, status in (("One.\n", 0), ("One.\n\nTwo.\n", 0), ("One.\n", 3)):
        a.skill("cook", text)
        a.write("SOUL.md", text)
        a.sync(expect=status)
    b.sync()
    (b / "skills/home").mkdir()
    (b / "skills/cook").rename(b / "skills/home/cook")
    b.sync()
    a.skill("cook", "Three.\n")
    a.sync(expect=3)
    assert "Two." in fleet.show("skills/home/cook/SKILL.md")
