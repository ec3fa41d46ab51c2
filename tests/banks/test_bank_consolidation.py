"""The daily summary, and when each job is due."""

import time
from datetime import UTC, datetime

import pytest

from replicator.banks import commands
from replicator.banks.due import snapshot_due
from replicator.engine.session import Session
from replicator.home import Home
from replicator.settings.file import load_settings

MIDNIGHT = datetime(2030, 3, 4, tzinfo=UTC).timestamp()
MINUTE, HOUR, DAY = 60, 3600, 86400
SUMMARY = "daily-summary-2030-03-04"


@pytest.fixture
def at(monkeypatch):
    def move(seconds):
        monkeypatch.setattr(time, "time", lambda: MIDNIGHT + seconds)

    move(3 * HOUR)
    return move


def test_each_bank_gets_one_summary_a_day_whoever_runs_it(fleet, stub, laptop, at):
    stub.retain("default", {"one": "Skipped."})
    stub.documents("empty")
    assert "would be summarized" in laptop.banks("consolidate", "--dry-run").out
    assert stub.reflections == []
    for machine in (laptop, laptop, fleet.join("vps", stub)):
        assert machine.banks("consolidate", "--quiet").out == ""
    assert [bank for bank, _ in stub.reflections] == ["hermes"]
    assert stub.documents("hermes")[SUMMARY]["tags"] == ["daily-summary", "2030-03-04", "hermes"]
    assert fleet.texts("hermes")[SUMMARY] == "Daily summary of 2030-03-04:\n\nA good day."
    at(DAY)
    laptop.banks("consolidate")
    assert "daily-summary-2030-03-05" in fleet.texts("hermes")


def test_a_bank_that_does_not_exist_is_not_created(stub, laptop):
    assert "has no bank other" in laptop.banks("consolidate", "other", expect=1).err
    assert list(stub.banks) == ["hermes"]


def test_an_empty_answer_is_asked_again_more_cheaply(stub, laptop, at):
    stub.answers = [" \n", "Short."]
    laptop.banks("consolidate")
    (_, first), (_, second) = stub.reflections
    assert second["budget"] == "low" != first["budget"] and len(second["query"]) < len(first["query"])
    assert stub.texts("hermes")[SUMMARY].endswith("Short.")


def test_two_empty_answers_give_a_plain_summary_of_that_day_alone(stub, laptop, at):
    stub.retain("hermes", {"today": "Cy called."}, at="2030-03-03T20:00:00Z")
    stub.retain("hermes", {"yesterday": "An old summary."}, ["daily-summary"], at="2030-03-03T04:00:00Z")
    stub.retain("quiet", {"old": "Long ago."})
    stub.answers = ["", None, "", ""]
    assert laptop.results("consolidate") == {"hermes": "summarized", "quiet": "unchanged"}
    summary = stub.documents("hermes")[SUMMARY]
    assert summary["tags"] == ["daily-summary", "2030-03-04", "hermes", "plain-summary"]
    assert summary["original_text"] == (
        "Plain summary of 2030-03-04, listed from the day's memories without reflection:\n\n- Cy called."
    )


def test_if_due_contacts_nothing_before_the_time_or_after_the_work(stub, laptop, at):
    contacted = []
    for hour in (1, 2, 3, 25, 26):
        at(hour * HOUR)
        stub.calls.clear()
        assert laptop.banks("consolidate", "--if-due", "--quiet").out == ""
        contacted.append(bool(stub.calls))
    assert contacted == [False, True, False, False, True]


def test_a_failing_bank_is_tried_three_times_a_day_and_stops_no_other(fleet, stub, laptop, at):
    stub.retain("work", {"one": "Busy."})
    stub.faults["hermes/reflect"] = lambda _: 500
    codes = []
    for hour in (2, 3, 4, 5, 26):
        at(hour * HOUR)
        codes.append(laptop.banks("consolidate", "--if-due", expect=None).code)
    assert codes == [1, 1, 1, 0, 1]
    assert SUMMARY in fleet.texts("work") and [bank for bank, _ in stub.reflections].count("work") == 2


def due_at(machine, *seconds):
    home = Home(machine.home)
    return [snapshot_due(home, load_settings(home).banks, MIDNIGHT + second) for second in seconds]


def snapshot_at(machine, seconds):
    with Session(Home(machine.home), wait=0) as session:
        return commands.snapshot(session, MIDNIGHT + seconds)


def test_a_snapshot_is_due_daily_and_when_the_clock_jumps_back(laptop):
    assert due_at(laptop, 0) == [True]
    snapshot_at(laptop, 0)
    assert due_at(laptop, 1, DAY - 1, DAY, -HOUR) == [False, False, True, True]
    laptop.set(every=0)
    assert due_at(laptop, 0) == [True]
    laptop.set(every=0, enabled=False)
    assert due_at(laptop, 0) == [False]


def test_a_failed_snapshot_is_retried_ever_less_often(stub, laptop):
    stub.key = "right"
    for pause in (15, 30, 60, 120, 240, 480, 960, 1440, 1440):
        assert snapshot_at(laptop, 0).failed
        assert due_at(laptop, pause * MINUTE - 1, pause * MINUTE) == [False, True]
    (laptop.home / ".replicator/banks/snapshot.json").write_text("{")
    assert due_at(laptop, 1) == [True]
