"""Orders of events in which a run could lose or double something, and which take a long history to meet by chance."""

from contextlib import suppress

import pytest

from support.fleet import JOBS, job, skill_text
from support.interrupting import Killed, dying_at, watching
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


@pytest.mark.parametrize("is_held_already", [False, True])
def test_a_merge_does_not_make_a_reset_the_homes_own_choice(pair, is_held_already):
    a, _ = pair
    settings = {"_config_version": 22} | {f"setting_{number}": number for number in range(8)}
    a.write("config.yaml", "".join(f"{key}: {value}\n" for key, value in settings.items()))
    a.sync()
    a.write("config.yaml", "_config_version: 23\n")
    if is_held_already:
        a.sync(expect=3)
    a.run("merge")
    assert "the config was reset" in a.run("sync", expect=3).out
    a.run("resolve", "config.yaml", "--keep")
    assert a.config == settings


def test_the_edit_of_a_copy_is_sent_once_the_job_has_moved_there(fleet, pair):
    a, b = pair
    a.jobs = [job("news", prompt="Read.", name="News")]
    fleet.settle(a, b)
    b.edit(JOBS, "Read.", "Skim.")
    a.run("jobs", "move", "news", "--to", "b")
    assert "edited in the repo" not in b.run("sync").out
    assert b.jobs["news"]["enabled"] and "Skim." in fleet.show(JOBS)


def test_a_job_that_moves_to_an_edited_copy_loses_no_edit_of_its_old_owner(fleet, pair):
    a, b = pair
    a.jobs = [job("news", prompt="Read.")]
    fleet.settle(a, b)
    b.edit(JOBS, "Read.", "Skim.")
    a.edit(JOBS, "Read.", "Study.")
    a.sync()
    a.run("jobs", "move", "news", "--to", "b")
    assert "edited here and in the repo: prompt" in b.run("sync", expect=3).out
    assert "Study." in fleet.show(JOBS) and "Skim." in b.read(JOBS)


@pytest.fixture
def lacking_news(fleet, pair):
    """Old files have taken a key and a script from b, and the fleet has edited both since."""
    a, b = pair
    old = {"SOUL.md": "Old.\n", "scripts/a.txt": "Old.\n", "config.yaml": "skin: dark\n"}
    new = {"SOUL.md": "New.\n", "scripts/a.txt": "New.\n", "config.yaml": "skin: dark\nmood: calm\n"}
    for files in (old, new | {"scripts/b.txt": "One.\n"}):
        for path, text in files.items():
            a.write(path, text)
        fleet.settle(a, b)
    for path, text in old.items():
        b.write(path, text)
    b.remove("scripts/b.txt")
    b.sync(expect=3)
    a.edit("config.yaml", "calm", "bold"), a.write("scripts/b.txt", "Two.\n")
    a.sync()
    b.edit("config.yaml", "dark", "light")
    b.run("resolve", "SOUL.md", "scripts/a.txt", "--keep", expect=None)
    return b


def test_a_key_that_went_with_old_files_does_not_become_an_own_lack(lacking_news):
    b = lacking_news
    for _ in range(2):
        b.sync(expect=3)
    b.run("resolve", "config.yaml", "--keep")
    assert b.config["mood"] == "bold"


def test_the_command_of_a_hold_works_after_the_fleet_has_edited_the_file(lacking_news):
    b = lacking_news
    b.run("resolve", "config.yaml", "--keep", expect=None)
    b.run("resolve", "scripts/b.txt", "--keep")
    assert b.read("scripts/b.txt") == "Two.\n"


def test_a_change_of_patterns_brings_back_no_file_that_they_never_left_out(fleet, pair):
    a, b = pair
    b.set("exclude: [skills]")
    a.write("scripts/a.txt", "One.\n")
    fleet.settle(a, b)
    a.remove("scripts/a.txt")
    fleet.settle(a, b)
    b.run("undo")
    b.sync()
    b.remove("scripts/a.txt")
    b.edit(".replicator/settings.yaml", "exclude: [skills]", "exclude: []")
    b.sync()
    assert not b.has("scripts/a.txt")


