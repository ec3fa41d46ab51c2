"""A person runs a command in a home that has just lost something. No later sync may take the loss to the repo."""

import shutil
import sqlite3
from contextlib import closing, suppress

import pytest

from support.fleet import JOBS, MEMORY, Folder, git, job
from support.homes import FACTS, make_facts
from support.interrupting import Killed, dying_at

CONFIG = "config.yaml"


class Scene:
    """Every value starts with "w_". Home b has own values, conflicts, a run to undo and an old backup."""

    def __init__(self, fleet):
        self.fleet = fleet
        self.a, self.b = fleet.join("a", "b")
        self._furnish()
        shutil.copytree(self.b.root, fleet.folder / "backup", ignore=shutil.ignore_patterns(".replicator"))
        self._move_on()
        self._set_b_apart()
        self.before = fleet.tip
        self._remove_one_of_each()
        self.saved = self.words_in_repo()

    def run(self, command):
        words = command.replace("BEFORE", self.before).replace("BACKUP", str(self.fleet.folder / "backup")).split()
        return self.b.run(*words, expect=None)

    def words_in_repo(self):
        return set(git(self.fleet.bare, "grep", "-oh", r"w_\w*", "main").split())

    def lost_by_syncing(self):
        self.run("sync"), self.run("sync")
        return self.saved - self.words_in_repo()

    def _furnish(self):
        a = self.a
        a.memory = ["Tea w_tea", "Cats purr w_cats", "Oslo is cold w_oslo"]
        a.write(CONFIG, "display:\n  skin: w_skin\n  one: w_one\nagent:\n  two: w_two\n  three: w_three\n")
        for name in ("cook", "bake", "brew", "mend"):
            a.skill(name, f"w_{name}\n")
            a.write(f"scripts/{name}.txt", f"w_script_{name}\n")
        a.jobs = [job(name, prompt=f"w_{name}") for name in ("news", "mail", "rent")]
        make_facts(a, "Owls hoot w_owls", "Bees hum w_bees", "Ice melts w_ice")
        self.fleet.settle(a, self.b)

    def _move_on(self):
        a = self.a
        a.edit("skills/mend/SKILL.md", "w_mend", "w_mend_later")
        a.edit("scripts/mend.txt", "mend", "mend_later")
        a.edit(CONFIG, "w_three", "w_three_later")
        a.skill("late", "w_late\n")
        a.write("scripts/late.txt", "w_script_late\n")
        a.sync(), self.b.sync()

    def _set_b_apart(self):
        a, b = self.a, self.b
        b.memory = [*b.memory, "[local] Mine w_mine"]
        b.jobs = [*b.jobs.values(), job("tidy", prompt="w_tidy")]
        for home in (a, b):
            home.edit(CONFIG, "w_skin", f"w_skin_{home.name}")
            home.edit("skills/cook/SKILL.md", "w_cook", f"w_cook_{home.name}")
            home.edit("scripts/cook.txt", "cook", f"cook_{home.name}")
        a.sync(), b.sync(expect=3), a.sync(expect=None)

    def _remove_one_of_each(self):
        a = self.a
        a.memory = [*(entry for entry in a.memory if "Cats" not in entry), "Rain falls w_rain"]
        a.edit(CONFIG, "two: w_two", "four: w_four")
        a.remove("skills/bake"), a.remove("scripts/bake.txt")
        a.jobs = [each for name, each in a.jobs.items() if name != "rent"]
        with closing(sqlite3.connect(a / FACTS)) as connection, connection:
            connection.execute("DELETE FROM facts WHERE content LIKE 'Owls%'")
            connection.execute("INSERT INTO facts (content) VALUES ('Figs ripen w_figs')")
        a.sync(expect=None), self.b.sync(expect=3)


def strike(home, accident):
    how, path = accident.split()
    if how == "remove":
        for each in home.root.glob(path):
            home.remove(each.relative_to(home.root))
    elif how == "unpack":
        shutil.copytree(home.root.with_name(path), home.root, dirs_exist_ok=True)
    else:
        home.write(path, {"blank": "", "zero": "\0" * 99}[how])


EVERYTHING, STATE = "remove [!.]*", "remove .replicator/state.json"


