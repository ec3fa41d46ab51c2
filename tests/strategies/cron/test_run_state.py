"""Run state stays in its home, whether or not we know its name, and leaves a repo that has it."""

import json
import time

import pytest

from replicator.live import defaults
from replicator.live.model import Factory
from support.fleet import JOBS, job
from support.release import downgraded, upgraded

OUTPUT = "no invoice for Ada"


def edit(home, id="j", **fields):
    home.jobs = (home.jobs | {id: home.jobs[id] | fields}).values()


def run(home, minute, id="j", **fields):
    edit(home, id, last_run_at=f"2026-03-01T08:{minute:02}:00+00:00", **fields)


def fail(home, minute):
    run(home, minute, last_dispatch={"kind": "on_time", "lateness": minute}, last_failure={"detail": OUTPUT})


def in_repo(fleet, id="j"):
    return next(each for each in json.loads(fleet.show(JOBS))["jobs"] if each["id"] == id)


def has_drift(home):
    return any(each["drift"] for each in home.run("jobs", "--json").json["jobs"])


@pytest.fixture
def pair(fleet):
    a, b = fleet.join("a", "b")
    a.jobs = [job("j")]
    fleet.settle(a, b)
    return a, b


@pytest.fixture
def listing_hermes(monkeypatch):
    monkeypatch.setattr(defaults, "factory_config", lambda home: Factory(authored=frozenset({"prompt", "tone"})))


@pytest.mark.parametrize("field", ["last_failure", "manual_run_prompt", "monitor_state", "never_heard_of"])
def test_what_a_run_writes_never_leaves(fleet, pair, field):
    a, b = pair
    tip = fleet.tip
    for minute in (1, 2):
        run(a, minute, **{field: f"{OUTPUT} {minute}"})
        fleet.settle(a, b)
    assert fleet.tip == tip and not has_drift(a) and not has_drift(b)
    edit(a, prompt="New")
    a.sync()
    assert in_repo(fleet)["prompt"] == "New" and OUTPUT.encode() not in fleet.everything()
    a.run("jobs", "move", "j", "--to", "b")
    assert not a.jobs["j"]["enabled"] and OUTPUT.encode() not in fleet.everything()
    assert (field in a.jobs["j"]) == (field != "manual_run_prompt")


def test_a_field_that_is_written_in_the_middle_of_a_run_stays_too(fleet, pair):
    a, _ = pair
    edit(a, fire_claim={"by": "gateway"})
    a.sync()
    edit(a, progress=OUTPUT)
    a.sync()
    assert "progress" not in in_repo(fleet)


def test_an_unknown_field_that_a_person_adds_travels_even_after_runs_that_an_idle_sync_passed_over(fleet, pair):
    a, _ = pair
    time.sleep(0.05)
    a.sync()
    record = (a / ".replicator/rest").stat().st_mtime_ns
    run(a, 1)
    a.sync()
    assert (a / ".replicator/rest").stat().st_mtime_ns == record
    edit(a, note="mine")
    a.sync()
    run(a, 2)
    a.sync()
    assert in_repo(fleet)["note"] == "mine"


def test_a_field_that_was_taken_for_run_state_can_be_added_afresh(fleet, pair):
    a, _ = pair
    run(a, 1, note="mine")
    a.sync()
    assert "note" not in in_repo(fleet)
    for note in (None, "mine"):
        edit(a, note=note)
        a.sync()
    assert in_repo(fleet)["note"] == "mine"


def test_without_a_list_a_field_that_comes_with_an_edit_travels_and_other_jobs_tell_the_rest(fleet, pair):
    a, _ = pair
    run(a, 1, prompt="New", tone="dry")
    a.sync()
    run(a, 2, trace=OUTPUT)
    a.sync()
    a.jobs = [*a.jobs.values(), job("k", last_run_at="2026-03-01T08:00:00+00:00", trace=OUTPUT, tone="wry")]
    a.sync()
    assert (in_repo(fleet)["tone"], in_repo(fleet, "k")["tone"]) == ("dry", "wry")
    assert OUTPUT.encode() not in fleet.everything()


