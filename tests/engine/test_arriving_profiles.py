"""A profile that a run delivers or brings back is one that Hermes accepts."""

import pytest

NOTES, CONFIG, TOMBSTONE = "profiles/work/memories/MEMORY.md", "profiles/work/config.yaml", "profiles/.deleted/work"


@pytest.fixture
def pair(fleet):
    a, b = fleet.join("a", "b")
    a.write(NOTES, "Standup is at nine.")
    a.sync()
    return a, b


def test_one_with_memories_alone_gets_a_config_that_never_syncs(fleet, pair, hermes):
    a, b = pair
    b.write(TOMBSTONE, "deleted\n")
    b.sync("--dry-run")
    assert b.has(TOMBSTONE) and not b.has(CONFIG)
    fleet.settle(b, a)
    assert b.has(CONFIG) and not a.has(CONFIG) and not any(path.endswith(CONFIG) for path in fleet.paths())
    assert "work" in hermes.cli(b.root, "profile", "list") and not b.has(TOMBSTONE)
    hermes.cli(b.root, "-p", "work", "cron", "list")
    a.write(CONFIG, "display: {skin: slate}\n")
    fleet.settle(a, b)
    assert "slate" in b.read(CONFIG)


def test_one_with_a_soul_needs_no_config(pair):
    a, b = pair
    a.write("profiles/work/SOUL.md", "Be brisk.\n")
    a.sync()
    b.sync()
    assert b.has(NOTES) and not b.has(CONFIG)


def test_an_undo_takes_that_config_along(pair):
    _, b = pair
    b.sync()
    b.run("undo")
    assert not b.has(CONFIG)


@pytest.mark.parametrize("way_back", [("resolve", "profiles/work", "--keep"), ("restore",)])
@pytest.mark.parametrize("remade", [False, True])
def test_a_deleted_one_keeps_its_tombstone_until_it_is_brought_back(pair, way_back, remade):
    a, _ = pair
    a.remove("profiles/work")
    a.write(TOMBSTONE, "deleted\n")
    if remade:
        (a / "profiles/work/cron").mkdir(parents=True)
    a.sync(expect=3)
    assert a.has(TOMBSTONE)
    a.run(*way_back)
    assert a.has(NOTES) and a.has(CONFIG) and not a.has(TOMBSTONE)
    a.sync()
