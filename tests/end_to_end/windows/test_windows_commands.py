"""The commands around a sync, and their output, on Windows."""

import time

from support.fleet import git
from support.wine import PATIENCE, on_z


def test_looking_verifying_and_rolling_back(fleet, mixed):
    linux, windows = mixed
    linux.memory = ["Likes tea"]
    linux.skill("notes")
    linux.sync()
    windows.sync()
    linux.memory = ["Likes tea", "住在上海"]
    linux.sync()
    bad = fleet.tip
    assert "1 memory" in windows.run("status", expect=None).out
    assert "住在上海" in windows.run("diff").out
    windows.run("tick")
    assert windows.memory == linux.memory
    windows.run("verify")
    windows.run("rollback", "--commit", bad)
    linux.sync()
    assert windows.memory == linux.memory == ["Likes tea"]
    assert "linux" in windows.run("log").out
    windows.run("doctor")
    windows.run("export", fleet.folder / "home.zip")
    for _ in range(2):
        windows.run("checkout", fleet.folder / "clone")
    assert git(fleet.folder / "clone", "status", "--short") == ""


def test_the_null_device_is_no_terminal(wine):
    script = """
        import subprocess, sys
        from replicator.system.console import is_terminal
        null = open("NUL", "w")
        code = subprocess.call([sys.executable, "-m", "replicator", "--help"], stdout=null, stderr=null)
        result = code, null.isatty(), is_terminal(null)
    """
    assert wine.python(script) == [0, True, False]


def test_a_hint_runs_as_it_is_pasted(fleet, wine):
    home = wine.home(fleet, "Ann's home & more")
    hint = home.run("schedule").out.partition("Start with: ")[2].strip()
    assert hint.endswith(f' --home "{on_z(home.root)}"')
    pasted = "import os, subprocess; result = subprocess.check_output(os.environ['HINT'], shell=True, text=True)"
    assert "--every" in wine.python(pasted, HINT=f"{hint} --help")


def test_watch_sends_each_write(fleet, mixed):
    _, windows = mixed
    windows.skill("first")
    with windows.wine.started("-m", "replicator", "watch", "--every", "1h", "--home", windows.root) as watch:

        def wait_for(path):
            deadline = time.monotonic() + PATIENCE
            while path not in fleet.paths():
                assert watch.poll() is None and time.monotonic() < deadline
                time.sleep(0.5)

        wait_for("skills/first/SKILL.md")
        windows.skill("second")
        wait_for("skills/second/SKILL.md")
        windows.memory = ["Uses Notepad"]
        wait_for("memories/MEMORY.md")
