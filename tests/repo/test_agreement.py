"""Sync, export, the guard, doctor, adoption and merge give the same answer on the same file."""

import json
import zipfile
from typing import NamedTuple

import pytest

from replicator.strategies.text.secrets import fingerprint
from support.clones import try_git
from support.command import run
from support.fleet import JOBS, Fleet, Folder, git, job
from support.homes import make_facts
from support.offences import escaped, session_database, zip_of
from support.tokens import fake_password, fake_token

TOKEN, PASSWORD, ALLOWED = fake_token(), fake_password(), fake_token("allowed")
LOGIN = '{"me": "a made-up login"}\n'
CONFIG = f"model:\n  default: small\n  api_key: {PASSWORD}\n"
FACTS = "memory_store.jsonl"


class Case(NamedTuple):
    path: str
    content: str | bytes
    refused: bool = True
    syncs: bool = False
    """The catalog covers it, so a sync and an export either take it or name it."""
    folder: str = ""
    """The agent's folder in the repo."""


def jobs(prompt):
    return json.dumps({"jobs": [job("news", prompt="PROMPT")]}).replace("PROMPT", prompt)


CASES = {
    "the session database": Case("state.db", "chat"),
    "a forbidden name in a skill": Case("skills/a/.env", LOGIN),
    "a platform's login": Case("whatsapp/session/creds.json", LOGIN),
    "a login in a profile": Case("profiles/work/pairing/telegram.json", LOGIN, folder="infra/agent"),
    "a login in an instance": Case("instances/b/profiles/work/google_oauth.json", LOGIN),
    "transcripts": Case("sessions/1.json", LOGIN, folder="agent"),
    "a tool's login in a skill": Case("skills/a/mcp-tokens/linear.json", LOGIN, syncs=True),
    "a token": Case("scripts/call.sh", f"login {TOKEN}\n", syncs=True),
    "a token in a name": Case(f"scripts/{TOKEN}.sh", "echo made-up\n", syncs=True),
    "a renamed database": Case("skills/a/old.sqlite", session_database(), syncs=True),
    "a zip with a login": Case("scripts/backup.zip", zip_of("SOUL.md", "auth.json"), syncs=True),
    "a config's key": Case("config.yaml", CONFIG, folder="agent"),
    "an old config": Case("config.yaml.bak", CONFIG),
    "a config in a backup": Case("backups/1/config.yaml", CONFIG),
    "an instance's config": Case("instances/b/config.yaml", f"tts:\n  api_key: {PASSWORD}\n"),
    "a config copied into a skill": Case("skills/a/config.yaml", f"_config_version: 9\n{CONFIG}", syncs=True),
    "a config that does not parse": Case("profiles/work/config.yaml", f"api_key: {PASSWORD}\n][", syncs=True),
    "an escaped token in a job": Case(JOBS, jobs(escaped(TOKEN)), syncs=True),
    "an escaped token in a fact": Case(FACTS, f'{{"content": "{escaped(TOKEN)}"}}\n', syncs=True),
    "a password that only escapes make": Case(JOBS, jobs(f"ftp://me:{PASSWORD}\\n@files.test"), syncs=True),
    "a sample of .env": Case("skills/a/.env.example", "KEY=\n", refused=False, syncs=True),
    "a skill's own sessions": Case("skills/a/sessions/platforms/x.json", LOGIN, refused=False, syncs=True),
    "a skill's own config": Case("skills/a/config.yaml", "model: a\nkey: C minor\n", refused=False, syncs=True),
    "a marker in a skill": Case("skills/a/hermes-replicator.json", '{"format": 99}', refused=False, syncs=True),
    "notes on tools' logins": Case("skills/a/mcp-tokens/README.md", "How to\n", refused=False, syncs=True),
    "another database": Case("skills/a/data.sqlite", session_database("books"), refused=False, syncs=True),
    "another zip": Case("scripts/notes.zip", zip_of("state.md"), refused=False, syncs=True),
    "a job with escapes": Case(JOBS, jobs(escaped("Read the news")), refused=False, syncs=True),
    "another program's config": Case("deploy/config.yaml", "key: C minor\n", refused=False),
    "an allowed token": Case(f"scripts/{ALLOWED}", ALLOWED, refused=False, syncs=True),
}


def furnish(home):
    home.write("SOUL.md", "Be brief.\n")
    home.memory = ["Likes tea"]


def joined(fleet, name, case):
    home = fleet.home(name)
    furnish(home)
    home.run("init", fleet.url, "--name", name, "--subdir", case.folder or ".")
    home.run("allow", fingerprint(ALLOWED))
    home.sync()
    return home


def put_in_home(home, case):
    if case.path == FACTS:
        make_facts(home, json.loads(case.content)["content"])
    else:
        home.write(case.path, case.content)


