"""Real Hermes registers the jobs and runs them."""

import json
import os
import sys

from replicator.home import Home
from replicator.schedule.schedulers import problems
from support.clones import write
from support.command import run
from support.fleet import MEMORY
from support.stores import git


def jobs(home):
    return json.loads((home / "cron" / "jobs.json").read_text())["jobs"]


def alter_jobs(home, **fields):
    (home / "cron" / "jobs.json").write_text(json.dumps({"jobs": [job | fields for job in jobs(home)]}))


def test_hermes_runs_the_job_and_it_never_replicates(any_hermes, origin, tmp_path, monkeypatch):
    home = tmp_path / "the home"
    write(
        home,
        {"active_profile": "work", "profiles/work/SOUL.md": "Work.\n", "scripts/signal.py": "raise SystemExit(9)\n"},
    )
    monkeypatch.setenv("PATH", f"{any_hermes.bin}:{os.environ['PATH']}")
    run("init", origin, "--name", "laptop", "--home", home)
    run("schedule", "install", "--home", home)
    installed = jobs(home)
    run("schedule", "install", "--home", home)
    assert jobs(home) == installed and problems(Home(home)) == []
    assert [(job["name"], job["no_agent"], job["schedule"]["minutes"]) for job in installed] == [
        ("hermes-replicator-tick", True, 15)
    ]

    write(home, {"AGENTS.md": "Learned.\n", "home/.keep": ""})
    ran = any_hermes.python(
        home,
        """
        from cron import jobs, scheduler
        jobs.trigger_job(jobs.list_jobs()[0]["id"])
        scheduler.tick(verbose=False)
        result = jobs.list_jobs()[0]
        """,
    )
    assert (ran["last_status"], ran["last_error"]) == ("ok", None)
    (output,) = (home / "cron" / "output").rglob("*.md")
    assert "silent" in output.read_text()
    assert git(origin, "show", "main:AGENTS.md") == "Learned."
    assert "instances/laptop/.replicator/schedule.json" in git(origin, "ls-tree", "-r", "--name-only", "main")
    assert "hermes-replicator-tick" not in git(origin, "log", "--patch", "--stat", "main")

    run("schedule", "remove", "--home", home)
    assert jobs(home) == [] and os.listdir(home / "scripts") == ["signal.py"]


def test_a_paused_and_renamed_job_is_replaced_not_doubled(hermes, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{hermes.bin}:{os.environ['PATH']}")
    run("schedule", "install", "--home", tmp_path)
    alter_jobs(tmp_path, enabled=False, name="Sync")
    assert "paused" in problems(Home(tmp_path))[0].message
    run("schedule", "install", "--every", "2h", "--deliver", "local", "--home", tmp_path)
    assert [(job["enabled"], job["schedule"]["minutes"], job["deliver"]) for job in jobs(tmp_path)] == [
        (True, 120, "local")
    ]


def test_a_hermes_that_fails_with_exit_0_is_not_believed(tmp_path, monkeypatch):
    write(tmp_path, {"bin/hermes": "#!/bin/sh\necho Failed to create job: no room\n"})
    (tmp_path / "bin" / "hermes").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    assert "no room" in run("schedule", "install", "--home", tmp_path, expect=1).err
    assert problems(Home(tmp_path)) is None


def test_hermes_sends_the_review_as_text_and_nothing_in_a_week_with_nothing(any_hermes, fleet, monkeypatch):
    monkeypatch.setenv("PATH", f"{any_hermes.bin}:{os.environ['PATH']}")
    home = fleet.join("laptop")
    assert "only Hermes" in home.run("schedule", "install", "--review", "--with", "cron", expect=2).err
    home.run("schedule", "install", "--review")
    assert [job["schedule"]["minutes"] for job in jobs(home.root)] == [15, 7 * 24 * 60]
    home.write("chart.png", "private")
    home.write("SOUL.md", "Be brief.\n")
    home.sync()
    script = f"""
        import pathlib, subprocess
        from cron import jobs, scheduler
        from gateway.platforms.base import BasePlatformAdapter
        result = []
        scheduler._deliver_result = lambda job, text, **_: result.append(BasePlatformAdapter.extract_media(text))
        def fire():
            jobs.trigger_job(jobs.list_jobs()[1]["id"])
            scheduler.tick(verbose=False)
        fire()
        memory = pathlib.Path({str(home / MEMORY)!r})
        memory.parent.mkdir(exist_ok=True)
        memory.write_text("Answers [SILENT] to ads, and sends MEDIA:{home / "chart.png"}")
        subprocess.run([{sys.executable!r}, {str(home / "scripts/hermes-replicator-tick.py")!r}], check=True)
        fire()
        """
    [(attached, text)] = any_hermes.python(home.root, script)
    assert not attached and "to ads, and sends" in text and "added by laptop" in text and "rollback --to" in text


def test_the_digest_is_scheduled_without_a_sync_in_a_home_that_has_not_joined(hermes, fleet, monkeypatch):
    monkeypatch.setenv("PATH", f"{hermes.bin}:{os.environ['PATH']}")
    home = fleet.home("laptop")
    for wrong in ([], ["--digest", "--every", "1m"], ["--digest", "--watch"]):
        assert "--no-sync" in home.run("schedule", "install", "--no-sync", *wrong, expect=2).err
    home.run("schedule", "install", "--digest", "--no-sync")
    assert [job["name"] for job in jobs(home.root)] == ["hermes-replicator-digest"]
    assert problems(Home(home.root)) == []
    fire = (
        "from cron import jobs, scheduler; jobs.trigger_job(jobs.list_jobs()[0]['id']); scheduler.tick(verbose=False)"
    )
    hermes.python(home.root, fire)
    assert home.has("shared-context/DIGEST.md") and not home.has(".replicator/settings.yaml")
