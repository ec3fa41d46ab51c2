"""Who fires a job, and whose definition the repo holds, through syncs and moves."""

import pytest

from replicator.strategies.cron.handover import (
    Placement,
    everywhere,
    handed_over,
    moved,
    placement,
)
from replicator.strategies.model import Mode, Standing
from support.job_fleet import CRON, OVERDUE, Home, Repo, disabled, file_of, fleet, job


def firing(*homes):
    return [home.name for home in homes if home.fires]


def test_a_missing_job_arrives_disabled_with_its_owner_named():
    repo = Repo()
    a, b = Home("a", repo, job(model_snapshot="m")), Home("b", repo)
    untouched = a.file
    a.sync()
    assert b.sync().reason == "disabled here: a owns it"
    assert placement(repo.units["j"]) == Placement("a", False, "", True)
    assert a.file == untouched
    assert (b.job["enabled"], b.job["state"], b.job["next_run_at"]) == (False, "paused", None)
    assert b.job["paused_reason"] == "hermes-replicator: a copy of a's job"
    assert "model_snapshot" not in b.job


@pytest.mark.parametrize("times", [None, 3])
def test_running_a_job_changes_neither_the_repo_nor_a_home(times):
    repo, a, b, _ = fleet(repeat={"times": times, "completed": 0})
    a.edit(last_run_at=OVERDUE, last_status="ok", next_run_at=None, repeat={"times": times, "completed": 2})
    files = repo.file, a.file, b.file
    assert a.sync().standing is b.sync().standing is Standing.AGREED
    assert (repo.file, a.file, b.file) == files


def test_the_owners_edits_and_pauses_reach_the_repo_and_a_copy_stays_as_it_is():
    repo, a, b, _ = fleet()
    copy = b.file
    a.edit(enabled=False)
    a.sync()
    assert repo.job["enabled"] is False
    assert b.sync().standing is Standing.AGREED
    a.edit(enabled=True, prompt="New")
    a.sync()
    assert (repo.job["enabled"], repo.job["prompt"]) == (True, "New")
    verdict = b.sync()
    assert (verdict.standing, verdict.reason) == (Standing.AGREED, "")
    assert b.file == copy


def test_removal_clears_untouched_copies_even_stale_ones_and_nobody_claims_the_rest():
    repo, a, b, c = fleet()
    d = Home("d", repo)
    d.sync()
    c.edit(prompt="Mine")
    d.edit(enabled=True)
    a.edit(prompt="New")
    for home in (a, b, c, d):
        home.sync()
    a.delete()
    a.sync()
    assert [home.sync().standing for home in (b, c, d)] == [Standing.AGREED, Standing.OWN, Standing.OWN]
    assert (repo.job, b.job, c.job["prompt"], firing(c, d)) == (None, None, "Mine", ["d"])


def test_fields_that_hermes_fills_in_when_it_saves_are_no_edit():
    _, _, b, _ = fleet(skill="news")
    b.edit(skills=["news"], workdir=None)
    assert b.sync().standing is Standing.AGREED


def test_a_deleted_copy_does_not_return_until_the_job_moves_there():
    repo, a, b, _ = fleet()
    b.delete()
    a.edit(prompt="New")
    a.sync()
    assert [b.sync().standing, b.sync().standing, b.job] == [Standing.OWN, Standing.OWN, None]
    repo.change(moved, "b")
    a.sync()
    b.sync()
    assert firing(a, b) == ["b"]


def test_a_copy_that_a_person_enables_is_respected_and_reported():
    repo, a, b, _ = fleet()
    b.edit(enabled=True)
    verdict = b.sync()
    assert (verdict.standing, verdict.reason) == (Standing.OWN, "enabled here too: a owns it")
    assert (firing(a, b), placement(repo.units["j"]).owner) == (["a", "b"], "a")


@pytest.mark.parametrize("name", ["d", ""], ids=["joining", "replaced"])
def test_a_home_that_runs_anothers_job_is_disabled_and_told(name):
    repo, *_ = fleet()
    home = Home(name, repo, job(last_status="ok"))
    assert home.run(Mode.PUSH).standing is Standing.DRIFT
    assert home.sync().reason == "disabled here, so that it fires once: a owns it"
    assert (home.fires, home.job["last_status"]) == (False, "ok")


