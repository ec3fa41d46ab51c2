"""Each fast path of the git layer gives the objects that the plain way gives."""

import random
import zlib

import pytest
from dulwich.objects import Commit
from dulwich.repo import Repo

from replicator.git.graph import encode_commit
from replicator.git.packs import objects, pack, writing
from replicator.system.errors import RemoteError
from support import plain_git
from support.servers import bare_repo
from support.stores import contents, git, open_store, save

TEXT = random.Random(1).randbytes(3000).hex().encode()
FIRST = {f"n/{n % 7}/{n}": TEXT + b"%d" % n for n in range(400)} | {
    "a.b": b"",
    "a/é": random.Random(2).randbytes(2**21),
}
SECOND = {"n/0/0": None, "n/1/1": b"Edited", "a0": b"ab" * 2**21}


@pytest.fixture
def remote(tmp_path):
    return bare_repo(tmp_path)


@pytest.fixture
def store(remote, tmp_path):
    with open_store(tmp_path / "home", remote) as store:
        yield store


def everything(repo):
    return git(repo, "cat-file", "--batch-all-objects", "--batch")


def test_commits_and_pushes_give_the_objects_of_dulwich(store, remote, tmp_path):
    ours, theirs, other_remote = None, None, bare_repo(tmp_path)
    with plain_git.new_repo(tmp_path / "plain") as repo:
        for files in (FIRST, SECOND):
            ours, theirs = save(store, ours, files), plain_git.commit(repo, theirs, files)
            plain_git.push(repo, other_remote, theirs)
            assert ours == theirs and everything(remote) == everything(other_remote)
    with Repo(str(remote)) as read_by_dulwich:
        assert plain_git.contents(read_by_dulwich, ours) == contents(store, ours)


@pytest.mark.parametrize("repacked", [False, True])
@pytest.mark.parametrize("in_one_pass", [False, True])
def test_a_fetch_gives_the_objects_of_dulwich(store, remote, tmp_path, monkeypatch, repacked, in_one_pass):
    tip = save(store, save(store, None, FIRST), SECOND)
    if repacked:
        git(remote, "gc", "--aggressive")
    passes, whole_entries = [], pack.Pack.whole_entries
    monkeypatch.setattr(pack.Pack, "whole_entries", lambda *arguments: passes.append(1) or whole_entries(*arguments))
    monkeypatch.setattr(writing, "_WORTH_A_PASS", 0 if in_one_pass else 10**9)
    with open_store(tmp_path / "other", remote) as other, plain_git.new_repo(tmp_path / "plain") as repo:
        assert other.fetch(None) == plain_git.fetch(repo, remote) == tip
        assert contents(other, tip) == plain_git.contents(repo, tip) and bool(passes) == in_one_pass
    cache = tmp_path / "other/.replicator/cache"
    git(cache, "verify-pack", *cache.glob("objects/pack/*.idx"))
    assert everything(cache) == everything(tmp_path / "plain")


def test_a_copy_in_one_pass_finds_damage_in_the_remote(store, remote, tmp_path):
    save(store, None, {str(n): random.Random(n).randbytes(1000) for n in range(300)})
    (path,) = remote.glob("objects/pack/*.pack")
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    with open_store(tmp_path / "other", remote) as other, pytest.raises(RemoteError, match="is damaged"):
        other.fetch(None)


def test_what_either_deflate_library_writes_the_other_reads(store, remote, monkeypatch):
    assert writing.zlib is not zlib
    first, wanted = (
        save(store, None, FIRST),
        {path: data for path, data in (FIRST | SECOND).items() if data is not None},
    )
    for module in (writing, pack, objects):
        monkeypatch.setattr(module, "zlib", zlib)
    tip = save(store, first, SECOND)
    assert contents(store, tip) == wanted
    monkeypatch.undo()
    assert contents(store, tip) == wanted and git(remote, "fsck", "--strict") == ""


@pytest.mark.parametrize("parent", [None, "b" * 40])
def test_a_commit_is_the_one_that_dulwich_writes(parent):
    commit = Commit()
    commit.tree, commit.parents, commit.message = b"a" * 40, [parent.encode()] if parent else [], "é\n\nBody\n".encode()
    commit.author = commit.committer = b"laptop <hermes-replicator@localhost>"
    commit.author_time = commit.commit_time = 1_800_000_000
    commit.author_timezone = commit.commit_timezone = 0
    assert encode_commit("a" * 40, parent, "é\n\nBody", "lap<top>\n", 1_800_000_000) == commit.as_raw_string()
