"""Profiles and fact databases through the commands."""

import sqlite3
from contextlib import closing

import pytest

from support.fleet import Folder
from support.homes import FACTS, facts_of, furnish, make_facts


@pytest.fixture
def pair(fleet):
    return fleet.join("a", "b")


def execute(home, script):
    with closing(sqlite3.connect(home / FACTS)) as connection:
        connection.executescript(script)


def test_a_profile_is_a_home_of_its_own_and_settings_select(fleet, pair):
    a, b, c = *pair, fleet.join("c")
    for name in ("work", "play"):
        furnish(profile := Folder(a / f"profiles/{name}"))
        make_facts(profile, f"About {name}")
    a.memory = ["Of the root"]
    c.set("profiles: [pl*]")
    fleet.settle(a, b, c)
    work = Folder(b / "profiles/work")
    assert b.memory == ["Of the root"] and work.memory == ["Likes tea", "Lives by the sea"]
    assert facts_of(work) == ["About work"] and not work.jobs["news"]["enabled"] and work.has("skills/dev/lint")
    assert c.has("profiles/play/SOUL.md") and not c.has("profiles/work")
    work.memory = ["Likes green tea", "Lives by the sea"]
    fleet.settle(b, c, a)
    assert Folder(a / "profiles/work").memory == work.memory != Folder(a / "profiles/play").memory


def test_a_deleted_profile_waits_for_a_person(fleet, pair):
    a, b = pair
    furnish(Folder(a / "profiles/work"))
    fleet.settle(a, b)
    a.remove("profiles/work")
    assert "profiles/work" in a.run("sync", expect=3).out and not a.has("profiles/work")
    a.sync("--allow-deletes")
    fleet.settle(b, a)
    assert (
        not a.has("profiles/work") and not b.has("profiles/work/skills/dev") and not Folder(b / "profiles/work").memory
    )


def test_facts_merge_and_retrievals_make_no_commit(fleet, pair):
    a, b = pair
    make_facts(a, "Uses vim", "Stale", "Tagged")
    fleet.settle(a, b)
    execute(a, "UPDATE facts SET retrieval_count = 7")
    assert a.sync()["commit"] is None
    execute(a, "UPDATE facts SET content = 'Uses neovim' WHERE content = 'Uses vim'; UPDATE facts SET tags = 'x'")
    execute(b, "DELETE FROM facts WHERE content = 'Stale'; UPDATE facts SET trust_score = 0.9 WHERE content = 'Tagged'")
    execute(a, "UPDATE facts SET tags = '' WHERE content = 'Stale'")
    fleet.settle(a, b)
    assert facts_of(a) == facts_of(b) == ["Tagged", "Uses neovim"] and FACTS not in fleet.paths()
    assert '"Tagged", "category": "general", "tags": ["x"], "trust": 0.9' in fleet.show("memory_store.jsonl")


def test_a_plain_table_syncs_and_another_schema_is_held(fleet, pair):
    a, b, c = *pair, fleet.join("c")
    make_facts(a, "From Hermes")
    execute(b, "CREATE TABLE memory (id INTEGER PRIMARY KEY, content TEXT); INSERT INTO memory VALUES (1, 'Home-made')")
    execute(c, "CREATE TABLE notes (text)")
    fleet.settle(a, b)
    assert facts_of(a) == facts_of(b, table="memory") == ["From Hermes", "Home-made"]
    before = c.files()
    assert "held: memory_store.db" in c.run("sync", expect=3).out and c.files() == before


def test_the_database_is_found_where_the_config_puts_it(fleet, pair):
    a, b = pair
    a.write("config.yaml", "plugins:\n  hermes-memory-store:\n    db_path: $HERMES_HOME/data/facts.db\n")
    make_facts(a, "Kept elsewhere", path="data/facts.db")
    fleet.settle(a, b)
    moved = "plugins" in (b.config if b.has("config.yaml") else {})
    assert facts_of(b, "data/facts.db" if moved else FACTS) == ["Kept elsewhere"]
    assert facts_of(a, "data/facts.db") == ["Kept elsewhere"]