@pytest.mark.parametrize(
    ("accident", "command"),
    [
        (EVERYTHING, "undo"),
        (EVERYTHING, "resolve --all --take local"),
        (f"remove {CONFIG}", f"resolve {CONFIG}#display.skin --take local"),
        (f"remove {CONFIG}", f"restore --at BEFORE --only {CONFIG}#agent.two"),
        (f"zero {CONFIG}", f"restore --only {CONFIG}#display.one"),
        (f"blank {JOBS}", "merge BACKUP"),
        (f"blank {FACTS}", "merge BACKUP"),
        (f"blank {MEMORY}", "sync"),
        (f"blank {MEMORY}", "sync --push-only"),
        (f"blank {MEMORY}", "merge BACKUP"),
        (f"blank {MEMORY}", "resolve --all --keep"),
        (f"blank {MEMORY}", f"resolve {MEMORY}#Tea --take remote"),
        ("remove s*/*", "sync"),
        ("remove s*/*", "merge"),
        ("remove s*/*", "merge BACKUP"),
        ("remove s*/*", "resolve --all --keep"),
        ("remove s*/*", "restore --only skills/brew --only scripts/brew.txt"),
        ("unpack backup", "sync"),
        ("unpack backup", "merge"),
        ("unpack backup", "sync --push-only"),
        ("unpack backup", "resolve --all --keep"),
        ("remove s*/*", "sync --push-only"),
        (STATE, "autocommit"),
        (f"{STATE}, {EVERYTHING}", "sync"),
        (f"{STATE}, blank {MEMORY}, remove s*/*", "restore --only skills/brew"),
    ],
)
def test_the_repo_keeps_all_that_it_had(fleet, accident, command):
    scene = Scene(fleet)
    for each in accident.split(", "):
        strike(scene.b, each)
    scene.run(command)
    assert scene.lost_by_syncing() == set()


def test_a_backup_adds_to_a_lost_home_what_the_fleet_had_removed_and_the_fleet_adds_what_is_newer(fleet):
    scene = Scene(fleet)
    strike(scene.b, EVERYTHING)
    scene.run("merge BACKUP")
    assert scene.lost_by_syncing() == set()
    assert {"w_bake", "w_cats", "w_owls"} <= scene.words_in_repo()
    assert "w_mend_later" in scene.b.read("skills/mend/SKILL.md") and scene.b.has("skills/late")


@pytest.mark.parametrize("point", range(11, 60, 12))
@pytest.mark.parametrize(
    ("accident", "command"), [(EVERYTHING, "undo"), (EVERYTHING, "merge BACKUP"), ("remove s*/*", "sync --push-only")]
)
def test_so_it_does_if_the_command_is_killed(fleet, accident, command, point):
    scene = Scene(fleet)
    strike(scene.b, accident)
    with suppress(Killed), dying_at(point):
        scene.run(command)
    assert scene.lost_by_syncing() == set()


@pytest.mark.parametrize("command", ["sync", "restore"])
def test_the_home_keeps_what_a_commit_by_hand_has_wiped(fleet, command):
    scene = Scene(fleet)
    had = scene.b.files()
    fleet.commit_by_hand(lambda clone: (strike(clone, "remove s*/*"), strike(clone, f"blank {MEMORY}")))
    scene.run(command)
    assert scene.run("sync").code == 3
    assert scene.b.files() == had


@pytest.mark.parametrize(("answer", "is_back"), [("resolve --all --keep", True), ("sync --allow-deletes", False)])
def test_own_values_that_went_with_a_wipe_wait_for_the_answer(fleet, answer, is_back):
    scene, home = Scene(fleet), fleet.home("b")
    strike(home, f"blank {MEMORY}"), strike(home, "remove scripts/*")
    assert scene.lost_by_syncing() == set() and not home.memory and not home.has("scripts/cook.txt")
    scene.run(answer), scene.run("sync")
    assert ("[local] Mine w_mine" in home.memory) is is_back
    assert ("w_script_cook_b" in home.read("scripts/cook.txt")) is is_back


def test_an_own_entry_stays_saved_while_old_files_leave_no_room_for_it(fleet):
    a, b = fleet.join("a", "b")
    old = ["Long " * 438]
    for memory, soul in ((old, "Old.\n"), (["Short"], "New.\n")):
        b.memory = memory
        b.write("SOUL.md", soul)
        b.sync()
    b.memory = ["Short", "[local] This one has a fast disk"]
    b.sync()
    b.memory = old
    b.write("SOUL.md", "Old.\n")
    assert "once that is mended" in b.run("sync", expect=3).out
    assert "fast disk" in fleet.show(f"instances/b/{MEMORY}")
    b.run("resolve", "--all", "--keep")
    fleet.settle(b, a)
    assert b.memory == ["Short", "[local] This one has a fast disk"] and a.memory == ["Short"]


def test_a_backup_of_a_lost_profile_takes_nothing_newer_from_the_repo(fleet):
    home = fleet.join("a")
    work = Folder(home / "profiles/work")
    work.memory = ["Tea"]
    work.skill("cook")
    home.sync()
    shutil.copytree(home.root, fleet.folder / "backup", ignore=shutil.ignore_patterns(".replicator"))
    work.memory = ["Tea", "Chess", "[local] A fast disk"]
    work.skill("bake")
    home.sync()
    home.remove("profiles/work")
    home.run("merge", fleet.folder / "backup")
    home.sync()
    assert sorted(work.memory) == ["Chess", "Tea", "[local] A fast disk"] and work.has("skills/bake")
