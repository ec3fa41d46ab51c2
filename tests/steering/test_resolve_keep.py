import json

import pytest

from support.fleet import JOBS, MEMORY, job
from support.hints import hint, paste


def fill(machine):
    for number in range(3):
        machine.skill(f"skill{number}")
        machine.write(f"hooks/hook{number}/handler.py", "x = 1\n")
    machine.memory = ["One", "Two", "Three"]
    machine.jobs = [job(f"job{number}") for number in range(3)]
    machine.write("config.yaml", "display:\n  skin: dark\n  compact: true\nagent:\n  max_turns: 9\n")


def wipe(folder):
    for number in range(3):
        folder.remove(f"skills/skill{number}")
        if folder.has("hooks"):
            folder.remove(f"hooks/hook{number}")
    folder.memory = []
    folder.jobs = []
    folder.write("config.yaml", "timezone: UTC\n")


@pytest.fixture
def full(fleet):
    a, b = fleet.join("a", "b")
    fill(a)
    a.sync()
    b.sync()
    return a, b


def test_keep_brings_back_what_a_home_lost(fleet, full):
    a, _ = full
    before, shared = a.files(), fleet.show(JOBS)
    wipe(a)
    paste(hint(a.run("sync", expect=3), "skills --keep"))
    assert a.has("skills/skill0") and not a.memory
    a.run("resolve", "--all", "--keep")
    a.sync()
    assert a.files().keys() == before.keys() and a.memory == ["One", "Two", "Three"]
    assert a.config["agent"] == {"max_turns": 9} and all(one["enabled"] for one in a.jobs.values())
    assert fleet.show(JOBS) == shared and "timezone" not in fleet.show("config.yaml")


def test_keep_sends_back_what_the_remote_lost(fleet, full):
    a, b = full
    fleet.commit_by_hand(wipe)
    b.sync(expect=3)
    b.run("resolve", "--all", "--keep")
    fleet.settle(a, b)
    assert "skills/skill0/SKILL.md" in fleet.paths() and "Three" in fleet.show(MEMORY)
    assert [one["replicator"] for one in json.loads(fleet.show(JOBS))["jobs"]] == [{"owner": "a"}] * 3
    assert [[one["enabled"] for one in machine.jobs.values()] for machine in full] == [[True] * 3, [False] * 3]


def test_keep_brings_back_a_deleted_profile(fleet):
    a = fleet.join("a")
    for path in ("SOUL.md", "scripts/run.sh", "hooks/own/handler.py", MEMORY):
        a.write(f"profiles/work/{path}", "text")
    a.sync()
    before = a.files()
    a.remove("profiles/work")
    paste(hint(a.run("sync", expect=3), "--keep"))
    assert a.files() == before and not a.sync()["account"]


def test_a_document_broken_in_the_repo_is_replaced_without_losing_what_it_had(fleet, pair):
    a, b = pair
    a.edit("config.yaml", "dark\n", "dark\n  compact: true\n")
    a.sync()
    fleet.commit_by_hand(lambda repo: repo.write("config.yaml", "display: [\n"))
    paste(hint(b.run("sync", expect=3), "--take local"))
    fleet.settle(a, b)
    assert a.config["display"] == b.config["display"] == {"skin": "dark", "compact": True}
