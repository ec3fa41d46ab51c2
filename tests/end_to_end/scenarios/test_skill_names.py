"""No run leaves Hermes with two skills of one name. Each scenario ends with real Hermes loading every skill."""

import pytest

from support.fleet import Folder, git, skill_text
from support.hermes import Hermes
from support.homes import bundle
from support.interrupting import Killed, dying_at
from support.skills import STEPS, move, refused_by_hermes, skills_of


@pytest.fixture
def pair(fleet):
    homes = fleet.join("a", "b")
    yield homes
    assert not refused_by_hermes(*homes)


def share(fleet, pair, folder="cook", **files):
    pair[0].skill(folder, STEPS, {f"{name}.txt": text for name, text in files.items()})
    fleet.settle(*pair)


def namesakes(pair):
    a, b = pair
    a.skill("ops/backup", "With restic.\n", {"restic.sh": "a\n"})
    b.skill("backup", "With rsync.\n", {"rsync.sh": "b\n"})
    a.sync()
    return b.run("sync", expect=3).out


def test_a_skill_that_both_moved_and_edited_goes_to_the_repos_place(fleet, pair):
    a, b = pair
    share(fleet, pair, dropped="old\n")
    move(a, "cook", "food/cook")
    move(b, "cook", "home/cook")
    a.edit("skills/food/cook/SKILL.md", "Step 1.", "First.")
    b.edit("skills/home/cook/SKILL.md", "Step 9.", "Last.")
    b.remove("skills/home/cook/dropped.txt")
    b.write("skills/home/cook/new.txt", "new\n")
    a.sync()
    b.sync("--push-only")
    fleet.settle(b, a)
    assert a.files() == b.files() and list(b.files()) == ["skills/food/cook/SKILL.md", "skills/food/cook/new.txt"]
    assert "First." in b.read("skills/food/cook/SKILL.md") and "Last." in b.read("skills/food/cook/SKILL.md")


def archived(fleet, pair):
    a, b = pair
    share(fleet, pair, "food/cook", notes="Salt\n")
    move(b, "food/cook", ".archive/cook")
    fleet.settle(b, a)


@pytest.mark.parametrize("meanwhile", ["nothing", "an edit", "a rebuild"])
def test_a_skill_that_hermes_restores_outside_its_category_is_the_same_skill(fleet, pair, meanwhile):
    a, b = pair
    archived(fleet, pair)
    if meanwhile == "an edit":
        a.edit("skills/food/cook/SKILL.md", "Step 1.", "First.")
        fleet.settle(a, b)
    elif meanwhile == "a rebuild":
        b.remove(".")
        b.run("restore", fleet.url, "--name", "b")
    assert Hermes("0.19.0").python(b.root, "from tools.skill_usage import *; result = restore_skill('cook')")[0]
    fleet.settle(b, a)
    (folder,) = skills_of(a)
    assert skills_of(b) == [folder] and b.read(f"skills/{folder}/notes.txt") == "Salt\n"
    assert ("First." in b.read(f"skills/{folder}/SKILL.md")) == (meanwhile == "an edit")


def test_a_new_skill_with_the_name_of_an_archived_one_replaces_nothing(fleet, pair):
    a, b = pair
    archived(fleet, pair)
    b.skill("cook", "Another.\n")
    b.sync(expect=3)
    a.sync()
    assert skills_of(a) == ["food/cook"] and skills_of(b) == ["cook"]


def test_one_skill_that_two_homes_filed_differently_merges(fleet, pair):
    a, b = pair
    a.skill("x/cook", files={"a.txt": "a\n"})
    b.skill("y/cook", files={"b.txt": "b\n"})
    fleet.settle(a, b)
    assert a.files() == b.files() and list(a.files()) == [f"skills/x/cook/{n}" for n in ("SKILL.md", "a.txt", "b.txt")]


