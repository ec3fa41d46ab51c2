"""A job that outlives its machine. `tests/end_to_end/simulation/leases.py` throws the same events at random."""

import json
import time

import pytest

from replicator.git.store import Store
from replicator.home import Home, run_lock
from replicator.system.errors import RemoteError
from support.clocks import DAY, HOUR, MINUTE, Clock, ClockedMachine, Time, away, refuse_other_refs
from support.encrypted import check_host_is_blind, encrypting
from support.fleet import JOBS, job
from support.stores import install_hook

DUE = "2099-01-01T00:00:00+00:00"


@pytest.fixture
def world():
    return Time()


@pytest.fixture
def unpaired(fleet, world):
    a, b = world.join(fleet, "a", "b")
    a.jobs = [job("news", next_run_at=DUE), job("other")]
    fleet.settle(a, b)
    return a, b


@pytest.fixture
def homes(fleet, unpaired):
    a, b = unpaired
    a.run("jobs", "standby", "news", "--on", "b", "--after", "2h")
    time.sleep(0.05)
    fleet.settle(a, b)
    return a, b


def firing(*homes, id="news"):
    return "".join(home.name for home in homes if home.fires(id))


def listed(home):
    return home.run("jobs", "--json").json["jobs"][0]


def once_before(monkeypatch, method, action):
    """Do something in the middle of a run, just before its first call of that method of the store."""
    original = getattr(Store, method)

    def interrupted(*arguments):
        monkeypatch.setattr(Store, method, original)
        action()
        return original(*arguments)

    monkeypatch.setattr(Store, method, interrupted)


def test_a_live_owner_keeps_its_job_with_no_commit_and_no_write(fleet, world, homes):
    a, b = homes
    tip, files = fleet.tip, (a.read(JOBS), b.read(JOBS))
    assert world.ticks(12, a, b) == ""
    assert (fleet.tip, (a.read(JOBS), b.read(JOBS))) == (tip, files)
    assert "a, standby b after 2h" in b.run("jobs").out


@pytest.mark.parametrize("skew", [0, -400 * DAY, 400 * DAY])
def test_the_standby_takes_over_and_the_owner_gets_it_back(fleet, world, homes, skew):
    a, b = homes
    b.clock.skew = skew
    world.ticks(1, a, b)
    said, seen = "", []
    for _ in range(9):
        world.passes(15 * MINUTE)
        with away(fleet):
            said += a.tick()
        said += b.tick()
        seen.append(firing(a, b))
    assert seen == ["a"] * 3 + [""] * 4 + ["b"] * 2 and firing(a, b, id="other") == "a"
    assert said.count("Switched off here") == said.count("taken over from a, which has been silent for 2h") == 1
    assert "b, standing in for a" in b.run("jobs").out
    assert "is asked to hand it back" in a.tick() and firing(a, b) == "b"
    b.tick()
    assert firing(a, b) == ""
    assert "this machine now owns it" in a.tick()
    assert firing(a, b) == "a" and "replicator" not in a.jobs["news"]
    assert listed(b).items() >= {"owner": "a", "standby": "b", "standby_in_force": True, "taken_from": ""}.items()


def test_a_fence_is_no_pause_and_keeps_the_time_of_the_next_run(fleet, world, homes):
    a, b = homes
    with away(fleet):
        world.ticks(5, a)
        assert listed(a).items() >= {"fenced": True, "fires_here": False}.items()
    a.change_job("news", prompt="Shorter")
    a.sync()
    assert json.loads(fleet.show(JOBS))["jobs"][0].items() >= {"prompt": "Shorter", "enabled": True}.items()
    assert firing(a, b) == "a" and a.jobs["news"]["next_run_at"] == DUE


def test_a_person_may_pause_or_resume_a_fenced_job(fleet, world, homes):
    a, b = homes
    with away(fleet):
        world.ticks(5, a)
        a.change_job("news", enabled=True, paused_at=None)
        world.ticks(1, a)
        assert a.fires("news")
    a.sync()
    with away(fleet):
        world.ticks(5, a)
        assert not a.fires("news")
        a.change_job("news", paused_at="2026-05-05T05:05:05.5+00:00")
    a.sync()
    assert world.ticks(4, b, every=HOUR) == "" and firing(a, b) == "" and listed(b)["owner"] == "a"


