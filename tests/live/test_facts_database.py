"""Exporting and importing memory_store.db, judged by SQLite and by real Hermes."""

import json
import os
import sqlite3
import sys
from contextlib import closing

import pytest

from replicator.live import connections
from replicator.live.facts import export_facts, import_facts
from replicator.strategies.facts.text import Details, Fact, FactStore, read_facts, write_facts
from replicator.strategies.model import Unreadable


def fact(content, category="general", tags="", trust=0.5):
    return Fact(content, Details.of(category, tags, trust))


def export(*held):
    return write_facts(held, FactStore.HERMES)


def sql(db, *statements):
    with closing(sqlite3.connect(db, isolation_level=None)) as connection:
        return [connection.execute(statement).fetchall() for statement in statements][-1]


def on_disk(db):
    return db.read_bytes(), db.stat().st_mtime_ns, sorted(os.listdir(db.parent))


TEA = fact("Ada Lovelace likes tea", tags="drink")


@pytest.fixture
def db(tmp_path):
    return tmp_path / "a home?#%20" / "memory_store.db"


@pytest.fixture
def filled(db):
    assert import_facts(db, None, export(TEA))
    sql(db, "PRAGMA journal_mode = WAL")
    return db


@pytest.fixture
def empty(db):
    db.parent.mkdir()
    db.touch()
    return db


def test_a_home_without_a_database_gets_a_private_one_whole(db):
    assert export_facts(db) is None
    seen = []
    assert import_facts(db, None, export(TEA), commit=lambda: seen.append(db.exists()))
    assert (seen, db.stat().st_mode & 0o777, os.listdir(db.parent)) == ([False], 0o600, [db.name])
    assert export_facts(db) == export(TEA)


def test_a_database_that_appears_meanwhile_is_not_replaced(db):
    assert not import_facts(db, None, export(TEA), commit=lambda: db.write_bytes(b"theirs"))
    assert (db.read_bytes(), os.listdir(db.parent)) == (b"theirs", [db.name])


def test_the_log_of_a_deleted_database_does_not_enter_the_new_one(filled):
    log = filled.with_name(filled.name + "-wal")
    with closing(sqlite3.connect(filled, isolation_level=None)) as hermes:
        hermes.execute("INSERT INTO facts (content) VALUES ('Old')")
        left = log.read_bytes()
    filled.unlink()
    log.write_bytes(left)
    assert import_facts(filled, None, export(fact("New")))
    assert export_facts(filled) == export(fact("New"))


def test_an_export_touches_nothing(filled):
    before = on_disk(filled)
    assert export_facts(filled) == export(TEA)
    assert on_disk(filled) == before


def test_an_export_sees_what_is_committed_to_the_log_and_no_more(filled):
    with closing(sqlite3.connect(filled, isolation_level=None)) as hermes:
        hermes.execute("INSERT INTO facts (content) VALUES ('Committed')")
        hermes.execute("BEGIN IMMEDIATE")
        hermes.execute("DELETE FROM facts")
        before = on_disk(filled)
        assert export_facts(filled) == export(TEA, fact("Committed"))
        assert on_disk(filled) == before


def test_counts_and_times_are_no_change_and_survive_an_import(filled):
    sql(filled, "UPDATE facts SET retrieval_count = 9, helpful_count = 2, updated_at = '2020', tags = ' drink,'")
    assert import_facts(filled, export(TEA), export(fact(TEA.content, tags="drink", trust=0.7)))
    assert sql(filled, "SELECT fact_id, retrieval_count, helpful_count, tags, trust_score FROM facts") == [
        (1, 9, 2, " drink,", 0.7)
    ]


def test_an_import_is_refused_when_the_facts_have_moved_on(filled):
    sql(filled, "INSERT INTO facts (content) VALUES ('Just learned')")
    before = on_disk(filled)
    for stale in (export(TEA), None):
        assert not import_facts(filled, stale, export(), commit=pytest.fail)
    assert on_disk(filled) == before
    filled.unlink()
    assert not import_facts(filled, export(TEA), export(TEA), commit=pytest.fail)


def test_an_import_that_is_interrupted_leaves_nothing(filled):
    def stop():
        raise KeyboardInterrupt

    before = on_disk(filled)
    for db, old in ((filled, export(TEA)), (filled.with_name("new.db"), None)):
        with pytest.raises(KeyboardInterrupt):
            import_facts(db, old, export(fact("New")), commit=stop)
    assert on_disk(filled) == before


