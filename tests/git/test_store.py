import itertools
import os
import random
import subprocess
import sys
import tracemalloc

import pytest

from replicator.git import upkeep
from replicator.git.glance import peek_tip
from replicator.git.packs import deltas
from replicator.git.store import MissingObject
from replicator.settings.schema import Limits
from replicator.system import disk
from replicator.system.errors import RemoteError, ReplicatorError
from support.stores import commit, contents, entry, git, open_store, save


@pytest.fixture
def remote(tmp_path):
    return tmp_path / "remote.git"


@pytest.fixture
def store(tmp_path, remote):
    with open_store(tmp_path / "a", remote) as store:
        store.create_remote()
        yield store


def packs(repo):
    return sorted((repo / "objects" / "pack").glob("*.pack"))


def hand_commit(remote, tree):
    git(remote, "update-ref", "refs/heads/main", git(remote, "commit-tree", "-m", "By hand", tree))


def test_trees_and_indexes_are_those_that_git_makes(store, remote, tmp_path):
    files = {name: name.encode() for name in ["a.b", "a/b", "a0", "é/x y", *(f"n/{n % 7}/{n}" for n in range(300))]}
    tip = save(store, None, files)
    work = tmp_path / "work"
    for path, data in files.items():
        (work / path).parent.mkdir(parents=True, exist_ok=True)
        (work / path).write_bytes(data)
    git(work, "init")
    git(work, "add", ".")
    assert git(work, "write-tree") == git(remote, "rev-parse", "main^{tree}")
    (pack,) = packs(remote)
    git(work, "index-pack", "-o", tmp_path / "git.idx", pack)
    assert (tmp_path / "git.idx").read_bytes() == pack.with_suffix(".idx").read_bytes()
    assert git(remote, "fsck", "--strict") == ""
    git(remote, "gc")
    assert peek_tip(str(remote), "main") == tip


def test_the_listing_follows_random_edits(store, remote, tmp_path):
    chance, tip, expected = random.Random(1), None, {}
    for step in range(40):
        path = "/".join(chance.choices("ab", k=chance.randint(1, 3)))
        changes = {old: None for old in expected if f"{old}/".startswith(f"{path}/") or path.startswith(f"{old}/")}
        changes[path] = b"%d" % (step % 5)
        tip = save(store, tip, changes)
        expected = {path: data for path, data in (expected | changes).items() if data is not None}
        with open_store(tmp_path / "b", remote) as other:
            assert contents(other, other.fetch(None)) == expected
    assert git(remote, "fsck", "--strict") == ""


def test_a_subdir_leaves_the_rest_alone(store, remote, tmp_path):
    first = save(store, None, {"README": b"r", "in/here/a": b"a"})
    with open_store(tmp_path / "b", remote, subdir="in/here/") as inner:
        assert contents(inner, inner.fetch(None)) == {"a": b"a"}
        second = save(inner, first, {"a": None, "b": b"b"})
        assert inner.changes(first, second) == {"a": (entry(b"a"), None), "b": (None, entry(b"b"))}
    assert contents(store, store.fetch(first)) == {"README": b"r", "in/here/b": b"b"}


def test_what_is_in_the_way_of_a_path_is_kept_beside_it(store):
    tip = commit(store, None, {"file": b"1", "file.in-the-way": b"2", "folder/a": b"3"})
    assert contents(store, commit(store, tip, {"file/x": b"x", "folder": b"y"})) == {
        "file/x": b"x",
        "file.in-the-way": b"2",
        "file.in-the-way.in-the-way": b"1",
        "folder": b"y",
        "folder.in-the-way/a": b"3",
    }
    with pytest.raises(ReplicatorError, match="both a file and a folder"):
        commit(store, tip, {"n": b"x", "n/m": b"x"})


def test_a_failed_read_leaves_nothing(store, tmp_path):
    with pytest.raises(KeyError):
        store.commit(None, {"a": entry(b"a")}, {}.__getitem__, "Save", "laptop", 1)
    assert not os.listdir(tmp_path / "a/.replicator/cache/objects/pack")


