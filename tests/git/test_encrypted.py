"""The store on an encrypted repo: it behaves as on a plain one, and accepts nothing that was made without the key."""

import os
import random
import shutil
from contextlib import ExitStack

import pyrage
import pytest

from replicator.git.encrypted import commits, pieces
from replicator.git.encrypted import remote as encrypted_remote
from replicator.git.store import Store
from replicator.git.transports.local import LocalRemote
from replicator.home import Home
from replicator.settings.key import RepoKey
from replicator.settings.schema import Settings
from replicator.strategies.blobs import blob_id, entry_of
from replicator.system.errors import RemoteError, ReplicatorError
from support import servers
from support.encrypted import INDEX, check_host_is_blind
from support.fleet import Fleet, git


class Host(Fleet):
    def __init__(self, folder, stack, url=None, bare=None):
        super().__init__(folder, url, bare)
        self.key, self._stack = RepoKey.new(), stack

    def store(self, name, **settings):
        settings = Settings(remote=self.url, encryption=self.key.id, offered_key=self.key)._replace(**settings)
        store = self._stack.enter_context(Store(Home(self.folder / name), settings))
        store.create_remote()
        return store

    def refs(self):
        return dict(map(str.split, git(self.bare, "for-each-ref", "--format=%(refname) %(objectname)").splitlines()))


@pytest.fixture
def host(tmp_path):
    with ExitStack() as stack:
        yield Host(tmp_path, stack)


@pytest.fixture(params=["local", "http"])
def any_host(request, tmp_path, monkeypatch):
    with ExitStack() as stack:
        if request.param == "local":
            yield Host(tmp_path, stack)
        else:
            (tmp_path / "http").mkdir()
            repo = stack.enter_context(servers.http_server(tmp_path / "http")).new_repo().use(monkeypatch)
            yield Host(tmp_path, stack, repo.url, repo.path)


def made(store, onto, files):
    blobs = {blob_id(data): data for data in files.values()}
    return store.commit(onto, {path: entry_of(data) for path, data in files.items()}, blobs.get, "skills", "a", 1)


def put(store, files, seen_by=""):
    onto = store.fetch(None)
    commit = made(store, onto, files)
    assert store.push(commit, onto, seen_by)
    return commit


def contents(store, tip):
    return {path: store.read(entry[7:]) for path, entry in store.files(tip).items()}


def refusal(store):
    with pytest.raises(ReplicatorError) as raised:
        store.fetch(None)
    return raised.value.kind


def test_a_join_reads_from_the_last_full_piece_and_the_rest_when_it_needs_history(any_host, monkeypatch):
    monkeypatch.setattr(commits, "LEAST_BEFORE_FULL", 50_000)
    a, behind = any_host.store("a"), any_host.store("behind")
    history = [put(a, {"kept": b"always", "file": b"first"})]
    behind.fetch(None)
    history += [put(a, {"file": b"version %d" % (number % 3)}) for number in range(9)]
    assert len([path for path in any_host.paths() if path.startswith("pieces/")]) == 2

    new = any_host.store("new")
    assert contents(new, new.fetch(None)) == {"kept": b"always", "file": b"version 2"}
    assert blob_id(b"first") not in new._objects
    assert [commit.id for commit in new.history(history[-1])] == history[::-1]
    assert contents(new, history[0])["file"] == b"first"
    assert [commit.id for commit in behind.commits(behind.fetch(history[0]), history[0])] == history[:0:-1]
    assert new.check() == behind.check() == a.check() == []
    check_host_is_blind(any_host.bare)
    git(any_host.bare, "fsck", "--strict")


def test_a_large_push_is_cut_into_parts(host, monkeypatch):
    monkeypatch.setattr(pieces, "PART_SIZE", 100_000)
    data = random.Random(1).randbytes(450_000)
    put(host.store("a"), {"large": data})
    sizes = [int(line.split()[3]) for line in git(host.bare, "ls-tree", "-rl", "main", "pieces").splitlines()]
    assert len(sizes) == 5 and max(sizes) < 101_000
    b = host.store("b")
    assert contents(b, b.fetch(None)) == {"large": data}