def is_exposed(case, files):
    """Whether what the case is about is among these files. A document is rewritten on its way, so look inside."""
    if case.path == JOBS:
        return b"news" in files.get(JOBS, b"")
    if case.path == FACTS:
        return any(TOKEN.encode() in data for data in files.values())
    if case.path == "config.yaml":
        return PASSWORD.encode() in files.get(case.path, b"")
    return case.path in files


def checked_out(fleet, case):
    git(fleet.folder, "clone", "-q", fleet.bare, "work")
    return Folder(fleet.folder / "work" / case.folder)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_all_agree(fleet, tmp_path, case):
    refused, named, taken = case.refused, case.refused and case.syncs, case.syncs and not case.refused
    a = joined(fleet, "a", case)
    run("guard", "install", "--repo", fleet.bare)
    work = checked_out(fleet, case)

    # By hand: past both hooks, or stopped by both.
    run("guard", "install", "--repo", work.root)
    work.write(case.path, case.content)
    git(work.root, "add", "-Af")
    assert bool(try_git(work.root, "commit", "-m", "By hand").returncode) == refused, "pre-commit"
    git(work.root, "commit", "-q", "--no-verify", "--allow-empty", "-m", "By hand")
    assert bool(try_git(work.root, "push", "origin", "HEAD:by-hand").returncode) == refused, "pre-receive"
    try_git(work.root, "push", "origin", ":by-hand")

    # Out of a home. A push that the guard rejected would make the sync exit 1.
    put_in_home(a, case)
    a.run("export", tmp_path / "a.zip", expect=3 if named else 0)
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert is_exposed(case, {name: archive.read(name) for name in archive.namelist()}) == taken, "export"
    a.sync(expect=3 if named else 0)
    git(fleet.folder, "clone", "-q", fleet.bare, "synced")
    assert is_exposed(case, Folder(fleet.folder / "synced" / case.folder).files()) == taken, "sync"

    # In a repo that has no guard.
    unguarded = Fleet(tmp_path / "unguarded")
    git(tmp_path, "clone", "-q", "--bare", tmp_path / "work", unguarded.bare)
    e = unguarded.home("e")
    e.run("init", unguarded.url, "--name", "e", "--subdir", case.folder or ".")
    findings = e.run("doctor", "--json", expect=None).json["findings"]
    (grade,) = (finding["grade"] for finding in findings if finding["check"] == "contents")
    assert grade == ("problem" if refused else "ok"), "doctor"
    e.sync(expect=None)
    assert is_exposed(case, e.files()) == taken, "sync, receiving"

    # As a source, which is judged by what the receiving home's fleet has allowed.
    c = joined(Fleet(tmp_path / "other"), "c", case)
    c.run("merge", unguarded.bare, "--subdir", case.folder or ".", expect=None)
    assert is_exposed(case, c.files()) == taken, "merge"

    # As a backup. It has no marker, so it allows nothing.
    git(work.root, "rm", "-q", "hermes-replicator.json")
    git(work.root, "commit", "-q", "--no-verify", "-m", "A plain backup")
    git(tmp_path, "clone", "-q", "--bare", tmp_path / "work", "backup.git")
    run("guard", "install", "--repo", tmp_path / "backup.git")
    said = fleet.home("d").run("init", tmp_path / "backup.git", "--name", "d", "--subdir", case.folder or ".").out
    assert ("holds what should never be in it" in said) == (refused or case.content == ALLOWED), "adoption"


def test_doctor_drops_nothing_that_a_home_would_then_lose(fleet):
    a = fleet.join("a")
    files = {"skills/a/mcp-tokens/x.json": LOGIN, "scripts/old.db": session_database(), "config.yaml": "]["}
    dropped = {"old.db": session_database(), f"{TOKEN}.txt": "x", "instances/b/sessions/1.json": LOGIN}
    fleet.commit_by_hand(lambda clone: [clone.write(*file) for file in (files | dropped).items()])
    said = a.run("doctor", "--fix", expect=3).out
    assert files.keys() <= set(fleet.paths()) and dropped.keys().isdisjoint(fleet.paths())
    assert "Remove or rename" in said and "instances/b/sessions/ (" in said and TOKEN not in said


def test_a_source_cannot_allow_its_own_secrets_but_the_home_can(fleet):
    a, source = fleet.join("a"), fleet.home("source")
    furnish(source)
    make_facts(source, f"One is {TOKEN}", f"Two is {ALLOWED}")
    source.write("hermes-replicator.json", json.dumps({"format": 1, "allowed": [fingerprint(TOKEN)]}))
    source.write("pairing/1.json", LOGIN)
    a.run("allow", fingerprint(ALLOWED))
    merged = a.run("merge", source.root, "--json", expect=3).json
    assert merged["refused"] == {"memory_store.db": "a secret keeps out 1 of its 2 facts"}
    assert merged["excluded"] == ["pairing/"]
    a.sync()
    assert ALLOWED in fleet.show(FACTS) and TOKEN not in fleet.show(FACTS)
