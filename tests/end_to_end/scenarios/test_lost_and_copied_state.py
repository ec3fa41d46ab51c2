"""Our folder in a home may be lost, or be copied into a profile. Neither is a decision to leave the fleet."""

import shlex
import shutil

import pytest

from replicator.home import Home, default_remote, find_home
from replicator.schedule.launchers import launcher_path
from support.command import run
from support.fleet import Fleet, Machine
from support.release import downgraded, upgraded

MEMO = "profiles/work/skills/memo/SKILL.md"


@pytest.fixture
def a(fleet):
    a = fleet.join("a")
    a.memory = ["Likes tea"]
    a.sync()
    return a


def lose_the_users_folder():
    shutil.rmtree(default_remote().parent)


def paste(said, purpose):
    line = next(line for line in said.splitlines() if purpose in line)
    return run(*shlex.split(line.partition("hermes-replicator ")[2]))


@pytest.mark.parametrize("words", ["sync", "tick", "status", "pre-deploy --allow-local", "post-deploy", "init"])
def test_a_home_without_its_state_stops_with_the_command_that_rejoins(fleet, a, words):
    a.remove(".replicator")
    a.memory = [*a.memory, "Has a cat"]
    said = a.run(*words.split(), expect=1).err
    assert not default_remote().exists()
    paste(said, "to bring it back")
    assert a.sync()["instance"] == "a" and "Has a cat" in fleet.show("memories/MEMORY.md")


def test_a_home_that_joined_under_the_last_release_is_noted_by_its_next_sync(fleet):
    a = downgraded(fleet.home("a"))
    a.run("init", fleet.url, "--name", "a")
    upgraded(a).sync()
    a.remove(".replicator")
    assert fleet.url in upgraded(a).run("tick", expect=1).err


@pytest.mark.parametrize("lost", [".replicator", ".replicator/settings.yaml"])
def test_in_a_new_container_the_home_itself_is_the_evidence(a, lost):
    if lost == ".replicator":
        a.write(launcher_path(Home(a.root), "tick"), "")
    a.remove(lost)
    lose_the_users_folder()
    assert "restore REMOTE --name NAME" in a.run("tick", expect=1).err and not default_remote().exists()


@pytest.mark.parametrize("words", ["tick", "pre-deploy --allow-local"])
def test_with_no_evidence_at_all_the_new_repo_is_told_once(a, words):
    a.remove(".replicator")
    lose_the_users_folder()
    ran = a.run(*words.split())
    assert f"Joined {default_remote()}" in ran.out + ran.err
    assert "Joined" not in a.run(*words.split()).out


def test_a_new_home_in_the_place_of_an_old_one_can_start_anew(a):
    a.remove(".replicator")
    paste(a.run("sync", expect=1).err, "If it is a new home")
    assert a.sync()["account"] == "out: 1 memory"


def clone_all(a):
    shutil.copytree(a.root, a / "profiles/work", ignore=shutil.ignore_patterns("profiles"))
    work = Machine(a / "profiles/work", "work")
    work.skill("memo")
    return work


def test_a_profile_that_hermes_clones_whole_is_synced(fleet, a, hermes, monkeypatch):
    hermes.cli(a.root, "profile", "create", "work", "--clone-all", "--no-alias")
    assert a.has("profiles/work/.replicator/settings.yaml")
    Machine(a / "profiles/work", "work").skill("memo")
    assert "syncs by itself" not in a.run("pre-deploy").out
    assert MEMO in fleet.paths() and not any(path.startswith("profiles/work/.replicator") for path in fleet.paths())
    monkeypatch.setenv("HERMES_HOME", str(a / "profiles/work"))
    assert find_home().root == a.root


def test_a_cloned_profile_still_syncs_after_its_root_has_moved(fleet, a):
    clone_all(a)
    Machine(a.root.rename(fleet.folder / "moved"), "a").sync()
    assert MEMO in fleet.paths()


@pytest.mark.parametrize("cloned", [True, False])
def test_a_profile_that_a_person_joined_stays_apart(fleet, a, cloned, tmp_path):
    work = clone_all(a) if cloned else Machine(a / "profiles/work", "work")
    work.skill("memo")
    other = Fleet(tmp_path / "other")
    work.run("init", other.url, "--name", "work")
    work.sync(), a.sync()
    assert MEMO not in fleet.paths() and "skills/memo/SKILL.md" in other.paths()
    shutil.copytree(a.root, fleet.folder / "copy")
    assert Home(fleet.folder / "copy/profiles/work").syncs_apart()
