"""What a session does as it ends: merge packs, and tell of damage that this finds."""

import pytest

from replicator.git import upkeep


@pytest.fixture
def due(fleet, monkeypatch):
    """A home whose next run, and its remote, have enough packs to merge."""
    a = fleet.join("a")
    for number in range(4):
        a.write(f"scripts/{number}.sh", f"echo {number} " * 200)
        a.sync()
    a.write("scripts/last.sh", "echo\n")
    monkeypatch.setattr(upkeep, "MOST_PACKS", 3)
    return a


def damage_packs(repo):
    """The last bytes of the last object in each pack of a few objects: a blob that no later run reads."""
    packs = sorted((repo / "objects/pack").glob("*.pack"), key=lambda pack: pack.stat().st_mtime_ns)
    data = bytearray(packs[1].read_bytes())
    data[-26:-20] = b"broken"
    packs[1].chmod(0o600)
    packs[1].write_bytes(data)
    return set(packs)


def test_damage_that_a_merge_finds_in_the_remote_is_an_error_and_deletes_nothing(fleet, due):
    packs = damage_packs(fleet.bare)
    assert due.sync(expect=1)["error"]["kind"] == "damaged-remote"
    assert packs < set((fleet.bare / "objects/pack").glob("*.pack")) and "scripts/last.sh" in fleet.paths()
    assert due.run("status", "--json", expect=3).json["failing_since"]


def test_damage_that_a_merge_finds_in_the_cache_is_healed(due):
    damage_packs(due / ".replicator/cache")
    due.sync()
    assert due.sync()["account"] == "" and "every object is sound" in due.run("doctor").out
