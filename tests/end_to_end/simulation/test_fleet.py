"""The fleet simulation: a short seeded run, and proof that its oracle notices an engine that is wrong."""

from collections import Counter
from dataclasses import replace

import pytest

from end_to_end.simulation import accidents, edits, history, skill_lives
from end_to_end.simulation.exclusions import EXCLUSIONS
from end_to_end.simulation.history import EVENTS, Failed, run_history
from end_to_end.simulation.stage import staged
from end_to_end.simulation.world import World
from replicator.catalog import Catalog
from replicator.engine import observe
from replicator.engine.run import Run
from replicator.engine.session import Session
from replicator.git.store import Store
from replicator.live.scan import Scanner
from replicator.plan import planner, stock, trees
from replicator.plan.deletion_guard import Loss
from replicator.plan.namesakes import Namesakes, Ruling
from replicator.plan.state import Advance
from replicator.repo import judge
from replicator.strategies.cron.case import JobCase


@pytest.fixture
def stage():
    with staged() as stage:
        yield stage


def test_the_promises_hold_in_random_histories(stage):
    tallies = [run_history(stage, seed)[0] for seed in range(1, 21)]
    assert min(tally["steps"] for tally in tallies) >= 40
    assert sum(tallies, Counter())["crashes"] >= 40


def test_the_promises_hold_on_an_encrypted_repo():
    with staged(encrypted=True) as stage:
        tallies = [run_history(stage, seed)[0] for seed in range(1, 4)]
    assert sum(tallies, Counter())["crashes"] >= 4


def _favour(patch, kinds, events=(), trouble=None):
    """A fault is found in seconds when the steps that show it are common."""
    patch.setattr(edits, "MIXES", [kinds])
    patch.setattr(history, "EVENTS", {kind: (EVENTS[kind][0], 1) for kind in ("sync", *events)})
    patch.setattr(history, "TROUBLES", [trouble, None])


def force_push(patch):
    push = Store._push

    def forced(store, ids, commit, onto, mark):
        return push(store, ids, commit, store.fetch(onto), mark)

    _favour(patch, [edits.script], trouble=World.race)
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

    _favour(patch, [edits.script], trouble=World.lost_answer)
    patch.setattr(Run, "_push", push_only)
    patch.setattr(Run, "carry_out", advance_last)


def held_read_as_absent(patch):
    scan = Scanner.run
    _favour(patch, [edits.script], trouble=World.unreadable)
    patch.setattr(Scanner, "run", lambda *arguments: replace(scan(*arguments), held={}))


def secrets_not_looked_for(patch):
    _favour(patch, [edits.memory])
    patch.setattr(judge, "find_secrets", lambda *_: [])


def jobs_arrive_enabled(patch):
    _favour(patch, [edits.cron])
    patch.setattr(JobCase, "runs_everywhere", lambda *_: True)


def conflicts_go_to_the_remote(patch):
    settle = trees.settle

    def overwriting(verdict, *rest):
        agreed = verdict._replace(home=verdict.shared, standing=type(verdict.standing).AGREED)
        return settle(agreed if verdict.standing == "conflict" else verdict, *rest)

    _favour(patch, [edits.script])
    patch.setattr(trees, "settle", overwriting)


def allowed_folders_not_entered(patch):
    """The scan skips a folder that `*` matches, while the plan still selects the files that are allowed in it."""
    place = Catalog.place

    def pruning(catalog, path):
        is_skill_folder = path.startswith("skills/") and path.endswith("/") and path != "skills/"
        return None if is_skill_folder and not place(catalog, "skills/any/SKILL.md") else place(catalog, path)

    _favour(patch, [edits.skill], ["exclude"])
    patch.setattr(accidents, "EXCLUSIONS", [each for each in EXCLUSIONS if each.patterns == ("*", "!skills/one/**")])
    patch.setattr(Catalog, "place", pruning)


def old_files_taken_for_edits(patch):
    _favour(patch, [edits.script, edits.soul], ["old-files"])
    patch.setattr(planner, "stepped_back", lambda _: {})


def history_not_asked_on_a_join(patch):
    _favour(patch, [edits.fact], ["stale-copy"])
    patch.setattr(observe, "paths_to_look_up", lambda _: set())


def twins_not_noticed(patch):
    _favour(patch, [edits.cron], ["cloned-home"])
    patch.setattr(Session, "_notice_others", lambda *_: None)


def losses_not_weighed(patch):
    _favour(patch, [edits.fact], ["large-loss"])
    patch.setattr(Loss, "looks_like_a_wipe", lambda *_, **__: False)


def names_not_compared(patch):
    _favour(patch, [skill_lives.life], ["stock"])
    patch.setattr(Namesakes, "ruling", lambda *_: Ruling())


def resets_not_noticed(patch):
    _favour(patch, [edits.skill, *[skill_lives.life] * 5], ["stock"])
    patch.setattr(stock, "_was_reset", lambda *_: False)


PLANTED = {
    names_not_compared: "a name became ambiguous",
    resets_not_noticed: "a deletion (returned|by)",
    force_push: "the history was forced",
    base_recorded_last: "a deletion (returned|by)",
    held_read_as_absent: "what nobody removed left|a deletion returned",
    secrets_not_looked_for: "a secret is in the repo",
    jobs_arrive_enabled: "a job is enabled twice",
    conflicts_go_to_the_remote: "an edit was lost|what nobody removed left",
    allowed_folders_not_entered: "what nobody removed left the repo",
    old_files_taken_for_edits: "what nobody removed left the repo|a deletion returned to the repo",
    history_not_asked_on_a_join: "a deletion returned",
    twins_not_noticed: "of two homes under one name, 0 were found out",
    losses_not_weighed: "what nobody removed left the repo",
}


@pytest.mark.parametrize("plant", PLANTED)
def test_a_planted_fault_is_caught(stage, monkeypatch, plant):
    plant(monkeypatch)
    with pytest.raises(Failed, match=PLANTED[plant]):
        for seed in range(1, 21):
            run_history(stage, seed, history.EVENTS)