def test_a_saved_file_is_not_put_back_without_its_manifest(fleet, pair):
    a, b = pair
    a.skill("food/cook", "Fry it.\n")
    a.write("skills/food/cook/notes.md", "Salt.\n")
    fleet.settle(a, b)
    a.write("skills/food/cook/notes.md", "Pepper.\n"), b.write("skills/food/cook/notes.md", "Sugar.\n")
    a.sync()
    b.sync(expect=3)
    b.set("exclude: [skills]")
    b.sync()
    move(b, "food/cook", "cook")
    b.edit(COOK, "Fry it.", "Boil it.")
    b.remove("skills/cook/notes.md")
    b.edit(".replicator/settings.yaml", "exclude: [skills]", "exclude: []")
    b.sync(expect=None)
    assert b.has("skills/food/cook/notes.md") == b.has("skills/food/cook/SKILL.md")
    assert "Sugar." in fleet.show("instances/b/skills/food/cook/notes.md")


def test_a_saved_file_of_an_archived_skill_waits_for_a_person(fleet, pair):
    a, b = pair
    notes = "skills/cook/notes.md"
    a.skill("cook")
    a.write(notes, "Salt.\n")
    fleet.settle(a, b)
    a.write(notes, "Pepper.\n"), b.write(notes, "Sugar.\n")
    a.sync()
    b.sync(expect=3)
    b.set("exclude: [skills/cook]")
    b.sync()
    move(b, "cook", ".archive/cook")
    b.edit(".replicator/settings.yaml", "exclude: [skills/cook]", "exclude: []")
    for _ in range(2):
        assert "is not put back without" in b.run("sync", expect=3).out
    assert not b.has(notes) and "Sugar." in fleet.show(f"instances/b/{notes}")
    b.run("resolve", notes, "--take", "local")
    b.sync()


def test_entries_that_the_fleet_has_removed_too_are_not_held(fleet, pair):
    a, b = pair
    for text, entries in (("Old.\n", ["Tea."]), ("New.\n", ["Tea.", "Cats."])):
        a.write("SOUL.md", text), a.write("scripts/a.txt", text)
        a.memory = entries
        fleet.settle(a, b)
    b.write("SOUL.md", "Old.\n"), b.write("scripts/a.txt", "Old.\n")
    a.memory = b.memory = ["Tea."]
    a.sync()
    assert {held["path"] for held in b.run("sync", "--json", expect=3).json["held"]} == {"SOUL.md", "scripts/a.txt"}


@pytest.mark.parametrize(("first_mover", "left_out"), [("a", "scripts"), ("b", "scripts"), ("a", "skills/cook")])
def test_a_change_of_patterns_does_not_take_a_skill_that_was_moved_back_for_deleted(fleet, pair, first_mover, left_out):
    a, b = pair
    a.skill("cook")
    fleet.settle(a, b)
    move(a if first_mover == "a" else b, "cook", "food/cook")
    fleet.settle(a, b)
    a.set(f"exclude: [{left_out}]")
    a.sync()
    move(a, "food/cook", "cook")
    if left_out == "skills/cook":
        a.sync()
    a.edit(".replicator/settings.yaml", f"exclude: [{left_out}]", "exclude: []")
    fleet.settle(a, b)
    assert a.has(COOK) and b.has(COOK)


def test_damage_does_not_spread_by_a_move_after_the_fleet_has_deleted_the_file(fleet, pair):
    a, b = pair
    a.skill("cook", files={"notes.md": "Salt.\n"})
    fleet.settle(a, b)
    b.write("skills/cook/notes.md", "\0" * 6)
    a.remove("skills/cook/notes.md")
    a.sync()
    b.sync(expect=3)
    move(b, "cook", "food/cook")
    b.sync(expect=3)
    assert "skills/food/cook/notes.md" not in fleet.paths()


