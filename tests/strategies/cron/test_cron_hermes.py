"""Real Hermes judges the jobs.json files that the strategy writes."""

import json

from replicator.strategies.cron.handover import moved
from replicator.strategies.model import Standing
from support.job_fleet import OVERDUE, Home, Repo


class RealHome(Home):
    """A home whose jobs.json is on disk, with a script that leaves a line each time it fires."""

    def __init__(self, name, repo, folder):
        self.path = folder / name / "cron" / "jobs.json"
        self.path.parent.mkdir(parents=True)
        super().__init__(name, repo, root=str(folder / name))
        (folder / name / "scripts").mkdir()
        (folder / name / "scripts" / "mark.sh").write_text(f"echo {name} >> '{folder}/fired'\n")

    @property
    def file(self):
        return self.path.read_bytes()

    @file.setter
    def file(self, data):
        self.path.write_bytes(data)

    @property
    def job(self):
        return json.loads(self.file)["jobs"][0]


CREATE = """
from cron import jobs
created = jobs.create_job(None, "every 5m", name="Mark", script="mark.sh", no_agent=True, deliver="local")
jobs.save_jobs([created | {"id": "j"}])
"""
HANDLE = """
from cron import jobs
jobs.resume_job("j")
jobs.update_job("j", {"name": "Renamed"})
jobs.pause_job("j")
jobs.update_job("j", {"name": "Mark"})
"""
DUE = """
from cron import jobs
result = [job["id"] for job in jobs.get_due_jobs()], jobs.get_job("j")["next_run_at"]
"""


def test_a_synced_job_fires_once_and_moves_without_firing_at_once(any_hermes, tmp_path):
    repo = Repo()
    a, b = RealHome("a", repo, tmp_path), RealHome("b", repo, tmp_path)
    any_hermes.python(a.root, CREATE + 'jobs.trigger_job("j")')
    a.sync()
    b.sync()
    stored = repo.file
    b.edit(next_run_at=a.job["next_run_at"])
    for home in (a, b):
        any_hermes.cli(home.root, "cron", "tick")
    assert (tmp_path / "fired").read_text() == "a\n"
    assert "j [active]" in any_hermes.cli(a.root, "cron", "list")
    assert "j [paused]" in any_hermes.cli(b.root, "cron", "list", "--all")

    marker = b.job["replicator"]
    any_hermes.python(b.root, HANDLE)
    assert b.job["replicator"] == marker
    assert (a.sync().standing, b.sync().standing, repo.file) == (Standing.AGREED, Standing.AGREED, stored)

    b.edit(next_run_at=OVERDUE)
    repo.change(moved, "b")
    a.sync()
    b.sync()
    due, next_run_at = any_hermes.python(b.root, DUE)
    assert (a.fires, b.fires, due) == (False, True, [])
    assert next_run_at > a.job["last_run_at"]