def test_a_linked_database_stays_a_link(filled, tmp_path):
    link = tmp_path / "link.db"
    link.symlink_to(filled)
    assert import_facts(link, export_facts(link), export())
    assert (link.is_symlink(), export_facts(filled)) == (True, export())


def test_an_unused_database_differs_from_an_emptied_one(empty):
    assert read_facts(export_facts(empty)).store is FactStore.UNUSED
    for after in (export(TEA), export()):
        assert import_facts(empty, export_facts(empty), after)
        assert export_facts(empty) == after


def test_a_plain_table_takes_content_and_keeps_its_other_columns(empty):
    sql(
        empty,
        "CREATE TABLE memory (id INTEGER PRIMARY KEY, content TEXT COLLATE NOCASE, source TEXT)",
        "INSERT INTO memory (content, source) VALUES ('Keep ', 'chat'), ('keep ', ''), (' keep', ''), (NULL, '')",
    )
    before = export_facts(empty)
    assert before == write_facts([Fact("Keep"), Fact("keep")], FactStore.PLAIN)
    assert import_facts(empty, before, write_facts([Fact("Keep"), Fact("It's new")], FactStore.PLAIN))
    assert sql(empty, "SELECT content, source FROM memory") == [("Keep ", "chat"), (None, ""), ("It's new", None)]


def test_a_plain_table_still_counts_once_hermes_has_added_its_own(filled):
    sql(filled, "CREATE TABLE memory (content)", "INSERT INTO memory VALUES ('Old'), ('Gone')")
    assert export_facts(filled) == export(TEA, Fact("Old"), Fact("Gone"))
    assert import_facts(filled, export_facts(filled), export(TEA, Fact("Old"), fact("New")))
    assert export_facts(filled) == export(TEA, Fact("Old"), fact("New"))


def test_a_plain_table_that_needs_more_than_content_is_named(empty):
    sql(empty, "CREATE TABLE memory (content, topic NOT NULL)")
    with pytest.raises(Unreadable, match=r"memory\.topic.*give that column a default"):
        import_facts(empty, export_facts(empty), export(TEA))


@pytest.mark.parametrize("table", ["notes (content)", "memory (text)", "facts (id, content)"])
def test_any_other_schema_is_unreadable(empty, table):
    sql(empty, f"CREATE TABLE {table}")
    with pytest.raises(Unreadable, match="neither those of Hermes' fact store nor"):
        export_facts(empty)


def test_a_damaged_file_is_unreadable_and_not_empty(filled):
    whole = filled.read_bytes()
    for data, cause in ((b"version https://git-lfs\n" * 9, "not a SQLite database"), (whole[:5000], "damaged")):
        filled.write_bytes(data)
        with pytest.raises(Unreadable, match=cause):
            export_facts(filled)


def test_text_that_is_not_utf8_is_unreadable_and_not_shown(filled):
    sql(filled, "INSERT INTO facts (content) VALUES ('private' || CAST(x'e9' AS TEXT))")
    with pytest.raises(Unreadable, match="not valid UTF-8") as raised:
        export_facts(filled)
    assert "private" not in str(raised.value)


def test_a_locked_database_is_unreadable(filled, monkeypatch):
    monkeypatch.setattr(connections, "BUSY_SECONDS", 0.01)
    with closing(sqlite3.connect(filled, isolation_level=None)) as hermes:
        hermes.execute("BEGIN IMMEDIATE")
        with pytest.raises(Unreadable, match="keeps it locked"):
            import_facts(filled, export(TEA), export())


