"""watch ticks for each write and at its interval, and outlives whatever happens around it."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from itertools import islice
from types import SimpleNamespace

import pytest

from replicator.home import Home, run_lock
from replicator.live import lookout
from replicator.live.lookout import Lookout, Seen
from replicator.operations import idle
from replicator.unattended import watch
from replicator.unattended.watch import Pace, Watch
from support.fleet import MEMORY, git, job

HOUR = 3600
LOOK = Lookout.look
QUICK = Pace(look=0.02, quiet=0.03, quiet_after_removal=0.03)


class Watching:
    """A watch that runs only while it is asked for its next turn. No poll comes unless the test moves the clock."""

    def __init__(self, machine, monkeypatch, pace):
        self.ahead, self.sleeps, self.before_each_look = 0, 0, []
        clock = SimpleNamespace(time=lambda: time.time() + self.ahead, monotonic=time.monotonic, sleep=self._sleep)
        monkeypatch.setattr(watch, "time", clock)
        monkeypatch.setattr(Lookout, "look", lambda watcher: self._look(watcher))
        self.turns = Watch(Home(machine.root), HOUR, pace=pace).turns()
        self.turn()

    def _sleep(self, seconds):
        self.sleeps += 1
        assert self.sleeps < 1000, "no tick came"
        time.sleep(seconds)

    def _look(self, watcher):
        """The event of a scripted write is waited for, however busy the machine is."""
        if not self.before_each_look:
            return LOOK(watcher)
        self.before_each_look.pop(0)()
        while not (seen := LOOK(watcher)).written:
            self._sleep(0.01)
        return seen

    def turn(self):
        return next(self.turns)

    def poll(self):
        """As after a suspend, only the wall clock has moved."""
        self.ahead += HOUR
        return self.turn()

    def until_idle(self):
        assert any(self.poll().outcome.report.replayed for _ in range(20))


@pytest.fixture
def a(fleet):
    a = fleet.join("a")
    a.skill("one")
    return a


@pytest.fixture
def watching(a, monkeypatch):
    started = []

    def start(pace=None):
        started.append(Watching(a, monkeypatch, pace or QUICK._replace(full_check=1000 * HOUR)))
        return started[-1]

    yield start
    for each in started:
        each.turns.close()


def test_a_write_is_sent_without_waiting_for_the_interval(fleet, a, watching):
    w = watching()
    for path in ("skills/one/notes.md", MEMORY, "SOUL.md", "scripts/a/b.sh", "scripts/a/c.sh", "profiles/x/SOUL.md"):
        a.write(path, f"Learned in {path}.\n")
        while path not in fleet.paths():
            w.turn()
    a.remove("scripts/a/c.sh")
    while "scripts/a/c.sh" in fleet.paths():
        w.turn()
    with run_lock(Home(a.root)):
        pass  # It holds no lock between ticks.


def test_a_lease_is_kept_and_taken_over_whatever_the_interval(fleet, a):
    b = fleet.join("b")
    a.jobs = [job("news")]
    fleet.settle(a, b)
    a.run("jobs", "standby", "news", "--on", "b", "--after", "3s")
    with closing(Watch(Home(a.root), HOUR, pace=QUICK).turns()) as turns:
        first = next(turns).at
        assert any(turn.at - first > 3 for turn in islice(turns, 100))
    b.sync()
    assert not b.jobs["news"]["enabled"]
    with closing(Watch(Home(b.root), HOUR, pace=QUICK).turns()) as turns:
        assert any(b.jobs["news"]["enabled"] for _ in islice(turns, 100))


def test_a_burst_is_one_commit_and_a_slow_wipe_meets_the_guard_whole(fleet, a, watching):
    w, before = watching(QUICK._replace(longest_burst=HOUR)), fleet.tip
    w.before_each_look = [lambda n=n: a.skill(f"s{n}") for n in range(12)]
    w.turn()
    assert git(fleet.bare, "rev-list", "--count", f"{before}..main") == "1\n" and "skills/s11/SKILL.md" in fleet.paths()

    w = watching(QUICK._replace(longest_burst=0))
    w.before_each_look = [lambda n=n: a.remove(f"skills/s{n}/SKILL.md") for n in range(12)]
    assert w.turn().outcome.report.needs_person and "skills/s0/SKILL.md" in fleet.paths()


def test_a_poll_brings_news_and_looks_at_no_tree_while_nothing_happens(fleet, a, watching, monkeypatch):
    w, b = watching(), fleet.join("b")
    b.skill("two")
    b.sync()
    w.poll()
    assert a.has("skills/two")
    w.until_idle()
    looked_at, stamps_of = [], idle._stamps_of
    monkeypatch.setattr(idle, "_stamps_of", lambda paths: looked_at.extend(paths) or stamps_of(paths))
    assert w.poll().outcome.report.replayed
    assert looked_at and not [path for path in looked_at if "/skills/" in path]


def test_a_write_that_raises_no_event_is_found_by_the_full_check(fleet, a, watching, tmp_path):
    os.link(a / "skills/one/SKILL.md", tmp_path / "elsewhere")
    w = watching(QUICK._replace(full_check=100 * HOUR))
    w.until_idle()
    with open(tmp_path / "elsewhere", "a") as file:
        file.write("Unseen.\n")
    w.ahead += 100 * HOUR
    w.turn()
    assert "Unseen." in fleet.show("skills/one/SKILL.md")


def statted(monkeypatch):
    paths, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda path, **more: paths.append(str(path)) or stat(path, **more))
    return paths


def test_an_edit_costs_no_look_at_the_other_skills(fleet, a, watching, monkeypatch):
    a.skill("two")
    w = watching()
    w.until_idle()
    looked_at = statted(monkeypatch)
    w.before_each_look = [lambda: a.edit("skills/one/SKILL.md", "thing", "other thing")]
    w.turn()
    w.until_idle()
    assert "other thing" in fleet.show("skills/one/SKILL.md")
    assert str(a / "skills/one/SKILL.md") in looked_at and str(a / "skills/two/SKILL.md") not in looked_at


@contextmanager
def unreported(monkeypatch):
    """As for a write from another host, or while the system's queue is full."""
    with monkeypatch.context() as patch:
        patch.setattr(Lookout, "_look_in_trees", lambda _: Seen())
        yield


