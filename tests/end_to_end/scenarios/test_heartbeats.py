"""Machines that go silent, and how the others come to know."""

import json
import time

import pytest

from replicator.engine.session import Session
from replicator.home import Home
from support.clocks import DAY, HOUR, MINUTE, Time, away, refuse_other_refs
from support.fleet import git, job
from support.release import ReleasedMachine


@pytest.fixture
def world():
    return Time()


@pytest.fixture
def homes(fleet, world):
    laptop, server = world.join(fleet, "laptop", "server")
    server.jobs = [job("news", name="Morning news")]
    fleet.settle(laptop, server)
    time.sleep(0.05)  # Stamps are trusted only once they are older than a tick of the file system's clock.
    fleet.settle(laptop, server)
    return laptop, server


def row(home, name, *flags, expect=0):
    return next(
        one for one in home.run("status", "--json", *flags, expect=expect).json["instances"] if one["name"] == name
    )


def heartbeats(fleet):
    return git(fleet.bare, "for-each-ref", "refs/replicator/heartbeat")


def test_status_says_when_each_was_last_heard_from(world, homes):
    laptop, server = homes
    synced = server.clock.wall()
    world.passes(30 * DAY)
    laptop.sync()
    assert row(laptop, "server").items() >= {"last_heard": synced, "version": "0.1.0", "silent": True}.items()
    assert row(laptop, "server", "--offline")["last_heard"] == synced
    lines = [line.split() for line in laptop.run("status").out.splitlines()]
    assert ["server", "silent", "30", "days", "ago"] in lines
    assert ["laptop", "(here)", "up", "to", "date", "just", "now"] in lines
    told = laptop.run("doctor", expect=3).out
    assert "server has been silent for 30 days" in told and "All is well" not in told


def test_max_age_fails_for_a_silent_instance_until_it_is_retired(world, homes):
    laptop, _ = homes
    world.passes(5 * HOUR)
    laptop.sync()
    laptop.run("status", "--max-age", "6h")
    told = laptop.run("status", "--max-age", "4h", "--quiet", expect=3).out
    assert "server has been silent for 5 hours" in told and "jobs retire server" in told
    assert laptop.run("status", "--max-age", "4h", "--json", expect=3).json["overdue"] == ["server"]
    laptop.run("jobs", "retire", "server")
    laptop.run("status", "--max-age", "4h")
    assert "such as 15m" in laptop.run("status", "--max-age", "soon", expect=2).err


def test_an_idle_home_beats_hourly_with_no_commit_and_no_plan(fleet, world, homes, monkeypatch):
    laptop, _ = homes
    tip, seen = fleet.tip, {heartbeats(fleet)}
    monkeypatch.setattr("replicator.operations.full_sync.sync_in", None)
    for _ in range(12):
        assert world.ticks(1, laptop) == ""
        seen.add(heartbeats(fleet))
    assert len(seen) == 4 and fleet.tip == tip


def test_a_run_that_moves_something_is_heard_of_sooner(world, homes):
    laptop, server = homes
    world.passes(10 * MINUTE)
    server.write("scripts/a.sh", "echo\n")
    server.sync()
    assert row(laptop, "server")["last_heard"] == server.clock.wall()


@pytest.mark.parametrize("hooked", [False, True])
def test_a_local_remote_does_not_grow(fleet, world, homes, hooked):
    if hooked:
        refuse_other_refs(fleet).write_text("#!/bin/sh\n")

    def stored():
        return len([path for path in (fleet.bare / "objects").rglob("*") if path.is_file()])

    before, old = stored(), heartbeats(fleet)
    world.ticks(10, *homes, every=HOUR)
    assert stored() == before and heartbeats(fleet) != old
    git(fleet.bare, "fsck", "--strict")
    git(fleet.bare, "gc", "-q")
    world.ticks(2, *homes, every=HOUR)
    git(fleet.bare, "fsck", "--strict")


def test_what_a_person_has_put_under_a_heartbeats_ref_is_not_deleted(fleet, world, homes):
    fleet.commit_by_hand(lambda clone: clone.write("scripts/a.sh", "echo\n"))
    for line in heartbeats(fleet).splitlines():
        git(fleet.bare, "update-ref", line.split()[-1], "main")
    homes[0].run("status")
    world.ticks(1, *homes)
    git(fleet.bare, "fsck", "--strict")
    assert row(homes[0], "server")["version"] == "0.1.0"


