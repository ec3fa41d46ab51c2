"""Bundled skills through upgrades, resets and rebuilds, with real Hermes to seed them and, at the end, to load them."""

import shutil

import pytest

from support.homes import bundle
from support.skills import refused_by_hermes, release, seed, skills_of

SONGS = "skills/media/songs/SKILL.md"
RESET = "assert reset_bundled_skill('songs', restore=True)['ok']"


@pytest.fixture
def pair(fleet):
    homes = fleet.join("a", "b")
    yield homes
    assert not refused_by_hermes(*homes)


def shared_skills(fleet):
    return [path for path in fleet.paths() if path.startswith("skills/")]


def test_a_skill_that_a_release_drops_is_still_stock_until_it_is_edited(fleet, pair):
    a, b = pair
    seed(a, release("media/gifs", "media/songs"))
    a.sync()
    seed(a, release("media/songs"))
    fleet.settle(a, b)
    assert a.has("skills/media/gifs") and shared_skills(fleet) == []
    a.edit("skills/media/gifs/SKILL.md", "Step 1.", "Mine.")
    fleet.settle(a, b)
    assert skills_of(b) == ["media/gifs"]


def test_a_reset_sticks_through_upgrades_and_leaves_no_home_without_the_skill(fleet, pair):
    a, b = pair
    seed(a, release("media/songs"))
    a.edit(SONGS, "Step 1.", "Regret.")
    a.write("skills/media/songs/regret.txt", "Regret.\n")
    fleet.settle(a, b)
    seed(a, release("media/songs", words="Second."), RESET)
    assert "as Hermes ships it again" in a.run("sync").out
    fleet.settle(b, a)
    assert list(b.files()) == [SONGS] and a.read(SONGS) == b.read(SONGS) and "Regret" not in a.read(SONGS)

    seed(a, release("media/songs", words="Third."))
    fresh = fleet.join("c")
    bundle(fresh, "media/songs")
    fleet.settle(a, b, fresh)
    assert "Third." in a.read(SONGS) and "Second." in b.read(SONGS) and "Step" not in fresh.read(SONGS)
    a.edit(SONGS, "Step 2.", "Better.")
    fleet.settle(a, b, fresh)
    assert a.read(SONGS) == b.read(SONGS) == fresh.read(SONGS)


def test_a_reset_in_another_place_is_a_move(fleet, pair):
    a, b = pair
    a.skill("media/songs", "Regret.\n")
    fleet.settle(a, b)
    bundle(a, "music/songs")
    a.remove("skills/media")
    fleet.settle(a, b)
    assert skills_of(a) == skills_of(b) == ["music/songs"]


def test_a_wiped_folder_that_hermes_seeds_anew_is_no_reset(fleet, pair):
    a, b = pair
    bundle(a, "media/songs")
    a.edit(SONGS, "Do the thing.", "My way.")
    a.skill("learned")
    fleet.settle(a, b)
    a.remove("skills")
    bundle(a, "media/songs")
    for _ in range(2):
        assert SONGS in [note["path"] for note in a.sync(expect=3)["held"]]
    a.run("resolve", "--all", "--keep")
    fleet.settle(a, b)
    assert "My way." in a.read(SONGS) and "My way." in b.read(SONGS)


@pytest.mark.parametrize("seeded_first", [False, True])
def test_removed_bundled_skills_stay_removed_after_a_rebuild(fleet, pair, seeded_first):
    a, _ = pair
    for folder in ("fun/chess", "fun/darts", "media/songs"):
        bundle(a, folder)
    a.remove("skills/fun/darts")
    a.edit(SONGS, "Do the thing.", "My way.")
    a.sync()
    shutil.rmtree(a.root)
    newer = release("fun/chess", "fun/darts", "fun/new", "music/songs")
    if seeded_first:
        seed(a, newer)
    a.run("restore", fleet.url, "--name", "a")
    seed(a, newer)
    assert skills_of(a) == ["fun/chess", "fun/new", "media/songs"] and a.sync()["out"] == []


def test_an_excluded_bundled_skill_does_not_pass_for_a_removed_one(fleet):
    a = fleet.join("a")
    bundle(a, "fun/chess")
    bundle(a, "media/songs")
    a.set("exclude: [skills/fun/]")
    a.sync()
    assert "chess" not in fleet.show("instances/a/instance.json")


def test_opting_out_of_bundled_skills_survives_a_rebuild_and_so_does_opting_in(fleet, pair):
    a, b = pair
    a.write(".no-bundled-skills", "")
    fleet.settle(a, b)
    shutil.rmtree(a.root)
    bundle(a, "fun/chess")
    a.run("restore", fleet.url, "--name", "a")
    seed(a, release("fun/chess", "fun/darts"))
    assert skills_of(a) == [] and not b.has(".no-bundled-skills")
    a.remove(".no-bundled-skills")
    a.sync()
    shutil.rmtree(a.root)
    a.run("restore", fleet.url, "--name", "a")
    assert not a.has(".no-bundled-skills")


def test_a_seeded_description_is_stock_and_a_written_one_travels_as_a_file(fleet, pair):
    a, b = pair
    for home in pair:
        seed(home, release("fun/chess", "media/songs", words=home.name, descriptions=["fun", "media", "empty"]))
    a.write("skills/media/DESCRIPTION.md", "Edited before the first sync.\n")
    a.write("skills/mine/DESCRIPTION.md", "My own category.\n")
    assert a.sync()["account"] == "out: 2 files"
    b.sync()
    assert shared_skills(fleet) == ["skills/media/DESCRIPTION.md", "skills/mine/DESCRIPTION.md"]
    b.write("skills/fun/DESCRIPTION.md", "Edited later.\n")
    fleet.settle(b, a)
    assert "later" in a.read("skills/fun/DESCRIPTION.md") and "before" in b.read("skills/media/DESCRIPTION.md")
