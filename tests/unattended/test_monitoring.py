"""A backup that stops is noticed: by status, by a dead man's switch, in the log of runs and by doctor."""

import json
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from replicator.home import Home
from replicator.settings.saved import STAND_IN, without_secrets
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.loading import load_yaml
from replicator.unattended.run_log import LoggedRun, log_run, logged_runs
from support.hindsight_stub import Stub
from support.tokens import fake_token

SILENT = (0, "", "")
KEY = "c0ffee-and-cake"


class Monitor(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.pings.append((self.path, self.headers["Authorization"]))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def monitor():
    with HTTPServer(("127.0.0.1", 0), Monitor) as server:
        server.pings, server.status = [], 200
        server.url = f"http://127.0.0.1:{server.server_port}/{KEY}?status=up"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def away(fleet):
    fleet.bare.rename(fleet.folder / "away")
    return lambda: (fleet.folder / "away").rename(fleet.bare)


def test_status_exits_3_from_a_failed_sync_until_a_good_one(fleet):
    a = fleet.join("a")
    a.sync()
    come_back = away(fleet)
    assert a.run("tick") == SILENT
    assert a.run("status", "--json", expect=3).json["needs_person"]
    come_back()
    assert "try again: hermes-replicator sync" in a.run("status", "--quiet", expect=3).out
    assert a.run("tick") == SILENT, "a failure that was never reported ends without a word"
    a.run("status")


def test_the_end_of_a_failure_waits_for_a_tick_that_is_heard(fleet):
    a = fleet.join("a")
    a.set("tick: {grace: 0}")
    come_back = away(fleet)
    a.run("tick", expect=1)
    come_back()
    unheard = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([sys.executable, "-m", "replicator", "tick", "--home", a.root], check=True, **unheard)
    [line] = a.run("tick").out.splitlines()
    assert "sync step works again" in line and a.run("tick") == SILENT


def test_only_a_good_tick_pings(fleet, monitor):
    a = fleet.join("a")
    a.set(f"tick: {{ping: '{monitor.url}'}}")
    assert a.run("tick") == a.run("tick") == SILENT
    assert monitor.pings == [(f"/{KEY}?status=up", None)] * 2
    a.run("tick", "--dry-run")
    come_back = away(fleet)
    a.run("tick")
    come_back()
    a.run("pre-deploy")
    a.run("tick")
    a.run("pre-deploy", "--cancel")
    rebuilt = fleet.home("rebuilt")
    rebuilt.run("post-deploy", fleet.url, "--name", "a")
    assert "taken over" in a.run("tick").out and len(monitor.pings) == 2

    assert KEY.encode() not in fleet.everything()
    assert "HERMES_REPLICATOR_PING, which is not in the home's .env" in rebuilt.run("tick").out
    rebuilt.write(".env", f"HERMES_REPLICATOR_PING={monitor.url.replace('//', '//me:p%40ss@')}\n")
    assert "ping step works again" in rebuilt.run("tick").out
    assert monitor.pings[2:] == [(f"/{KEY}?status=up", "Basic bWU6cEBzcw==")]


@pytest.mark.parametrize("fault", ["HTTP 404", "cannot be reached", "is not an http or https address"])
def test_a_failed_ping_fails_no_tick_and_shows_no_address(fleet, monitor, fault):
    a, url = fleet.join("a"), monitor.url
    monitor.status = 404
    if fault == "cannot be reached":
        monitor.shutdown()
        monitor.server_close()
    elif fault != "HTTP 404":
        url = url.removeprefix("http://")
    a.set(f"tick: {{grace: 0, ping: '{url}'}}")
    a.skill("one")
    said = a.run("tick").out
    assert fault in said and "skills/one/SKILL.md" in fleet.paths() and a.run("tick") == SILENT
    said += "".join(a.run(*words).out for words in (["tick", "--json"], ["log", "--runs"], ["status"], ["doctor"]))
    assert KEY not in said and KEY.encode() not in fleet.everything()


@pytest.mark.parametrize(
    "text",
    [
        "# Mine\ntick:\n  ping: https://example.com/KEY  # was: https://example.com/KEY\n",
        "tick: {ping: https://example.com/KEY, grace: 0}\n",
        "tick:\r\n  'ping': \"https://example.com/KEY\"\r\n",
        'tick:\n  ping: "https:\\/\\/example.com/\\\n    KEY"\n',
        "tick:\n  # ping: https://example.com/KEY\n  ping: ${HERMES_REPLICATOR_PING}\n",
        "tick:\n  ping: >\n    https://example.com/KEY\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_saved_settings_lack_the_address_however_it_is_written(text, encoding):
    saved = decode(without_secrets(text.encode(encoding)))
    ours, theirs = load_yaml(text)["tick"], load_yaml(saved)["tick"]
    assert "KEY" not in saved and theirs.pop("ping").strip("${}") == STAND_IN[1:]
    assert theirs == {name: value for name, value in ours.items() if name != "ping"}


def test_the_log_keeps_what_unattended_runs_said(fleet):
    a = fleet.join("a")
    assert "No unattended run" in a.run("log", "--runs").out
    a.write("scripts/key.sh", f"KEY={fake_token()}\n")
    a.run("tick", "--dry-run")
    notice = a.run("tick").out
    a.run("tick")
    a.skill("one")
    a.run("sync", "--quiet", expect=3)
    away(fleet)
    a.run("tick")
    a.run("tick")
    failed, moved, noticed = a.run("log", "--runs", "--json").json["runs"]
    assert noticed["said"] == notice.strip() and "held: scripts/key.sh" in notice
    assert (moved["command"], moved["account"], moved["exit_code"]) == ("sync", "out: 1 skill", 3)
    assert (failed["said"], failed["times"]) == ("", 2) and failed["failed"].startswith("sync: ")
    shown = a.run("log", "--runs", "-n", "1").out
    assert "last unattended tick: just now" in shown and "(2 times)" in shown and "and 2 older" in shown
    a.run("log", "--runs", "skills", expect=2)


def test_the_log_is_bounded_and_work_pushes_no_notice_out(tmp_path):
    home = Home(tmp_path)
    home.state_dir.mkdir()
    (home.state_dir / "runs.json").write_text('{"format": 1, "runs": [[1]]}')
    log_run(home, LoggedRun(0, "tick", 0, "", "conflict" * 10_000, ""))
    for number in range(150):
        log_run(home, LoggedRun(number, "tick", 0, f"out: {number} skills", "", ""))
    notice, *work = logged_runs(home)
    assert 0 < len(notice.said) < 5000 and [run.at for run in work] == list(range(50, 150))


def test_doctor_gives_the_age_of_the_bank_snapshot_and_the_digest(fleet, monkeypatch):
    def runs():
        findings = a.run("doctor", "--json").json["findings"]
        return [(each["grade"], each["message"]) for each in findings if each["check"] == "runs"][1:]

    a, stub = fleet.join("a"), Stub()
    a.sync()
    assert runs() == []
    try:
        stub.retain("hermes", {"one": "Ada likes tea."})
        a.write(".env", f"HINDSIGHT_API_URL={stub.url}\n")
        assert runs() == [("ok", "no bank snapshot is on record")]
        a.run("tick")
    finally:
        stub.stop()
    a.run("digest", "--agents-file", a / "AGENTS.md")
    assert runs() == [("ok", "last bank snapshot just now"), ("ok", "last digest just now")]
    later = time.time() + 3 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert json.loads(a.run("tick", "--json").out)["failures"][0]["step"] == "banks"
    late = "last bank snapshot 3 days ago; one is due every 1d"
    assert runs() == [("warning", late), ("ok", "last digest 3 days ago")]
