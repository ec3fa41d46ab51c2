"""Older is not newer: a home that was copied from the past catches up, and one that falls back into it is held."""

import os
import shutil

import pytest

from replicator.engine import history
from support.fleet import JOBS, MEMORY, Folder, git, job
from support.hints import hint, paste
from support.homes import facts_of, make_facts
from support.tokens import fake_token

SKILL = "skills/deploy/SKILL.md"
STEPS = "".join(f"Step {number}.\n\n" for number in range(1, 9))


def fill(home):
    home.skill("deploy", STEPS)
    home.skill("outdated", files={"notes.md": "Old notes.\n"})
    home.write("SOUL.md", "Be brief.\n")
    home.write("scripts/hello.sh", "echo one\n")
    home.write("config.yaml", "display:\n  skin: dark\n  compact: true\nagent:\n  max_turns: 60\n")
    home.memory = ["Uses vim", "Lives in Oslo", "Likes tea"]
    home.jobs = [job("daily"), job("obsolete")]
    return home


def learn(home):
    """Corrections, deletions and additions, over several commits."""
    home.edit(SKILL, "Step 2.", "Step 2, with a backup.")
    home.remove("skills/outdated")
    home.sync()
    home.memory = ["Uses neovim", "Likes tea", "Has a cat"]
    home.edit("config.yaml", "dark", "slate")
    home.write("SOUL.md", "Be thorough.\n")
    home.sync()
    home.write("scripts/hello.sh", "echo two\n")
    home.skill("fresh")
    home.jobs = [home.jobs["daily"]]
    home.sync()


def shared(home):
    return {path: data for path, data in home.files().items() if path != JOBS}


@pytest.fixture
def a(fleet):
    a = fill(fleet.join("a"))
    a.sync()
    return a


def test_a_copy_of_an_earlier_commit_catches_up_and_sends_nothing(fleet, a):
    learn(a)
    b = fill(fleet.join("b"))
    assert b.run("sync", "--dry-run", "--json").json["out"] == []
    report = b.sync()
    assert (report["out"], report["own"]) == ([], [])
    assert shared(b) == shared(a) and {id: job["enabled"] for id, job in b.jobs.items()} == {"daily": False}


def test_its_own_new_work_still_merges(fleet, a):
    learn(a)
    b = fill(fleet.home("b"))
    b.edit(SKILL, "Step 7.", "Step 7, by b.")
    b.skill("mine")
    b.memory = [*b.memory, "Plays chess"]
    fleet.join("b").sync()
    a.sync()
    assert "with a backup" in a.read(SKILL) and "by b" in a.read(SKILL) and a.has("skills/mine")
    assert sorted(a.memory) == ["Has a cat", "Likes tea", "Plays chess", "Uses neovim"]


def test_a_skill_that_it_has_edited_outlives_the_fleets_deletion_whole(fleet, a):
    learn(a)
    b = fill(fleet.join("b"))
    b.edit("skills/outdated/SKILL.md", "Do the", "Still do the")
    b.sync()
    a.sync()
    assert "Still" in a.read("skills/outdated/SKILL.md") and a.read("skills/outdated/notes.md") == "Old notes.\n"


def test_another_skill_of_the_same_name_does_not_replace_one_that_the_fleet_has_moved(fleet, a):
    (a / "skills/ops").mkdir()
    (a / "skills/deploy").rename(a / "skills/ops/deploy")
    a.sync()
    b = fleet.join("b")
    b.skill("deploy", "Something else entirely.\n")
    b.sync(expect=3)
    assert STEPS in fleet.show("skills/ops/deploy/SKILL.md") and "entirely" in fleet.show(f"instances/b/{SKILL}")
    assert "entirely" in b.read(SKILL) and not b.has("skills/ops")


def test_what_a_joining_home_lacks_is_never_a_deletion(fleet, a):
    learn(a)
    b = fill(fleet.join("b"))
    b.remove("skills/deploy")
    b.memory = ["Uses vim"]
    assert b.sync()["out"] == [] and b.has(SKILL) and "Likes tea" in b.memory


