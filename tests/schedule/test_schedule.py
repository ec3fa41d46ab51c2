"""`schedule` with systemd and cron. Stand-ins take the place of this machine's own systemctl and crontab."""

import json
import os
import subprocess
import sys

import pytest

from replicator.doctor.machine import check_schedule
from replicator.home import Home, run_lock
from replicator.schedule import launchers
from replicator.schedule.schedulers import problems, reinstall
from replicator.system.locks import file_lock
from support.clones import commit_files, write
from support.command import run
from support.schedulers import use_stand_ins
from support.stores import git
from support.tools import program

EVERYTHING = ("--digest", "--autocommit", "--consolidate")


@pytest.fixture(autouse=True)
def _stand_ins(tmp_path, monkeypatch):
    use_stand_ins(tmp_path, monkeypatch)


@pytest.fixture
def home(tmp_path):
    folder = tmp_path / """Zoë's "100%" $HOME"""
    folder.mkdir()
    return Home(folder)


def schedule(home, *words, expect=0):
    return run("schedule", *words, "--home", home.root, expect=expect)


def units(user):
    return sorted((user / ".config/systemd/user").glob("hermes-replicator-*"))


def launch(home, key):
    return subprocess.run([sys.executable, launchers.launcher_path(home, key)], capture_output=True, text=True)


def test_cron_lines_are_never_doubled_and_others_stay(home, user, tmp_path):
    theirs = b"MAILTO=me\n\n# caf\xe9\n0 3 * * * backup\n"
    (user / "crontab").write_bytes(theirs)
    schedule(home, "install", "--with", "cron", *EVERYTHING)
    assert schedule(home, "install", "--with", "cron", *EVERYTHING, "--json").json["installed"] == []
    lines = (user / "crontab").read_bytes().removeprefix(theirs).decode().splitlines()
    assert [line.split()[:2] for line in lines] == [["*/15", "*"], ["*/5", "*"], ["0", "*/1"], ["0", "*/1"]]

    schedule(home, "install", "--with", "cron", "--every", "1d")
    assert (user / "crontab").read_bytes().removeprefix(theirs).startswith(b"0 0 * * * ")
    assert os.listdir(home.root / "scripts") == ["hermes-replicator-tick.py"]
    (tmp_path / "other").mkdir()
    schedule(Home(tmp_path / "other"), "install", "--with", "cron")
    schedule(home, "remove")
    assert (user / "crontab").read_bytes().count(b"# hermes-replicator") == 1
    schedule(Home(tmp_path / "other"), "remove")
    assert (user / "crontab").read_bytes() == theirs
    assert problems(home) is None and not os.listdir(home.root / "scripts")