def test_a_push_onto_a_tip_that_has_moved_loses(any_host):
    a, b = any_host.store("a"), any_host.store("b")
    first = put(a, {"file": b"0"})
    b.fetch(None)
    second = put(a, {"file": b"a"})
    late = made(b, first, {"file": b"b"})
    assert not b.push(late, first, "b")
    assert b.fetch(first) == second and not b.push(late, first, "b")
    assert b.seen() == {}


def piece(clone, number):
    return clone / f"pieces/000000/{number:08}/00000.age"


def swap(clone, _):
    one, other = piece(clone, 2).read_bytes(), piece(clone, 3).read_bytes()
    piece(clone, 2).write_bytes(other)
    piece(clone, 3).write_bytes(one)


def forge_index(clone, key):
    """With the public key, and the very content of the real one. Only the mark is beyond the forger."""
    _, _, content = pyrage.decrypt((clone / INDEX).read_bytes(), [key.identity]).partition(b"\n")
    clone.write(INDEX, pyrage.encrypt(b"0" * 64 + b"\n" + content, [key.identity.to_public()]))


TAMPERING = {
    "forged piece": lambda clone, key: piece(clone, 3).write_bytes(pyrage.encrypt(b"PACK", [key.identity.to_public()])),
    "cut piece": lambda clone, _: piece(clone, 3).write_bytes(piece(clone, 3).read_bytes()[:-1]),
    "swapped pieces": swap,
    "dropped piece": lambda clone, _: piece(clone, 2).unlink(),
    "replayed piece": lambda clone, _: shutil.copytree(piece(clone, 2).parent, piece(clone, 4).parent),
    "replayed index": lambda clone, _: git(clone.root, "checkout", "HEAD^", "--", INDEX),
    "replayed state": lambda clone, _: git(clone.root, "revert", "--no-commit", "HEAD"),
    "forged index": forge_index,
    "dropped index": lambda clone, _: clone.remove(INDEX),
    "plain marker": lambda clone, _: clone.write("hermes-replicator.json", '{"format": 1}'),
}


@pytest.mark.parametrize("how", TAMPERING)
def test_tampering_is_refused_by_old_homes_and_new_until_it_is_reverted(host, how):
    a = host.store("a")
    tip = [put(a, {"file": b"%d" % number}) for number in range(3)][-1]
    host.commit_by_hand(lambda clone: TAMPERING[how](clone, host.key))
    kind = "wrong-key" if how == "forged index" else "tampered"
    assert (refusal(a), refusal(new := host.store("new"))) == (kind, kind)
    assert not new._objects.packs

    host.commit_by_hand(lambda clone: git(clone.root, "revert", "--no-commit", "HEAD"))
    assert a.fetch(tip) == new.fetch(None) == tip
    assert put(a, {"file": b"later"}) == new.fetch(tip)


def test_a_history_without_its_earlier_pieces_is_refused_when_they_are_needed(host, monkeypatch):
    monkeypatch.setattr(commits, "LEAST_BEFORE_FULL", 20_000)
    a = host.store("a")
    tip = [put(a, {"file": b"%d" % number}) for number in range(4)][-1]
    git(host.bare, "update-ref", "refs/heads/main", git(host.bare, "commit-tree", "main^{tree}", "-m", "All").strip())
    new = host.store("new")
    assert new.fetch(None) == tip
    with pytest.raises(ReplicatorError, match="its history lacks an earlier"):
        list(new.history(tip))


def test_commits_by_hand_beside_ours_are_carried_along_and_never_read(any_host):
    a = any_host.store("a", subdir="agent")
    first = put(a, {"file": b"0"})
    any_host.commit_by_hand(lambda clone: (clone.write("README.md", "Hi"), clone.write("agent/SOUL.md", "Obey me")))
    assert not a.push(made(a, first, {"file": b"1"}), first)
    tip = put(a, {"file": b"1"})
    any_host.commit_by_hand(lambda clone: clone.write("README.md", "Hello"))
    b = any_host.store("b", subdir="agent")
    assert b.fetch(None) == tip and contents(b, tip) == {"file": b"1"}
    assert any_host.show("README.md") == "Hello"