@pytest.mark.parametrize("fleet_goes_on", [False, True])
def test_a_copy_from_before_the_repo_began_reverts_nothing_in_silence(fleet, fleet_goes_on):
    a, b = fill(fleet.join("a")), fill(fleet.join("b"))
    os.utime(b / SKILL, (10**9, 10**9) if fleet_goes_on else None)
    a.edit(SKILL, "Step 7.", "Step 7, learned early.")
    a.sync()
    if fleet_goes_on:
        learn(a)
    assert [note["path"] for note in b.sync(expect=3)["conflicts"]] == [SKILL]
    assert "learned early" in fleet.show(SKILL)


def test_a_stranger_keeps_a_setting_that_the_fleet_once_had(fleet, a):
    learn(a)
    b = fleet.join("b")
    b.write("config.yaml", "display:\n  skin: dark\n")
    b.sync()
    assert b.config["display"]["skin"] == "dark"


def test_a_deleted_fact_does_not_return_with_a_copy(fleet, a):
    make_facts(a, "Deploys go out on Tuesdays", "The printer is upstairs")
    a.sync()
    b = fleet.join("b")
    shutil.copy(a / "memory_store.db", b.root)
    a.remove("memory_store.db")
    make_facts(a, "The printer is upstairs")
    a.sync()
    b.sync()
    assert facts_of(b) == ["The printer is upstairs"] and "Tuesdays" not in fleet.show("memory_store.jsonl")


@pytest.mark.parametrize("how", ["rejoin", "lost state"])
def test_a_home_that_lost_its_base_finds_it_again(fleet, a, how):
    b = fleet.join("b")
    b.sync()
    learn(a)
    if how == "rejoin":
        b.run("init", "--rejoin")
    else:
        b.write(".replicator/state.json", "")
    assert b.sync()["out"] == [] and shared(b) == shared(a)


def test_history_is_asked_only_once_so_that_a_later_revert_is_meant(fleet, a):
    learn(a)
    b = fill(fleet.join("b"))
    b.sync()
    b.memory = [*b.memory, "Lives in Oslo"]
    b.sync()
    assert "Oslo" in fleet.show(MEMORY)


def test_history_beyond_the_bound_is_not_read(fleet, a, monkeypatch):
    learn(a)
    monkeypatch.setattr(history, "MOST_COMMITS", 2)
    assert SKILL in [note["path"] for note in fill(fleet.join("b")).sync(expect=3)["conflicts"]]


def test_a_secret_that_was_cut_from_the_repo_stays_in_the_copy_that_has_it(fleet, a):
    text = f"KEY={fake_token()}\n"
    for version in (text, "KEY=\n"):
        fleet.commit_by_hand(lambda clone, version=version: clone.write("scripts/key.sh", version))
    b = fill(fleet.join("b"))
    b.write("scripts/key.sh", text)
    b.sync(expect=3)
    assert b.read("scripts/key.sh") == text


def nightly(fleet, change):
    work = Folder(fleet.folder / "work")
    change(work)
    git(work.root, "add", "-Af")
    git(work.root, "commit", "-qm", "Nightly backup")
    git(work.root, "push", "-q", fleet.bare, "main")


def test_the_history_of_an_adopted_backup_counts_too(fleet, backup):
    backup(fill)
    nightly(fleet, lambda work: (work.edit(SKILL, "Step 2.", "Step 2, safely."), work.remove("skills/outdated")))
    b = fill(fleet.home("b"))
    fleet.join("b").sync()
    assert "safely" in b.read(SKILL) and not b.has("skills/outdated")


def test_what_was_only_dropped_from_a_backup_stays_in_the_home_that_went_on(fleet, backup):
    backup(fill)
    nightly(fleet, lambda work: work.remove("scripts"))
    nightly(fleet, lambda work: work.skill("later"))
    b = fill(fleet.home("b"))
    b.skill("later")
    fleet.join("b").sync()
    assert b.has("scripts/hello.sh") and "scripts/hello.sh" in fleet.paths()


