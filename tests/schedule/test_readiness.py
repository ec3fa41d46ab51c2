"""A schedule that would never fire, or never be heard, is installed with a warning and the better choice."""

import sys
import time

import pytest

from replicator.home import Home
from replicator.live.gateway import fires_jobs
from replicator.schedule.readiness import scheduler_that_fires, why_nobody_hears
from replicator.schedule.record import Schedule
from support.hints import hint, paste
from support.schedulers import gateway_lock, use_stand_ins


@pytest.fixture
def a(fleet, hermes, tmp_path, monkeypatch):
    use_stand_ins(tmp_path, monkeypatch)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{hermes.bin}:/usr/bin:/bin")
    return fleet.join("a")


def finding(machine, check):
    return next(each for each in machine.run("doctor", "--json").json["findings"] if each["check"] == check)


def test_without_a_gateway_the_hint_installs_a_scheduler_that_fires(a):
    ran = a.run("schedule", "install", "--every", "5m", "--quiet")
    assert "nothing will fire, since no gateway runs" in ran.out and len(a.jobs) == 1
    assert finding(a, "schedule")["grade"] == "warning" and "no gateway" in a.run("schedule").out
    with gateway_lock(a.root):
        assert finding(a, "schedule")["grade"] == "ok"
    assert "Scheduled `tick` every 5m, with systemd" in paste(hint(ran, "--with")).out
    assert finding(a, "schedule")["grade"] == "ok" and a.jobs == {}


def test_doctor_offers_only_a_schedule_that_fires(a, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("replicator.schedule.readiness.scheduler_that_fires", lambda *_: None)
        assert "hermes-replicator watch" in finding(a, "schedule")["fix"]
    assert "nothing will fire" not in paste(finding(a, "schedule")["fix"]).out
    assert finding(a, "schedule")["grade"] == "ok"


def test_a_real_gateway_is_known_by_its_lock(any_hermes, tmp_path):
    held = any_hermes.python(
        tmp_path,
        f"""
        import subprocess
        from gateway.status import acquire_gateway_runtime_lock
        acquire_gateway_runtime_lock()
        code = "from replicator.live.gateway import *; print(fires_jobs(Home({str(tmp_path)!r})))"
        result = subprocess.check_output([{sys.executable!r}, "-c", code], text=True)
        """,
    )
    assert held == "True\n" and (tmp_path / "gateway.lock").exists() and not fires_jobs(Home(tmp_path))


def test_the_best_scheduler_that_would_fire(a, user, tmp_path):
    home = Home(a.root)
    with gateway_lock(a.root):
        assert scheduler_that_fires(home, Schedule()) == "hermes"
        assert scheduler_that_fires(home, Schedule("systemd", watch=True)) == "systemd"
    assert scheduler_that_fires(home, Schedule()) == "systemd"
    (tmp_path / "bin/systemctl").write_text("#!/bin/sh\nexit 1\n")
    assert scheduler_that_fires(home, Schedule()) == "cron"
    assert scheduler_that_fires(home, Schedule(minutes=45)) is None
    (tmp_path / "proc/7/comm").unlink()
    assert scheduler_that_fires(home, Schedule()) is None
    ran = a.run("schedule", "install", "--with", "cron")
    assert "no cron daemon runs" in ran.out and hint(ran, " watch") and (user / "crontab").exists()


@pytest.mark.parametrize(
    ("deliver", "files", "is_heard"),
    [
        ("origin", {}, False),
        ("origin", {".env": "TELEGRAM_HOME_CHANNEL=\n"}, False),
        ("origin", {".env": "\ufeffMATRIX_HOME_ROOM=!a:b\r\n"}, True),
        ("origin", {"config.yaml": "TELEGRAM_HOME_CHANNEL: '12'\n"}, True),
        ("slack", {".env": "TELEGRAM_HOME_CHANNEL=12\n"}, False),
        ("slack,telegram", {".env": "TELEGRAM_HOME_CHANNEL=12\n"}, True),
        ("local", {".env": "TELEGRAM_HOME_CHANNEL=12\n"}, False),
        ("telegram:12", {}, True),
        ("local", {".replicator/settings.yaml": "tick: {ping: $PING}\n"}, True),
    ],
)
def test_whether_hermes_can_deliver(fleet, deliver, files, is_heard):
    a = fleet.home("a")
    for path, text in files.items():
        a.write(path, text)
    assert (why_nobody_hears(Home(a.root), Schedule(deliver=deliver)) is None) == is_heard


def test_cron_is_heard_only_by_mail(a, user, tmp_path):
    def warnings():
        return a.run("schedule", "install", "--with", "cron", "--json").json["warnings"]

    assert "no sendmail" in warnings()[0]["message"] and "log --runs" in warnings()[0]["hint"]
    a.write(".env", "TELEGRAM_HOME_CHANNEL=12\n")
    with gateway_lock(a.root):
        assert "--with hermes" in warnings()[0]["hint"]
    (tmp_path / "bin/sendmail").touch(0o755)
    assert warnings() == []
    (user / "crontab").write_text('MAILTO=""\n')
    assert "MAILTO is empty" in warnings()[0]["message"]


def test_doctor_misses_the_ticks_of_a_machine_that_is_awake_whatever_is_synced_by_hand(a, monkeypatch):
    def pass_two_hours(*clocks):
        for clock in clocks:
            real = getattr(time, clock)
            monkeypatch.setattr(time, clock, lambda real=real: real() + 7200)

    a.run("schedule", "install", "--with", "cron")
    a.sync()
    pass_two_hours("time")
    assert finding(a, "runs")["grade"] == "ok", "it was asleep"
    pass_two_hours("time", "monotonic")
    a.sync()
    assert "none has run since" in finding(a, "runs")["message"]
    a.run("tick")
    assert finding(a, "runs")["message"].endswith("last tick just now")
