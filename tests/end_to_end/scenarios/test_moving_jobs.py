"""What goes with a job to another machine, and what a person is told when something does not."""

import json
import shutil
import sqlite3
import time
from contextlib import closing, suppress

import pytest

from replicator.home import Home
from replicator.unattended.tick import tick
from support.clocks import DAY, HOUR, Time
from support.fleet import JOBS, job
from support.interrupting import Killed, watching

NOTEPAD = "cron/notepad.db"
SAVED = "instances/a/cron/notepad.jsonl"


@pytest.fixture
def world():
    return Time()


@pytest.fixture
def homes(fleet, world):
    a, b = world.join(fleet, "a", "b")
    a.jobs = [job("news"), job("other")]
    fleet.settle(a, b)
    return a, b


def note(home, id, cursor):
    with closing(sqlite3.connect(home / NOTEPAD)) as notes, notes:
        notes.execute(
            "CREATE TABLE IF NOT EXISTS cron_notepad (job_id, key, value, updated_at, PRIMARY KEY (job_id, key))"
        )
        notes.execute("INSERT OR REPLACE INTO cron_notepad VALUES (?, 'cursor', ?, '2026-03-01')", (id, cursor))


def cursors(home):
    with closing(sqlite3.connect(home / NOTEPAD)) as notes:
        return dict(notes.execute("SELECT job_id, value FROM cron_notepad"))


def test_the_notepad_goes_with_its_job_and_comes_back_newer(fleet, homes):
    a, b = homes
    note(a, "news", "1"), note(a, "other", "7")
    a.run("jobs", "move", "news", "--to", "b")
    b.sync()
    assert b.fires("news") and cursors(b) == {"news": "1"}
    note(b, "news", "2")
    a.run("jobs", "move", "news")
    fleet.settle(b, a)
    assert a.fires("news") and cursors(a) == {"news": "2", "other": "7"}


def test_the_notepad_goes_to_a_standby_and_back(fleet, world, homes):
    a, b = homes
    note(a, "news", "1")
    a.run("jobs", "standby", "news", "--on", "b")
    world.ticks(2, b, every=2 * HOUR)
    assert b.fires("news") and cursors(b) == {"news": "1"}
    note(b, "news", "2")
    fleet.settle(a, b)
    assert a.fires("news") and cursors(a) == {"news": "2"}


def test_a_cursor_makes_one_commit_a_day(fleet, world, homes):
    a, _ = homes
    tips = {fleet.tip}
    for hour in range(30):
        note(a, "news", f"cursor {hour}")
        assert not world.ticks(1, a, every=HOUR)
        tips.add(fleet.tip)
    assert len(tips) == 3 and "cursor 23" in fleet.show(SAVED)


@pytest.fixture
def waiting(fleet, world, homes):
    """A cursor that waits for the next day, after so many ticks that they only repeat the last."""
    a, _ = homes
    note(a, "news", "first")
    a.tick()
    note(a, "news", "second")
    with a.clock.in_use():
        assert any(time.sleep(0.05) or tick(Home(a.root), time.time()).report.replayed for _ in range(20))
    assert "first" in fleet.show(SAVED)
    return homes


@pytest.mark.parametrize("cause", ["the next day", "another commit", "sync", "pre-deploy", "a standby"])
def test_what_saves_a_waiting_cursor(fleet, world, waiting, cause):
    a, b = waiting
    if cause == "the next day":
        world.passes(DAY)
    elif cause == "another commit":
        a.skill("cook")
    elif cause == "a standby":
        b.run("jobs", "standby", "news", "--on", "b")
    a.run(*{"sync": ["sync"], "pre-deploy": ["pre-deploy", "--allow-local"]}.get(cause, ["tick"]))
    assert "second" in fleet.show(SAVED)


def test_verify_names_a_waiting_cursor_and_its_loss_is_held_at_once(fleet, waiting):
    a, _ = waiting
    assert [(lost["path"], lost["unit"]) for lost in a.run("verify", "--json", expect=3).json["lost"]] == [
        (NOTEPAD, "news")
    ]
    a.remove(NOTEPAD)
    assert "gone" in a.tick()


def test_a_waiting_cursor_moves_with_its_job_and_a_late_one_does_not_keep_the_newer_out(fleet, world, waiting):
    a, b = waiting
    b.run("jobs", "move", "news")
    world.ticks(1, a, b)
    assert b.fires("news") and cursors(b) == {"news": "second"}
    note(a, "news", "of a run that was still going on"), note(b, "news", "third")
    world.ticks(1, a, b)
    b.run("jobs", "move", "news", "--to", "a")
    world.ticks(1, b, a)
    assert a.fires("news") and cursors(a) == {"news": "third"}


def test_a_standby_takes_over_with_the_cursor_of_the_last_tick(fleet, world, waiting):
    a, b = waiting
    a.run("jobs", "standby", "news", "--on", "b")
    note(a, "news", "third")
    a.tick()
    world.ticks(2, b, every=2 * HOUR)
    assert b.fires("news") and cursors(b) == {"news": "third"}


def test_an_earlier_owners_notepad_never_replaces_a_newer_one(fleet, homes):
    a, b = homes
    note(a, "news", "1")
    a.run("jobs", "move", "news", "--to", "b")
    b.sync()
    note(b, "news", "2")
    b.remove(JOBS)
    b.sync()
    assert b.fires("news") and cursors(b) == {"news": "2"}


