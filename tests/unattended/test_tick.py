"""tick says nothing unless a person is needed, and then says it once."""

import json
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from replicator.home import Home, run_lock
from replicator.hooks import pre_deploy, tick
from replicator.system.locks import file_lock
from support.chats import Chats
from support.fleet import MEMORY, Fleet, job
from support.hindsight_stub import Stub
from support.servers import http_server
from support.tokens import fake_token

SILENT = (0, "", "")
QUARTER, DAY = 900, 86400


@pytest.fixture
def later(monkeypatch):
    """Moves the clock of the two commands."""
    offset = [0]
    for module in (tick, pre_deploy):
        monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: time.time() + sum(offset)))
    return offset.append


@pytest.fixture
def served(tmp_path, monkeypatch):
    with http_server(tmp_path) as server:
        repo = server.new_repo().use(monkeypatch)
        yield server, Fleet(tmp_path, repo.url, repo.path).join("a")


def ticks(machine, later, count):
    """The exit codes of ticks a quarter of an hour apart."""
    codes = []
    for _ in range(count):
        ran = machine.run("tick", expect=None)
        assert ran.code or ran == SILENT
        codes.append(ran.code)
        later(QUARTER)
    return codes


def collide(a, b, text):
    a.write("scripts/run.sh", f"echo {text} a\n")
    b.write("scripts/run.sh", f"echo {text} b\n")
    a.sync()


@pytest.mark.parametrize(
    ("mode", "sends", "adds", "updates"),
    [("sync", True, True, True), ("merge", False, True, False), ("push-only", True, False, False)],
)
def test_a_setting_picks_what_it_runs(fleet, mode, sends, adds, updates):
    a, b = fleet.join("a", "b")
    a.write("scripts/old.sh", "one\n")
    fleet.settle(a, b)
    a.write("scripts/old.sh", "two\n")
    a.skill("theirs")
    a.sync()
    b.skill("ours")
    b.set(f"tick: {{mode: {mode}}}")
    assert b.run("tick") == SILENT
    assert ("skills/ours/SKILL.md" in fleet.paths()) == sends
    assert (b.has("skills/theirs"), b.read("scripts/old.sh") == "two\n") == (adds, updates)


def test_a_conflict_is_said_once_and_again_if_it_returns(fleet):
    a, b = fleet.join("a", "b")
    collide(a, b, "first")
    assert "conflict: scripts/run.sh" in b.run("tick", "--dry-run").out
    said = b.run("tick").out
    assert "conflict: scripts/run.sh" in said and "resolve scripts/run.sh" in said
    assert b.run("tick") == SILENT

    b.write("scripts/key.sh", f"KEY={fake_token()}\n")
    said = b.run("tick").out
    assert "held: scripts/key.sh" in said and "run.sh" not in said and fake_token() not in said
    b.write("scripts/key.sh", f"# moved down\nKEY={fake_token()}\n")
    b.write("scripts/run.sh", a.read("scripts/run.sh"))
    assert b.run("tick") == SILENT

    collide(a, b, "second")
    assert "conflict: scripts/run.sh" in b.run("tick").out


def test_a_held_memory_is_not_news_again_after_a_run_that_skipped_memories(fleet):
    a = fleet.join("a")
    a.memory = [f"The key is {fake_token()}"]
    a.set("snapshot_every: 1h")
    assert f"held: {MEMORY}" in a.run("tick").out
    assert a.run("tick", "--json").json["snapshots_skipped"]
    a.edit(".replicator/settings.yaml", "snapshot_every: 1h", "")
    assert a.run("tick") == SILENT


def test_news_that_was_thrown_away_is_still_news(fleet):
    a, b = fleet.join("a", "b")
    collide(a, b, "first")
    unheard = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([sys.executable, "-m", "replicator", "tick", "--home", b.root], check=True, **unheard)
    assert "instances/b/scripts/run.sh" in fleet.paths()
    assert "conflict: scripts/run.sh" in b.run("tick").out


def test_finished_sessions_are_summarized_before_each_push(fleet, hermes, tmp_path_factory):
    a = fleet.join("a")
    a.set("summaries: {sync: true}")
    chats = Chats(hermes, a.root, tmp_path_factory)
    for command in ("tick", "pre-deploy"):
        chats.session(f"before-{command}", "cli", ended_at=time.time() - 7200)
        chats.turn(f"before-{command}", "Fix the build", ago=7300)
        a.run(command)
        assert f"before-{command}" in fleet.show("summaries/data/sessions.jsonl")


def test_a_notice_is_said_once(fleet):
    a, b = fleet.join("a", "b")
    a.jobs = b.jobs = [job("nightly")]
    a.sync()
    assert "note: cron/jobs.json" in b.run("tick").out and not b.jobs["nightly"]["enabled"]
    assert b.run("tick") == SILENT


