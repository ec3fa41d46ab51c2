"""A Windows home and a Linux home are one fleet."""

import json
import os
import shutil

import pytest

from replicator.git import upkeep
from support.encrypted import encrypting
from support.fleet import Fleet, git, job
from support.servers import http_server
from support.wine import on_z

NOTES = "skills/notes/SKILL.md"

LEARN = """
from cron import jobs
from plugins.memory.holographic.store import MemoryStore as Facts
from tools.memory_tool import MemoryStore

memory = MemoryStore()
memory.load_from_disk()
assert memory.add("memory", "住在上海")["success"]
Facts().add_fact("Ada takes tea")
jobs.create_job("Report", "every 2h", name="Made on Windows")
result = memory.memory_entries
"""

WRITE_ON = """
import os, sys, threading, time
from tools.memory_tool import MemoryStore

memory, turn = MemoryStore(memory_char_limit=10**6), 0
memory.load_from_disk()
stop = threading.Thread(target=sys.stdin.read)
stop.start()
while stop.is_alive():
    try:
        if memory.add("memory", f"hermes {turn}.")["success"]:
            print(turn, flush=True)
    except (OSError, RuntimeError):
        pass  # Windows refuses a rename while anyone so much as looks at the file, and Hermes tells the agent so.
    turn += 1
    time.sleep(0.1)
"""


@pytest.fixture
def served(tmp_path, monkeypatch):
    with http_server(tmp_path) as server:
        repo = server.new_repo().use(monkeypatch)
        yield Fleet(tmp_path, repo.url, repo.path)


def entries(machine):
    """Hermes ends its lines as the system does."""
    return sorted(machine.read("memories/MEMORY.md").replace("\r\n", "\n").strip().split("\n§\n"))


def packs(folder):
    return list(folder.rglob("pack-*.pack"))


@pytest.mark.parametrize("remote", ["fleet", "served"])
def test_sync_conflict_undo_and_rebuild(request, wine, remote):
    fleet = request.getfixturevalue(remote)
    linux, windows = fleet.join("linux"), wine.join(fleet, "windows")
    linux.skill("notes", "First.\n\nMiddle.\n\nLast.\n", {"run.sh": "#!/bin/sh\n", "说明.md": "你好\n"})
    (linux / "skills/notes/run.sh").chmod(0o755)
    linux.memory, linux.jobs = ["Likes tea"], [job("4f2a")]
    linux.write("config.yaml", "display:\n  skin: dark\n")
    linux.sync()
    windows.memory = ["Uses Notepad"]
    windows.sync()
    assert windows.read("skills/notes/说明.md") == "你好\n" and windows.config["display"] == {"skin": "dark"}
    assert not windows.jobs["4f2a"]["enabled"]

    linux.edit(NOTES, "First.", "First, says Linux.")
    linux.sync()
    windows.edit(NOTES, "First.", "First, says Windows.")
    windows.write("skills/notes/run.sh", "#!/bin/sh\ntrue\n")
    assert len(windows.sync(expect=3)["conflicts"]) == 1
    windows.run("resolve", NOTES, "--take", "remote")
    assert "says Linux" in windows.read(NOTES)
    windows.run("undo")
    assert "says Windows" in windows.read(NOTES)

    linux.sync()
    assert entries(linux) == entries(windows) == ["Likes tea", "Uses Notepad"]
    assert linux.read("skills/notes/run.sh").endswith("true\n") and os.access(linux / "skills/notes/run.sh", os.X_OK)

    shutil.rmtree(windows.root)
    windows.run("post-deploy", fleet.url if remote == "served" else fleet.bare, "--name", "windows")
    assert entries(windows) == entries(linux) and windows.read(NOTES) == linux.read(NOTES)
    git(fleet.bare, "fsck", "--strict")


def test_windows_merges_the_packs_of_the_remote_and_of_its_cache(fleet, mixed, monkeypatch):
    linux, windows = mixed
    windows.sync()
    with monkeypatch.context() as patch:
        patch.setattr(upkeep, "MOST_PACKS", 1000)
        for number in range(22):
            linux.write("SOUL.md", f"Version {number}.\n")
            linux.sync()
    (cached,) = {pack.parent for pack in packs(windows.root)}
    for file in (fleet.bare / "objects/pack").iterdir():
        file.chmod(0o444)  # As git leaves them.
        shutil.copy(file, cached)
    assert min(len(packs(fleet.bare)), len(packs(cached))) > upkeep.MOST_PACKS
    windows.memory = ["Uses Notepad"]
    windows.sync()
    assert max(len(packs(fleet.bare)), len(packs(cached))) < 5
    git(fleet.bare, "fsck", "--strict", "--full")
    linux.sync()
    assert linux.memory == ["Uses Notepad"] and windows.read("SOUL.md") == "Version 21.\n"


def test_what_hermes_learns_on_windows_reaches_linux(fleet, mixed):
    linux, windows = mixed
    linux.memory = ["Likes tea"]
    linux.sync()
    assert windows.hermes(LEARN) == ["住在上海"]
    windows.stand_ins = ["reads_under_lock"]
    windows.sync()
    linux.sync()
    assert entries(linux) == entries(windows) == ["Likes tea", "住在上海"]
    assert [each["name"] for each in linux.jobs.values()] == ["Made on Windows"]
    assert json.loads(fleet.show("memory_store.jsonl").splitlines()[1])["content"] == "Ada takes tea"


def test_hermes_loses_no_write_to_a_sync(mixed):
    linux, windows = mixed
    linux.write("config.yaml", "memory:\n  memory_char_limit: 1000000\n")
    linux.sync()
    windows.sync()
    others, turns = [f"linux {number}." for number in range(3)], []
    with windows.wine.started("-c", WRITE_ON, HERMES_HOME=on_z(windows.root)) as hermes:
        for text in others:
            turns.append(hermes.stdout.readline().strip())
            linux.memory = [*linux.memory, text]
            linux.sync()
            assert windows.sync(expect=None)["conflicts"] == []
        hermes.stdin.close()
        turns += hermes.stdout.read().split()
        assert hermes.wait() == 0, hermes.stderr.read()
    windows.sync()
    linux.sync()
    assert entries(linux) == entries(windows) == sorted([*others, *(f"hermes {turn}." for turn in turns)])


def test_an_encrypted_repo(fleet, wine):
    with encrypting():
        linux = fleet.home("linux")
        linux.run("init", fleet.url, "--name", "linux", "--encrypt")
        linux.memory = ["Likes tea"]
        linux.sync()
        windows = wine.join(fleet, "windows")
    windows.memory = ["Uses Notepad"]
    windows.sync()
    linux.sync()
    assert entries(linux) == entries(windows) == ["Likes tea", "Uses Notepad"]
    assert b"Notepad" not in fleet.everything()