def test_a_commit_is_never_older_than_its_parent(store):
    child = commit(store, commit(store, None, {"a": b"1"}, when=900), {"a": b"2"}, when=5)
    assert [found.when for found in store.history(child)] == [900, 900]


def test_a_kept_blob_stays_here(store, remote):
    store.keep([b"base"])
    save(store, None, {"a": b"a"})
    assert store.read(entry(b"base")[7:]) == b"base"
    assert entry(b"base")[7:] not in git(remote, "cat-file", "--batch-all-objects", "--batch-check")


@pytest.mark.parametrize("leaf", ["file", "nothing"])
def test_a_tree_bomb_is_refused(store, remote, tmp_path, leaf):
    blob = git(remote, "hash-object", "-w", "--stdin", data=b"x")
    tree = git(remote, "mktree", data=f"100644 blob {blob}\tx\n".encode() if leaf == "file" else b"")
    for _ in range(12):
        tree = git(remote, "mktree", data="".join(f"040000 tree {tree}\t{n}\n" for n in range(10)).encode())
    hand_commit(remote, tree)
    with open_store(tmp_path / "b", remote, limits=Limits(file_count=500)) as other:
        tip = other.fetch(None)
        with pytest.raises(ReplicatorError, match="more than 500"):
            other.files(tip)


def test_odd_names_alias_nothing(store, remote):
    blob = bytes.fromhex(git(remote, "hash-object", "-w", "--stdin", data=b"x"))
    data = b"".join(b"100644 %s\0%s" % (name, blob) for name in (b"..", b".git", b"a/b", b"\xff"))
    hand_commit(remote, git(remote, "hash-object", "-w", "-t", "tree", "--literally", "--stdin", data=data))
    assert set(store.files(store.fetch(None))) == {"..", ".git", "\udcff"}


def test_unusable_local_remotes_are_told_apart(tmp_path):
    git(tmp_path, "init", "work")
    git(tmp_path, "init", "--bare", "--object-format=sha256", "long")
    kinds = {"away": "unreachable", "work": "not-bare", "work/.git": "not-bare", "long": "sha256", ".": "no-repo"}
    for name, kind in kinds.items():
        with open_store(tmp_path / "a", tmp_path / name) as store, pytest.raises(RemoteError) as caught:
            store.fetch(None)
        assert caught.value.kind == kind
    assert not (tmp_path / "away").exists()


def test_any_damage_to_the_cache_is_healed_or_named(store, remote, tmp_path):
    files = {"a/b": b"text " * 50, "c": b"c"}
    tip, chance = save(store, None, files), random.Random(2)
    named = 0
    for _ in range(80):
        with open_store(tmp_path / "b", remote) as other:
            other.reset()
            other.files(other.fetch(None))
        victim = chance.choice(sorted(path for path in (tmp_path / "b").rglob("*") if path.is_file()))
        data = victim.read_bytes()
        cut = chance.randrange(len(data))
        victim.write_bytes(chance.choice([b"", data[:cut], data[:cut] + bytes([data[cut] ^ 255]) + data[cut + 1 :]]))
        with open_store(tmp_path / "b", remote) as other:
            try:
                assert contents(other, other.fetch(tip)) == files
            except MissingObject:
                named += 1
                assert other.check()
    assert named


@pytest.mark.parametrize("links", [True, False])
def test_a_kill_at_any_write_blocks_nothing(tmp_path, monkeypatch, links):
    def refuse(*_):
        raise PermissionError

    def run(folder):
        with open_store(folder / "a", folder / "remote.git") as store:
            store.create_remote()
            tip = store.fetch(None)
            tip = save(store, tip, {"a": os.urandom(8)}, "laptop")
            save(store, tip, {"b": os.urandom(8)})
            store.upkeep()

    def die_after(count):
        calls = itertools.count()

        def fatal(real):
            return lambda *given, **named: os._exit(9) if next(calls) == count else real(*given, **named)

        for name in ("write_new", "rename", "remove"):
            setattr(disk, name, fatal(getattr(disk, name)))

    monkeypatch.setattr(upkeep, "MOST_PACKS", 1)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    if not links:
        monkeypatch.setattr(os, "link", refuse)
    run(tmp_path / "warm")
    for count in itertools.count():
        folder = tmp_path / str(count)
        if not (child := os.fork()):
            try:
                die_after(count)
                run(folder)
                os._exit(0)
            finally:
                os._exit(1)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, 9)
        run(folder)
        git(folder / "remote.git", "fsck", "--strict")
        assert not list(folder.rglob("*.lock"))
        if code == 0:
            break
    assert count > 40


