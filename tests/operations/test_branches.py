"""Repos as people have them: another default branch, a renamed one, a shallow clone, and Git LFS."""

import shutil

import pytest

from support import servers
from support.fleet import MEMORY, Fleet, git

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'ab12' * 16}\nsize 5000\n"


@pytest.fixture(params=["local", "http"])
def anywhere(request, tmp_path, tmp_path_factory, monkeypatch):
    if request.param == "local":
        yield Fleet(tmp_path)
        return
    with servers.http_server(tmp_path_factory.mktemp("http")) as server:
        repo = server.new_repo().use(monkeypatch)
        yield Fleet(tmp_path, repo.url, repo.path)


def branch_joined(fleet, name):
    return fleet.home(name).run("init", fleet.url, "--name", name, "--json").json["branch"]


def test_a_renamed_branch_is_named_and_followed(anywhere):
    a = anywhere.join("a")
    a.memory = ["Likes tea", "Plays chess"]
    a.sync()
    git(anywhere.bare, "branch", "-m", "main", "trunk")
    said = a.run("sync", expect=1).err
    assert "main was renamed to trunk" in said and "init --branch trunk" in said

    b = anywhere.home("b")
    assert branch_joined(anywhere, "b") == "trunk"
    a.memory = ["Likes tea"]
    a.run("init", "--branch", "trunk")
    anywhere.settle(a, b)
    assert b.memory == ["Likes tea"]
    assert git(anywhere.bare, "branch", "--format=%(refname:short)") == "trunk\n"


def test_the_default_branch_comes_before_main_unless_the_fleet_is_there(fleet, backup):
    backup(lambda work: work.skill("cook"), "trunk")
    git(fleet.bare, "branch", "main", "trunk")
    assert branch_joined(fleet, "a") == "trunk"
    fleet.home("b").run("init", fleet.url, "--name", "b", "--branch", "main")
    assert branch_joined(fleet, "c") == "main"


def test_a_restore_and_a_merge_find_the_default_branch(fleet, backup):
    backup(lambda work: work.skill("cook"), "trunk")
    a, b = fleet.home("a"), fleet.home("b")
    a.run("merge", fleet.url)
    b.run("restore", fleet.url, "--name", "b")
    assert a.has("skills/cook/SKILL.md") and b.has("skills/cook/SKILL.md")


def test_other_branches_are_pointed_out_when_none_is_the_default(fleet, backup):
    backup(lambda work: work.skill("cook"), "trunk")
    git(fleet.bare, "symbolic-ref", "HEAD", "refs/heads/gone")
    assert "the repo has trunk" in fleet.home("a").run("restore", fleet.url, "--name", "a", expect=1).err
    assert "the repo has trunk" in fleet.home("a").run("init", fleet.url, "--name", "a").out


@pytest.mark.parametrize(("initial", "used"), [("master", "main"), ("trunk", "trunk")])
def test_a_clone_of_a_fresh_local_remote_has_the_files(fleet, initial, used):
    git(fleet.folder, "init", "-q", "--bare", "-b", initial, fleet.bare)
    assert branch_joined(fleet, "a") == used
    a = fleet.home("a")
    a.skill("cook")
    a.sync()
    git(fleet.folder, "clone", "-q", fleet.bare, "clone")
    assert (fleet.folder / "clone/skills/cook/SKILL.md").exists()


def test_a_shallow_remote(anywhere):
    a, b = anywhere.join("a", "b")
    for number in range(3):
        a.memory = [*a.memory, f"Note {number}"]
        a.sync()
    old = anywhere.bare.rename(anywhere.folder / "old.git")
    git(anywhere.folder, "clone", "-q", "--bare", "--depth", "1", old.as_uri(), anywhere.bare)

    a.memory = [*a.memory, "Note 3"]
    shutil.rmtree(a / ".replicator/cache")
    a.sync()
    said = b.run("sync", expect=1).err
    assert "shallow clone" in said and "--rejoin" in said
    b.run("init", "--rejoin")
    c = anywhere.home("c")
    c.memory = ["Note 0", "Its own"]
    anywhere.join("c")
    anywhere.settle(c, b, a)
    assert len(a.memory) == len(b.memory) == 5
    assert "Note 3" in c.run("log").out
    c.run("status")
    c.run("doctor", expect=None)
    c.run("checkout", anywhere.folder / "out")
    git(anywhere.folder / "out", "log")


def test_an_lfs_pointer_is_never_written_as_the_file(fleet, backup):
    def fill(work):
        work.skill("brand", files={"logo.png": POINTER, "about.md": f"A pointer looks like this:\n{POINTER}"})
        work.write(MEMORY, POINTER)

    backup(fill)
    a, b = fleet.home("a"), fleet.home("b")
    assert "Git LFS" in b.run("merge", fleet.url, expect=3).out
    assert a.run("restore", fleet.url, "--name", "a", expect=3).out.count("Git LFS") >= 2
    for home in (a, b):
        assert sorted(home.files()) == ["skills/brand/SKILL.md", "skills/brand/about.md"]

    a.write("skills/brand/logo.png", b"\x89PNG")
    a.memory = ["Likes tea"]
    a.write("scripts/model.bin", POINTER)
    for path in ("skills/brand/logo.png", MEMORY):
        a.run("resolve", path, "--take", "local", expect=None)
    assert [note["path"] for note in a.sync(expect=3)["held"]] == ["scripts/model.bin"]
    assert "Likes tea" in fleet.show(MEMORY) and "scripts/model.bin" not in fleet.paths()


def test_an_encrypted_fleet_is_found_on_its_renamed_branch(fleet):
    a, b, key = fleet.home("a"), fleet.home("b"), fleet.folder / "key"
    a.run("init", fleet.url, "--name", "a", "--encrypt", "--key-file", key, "--subdir", "agent")
    a.skill("cook")
    a.sync()
    git(fleet.bare, "branch", "-m", "main", "trunk")
    assert "init --branch trunk" in a.run("sync", expect=1).err
    a.run("init", "--branch", "trunk")
    b.run("init", fleet.url, "--name", "b", "--key-file", key)
    fleet.settle(a, b)
    assert b.has("skills/cook/SKILL.md")