def test_a_file_that_was_added_to_while_it_was_left_out_is_no_conflict(fleet, pair):
    a, b = pair
    a.write("scripts/a.txt", "One.\nOld.\n"), a.write("scripts/b.txt", "One.\nOld.\n")
    fleet.settle(a, b)
    b.set("exclude: [scripts]")
    b.sync()
    a.write("scripts/b.txt", "One.\n")
    a.sync()
    b.write("scripts/a.txt", "One.\nOld.\nNew.\n"), b.write("scripts/b.txt", "One.\nOld.\nNew.\n")
    b.edit(".replicator/settings.yaml", "exclude: [scripts]", "exclude: []")
    assert [conflict["path"] for conflict in b.sync(expect=3)["conflicts"]] == ["scripts/b.txt"]
    assert "New." in fleet.show("scripts/a.txt") and "Old." not in fleet.show("scripts/b.txt")


def test_a_copy_that_an_undo_keeps_here_is_no_reason_to_let_a_wiped_file_go(fleet, pair):
    a, b = pair
    for name in ("copy", *range(6)):
        a.write(f"scripts/{name}.txt", "Same.\n" if name in ("copy", 0) else f"{name}\n")
    fleet.settle(a, b)
    a.remove("scripts/copy.txt")
    fleet.settle(a, b)
    b.run("undo")
    for number in range(6):
        b.remove(f"scripts/{number}.txt")
    b.sync(expect=3)
    assert "scripts/0.txt" in fleet.paths()


def fall_back(fleet, pair, path, old, new):
    """Old files are back in b, and held."""
    a, b = pair
    for text, soul in ((old, "Old.\n"), (new, "New.\n")):
        a.write(path, text), a.write("SOUL.md", soul)
        fleet.settle(a, b)
    b.write(path, old), b.write("SOUL.md", "Old.\n")
    b.sync(expect=3)


@pytest.fixture
def moved_and_held(fleet, pair):
    a, b = pair
    fall_back(fleet, pair, COOK, skill_text("cook", "Fry it.\n"), skill_text("cook", "Boil it.\n"))
    move(a, "cook", "food/cook")
    a.sync()
    b.write("skills/cook/notes.md", "Salt.\n")
    b.sync(expect=3)
    return pair


def test_keeping_the_fleets_version_of_a_moved_skill_keeps_a_file_that_was_added_here(fleet, moved_and_held):
    a, b = moved_and_held
    b.run("resolve", "--all", "--keep")
    fleet.settle(b, a)
    assert "Boil it." in b.read("skills/food/cook/SKILL.md") and not b.has("skills/cook")
    assert a.read("skills/food/cook/notes.md") == "Salt.\n"


def test_old_free_form_text_stays_held_when_its_last_old_line_is_edited_away(fleet, pair):
    _, b = pair
    fall_back(fleet, pair, USER, "Tea.\n\nCats.\n\nOslo.", "Tea.\n\nChess.\n\nCats.\n\nRome.")
    b.edit(USER, "Oslo", "Paris")
    assert "lacks 2 of the fleet's lines" in b.run("sync", expect=3).out
    assert "Chess." in fleet.show(USER)


def test_a_new_entry_is_sent_beside_a_held_wipe_of_entries_with_the_same_heading(fleet, pair):
    a, _ = pair
    a.memory = [f"Note:\nnumber {number}" for number in range(6)]
    a.sync()
    a.memory = a.memory[:1]
    a.sync(expect=3)
    a.memory = [*a.memory, "Note:\nsomething else"]
    a.sync(expect=3)
    a.run("resolve", "--all", "--keep")
    a.sync()
    assert len(a.memory) == 7 and "something else" in fleet.show("memories/MEMORY.md")


def test_a_commit_by_hand_casts_no_doubt_on_what_an_instance_removed(fleet, pair):
    a, b = pair
    a.memory = [f"Note {number}" for number in range(6)]
    for number in range(6):
        a.write(f"scripts/{number}.txt", f"{number}\n")
    fleet.settle(a, b)
    a.memory = ["Note 0"]
    for number in range(1, 6):
        a.remove(f"scripts/{number}.txt")
    a.sync("--allow-deletes")
    fleet.commit_by_hand(lambda clone: clone.write("SOUL.md", "Be brief.\n"))
    b.sync()
    assert b.memory == ["Note 0"] and not b.has("scripts/1.txt")


