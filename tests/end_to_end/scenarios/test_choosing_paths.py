"""What was not looked at is never a deletion, whatever left it out and whenever that changes."""

import pytest

from support.fleet import job
from support.homes import bundle

ALLOWED = "skills/ops/deploy/SKILL.md"
ALLOW_LISTS = [
    '["*", "!skills/ops/**"]',
    '["*", "!*/", "!skills/ops/**"]',
    '["/*", "!/skills", "/skills/*", "!/skills/ops"]',
]


@pytest.fixture
def pair(fleet):
    a, b = fleet.join("a", "b")
    a.skill("ops/deploy", files={"run.sh": "echo\n"})
    a.skill("cook")
    a.memory = ["Likes tea", "Has a cat"]
    a.jobs = [job("4f2a")]
    for path in ("SOUL.md", "scripts/a.sh", "profiles/work/SOUL.md", "profiles/work/scripts/b.sh"):
        a.write(path, f"# {path}\n")
    b.write("hooks/ping/handler.py", "x = 1\n")
    fleet.settle(a, b)
    return a, b


def unset(home, line):
    home.edit(".replicator/settings.yaml", f"{line}\n", "")


@pytest.mark.parametrize("patterns", ALLOW_LISTS)
def test_an_allow_list_syncs_its_skills_both_ways_and_deletes_nothing(fleet, pair, patterns):
    a, b = pair
    before = set(fleet.paths())
    b.set(f"exclude: {patterns}")
    b.skill("ops/backup")
    b.skill("private")
    a.edit(ALLOWED, "Do the thing.", "Do it well.")
    b.sync("--allow-deletes")
    fleet.settle(a, b)
    assert "Do it well." in b.read(ALLOWED)
    assert set(fleet.paths()) == before | {"skills/ops/backup/SKILL.md"}

    unset(b, f"exclude: {patterns}")
    fleet.settle(b, a)
    assert before < set(fleet.paths()) and a.has("skills/private/SKILL.md")


@pytest.mark.parametrize("patterns", ALLOW_LISTS)
def test_a_new_home_with_an_allow_list_gets_only_that(fleet, pair, patterns):
    c = fleet.join("c")
    c.set(f"exclude: {patterns}")
    fleet.settle(c)
    assert sorted(c.files()) == [ALLOWED, "skills/ops/deploy/run.sh"]


@pytest.mark.parametrize(
    "line", ["exclude: [profiles/]", "exclude: [profiles/work]", "exclude: [SOUL.md, scripts/]", "profiles: []"]
)
def test_a_profile_that_is_left_out_is_not_taken_for_a_deleted_one(fleet, pair, line):
    a, b = pair
    b.set(line)
    b.sync()
    b.remove("profiles/work")
    b.sync("--allow-deletes")
    unset(b, line)
    fleet.settle(b, a)
    assert all(home.has("profiles/work/SOUL.md") and home.has("profiles/work/scripts/b.sh") for home in pair)


def test_what_went_while_it_was_left_out_comes_back(fleet, pair):
    a, b = pair
    a.memory = [*a.memory, "Lives in Porto"]
    fleet.settle(a, b)
    b.set(line := "exclude: [memories/, cron/, cook/]")
    b.sync()
    b.memory, b.jobs = ["Likes tea", "Lives in Porto", "Works late"], []
    b.remove("skills/cook")
    a.memory = ["Likes tea", "Has a cat"]
    fleet.settle(a, b)
    unset(b, line)
    b.sync("--dry-run")
    b.sync("--push-only")
    fleet.settle(b, a)
    for home in pair:
        assert sorted(home.memory) == ["Has a cat", "Likes tea", "Works late"]
        assert list(home.jobs) == ["4f2a"] and home.has("skills/cook/SKILL.md")

    b.memory = ["Likes tea", "Works late"]
    fleet.settle(b, a)
    assert "Has a cat" not in a.memory