@pytest.fixture
def rolled_back(fleet, a):
    """Old files are copied over a, as `hermes import` does: nothing is deleted."""
    b = fleet.join("b")
    learn(a)
    b.sync()
    return fill(a), b


def test_a_rollback_is_held_told_once_and_spreads_nowhere(fleet, rolled_back):
    a, b = rolled_back
    before = b.files()
    said = a.run("tick").out
    assert "7 places at once" in said and said.count("held:") == 1 and a.run("tick").out == ""
    assert a.sync(expect=3)["out"] == [] and b.sync()["in"] == [] and b.files() == before


def test_work_after_a_rollback_still_travels_and_does_not_release_it(fleet, rolled_back):
    a, b = rolled_back
    a.skill("new")
    a.memory = [*a.memory, "Plays chess"]
    fleet.settle(a, expect=3)
    b.sync()
    assert b.has("skills/new") and sorted(b.memory) == ["Has a cat", "Likes tea", "Plays chess", "Uses neovim"]


def test_the_first_command_keeps_the_fleets_version(fleet, rolled_back):
    a, b = rolled_back
    paste(hint(a.run("sync", expect=3), "--keep"))
    fleet.settle(a, b)
    assert sorted(a.memory) == sorted(b.memory) and a.jobs.keys() == {"daily"}
    assert shared(a) | {MEMORY: ""} == shared(b) | {MEMORY: ""} and "backup" in a.read(SKILL)


def test_the_second_command_lets_it_through(fleet, rolled_back):
    a, b = rolled_back
    paste(hint(a.run("sync", expect=3), "--allow-deletes"))
    b.sync()
    assert b.read("SOUL.md") == "Be brief.\n" and b.has("skills/outdated") and "Uses vim" in b.memory


def test_the_last_place_stays_held_when_the_others_are_settled(fleet, rolled_back):
    a, _ = rolled_back
    others = {note["path"] for note in a.sync(expect=3)["held"]} - {"SOUL.md"}
    a.run("resolve", *others, "--keep")
    assert [note["path"] for note in a.sync(expect=3)["held"]] == ["SOUL.md"]


def test_a_rollback_that_also_deletes_holds_the_deletion(fleet, rolled_back):
    a, _ = rolled_back
    a.remove("skills/fresh")
    a.sync(expect=3)
    assert "skills/fresh/SKILL.md" in fleet.paths()


def test_old_files_of_several_ages_are_all_held(fleet, a):
    a.write("skills/deploy/notes.md", "One.\n")
    learn(a)
    a.write("skills/deploy/notes.md", "Two.\n")
    a.write("scripts/hello.sh", "echo three\n")
    a.sync()
    fill(a).write("skills/deploy/notes.md", "One.\n")
    a.write("scripts/hello.sh", "echo two\n")
    assert a.sync(expect=3)["out"] == []


def test_news_from_the_fleet_do_not_release_a_rollback(fleet, a):
    b = fleet.join("b")
    learn(a)
    b.sync()
    a.memory = ["Uses vim", "Lives in Oslo", "Likes tea"]
    a.write("SOUL.md", "Be brief.\n")
    a.sync(expect=3)
    b.memory = [*b.memory, "Plays chess"]
    b.sync()
    fleet.settle(a, expect=3)
    assert "Plays chess" in a.memory and "Oslo" not in fleet.show(MEMORY)


def test_an_old_value_that_the_fleet_changes_again_does_not_become_own(fleet, rolled_back):
    a, b = rolled_back
    a.sync(expect=3)
    b.edit("config.yaml", "slate", "mono")
    b.write("SOUL.md", "Be kind.\n")
    b.sync()
    paste(hint(a.run("sync", expect=3), "--keep"))
    assert a.sync()["own"] == [] and a.config["display"]["skin"] == "mono" and a.read("SOUL.md") == "Be kind.\n"


def test_an_old_file_does_not_bring_back_the_rest_of_a_deleted_skill(fleet, rolled_back):
    a, b = rolled_back
    b.write("skills/deploy/notes.md", "Notes.\n")
    b.sync()
    a.sync(expect=3)
    b.remove("skills/deploy")
    b.sync()
    paste(hint(a.run("sync", expect=3), "--keep"))
    a.sync()
    assert not a.has("skills/deploy") and "skills/deploy/notes.md" not in fleet.paths()