def test_no_new_file_arrives_for_a_skill_that_this_home_does_without(fleet, pair):
    a, b = pair
    a.skill("food/cook")
    fleet.settle(a, b)
    move(b, "food/cook", ".archive/cook")
    b.sync()
    b.skill("cook", f"Use {fake_token()}\n")
    a.write("skills/food/cook/notes.md", "Salt.\n")
    a.sync()
    b.sync(expect=3)
    assert not b.has("skills/food/cook") and "skills/food/cook/notes.md" in fleet.paths()


@pytest.mark.parametrize("point", range(0, 48, 4))
def test_a_kill_while_a_moved_skill_is_mended_spreads_no_old_text(fleet, moved_and_held, point):
    a, b = moved_and_held
    with suppress(Killed), dying_at(point):
        b.run("resolve", "--all", "--keep")
    b.sync(expect=None)
    b.run("resolve", "--all", "--keep")
    fleet.settle(b, a)
    for home in (a, b):
        assert "Boil it." in home.read("skills/food/cook/SKILL.md") and not home.has("skills/cook")
        assert home.read("skills/food/cook/notes.md") == "Salt.\n"


@pytest.mark.parametrize("words", [("undo",), ("restore", "--only", "skills/cook")], ids=lambda words: words[0])
def test_a_run_that_brings_back_one_skill_of_a_lost_folder_deletes_no_other(fleet, pair, words):
    a, b = pair
    a.skill("cook"), a.skill("bake"), a.skill("brew")
    fleet.settle(a, b)
    if words == ("undo",):
        a.remove("skills/cook")
        fleet.settle(a, b)
    b.remove("skills")
    b.run(*words)
    assert b.has(COOK)
    b.sync()
    assert b.has("skills/bake") and {"skills/bake/SKILL.md", "skills/brew/SKILL.md"} <= set(fleet.paths())


def test_a_job_whose_arrival_its_owner_undid_still_moves(fleet, pair):
    a, b = pair
    a.jobs = [job("other")]
    a.sync()
    before = a.read(JOBS)
    a.jobs = [job("other"), job("news")]
    fleet.settle(a, b)
    a.write(JOBS, before)
    a.run("restore", "--only", JOBS)
    a.run("undo")
    assert "news" not in a.jobs
    b.run("jobs", "move", "news", "--to", "b")
    fleet.settle(a, b)
    assert b.jobs["news"]["enabled"]


@pytest.mark.parametrize("setting", ["", "exclude: ['*.tmp']"])
def test_a_saved_version_comes_back_after_its_lost_folder_was_partly_put_back(fleet, in_conflict, setting):
    a, b = in_conflict
    b.set(setting)
    a.skill("bake")
    a.sync(), b.sync(expect=3)
    b.remove("skills")
    b.run("restore", "--only", "skills/bake", expect=None)
    b.sync(expect=None)
    b.sync(expect=3)
    assert "Boil it." in b.read(COOK) and "Boil it." in fleet.show(f"instances/b/{COOK}")


def test_a_restore_brings_no_namesake_of_a_saved_skill_that_is_left_out(in_conflict):
    a, b = in_conflict
    b.set("exclude: [skills/cook/]")
    b.sync()
    move(a, "cook", "food/cook")
    a.sync(expect=None)
    b.run("restore", expect=3)
    assert "Boil it." in b.read(COOK) and not b.has("skills/food/cook")


@pytest.mark.parametrize("then", ["sync", "undo"])
def test_what_is_written_after_a_killed_undo_replaces_nothing_of_the_fleets(fleet, pair, then):
    a, b = pair
    a.skill("cook", "Fry it.\n")
    a.sync(), b.sync()

    def die_once_it_is_gone(*_):
        if not b.has(COOK):
            raise Killed

    with pytest.raises(Killed), watching(die_once_it_is_gone):
        b.run("undo")
    b.skill("cook", "Boil it.\n")
    b.run(then)
    b.sync()
    assert "Fry it." in fleet.show(COOK) and "Boil it." in b.read(COOK)
