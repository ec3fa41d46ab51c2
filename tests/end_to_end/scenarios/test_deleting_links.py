"""A deletion never goes through a link to files that also live under another path."""

import itertools
import os
import shutil

import pytest

from support.fleet import Fleet, Folder, job
from support.interrupting import Killed, dying_at

WORK = "profiles/work"


@pytest.fixture
def pair(fleet):
    a, b = fleet.join("a", "b")
    a.skill("cook", files={"refs/rice.md": "Rice\n"})
    a.skill("ops/deploy")
    a.write("SOUL.md", "Be brief.\n")
    a.write("config.yaml", "display:\n  skin: dark\n")
    a.memory = ["Likes tea", "Has a cat"]
    a.write(f"{WORK}/scripts/a.sh", "echo\n")
    return a, b


@pytest.fixture
def outside(fleet):
    folder = Folder(fleet.folder / "agents")
    folder.skill("pdf", files={"run.py": "x = 1\n"})
    folder.write("SOUL.md", "Be kind.\n")
    return folder


def link(home, path, target):
    (home / path).parent.mkdir(parents=True, exist_ok=True)
    (home / path).symlink_to(os.path.relpath(target, (home / path).parent))


def main_files(home):
    return {path: data for path, data in home.files().items() if not path.startswith("profiles/")}


def in_repo(fleet, folder):
    return [path for path in fleet.paths() if path.startswith(f"{folder}/")]


def delete(home, *paths):
    for path in paths:
        home.remove(path)
    home.sync("--allow-deletes")


@pytest.mark.parametrize(
    "shared", ["skills", "skills/ops", "skills/cook", "SOUL.md", "config.yaml", "memories", "memories/MEMORY.md"]
)
def test_a_deleted_profile_takes_only_its_link_and_an_undo_brings_that_back(fleet, pair, shared):
    a, b = pair
    link(a, f"{WORK}/{shared}", a / shared)
    fleet.settle(a, b)
    before = main_files(a)
    delete(b, WORK)
    a.sync("--dry-run")
    assert (a / WORK / shared).is_symlink()
    a.sync("--allow-deletes")
    fleet.settle(a, b)
    assert main_files(a) == before and not os.path.lexists(a / WORK / shared) and not in_repo(fleet, WORK)

    a.run("undo")
    fleet.settle(a, b)
    assert main_files(a) == before and (a / WORK / shared).is_symlink() and not in_repo(fleet, WORK)


def test_what_the_main_profile_learned_meanwhile_does_not_revive_the_deleted_one(fleet, pair):
    a, b = pair
    for shared in ("skills", "memories"):
        link(a, f"{WORK}/{shared}", a / shared)
    fleet.settle(a, b)
    delete(b, WORK)
    a.skill("new")
    a.skill("cook", "Edited.\n")
    a.memory = [*a.memory, "Lives in Porto"]
    before = main_files(a)
    fleet.settle(a, b)
    assert main_files(a) == before and len(b.memory) == 3 and b.has("skills/new") and not in_repo(fleet, WORK)


def test_a_skill_deleted_in_a_profile_stays_in_the_main_folder_until_it_is_deleted_there(fleet, pair):
    a, b = pair
    link(a, f"{WORK}/skills", a / "skills")
    fleet.settle(a, b)
    delete(b, f"{WORK}/skills/cook")
    assert "also skills/cook/SKILL.md" in a.sync()["own"][0]["reason"]
    fleet.settle(a, b)
    assert a.has("skills/cook/refs/rice.md") and b.has("skills/cook") and not b.has(f"{WORK}/skills/cook")

    delete(b, "skills/cook")
    fleet.settle(a, b)
    assert not a.has("skills/cook") and (a / WORK / "skills").is_symlink() and not a.sync()["own"]


def test_a_skill_deleted_under_both_names_goes_and_the_link_stays(fleet, pair):
    a, b = pair
    link(a, f"{WORK}/skills", a / "skills")
    fleet.settle(a, b)
    delete(b, f"{WORK}/skills/cook", "skills/cook")
    fleet.settle(a, b)
    assert not a.has("skills/cook") and a.has(f"{WORK}/skills/ops/deploy") and not a.sync()["own"]


@pytest.mark.parametrize("shared", ["skills", "SOUL.md", "memories"])
def test_a_deleted_profile_keeps_the_files_to_which_the_main_one_links(fleet, pair, shared):
    a, b = pair
    (a / shared).rename(a / WORK / shared)
    link(a, shared, a / WORK / shared)
    fleet.settle(a, b)
    before = main_files(b)
    delete(b, WORK)
    fleet.settle(a, b)
    assert main_files(b) == before and not in_repo(fleet, WORK) and not a.has(f"{WORK}/scripts/a.sh")


def test_a_linked_file_goes_as_a_link_and_its_target_stays_while_the_link_does(fleet, pair):
    a, b = pair
    for name in ("one.md", "two.md"):
        link(a, f"scripts/{name}", a / "skills/cook/refs/rice.md")
    fleet.settle(a, b)
    delete(b, "scripts/one.md", "skills/cook/refs/rice.md")
    fleet.settle(a, b)
    assert not os.path.lexists(a / "scripts/one.md") and a.read("scripts/two.md") == "Rice\n"


