"""Homes that share cron jobs through the strategy alone: jobs.json as bytes, with no disk and no git."""

import json

from replicator.strategies.cron.job import Job
from replicator.strategies.cron.strategy import CronStrategy
from replicator.strategies.model import Context, Mode
from replicator.strategies.sides import Sides
from support.base_rule import after_run

CRON = CronStrategy()
NOW = "2026-01-01T00:00:00+00:00"
OVERDUE = "2020-01-01T00:00:00+00:00"


def job(**fields):
    """A job as Hermes saves it."""
    return {
        "id": "j",
        "name": "Digest",
        "prompt": "Sum up the news",
        "schedule": {"kind": "interval", "minutes": 5, "display": "every 5m"},
        "repeat": {"times": None, "completed": 0},
        "enabled": True,
        "state": "scheduled",
        "next_run_at": OVERDUE,
        **fields,
    }


def file_of(*jobs):
    return json.dumps({"jobs": jobs, "updated_at": NOW}).encode()


class Repo:
    def __init__(self, *jobs):
        self.file = file_of(*jobs)

    @property
    def units(self):
        return CRON.parse(self.file, Context())

    @units.setter
    def units(self, units):
        self.file = CRON.render(units, self.file, Context())

    @property
    def job(self):
        return json.loads(self.units["j"]) if "j" in self.units else None

    def change(self, how, *arguments):
        self.units = {"j": how(self.units["j"], *arguments)}

    def edit(self, **fields):
        self.file = file_of(self.job | fields)


class Home:
    def __init__(self, name, repo, *jobs, root=None):
        self.name, self.repo, self.root = name, repo, root or f"/home/{name}/.hermes"
        self.file = file_of(*jobs)
        self.base, self.before, self.saved = {}, {}, {}

    @property
    def job(self):
        return next((job for job in json.loads(self.file)["jobs"] if job["id"] == "j"), None)

    @property
    def fires(self):
        return self.job is not None and self.job["enabled"]

    def edit(self, **fields):
        self.file = file_of(self.job | fields)

    def delete(self):
        self.file = file_of()

    def context(self, mode=Mode.SYNC):
        return Context(instance=self.name, root=self.root, mode=mode, now=NOW)

    def sides(self, **more):
        local = CRON.project(self.file, self.context()).units
        return Sides(self.base, local, self.repo.units, self.before, **more)

    def run(self, mode=Mode.SYNC, *, crash=False):
        """One run. A crash comes after the push and before the apply. Returns the verdict on the job."""
        sides = self.sides()
        return self.carry_out(CRON.merge(sides, self.context(mode)), sides, mode, crash)

    def sync(self):
        """Runs for as long as a verdict asks for another. Returns the last verdict."""
        for _ in range(3):
            verdict = self.run()
            if verdict is None or not verdict.again:
                return verdict
        raise AssertionError("the runs do not come to an end")

    def take(self, choice):
        sides = self.sides()
        return self.carry_out([CRON.take("j", choice, sides, self.context())], sides, Mode.SYNC)

    def rebuilt(self):
        """A new, empty home restored under this one's name."""
        home = Home(self.name, self.repo)
        home.before = self.before
        sides = home.sides(saved=self.saved)
        home.carry_out(CRON.restore(sides, home.context(Mode.RESTORE)), sides, Mode.RESTORE)
        return home

    def carry_out(self, verdicts, sides, mode, crash=False):
        after = after_run(verdicts, sides, mode, crash=crash)
        if after.shared != sides.remote:
            self.repo.units = after.shared
        if after.home != sides.local:
            self.file = CRON.embed(after.home, self.file, self.context(mode))
            assert self.sides().local == after.home
        self.base, self.before = after.base, after.standings
        if mode.sends:
            self.saved = after.saved
        return next((verdict for verdict in verdicts if verdict.unit == "j"), None)


def fleet(**fields):
    """The repo and homes a, b and c, in agreement on one job that a owns."""
    repo = Repo()
    homes = Home("a", repo, job(**fields)), Home("b", repo), Home("c", repo)
    for home in homes:
        home.sync()
    return repo, *homes


def disabled(value):
    return Job.read(value)._replace(enabled=False).value
