"""Cron jobs, with two and with three homes."""

import json

import pytest

from support.fleet import JOBS, job


@pytest.fixture(params=["ab", "abc"])
def homes(request, fleet):
    homes = fleet.join(*request.param)
    homes[0].jobs = [job("news", next_run_at="2026-01-01T00:00:00+00:00")]
    fleet.settle(*homes)
    return homes


def change(home, id, **fields):
    home.jobs = (home.jobs | {id: home.jobs[id] | fields}).values()


def firing(homes, id):
    return [home.name for home in homes if home.jobs.get(id, {}).get("enabled")]


def stored(fleet):
    return {each["id"]: each for each in json.loads(fleet.show(JOBS))["jobs"]}


def test_a_missing_job_arrives_disabled_with_its_owner_named(fleet, homes):
    for home in homes:
        home.jobs = [*home.jobs.values(), job(f"of-{home.name}")]
    fleet.settle(*homes)
    for owner in homes:
        id = f"of-{owner.name}"
        assert firing(homes, id) == [owner.name]
        assert all(home.jobs[id]["replicator"]["copy_of"] == owner.name for home in homes if home is not owner)


def test_the_owners_edit_reaches_the_remote_and_leaves_a_copy_alone(fleet, homes):
    copy = homes[-1].read(JOBS)
    change(homes[0], "news", prompt="Shorter")
    fleet.settle(*homes)
    assert stored(fleet)["news"]["prompt"] == "Shorter" and homes[-1].read(JOBS) == copy
    assert homes[-1].sync()["drift"] == []
    change(homes[-1], "news", prompt="Mine")
    assert [note["unit"] for note in homes[-1].sync()["drift"]] == ["news"]


def test_the_owners_removal_clears_untouched_copies_only(fleet, homes):
    editor = fleet.join("editor")
    editor.sync()
    change(editor, "news", prompt="Mine now")
    homes[0].jobs = []
    fleet.settle(*homes, editor)
    assert not stored(fleet) and not any(home.jobs for home in homes)
    assert editor.jobs["news"]["prompt"] == "Mine now"


def test_a_deleted_copy_does_not_return_or_spread(fleet, homes):
    homes[-1].jobs = []
    fleet.settle(*homes)
    change(homes[0], "news", prompt="Shorter")
    fleet.settle(*homes)
    assert not homes[-1].jobs and all("news" in home.jobs for home in homes[:-1])


def test_a_copy_that_a_person_enables_is_respected_and_reported(fleet, homes):
    change(homes[-1], "news", enabled=True, state="scheduled")
    fleet.settle(*homes)
    assert firing(homes, "news") == ["a", homes[-1].name]
    assert [note["unit"] for note in homes[-1].sync()["own"]] == ["news"]


def test_a_joining_home_that_runs_an_owned_job_is_stopped_and_told(fleet, homes):
    late = fleet.join("late")
    late.jobs = [job("news")]
    told = late.run("sync", "--quiet").out
    assert "cron/jobs.json#news" in told and "disabled" in told
    assert firing([*homes, late], "news") == ["a"]


def test_run_state_stays_local(fleet, homes):
    tip = fleet.tip
    ran = {"last_run_at": "2026-02-02T00:00:00+00:00", "last_error": "boom", "repeat": {"times": None, "completed": 4}}
    change(homes[0], "news", **ran)
    fleet.settle(*homes)
    assert fleet.tip == tip and "next_run_at" not in stored(fleet)["news"]
    homes[-1].jobs = [*homes[-1].jobs.values(), job("other")]
    fleet.settle(*homes)
    assert "other" in homes[0].jobs and homes[0].jobs["news"].items() >= ran.items()
    assert not homes[-1].jobs["news"].get("last_run_at")
