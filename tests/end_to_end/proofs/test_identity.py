"""A home knows itself from its copies, and its repo from one that was rewritten, emptied or replaced."""

import shutil

import pytest

from replicator.engine import identity
from support.faults import assert_the_rest_syncs, plant
from support.fleet import git


def copy_of(machine, fleet):
    copy = fleet.home("copy")
    shutil.copytree(machine.root, copy.root, dirs_exist_ok=True)
    return copy


def put_back_from_a_backup(machine, fleet):
    copy = copy_of(machine, fleet)
    shutil.rmtree(machine.root)
    copy.root.rename(machine.root)


def test_a_copied_home_only_receives_until_it_has_a_name(fleet, pair):
    a, b = pair
    copy, tip = copy_of(a, fleet), fleet.tip
    copy.memory = [*copy.memory, "Learned by the copy"]
    assert "is a copy of a" in copy.run("sync", expect=3).out
    assert fleet.tip == tip and not copy.jobs["digest"]["enabled"]
    copy.run("init", "--name", "copy")
    fleet.settle(copy, a, b)
    assert a.memory == ["Prefers tea", "Learned by the copy"]
    assert [machine.jobs["digest"]["enabled"] for machine in (a, b, copy)] == [True, False, False]


def test_a_home_that_was_moved_for_good_takes_its_name_and_jobs_along(fleet, pair):
    a, _ = pair
    copy = copy_of(a, fleet)
    copy.sync(expect=3)
    copy.run("init", "--rejoin")
    copy.sync()
    assert a.sync(expect=3)["displaced"] == "replaced"
    assert [machine.jobs["digest"]["enabled"] for machine in (a, copy)] == [False, True]


def test_a_copy_at_the_same_path_of_another_machine_is_a_copy(fleet, pair, monkeypatch):
    put_back_from_a_backup(pair[0], fleet)
    monkeypatch.setattr(identity, "_host", lambda: "elsewhere")
    assert pair[0].sync(expect=3)["displaced"] == "copied"


def test_a_new_path_a_backup_put_back_and_a_new_host_name_are_the_same_home(fleet, pair, monkeypatch):
    moved = fleet.home("moved")
    pair[0].root.rename(moved.root)
    moved.sync()
    put_back_from_a_backup(moved, fleet)
    moved.sync()
    monkeypatch.setattr(identity, "_host", lambda: "next-container")
    moved.sync()
    assert moved.jobs["digest"]["enabled"]


def test_a_home_that_lost_its_identity_gets_its_name_back(fleet, pair):
    a, b = pair
    a.write(".replicator/identity.json", "")
    assert "init --rejoin" in a.run("sync", expect=3).out
    a.run("init", "--rejoin")
    assert_the_rest_syncs(a, b, expect=0)
    assert a.jobs["digest"]["enabled"]


def rewind(bare):
    git(bare, "update-ref", "refs/heads/main", "main~1")


def squash(bare):
    git(bare, "update-ref", "refs/heads/main", git(bare, "commit-tree", "-m", "Squash", "main~1^{tree}").strip())


def empty(bare):
    shutil.rmtree(bare)
    git(bare.parent, "init", "-q", "--bare", "-b", "main", bare)


def swap(bare):
    plant(bare, {"hermes-replicator.json": b'{"format": 1, "repo": "another"}'})


@pytest.mark.parametrize("rewrite", [rewind, squash, empty, swap])
def test_a_rewritten_remote_stops_the_run_and_a_rejoin_loses_nothing(fleet, pair, rewrite):
    a, b = pair
    a.skill("latest")
    a.memory = [*a.memory, "Has a cat"]
    fleet.settle(a, b)
    rewrite(fleet.bare)
    before = a.files(), git(fleet.bare, "for-each-ref")
    for flags in ((), ("--push-only",), ("--pull-only",), ("--allow-deletes",)):
        assert "init --rejoin" in a.run("sync", *flags, expect=1).err
    preview = a.run("init", "--rejoin", "--dry-run", "--json").json["preview"]
    a.run("sync", expect=1)
    assert (a.files(), git(fleet.bare, "for-each-ref")) == before
    a.run("init", "--rejoin")
    assert a.sync()["out"] == preview["out"]
    b.run("init", "--rejoin")
    assert_the_rest_syncs(a, b, expect=0)
    c = fleet.join("c")
    c.sync()
    assert c.memory == ["Prefers tea", "Has a cat"] and c.has("skills/latest/SKILL.md")
    assert [machine.jobs["digest"]["enabled"] for machine in (a, b, c)] == [True, False, False]


@pytest.mark.parametrize("path", ["hermes-replicator.json", "instances/a/instance.json"])
def test_a_newer_repo_format_is_refused_by_every_writer(fleet, pair, path):
    a, _ = pair
    a.skill("latest")
    plant(fleet.bare, {path: b'{"format": 99, "repo": [], "home": []}'})
    before = a.files(), fleet.tip
    for words in (("sync",), ("merge",), ("restore",), ("init", "--rejoin")):
        assert "upgrade hermes-replicator" in a.run(*words, expect=1).err
    assert (a.files(), fleet.tip) == before
