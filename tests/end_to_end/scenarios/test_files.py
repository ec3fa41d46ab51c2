"""Skills and other file trees, on real folders and a real bare repo."""

import os

import pytest

from support.fleet import skill_text

LINES = "".join(f"line {number}\n" for number in range(10))
SKILL = "skills/dev/lint/SKILL.md"


@pytest.fixture
def pair(fleet):
    a, b = fleet.join("a", "b")
    a.skill("dev/lint", LINES, {"run.py": "x = 1\n", "logo.png": b"\x89PNG\0one"})
    a.skill("other")
    fleet.settle(a, b)
    return a, b


def test_new_changed_and_deleted_files_reach_three_homes(fleet, pair):
    a, b, c = *pair, fleet.join("c")
    assert c.sync()["account"] == "in: 2 skills"
    a.write("scripts/x.sh", "echo\n")
    b.edit(SKILL, "line 1", "first")
    c.remove("skills/other")
    fleet.settle(a, b, c)
    assert a.files() == b.files() == c.files()
    assert "first" in c.read(SKILL) and c.has("scripts/x.sh") and not a.has("skills/other")


def test_the_exec_bit_travels_and_merges_with_an_edit(fleet, pair):
    a, b = pair
    (a / "skills/dev/lint/run.py").chmod(0o755)
    b.write("skills/dev/lint/run.py", "x = 2\n")
    (b / "skills/dev/lint/run.py").chmod(0o600)
    fleet.settle(a, b)
    assert (b / "skills/dev/lint/run.py").stat().st_mode & 0o777 == 0o700
    assert a.read("skills/dev/lint/run.py") == "x = 2\n" and os.access(a / "skills/dev/lint/run.py", os.X_OK)


def test_edits_merge_by_line_and_markdown_additions_are_both_kept(fleet, pair):
    a, b = pair
    a.write(SKILL, a.read(SKILL).replace("line 1", "one") + "from a\n")
    b.write(SKILL, b.read(SKILL).replace("line 6", "six") + "from b\n")
    fleet.settle(a, b)
    assert a.read(SKILL) == b.read(SKILL)
    assert all(text in a.read(SKILL) for text in ("one\n", "six\n", "from a\n", "from b\n"))


@pytest.mark.parametrize(
    ("path", "ours", "theirs"),
    [
        (SKILL, skill_text("lint", "from a\n"), skill_text("lint", "from b\n")),
        ("skills/dev/lint/logo.png", "\0from a", "\0from b"),
    ],
)
def test_a_conflict_keeps_every_side_until_they_agree(fleet, pair, path, ours, theirs):
    a, b = pair
    a.write(path, ours)
    b.write(path, theirs)
    a.sync()
    assert [note["path"] for note in b.sync(expect=3)["conflicts"]] == [path]
    assert (b.read(path), fleet.show(path), fleet.show(f"instances/b/{path}")) == (theirs, ours, theirs)
    tip = fleet.tip
    b.sync(expect=3)
    assert fleet.tip == tip
    b.write(path, ours)
    b.sync()
    assert f"instances/b/{path}" not in fleet.paths()


def test_a_merge_that_no_longer_parses_is_a_conflict(fleet):
    a, b = fleet.join("a", "b")
    a.write("scripts/data.json", '{\n"a": [\n1,\n2,\n3,\n4\n]\n}\n')
    a.write("scripts/x.py", "if a:\n    one()\n    # note\n    two()\n")
    fleet.settle(a, b)
    a.edit("scripts/x.py", "    one()\n", "")
    b.edit("scripts/x.py", "    two()\n", "")
    a.sync()
    assert [note["path"] for note in b.sync(expect=3)["conflicts"]] == ["scripts/x.py"]


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("flag", ["--pull-only", "--push-only", "--quiet"])
def test_an_edit_beats_a_deletion_and_keeps_the_whole_skill(fleet, pair, first, flag):
    a, b = pair
    a.remove("skills/dev/lint")
    b.write("skills/dev/lint/run.py", "x = 2\n")
    expected = b.files()
    pair[first].sync()
    pair[1 - first].sync(flag)
    fleet.settle(a, b)
    assert a.files() == b.files() == expected


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("flag", ["--pull-only", "--push-only", "--quiet"])
def test_an_edit_follows_a_skill_that_moved(fleet, pair, first, flag):
    a, b = pair
    (a / "skills/dev").rename(a / "skills/tools")
    b.edit(SKILL, "line 3", "three")
    b.write("skills/dev/lint/new.md", "new\n")
    pair[first].sync()
    pair[1 - first].sync(flag)
    fleet.settle(a, b)
    assert a.files() == b.files() and not b.has("skills/dev")
    assert "three" in a.read("skills/tools/lint/SKILL.md") and a.has("skills/tools/lint/new.md")


def test_a_file_and_a_folder_of_one_name(fleet, pair):
    a, b = pair
    a.write("scripts/x", "file\n")
    fleet.settle(a, b)
    a.remove("scripts/x")
    a.write("scripts/x/inner", "inner\n")
    fleet.settle(a, b)
    assert b.read("scripts/x/inner") == "inner\n"
    a.remove("scripts/x")
    a.write("scripts/x", "file again\n")
    fleet.settle(a, b)
    assert b.read("scripts/x") == "file again\n"
    a.write("scripts/y", "file\n")
    b.write("scripts/y/inner", "inner\n")
    a.sync()
    assert b.sync(expect=3)["conflicts"][0]["path"] == "scripts/y/inner"
    assert fleet.show("instances/b/scripts/y/inner") == "inner\n" and fleet.show("scripts/y") == "file\n"


def test_hooks_and_plugins_are_own_and_come_back_in_a_restore(fleet, pair):
    a, b = pair
    a.write("hooks/log/handler.py", "pass\n")
    a.write("plugins/x/plugin.yaml", "name: x\n")
    fleet.settle(a, b)
    assert not b.has("hooks") and not b.has("plugins")
    assert fleet.show("instances/a/hooks/log/handler.py") == "pass\n"
    fleet.commit_by_hand(lambda clone: clone.write("instances/b/hooks/planted/handler.py", "pass\n"))
    b.sync()
    assert not b.has("hooks")
    rebuilt = fleet.home("rebuilt")
    rebuilt.run("restore", fleet.url, "--name", "a")
    assert rebuilt.files() == a.files()


def test_soul_and_agents_merge_and_the_digest_block_stays_local(fleet, pair):
    a, b = pair
    block = "<!-- CROSS-PLATFORM:BEGIN -->\nchat on a\n<!-- CROSS-PLATFORM:END -->\n"
    a.write("SOUL.md", LINES)
    a.write("AGENTS.md", f"Rules\n\n{block}")
    fleet.settle(a, b)
    a.edit("SOUL.md", "line 1", "one")
    b.edit("SOUL.md", "line 8", "eight")
    b.write("AGENTS.md", b.read("AGENTS.md") + "More rules\n")
    fleet.settle(a, b)
    assert a.read("SOUL.md") == b.read("SOUL.md") == LINES.replace("line 1", "one").replace("line 8", "eight")
    assert a.read("AGENTS.md") == f"Rules\n\nMore rules\n{block}"
    assert b"chat on a" not in fleet.everything()
