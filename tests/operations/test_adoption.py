"""`init` on a backup repo that a script of the owner's made."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from replicator.catalog import Catalog
from replicator.engine.session import Session
from replicator.git.store import Store
from replicator.home import Home
from replicator.repo.audit import audit, cleaned
from replicator.settings.schema import Settings
from support.fleet import JOBS, Folder, git, job, skill_text
from support.homes import bundle, facts_of, furnish, make_facts
from support.stores import install_hook
from support.tokens import fake_password, fake_token

LINT = ["skills/dev/lint/SKILL.md", "skills/dev/lint/run.py"]


def init(fleet, name="a", *flags, expect=0):
    home = fleet.home(name)
    return home, home.run("init", fleet.url, "--name", name, *flags, expect=expect)


def has_the_agent(home):
    assert home.read("SOUL.md") == "Be brief.\n" and home.config["display"] == {"skin": "slate"}
    assert home.memory == ["Likes tea", "Lives by the sea"] and home.has("skills/dev/lint/run.py")
    return not home.jobs["news"]["enabled"]


def fix(home):
    with Session(Home(home.root)) as session:

        def exposures(view):
            return audit(view, Catalog(Settings()), session.store.stream)

        session.publish(lambda view: cleaned(view, exposures(view)), "Clean")
        return exposures(session.fetch())


@pytest.mark.parametrize("folder", ["", "hermes", "home/alice/.hermes", "backup", "agent"])
def test_the_home_is_found_and_history_and_unknown_files_stay(fleet, backup, folder):
    def fill(repo):
        furnish(Folder(repo / folder))
        repo.write("README.md", "Mine\n")
        repo.write(f"{folder}/backups/20260101/MEMORY.md".lstrip("/"), "Stale")

    first = backup(fill)
    before = fleet.paths()
    a, ran = init(fleet)
    assert f"Found a backup of a home {f'in {folder}/' if folder else 'at the top'}" in ran.out
    a.write("scripts/new.sh", "echo\n")
    a.sync()
    assert has_the_agent(a) and not a.has("README.md") and not a.has("backups")
    assert {*before, f"{folder}/scripts/new.sh".lstrip("/")} <= set(fleet.paths())
    assert first in git(fleet.bare, "rev-list", "main")
    b, _ = init(fleet, "b")
    b.sync()
    assert has_the_agent(b) and b.has("scripts/new.sh")


def test_a_regrouped_backup_is_taken_in(fleet, backup):
    def fill(repo):
        furnish(repo)
        (repo / "skills/dev/lint/run.py").chmod(0o755)
        moves = {"SOUL.md": "identity/SOUL.md", "memories/MEMORY.md": "identity/MEMORY.md", "skills": "learned/skills"}
        for old, new in (moves | {"config.yaml": "config/config.yaml", "cron": "state/cron"}).items():
            (repo / new).parent.mkdir(exist_ok=True)
            (repo / old).rename(repo / new)
        repo.write("config/config.yaml", repo.read("config/config.yaml") + f"x:\n  api_key: {fake_password()}\n")
        for path in ("backups/20260101/MEMORY.md", "one/USER.md", "two/USER.md"):
            repo.write(path, "Doubtful")

    backup(fill)
    a, ran = init(fleet)
    assert "Took identity/MEMORY.md as memories/MEMORY.md." in ran.out and "a secret at x.api_key" in ran.out
    assert "memories/USER.md: it could be any of one/USER.md, two/USER.md; move the right one" in ran.out
    a.sync()
    assert has_the_agent(a) and (a / "skills/dev/lint/run.py").stat().st_mode & 0o100
    assert "identity/MEMORY.md" in fleet.paths() and fake_password() not in fleet.show("config.yaml")


def test_two_homes_or_another_projects_files_need_subdir(fleet, backup):
    backup(lambda repo: (repo.write("config.yaml", "replicas: 3\n"), repo.write("scripts/deploy.sh", "echo\n")))
    a, ran = init(fleet, expect=1)
    assert "its config.yaml, scripts would be merged" in ran.err and not a.has(".replicator/settings.yaml")
    fleet.commit_by_hand(lambda repo: [furnish(Folder(repo / name)) for name in ("alice", "bob")])
    assert "more than one Hermes home in it: alice, bob" in init(fleet, expect=1)[1].err
    init(fleet, "a", "--subdir", "bob")
    a.sync()
    assert has_the_agent(a) and not a.has("scripts/deploy.sh")


def test_a_backup_on_master_is_previewed_without_a_trace_and_restored(fleet, backup):
    first = backup(lambda repo: (furnish(repo), make_facts(repo, "Tea is at five")), "master")
    a, ran = init(fleet, "a", "--dry-run")
    assert "so master is used" in ran.out and "1 skill, 2 memories, 1 fact" in ran.out
    assert not list(a.root.iterdir()) and git(fleet.bare, "rev-parse", "--all").split() == [first]
    a.run("restore", fleet.url, "--name", "a")
    assert has_the_agent(a) and facts_of(a) == ["Tea is at five"]


def test_committed_facts_merge_those_in_the_log_too(fleet, backup):
    def fill(repo):
        live = fleet.home("live")
        make_facts(live, "Tea is at five", f"The key is {fake_token()}")
        with closing(sqlite3.connect(live / "memory_store.db", isolation_level=None)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("INSERT INTO facts (content) VALUES ('Only in the log')")
            for name in ("memory_store.db", "memory_store.db-wal"):
                repo.write(name, (live / name).read_bytes())
        repo.write("profiles/work/memory_store.db", "not a database at all")

    backup(fill)
    a, ran = init(fleet)
    assert "a secret keeps out 1 of its 3 facts" in ran.out and "work/memory_store.db: its facts cannot be" in ran.out
    make_facts(a, "Mine")
    a.sync()
    assert facts_of(a) == ["Mine", "Only in the log", "Tea is at five"]
    assert fake_token() not in fleet.show("memory_store.jsonl") + ran.out


def test_untouched_bundled_skills_stay_out_until_a_home_edits_one(fleet, backup):
    def fill(repo):
        bundle(repo, "stock/plain", {"ref.md": "one\n"})
        bundle(repo, "stock/windows", {"refs/a.md": "one\n"}, windows=True)
        bundle(repo, "stock/tuned", {"ref.md": "one\n"})
        repo.write("skills/stock/tuned/ref.md", "two\n")

    backup(fill)
    a, b = fleet.join("a", "b")
    bundle(a, "stock/plain", {"ref.md": "one\n"})
    fleet.settle(a, b)
    assert sorted(b.files()) == ["skills/stock/tuned/SKILL.md", "skills/stock/tuned/ref.md"]
    a.write("skills/stock/plain/SKILL.md", skill_text("plain", "Better.\n"))
    fleet.settle(a, b)
    assert a.read("skills/stock/plain/ref.md") == b.read("skills/stock/plain/ref.md") == "one\n"
    assert "Better." in b.read("skills/stock/plain/SKILL.md")


def test_committed_run_state_hooks_and_links_do_no_harm(fleet, backup):
    junk = ["memories/MEMORY.md.lock", "cron/output/news/1.md", "cron/.tick.lock", "cron/executions.db", "gateway.pid"]
    junk += ["hooks/boot/handler.py", "plugins/x/__init__.py", "skills/.usage.json", "skills/.archive/old/SKILL.md"]
    junk += ["skills/dev/lint/__pycache__/run.pyc", "skills/dev/lint/env/pyvenv.cfg", "skills/dev/lint/env/bin/x"]

    def fill(repo):
        furnish(repo)
        for path in junk:
            repo.write(path, "x\n")
        (repo / "skills/pdf").symlink_to("../../.agents/skills/pdf")
        git(repo.root, "init", "-q", "skills/cloned")
        git(repo / "skills/cloned", "commit", "-qm", "Start", "--allow-empty")

    backup(fill)
    a, ran = init(fleet)
    assert "nested repos: skills/cloned, skills/pdf" in ran.out and "hooks and plugins unasked" in ran.out
    assert "Rotate" not in ran.out
    a.sync()
    assert has_the_agent(a) and a.jobs["news"]["next_run_at"] is None and "last_run_at" not in a.jobs["news"]
    assert not [path for path in junk[1:] if a.has(path)] and set(junk) <= set(fleet.paths())
    assert a.sync()["commit"] is None
    a.run("resolve", "hooks", "--take", "remote")
    assert a.has("hooks/boot/handler.py") and not a.has("plugins")
    a.skill("pdf")
    a.skill("cloned")
    fleet.settle(a, b := fleet.join("b"))
    assert b.has("skills/pdf/SKILL.md") and b.has("skills/cloned/SKILL.md")


def test_the_machine_that_made_the_backup_keeps_its_job_and_paths_become_portable(fleet, backup):
    def fill(home, root):
        home.write("config.yaml", f"model: small\nprefill_messages_file_note: {root}/notes.md\n")
        home.jobs = [job("news", prompt=f"Read {root}/scripts/a.py")]

    a = fleet.home("a")
    fill(a, a.root)
    backup(lambda repo: fill(repo, a.root))
    before = a.files()
    a, b = fleet.join("a", "b")
    fleet.settle(a, b)
    assert a.files() == before and json.loads(fleet.show(JOBS))["jobs"][0]["replicator"] == {"owner": "a"}
    assert b.jobs["news"]["prompt"] == f"Read {b.root}/scripts/a.py" and not b.jobs["news"]["enabled"]


def test_secrets_are_reported_never_applied_and_can_be_dropped_without_harm_to_a_home(fleet, backup):
    token, password, script = fake_token(), fake_password(), f"curl -H 'x: {fake_token()}'\n"

    def fill(repo):
        furnish(home := Folder(repo / "hermes"))
        home.write("state.db", bytes(2_500_000))
        for path in ("auth.json", "profiles/work/.env", "sessions/1.json", "sessions/2.json", "mcp-tokens/a.json"):
            home.write(path, "12345")
        home.write("config.yaml", home.read("config.yaml") + f"custom_providers:\n- name: p\n  api_key: {password}\n")
        home.write("scripts/call.sh", script)
        home.memory = [*home.memory, f"The token is {token}"]

    backup(fill)
    a, ran = init(fleet)
    for text in ("state.db (2.5 MB)", "sessions/ (10 B)", "auth.json (5 B)", "scripts/call.sh", "Rotate every key"):
        assert text in ran.out
    assert "--invert-paths --path=hermes/sessions/ --path=hermes/state.db" in ran.out
    assert token not in ran.out and password not in ran.out
    a.write("scripts/call.sh", script)
    a.memory = [f"The token is {token}"]
    b = fleet.join("b")
    for home in (a, b):
        home.sync(expect=3)
    assert sorted(b.files()) == ["SOUL.md", "config.yaml", JOBS, "memories/MEMORY.md", *LINT]
    assert not any(secret.encode() in data for data in b.files().values() for secret in (token, password))

    a.run("doctor", "--fix", expect=None)
    assert password not in fleet.show("hermes/config.yaml") and "hermes/auth.json" not in fleet.paths()
    assert fix(a) == [] and not [path for path in fleet.paths() if "state.db" in path or "sessions" in path]
    a.sync(expect=3)
    b.sync()
    assert a.read("scripts/call.sh") == script and f"The token is {token}" in a.memory
    assert b.read("scripts/call.sh") == "curl -H 'x: [secret]'\n"


def test_an_adoption_that_is_refused_joins_nothing_and_one_that_loses_a_race_starts_over(fleet, backup, monkeypatch):
    backup(furnish)
    install_hook(fleet.bare, "pre-receive", "exit 1")
    a, _ = init(fleet, expect=1)
    assert not a.has(".replicator/settings.yaml")
    (fleet.bare / "hooks/pre-receive").unlink()

    def overtaken(*arguments):
        monkeypatch.setattr(Store, "push", push)
        fleet.commit_by_hand(lambda repo: make_facts(repo, "Saved at that very moment"))
        return push(*arguments)

    push = Store.push
    monkeypatch.setattr(Store, "push", overtaken)
    init(fleet)
    a.sync()
    assert has_the_agent(a) and facts_of(a) == ["Saved at that very moment"]


@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA bounds memory only on Linux")
def test_a_huge_state_db_is_joined_in_less_memory_than_its_size(fleet, backup):
    def fill(repo):
        furnish(repo)
        git(repo.root, "config", "core.compression", "1")
        with open(repo / "state.db", "wb") as file:
            file.truncate(200 * 10**6)

    backup(fill)
    a = fleet.home("a")
    limited = ["sh", "-c", 'ulimit -d 120000 && exec "$@"', "sh", sys.executable, "-m", "replicator", "--home", a.root]
    joined = subprocess.run([*limited, "init", fleet.url], capture_output=True, text=True)
    assert "state.db (200.0 MB)" in joined.stdout, joined.stderr
    subprocess.run([*limited, "sync"], check=True, capture_output=True)
    assert has_the_agent(a)


def test_what_belongs_to_one_machine_is_named(fleet, backup):
    def fill(repo):
        furnish(repo)
        for path in ("kanban.db", "kanban.db-wal", "plans/trip.md", "skills/.archive/old/SKILL.md"):
            repo.write(path, "x")

    backup(fill)
    a, ran = init(fleet)
    assert "those that you want: kanban.db, plans/, skills/.archive/." in ran.out
    a.sync()
    assert not (a.has("kanban.db") or a.has("plans"))