def test_a_late_renewal_that_lands_first_stops_the_take_over(world, homes, monkeypatch):
    a, b = homes
    world.passes(3 * HOUR)
    once_before(monkeypatch, "push", a.sync)
    b.sync()
    assert firing(a, b) == "a" and listed(b)["owner"] == "a"


@pytest.mark.parametrize("before", ["put_heartbeat", "push"])
def test_a_take_over_that_lands_first_stops_the_late_renewal(world, homes, monkeypatch, before):
    a, b = homes
    world.passes(3 * HOUR)
    if before == "push":
        # The standby has decided, and pushes after the owner's heartbeat but before its claim.
        monkeypatch.setattr("replicator.operations.presence.heartbeat.send", lambda *_: True)
    once_before(monkeypatch, before, b.sync)
    a.sync()
    assert firing(a, b) == "b"


def test_an_owner_that_sleeps_in_the_middle_of_a_renewal_does_not_count_it(world, homes, monkeypatch):
    a, b = homes
    world.passes(15 * MINUTE)
    once_before(monkeypatch, "put_heartbeat", lambda: (world.passes(3 * HOUR), b.sync()))
    a.sync()
    assert firing(a, b) == "b"


@pytest.mark.parametrize("trouble", ["paused", "busy", "settings"])
def test_a_tick_that_gets_nowhere_still_fences(world, homes, trouble):
    a, _ = homes
    if trouble == "paused":
        a.run("pre-deploy")
    elif trouble == "settings":
        a.set("no_such_setting: 1")
    with run_lock(Home(a.root)):
        world.ticks(5, a)
    assert not a.fires("news") and a.fires("other")


def test_no_jump_of_a_clock_shortens_the_wait_or_lengthens_the_lease(fleet, world, homes):
    a, b = homes
    b.clock.skew += DAY
    b.tick()
    assert firing(a, b) == "a"
    world.passes(HOUR)
    a.clock.skew -= 59 * MINUTE
    with away(fleet):
        a.tick()
    assert firing(a, b) == ""


def test_a_restart_ends_the_lease_and_starts_the_wait_anew(fleet, world, homes):
    a, b = homes
    a.clock.reboot()
    with away(fleet):
        world.ticks(1, a)
    assert firing(a, b) == ""
    b.clock.reboot()
    world.ticks(8, b)
    assert firing(a, b) == ""
    world.ticks(1, b)
    assert firing(a, b) == "b"


def test_nobody_is_told_to_retire_an_owner_that_is_up(unpaired):
    said = unpaired[1].run("jobs", "standby", "news", "--after", "2h").out
    assert "a was last heard from" in said and "retire" not in said


def test_an_owner_that_has_not_heard_of_the_standby_keeps_its_job(world, unpaired):
    a, b = unpaired
    assert "That holds from a's next sync" in b.run("jobs", "standby", "news").out
    world.ticks(3, b, every=2 * HOUR)
    assert firing(a, b) == "a" and "(not yet in force)" in b.run("jobs").out


def test_an_owner_whose_first_claim_gets_no_answer_fences_all_the_same(fleet, world, unpaired, monkeypatch):
    a, b = unpaired
    b.run("jobs", "standby", "news")
    a.sync("--pull-only")
    push = Store.push

    def unanswered(*arguments):
        push(*arguments)
        raise RemoteError("the connection was cut", kind="unreachable", transient=True)

    with monkeypatch.context() as patch:
        patch.setattr(Store, "push", unanswered)
        assert "the connection was cut" in a.run("sync", expect=3).out
    with away(fleet):
        world.ticks(5, a)
    world.ticks(2, b, every=2 * HOUR)
    assert firing(a, b) == "b"


