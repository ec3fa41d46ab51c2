"""No half of a skill reaches the repo or a home."""

import pytest

from support.homes import bundle
from support.tokens import fake_token

MANIFEST, NOTES = "skills/cook/SKILL.md", "skills/cook/notes.md"


def skills(fleet):
    return [path for path in fleet.paths() if path.startswith("skills/")]


def test_a_new_skill_waits_whole_for_its_held_manifest(fleet):
    a, token = fleet.join("a"), fake_token()
    a.skill("cook", f"Use {token}\n", files={"notes.md": "Salt.\n"})
    assert f"it waits for {MANIFEST}" in a.run("sync", expect=3).out
    assert skills(fleet) == []
    a.edit(MANIFEST, token, "the key")
    a.sync()
    assert skills(fleet) == [MANIFEST, NOTES]


def test_a_moved_skill_stays_in_its_old_place_while_its_manifest_is_held(fleet):
    a, token = fleet.join("a"), fake_token()
    a.skill("cook", files={"notes.md": "Salt.\n"})
    a.sync()
    a.remove("skills/cook")
    a.skill("home/cook", f"Use {token}\n", files={"notes.md": "Salt.\n"})
    a.sync(expect=3)
    assert skills(fleet) == [MANIFEST, NOTES]
    a.edit("skills/home/cook/SKILL.md", token, "the key")
    a.sync()
    assert skills(fleet) == ["skills/home/cook/SKILL.md", "skills/home/cook/notes.md"]


@pytest.fixture
def undone(fleet):
    """Gives a home that has undone the arrival or the removal of a skill."""

    def home(what):
        a, b = fleet.join("a", "b")
        a.skill("cook", files={"notes.md": "Salt.\n"})
        fleet.settle(a, b)
        if what == "removal":
            a.remove("skills/cook")
            fleet.settle(a, b)
        b.run("undo")
        b.sync()
        return b

    return home


@pytest.mark.parametrize(
    ("what", "path", "side"),
    [
        ("removal", NOTES, "local"),
        ("removal", MANIFEST, "remote"),
        ("arrival", NOTES, "remote"),
        ("arrival", MANIFEST, "local"),
    ],
)
def test_a_choice_for_one_file_that_would_leave_half_a_skill_is_refused(fleet, undone, what, path, side):
    b = undone(what)
    before = skills(fleet), b.files()
    said = b.run("resolve", path, "--take", side, expect=3)
    assert "name the folder skills/cook" in said.out + said.err
    assert (skills(fleet), b.files()) == before
    b.run("resolve", "skills/cook", "--take", side)
    assert skills(fleet) == list(b.files()) and len(skills(fleet)) in (0, 2)


def test_a_bundled_skill_that_is_sent_without_its_excluded_files_keeps_them_elsewhere(fleet):
    a, b = fleet.join("a", "b")
    for home in (a, b):
        bundle(home, "cook", files={"notes.md": "Salt.\n", "big.csv": "1,2\n"})
    a.set("exclude: ['*.csv']")
    fleet.settle(a, b)
    a.edit(MANIFEST, "the thing", "it well")
    a.remove(NOTES)
    fleet.settle(a, b)
    assert "it well" in b.read(MANIFEST) and b.read("skills/cook/big.csv") == "1,2\n" and not b.has(NOTES)
