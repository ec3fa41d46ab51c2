"""jobs.json as people save it, and as we write it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replicator.strategies.model import Context, Unreadable
from support.job_fleet import CRON, OVERDUE, disabled, file_of, job

HERE = Context(instance="a", root="/home/a/.hermes")
JOB = job(prompt="Caf\u00e9\tnews\nat nine")
TEXT = json.dumps({"jobs": [JOB]}, indent=2, ensure_ascii=False)


def units_of(data):
    return CRON.project(data, HERE).units


def jobs_in(data):
    return json.loads(data.decode("ascii"))["jobs"]


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps([JOB]).encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.replace("\\t", "\t").replace("\\n", "\n").encode(),
    ],
    ids=["bare list", "BOM", "UTF-16", "control characters"],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(saved):
    units = units_of(file_of(JOB))
    assert units_of(saved) == CRON.parse(saved, HERE) == units
    assert jobs_in(CRON.embed(units, saved, HERE)) == [JOB]


@pytest.mark.parametrize("saved", [b"", b" \n", b"\xef\xbb\xbf", b"[]", b"{}"])
def test_an_empty_file_holds_no_jobs_and_a_blank_one_is_damaged(saved):
    if saved.decode("utf-8-sig").strip():
        assert units_of(saved) == {}
    else:
        with pytest.raises(Unreadable, match=f"damaged: its {len(saved)} bytes"):
            units_of(saved)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b'{"jobs": [', "line 1 is not valid JSON"),
        (b'{"jobs": {"j": {}}}', "no list of jobs"),
        (b'{"job": []}', "no list of jobs"),
        (b"null", "no list of jobs"),
        (b"[3]", "job 1 is not a JSON object"),
        (file_of(JOB, JOB), "job 2 has the id of an earlier job"),
        (file_of(job(id="../up")), "cannot name its output folder"),
        (b'{"format": 2, "jobs": []}', "newer hermes-replicator"),
    ],
)
def test_a_broken_file_is_unreadable_and_not_empty(saved, cause):
    with pytest.raises(Unreadable, match=cause):
        units_of(saved)


def test_a_job_without_an_id_gets_one_that_outlasts_runs_and_edits():
    nameless = {key: item for key, item in JOB.items() if key != "id"}
    first, twin = units_of(file_of(nameless, nameless))
    assert first != twin
    assert list(units_of(file_of(nameless | {"prompt": "New", "last_run_at": OVERDUE}))) == [first]
    assert list(units_of(file_of(nameless | {"job_id": "old"}))) == ["old"]
    changed = {first: disabled(units_of(file_of(nameless))[first])}
    assert [job["id"] for job in jobs_in(CRON.embed(changed, file_of(nameless), HERE))] == [first]


@pytest.mark.parametrize("ours", [{"name": "hermes-replicator tick"}, {"script": "bin/hermes-replicator-tick.py"}])
def test_our_own_jobs_never_leave_and_always_survive(ours):
    live = file_of(job(**ours))
    assert units_of(live) == CRON.parse(live, HERE) == {}
    for units in ({}, units_of(file_of(JOB))):
        assert jobs_in(CRON.embed(units, live, HERE)) == [job(**ours)]


def test_a_rewritten_job_keeps_its_run_state():
    live = file_of(job(last_status="ok", model_snapshot="m", repeat={"times": None, "completed": 7}))
    (written,) = jobs_in(CRON.embed(units_of(file_of(job(prompt="New"))), live, HERE))
    assert written == jobs_in(live)[0] | {"prompt": "New"}


def test_the_readable_form_shows_text_without_escapes():
    (value,) = units_of(file_of(job(prompt='Use\nKEY="abc"', origin={"chat_id": "42"}))).values()
    assert {'KEY="abc"', "origin.chat_id: 42"} <= set(CRON.readable(value).splitlines())
    assert (CRON.label("j", value), json.loads(value)["origin"]) == ("Digest", {"chat_id": "42"})


texts = st.text(max_size=8) | st.sampled_from(["/home/a/.hermes/x", "\ud83d", "\u2028"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["times", "completed", "x"]), inner),
    max_leaves=4,
)
fields = st.dictionaries(st.sampled_from(["name", "skills", "skill", "repeat", "enabled", "wrap_response"]), values)


@settings(max_examples=60)
@given(st.lists(fields, max_size=3))
def test_every_value_survives_embedding_and_storing(changes):
    jobs = [job(id=f"j{number}", **change) for number, change in enumerate(changes)]
    units = units_of(file_of(*jobs))
    elsewhere = Context(root="/opt/data")
    assert jobs_in(CRON.embed(units, file_of(*jobs), HERE)) == jobs
    assert CRON.project(CRON.embed(units, None, elsewhere), elsewhere).units == units
    assert CRON.parse(CRON.render(units, None, HERE), HERE) == units
    assert all((CRON.readable(value) + CRON.label(unit, value)).encode() for unit, value in units.items())