def test_a_rebuilt_owner_fires_only_once_it_holds_the_lease(fleet, homes):
    a, b = homes
    a.remove(".")
    hook = fleet.bare / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\nread old new ref\n! git diff --name-only $old $new | grep -q standbys.json\n")
    hook.chmod(0o755)
    assert "its lease has run out" in a.run("restore", fleet.url, "--name", "a", expect=3).out
    assert firing(a, b) == "" and a.fires("other")
    hook.unlink()
    assert "its lease has run out" in a.run("sync", "--pull-only", expect=3).out
    a.sync()
    assert firing(a, b) == "a"


@pytest.mark.parametrize("command", ["restore", "post-deploy"])
def test_a_rebuild_claims_the_lease_at_once(fleet, homes, command):
    a, b = homes
    a.remove(".")
    a.run(command, fleet.url, "--name", "a")
    assert firing(a, b) == "a"


def test_where_heartbeats_come_to_be_refused_commits_renew_the_lease(fleet, world, homes):
    refuse_other_refs(fleet)
    for _ in range(5):
        world.ticks(1, *homes, every=30 * MINUTE)
        assert firing(*homes) == "a"


def test_the_owner_takes_its_job_back_from_a_standby_that_has_died(fleet, world, homes):
    a, b = homes
    world.ticks(1, b, every=3 * HOUR)
    with away(fleet):
        world.ticks(5, b)
    world.ticks(9, a)
    assert firing(a, b) == "a" and listed(a).items() >= {"moving_to": "", "standby": "b", "taken_from": ""}.items()


def test_a_standby_that_could_not_fire_the_job_does_not_take_it(world, homes):
    _, b = homes
    b.set("exclude: [cron/jobs.json]")
    world.ticks(2, b, every=2 * HOUR)
    assert listed(homes[0])["owner"] == "a"


def test_the_roles_follow_a_move_and_end_with_a_retirement(fleet, world, homes):
    a, b = homes
    (c,) = world.join(fleet, "c")
    for owner, standby in ("ba", "ca"):
        a.run("jobs", "move", "news", "--to", owner)
        fleet.settle(a, b, c)
        assert firing(a, b, c) == owner
        assert listed(a).items() >= {"standby": standby, "standby_in_force": True}.items()
    b.run("jobs", "retire", "a")
    assert "no longer has a standby" in c.run("sync").out and "standbys.json" not in fleet.paths()


@pytest.mark.parametrize("silence", [HOUR, 3 * HOUR])
def test_the_standby_fires_the_job_as_soon_as_its_owner_is_retired(fleet, world, homes, silence):
    _, b = homes
    world.ticks(1, b, every=silence)
    assert "news no longer has a standby" in b.run("jobs", "retire", "a").out
    assert b.fires("news") and "standbys.json" not in fleet.paths()


def test_a_person_may_leave_the_job_with_the_standby(fleet, world, homes):
    a, b = homes
    world.ticks(1, b, every=3 * HOUR)
    b.run("jobs", "move", "news")
    fleet.settle(a, b)
    assert firing(a, b) == "b" and listed(a)["standby"] == "a"


@pytest.mark.parametrize("ending", [("standby", "news", "--off"), ("everywhere", "news")])
def test_the_end_of_a_standby_lifts_the_fence(fleet, world, homes, ending):
    a, b = homes
    with away(fleet):
        world.ticks(5, a)
    assert "news no longer has a standby" in b.run("jobs", *ending).out
    a.sync()
    with away(fleet):
        world.ticks(1, a, every=DAY)
    assert a.fires("news") and "standbys.json" not in fleet.paths()


def test_a_removed_job_takes_its_standby_along(fleet, homes):
    a, _ = homes
    a.jobs = [a.jobs["other"]]
    a.sync()
    assert "standbys.json" not in fleet.paths()


@pytest.mark.parametrize("text", ["{", '{"format": 2}', '{"format": 1, "jobs": {"../x": {"news": {}}}}'])
def test_a_list_of_standbys_that_cannot_be_read_stops_only_take_overs(fleet, world, homes, text):
    a, b = homes
    fleet.commit_by_hand(lambda clone: clone.write("standbys.json", text))
    a.write("scripts/a.sh", "echo\n")
    assert "held: standbys.json" in a.run("sync", expect=3).out
    world.ticks(1, b, every=3 * HOUR)
    assert b.has("scripts/a.sh") and firing(a, b) == "a"
    assert "standbys.json is damaged" in b.run("jobs", "standby", "news", expect=1).err