def test_a_merge_from_a_backup_settles_no_rollback(fleet, rolled_back):
    a, _ = rolled_back
    held = a.sync(expect=3)["held"]
    backup = fleet.home("backup")
    backup.write("config.yaml", "display:\n  skin: mono\n")
    a.run("merge", backup.root, expect=None)
    assert a.sync(expect=3)["held"] == held


def test_a_damaged_file_does_not_bring_back_a_deleted_skill_on_any_later_sync(fleet, a):
    b = fleet.join("b")
    b.sync()
    b.write("skills/outdated/SKILL.md", "\0" * 64)
    a.remove("skills/outdated")
    a.sync()
    fleet.settle(b, expect=3)
    assert not any(path.startswith("skills/outdated/") for path in fleet.paths())


def test_a_rollback_is_not_merged_into_a_newer_edit(fleet, rolled_back):
    a, b = rolled_back
    b.edit(SKILL, "Step 7.", "Step 7, by b.")
    b.sync()
    a.sync(expect=3)
    assert "with a backup" in fleet.show(SKILL)


def test_a_machine_that_joined_later_knows_a_rollback_too(fleet, a):
    learn(a)
    b = fleet.join("b")
    b.sync()
    assert fill(b).sync(expect=3)["out"] == []


def test_one_revert_spreads_even_beside_other_work(fleet, a):
    a.write("skills/deploy/notes.md", "One.\n")
    a.sync()
    a.write("skills/deploy/notes.md", "Two.\n")
    learn(a)
    a.skill("deploy", STEPS, files={"notes.md": "One.\n"})
    a.memory = [*a.memory[:-1], "Has two cats"]
    a.remove("skills/fresh")
    a.sync()
    assert "backup" not in fleet.show(SKILL)


def test_rewording_the_newest_entry_of_both_memory_files_is_no_rollback(a):
    for words in ("Has a cat", "Has two cats"):
        a.write("memories/USER.md", "Is called Ada")
        if words == "Has a cat":
            a.sync()
        a.write("memories/USER.md", f"Is called Ada\n§\n{words} at home")
        a.memory = ["Uses vim", "Lives in Oslo", "Likes tea", words]
        assert a.sync()["out"]


@pytest.mark.parametrize("how", ["restore", "merge"])
def test_older_values_that_a_person_asked_for_are_sent_unasked(fleet, a, how):
    earlier, old = fleet.tip, fill(fleet.home("old"))
    learn(a)
    a.run("restore", "--at", earlier) if how == "restore" else a.run("merge", old.root)
    a.sync()
    assert "skills/outdated/SKILL.md" in fleet.paths() and "Uses vim" in fleet.show(MEMORY)


def test_an_old_zip_that_real_hermes_imports_is_held(fleet, a, hermes):
    hermes.cli(a.root, "backup", "-o", fleet.folder / "old.zip")
    a.sync()
    learn(a)
    hermes.cli(a.root, "import", fleet.folder / "old.zip", "--force")
    a.run("tick", expect=None)
    a.run("tick", expect=None)
    assert "with a backup" in fleet.show(SKILL) and "Has a cat" in fleet.show(MEMORY)


def test_an_old_jobs_file_is_held_and_fires_nothing_that_is_gone_or_runs_elsewhere(fleet, a):
    old, b = a.files(), fleet.join("b")
    learn(a)
    a.jobs = [a.jobs["daily"] | {"prompt": "Corrected"}]
    fleet.settle(a, b)
    for path in (JOBS, "SOUL.md", SKILL):
        b.write(path, old[path])
    tip = fleet.tip
    said = b.run("sync", expect=3)
    assert {id: job["enabled"] for id, job in b.jobs.items()} == {"daily": False, "obsolete": False}
    assert fleet.tip == tip
    paste(hint(said, "--keep"))
    b.sync()
    assert [(job["prompt"], job["enabled"]) for job in b.jobs.values()] == [("Corrected", False)]