def test_a_cron_line_runs_in_a_bare_environment(home, user, origin, project):
    schedule(home, "install", "--with", "cron", "--repo", project)
    write(project, {"AGENTS.md": "new rule"})
    command = (user / "crontab").read_text().splitlines()[1].split(" ", 5)[5]
    assert "%" not in command.replace("\\%", "")
    env = {"HOME": str(user), "PATH": "/usr/bin:/bin"}
    done = subprocess.run(["sh", "-c", command.replace("\\%", "%")], env=env, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert git(origin, "show", "main:AGENTS.md") == "new rule"


def test_systemd_accepts_the_units(home, user, tmp_path):
    schedule(home, "install", "--with", "systemd", "--every", "7m", *EVERYTHING)
    env = {**os.environ, "XDG_RUNTIME_DIR": str(tmp_path)}
    verify = [program("systemd-analyze"), "--user", "verify", *units(user)]
    done = subprocess.run(verify, env=env, capture_output=True, text=True)
    assert (len(units(user)), done.returncode) == (8, 0) and "hermes-replicator" not in done.stderr, done.stderr
    service, timer = (unit.read_text() for unit in units(user)[-2:])
    assert "OnUnitActiveSec=7min" in timer
    assert r"""Zoë's \"100%%\" $$HOME/scripts/hermes-replicator-tick.py" """.strip() in service
    assert len(os.listdir(user / "enabled")) == 4


def test_a_change_of_scheduler_leaves_nothing_behind(home, user):
    schedule(home, "install", "--with", "systemd")
    schedule(home, "install", "--with", "cron")
    assert units(user) == os.listdir(user / "enabled") == []
    schedule(home, "install", "--with", "systemd")
    assert (user / "crontab").read_text() == "" and len(units(user)) == 2


@pytest.mark.parametrize("scheduler", ["cron", "systemd", "launchd"])
def test_a_dry_run_or_a_scheduler_out_of_reach_changes_nothing(home, user, scheduler):
    assert "Would schedule `tick` every 15m" in schedule(home, "install", "--with", scheduler, "--dry-run").out
    (user / "broken").touch()
    schedule(home, "install", "--with", scheduler, expect=1)
    assert os.listdir(home.root) == units(user) == [] and not (user / "crontab").exists()


def test_a_rebuilt_machine_gets_its_schedule_from_the_record(home, user, tmp_path, monkeypatch):
    git(user, "init", "-q", "project")
    commit_files(user / "project", {"AGENTS.md": ""})
    schedule(home, "install", "--with", "systemd", "--every", "2h", "--repo", user / "project", "--without-block")
    record = (home.state_dir / "schedule.json").read_text()
    assert sys.prefix not in record and str(user) not in record

    rebuilt, other = Home(tmp_path / "rebuilt"), tmp_path / "other user"
    monkeypatch.setenv("HOME", str(other))
    assert reinstall(rebuilt) == []
    write(rebuilt.state_dir, {"schedule.json": record})
    assert len(problems(rebuilt)) == 5
    assert reinstall(rebuilt) == [
        "Scheduled `tick` every 2h, with systemd.",
        f"Scheduled `autocommit --repo {other}/project --without-block` every 1h, with systemd.",
        "the scheduled autocommit fails until its repo is cloned to ~/project",
    ]
    (other / "project").mkdir()
    assert problems(rebuilt) == reinstall(rebuilt) == []


def test_a_stopped_timer_is_shown_and_repaired(home, user):
    schedule(home, "install", "--with", "systemd")
    next((user / "enabled").iterdir()).unlink()
    assert "hermes-replicator-tick is missing, paused" in schedule(home, expect=3).out
    schedule(home, "repair")
    assert schedule(home).out == "`tick` every 15m, with systemd\n"


@pytest.mark.parametrize(
    "fields",
    [
        {"scheduler": "at"},
        {"minutes": "5\n* * * * * echo"},
        {"minutes": True},
        {"minutes": 0},
        {"deliver": "--help"},
        {"repo": "--json"},
        {"repo": "/a\nb"},
        {"command": "echo"},
        {"format": None},
    ],
)
def test_a_bad_record_schedules_nothing_and_can_be_replaced(home, user, fields):
    write(home.state_dir, {"schedule.json": json.dumps({"format": 1, "scheduler": "cron"} | fields)})
    assert "cannot be used" in schedule(home, "repair", expect=1).err and not (user / "crontab").exists()
    assert "schedule install" in problems(home)[0].hint
    schedule(home, "install", "--with", "cron")
    assert problems(home) == []


def test_a_newer_record_is_not_overwritten(home):
    write(home.state_dir, {"schedule.json": '{"format": 2}'})
    assert "upgrade" in schedule(home, "install", "--with", "cron", expect=1).err


@pytest.mark.parametrize(
    "words",
    [
        "install --every soon",
        "install --every 0",
        "install --every 90s",
        "install --every 45m --with cron",
        "install --without-block",
        "install --with cron --deliver telegram",
        "remove --digest",
        "install --watch --with cron",
        "install --watch --with hermes",
        "install --watch --deliver telegram",
    ],
)
def test_wrong_words_change_nothing(home, words):
    schedule(home, *words.split(), expect=2)
    assert os.listdir(home.root) == []


def test_a_launcher_is_silent_on_an_overlap_and_loud_on_a_failure(home, origin):
    run("init", origin, "--name", "laptop", "--home", home.root)
    schedule(home, "install", "--with", "cron", "--autocommit")
    with run_lock(home):
        run("autocommit", "--home", home.root, expect=75)
        done = launch(home, "autocommit")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    home.settings_file.write_text("remot: x")
    done = launch(home, "autocommit")
    assert done.returncode == 1 and "no setting remot" in done.stderr


def test_jobs_that_fall_due_together_take_turns(home, tmp_path, monkeypatch):
    log = tmp_path / "log"
    steps = f"echo start >> '{log}'; sleep 0.2; echo end >> '{log}'"
    monkeypatch.setattr(launchers, "this_program", lambda: ["/bin/sh", "-c", steps])
    schedule(home, "install", "--with", "cron", "--autocommit")
    with subprocess.Popen([sys.executable, launchers.launcher_path(home, "tick")]):
        launch(home, "autocommit")
    assert log.read_text().split() == ["start", "end", "start", "end"]


def test_a_program_that_has_moved_is_noticed(home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(launchers, "this_program", lambda: ["/gone/python"])
        schedule(home, "install", "--with", "cron")
    assert "out of date" in problems(home)[0].message


def test_the_doctor_gives_a_missing_repo_its_fix_whatever_its_name(home, tmp_path):
    repo = tmp_path / "notes; schedule repair"
    git(tmp_path, "init", "-q", repo)
    schedule(home, "install", "--with", "cron", "--repo", repo)
    repo.rename(tmp_path / "moved")
    [finding] = check_schedule(home)
    assert finding.message.endswith(f"cloned to {repo}") and (finding.fix, finding.repair) == ("clone it there", None)


@pytest.mark.parametrize("words", [("install", "--with", "cron", "--digest"), ("repair",), ("remove",)])
def test_a_dry_run_changes_no_file_and_does_not_wait_for_the_lock(home, user, words):
    def everything():
        return {path: path.is_file() and path.read_bytes() for top in (home.root, user) for path in top.rglob("*")}

    schedule(home, "install", "--with", "systemd", "--autocommit")
    (user / "enabled" / next(unit.name for unit in units(user) if unit.suffix == ".timer")).unlink()
    before = everything()
    with file_lock(home.state_dir / "schedule.lock", 0):
        assert "Would " in schedule(home, *words, "--dry-run").out
    assert everything() == before