@pytest.mark.parametrize(
    ("who", "path", "side", "winner"),
    [
        ("b", "skills/backup/SKILL.md", "local", "backup"),
        ("b", "skills/backup", "remote", "ops/backup"),
        ("a", "skills/backup/SKILL.md", "b", "backup"),
        ("a", "skills/ops/backup/SKILL.md", "local", "ops/backup"),
    ],
)
def test_two_skills_of_one_name_are_a_conflict_that_is_settled_whole(fleet, pair, who, path, side, winner):
    a, b = pair
    said = namesakes(pair)
    assert "skills/ops/backup is called backup too" in said and "rsync.sh" not in said
    assert (skills_of(a), skills_of(b)) == (["ops/backup"], ["backup"])
    assert "instances/b/skills/backup/rsync.sh" in fleet.paths()
    assert len(a.run("conflicts", "--json", expect=None).json["conflicts"]) == 2
    {"a": a, "b": b}[who].run("resolve", path, "--take", side)
    fleet.settle(a, b)
    assert a.files() == b.files() and skills_of(a) == [winner] and len(a.files()) == 2


def test_renaming_one_of_them_ends_the_conflict_and_a_rebuild_keeps_it_open(fleet, pair):
    a, b = pair
    namesakes(pair)
    b.remove("")
    b.run("restore", fleet.url, "--name", "b", expect=None)
    assert list(b.files()) == ["skills/backup/SKILL.md", "skills/backup/rsync.sh"]
    move(b, "backup", "mirror")
    b.edit("skills/mirror/SKILL.md", "name: backup", "name: mirror")
    fleet.settle(b, a)
    assert skills_of(a) == skills_of(b) == ["mirror", "ops/backup"]


@pytest.mark.parametrize("path", ["skills/chef/SKILL.md", "skills/notes/pdf.md"])
def test_a_name_in_front_matter_or_of_a_loose_file_is_taken_too(fleet, pair, path):
    a, b = pair
    share(fleet, pair, "chef")
    a.write(path, skill_text("pdf", STEPS))
    b.skill("docs/pdf")
    a.sync()
    assert {note["path"] for note in b.sync(expect=3)["conflicts"]} == {path, "skills/docs/pdf/SKILL.md"}
    assert not refused_by_hermes(b)
    b.run("resolve", path, "--take", "remote")
    assert a.files().items() <= b.files().items() and skills_of(b) == ["chef"]


def test_a_move_that_meets_a_clashing_edit_waits_until_the_texts_merge(fleet, pair):
    a, b = pair
    share(fleet, pair)
    move(a, "cook", "food/cook")
    a.edit("skills/food/cook/SKILL.md", "Step 1.", "Ours.")
    b.edit("skills/cook/SKILL.md", "Step 1.", "Theirs.")
    a.sync()
    b.sync(expect=3)
    assert skills_of(b) == ["cook"]
    b.write("skills/cook/SKILL.md", skill_text("cook", STEPS + "Theirs.\n"))
    fleet.settle(b, a)
    assert a.files() == b.files() and "Theirs." in a.read("skills/food/cook/SKILL.md")


def test_an_edited_bundled_skill_replaces_the_untouched_one_in_any_place_and_after_any_kill(fleet):
    a = fleet.join("a")
    a.skill("media/songs", "My way.\n")
    a.sync()
    homes = []
    for point in range(0, 1000, 4):
        homes.append(home := fleet.join(f"b{point}"))
        bundle(home, "music/songs", {"old.txt": "old\n"})
        try:
            with dying_at(point):
                home.sync("--pull-only")
            break
        except Killed:
            home.sync()
    homes.append(seeded := fleet.home("seeded"))
    bundle(seeded, "music/songs")
    seeded.run("restore", fleet.url, "--name", "seeded")
    for home in homes:
        assert [path for path in home.files() if "songs" in path] == ["skills/media/songs/SKILL.md"], home.name
    assert 3 < len(homes) < 100 and not refused_by_hermes(*homes)