def test_a_file_that_hermes_has_locked_is_news_only_the_second_time(fleet, monkeypatch):
    monkeypatch.setattr("replicator.engine.apply._LOCK_WAIT", 0)
    a, b = fleet.join("a", "b")
    a.memory, b.memory = ["Ada likes tea."], []
    a.sync()
    with file_lock(b / f"{MEMORY}.lock", 0):
        assert b.run("tick") == SILENT
        assert "kept it locked" in b.run("tick").out
        assert b.run("tick") == SILENT


def test_a_replaced_home_is_told_once(fleet):
    old = fleet.join("a")
    fleet.home("new").run("post-deploy", fleet.url, "--name", "a")
    assert "taken over the name a" in old.run("tick").out
    assert old.run("tick") == SILENT


@pytest.mark.parametrize("other", [run_lock, lambda home: file_lock(home.state_dir / "tick.lock", 0)])
def test_an_overlapping_run_is_silent(fleet, other):
    a = fleet.join("a")
    a.set("tick: {grace: 0}")
    with other(Home(a.root)):
        assert a.run("tick") == SILENT
        assert a.run("tick", "--json").json["skipped"] == "busy"


def test_an_outage_is_reported_when_it_lasts_and_then_daily(served, later):
    server, a = served
    server.intercept = lambda request: request.answer(503, headers={"Retry-After": "3600"})
    assert ticks(a, later, 7) == [0, 0, 0, 0, 1, 0, 0]
    later(DAY)
    said = a.run("tick", expect=1).err
    assert "503" in said and "has failed since" in said

    server.intercept = None
    assert a.run("tick").out.startswith("The sync step works again. It had failed since ")
    assert a.run("tick") == SILENT
    server.intercept = lambda request: request.answer(503, headers={"Retry-After": "3600"})
    assert ticks(a, later, 5) == [0, 0, 0, 0, 1]


def test_a_night_asleep_between_two_failures_is_no_outage(fleet, later):
    a = fleet.join("a")
    fleet.bare.rename(fleet.folder / "unmounted")
    assert a.run("tick") == SILENT
    later(DAY)
    assert a.run("tick", "--json").json["failures"][0]["kind"] == "unreachable"


def test_what_cannot_pass_by_itself_is_reported_at_once(served, later, monkeypatch):
    _, a = served
    monkeypatch.setenv("HERMES_REPLICATOR_TOKEN", "revoked")
    assert ticks(a, later, 2) == [1, 0]
    a.set("tick: {remind: 0}")
    assert ticks(a, later, 2) == [1, 1]


def test_broken_settings_are_reported_once(fleet):
    a = fleet.join("a")
    a.set("tick: {mode: both}")
    assert "tick.mode must be one of" in a.run("tick", expect=1).err
    assert a.run("tick") == SILENT


@pytest.mark.parametrize("damage", ["", "[]", '{"format": 1, "said": 3}', '{"format": 1, "said": {}, "failing": [1]}'])
def test_damaged_records_stop_nothing(fleet, damage):
    a = fleet.join("a")
    a.write(".replicator/tick.json", damage)
    a.write(".replicator/pause.json", damage)
    a.skill("one")
    assert a.run("tick") == SILENT and "skills/one/SKILL.md" in fleet.paths()


def test_the_pause_times_out_and_that_is_said_once(fleet, later):
    a = fleet.join("a")
    later(-3 * 3600)
    a.run("pre-deploy")
    a.skill("one")
    assert "timed out" in a.run("tick").out and "skills/one/SKILL.md" in fleet.paths()
    assert a.run("tick") == SILENT


def test_banks_are_saved_daily_and_their_failure_stops_nothing(fleet, later):
    a, stub = fleet.join("a"), Stub()
    try:
        stub.retain("hermes", {"one": "Ada likes tea."})
        a.write(".env", f"HINDSIGHT_API_URL={stub.url}\n")
        assert a.run("tick") == SILENT and any(path.startswith("banks/") for path in fleet.paths())
        stub.retain("hermes", {"two": "Bo lives in Oslo."})
        later(DAY - QUARTER)
        assert a.run("tick") == SILENT and b"Oslo" not in fleet.everything()
        later(QUARTER)
        assert a.run("tick") == SILENT and b"Oslo" in fleet.everything()
    finally:
        stub.stop()
    later(DAY)
    a.set("tick: {grace: 0}")
    a.skill("one")
    assert "banks snapshot" in a.run("tick", expect=1).err
    assert "skills/one/SKILL.md" in fleet.paths()


def test_an_idle_tick_loads_no_library_that_it_does_not_use(fleet):
    a = fleet.join("a")
    a.run("tick")
    code = (
        "import json, sys; from replicator.cli.main import main; main(sys.argv[1:]); print(json.dumps([*sys.modules]))"
    )
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code, "tick", "--home", a.root]))
    assert "replicator.operations.sync" in loaded
    assert not {"pyrage", "rich", "urllib3", "sqlite3", "deepdiff", "replicator.sealed"}.intersection(loaded)
