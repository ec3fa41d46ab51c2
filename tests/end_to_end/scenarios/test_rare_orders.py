"""Orders of events in which a run could lose or double something, and which take a long history to meet by chance."""

import pytest

from support.skills import move
from support.tokens import fake_token

COOK, USER = "skills/cook/SKILL.md", "memories/USER.md"


@pytest.fixture
def pair(fleet):
    return fleet.join("a", "b")


def both_write(pair, folder_of_a):
    """The version of b is saved for it, beside the one of a."""
    a, b = pair
    a.skill(folder_of_a, "Fry it.\n")
    b.skill("cook", "Boil it.\n")
    a.sync()
    b.sync(expect=3)
    return pair


@pytest.fixture
def in_conflict(pair):
    return both_write(pair, "cook")


def test_a_choice_sends_no_namesake_of_a_skill_that_is_left_out(fleet, in_conflict):
    a, b = in_conflict
    b.set("exclude: [skills/food]")
    move(a, "cook", "food/cook")
    a.sync()
    b.sync(expect=3)
    assert "is called cook too" in b.run("resolve", COOK, "--take", "local", expect=3).out
    assert COOK not in fleet.paths()


def test_a_choice_brings_no_namesake_of_a_skill_that_is_left_out(in_conflict):
    _, b = in_conflict
    b.set("exclude: [skills/food]")
    b.skill("food/other")
    b.edit("skills/food/other/SKILL.md", "name: other", "name: cook")
    b.remove("skills/cook")
    b.run("resolve", COOK, "--take", "remote", expect=3)
    assert not b.has(COOK)


def test_a_new_file_stays_with_a_skill_that_only_this_home_has(fleet, in_conflict):
    a, b = in_conflict
    move(b, "cook", ".archive/cook")
    b.sync("--pull-only")
    b.skill("cook", "Steam it.\n")
    a.remove("skills/cook")
    fleet.settle(a, b)
    b.write("skills/cook/notes.md", "Salt.\n")
    b.sync()
    assert not [path for path in fleet.paths() if path.startswith("skills/")]
    assert fleet.show("instances/b/skills/cook/notes.md").strip() == "Salt."


def test_a_saved_skill_stays_saved_while_it_is_held_in_its_new_place(fleet, in_conflict):
    _, b = in_conflict
    move(b, "cook", ".archive/cook")
    b.edit("skills/.archive/cook/SKILL.md", "Boil it.", f"Boil it with {fake_token()}")
    b.sync(expect=3)
    assert "Boil it." in fleet.show(f"instances/b/{COOK}")


def test_a_lost_folder_gets_back_a_saved_skill_whose_move_was_never_sent(pair):
    _, b = both_write(pair, "food/cook")
    move(b, "cook", "home/cook")
    b.sync("--pull-only", expect=3)
    b.remove("skills")
    b.sync(expect=3)
    assert "Boil it." in b.read(COOK)


def test_a_restore_keeps_a_new_value_of_a_key_that_nobody_has_saved(fleet, pair):
    a, b = pair
    a.write("config.yaml", "skin: dark\nmood: calm\n")
    fleet.settle(a, b)
    a.edit("config.yaml", "calm", "bold")
    a.sync()
    b.write("config.yaml", "skin: dark\n")
    b.sync()
    a.write("config.yaml", "skin: dark\n")
    a.sync()
    b.write("config.yaml", "skin: dark\nmood: new\n")
    b.run("restore")
    assert b.config["mood"] == "new"


def test_a_restore_after_a_reset_keeps_what_was_set_since(pair):
    a, _ = pair
    settings = {f"setting_{number}": number for number in range(8)}
    a.write("config.yaml", "".join(f"{key}: {value}\n" for key, value in settings.items()))
    a.sync()
    a.write("config.yaml", "mood: new\n")
    a.sync(expect=3)
    a.run("restore")
    assert a.config == settings | {"mood": "new"}


@pytest.mark.parametrize("held_for_a_while", [False, True])
def test_free_form_text_whose_merge_was_put_off_is_not_taken_for_a_copy(fleet, pair, held_for_a_while):
    a, b = pair
    text, token = "Tea.\n\nCats.\n\nChess.", fake_token()
    a.write(USER, text)
    fleet.settle(a, b)
    a.write(USER, text.replace("Tea", "Coffee") + "\n§\nLives in Oslo")
    a.sync()
    b.edit(USER, "Chess", f"Go {token}" if held_for_a_while else "Go")
    b.run("merge", expect=None)
    for _ in range(2):
        b.sync(expect=None)
    assert "Go" in b.read(USER) and "Coffee" in b.read(USER)
