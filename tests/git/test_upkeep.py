"""Merging packs loses nothing, and leaves a repo that git finds sound."""

import errno
import os
import shutil
import zlib
from contextlib import closing

import pytest

from replicator.git import upkeep
from replicator.git.packs import writing
from replicator.git.packs.objects import Objects
from replicator.git.packs.pack import Pack
from replicator.system import disk
from replicator.system.errors import RemoteError
from support.interrupting import Killed, dying_at
from support.stores import git, open_store, save


@pytest.fixture
def remote(tmp_path, monkeypatch):
    """A repo with four packs, which is too many."""
    monkeypatch.setattr(upkeep, "MOST_PACKS", 2)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    remote, tip = tmp_path / "remote.git", None
    with open_store(tmp_path / "writer", remote) as store:
        store.create_remote()
        for step in range(4):
            tip = save(store, tip, {"notes.md": b"".join(b"line number %d\n" % n for n in range(50 + step))})
    return remote


def tidy(remote):
    with open_store(remote.parent / "tidier", remote) as store:
        store.upkeep()


def packs(repo):
    return sorted((repo / "objects/pack").glob("*.pack"))


def pack_files(repo):
    return {path.name: path.read_bytes() for path in (repo / "objects/pack").rglob("*") if path.is_file()}


def sound_objects(repo):
    git(repo, "fsck", "--strict", "--full")
    return git(repo, "cat-file", "--batch-all-objects", "--batch-check")