def test_a_joining_homes_different_version_survives_the_owners_removal():
    repo, a, _, _ = fleet()
    d = Home("d", repo, job(prompt="Only here"))
    assert d.sync().standing is Standing.DRIFT
    a.delete()
    a.sync()
    d.sync()
    assert (d.job["prompt"], d.fires) == ("Only here", False)


def test_a_home_with_no_name_claims_nothing():
    for repo in (Repo(), Repo(job())):
        stored, home = repo.file, Home("", repo, job())
        home.sync()
        assert (repo.file, home.fires) == (stored, not repo.units)


def test_a_move_has_no_moment_at_which_both_fire():
    repo, a, b, _ = fleet()
    repo.change(moved, "b")
    b.sync()
    a.run(Mode.PULL)
    a.run(Mode.PUSH)
    a.run(crash=True)
    b.sync()
    assert firing(a, b) == ["a"]
    assert a.run().again
    b.sync()
    assert firing(a, b) == []
    a.run()
    assert b.sync().reason == "this machine now owns it"
    assert firing(a, b) == ["b"]
    assert (b.job["state"], b.job["next_run_at"], b.job["paused_reason"]) == ("scheduled", None, None)
    assert "replicator" not in b.job
    assert placement(repo.units["j"]) == Placement("b", False, "", True)


def test_a_run_that_cannot_finish_a_step_asks_for_no_other():
    a = Home("a", Repo(job(prompt="From the backup")), job())
    assert not a.run(Mode.PULL).again
    assert not CRON.merge(a.sides(fixed=frozenset("j")), a.context())[0].again
    assert a.run().again


def test_a_move_can_be_called_off_half_way():
    repo, a, b, _ = fleet()
    repo.change(moved, "b")
    a.run()
    repo.change(moved, "a")
    a.sync()
    b.sync()
    assert firing(a, b) == ["a"]


def test_a_move_carries_the_latest_definition_the_count_and_the_pause():
    repo, a, b, _ = fleet(repeat={"times": 3, "completed": 0})
    repo.change(moved, "b")
    a.edit(prompt="New", enabled=False, repeat={"times": 3, "completed": 2})
    a.sync()
    assert b.sync().standing is Standing.AGREED
    assert (b.job["prompt"], b.job["repeat"], b.fires) == ("New", {"times": 3, "completed": 2}, False)


def test_a_move_makes_the_edit_of_a_copy_the_owners():
    repo, a, b, _ = fleet()
    b.edit(prompt="Mine")
    repo.change(moved, "b")
    a.sync()
    assert b.sync().standing is Standing.AGREED
    assert (b.job["prompt"], repo.job["prompt"], b.fires) == ("Mine", "Mine", True)


@pytest.mark.parametrize("finished", [True, False], ids=["finished", "running"])
def test_a_one_shot_that_fired_does_not_fire_again_after_a_move(finished):
    repo, a, b, _ = fleet(schedule={"kind": "once", "run_at": OVERDUE}, repeat={"times": 1, "completed": 0})
    repo.change(moved, "b")
    a.delete() if finished else a.edit(repeat={"times": 1, "completed": 1})
    a.sync()
    b.sync()
    assert firing(a, b) == []


def test_a_retired_owners_job_is_handed_over_at_once():
    repo, a, b, _ = fleet()
    repo.change(handed_over, "b")
    b.sync()
    a.sync()
    assert firing(a, b) == ["b"]


def test_everywhere_enables_copies_follows_the_owners_pause_and_respects_a_local_one():
    repo, *homes = fleet()
    a, _, c = homes

    def settled():
        for home in homes:
            home.sync()
        return firing(*homes)

    repo.change(everywhere, True)
    assert settled() == ["a", "b", "c"]
    c.edit(enabled=False)
    assert settled() == ["a", "b"]
    a.edit(enabled=False)
    assert settled() == []
    a.edit(enabled=True)
    assert settled() == ["a", "b", "c"]
    repo.change(everywhere, False)
    assert settled() == ["a"]
    repo.change(everywhere, True)
    settled()
    c.edit(prompt="Mine")
    a.delete()
    assert settled() == []


