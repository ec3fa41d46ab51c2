"""An own database is saved as text in its instance's folder, and comes back there alone."""

import sqlite3
import zipfile
from contextlib import closing

import pytest

from replicator.engine.observe import look_now
from replicator.engine.run import Run
from replicator.engine.session import Session
from replicator.home import Home
from replicator.plan.request import Request
from replicator.strategies.model import Choice
from support.notepads import NOTEPAD, notes, set_note, sql
from support.tokens import fake_token

SAVED = "instances/a/cron/notepad.jsonl"


@pytest.fixture
def a(fleet):
    a = fleet.join("a")
    set_note(a, "digest", "cursor", "41")
    set_note(a, "inbox", "seen", f'Zoë\'s \u2028 "list"\r\nin {a.root}/lists')
    assert [change["label"] for change in a.sync()["out"]] == ["digest", "inbox"]
    return a


def rebuilt(fleet, home):
    home.remove(".")
    home.run("restore", fleet.url, "--name", home.name)
    return home


def test_it_comes_back_under_the_same_name_and_reaches_no_other_home(fleet, a):
    before, b = notes(a), fleet.join("b")
    fleet.settle(a, b)
    assert not b.has(NOTEPAD)
    assert str(a.root) not in fleet.show(SAVED)
    assert notes(rebuilt(fleet, a)) == before
    assert a.sync()["out"] == []


def test_rows_that_are_still_in_the_log_are_saved_and_the_files_are_not_touched(fleet, a):
    with closing(sqlite3.connect(a / NOTEPAD, isolation_level=None)) as hermes:
        hermes.execute("UPDATE cron_notepad SET value = 'committed' WHERE job_id = 'digest'")
        hermes.execute("BEGIN IMMEDIATE")
        hermes.execute("UPDATE cron_notepad SET value = 'undecided'")
        before = (a / NOTEPAD).stat()
        a.sync()
        assert (a / NOTEPAD).stat().st_mtime_ns == before.st_mtime_ns
    assert "committed" in fleet.show(SAVED) and "undecided" not in fleet.show(SAVED)


def test_an_empty_one_is_nothing_to_save(fleet):
    a = fleet.join("a")
    sql(a, "SELECT 1")
    a.sync()
    assert SAVED not in fleet.paths()


def test_a_removed_unit_stays_removed(fleet, a):
    sql(a, "DELETE FROM cron_notepad WHERE job_id = 'inbox'")
    a.sync()
    assert notes(rebuilt(fleet, a)) == {("digest", "cursor"): "41"}


def test_a_lost_file_is_held_even_once_hermes_has_made_it_anew(fleet, a):
    before = notes(a)
    a.remove(NOTEPAD)
    assert [note["path"] for note in a.sync(expect=3)["held"]] == [NOTEPAD]
    set_note(a, "new", "cursor", "1")
    a.sync(expect=3)
    a.run("resolve", NOTEPAD, "--keep")
    a.sync()
    assert notes(rebuilt(fleet, a)) == before | {("new", "cursor"): "1"}


def test_a_file_that_is_given_up_leaves_the_repo(fleet, a):
    a.remove(NOTEPAD)
    a.sync("--allow-deletes")
    a.sync()
    assert SAVED not in fleet.paths() and not a.has(NOTEPAD)


def test_emptied_tables_are_held_and_can_be_put_back(fleet, a):
    set_note(a, "third", "cursor", "3")
    a.sync()
    before = notes(a)
    sql(a, "DELETE FROM cron_notepad")
    assert "3 of 3 job notepads" in a.sync(expect=3)["held"][0]["reason"]
    a.run("resolve", NOTEPAD, "--keep")
    assert notes(a) == before
    a.sync()


def test_a_secret_holds_its_unit_alone(fleet, a):
    set_note(a, "digest", "login", f"first line\n{fake_token()}")
    set_note(a, "inbox", "seen", "later")
    assert [note["unit"] for note in a.sync(expect=3)["held"]] == ["digest"]
    assert fake_token().encode() not in fleet.everything()
    assert notes(rebuilt(fleet, a)) == {("digest", "cursor"): "41", ("inbox", "seen"): "later"}


def test_a_restore_keeps_what_only_the_home_has_and_can_be_undone(fleet, a):
    saved = notes(a)
    set_note(a, "digest", "cursor", "42")
    set_note(a, "new", "cursor", "1")
    unsent = notes(a)
    a.run("restore", "--only", NOTEPAD)
    assert notes(a) == saved | {("new", "cursor"): "1"}
    a.run("undo")
    assert notes(a) == unsent


def test_an_earlier_version_comes_back_from_history(fleet, a):
    earlier = fleet.tip
    set_note(a, "digest", "cursor", "42")
    a.sync()
    a.run("restore", "--only", NOTEPAD, "--at", earlier)
    a.sync()
    assert notes(rebuilt(fleet, a))["digest", "cursor"] == "41"


def test_a_column_that_an_older_hermes_lacks_is_not_lost(fleet, a):
    sql(a, "ALTER TABLE cron_notepad ADD COLUMN kind TEXT NOT NULL DEFAULT 'plain'")
    sql(a, "UPDATE cron_notepad SET kind = 'odd' WHERE job_id = 'digest'")
    a.sync()
    a.remove(".")
    sql(a, "SELECT 1")
    a.run("restore", fleet.url, "--name", "a")
    assert sql(a, "SELECT job_id, kind FROM cron_notepad ORDER BY 1") == [("digest", "odd"), ("inbox", "plain")]


def test_one_jobs_rows_pass_from_an_instances_saved_copy_into_another_home(fleet, a):
    b, key = fleet.join("b"), (NOTEPAD, "digest")
    with Session(Home(b.root)) as session:
        value = look_now(session).versions.of("a", key)
        Run(session, Request(choices={key: Choice(value, share=False)})).complete()
    assert notes(b) == {("digest", "cursor"): "41"}
    assert "cursor" in fleet.show("instances/b/cron/notepad.jsonl")


def test_an_export_has_it_as_a_database(fleet, a, tmp_path):
    a.run("export", tmp_path / "agent.zip")
    unpacked = fleet.home("unpacked")
    with zipfile.ZipFile(tmp_path / "agent.zip") as archive:
        archive.extractall(unpacked.root)
    assert notes(unpacked) == notes(a)


@pytest.mark.parametrize("content", [b"not a database at all, but long enough to have a header", b"\0" * 4096])
def test_a_damaged_file_is_held_and_its_saved_copy_stays(fleet, a, content):
    saved = fleet.show(SAVED)
    a.write(NOTEPAD, content)
    assert "not a SQLite database" in a.sync(expect=3)["held"][0]["reason"]
    assert fleet.show(SAVED) == saved


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('{"format": 1}', '{"format": 2}', "upgrade hermes-replicator"),
        ('"value": "41"', '"value": ["41"]', "line 3 is not an id with rows"),
        ("CREATE TABLE cron_notepad", "CREATE VIEW cron_notepad", "does not say how to make its table"),
    ],
)
def test_a_bad_saved_copy_makes_no_database(fleet, a, old, new, said):
    fleet.commit_by_hand(lambda clone: clone.edit(SAVED, old, new))
    a.remove(".")
    assert said in a.run("restore", fleet.url, "--name", "a", "--json", expect=3).json["held"][0]["reason"]
    assert not a.has(NOTEPAD)