@pytest.fixture
def chain(fleet, pair, outside):
    a, b = pair
    link(a, "skills/pdf", outside / "skills/pdf")
    link(a, "skills/reader", a / "skills/pdf")
    link(a, f"{WORK}/skills", a / "skills")
    fleet.settle(a, b)
    return a, b


def test_a_link_stays_while_another_leads_through_it(fleet, chain):
    a, b = chain
    delete(b, "skills/pdf", f"{WORK}/skills/pdf")
    fleet.settle(a, b)
    assert a.has("skills/reader/run.py") and b.has("skills/reader/run.py") and not b.has("skills/pdf")


def test_a_chain_of_links_goes_and_comes_back_whole(fleet, chain, outside):
    a, b = chain
    before = outside.files()
    delete(b, "skills/pdf", f"{WORK}/skills/pdf", "skills/reader", f"{WORK}/skills/reader")
    fleet.settle(a, b)
    assert sorted(os.listdir(a / "skills")) == ["cook", "ops"] and outside.files() == before
    a.run("undo")
    fleet.settle(a, b)
    assert (a / "skills/reader").is_symlink() and a.has("skills/reader/run.py") and not b.has("skills/reader")


def test_a_profile_counts_as_deleted_although_its_config_and_a_job_outlive_it_in_the_repo(fleet, pair):
    a, b = pair
    a.write("config.yaml", "_config_version: 20\nmodel: small\ndisplay:\n  skin: dark\nterminal:\n  cwd: /a\n")
    Folder(a / WORK).jobs = [job("4f2a")]
    for shared in ("skills", "config.yaml"):
        link(a, f"{WORK}/{shared}", a / shared)
    fleet.settle(a, b)
    before = main_files(a)
    delete(b, WORK)
    fleet.settle(a)
    assert main_files(a) == before and not any((a / WORK / name).is_symlink() for name in ("skills", "config.yaml"))


def test_a_fact_database_that_two_profiles_name_outlives_one_of_them(fleet, pair):
    a, b = pair
    for profile in ("", f"{WORK}/"):
        a.write(f"{profile}config.yaml", f"plugins:\n  hermes-memory-store:\n    db_path: {a / 'memory_store.db'}\n")
    fleet.settle(a, b)
    facts = '{"content": "Lives in Porto"}\n'
    fleet.commit_by_hand(lambda clone: clone.write("memory_store.jsonl", facts))
    fleet.settle(a, b)
    assert f"{WORK}/memory_store.jsonl" in fleet.paths()
    delete(b, WORK)
    fleet.settle(a, b)
    assert "Porto" in fleet.show("memory_store.jsonl")


def test_a_deleted_profile_leaves_what_it_links_to_outside_the_home(fleet, pair, outside):
    a, b = pair
    a.set(f"follow_links: [{WORK}/skills]")
    for shared in ("skills", "SOUL.md"):
        link(a, f"{WORK}/{shared}", outside / shared)
    fleet.settle(a, b)
    before = outside.files()
    delete(b, WORK)
    fleet.settle(a, b)
    assert outside.files() == before and not os.path.lexists(a / WORK / "skills") and not in_repo(fleet, WORK)


def test_a_tree_that_lives_outside_follows_deletions_and_stays_linked(fleet, outside):
    a, b = fleet.join("a", "b")
    a.set("follow_links: [skills]")
    link(a, "skills", outside / "skills")
    fleet.settle(a, b)
    delete(b, "skills/pdf")
    fleet.settle(a, b)
    assert (a / "skills").is_symlink() and not outside.has("skills/pdf")


def test_an_undo_gives_plain_files_if_the_link_would_lead_to_nothing(fleet, pair, outside):
    a, b = pair
    link(a, "skills/pdf", outside / "skills/pdf")
    fleet.settle(a, b)
    delete(b, "skills/pdf")
    a.sync()
    outside.remove("skills")
    a.run("undo")
    assert a.read("skills/pdf/run.py") == "x = 1\n" and not (a / "skills/pdf").is_symlink()


@pytest.mark.parametrize("command", ["sync", "undo"])
def test_a_kill_at_any_write_loses_nothing_and_revives_nothing(tmp_path, command):
    fleet = Fleet(tmp_path / "fleet")
    a, b = fleet.join("a", "b")
    a.skill("cook", files={"rice.md": "Rice\n"})
    link(a, f"{WORK}/skills", a / "skills")
    fleet.settle(a, b)
    delete(b, WORK)
    if command == "undo":
        a.sync()
    before = main_files(a)
    shutil.copytree(fleet.folder, tmp_path / "start", symlinks=True)
    for point in itertools.count(0, 2):
        try:
            with dying_at(point):
                a.run(command)
        except Killed:
            a.sync()
            assert main_files(a) == before and not in_repo(fleet, WORK), point
        else:
            break
        shutil.rmtree(fleet.folder)
        shutil.copytree(tmp_path / "start", fleet.folder, symlinks=True)
    assert (a / WORK / "skills").is_symlink() == (command == "undo")
