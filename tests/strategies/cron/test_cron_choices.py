"""Taking a version of a job, and restoring a home."""

import pytest

from replicator.strategies.cron.handover import handed_over, moved, placement
from replicator.strategies.model import Choice, Standing
from support.job_fleet import OVERDUE, fleet


def local(home):
    return home.sides().local["j"]


def test_taking_the_repos_version_settles_a_copy_and_leaves_it_disabled():
    repo, a, b, _ = fleet()
    a.edit(prompt="New")
    a.sync()
    b.edit(enabled=True)
    b.take(Choice(repo.units["j"], share=False))
    assert (b.job["prompt"], b.fires, b.sync().standing) == ("New", False, Standing.AGREED)


def test_the_owner_takes_a_new_schedule_without_firing_at_once():
    repo, a, _, _ = fleet()
    repo.edit(schedule={"kind": "interval", "minutes": 60})
    assert a.job["next_run_at"] == OVERDUE
    a.take(Choice(repo.units["j"], share=False))
    assert (a.job["schedule"]["minutes"], a.job["next_run_at"], a.fires) == (60, None, True)
    assert a.sync().standing is Standing.AGREED


def test_sharing_a_copys_edit_changes_neither_the_owner_nor_the_switch():
    repo, a, b, _ = fleet()
    b.edit(prompt="Better")
    b.take(Choice(local(b), share=True))
    assert (repo.job["prompt"], repo.job["enabled"], placement(repo.units["j"]).owner) == ("Better", True, "a")
    assert (b.sync().standing, a.sync().standing, b.fires) == (Standing.AGREED, Standing.DRIFT, False)


def test_taking_another_instances_version_takes_only_its_definition():
    repo, a, b, c = fleet()
    b.edit(prompt="Better")
    a.take(Choice(local(b), share=True))
    b.edit(enabled=True)
    c.take(Choice(local(b), share=False))
    assert [(home.job["prompt"], home.fires) for home in (a, c)] == [("Better", True), ("Better", False)]
    assert (repo.job["prompt"], a.sync().standing) == ("Better", Standing.AGREED)


def test_undoing_a_hand_over_does_not_enable_the_old_owner():
    repo, a, b, _ = fleet()
    earlier = {home: local(home) for home in (a, b)}
    repo.change(handed_over, "b")
    for home, value in earlier.items():
        home.sync()
        home.take(Choice(value, share=False))
    assert (a.fires, local(b)) == (False, earlier[b])


@pytest.mark.parametrize("share", [False, True])
def test_a_removed_job_comes_back_from_history_to_its_owner_alone(share):
    repo, a, b, _ = fleet()
    old = repo.units["j"]
    a.delete()
    a.sync()
    b.sync()
    b.take(Choice(old, share))
    b.sync()
    a.sync()
    assert (b.job["enabled"], a.fires) == (False, share)


def test_a_restore_enables_the_owners_jobs_and_no_others():
    _, a, b, _ = fleet()
    a, b = a.rebuilt(), b.rebuilt()
    assert (a.fires, a.job["next_run_at"], b.fires) == (True, None, False)
    assert a.sync().standing is b.sync().standing is Standing.AGREED


def test_a_restore_keeps_a_pause_and_the_count_that_went_with_it():
    _, a, _, _ = fleet(repeat={"times": 3, "completed": 0})
    a.edit(enabled=False, repeat={"times": 3, "completed": 2})
    a.sync()
    assert (a.rebuilt().fires, a.rebuilt().job["repeat"]["completed"]) == (False, 2)


def test_a_restore_brings_back_enabled_edited_and_deleted_copies_as_they_were():
    _, _, b, c = fleet()
    b.edit(enabled=True, prompt="Mine")
    c.delete()
    b.sync()
    c.sync()
    b, c = b.rebuilt(), c.rebuilt()
    assert (b.sync().standing, c.sync().standing) == (Standing.DRIFT, Standing.OWN)
    assert (b.job["prompt"], b.fires, c.job) == ("Mine", True, None)


def test_a_restored_owner_keeps_its_drift_and_its_edits_still_reach_the_repo():
    repo, a, _, _ = fleet()
    repo.edit(prompt="By hand")
    a.sync()
    a = a.rebuilt()
    assert (a.job["prompt"], a.fires, a.sync().standing) == ("Sum up the news", True, Standing.DRIFT)
    a.edit(name="Mine")
    a.sync()
    assert (repo.job["name"], repo.job["prompt"]) == ("Mine", "By hand")


def test_a_saved_version_is_not_enabled_once_the_job_has_another_owner():
    repo, a, _, _ = fleet()
    repo.edit(prompt="By hand")
    a.sync()
    repo.change(handed_over, "b")
    assert a.rebuilt().job["enabled"] is False


def test_a_restore_in_the_middle_of_a_move_finishes_it():
    repo, a, b, _ = fleet()
    repo.change(moved, "b")
    a = a.rebuilt()
    a.sync()
    b.sync()
    assert (a.fires, b.fires) == (False, True)
