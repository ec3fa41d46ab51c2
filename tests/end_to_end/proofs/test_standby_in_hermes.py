"""A standby, judged by what real Hermes fires."""

import json
import sysconfig
from datetime import datetime, timedelta

import pytest

from support.clocks import MINUTE, Time, away
from support.fleet import job

SCRIPT = 'echo "$(basename "$HERMES_HOME")" >> "$HERMES_HOME/../fired"\n'
SLEEP_AND_WAKE = """
import json, os
import cron.scheduler
from hermes_cli import plugins
plugins.discover_plugins()
home = os.environ["HERMES_HOME"]
result = [job["enabled"] for job in cron.jobs.load_jobs()]
with open(f"{home}/.replicator/leases.json", "r+") as file:
    leases = json.load(file)
    leases["held"][0][3][0] -= 86400
    file.seek(0), file.truncate(), json.dump(leases, file)
cron.scheduler.tick(verbose=False)
"""


@pytest.fixture
def fired(fleet):
    """Gives the homes in which the job has run since the last call."""
    log = fleet.folder / "fired"

    def since():
        names = log.read_text().split() if log.exists() else []
        log.unlink(missing_ok=True)
        return names

    return since


def give_job(fleet, a, b):
    a.write("scripts/note.sh", SCRIPT)
    a.jobs = [job("news", script="note.sh", no_agent=True, next_run_at="2026-01-01T00:00:00+00:00")]
    fleet.settle(a, b)
    a.run("jobs", "standby", "news", "--on", "b", "--after", "45m")
    b.sync()


def test_a_job_fires_once_a_period_before_during_and_after_an_outage(fleet, hermes, fired):
    world = Time()
    a, b = world.join(fleet, "a", "b")
    give_job(fleet, a, b)

    def period(*, outage):
        """An hour of our ticks, and then Hermes' own on both homes. In an outage, a goes on running by itself."""
        for _ in range(4):
            world.passes(15 * MINUTE)
            if outage:
                with away(fleet):
                    a.tick()
            for home in (b,) if outage else (a, b):
                home.tick()
        for home in (a, b):
            if home.fires("news") and not home.jobs["news"]["next_run_at"]:
                hermes.cli(home.root, "cron", "tick")  # As a gateway would within a minute: it sets the next time.
            if due := home.jobs["news"].get("next_run_at"):
                # Hermes' clock is not ours to move, so the time that it waits for comes an hour nearer.
                home.change_job("news", next_run_at=(datetime.fromisoformat(due) - timedelta(hours=1)).isoformat())
            hermes.cli(home.root, "cron", "tick")
        return fired()

    assert [period(outage=outage) for outage in (False, True, True, False)] == [["a"], ["b"], ["b"], ["a"]]


@pytest.fixture
def with_plugin(fleet, tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(f"import site\nsite.addsitedir({sysconfig.get_path('purelib')!r})")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    a, b = fleet.join("a", "b")
    a.write("config.yaml", "plugins:\n  enabled: [replicator]\n")
    give_job(fleet, a, b)
    return a


def test_with_the_plugin_a_hermes_that_wakes_first_fires_nothing(with_plugin, any_hermes, fired):
    a = with_plugin
    assert any_hermes.python(a.root, SLEEP_AND_WAKE) == [True]
    assert fired() == [] and not a.jobs["news"]["enabled"]
    a.sync()
    assert a.jobs["news"]["enabled"]


def test_with_the_plugin_a_hermes_that_starts_first_waits_for_a_sync(with_plugin, hermes, fired):
    a = with_plugin
    leases = json.loads(a.read(".replicator/leases.json"))
    leases["held"][0][3][2] = "an earlier boot"
    a.write(".replicator/leases.json", json.dumps(leases))
    hermes.cli(a.root, "cron", "tick")
    assert fired() == []
    a.sync()
    hermes.cli(a.root, "cron", "tick")
    assert fired() == ["a"]
