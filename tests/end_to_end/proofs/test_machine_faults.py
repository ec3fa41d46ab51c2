"""A fault of the disk, the clock or our own files loses nothing, spreads nothing, and needs no repair by hand."""

import itertools
import json
import os
import random
import shutil
import time
from pathlib import Path

import pytest

from support.faults import assert_the_rest_syncs, disk_full_after, held, run_limited, with_mode
from support.fleet import JOBS, MEMORY, git

SKILL = "skills/notes/SKILL.md"
STRIDE = 1 if os.environ.get("EVERY_FAULT") else 3


def diverge(a, b):
    """Leave `b` with something to send, to receive, to merge and to delete."""
    a.skill("travel", files={"cities.txt": "Oslo\n"})
    a.edit(SKILL, "About notes", "Takes notes")
    a.remove("scripts/backup.sh")
    a.memory = [*a.memory, "Has a cat"]
    a.sync()
    b.edit(SKILL, "the thing", "it well")
    b.memory = [*b.memory, "Uses vim"]


def assert_merged(machine):
    assert sorted(machine.memory) == ["Has a cat", "Prefers tea", "Uses vim"]
    assert "Takes notes" in machine.read(SKILL) and "it well" in machine.read(SKILL)
    assert machine.has("skills/travel/cities.txt") and not machine.has("scripts/backup.sh")


def test_a_disk_that_fills_at_any_write(fleet, pair, tmp_path_factory):
    a, b = pair
    diverge(a, b)
    start, old = tmp_path_factory.mktemp("start"), b.files()
    for folder in (b.root, fleet.bare):
        shutil.copytree(folder, start / folder.name)
    b.sync()
    final = b.files()
    assert_merged(b)
    for calls in itertools.count(step=STRIDE):
        for folder in (b.root, fleet.bare):
            shutil.rmtree(folder)
            shutil.copytree(start / folder.name, folder)
        with disk_full_after(calls) as refused:
            ran = b.run("sync", expect=None)
        if not refused:
            break
        assert ran.code == 0 or "free some" in ran.err, (calls, ran)
        now = b.files()
        assert all(now.get(path) in (old.get(path), final.get(path)) for path in {*old, *final}), calls
        b.sync()
        assert b.files() == final and "Uses vim" in fleet.show(MEMORY), calls
        assert not list(fleet.folder.rglob(".replicator-tmp-*")), calls
    assert calls > 20
    print(f"The disk filled at {calls // STRIDE} points")


def test_a_write_that_the_system_cuts_short(pair):
    a, b = pair
    a.write("scripts/backup.sh", "echo two\n" * 20_000)
    a.write("scripts/small.sh", "true\n")
    a.sync()
    assert "scripts/backup.sh" in run_limited(b, "sync", expect=3, FSIZE=50_000).out
    assert b.read("scripts/backup.sh") == "echo one\n" and b.has("scripts/small.sh")
    b.sync()
    assert b.files().keys() == a.files().keys() and b.read("scripts/backup.sh") == a.read("scripts/backup.sh")


@pytest.mark.parametrize("path", ["scripts/backup.sh", "SOUL.md"])
def test_a_read_only_file_is_updated_and_stays_read_only(pair, path):
    a, b = pair
    a.write(path, "New\n")
    a.sync()
    with with_mode(b / path, 0o444):
        b.sync()
        assert (b.read(path), (b / path).stat().st_mode & 0o777) == ("New\n", 0o444)


@pytest.mark.parametrize("mode", [0o000, 0o400, 0o500], ids=oct)
@pytest.mark.parametrize("folder", ["skills/notes", "memories"])
def test_a_closed_folder_is_held_and_caught_up_later(fleet, pair, folder, mode):
    a, b = pair
    diverge(a, b)
    b.write("SOUL.md", "Be kind.\n")
    paths = fleet.paths()
    with with_mode(b / folder, mode):
        assert any(path.startswith(folder) for path in held(b.sync("--allow-deletes", expect=3)))
    assert fleet.paths() == paths and fleet.show("SOUL.md") == "Be kind.\n"
    fleet.settle(b, a)
    assert_merged(a)
    assert_merged(b)


@pytest.mark.parametrize("path", [SKILL, MEMORY, JOBS, "config.yaml", "SOUL.md", "cron"])
def test_what_cannot_be_read_is_no_deletion(fleet, pair, path):
    a, b = pair
    stored = git(fleet.bare, "rev-parse", f"main:{path}")
    with with_mode(a / path, 0):
        assert any(name.startswith(path) for name in held(a.sync("--allow-deletes", expect=3)))
        assert_the_rest_syncs(a, b)
    a.sync()
    assert git(fleet.bare, "rev-parse", f"main:{path}") == stored and a.jobs["digest"]["enabled"]


def test_a_read_only_remote_is_a_clear_failure_and_still_gives(fleet, pair):
    a, b = pair
    diverge(a, b)
    tip = fleet.tip
    with with_mode(fleet.bare / "refs/heads", 0o500):
        assert "permissions" in b.run("sync", expect=1).err
    assert_merged(b)
    assert fleet.tip == tip
    fleet.settle(b, a)
    assert_merged(a)