def test_a_lock_of_git_is_respected_until_it_is_old(store, remote, monkeypatch):
    monkeypatch.setattr("replicator.git.transports.ref_locks._PATIENCE", 0.1)
    lock = remote / "refs/heads/main.lock"
    lock.touch()
    with pytest.raises(RemoteError, match=r"main\.lock"):
        save(store, None, {"a": b"a"})
    os.utime(lock, (0, 0))
    assert save(store, None, {"a": b"a"}) == git(remote, "rev-parse", "main")


RACER = """
import sys
from support.stores import commit, open_store
with open_store(sys.argv[1], sys.argv[2]) as store:
    store.create_remote()
    tip = None
    for step in range(3):
        while True:
            tip = store.fetch(tip)
            if store.push(commit(store, tip, {f"{sys.argv[3]}-{step}": b"x"}), tip, sys.argv[3]):
                break
        store.upkeep()
"""


def test_sixteen_racers_lose_nothing_beside_git_gc(store, remote, tmp_path):
    env = os.environ | {"PYTHONPATH": os.path.dirname(os.path.dirname(__file__))}
    racers = [
        subprocess.Popen([sys.executable, "-c", RACER, tmp_path / str(n), remote, str(n)], env=env) for n in range(16)
    ]
    while any(racer.poll() is None for racer in racers):
        subprocess.run(["git", "-C", remote, "gc", "-q"], capture_output=True)
    assert [racer.returncode for racer in racers] == [0] * 16
    assert len(git(remote, "ls-tree", "main").splitlines()) == 48
    git(remote, "fsck", "--strict")


def test_upkeep_keeps_packs_few_and_small(store, remote, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    chance = random.Random(3)
    files = {f"skills/{n}/SKILL.md": chance.randbytes(3000).hex("\n", 30).encode() for n in range(60)}
    tip = save(store, None, files)
    for step in range(300):
        path = chance.choice(list(files))
        files[path] += b"line %d\n" % step
        tip = save(store, tip, {path: files[path]})
        store.upkeep()
        assert max(len(packs(remote)), len(packs(tmp_path / "a/.replicator/cache"))) <= upkeep.MOST_PACKS
    assert (contents(store, tip), store.check(), git(remote, "fsck", "--strict")) == (files, [], "")
    ours = store.remote_size()
    git(remote, "gc", "--aggressive")
    assert ours < 2 * store.remote_size()


def test_deltas_round_trip_in_memory_and_on_disk(tmp_path):
    chance = random.Random(4)
    lines = [chance.randbytes(chance.choice([1, 20, 300, 70_000])) + b"\n" for _ in range(12)]
    for _ in range(60):
        base, target = (b"".join(chance.choices(lines, k=chance.randint(1, 6))) for _ in range(2))
        delta = deltas.create(base, target)
        assert deltas.apply(base, delta) == target
        assert b"".join(deltas.apply_on_disk([base], [[delta]], str(tmp_path / "pack"))) == target


def test_a_large_blob_is_joined_in_little_memory(store, remote):
    blob = git(remote, "hash-object", "-w", "--stdin", data=bytes(60_000_000))
    hand_commit(remote, git(remote, "mktree", data=f"100644 blob {blob}\tbig\n".encode()))
    tracemalloc.start()
    try:
        store.files(store.fetch(None))
        assert store.size(blob) == sum(map(len, store.stream(blob))) == 60_000_000
        assert tracemalloc.get_traced_memory()[1] < 15_000_000
    finally:
        tracemalloc.stop()