def test_a_file_whose_arrival_was_not_reported_is_not_taken_for_deleted(fleet, a, watching, monkeypatch):
    w, b = watching(), fleet.join("b")
    w.until_idle()
    b.sync()
    b.write("skills/one/new/notes.md", "From b.\n")
    b.sync()
    survey = (a / ".replicator/hashes-trees").read_bytes()
    with unreported(monkeypatch):
        a.sync()
        (a / ".replicator/hashes-trees").write_bytes(survey)
        assert not w.poll().outcome.report.changes
    assert a.has("skills/one/new/notes.md") and "skills/one/new/notes.md" in fleet.paths()


def test_an_edit_that_was_not_reported_is_merged_and_not_replaced(fleet, a, watching, monkeypatch):
    a.write("skills/one/notes.md", "one\n\nmiddle\n\nlast\n")
    w, b = watching(), fleet.join("b")
    b.sync()
    w.until_idle()
    b.edit("skills/one/notes.md", "last", "last of b")
    b.sync()
    with unreported(monkeypatch):
        a.edit("skills/one/notes.md", "one", "one of a")
        w.poll()
    assert fleet.show("skills/one/notes.md") == a.read("skills/one/notes.md") == "one of a\n\nmiddle\n\nlast of b\n"


def test_what_does_not_sync_wakes_nothing(a):
    a.write("skills/one/node_modules/x.js", "")
    a.memory = ["Tea"]
    with closing(sqlite3.connect(a / "memory_store.db")) as facts:
        facts.execute("PRAGMA journal_mode=WAL")
    with closing(Lookout(Home(a.root))) as watcher:
        watcher.start()
        noise = ("state.db", "state.db-wal", "logs/agent.log", "skills/.usage.json.lock", "skills/one/run.log")
        for path in (*noise, "skills/one/node_modules/x.js", f"{MEMORY}.lock", "memory_store.db-wal"):
            a.write(path, "" if path.startswith("memory_store") else "noise")
        time.sleep(0.1)
        assert watcher.look() == Seen() and not watcher.failure
        a.write("memory_store.db-wal", "a row")
        assert watcher.look().written
        a.write("skills/.usage.json", '{"one": {"pinned": true}}')
        time.sleep(0.1)
        assert watcher.look().written


def test_a_name_that_is_not_utf_8_does_not_end_it(fleet, a, watching):
    w = watching()
    a.write(os.fsdecode(b"skills/one/caf\xe9.md"), "x")
    w.turn()
    a.write("skills/one/later.md", "x")
    while "later.md" not in git(fleet.bare, "ls-tree", "-r", "main"):
        w.turn()


def test_it_waits_out_a_deploy_another_run_and_a_lost_remote(fleet, a, watching):
    w = watching()
    a.run("pre-deploy")
    a.write("SOUL.md", "Half deployed.\n")
    assert w.turn().outcome.skipped == "paused" and "SOUL.md" not in fleet.paths()
    a.run("pre-deploy", "--cancel")
    with run_lock(Home(a.root)):
        assert w.turn().outcome.skipped == "busy"
    fleet.bare.rename(fleet.folder / "away")
    assert w.turn().outcome.failures
    (fleet.folder / "away").rename(fleet.bare)
    assert not w.poll().outcome.failures and "SOUL.md" in fleet.paths()


def test_a_replaced_home_is_left_alone_until_it_is_restored_and_then_watched(fleet, a, watching):
    w = watching()
    shutil.rmtree(a.root)
    assert w.turn().outcome.kind == "not-joined" and not a.root.exists()
    a.root.mkdir()
    assert w.poll().outcome.kind == "not-joined" and os.listdir(a.root) == []
    a.run("restore", fleet.url, "--name", "a")
    w.until_idle()
    a.write("skills/one/after.md", "x")
    w.turn()
    assert "skills/one/after.md" in fleet.paths()


def test_without_watches_every_poll_looks_at_everything(fleet, a, watching, monkeypatch):
    def exhausted(*_, **__):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr(lookout, "RustNotify", exhausted)
    w = watching()
    w.until_idle()
    a.edit("skills/one/SKILL.md", "thing", "other thing")
    assert "limit reached" in w.poll().blind and "other thing" in fleet.show("skills/one/SKILL.md")
    a.memory = ["Tea"]
    w.turn()
    assert MEMORY in fleet.paths()


def test_sigterm_sends_the_last_write_and_exits_0(fleet, a):
    command = [sys.executable, "-m", "replicator", "watch", "--json", "--every", "1h", "--home", a.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert json.loads(process.stdout.readline())["account"] == "out: 1 skill"
            a.memory = ["Tea"]
        finally:
            process.send_signal(signal.SIGTERM)
        out, err = process.communicate()
    assert (process.returncode, err, json.loads(out)["account"]) == (0, "", "out: 1 memory")
    assert "watch  out: 1 memory" in a.run("log", "--runs").out


def test_a_dry_run_ends_and_a_wrong_interval_is_refused(fleet, a):
    assert "1 skill" in a.run("watch", "--dry-run").out and "skills/one/SKILL.md" not in fleet.paths()
    for every in ("0", "soon", "0.5s"):
        assert "--every must be" in a.run("watch", "--every", every, expect=2).err