def flip_a_byte(path, offset):
    with open(path, "r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1]))


def damage_on_disk(ending, offset):
    """The pack or its index is not stored as it was written."""

    def plant(monkeypatch):
        write_new = disk.write_new

        def write_and_damage(path, *given, **named):
            write_new(path, *given, **named)
            if path.endswith("_index"):
                flip_a_byte(path.removesuffix("_index") + ending, offset)

        monkeypatch.setattr(disk, "write_new", write_and_damage)

    return plant


def wrong_content(monkeypatch):
    """Every checksum is right, so only an object's id gives it away."""
    add = writing.PackWriter.add_deflated

    def add_zeros(self, id, kind, size, chunks, base=None):
        add(self, id, kind, size, chunks if self.rows else [zlib.compress(bytes(size))], base)

    monkeypatch.setattr(writing.PackWriter, "add_deflated", add_zeros)


def object_left_out(monkeypatch):
    """The new pack is sound in itself."""
    ids = Pack.ids
    monkeypatch.setattr(Pack, "ids", lambda self: ids(self)[1:])


@pytest.mark.parametrize(
    "plant",
    [damage_on_disk("", 40), damage_on_disk("_index", 1040), wrong_content, object_left_out],
    ids=["pack", "index", "content", "left-out"],
)
def test_a_faulty_new_pack_is_reported_and_replaces_nothing(remote, monkeypatch, plant):
    before, objects = pack_files(remote), sound_objects(remote)
    with monkeypatch.context() as patch:
        plant(patch)
        with pytest.raises(upkeep.MergeFailed, match="did not read back"):
            tidy(remote)
    assert pack_files(remote) == before
    tidy(remote)
    assert (len(packs(remote)), sound_objects(remote)) == (1, objects)


def test_the_cache_is_guarded_in_the_same_way(remote, tmp_path, monkeypatch):
    cache = tmp_path / "writer/.replicator/cache"
    before = pack_files(cache)
    wrong_content(monkeypatch)
    with open_store(tmp_path / "writer", remote) as store:
        with pytest.raises(upkeep.MergeFailed):
            store.upkeep()
        assert (pack_files(cache), store.check()) == (before, [])


def test_damage_in_an_old_pack_is_reported(remote):
    flip_a_byte(packs(remote)[0], 40)
    before = pack_files(remote)
    with pytest.raises(RemoteError) as caught:
        tidy(remote)
    assert (caught.value.kind, pack_files(remote)) == ("damaged-remote", before)


def test_a_full_disk_leaves_the_merge_to_a_later_run(remote, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = pack_files(remote)
    monkeypatch.setattr(writing.PackWriter, "add_deflated", full)
    tidy(remote)
    assert pack_files(remote) == before


def classic_index(repo):
    git(repo, "-c", "pack.writeReverseIndex=true", "multi-pack-index", "write", "--bitmap")
    [bitmap] = (repo / "objects/pack").glob("multi-pack-index-*.bitmap")
    bitmap.with_suffix(".rev").touch()


def chained_index(repo):
    """What `git multi-pack-index write --incremental` makes since git 2.47: a layer is named for its checksum."""
    git(repo, "multi-pack-index", "write", "--bitmap")
    folder = repo / "objects/pack"
    checksum = (folder / "multi-pack-index").read_bytes()[-20:].hex()
    chain = folder / "multi-pack-index.d"
    chain.mkdir()
    (folder / "multi-pack-index").rename(chain / f"multi-pack-index-{checksum}.midx")
    (folder / f"multi-pack-index-{checksum}.bitmap").rename(chain / f"multi-pack-index-{checksum}.bitmap")
    (chain / "multi-pack-index-chain").write_text(f"{checksum}\n")


@pytest.mark.parametrize("write_index", [classic_index, chained_index])
def test_no_multi_pack_index_outlives_its_packs(remote, write_index):
    write_index(remote)
    git(remote, "update-server-info")
    objects = sound_objects(remote)
    tidy(remote)
    [pack] = packs(remote)
    assert set(pack_files(remote)) == {pack.name, pack.with_suffix(".idx").name}
    assert not (remote / "objects/info/packs").exists()
    assert sound_objects(remote) == objects


@pytest.mark.parametrize("write_index", [classic_index, chained_index])
def test_a_kill_at_any_write_leaves_no_index_of_missing_packs(remote, tmp_path, write_index):
    write_index(remote)
    objects, old = sound_objects(remote), {pack.with_suffix(".idx").name for pack in packs(remote)}
    point, finished = 0, False
    while not finished:
        copy = shutil.copytree(remote, tmp_path / str(point))
        try:
            with closing(Objects(str(copy / "objects"), shared=True)) as stored, dying_at(point):
                upkeep.merge_packs(stored)
            finished = True
        except Killed:
            point += 1
        left = set(pack_files(copy))
        assert old <= left or not left & {"multi-pack-index", "multi-pack-index-chain"}
        assert sound_objects(copy) == objects
    assert point > 20


def test_an_index_that_cannot_be_deleted_keeps_its_packs(remote, monkeypatch):
    def remove(path, real=disk.remove):
        if path.endswith("multi-pack-index"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        real(path)

    classic_index(remote)
    before, objects = packs(remote), sound_objects(remote)
    monkeypatch.setattr(disk, "remove", remove)
    with pytest.raises(upkeep.MergeFailed, match="multi-pack-index cannot be deleted"):
        tidy(remote)
    assert set(before) <= set(packs(remote)) and sound_objects(remote) == objects


@pytest.mark.parametrize("ending", [".keep", ".promisor", ".mtimes"])
def test_a_pack_that_git_manages_is_left_alone(remote, ending):
    special = packs(remote)[0]
    special.with_suffix(ending).touch()
    before = {name: data for name, data in pack_files(remote).items() if name.startswith(special.stem)}
    tidy(remote)
    assert len(packs(remote)) == 2 and before.items() <= pack_files(remote).items()


def test_a_pack_goes_with_its_bitmap_and_reverse_index(remote, tmp_path):
    git(remote, "-c", "pack.writeReverseIndex=true", "repack", "-adb")
    assert {name.rpartition(".")[2] for name in pack_files(remote)} == {"pack", "idx", "bitmap", "rev"}
    with open_store(tmp_path / "writer", remote) as store:
        for name in "abc":
            save(store, store.fetch(None), {name: os.urandom(2000)})
    objects = sound_objects(remote)
    tidy(remote)
    assert (len(pack_files(remote)), sound_objects(remote)) == (2, objects)