def test_hermes_own_list_decides_where_a_run_cannot(fleet, listing_hermes, pair):
    a, _ = pair
    run(a, 1, tone="dry", trace=OUTPUT)
    a.jobs = [*a.jobs.values(), job("ran", last_run_at="2026-03-01T08:00:00+00:00", log=OUTPUT), job("new", note="x")]
    a.sync()
    assert (in_repo(fleet)["tone"], in_repo(fleet, "new")["note"]) == ("dry", "x")
    assert OUTPUT.encode() not in fleet.everything()


def test_a_rebuilt_home_whose_job_runs_before_its_next_sync_keeps_an_unknown_field(fleet, listing_hermes, pair):
    a, _ = pair
    edit(a, note="mine")
    a.sync()
    a.remove(".")
    a.run("restore", fleet.url, "--name", "a")
    run(a, 1)
    a.sync()
    assert in_repo(fleet)["note"] == "mine"


def test_an_unknown_field_that_was_sent_goes_from_repo_and_copies_when_a_run_changes_it(fleet):
    a, b = fleet.join("a", "b")
    a.jobs = [job("j", trace="first")]
    fleet.settle(a, b)
    assert b.jobs["j"]["trace"] == "first"
    run(a, 1, trace=OUTPUT)
    fleet.settle(a, b)
    assert "trace" not in {**in_repo(fleet), **b.jobs["j"]} and a.jobs["j"]["trace"] == OUTPUT
    assert not has_drift(a) and not has_drift(b)


def test_an_owner_on_the_last_release_is_left_in_peace_and_cleans_up_once_upgraded(fleet):
    a, b, c = downgraded(fleet.home("a")), fleet.home("b"), downgraded(fleet.home("c"))
    a.jobs = [job("j")]
    fail(a, 1)
    for home in (a, b, c):
        home.run("init", fleet.url, "--name", home.name)
    fail(a, 2)
    a.sync()
    c.sync()
    b.jobs = [*b.jobs.values(), job("k")]
    b.sync()
    assert "last_failure" not in b.jobs["j"] and not has_drift(b)
    fail(a, 3)
    a.sync()
    tip = fleet.tip
    b.sync()
    assert fleet.tip == tip and in_repo(fleet)["last_dispatch"]["lateness"] == 3

    a, c = upgraded(a), upgraded(c)
    edit(a, prompt="New")
    fleet.settle(a, c)
    assert not any("last_failure" in fleet.show(path) for path in fleet.paths())
    a.jobs = [a.jobs["k"]]
    fleet.settle(a, c)
    assert "j" not in c.jobs  # Its copy still counts as untouched.


def test_run_state_in_a_hand_commit_is_taken_out_and_that_is_said(fleet, pair):
    a, b = pair
    fleet.commit_by_hand(lambda clone: fail(clone, 1))
    assert "run state" in a.run("sync").out
    assert not {"last_failure", "last_run_at"} & in_repo(fleet).keys()
    tip = fleet.tip
    fleet.settle(b, a)
    assert fleet.tip == tip


@pytest.mark.parametrize("times", [1, 3])
def test_a_finished_one_shot_is_not_paused(fleet, pair, times):
    a, b = pair
    edit(a, schedule={"kind": "once", "run_at": "2026-03-01T08:00:00+00:00"}, repeat={"times": times, "completed": 0})
    a.sync()
    run(a, 1, enabled=False, state="completed", repeat={"times": times, "completed": 1})
    fleet.settle(a, b)
    said = b.run("jobs").out
    assert "finished" in said and "paused" not in said
    a.remove(".")
    a.run("restore", fleet.url, "--name", "a")
    assert (a.jobs["j"]["state"], a.jobs["j"]["enabled"]) == ("completed", False)


def test_a_job_needs_its_monitor_script_and_its_interpreter(fleet, pair):
    a, b = pair
    a.write("scripts/watch.py", "print(1)\n")
    a.write("scripts/other.py", "print(2)\n")
    a.write("env/python", "")
    a.jobs = [*a.jobs.values(), job("k", monitor_script="watch.py", interpreter=str(a / "env/python"))]
    fleet.settle(a, b)
    assert f"lacks the interpreter {b / 'env/python'}" in b.run("doctor", expect=None).out
    b.remove("scripts/watch.py")
    b.sync()
    assert "needs scripts/watch.py" in a.run("sync", expect=None).out
    assert "k lacks the script watch.py\n" in a.run("doctor", expect=None).out