def test_tick_says_once_that_an_owner_is_silent_and_once_that_it_is_back(world, homes):
    laptop, server = homes
    assert world.ticks(5, laptop, every=HOUR) == ""
    said = world.ticks(6, laptop, every=HOUR)
    assert said.count("server has gone silent") == 1 and "its jobs: Morning news" in said
    assert server.tick() == ""
    assert world.ticks(3, laptop) == "server is back.\n"


def test_news_waits_for_a_tick_that_is_heard(world, homes, monkeypatch):
    laptop, server = homes

    def unheard_then_heard():
        with monkeypatch.context() as patch:
            patch.setattr("replicator.hooks.tick.is_heard", lambda: False)
            laptop.tick()
        return laptop.tick()

    world.passes(DAY)
    assert "server has gone silent" in unheard_then_heard()
    server.tick()
    assert unheard_then_heard() == "server is back.\n"


def test_each_instance_sets_its_own_limit_and_one_without_jobs_is_not_watched(world, homes):
    laptop, server = homes
    assert world.ticks(2, server, every=DAY) == ""
    laptop.set("tick: {silent_after: 3d, watched: always}")
    server.set("tick: {watched: never}")
    laptop.sync()
    assert world.ticks(2, server, every=DAY) == ""
    assert "laptop has gone silent" in world.ticks(2, server, every=DAY)
    assert world.ticks(2, laptop, every=DAY) == ""


def test_a_short_limit_makes_the_heartbeat_faster(world, homes):
    laptop, server = homes
    server.set("tick: {silent_after: 20m}")
    assert world.ticks(8, server, laptop, every=5 * MINUTE) == ""
    assert "server has gone silent" in world.ticks(6, laptop, every=5 * MINUTE)


@pytest.mark.parametrize("skew", [-400 * DAY, 400 * DAY])
def test_a_wrong_clock_neither_raises_an_alert_nor_hides_a_silence(world, homes, skew):
    laptop, server = homes
    server.clock.skew = skew
    assert world.ticks(9, server, laptop, every=HOUR) == ""
    assert not row(laptop, "server")["silent"]
    assert "server has gone silent" in world.ticks(8, laptop, every=HOUR)
    assert world.ticks(1, server, laptop) == "server is back.\n"


def test_a_home_that_was_away_blames_nobody_for_it(fleet, world, homes):
    laptop, server = homes
    for _ in range(2):
        world.ticks(1, server, every=5 * HOUR)
        with away(fleet):
            assert "silent" not in laptop.tick()
    assert "silent" not in laptop.tick()


def test_a_home_that_wakes_learns_at_once_of_a_silence_that_began_meanwhile(world, homes):
    laptop, server = homes
    world.ticks(1, server, every=HOUR)
    assert "server has gone silent" in world.ticks(1, laptop, every=9 * HOUR)


def test_a_host_that_refuses_the_refs_makes_it_unknown(fleet, world, homes):
    laptop, server = homes
    refuse_other_refs(fleet)
    assert world.ticks(2, server, laptop, every=4 * HOUR) == ""
    assert row(laptop, "server", "--max-age", "1h")["last_heard"] is None
    assert "unknown" in laptop.run("status").out
    assert "for want of a heartbeat: server" in laptop.run("status", "--max-age", "1h").out
    assert "refuses refs" in server.run("jobs", "standby", "news", "--on", "laptop", expect=1).err


@pytest.mark.parametrize("content", [b"\xff", b'{"format": 2}', json.dumps({"format": 1, "time": "x"}).encode()])
def test_a_heartbeat_that_cannot_be_read_still_shows_life(homes, content):
    laptop, server = homes
    with Session(Home(server.root)) as session:
        session.store.put_heartbeat("server", content)
    assert row(laptop, "server").items() >= {"last_heard": laptop.clock.wall(), "version": None}.items()


def test_the_last_release_is_unknown_gets_no_standby_and_leaves_those_of_others_alone(fleet, homes):
    laptop, server = homes
    server.run("jobs", "standby", "news", "--on", "laptop")
    standbys, old = fleet.show("standbys.json"), ReleasedMachine(fleet.folder / "old", "old")
    old.run("init", fleet.url, "--name", "old")
    old.jobs = [job("mail")]
    old.sync()
    assert fleet.show("standbys.json") == standbys and not old.jobs["news"]["enabled"]
    assert row(laptop, "old")["last_heard"] is None
    tip = fleet.tip
    for id, on in (("news", "old"), ("mail", "laptop")):
        assert "older release" in laptop.run("jobs", "standby", id, "--on", on, expect=1).err
    assert fleet.tip == tip
