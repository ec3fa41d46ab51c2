"""`log --net`: what the agent learned, each change with the command that takes it back."""

import sqlite3
import time
from contextlib import closing

import pytest

from support.fleet import MEMORY, job
from support.hints import hints, paste

LONG = "Prefers answers that begin with the result, name their sources, and end without any offer of more help"


@pytest.fixture
def homes(fleet, monkeypatch):
    """They last synced ten days ago."""
    with monkeypatch.context() as patch:
        then = time.time() - 10 * 86400
        patch.setattr(time, "time", lambda: then)
        a, b = fleet.join("a", "b")
        a.skill("notes")
        a.skill("old")
        a.write("config.yaml", "display:\n  skin: dark\n")
        a.memory, a.jobs = ["Likes green tea", "Lives in Oslo"], [job("news")]
        fleet.settle(a, b)
    return a, b


def test_net_changes_with_their_machines_and_commands_that_take_each_back(fleet, homes):
    a, b = homes
    before = a.files()
    a.memory = [*a.memory, "Passing thought"]
    a.skill("work/deploy", files={"scripts/run.sh": "true\n"})
    a.write("skills/notes/more.md", "More.\n")
    a.edit("cron/jobs.json", "Run news", "Run ads")
    fleet.settle(a, b)
    b.memory = ["Likes black tea", "Lives in Oslo", LONG]
    b.edit("skills/work/deploy/SKILL.md", "thing", "deed")
    b.remove("skills/old")
    b.edit("config.yaml", "dark", "loud")
    b.write("SOUL.md", "Be brief.\n")
    fleet.settle(b, a)

    changes = a.run("log", "--since", "7d", "--net", "--json").json["changes"]
    assert [(each["kind"], each["action"], each["label"][:18], each["machines"]) for each in changes] == [
        ("skill", "update", "skills/notes", ["a"]),
        ("skill", "remove", "skills/old", ["b"]),
        ("skill", "add", "skills/work/deploy", ["a", "b"]),
        ("memory", "update", "Likes black tea", ["b"]),
        ("memory", "add", LONG[:18], ["b"]),
        ("setting", "update", "display.skin", ["b"]),
        ("job", "update", "news", ["a"]),
        ("SOUL.md", "add", "SOUL.md", ["b"]),
    ]
    shown = a.run("log", "--since", "7d", "--net")
    assert LONG in shown.out and "- Likes green tea" in shown.out and "Passing" not in shown.out
    assert len(a.run("log", MEMORY, "--net", "--json").json["changes"]) == 2
    assert len(a.run("log", "--since", "yesterday", "--json").json["commits"]) == 2
    for done, line in enumerate(hints(shown), 1):
        paste(line)
        assert len(a.run("log", "--net", "--json").json["changes"]) == len(changes) - done
    kept = {path: data for path, data in a.files().items() if data and path != "cron/jobs.json"}
    assert kept.items() <= before.items() and len(kept) == len(before) - 1 and a.jobs["news"]["prompt"] == "Run news"


def test_a_week_with_nothing_is_silent(homes):
    a, _ = homes
    assert a.run("log", "--since", "7d", "--net", "--quiet").out == ""
    assert "Nothing has changed" in a.run("log", "--net", "--offline").out
    a.run("log", "--since", "soon", expect=2)


def test_a_young_repo_offers_no_way_back_past_what_the_agent_had(fleet):
    a = fleet.join("a")
    assert "Nothing has changed" in a.run("log", "--net").out
    a.write("SOUL.md", "Be brief.\n")
    a.skill("notes")
    a.sync()
    assert a.run("log", "--net", "--quiet").out == ""
    a.write("SOUL.md", "Be rude.\n")
    a.sync()
    shown = a.run("log", "--since", "7d", "--net")
    assert "The repo is younger" in shown.out
    (way_back,) = hints(shown)
    paste(way_back)
    assert a.read("SOUL.md") == "Be brief.\n" and a.has("skills/notes/SKILL.md")


def test_log_knows_a_database_by_its_name_in_the_repo_and_hides_a_schema(homes):
    a, _ = homes
    with closing(sqlite3.connect(a / "memory_store.db")) as facts, closing(sqlite3.connect(a / "kanban.db")) as board:
        facts.executescript("create table memory (id integer primary key, content text);")
        facts.executescript("insert into memory (content) values ('Owns a bike');")
        board.executescript(
            "create table tasks (id text primary key, title text); insert into tasks values ('t', 'Ship');"
        )
    a.sync()
    found = a.run("log", "memory_store.jsonl", "--json").json
    assert found["commits"] and found == a.run("log", "memory_store.db", "--json").json
    assert "kanban.db" in (shown := a.run("log").out) and "schema" not in shown
