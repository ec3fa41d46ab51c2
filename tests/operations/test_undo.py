import pytest

from support.fleet import MEMORY, job
from support.hints import hint, paste

SKILL = "skills/notes/SKILL.md"


@pytest.fixture
def arrived(pair):
    """b has just received a change of every kind. Gives its files from before."""
    a, b = pair
    before = b.files()
    a.edit(SKILL, "First.", "First of all.")
    a.skill("new")
    a.write("SOUL.md", "Be brief.\n")
    a.memory = ["Has a cat"]
    a.edit("config.yaml", "dark", "light")
    a.jobs = [*a.jobs.values(), job("second")]
    a.sync()
    b.sync()
    return before


def as_before(machine, before):
    files = {path: data for path, data in machine.files().items() if data}
    return list(machine.jobs) == ["4f2a"] and files | {"cron/jobs.json": b""} == before | {"cron/jobs.json": b""}


def test_what_was_undone_neither_comes_back_nor_spreads(fleet, pair, arrived):
    a, b = pair
    theirs, received = a.files(), b.files()
    assert "Would take back the sync" in b.run("undo", "--dry-run").out and b.files() == received
    b.run("undo")
    assert as_before(b, arrived)
    fleet.settle(b, a)
    assert as_before(b, arrived) and a.files() == theirs
    assert len(b.run("status", "--json").json["undone"]) == 7


def test_what_was_undone_is_resolved_either_way(fleet, pair, arrived):
    a, b = pair
    b.run("undo")
    b.run("resolve", "skills", MEMORY, "--take", "local")
    b.run("resolve", "SOUL.md", "config.yaml", "cron/jobs.json", "--take", "remote")
    fleet.settle(a, b)
    for machine in pair:
        assert "First." in machine.read(SKILL) and not machine.has("skills/new") and machine.memory == ["Likes tea"]
        assert machine.config["display"]["skin"] == "light" and machine.has("SOUL.md") and "second" in machine.jobs
    assert not b.sync()["undone"]


def test_later_edits_by_hermes_are_kept(pair, arrived):
    _, b = pair
    b.edit(SKILL, "Last.", "Last, learned later.")
    b.edit("skills/new/SKILL.md", "Do the thing.", "Do it better.")
    b.memory = [*b.memory, "Learned later"]
    b.edit("config.yaml", "light", "mine")
    assert "edited since" in b.run("undo").out
    assert "First.\n" in b.read(SKILL) and "learned later" in b.read(SKILL)
    assert "better" in b.read("skills/new/SKILL.md")
    assert sorted(b.memory) == ["Learned later", "Likes tea"] and b.config["display"]["skin"] == "mine"


def test_undo_goes_further_back_and_its_data_is_bounded(fleet, pair):
    a, b = pair
    b.set("undo:\n  runs: 3")
    for number in range(4):
        a.write("scripts/count.sh", f"echo {number}\n")
        a.sync()
        b.sync()
    assert [run["paths"] for run in b.run("undo", "--list", "--json").json["runs"]] == [["scripts/count.sh"]] * 3
    assert len(list((b / ".replicator/undo").iterdir())) == 3
    b.run("undo")
    assert b.read("scripts/count.sh") == "echo 2\n"
    assert b.run("undo", "2", "--dry-run").out.count("~ scripts/count.sh") == 2
    assert "Only 2 runs" in b.run("undo", "5").out
    assert b.read("scripts/count.sh") == "echo 0\n"
    paste(hint(b.run("undo", expect=1), "log"))
    b.run("undo", "0", expect=2)


def test_a_merge_is_undone_even_in_a_home_that_has_not_joined(fleet, pair):
    home = fleet.home("loose")
    home.memory = ["Mine"]
    home.run("merge", fleet.url)
    assert home.has(SKILL)
    assert "the merge" in home.run("undo").out
    assert not home.has(SKILL) and home.memory == ["Mine"] and not home.jobs


def test_a_restore_is_undone_without_the_remote(fleet, pair):
    a, _ = pair
    a.edit(SKILL, "First.", "Unsent.")
    a.run("restore")
    assert "Unsent." not in a.read(SKILL)
    fleet.bare.rename(fleet.folder / "away")
    assert "the restore" in a.run("undo").out
    assert "Unsent." in a.read(SKILL)


def test_an_undo_never_makes_a_job_fire_twice(fleet, pair):
    a, b = pair
    a.run("jobs", "move", "Digest", "--to", "b")
    b.sync()
    a.run("undo", expect=None)
    assert [machine.jobs["4f2a"]["enabled"] for machine in pair] == [False, True]
    assert "Digest no longer fires here" in b.run("undo").out