@pytest.mark.parametrize("added", [[], ["mine.txt"]])
def test_a_restore_moves_a_skill_that_the_home_has_in_its_old_place(fleet, pair, added):
    a, b = pair
    share(fleet, pair)
    move(a, "cook", "food/cook")
    a.edit("skills/food/cook/SKILL.md", "Step 1.", "First.")
    a.sync()
    if added:
        b.write("skills/cook/mine.txt", "only here\n")
    else:
        b.remove(".replicator")
    b.run("restore", fleet.url, "--name", "b")
    assert list(b.files()) == [f"skills/food/cook/{name}" for name in ("SKILL.md", *added)]
    fleet.settle(b, a)
    assert a.files() == b.files()


def test_a_restore_from_history_does_not_put_a_skill_beside_itself(fleet, pair):
    a, _ = pair
    share(fleet, pair)
    before = fleet.tip
    move(a, "cook", "food/cook")
    a.sync()
    assert "skills/food/cook is called cook too" in a.run("restore", "--at", before, "--only", "skills", expect=3).out
    assert skills_of(a) == ["food/cook"]


@pytest.mark.parametrize("how", ["external", "excluded"])
def test_a_skill_that_does_not_sync_keeps_its_name(fleet, pair, how):
    a, b = pair
    if how == "external":
        Folder(fleet.folder / "team").skill("lint")
        b.write("config.yaml", f"skills:\n  external_dirs: [{fleet.folder}/team]\n")
    else:
        b.skill("private/lint")
        b.set("exclude: [skills/private/]")
    a.skill("lint", "Another.\n")
    a.sync()
    assert "lint is called lint too" in b.run("sync", expect=3).out and not b.has("skills/lint")


def test_namesakes_that_a_home_has_are_saved_and_named_and_spoil_no_other_home(fleet):
    a, b, c = fleet.join("a", "b", "c")
    share(fleet, (a, b), "x/pdf")
    a.skill("y/pdf", "Another.\n")
    a.sync()
    assert "skills/y/pdf/SKILL.md" in fleet.paths()
    said = a.run("doctor", expect=None).out
    assert "2 skills are called pdf" in said and "skills/x/pdf" in said and "skills/y/pdf" in said
    b.sync(expect=3)
    assert "Hermes loads neither" in c.run("sync").out
    assert sorted(refused_by_hermes(a, b, c)) == ["a", "c"]
    a.remove("skills/y")
    fleet.settle(a, b, c)


def nested_backup(folder):
    folder.write("SOUL.md", "Be brief.\n")
    for name in ("user-skills/lint", "user-skills/plan", "plan", "cook"):
        folder.skill(name, STEPS)
    folder.write("skills/cook/extra.txt", "extra\n")
    return folder


def test_adopting_a_backup_that_nests_skills_doubles_nothing(fleet):
    backup, a = nested_backup(Folder(fleet.folder / "backup")), fleet.home("a")
    git(backup.root, "init", "-qb", "main")
    git(backup.root, "add", "-A")
    git(backup.root, "commit", "-qm", "Backup")
    git(fleet.folder, "clone", "-q", "--bare", backup.root, fleet.bare)
    for name in ("lint", "food/cook"):
        a.skill(name, STEPS)
    assert "skills/user-skills/plan (of skills/plan)" in a.run("init", fleet.url, "--name", "a").out
    b = fleet.join("b")
    fleet.settle(a, b)
    assert a.files() == b.files() and skills_of(a) == ["cook", "plan", "user-skills/lint"]
    assert not refused_by_hermes(a, b)


def test_merging_such_a_backup_doubles_nothing(fleet):
    backup, a = nested_backup(Folder(fleet.folder / "backup")), fleet.home("a")
    for name in ("lint", "food/cook"):
        a.skill(name, STEPS)
    assert a.run("merge", backup.root, "--json").json["kept"] == ["skills/food/cook"]
    assert skills_of(a) == ["food/cook", "lint", "plan"] and not refused_by_hermes(a)