def test_the_command_warns_of_a_short_lease_and_refuses_what_makes_no_sense(fleet, unpaired):
    a, _ = unpaired
    tip = fleet.tip
    assert "b takes it over if a is silent" in a.run("jobs", "standby", "news", "--on", "b", "--dry-run").out
    for words in (["--on", "a"], ["--on", "nobody"], ["--on", "b", "--after", "0"], ["--off", "--on", "b"]):
        a.run("jobs", "standby", "news", *words, expect=2)
    assert fleet.tip == tip
    assert "30s is less than 3 ticks of 15m" in a.run("jobs", "standby", "news", "--on", "b", "--after", "30s").out
    assert a.run("jobs", "standby", "news", "--on", "b", "--after", "45m", "--json").json["warnings"] == []
    a.write(".replicator/schedule.json", '{"format": 1, "minutes": 60}')
    assert "Give --after 3h" in a.run("jobs", "standby", "news", "--on", "b", "--after", "2h").out


def test_an_owner_whose_changes_are_refused_keeps_its_job(fleet, world, homes):
    a, b = homes
    install_hook(fleet.bare, "pre-receive", "! grep -q refs/heads/")
    a.memory = ["Plays chess"]
    for _ in range(5):
        world.ticks(1, a, b, every=30 * MINUTE)
        assert firing(a, b) == "a"
    a.run("status", expect=3)


def test_a_standby_whose_own_changes_are_refused_still_takes_over_and_hands_back(fleet, world, homes):
    a, b = homes
    install_hook(fleet.bare, "pre-receive", "while read o n r; do ! git grep -q FORBIDDEN $n || exit 1; done")
    b.memory = ["FORBIDDEN"]
    b.sync(expect=1)
    world.passes(3 * HOUR)
    assert "taken over from a" in b.run("sync", expect=1).err and b.fires("news")
    a.tick()
    for home in (b, a, b, a):
        home.tick()
        assert len(firing(a, b)) < 2
    assert firing(a, b) == "a"


def test_no_job_goes_to_a_machine_that_leaves_jobs_out(fleet, unpaired):
    a, _ = unpaired
    work = fleet.home("work")
    work.run("init", fleet.url, "--name", "work", "--only", "skills")
    work.sync()
    for words in (("move", "news", "--to"), ("standby", "news", "--on"), ("retire", "a", "--to")):
        assert "could never fire" in a.run("jobs", *words, "work", expect=1).err
    assert a.fires("news") and '"work"' not in fleet.show(JOBS)
    assert "standbys.json" not in fleet.paths()


def test_a_move_to_an_encrypted_repo_warns_of_a_pair_that_it_parts(fleet, homes):
    a, _ = homes
    said = a.run("init", fleet.folder / "new.git", "--encrypt", "--key-file", fleet.folder / "key").out
    assert "b stands by for a. Move the two within 2h" in said


def test_the_whole_story_on_an_encrypted_repo_with_a_rollback_and_a_follower(fleet, world):
    with encrypting():
        a, b = world.join(fleet, "a", "b")
        work = ClockedMachine(fleet.folder / "work", "work", Clock(world))
        work.run("init", fleet.url, "--name", "work", "--receive-only")
    a.jobs = [job("news")]
    fleet.settle(a, b)
    a.run("jobs", "standby", "news", "--on", "b", "--after", "2h")
    good = a.sync()["tip"]
    a.change_job("news", prompt="Spoilt")
    a.sync()
    assert world.ticks(3, b, work, every=3 * HOUR).count("a has gone silent") == 2 and b.fires("news")
    work.run("status", "--max-age", "6h", expect=3)
    b.run("rollback", "--to", good)
    assert world.ticks(3, a, b, work).count("a is back") == 2
    assert firing(a, b, work) == "a" and a.jobs["news"]["prompt"] == "Run news"
    a.run("verify")
    check_host_is_blind(fleet.bare)