def test_files_that_were_own_stay_when_their_folder_is_shared_again(fleet, pair):
    a, b = pair
    b.set(line := "include: {scripts: own}")
    b.write("scripts/mine.sh", "echo mine\n")
    b.write("scripts/a.sh", "echo changed\n")
    b.sync()
    unset(b, line)
    assert [note["path"] for note in b.sync(expect=3)["conflicts"]] == ["scripts/a.sh"]
    a.sync()
    assert a.has("scripts/mine.sh") and b.has("scripts/mine.sh") and b.read("scripts/a.sh") == "echo changed\n"


def test_an_allowed_folder_whose_link_is_out_of_reach_is_held(fleet, pair):
    _, b = pair
    b.set(f"exclude: {ALLOW_LISTS[1]}")
    b.remove("skills/ops")
    for path in ("skills/ops", "skills/elsewhere"):
        (b / path).symlink_to(fleet.folder / "unmounted")
    assert [note["path"] for note in b.sync(expect=3)["held"]] == ["skills/ops"]
    assert ALLOWED in fleet.paths()


def test_skills_that_are_left_out_do_not_count_as_lost(fleet, pair):
    a, b = pair
    for number in range(25):
        bundle(b, f"stock/s{number}", {})
    b.sync()
    b.set('exclude: ["skills/stock/*/SKILL.md"]')
    b.remove("skills/cook")
    fleet.settle(b, a)
    assert not a.has("skills/cook")


def test_files_that_are_left_out_do_not_hide_a_wipe(fleet, pair):
    _, b = pair
    for number in range(20):
        b.write(f"scripts/{'data' if number > 3 else 'bin'}/{number}.txt", f"{number}\n")
    b.sync()
    b.set("exclude: [data/]")
    b.remove("scripts/bin")
    assert "4 of 5 files" in b.sync(expect=3)["held"][0]["reason"]


def test_files_that_sync_again_catch_up_and_bring_nothing_back(fleet, pair):
    a, b = pair
    b.set(line := "exclude: [scripts/, cook/]")
    b.sync()
    a.remove("skills/cook")
    a.write("scripts/a.sh", "# Corrected\n")
    fleet.settle(a, b)
    unset(b, line)
    assert b.sync()["out"] == []
    assert not b.has("skills/cook") and b.read("scripts/a.sh") == "# Corrected\n"


def test_a_file_edited_while_left_out_does_not_replace_the_fleets_edit(fleet, pair):
    a, b = pair
    b.set(line := "exclude: [cook/]")
    b.sync()
    a.skill("cook", "Use butter.\n")
    a.sync()
    a.write("scripts/later.sh", "echo\n")
    fleet.settle(a, b)
    b.skill("cook", "Use oil.\n")
    unset(b, line)
    assert [note["path"] for note in b.sync(expect=3)["conflicts"]] == ["skills/cook/SKILL.md"]


@pytest.mark.parametrize("path", ["scripts/a.sh", "SOUL.md"])
def test_a_saved_side_that_a_restore_left_out_comes_back_when_it_syncs_again(fleet, pair, path):
    _, b = pair
    for home in pair:
        home.write(path, f"# By {home.name}\n")
        home.sync(expect=None)
    b.set(line := f"exclude: [{path}]")
    b.sync()
    b.remove("")
    b.run("restore", fleet.url, "--name", "b")
    b.sync()
    unset(b, line)
    b.sync(expect=3)
    assert (b.read(path), fleet.show(f"instances/b/{path}")) == ("# By b\n", "# By b\n")


def test_a_saved_entry_comes_back_into_a_memory_that_was_begun_anew_while_left_out(fleet, pair):
    _, b = pair
    b.memory = [*b.memory, "[local] The printer is upstairs"]
    b.sync()
    b.set(line := "exclude: [memories/]")
    b.sync()
    b.remove("")
    b.run("restore", fleet.url, "--name", "b")
    b.memory = ["Works late"]
    unset(b, line)
    b.sync()
    assert sorted(b.memory) == ["Has a cat", "Likes tea", "Works late", "[local] The printer is upstairs"]


def test_what_was_undone_stays_so_through_a_time_of_being_left_out(fleet, pair):
    a, b = pair
    a.memory = ["Likes tea"]
    fleet.settle(a, b)
    b.run("undo")
    b.set(line := "exclude: [memories/]")
    b.sync()
    unset(b, line)
    assert b.sync()["out"] == [] and "Has a cat" in b.memory