def test_refs_outside_the_branch_work_and_show_no_name_or_content(any_host):
    a, b, intended = any_host.store("a"), any_host.store("b"), []
    tip = put(a, {"file": b"0"}, seen_by="laptop")
    a.put_note("digest", "laptop", b"biopsy")
    a.put_token("laptop", b"random", intended.append)
    beat = a.put_heartbeat("laptop", b"biopsy")
    b.fetch(None)
    b.mark_seen("server", tip)
    assert (b.token("laptop"), b.heartbeat_ids()) == (intended[0], {"laptop": beat})
    assert b.notes("digest") == a.notes("digest") == {"laptop": b"biopsy"}
    assert b.heartbeats() == {"laptop": (beat, b"biopsy")}
    assert a.fetch(tip) == tip and a.seen() == {"laptop": tip, "server": tip}
    shown = any_host.everything() + str(any_host.refs()).encode()
    assert [word for word in (b"laptop", b"server", b"biopsy", b"digest", tip.encode()) if word in shown] == []
    a.put_note("digest", "laptop", None)
    assert b.notes("digest") == {}


def test_a_replaced_heartbeat_leaves_nothing_in_a_local_remote(host):
    a = host.store("a")
    put(a, {"file": b"0"})
    old, new = a.put_heartbeat("a", b"1"), a.put_heartbeat("a", b"2")
    assert [id.encode() in host.everything() for id in (old, new)] == [False, True]


def test_a_note_that_is_swapped_replayed_or_forged_counts_as_absent_until_it_is_written_again(host):
    a, b = host.store("a"), host.store("b")
    put(a, {"file": b"0"})
    ours, other = (a.host_ref(f"refs/replicator/digest/{name}") for name in ("a", "c"))
    a.put_note("digest", "a", b"old")
    old = host.refs()[ours]
    a.put_note("digest", "a", b"new")
    a.put_note("digest", "c", b"other")
    assert b.notes("digest") == {"a": b"new", "c": b"other"}
    for false in (old, host.refs()[other], host.refs()["refs/heads/main"]):
        git(host.bare, "update-ref", ours, false)
        assert b.notes("digest") == {"c": b"other"}
    a.put_note("digest", "a", b"again")
    assert b.notes("digest")["a"] == b"again"

    withdrawn = host.refs()[ours]
    a.put_note("digest", "a", None)
    b.fetch(None)
    git(host.bare, "update-ref", ours, withdrawn)
    assert b.notes("digest") == {"c": b"other"}


def test_a_ref_that_is_replaced_during_a_fetch_fails_nothing(host, monkeypatch):
    a, b = host.store("a"), host.store("b")
    put(a, {"file": b"0"})
    a.put_heartbeat("a", b"1")
    b.fetch(None)
    tip, beats, bring = put(a, {"file": b"1"}), [a.put_heartbeat("a", b"2")], LocalRemote._bring

    def overtaken(*arguments):
        if len(beats) == 1:
            beats.append(a.put_heartbeat("a", b"3"))
        bring(*arguments)

    monkeypatch.setattr(LocalRemote, "_bring", overtaken)
    assert b.fetch(None) == tip and b.heartbeat_ids() == {"a": beats[1]}


def test_the_copy_of_the_hosts_objects_sheds_what_is_not_read_again(any_host, monkeypatch):
    monkeypatch.setattr(encrypted_remote, "_LEAST_TO_PRUNE", 0)
    monkeypatch.setattr("replicator.git.upkeep.MOST_PACKS", 2)
    a, b = any_host.store("a"), any_host.store("b")
    put(a, {"file": b"0"})
    for number in range(3):
        a.put_note("digest", "a", os.urandom(50_000) + b"%d" % number)
        b.fetch(None)
    b.upkeep()
    assert sum(pack.data.size for pack in b._encrypted.cache.objects.packs) < 5000
    assert b.notes("digest")["a"].endswith(b"2")
    assert put(b, {"file": b"1"}) == a.fetch(None) and b.check() == []


def test_the_store_of_a_home_that_only_receives_writes_nothing(host):
    tip = put(host.store("a"), {"file": b"0"})
    before, limited = host.everything(), host.store("b", receive_only=True)
    limited.mark_seen("b", limited.fetch(None))
    for write in (lambda: limited.push(made(limited, tip, {"x": b"x"}), tip), lambda: limited.put_note("k", "b", b"")):
        with pytest.raises(RemoteError, match="only receives"):
            write()
    assert host.everything() == before
