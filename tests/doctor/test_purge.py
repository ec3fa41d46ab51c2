"""The recipe that doctor prints, run as printed by a shell, with real git and git filter-repo."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pyrage
import pytest
from dulwich.repo import Repo

from replicator.engine.session import Session
from replicator.home import Home
from support.encrypted import EncryptedFleet, check_host_is_blind
from support.fleet import Fleet, Folder, git, job
from support.homes import furnish, make_facts
from support.servers import ssh_server
from support.tokens import fake_password, fake_token
from support.tools import tool

TEXT = 'Dr. Müller\'s "zebrafish" ==> 50% (private)'
KEY = fake_password()


@pytest.fixture
def shell(fleet, monkeypatch):
    """Runs the commands among some printed lines, in a folder that has `texts` in its secrets.txt."""
    monkeypatch.setenv("PATH", f"{tool('filter-repo/bin')}:{Path(sys.executable).parent}:{os.environ['PATH']}")
    folder = Folder(fleet.folder / "purging")

    def run(lines, *texts):
        folder.write("secrets.txt", "\ufeff" + "".join(f"{text}\r\n" for text in texts))
        commands = [line for line in lines if line.startswith(("  git ", "  hermes-replicator "))]
        done = subprocess.run(["sh", "-ec", "\n".join(commands)], cwd=folder.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def purge(shell, home, *texts):
    said = shell([f"  hermes-replicator doctor --purge secrets.txt --home {home.root}"], *texts)
    shell(said.splitlines(), *texts)
    return said


def contents(home, expect):
    (finding,) = (
        each for each in home.run("doctor", "--json", expect=expect).json["findings"] if each["check"] == "contents"
    )
    return finding


def holders(home, word):
    """Our files that hold the word. The cache is asked through git, which unpacks it."""
    found = [path.name for path in (home / ".replicator").rglob("*") if path.is_file() and word in path.read_bytes()]
    cached = subprocess.check_output(
        ["git", "-C", home / ".replicator/cache", "cat-file", "--batch-all-objects", "--batch"]
    )
    return found + (["cache"] if word in cached else [])


def test_any_text_leaves_every_object_and_every_home_and_nothing_deleted_returns(fleet, shell):
    a, asleep, awake = fleet.join("a", "asleep", "awake")
    furnish(a)
    a.memory = ["Likes tea", f"Sees {TEXT}", "Soon outdated"]
    a.jobs = [job("visit", prompt=f"Call {TEXT}")]
    make_facts(a, f"Fact: {TEXT}")
    a.skill(
        "notes", f"One\n\n{TEXT}\n\nTwo\n\nThree\n", {"link.md": quote(TEXT), "wide.txt": "zebrafish".encode("utf-16")}
    )
    a.write("scripts/news.sh", "echo news\n")
    a.write("scripts/zebrafish.sh", "echo\n")
    a.write("scripts/data.bin", b"\0\1" + TEXT.encode())
    a.write("config.yaml", a.read("config.yaml") + "personalities:\n  vet: zebrafish\n")
    fleet.settle(a, asleep, awake)
    with Session(Home(a.root)) as session:
        session.store.put_note("digest", "a", json.dumps({"user": TEXT}).encode())
    a.write(".replicator/digest.json", json.dumps({"turns": [TEXT]}))

    a.memory = ["Likes tea"]
    a.jobs = []
    for path in ("scripts/zebrafish.sh", "scripts/data.bin", "skills/notes/wide.txt"):
        a.remove(path)
    a.sync("--allow-deletes")
    awake.run("sync", "--quiet")
    asleep.edit("skills/notes/SKILL.md", "Three", "Three, edited meanwhile")
    asleep.memory = [*asleep.memory, "Learned meanwhile"]
    asleep.remove("scripts/news.sh")
    assert all({"cache", "state.json"} < set(holders(home, b"zebrafish")) for home in (asleep, awake))

    Folder(fleet.folder).write("asked.txt", "zebrafish")
    (found,) = a.run("doctor", "--purge", fleet.folder / "asked.txt", "--json", "--dry-run").json["texts"]
    assert {"the digest of a", "the commit messages", "scripts/data.bin"} < set(found["earlier"])
    assert ".replicator/digest.json" in found["here"] and not (fleet.folder / "purge-rules.txt").exists()
    purge(shell, a, TEXT, "zebrafish")
    assert b"zebrafish" not in fleet.everything().replace(b"\0", b"") and b"ller" not in fleet.everything()
    assert "--purged" in asleep.run("sync", expect=1).err
    before = asleep.files(), holders(asleep, b"zebrafish")
    asleep.run("init", "--rejoin", "--purged", "--dry-run")
    assert (asleep.files(), holders(asleep, b"zebrafish")) == before
    for home in (asleep, awake):
        home.run("init", "--rejoin", "--purged")
    for home in (asleep, awake, a, asleep):
        assert not home.sync()["messages"]

    assert b"zebrafish" not in fleet.everything()
    for home in (a, asleep, awake):
        assert holders(home, b"zebrafish") == []
        assert home.memory == ["Likes tea", "Learned meanwhile"] and not home.jobs
        assert "PURGED-TEXT\n\nTwo\n\nThree, edited meanwhile" in home.read("skills/notes/SKILL.md")
        assert home.config["personalities"] == {"vet": "PURGED-TEXT"}
        assert not [path for path in home.files() if path.endswith(("bin", "zebrafish.sh", "TEXT.sh", "news.sh"))]
    assert "line 2: nowhere" in a.run("doctor", "--purge", fleet.folder / "purging/secrets.txt").out


def test_doctor_names_the_key_to_rotate_and_its_recipe_covers_what_only_history_has(fleet, shell):
    git(fleet.folder, "init", "-q", "--bare", "-b", "main", fleet.bare)
    config = f"model:\n  default: small\n  api_key: {KEY}\n"
    files = {"config.yaml": config, "SOUL.md": "Be brief.\n", "state.db": "a private chat", "n.txt": fake_token()}
    fleet.commit_by_hand(lambda clone: [clone.write(f"my agent/{path}", text) for path, text in files.items()])
    a = fleet.home("a")
    a.write("config.yaml", config + "compression:\n  threshold: 0.7\n")
    a.run("init", fleet.url, "--name", "a")
    a.sync()
    fleet.commit_by_hand(lambda clone: [clone.remove(f"my agent/{path}") for path in ("state.db", "n.txt")])
    finding = contents(a, 3)
    assert finding["grade"] == "problem"
    assert "Rotate model.api_key in config.yaml: it was sent in config.yaml." in finding["details"]
    a.edit("config.yaml", KEY, fake_password("new"))
    assert contents(a, 0)["grade"] == "warning"

    a.memory = ["Learned meanwhile"]
    shell(finding["details"], KEY, fake_token())
    a.sync()
    assert not any(text.encode() in fleet.everything() for text in (KEY, fake_token(), "a private chat"))
    assert holders(a, KEY.encode()) == [] and "Learned meanwhile" in fleet.show("my agent/memories/MEMORY.md")
    assert contents(a, 0)["grade"] == "ok"


def test_the_generated_skill_and_the_log_of_runs_lose_the_text_too(fleet, shell):
    a, b = fleet.join("a", "b")
    a.memory = [f"Sees a zebrafish. {'More on that. ' * 100}"]
    b.memory = [f"Likes tea. {'And more tea. ' * 100}"]
    a.write("scripts/zebrafish.sh", "one\n")
    b.write("scripts/zebrafish.sh", "two\n")
    for home in (a, b):
        home.run("tick", expect=None)
    assert {"waiting.json", "runs.json"} < set(holders(b, b"zebrafish"))
    assert any(b"zebrafish" in data for path, data in b.files().items() if "fleet-memory" in path)
    b.run("resolve", "scripts/zebrafish.sh", "--take", "remote")
    purge(shell, a, "zebrafish")
    b.run("init", "--rejoin", "--purged")
    for home in (b, a):
        home.run("tick")
        assert holders(home, b"zebrafish") == [] and "zebrafish" not in str(home.files())
    assert b"zebrafish" not in fleet.everything()


def test_a_home_that_joined_late_over_ssh_finds_its_place_in_the_new_history(tmp_path, shell, monkeypatch):
    (tmp_path / "ssh").mkdir()
    with ssh_server(tmp_path / "ssh") as server:
        repo = server.new_repo()
        monkeypatch.setenv("GIT_SSH_COMMAND", server.command())
        fleet = Fleet(tmp_path, repo.url, repo.path)
        a = fleet.join("a")
        a.memory = ["Likes tea", f"Sees {TEXT}"]
        a.sync()
        late = fleet.join("late")
        late.sync()
        a.memory = ["Likes tea"]
        a.sync()
        assert "git gc --prune=now" in purge(shell, a, TEXT)
        late.run("init", "--rejoin", "--purged")
        late.sync()
    git(fleet.bare, "gc", "-q", "--prune=now")
    assert late.memory == ["Likes tea"] and holders(late, b"zebrafish") == []
    assert b"zebrafish" not in fleet.everything()


def test_a_home_that_is_ahead_of_the_new_history_loses_nothing_and_is_warned(fleet):
    a = fleet.join("a")
    a.memory = ["Likes tea"]
    a.sync()
    a.memory = ["Likes tea", "Sent while the purge was under way"]
    a.sync()
    git(fleet.bare, "update-ref", "refs/heads/main", "main~1")
    assert "joined anew" in a.run("init", "--rejoin", "--purged", expect=3).out
    a.sync()
    assert "under way" in fleet.show("memories/MEMORY.md")


def test_an_own_file_that_still_has_the_text_is_named(fleet, shell):
    a, b = fleet.join("a", "b")
    b.write("hooks/greet/run.py", f"# {TEXT}\n")
    b.sync()
    purge(shell, a, TEXT)
    assert "hooks/greet/run.py" in b.run("init", "--rejoin", "--purged", expect=3).out


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [("", 2, "is empty"), ("tea", 2, "so short"), ("format", 2, "the repo needs"), ("zebrafish", 1, "would break")],
)
def test_a_purge_that_would_do_harm_is_refused(fleet, text, code, said):
    a, folder = fleet.join("a"), Folder(fleet.folder)
    a.write("scripts/data.bin", b"\0\1zebrafish")
    a.sync()
    folder.write("secrets.txt", text)
    assert said in a.run("doctor", "--purge", folder / "secrets.txt", expect=code).err
    assert not folder.has("purge-rules.txt")


def test_a_text_leaves_an_encrypted_repo_and_the_host_never_sees_it(tmp_path, shell):
    fleet = EncryptedFleet(tmp_path)
    a, asleep = fleet.join("a", "asleep")
    a.memory = ["Likes tea", "Sees a zebrafish"]
    fleet.settle(a, asleep)
    with Session(Home(a.root)) as session:
        session.store.put_note("digest", "a", b"zebrafish")
    a.memory = ["Likes tea"]
    a.sync()
    asleep.skill("meanwhile")
    old = set(git(fleet.bare, "rev-list", "--all", "--objects", "--no-object-names").split())
    a.run("checkout", tmp_path / "early")
    git(tmp_path, "clone", "-q", "--mirror", "early", "early.git")
    rewritten = git(tmp_path / "early.git", "commit-tree", "main^{tree}", "-m", "Other").strip()
    git(tmp_path / "early.git", "update-ref", "refs/heads/main", rewritten)
    said = a.run("init", "--rejoin", "--purged", "--history", tmp_path / "early.git", expect=1).err
    assert "has not been emptied" in said

    purge(shell, a, "zebrafish")
    asleep.run("init", "--rejoin", "--purged")
    fleet.settle(asleep, a)
    assert a.memory == asleep.memory == ["Likes tea"] and a.has("skills/meanwhile")
    assert holders(a, b"zebrafish") == holders(asleep, b"zebrafish") == []
    check_host_is_blind(fleet.bare)
    identity = pyrage.x25519.Identity.from_str(fleet.key)
    with Repo(str(fleet.bare)) as host:
        blobs = [host[id] for id in host.object_store if host[id].type_name == b"blob" and id.decode() in old]
        left = [pyrage.decrypt(blob.data, [identity]) for blob in blobs if blob.data.startswith(b"age")]
    assert all(b"refs/replicator/heartbeat/" in text for text in left)
    a.run("checkout", tmp_path / "after")
    history = Fleet(tmp_path, bare=tmp_path / "after").everything()
    assert b"PURGED-TEXT" in history and b"zebrafish" not in history