@pytest.mark.parametrize("where", ["b/.replicator", "b/.replicator/cache/objects/pack"])
def test_a_read_only_store_is_a_clear_failure(fleet, pair, where):
    a, b = pair
    diverge(a, b)
    before = b.files()
    with with_mode(fleet.folder / where, 0o500):
        assert "permissions" in b.run("sync", expect=1).err
    assert b.files() == before
    b.sync()
    assert_merged(b)


@pytest.mark.parametrize("years", [-30, 30])
def test_a_clock_that_jumps_decides_nothing(fleet, pair, monkeypatch, years):
    a, b = pair
    b.set("snapshot_every: 1h")
    b.sync()
    diverge(a, b)
    shift, real = years * 365 * 86400, time.time
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: real() + shift)
        patch.setattr(time, "time_ns", lambda: int((real() + shift) * 1e9))
        os.utime(b / SKILL, (real() + shift,) * 2)
        b.sync()
    assert_merged(b)
    b.memory = [*b.memory, "After the jump"]
    fleet.settle(b, a)
    assert "After the jump" in a.memory
    git(fleet.bare, "fsck", "--strict")


@pytest.mark.parametrize("pause", [0, 0.05], ids=["at once", "once its hash is kept"])
def test_an_edit_that_keeps_size_and_time_is_seen(fleet, pair, pause):
    a, b = pair
    time.sleep(pause)
    a.sync()
    for path, old, new in ((SKILL, "thing", "trick"), (MEMORY, "tea", "rye"), ("config.yaml", "true", "null")):
        before = (a / path).stat()
        a.edit(path, old, new)
        os.utime(a / path, ns=(before.st_atime_ns, before.st_mtime_ns))
        fleet.settle(a, b)
        assert new in b.read(path)


def flip_a_bit(data, chance):
    at = chance.randrange(len(data))
    return data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]


DAMAGE = {
    "deleted": lambda data, chance: None,
    "emptied": lambda data, chance: b"",
    "halved": lambda data, chance: data[: len(data) // 2],
    "noise": lambda data, chance: chance.randbytes(len(data)),
    "one bit": flip_a_bit,
}


def test_damage_to_any_file_of_the_cache_is_healed(fleet, pair, tmp_path_factory):
    a, b = pair
    time.sleep(0.05)
    b.sync()
    diverge(a, b)
    start, chance = tmp_path_factory.mktemp("start"), random.Random(0)
    for folder in (b.root, fleet.bare):
        shutil.copytree(folder, start / folder.name)
    cached = [b / ".replicator/hashes-trees", b / ".replicator/rest", *sorted((b / ".replicator/cache").rglob("*"))]
    cases = list(itertools.product(filter(Path.is_file, cached), DAMAGE))
    for path, damage in cases[::STRIDE]:
        for folder in (b.root, fleet.bare):
            shutil.rmtree(folder)
            shutil.copytree(start / folder.name, folder)
        data = DAMAGE[damage](path.read_bytes(), chance)
        path.unlink()
        if data is not None:
            path.write_bytes(data)
        b.sync()
        assert_merged(b)


@pytest.mark.parametrize("behind", [False, True], ids=["base at the last tip", "base before it"])
def test_a_deleted_cache_keeps_the_base(fleet, pair, behind):
    a, b = pair
    diverge(a, b)
    if behind:
        with with_mode(b / SKILL, 0):
            b.sync(expect=3)
    b.remove(".replicator/cache")
    b.sync()
    assert_merged(b)


@pytest.mark.parametrize("content", [b"", b"[]", b'{"format": 1, "tip": 7}', b'{"format": 1, "units": {"SOUL.md": 7}}'])
def test_a_damaged_base_makes_a_union(fleet, pair, content):
    a, b = pair
    b.memory = ["Uses vim"]
    b.write(".replicator/state.json", content)
    assert_the_rest_syncs(b, a, expect=0)
    assert sorted(a.memory) == sorted(b.memory) == ["Prefers tea", "Uses vim"]


@pytest.mark.parametrize("content", [b"\0\0\0", b'{"format": 1}\n', b'{"format": 1, "generation": 0, "ready": [[1]]'])
def test_a_damaged_journal_is_passed_over(pair, content):
    a, b = pair
    diverge(a, b)
    b.write(".replicator/journal.jsonl", content)
    b.sync()
    assert_merged(b)


@pytest.mark.parametrize("name", ["state.json", "identity.json", "cache/remote.json", "journal.jsonl", "settings.yaml"])
def test_a_newer_local_format_is_refused_and_left_alone(fleet, pair, name):
    a, b = pair
    diverge(a, b)
    newer = json.dumps({"format": 99, "unheard_of": True})
    b.write(f".replicator/{name}", newer)
    before = b.files(), fleet.tip
    for words in (("sync",), ("restore",), ("init", "--rejoin")):
        assert "upgrade hermes-replicator" in b.run(*words, expect=1).err
    assert (b.files(), fleet.tip) == before and b.read(f".replicator/{name}") == newer