ODD_TEXTS = [
    "Grace Hopper wrote the first compiler",
    "The \"Blue Door\" café isn't in Saint Malo, it's near 'the harbour'",
    "Bob aka the builder also known as Robert, and Eve AKA mallory",
    "Uses 'k8s' daily",
    "...",
    "笔记 on\ntwo lines",
]
IMPORT = """
import pathlib, sys
from replicator.live.facts import export_facts, import_facts
db = pathlib.Path(sys.argv[1])
assert import_facts(db, export_facts(db), sys.stdin.buffer.read())
"""
JUDGE = """
import json, os, subprocess
from plugins.memory.holographic import holographic as hrr
from plugins.memory.holographic.retrieval import FactRetriever
from plugins.memory.holographic.store import MemoryStore

def derived(store):
    names = "SELECT name FROM entities JOIN fact_entities USING (entity_id) WHERE fact_id = ?"
    rows = store._conn.execute("SELECT fact_id, content, hrr_vector FROM facts").fetchall()
    return {text: (sorted(name for name, in store._conn.execute(names, (key,))), blob) for key, text, blob in rows}

def probed(store, category=None):
    found = FactRetriever(store).probe("Grace Hopper", category=category)
    return {fact["content"]: fact["score"] for fact in found if fact["content"] in task["texts"]}

home, task = os.environ["HERMES_HOME"], json.loads(os.environ["TASK"])
store, native = MemoryStore(), MemoryStore(home + "/native.db")
for each in (store, native):
    each._conn.execute("INSERT INTO entities (name, aliases) VALUES ('Kubernetes', 'kube,K8s')")
    each._conn.commit()
store.add_fact("Alan Turing ran marathons")
subprocess.run(task["import"], input=task["after"].encode(), check=True)
for text in task["texts"]:
    native.add_fact(text)
ours, theirs, retriever = derived(store), derived(native), FactRetriever(store)
store._conn.execute("INSERT INTO facts_fts (facts_fts, rank) VALUES ('integrity-check', 1)")
store._conn.commit()
result = {
    "entities": [[side[text][0] for text in theirs] for side in (ours, theirs)],
    "similarity": min(hrr.similarity(*(hrr.bytes_to_phases(s[text][1]) for s in (ours, theirs))) for text in theirs),
    "search": [[f["content"] for f in retriever.search(word)] for word in ("compiler", "maths", "drink", "marathons")],
    "probe": [probed(native), probed(store), probed(store, "general")],
    "links": store._conn.execute("PRAGMA foreign_key_check").fetchall(),
}
store.record_feedback(store.add_fact("Added by Hermes"), True)
"""


def test_hermes_finds_facts_that_were_imported_while_it_had_the_file_open(any_hermes, filled):
    after = [fact(TEA.content, "user_pref", "maths"), *map(fact, ODD_TEXTS)]
    task = {"import": [sys.executable, "-c", IMPORT, str(filled)], "after": export(*after).decode(), "texts": ODD_TEXTS}
    result = any_hermes.python(filled.parent, JUDGE, TASK=json.dumps(task))
    ours, theirs = result["entities"]
    assert ours == theirs and ["Kubernetes"] in ours
    assert result["similarity"] > 0.9999
    assert result["search"] == [[ODD_TEXTS[0]], [TEA.content], [], []]
    natively_added, *imported = result["probe"]
    assert set(natively_added) == set(ODD_TEXTS)
    assert imported == [pytest.approx(natively_added, abs=1e-3)] * 2
    assert result["links"] == []
    assert export_facts(filled) == export(*after, fact("Added by Hermes", trust=0.55))
    native = filled.with_name("native.db")
    assert export_facts(native) == export(*map(fact, ODD_TEXTS))
    for table in ("facts", "entities", "fact_entities", "facts_fts", "memory_banks"):
        assert sql(filled, f"PRAGMA table_info({table})") == sql(native, f"PRAGMA table_info({table})")


def test_a_rewording_updates_the_row_and_an_unrelated_fact_does_not(filled):
    assert import_facts(filled, export(TEA), export(TEA, fact("The editor is vim")))
    sql(filled, "UPDATE facts SET retrieval_count = 7")
    wanted = export(fact("Ada Byron likes tea a lot", "people", trust=0.7), fact("The cat is Miso"))
    assert import_facts(filled, export_facts(filled), wanted)
    assert export_facts(filled) == wanted
    assert sql(filled, "SELECT fact_id, retrieval_count FROM facts") == [(1, 7), (3, 0)]
    found = [sql(filled, f"SELECT rowid FROM facts_fts('{word}')") for word in ("Byron", "Lovelace")]
    assert found == [[(1,)], []]
    assert sql(filled, "SELECT name FROM entities JOIN fact_entities USING (entity_id) WHERE fact_id = 1") == [
        ("Ada Byron",)
    ]


def test_a_rewording_keeps_the_other_columns_of_a_plain_table(empty):
    sql(empty, "CREATE TABLE memory (content TEXT, source TEXT)", "INSERT INTO memory VALUES ('Likes tea', 'chat')")
    assert import_facts(empty, export_facts(empty), write_facts([Fact("Likes green tea")], FactStore.PLAIN))
    assert sql(empty, "SELECT * FROM memory") == [("Likes green tea", "chat")]
