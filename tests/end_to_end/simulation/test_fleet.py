"""The fleet simulation: a short seeded run, and proof that its oracle notices an engine that is wrong."""

from dataclasses import replace

import pytest

from end_to_end.simulation import edits, machine
from end_to_end.simulation.machine import simulate, staged
from end_to_end.simulation.world import World
from replicator.engine.run import Run
from replicator.git.store import Store
from replicator.live.scan import Scanner
from replicator.plan import trees
from replicator.plan.state import Advance
from replicator.repo import judge
from replicator.strategies.cron.case import JobCase


@pytest.fixture(scope="module")
def stage():
    with staged() as stage:
        yield stage


def test_the_promises_hold_in_random_histories(stage):
    tally = simulate(stage, 0, 60)
    assert tally["histories"] >= 40 and tally["crashes"] >= 20


def _favour(patch, trouble):
    """A fault that shows only under one trouble is found in seconds when that trouble is common."""
    patch.setattr(machine, "TROUBLES", [trouble, None])
    patch.setattr(edits, "KINDS", [edits.script] * 2)


def force_push(patch):
    push = Store._push

    def forced(store, ids, commit, onto, mark):
        return push(store, ids, commit, store.fetch(onto), mark)

    patch.setattr(Store, "_push", forced)


def base_recorded_last(patch):
    """The base does not move at the push, but only once the whole run is over."""
    push, carry_out = Run._push, Run.carry_out

    def push_only(run, given, plan):
        return push(run, given, replace(plan, pushed=Advance.none()))

    def advance_last(run, given, plan):
        writes = [write._replace(advance=Advance.none()) for write in plan.writes]
        again = carry_out(run, given, replace(plan, pushed=Advance.none(), writes=writes))
        skipped = {note.path for note in run.report.notes if note not in plan.notes and note.standing == "held"}
        for step in (plan.pushed, *(write.advance for write in plan.writes if write.path not in skipped)):
            run.session.journal.advance(step)
        return again

    _favour(patch, World.lost_answer)
    patch.setattr(Run, "_push", push_only)
    patch.setattr(Run, "carry_out", advance_last)


def held_read_as_absent(patch):
    scan = Scanner.run
    _favour(patch, World.unreadable)
    patch.setattr(Scanner, "run", lambda *arguments: replace(scan(*arguments), held={}))


def secrets_not_looked_for(patch):
    patch.setattr(judge, "find_secrets", lambda *_: [])


def jobs_arrive_enabled(patch):
    patch.setattr(JobCase, "runs_everywhere", lambda *_: True)


def conflicts_go_to_the_remote(patch):
    settle = trees.settle

    def overwriting(verdict, *rest):
        agreed = verdict._replace(home=verdict.shared, standing=type(verdict.standing).AGREED)
        return settle(agreed if verdict.standing == "conflict" else verdict, *rest)

    patch.setattr(trees, "settle", overwriting)


PLANTED = {
    force_push: "the history was forced",
    base_recorded_last: "a deletion (returned|by)",
    held_read_as_absent: "an edit was lost|a deletion returned",
    secrets_not_looked_for: "a secret is in the repo",
    jobs_arrive_enabled: "a job is enabled twice",
    conflicts_go_to_the_remote: "an edit was lost",
}


@pytest.mark.parametrize("plant", PLANTED)
def test_a_planted_fault_is_caught(stage, monkeypatch, plant):
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=PLANTED[plant]):
        simulate(stage, 0, 400)