@pytest.mark.parametrize("undone", ["SKILL.md", "steps.md"])
@pytest.mark.parametrize("side", ["local", "remote"])
def test_an_undo_is_no_edit_that_brings_a_deleted_skill_back(fleet, pair, undone, side):
    a, b = pair
    a.skill("travel", files={"steps.md": "Pack.\n", "cities.md": "Oslo\n"})
    fleet.settle(a, b)
    whole = b.files()
    a.write(f"skills/travel/{undone}", a.read(f"skills/travel/{undone}") + "More.\n")
    fleet.settle(a, b)
    a.remove("skills/travel")
    a.sync()
    b.run("undo")
    fleet.settle(b, a)
    assert not a.has("skills/travel") and b.files() == whole
    b.run("resolve", "skills/travel", "--take", side)
    fleet.settle(b, a)
    assert [len(list(home.root.glob("skills/travel/*"))) for home in pair] == [3 * (side == "local")] * 2


def test_the_report_has_the_usage_of_memory_files_that_were_not_undone(pair):
    a, b = pair
    a.write("SOUL.md", "Be brief.\n")
    a.sync()
    b.sync()
    assert b.run("undo", "--json").json["undone"][0]["memory"] == {
        "memories/MEMORY.md": {"used": 9, "limit": 2200},
        "memories/USER.md": {"used": 0, "limit": 1375},
    }


@pytest.mark.parametrize("rejoining", [False, True])
def test_a_restore_straight_after_an_undo_does_not_spread_what_the_undo_put_back(fleet, pair, rejoining):
    a, b = pair
    a.write("scripts/old.sh", "echo old\n")
    a.edit("config.yaml", "display:\n", "display:\n  compact: true\n")
    fleet.settle(a, b)
    a.remove("skills/notes")
    a.remove("scripts/old.sh")
    a.edit("config.yaml", "  compact: true\n", "")
    a.memory, a.jobs = ["Has a cat"], []
    a.sync("--allow-deletes")
    b.sync()
    theirs = a.files()
    b.run("undo")
    b.run("restore", *([fleet.url, "--name", "b"] if rejoining else []))
    fleet.settle(b, a)
    assert a.files() == theirs
    assert b.has(SKILL) and b.has("scripts/old.sh") and "Has a cat" in b.memory
    b.run("resolve", "skills/notes", "--take", "local")
    a.sync()
    assert a.has(SKILL)


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_skill_that_was_undone_does_not_return_in_part(fleet, pair, rebuilt):
    a, b = pair
    a.skill("fresh")
    a.sync()
    b.sync()
    b.run("undo")
    b.sync()
    a.write("skills/fresh/references/more.md", "More.\n")
    a.sync()
    if rebuilt:
        b.remove(".")
        b.run("restore", fleet.url, "--name", "b")
    fleet.settle(b, a)
    assert not b.has("skills/fresh") and a.has("skills/fresh/references/more.md")
    b.run("resolve", "skills/fresh", "--take", "remote")
    assert b.has("skills/fresh/SKILL.md") and b.has("skills/fresh/references/more.md")


def test_a_skill_that_an_undo_put_back_does_not_spread_in_part(fleet, pair):
    a, b = pair
    a.remove("skills/notes")
    a.sync()
    b.sync()
    b.run("undo")
    b.write("skills/notes/more.md", "More.\n")
    fleet.settle(b, a)
    assert not a.has("skills/notes") and fleet.show("instances/b/skills/notes/more.md") == "More.\n"
    b.run("resolve", "skills/notes", "--take", "local")
    a.sync()
    assert a.has(SKILL) and a.has("skills/notes/more.md")


@pytest.mark.parametrize("command", ["sync", "restore"])
def test_undoing_the_arrival_of_a_profile_is_no_wipe(fleet, pair, command):
    a, b = pair
    a.write("profiles/work/SOUL.md", "Be formal.\n")
    a.write("profiles/work/scripts/hello.sh", "echo\n")
    a.sync()
    b.run(command)
    b.run("undo")
    fleet.settle(b, a)
    assert a.has("profiles/work/SOUL.md") and not b.has("profiles/work/scripts/hello.sh")
    b.run("resolve", "profiles/work", "--take", "remote")
    assert b.read("profiles/work/SOUL.md") == "Be formal.\n" and b.has("profiles/work/scripts/hello.sh")