def test_an_ownerless_job_goes_to_the_first_home_that_runs_it():
    repo = Repo(job(prompt="From the backup"))
    idle, paused = Home("idle", repo), Home("paused", repo, job(enabled=False))
    a, b = Home("a", repo, job()), Home("b", repo, job())
    for home in (idle, paused, a, b, idle, paused):
        home.sync()
    assert firing(idle, paused, a, b) == ["a"]
    assert (a.sync().standing, repo.job["prompt"]) == (Standing.DRIFT, "From the backup")


def test_resuming_an_ownerless_copy_claims_it():
    repo = Repo(job(enabled=False))
    a, b = Home("a", repo), Home("b", repo)
    assert "no owner" in a.sync().reason
    b.sync()
    b.edit(enabled=True)
    b.sync()
    assert placement(repo.units["j"]) == Placement("b", False, "", True)
    assert (firing(a, b), "replicator" in b.job) == (["b"], False)


@pytest.mark.parametrize("placed", [{}, {"owner": "a"}, {"owner": "x", "everywhere": True}])
def test_a_job_from_a_foreign_backup_stays_disabled_until_a_person_resumes_it(placed):
    a = Home("a", Repo(job(replicator=placed)))
    a.run(Mode.ADD)
    a.repo, a.base = Repo(), {}
    assert (a.sync().standing, a.fires, a.repo.job) == (Standing.OWN, False, None)
    a.edit(enabled=True)
    assert (a.sync().standing, a.fires, placement(a.repo.units["j"]).owner) == (Standing.AGREED, True, "a")


def test_a_hand_edit_is_drift_until_the_owner_edits_the_same_field():
    repo, a, _, _ = fleet()
    repo.edit(prompt="By hand")
    live = a.file
    assert (a.sync().reason, a.file) == ("edited in the repo, not here: prompt", live)
    for enabled in (False, True):
        a.edit(enabled=enabled, name="Mine")
        assert a.sync().standing is Standing.DRIFT
        assert (repo.job["prompt"], repo.job["name"], repo.job["enabled"]) == ("By hand", "Mine", enabled)
    a.edit(prompt="Mine too")
    assert (a.sync().standing, repo.job["prompt"]) == (Standing.CONFLICT, "By hand")


@pytest.mark.parametrize("edited", [False, True])
def test_a_removal_by_hand_reaches_the_owner_unless_it_edited_the_job(edited):
    repo, a, _, _ = fleet()
    repo.file = file_of()
    if edited:
        a.edit(prompt="New")
    a.sync()
    assert (a.job is not None, repo.job is not None) == (edited, edited)


def test_an_owner_without_a_base_overwrites_nothing():
    repo, *_ = fleet()
    a = Home("a", repo, job(prompt="From an old disk"))
    assert (a.sync().standing, repo.job["prompt"]) == (Standing.CONFLICT, "Sum up the news")


def test_a_job_that_would_break_hermes_is_held():
    a = Home("a", Repo(job(schedule="every 5m")))
    assert (a.sync().standing, a.job) == (Standing.HELD, None)


def test_paths_arrive_as_the_receiving_homes_and_cause_no_drift():
    _, _, b, _ = fleet(workdir="/home/a/.hermes/work", prompt="Compare with /home/b/.hermes/notes")
    assert (b.job["workdir"], b.job["prompt"]) == ("/home/b/.hermes/work", "Compare with /home/b/.hermes/notes")
    assert b.sync().standing is Standing.AGREED


def test_an_undone_job_follows_only_a_merge_that_does_nothing_but_disable():
    repo, a, _, _ = fleet()
    local = a.sides().local["j"]
    repo.change(handed_over, "b")
    (verdict,) = CRON.merge(a.sides(), a.context())
    off = disabled(local)
    assert CRON.while_undone(local, verdict.home) == CRON.while_undone(local, off) == off
    for home, merged in [(local, local), (local, None), (off, local), (local, off.replace("news", "mail"))]:
        assert CRON.while_undone(home, merged) == home
