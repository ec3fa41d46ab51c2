"""`resolve --own` for SOUL.md, skills and config keys: each machine keeps its version, and nobody asks again."""

import pytest

from support.fleet import Folder
from support.hints import hints

SKILL = "skills/deploy/SKILL.md"
CASES = {
    "SOUL.md": ("SOUL.md", "You are {}.\n"),
    SKILL: (SKILL, "---\nname: deploy\ndescription: Deploys\n---\nAs {}.\n"),
    "config.yaml#display.skin": ("config.yaml", "display:\n  skin: {}\n"),
}


def settle(*homes):
    for home in homes * 2:
        home.sync()


def parted(fleet, path, text, names="ab"):
    homes = fleet.join(*names)
    for home in homes:
        home.write(path, text.format(f"x{home.name}"))
    for home in homes:
        home.sync(expect=None)
    return homes


@pytest.mark.parametrize("address", CASES)
def test_it_lasts_through_edits_equal_values_and_a_rebuild_and_is_not_brought_up(fleet, address):
    path, text = CASES[address]
    a, b = parted(fleet, path, text)
    before = b.files(), fleet.tip
    b.run("resolve", address, "--own", "--dry-run")
    assert (b.files(), fleet.tip) == before and b.run("status", "--json", expect=None).json[
        "own" if "#" in address else "conflicts"
    ]
    b.run("resolve", address, "--own")
    for of_a, of_b in (("one", "xb"), ("one", "two"), ("two", "two"), ("three", "two")):
        a.write(path, text.format(of_a))
        b.write(path, text.format(of_b))
        settle(a, b)
        assert (a.read(path), b.read(path)) == (text.format(of_a), text.format(of_b))
    for home in (a, b):
        assert home.run("sync").out == "Up to date.\n"
        assert not any("resolve" in line for line in hints(home.run("status")))
    assert "you chose" in b.run("status", "--all").out
    rebuilt = fleet.home("rebuilt")
    rebuilt.run("restore", fleet.url, "--name", "b")
    a.write(path, text.format("four"))
    settle(a, rebuilt)
    assert "two" in rebuilt.read(path) and rebuilt.run("sync").out == "Up to date.\n"


@pytest.mark.parametrize("side", ["local", "remote"])
@pytest.mark.parametrize("address", CASES)
def test_taking_a_side_ends_it(fleet, address, side):
    path, text = CASES[address]
    a, b = parted(fleet, path, text)
    b.run("resolve", address, "--own")
    assert "syncs again" in b.run("resolve", address, "--take", side).out
    settle(a, b)
    assert a.read(path) == b.read(path) == text.format("xb" if side == "local" else "xa")
    a.write(path, text.format("later"))
    settle(a, b)
    assert b.read(path) == text.format("later")


@pytest.mark.parametrize("address", ["SOUL.md", SKILL])
def test_one_command_settles_the_side_of_every_machine(fleet, address):
    path, text = CASES[address]
    a, b, c = parted(fleet, path, text, "abc")
    b.run("resolve", address, "--own")
    a.run("conflicts")
    c.run("status")
    settle(c, a, b)
    assert [home.read(path) for home in (a, b, c)] == [text.format(f"x{name}") for name in "abc"]


def test_a_skill_is_own_as_a_whole_and_no_wider_choice_sweeps_it_up(fleet):
    a, b = parted(fleet, *CASES[SKILL])
    b.run("resolve", SKILL, "--own")
    a.write("skills/deploy/of-a.md", "a\n")
    b.write("skills/deploy/of-b.md", "b\n")
    settle(a, b)
    mine = Folder(b / "skills/deploy").files()
    assert len(mine) == len(Folder(a / "skills/deploy").files()) == 2
    b.run("resolve", "skills", "--take", "remote", expect=1)
    a.remove("skills/deploy")
    settle(a, b)
    assert Folder(b / "skills/deploy").files() == mine and not (a / "skills/deploy").exists()


def test_of_two_skills_with_one_name_each_machine_keeps_its_own(fleet):
    a, b = fleet.join("a", "b")
    a.skill("ops/deploy", "As a does it.\n")
    b.skill("web/deploy", "Quite another way.\n")
    a.sync()
    b.sync(expect=3)
    b.run("resolve", "skills/web/deploy", "--own")
    settle(a, b)
    assert not (a / "skills/web/deploy").exists() and not (b / "skills/ops/deploy").exists()
    assert "another way" in b.read("skills/web/deploy/SKILL.md")


def test_a_machine_that_only_receives_can_keep_its_version(fleet):
    a = fleet.join("a")
    a.write("SOUL.md", "Of a.\n")
    a.sync()
    b = fleet.home("b")
    b.write("SOUL.md", "Of b.\n")
    b.run("init", fleet.url, "--name", "b", "--receive-only")
    b.sync(expect=3)
    tip = fleet.tip
    b.run("resolve", "SOUL.md", "--own")
    b.sync()
    assert b.read("SOUL.md") == "Of b.\n" and fleet.tip == tip


@pytest.mark.parametrize("address", ["skills/none", "skills", "config.yaml#no.such", "cron/jobs.json", ".env"])
def test_what_cannot_be_own_is_refused(fleet, address):
    _, b = parted(fleet, *CASES[SKILL])
    settings = b.read(".replicator/settings.yaml")
    assert "Nothing was changed" in b.run("resolve", address, "--own", expect=1).err
    assert b.read(".replicator/settings.yaml") == settings


def test_a_wipe_that_is_called_off_loses_no_own_skill(fleet):
    a, b = parted(fleet, *CASES[SKILL])
    b.run("resolve", SKILL, "--own")
    for number in range(6):
        a.skill(f"other-{number}")
    settle(a, b)
    before = b.files()
    for folder in list((b / "skills").iterdir()):
        b.remove(f"skills/{folder.name}")
    b.sync(expect=3)
    b.run("resolve", "skills", "--keep")
    b.sync()
    assert b.files() == before


@pytest.mark.parametrize("address", CASES)
@pytest.mark.parametrize("content", [b"", b"\0" * 64])
def test_a_damaged_own_file_comes_back_as_this_machine_had_it(fleet, address, content):
    path, text = CASES[address]
    _, b = parted(fleet, path, text)
    b.run("resolve", address, "--own")
    (b / path).write_bytes(content)
    if b.run("sync", expect=None).code:
        b.run("resolve", path, "--keep")
    b.sync()
    assert "xb" in b.read(path)