@pytest.mark.parametrize("last", ["notepad.db", "jobs.json"])
def test_a_crash_leaves_no_job_with_an_old_notepad(fleet, homes, last):
    a, b = homes
    note(a, "news", "1")
    a.run("jobs", "move", "news", "--to", "b")

    def die(_, *paths):
        if str(paths[-1]).endswith(f"cron/{last}"):
            raise Killed

    with suppress(Killed), watching(die, ["link", "replace"]):
        b.sync()
    assert not b.fires("news")
    b.sync()
    assert b.fires("news") and cursors(b) == {"news": "1"}


@pytest.fixture
def needy(fleet, homes):
    """A job whose needs all exist on its owner, and do not sync."""
    a, b = homes
    a.write("work/notes.md", "Here\n")
    a.write("scripts/news.sh", "echo\n")
    a.set("exclude: [scripts/news.sh]")
    a.change_job("news", skills=["pdf-kit"], script="news.sh", workdir=str(a / "work"))
    fleet.settle(a, b)
    return a, b


@pytest.mark.parametrize("words", [("move", "news", "--to", "b"), ("standby", "news", "--on", "b")])
@pytest.mark.parametrize("where", [0, 1])
def test_what_a_job_lacks_where_it_is_going_is_named(needy, words, where):
    a, b = needy
    warnings = needy[where].run("jobs", *words, "--json").json["warnings"]
    assert [warning.split()[3] for warning in warnings] == ["skill", "script", "workdir"]
    a.sync()
    assert f"lacks the skill pdf-kit and the script news.sh and the workdir {b / 'work'}" in b.tick()
    assert b.tick() == ""


def test_a_job_whose_needs_sync_gets_no_warning(homes):
    a, b = homes
    a.skill("tools/pdf-kit")
    a.write("scripts/news.sh", "echo\n")
    a.change_job("news", skills=["pdf-kit"], script="news.sh", workdir=str(a / "scripts"))
    assert a.run("jobs", "move", "news", "--to", "b", "--json").json["warnings"] == []
    a.sync()
    assert "lacks" not in b.tick() and b.fires("news")


def test_a_move_from_a_dead_owner_says_so_and_the_way_on_works(fleet, world, homes):
    a, b = homes
    world.passes(30 * DAY)
    told = b.run("jobs", "move", "news", "--quiet", expect=3).out
    assert "a has been silent for 30 days" in told and "jobs retire a --to b" in told
    b.run("jobs", "retire", "a", "--to", "b")
    assert b.fires("news")
    assert "init --rejoin" in a.run("sync", expect=3).out and "init --rejoin" in a.run("doctor", expect=3).out
    a.run("init", "--rejoin")
    a.sync()
    assert not a.fires("news") and not b.run("status", "--json").json["instances"][0]["retired"]


def test_a_move_to_a_dead_machine_is_warned_of(world, homes):
    world.passes(DAY)
    assert "warning: b has been silent for 1 day" in homes[0].run("jobs", "move", "news", "--to", "b").out


@pytest.mark.parametrize("named_by", ["link", "real path"])
def test_both_paths_of_a_linked_home_are_rewritten(fleet, user, named_by):
    a, b = fleet.join("a", "b")
    real, link = a.root, user / ".hermes"
    link.symlink_to(real)
    a.root = link if named_by == "link" else real
    a.jobs = [job("news", workdir=f"{real}/scripts", prompt=f"Read {link}/notes.md, not {real}-old")]
    a.write("config.yaml", f"agent:\n  system_prompt: See {real}/a and {link}/b\n")
    before = a.files()
    fleet.settle(a, b)
    assert b.jobs["news"]["workdir"] == f"{b.root}/scripts"
    assert b.jobs["news"]["prompt"] == f"Read {b.root}/notes.md, not {real}-old"
    assert b.config["agent"]["system_prompt"] == f"See {b.root}/a and {b.root}/b" and a.files() == before


def test_a_copy_that_is_only_behind_needs_nobody_until_it_is_enabled(fleet, homes):
    a, b = homes
    a.change_job("news", prompt="Shorter")
    a.sync()
    tip, copy = fleet.tip, b.read(JOBS)
    assert b.run("sync").out == "Up to date.\n" and "resolve" not in b.run("status").out
    assert (fleet.tip, b.read(JOBS)) == (tip, copy) and "off, older version" in b.run("jobs").out
    b.change_job("news", enabled=True)
    told = b.tick()
    assert "fires here as an older version" in told and "resolve 'cron/jobs.json#news' --take remote" in told
    assert b.tick() == ""
    b.run("resolve", "cron/jobs.json#news", "--take", "remote")
    assert b.jobs["news"]["prompt"] == json.loads(fleet.show(JOBS))["jobs"][0]["prompt"] == "Shorter"


def test_a_copy_that_is_behind_can_still_be_brought_up_to_date(fleet, homes):
    a, b = homes
    a.change_job("news", prompt="Shorter")
    fleet.settle(a, b)
    b.run("resolve", "cron/jobs.json#news", "--take", "remote")
    assert b.jobs["news"]["prompt"] == "Shorter" and not b.fires("news")


@pytest.mark.parametrize("enabling", [("move", "news", "--to", "b"), ("everywhere", "news")])
def test_a_job_that_an_undo_switched_off_stays_off_in_a_rebuilt_home(fleet, homes, enabling):
    a, b = homes
    a.run("jobs", *enabling)
    a.sync()
    b.sync()
    assert b.jobs["news"]["enabled"]
    b.run("undo")
    b.sync()
    shutil.rmtree(b.root)
    b.run("restore", fleet.url, "--name", "b")
    b.sync()
    assert not b.jobs["news"]["enabled"]
