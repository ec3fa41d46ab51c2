"""`checkout`, with real git as the judge."""

import os
import shutil

import pytest

from support.clones import commit_files, try_git, write
from support.command import run
from support.servers import http_server
from support.stores import git


@pytest.fixture
def checkout(origin, project, tmp_path):
    write(project, {"run.sh": "#!/bin/sh\n"})
    (project / "run.sh").chmod(0o755)
    (project / "link").symlink_to("app.py")
    git(project, "add", ".")
    git(project, "update-index", "--add", "--cacheinfo", "160000", "1" * 40, "vendor")
    files = {"skills/é/SKILL.md": "a\r\n", ".gitignore": "*.log\n", "instances/a/.replicator/settings.yaml": ""}
    commit_files(project, files)
    git(project, "push", "-q")
    write(tmp_path / "home", {".replicator/settings.yaml": f"remote: {origin}\nsubdir: skills\n"})
    return lambda folder, *words, expect=0: run("checkout", folder, "--home", tmp_path / "home", *words, expect=expect)


def assert_equal_to_tip(folder, origin):
    assert git(folder, "rev-parse", "HEAD") == git(origin, "rev-parse", "main")
    assert git(folder, "status", "--porcelain", "--ignored", "--branch") == "## main...origin/main"
    assert git(folder, "fsck", "--strict", "--no-dangling") == ""


def test_it_is_a_clone_that_a_person_can_push_from(checkout, origin, tmp_path):
    tree = tmp_path / "new" / "tree"
    assert "8 files, 8 written" in checkout(tree, "--dry-run").out and not tree.exists()
    checkout(tree)
    assert_equal_to_tip(tree, origin)
    assert git(tree, "rev-list", "--count", "HEAD") == "2"
    assert "0 written, 0 removed" in checkout(tree).out
    commit_files(tree, {"SOUL.md": "By hand."})
    git(tree, "push", "-q")
    git(tree, "gc", "-q")
    checkout(tree)
    assert_equal_to_tip(tree, origin)
    assert (tree / "SOUL.md").read_text() == "By hand."


def test_whatever_was_left_there_is_cleared(checkout, origin, project, tmp_path):
    tree, outside = tmp_path / "tree", tmp_path / "outside"
    checkout(tree)
    git(tree, "switch", "-q", "-c", "side")
    commit_files(tree, {"app.py": "side"})
    git(tree, "switch", "-q", "main")
    commit_files(tree, {"app.py": "main"})
    assert try_git(tree, "merge", "side").returncode == 1
    git(tree, "init", "-q", "nested")
    write(tree, {"debug.log": "", ".git/index.lock": "", ".git/config": "[broken", "vendor/x": "", "shut/in": ""})
    (tree / "shut").chmod(0o500)
    (tree / "run.sh").chmod(0o644)
    (tree / "AGENTS.md").unlink()
    (tree / "AGENTS.md").mkdir()
    write(outside, {"é/SKILL.md": "not ours"})
    shutil.rmtree(tree / "skills")
    (tree / "skills").symlink_to(outside)
    for pack in (tree / ".git").rglob("*.pack"):
        pack.unlink()
        pack.write_bytes(b"PACK")
    git(project, "rm", "-q", "link")
    commit_files(project, {"link/now a folder": ""})
    git(project, "push", "-q")

    assert "Would remove debug.log" in checkout(tree, "--dry-run").out and (tree / "debug.log").exists()
    checkout(tree)
    assert_equal_to_tip(tree, origin)
    assert not (tree / "nested").exists() and not (tree / ".git" / "MERGE_HEAD").exists()
    assert (outside / "é" / "SKILL.md").read_text() == "not ours"


def test_it_follows_a_remote_that_was_rewritten(checkout, origin, tmp_path):
    checkout(tmp_path / "tree")
    git(origin, "update-ref", "refs/heads/main", "main^")
    checkout(tmp_path / "tree")
    assert sorted(os.listdir(tmp_path / "tree")) == [".git", "AGENTS.md", "app.py"]
    assert_equal_to_tip(tmp_path / "tree", origin)


@pytest.mark.parametrize("name", ["my project", "my project/app.py", "home", "home/skills/repo", "."])
def test_a_folder_that_it_did_not_create_is_refused(checkout, tmp_path, name):
    before = sorted(tmp_path.rglob("*"))
    assert "Nothing was changed" in checkout(tmp_path / name, expect=1).err
    assert sorted(tmp_path.rglob("*")) == before


def test_a_checkout_that_became_a_home_is_refused(checkout, tmp_path):
    checkout(tmp_path / "tree")
    write(tmp_path / "tree", {"state.db": "chat"})
    assert "Hermes home" in checkout(tmp_path / "tree", expect=1).err


def test_a_tree_with_a_git_folder_is_refused(checkout, origin, tmp_path):
    tree = git(origin, "mktree", data=f"040000 tree {git(origin, 'rev-parse', 'main:')}\t.GIT\n".encode())
    git(origin, "update-ref", "refs/heads/main", git(origin, "commit-tree", "-m", "Odd", tree))
    assert "no work tree may have" in checkout(tmp_path / "tree", expect=1).err


def test_it_logs_in_as_sync_does_and_stores_no_token(checkout, project, tmp_path, monkeypatch):
    with http_server(tmp_path) as server:
        remote = server.new_repo().use(monkeypatch)
        write(tmp_path / "home", {".replicator/settings.yaml": f"remote: {remote.url}\n"})
        assert "no branch main" in checkout(tmp_path / "tree", expect=1).err
        git(project, "push", "-q", remote.path, "main")
        checkout(tmp_path / "tree")
    assert_equal_to_tip(tmp_path / "tree", remote.path)
    assert server.token not in (tmp_path / "tree" / ".git" / "config").read_text()
