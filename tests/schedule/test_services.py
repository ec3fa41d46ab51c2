"""launchd, Task Scheduler and `--watch`, against stand-ins for their programs."""

import json
import os
import plistlib
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from replicator.home import Home
from replicator.schedule import launchers
from replicator.schedule.schedulers import problems
from support.command import run
from support.schedulers import use_stand_ins
from support.tools import program

MANAGERS = ("systemd", "launchd", "schtasks")


@pytest.fixture
def home(tmp_path, monkeypatch):
    use_stand_ins(tmp_path, monkeypatch)
    (tmp_path / "Zoë's <100%> & home").mkdir()
    return Home(tmp_path / "Zoë's <100%> & home")


def schedule(home, *words, expect=0):
    return run("schedule", *words, "--home", home.root, expect=expect)


def jobs(user):
    return sorted(path.name.split("-")[2] for path in (user / "enabled").iterdir())


@pytest.mark.parametrize("scheduler", MANAGERS)
def test_watch_takes_the_place_of_tick_and_is_repaired_and_removed(home, user, scheduler):
    schedule(home, "install", "--with", scheduler, "--digest")
    assert jobs(user) == ["digest", "tick"]
    assert "watch" not in json.loads((home.state_dir / "schedule.json").read_text())
    assert schedule(home, "install", "--with", scheduler, "--digest", "--json").json["installed"] == []
    said = schedule(home, "install", "--with", scheduler, "--watch").out
    assert "Scheduled `watch`, asking the remote every 1m" in said and jobs(user) == ["watch"] and problems(home) == []
    next((user / "enabled").iterdir()).unlink()
    assert "watch is missing" in schedule(home, expect=3).out
    schedule(home, "repair")
    assert jobs(user) == ["watch"]
    schedule(home, "install", "--with", "cron")
    assert jobs(user) == []
    schedule(home, "install", "--with", scheduler, "--watch")
    schedule(home, "remove")
    assert jobs(user) == os.listdir(home.root / "scripts") == []
    assert list(user.rglob("hermes-replicator-*")) == []


def test_systemd_accepts_the_service_which_is_the_default_on_linux(home, user, tmp_path):
    assert schedule(home, "install", "--watch", "--json").json["scheduler"] == "systemd"
    [unit] = (user / ".config/systemd/user").iterdir()
    verify = [program("systemd-analyze"), "--user", "verify", unit]
    done = subprocess.run(verify, env={**os.environ, "XDG_RUNTIME_DIR": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 0 and "hermes-replicator" not in done.stderr and "Restart=always" in unit.read_text()


def test_the_service_is_the_program_itself_so_that_a_signal_reaches_it(home, user, monkeypatch):
    monkeypatch.setattr(launchers, "this_program", lambda: ["/bin/sh", "-c", 'echo $$ "$0" "$@"'])
    schedule(home, "install", "--with", "launchd", "--watch", "--every", "5m")
    agent = plistlib.loads(next((user / "Library/LaunchAgents").iterdir()).read_bytes())
    assert agent["KeepAlive"] and "StartInterval" not in agent
    with subprocess.Popen(agent["ProgramArguments"], stdout=subprocess.PIPE, text=True) as service:
        assert service.stdout.read() == f"{service.pid} watch --every 5m --quiet --home {home.root}\n"


def test_an_agent_fires_at_its_interval(home, user):
    schedule(home, "install", "--with", "launchd", "--every", "7m")
    [file] = (user / "Library/LaunchAgents").iterdir()
    agent = plistlib.loads(file.read_bytes())
    assert (agent["Label"], agent["StartInterval"]) == (file.stem, 420)


def test_a_task_runs_on_battery_and_an_edit_to_it_is_noticed(home, user, origin):
    run("init", origin, "--name", "laptop", "--home", home.root)
    schedule(home, "install", "--with", "schtasks", "--every", "90m")
    [file] = (user / "enabled").iterdir()
    task, launcher = ElementTree.parse(file), launchers.launcher_path(home, "tick")
    assert task.findtext(".//{*}DisallowStartIfOnBatteries") == "false"
    assert task.findtext(".//{*}Arguments") == f'"{launcher}"'
    subprocess.run([sys.executable, launcher], check=True)
    assert run("log", "--runs", "--json", "--home", home.root).json["last_tick"]

    # Windows gives it back in the console's encoding, and with the interval in its own words.
    text = file.read_text("utf-16").replace("PT90M", "PT1H30M")
    file.write_text(text, "cp850")
    assert problems(home) == []
    for edited in (text.replace("1H30M", "2H"), text.replace("<Settings>", "<Settings><Enabled>false</Enabled>")):
        file.write_text(edited, "cp850")
        assert "paused or altered" in problems(home)[0].message


def test_a_repair_after_an_upgrade_starts_the_service_anew(home, user, monkeypatch):
    schedule(home, "install", "--with", "schtasks", "--watch")
    schedule(home, "repair")
    monkeypatch.setattr(launchers, "__version__", "99.0")
    assert "out of date" in schedule(home, expect=3).out
    schedule(home, "repair")
    assert len((user / "started").read_text().splitlines()) == 2
