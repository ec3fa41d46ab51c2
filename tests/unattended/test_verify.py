"""The restore drill: what it finds, and that it changes nothing."""

import os
import shutil
import subprocess
import sys
import tempfile

import pytest

import replicator
from replicator.strategies.memory.strategy import MemoryStrategy
from support.fleet import Fleet, job
from support.hindsight_stub import Stub
from support.homes import bundle, facts_of, furnish, make_facts
from support.servers import http_server
from support.tokens import fake_password, fake_token
from support.tools import program


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def server(fleet):
    server = fleet.join("server")
    furnish(server)
    make_facts(server, "Ada likes tea")
    bundle(server, "stock")
    server.write("hooks/greet/HOOK.yaml", "name: greet\n")
    server.write("profiles/work/memories/USER.md", "Works late.")
    server.write("config.yaml", server.read("config.yaml") + f"terminal:\n  cwd: {server.root}/work\n")
    server.sync()
    return server


def lost(home, *flags):
    return {each["path"]: each["reason"] for each in home.run("verify", "--json", *flags, expect=3).json["lost"]}


def state_of(*folders):
    paths = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    kept = (path for path in paths if "/.replicator/cache" not in str(path) and "hashes" not in path.name)
    return {path: path.read_bytes() for path in kept}


def test_a_saved_home_comes_back_and_nothing_changes(fleet, server, user, scratch):
    server.write(".env", f"SOME_KEY={fake_token()}\n")
    server.write("drafts/letter.md", "Outside the tiers.\n")
    before = state_of(fleet.folder, user)
    said = server.run("verify").out
    assert "not saved" in said and "drafts/" in said
    assert "1 skill, 3 memories, 1 fact" in said and "in .env: SOME_KEY" in said and "comes back." in said
    assert server.run("verify", "--quiet").out == "" and replicator.verify(server.root).ok
    assert state_of(fleet.folder, user) == before and not any(scratch.iterdir())


def test_every_kind_of_unsent_change_is_named(server):
    server.write("SOUL.md", "Be kind.\n")
    server.edit("config.yaml", "/work", "/play")
    server.memory += ["Has a cat"]
    server.jobs = [job("news", enabled=False)]
    (server / "skills/dev/lint/run.py").chmod(0o755)
    server.write("hooks/greet/handler.py", "pass\n")
    server.set("include: {notes: own}")
    server.write("notes/todo.md", "Soon.\n")
    documents = ["SOUL.md", "config.yaml", "cron/jobs.json", "memories/MEMORY.md", ".replicator/settings.yaml"]
    files = ["hooks/greet/handler.py", "notes/todo.md", "skills/dev/lint/run.py"]
    assert lost(server) == dict.fromkeys(documents + files, "it has not been sent yet")
    assert "memories/MEMORY.md (Has a cat)" in server.run("verify", "--quiet", expect=3).out
    server.sync()
    server.run("verify")


def test_a_task_board_and_a_providers_settings_are_compared_like_all_else(server, hermes):
    hermes.cli(server.root, "kanban", "create", "Renew the passport")
    server.write("honcho.json", '{"workspace": "home"}')
    assert {"kanban.db", "honcho.json"} <= lost(server).keys()
    server.run("pre-deploy")
    server.run("verify")


def test_what_is_held_is_named(server):
    server.write("scripts/key.sh", fake_token())
    server.write("config.yaml", "a: [")
    server.sync(expect=3)
    assert list(lost(server)) == ["config.yaml", "scripts/key.sh"]
    assert fake_token() not in server.run("verify", expect=3).out


def test_being_behind_the_fleet_or_in_conflict_with_it_is_no_loss(fleet, server):
    other = fleet.join("other")
    other.sync()
    other.write("SOUL.md", "Theirs.\n")
    other.sync()
    server.write("SOUL.md", "Ours.\n")
    server.sync(expect=3)
    other.edit("config.yaml", "slate", "mono")
    other.memory = ["Likes green tea", "Lives by the sea"]
    other.remove("skills/dev/lint/run.py")
    other.sync()
    server.run("verify")
    other.run("verify")


def test_it_rests_on_the_remote_and_not_on_the_cache(fleet, server):
    fleet.commit_by_hand(lambda clone: clone.remove("instances/server/config.yaml"))
    assert list(lost(server)) == ["config.yaml"]
    shutil.rmtree(fleet.bare / "objects/pack")
    server.run("verify", expect=1)


def test_pre_deploy_says_saved_only_if_a_restore_brings_it_back(server, monkeypatch):
    restore = MemoryStrategy.restore
    monkeypatch.setattr(MemoryStrategy, "restore", lambda *arguments: restore(*arguments)[1:])
    reply = server.run("pre-deploy", "--json", expect=3).json
    assert not reply["safe"] and [each["label"] for each in reply["lost"]] == ["Likes tea", "Works late."]
    assert lost(server)["memories/MEMORY.md"] == "a restore does not bring it back"


def test_facts_outside_the_home_are_left_alone_by_the_drill_and_put_back_by_a_rebuild(fleet):
    server, outside = fleet.join("server"), fleet.home("outside")
    server.write("config.yaml", f"plugins:\n  hermes-memory-store:\n    db_path: {outside / 'facts.db'}\n")
    make_facts(outside, "Sent", path="facts.db")
    server.run("pre-deploy")
    outside.remove("facts.db")
    make_facts(outside, "Unsent", path="facts.db")
    assert list(lost(server)) == ["memory_store.db"] and facts_of(outside, "facts.db") == ["Unsent"]

    outside.remove("facts.db")
    shutil.rmtree(server.root)
    server.run("post-deploy", fleet.url, "--name", "server")
    assert facts_of(outside, "facts.db") == ["Sent"] and not server.has("memory_store.db")


def test_a_home_without_a_name_cannot_be_verified(fleet, server):
    new = fleet.home("new")
    assert "has not joined" in new.run("verify", expect=1).err and not any(new.root.iterdir())
    new.run("restore", fleet.url, "--name", "server")
    assert "does not hold the name" in server.run("verify", expect=1).err


def test_sealed_secrets_count_while_they_are_current_and_the_key_opens_them(server, tmp_path):
    keys = [tmp_path / "right.txt", tmp_path / "wrong.txt"]
    for key in keys:
        subprocess.run([program("age-keygen"), "-o", key], check=True, capture_output=True)
    public = subprocess.check_output(["age-keygen", "-y", keys[0]], text=True).strip()
    server.set(f"sealed: {{recipients: [{public}]}}")
    server.write(".env", f"SOME_KEY={fake_password()}\n")
    server.write("scripts/key.sh", fake_token())
    server.sync(expect=3)
    assert server.run("verify", "--json").json["secrets_not_saved"] == {}
    server.run("verify", "--identity", keys[0])
    assert "cannot be opened" in lost(server, "--identity", keys[1])[".env"]
    server.write(".env", "SOME_KEY=another\n")
    assert list(lost(server)) == [".env"]


def test_a_bank_is_compared_with_its_snapshot(server):
    stub = Stub()
    try:
        stub.retain("hermes", {"one": "Ada likes tea."})
        server.write(".env", f"HINDSIGHT_API_URL={stub.url}\n")
        server.run("banks", "snapshot")
        server.run("verify")
        stub.retain("hermes", {"two": "Bo lives in Oslo."})
        assert list(lost(server)) == ["banks/hermes"]
    finally:
        stub.stop()


def test_the_drill_logs_in_with_the_homes_token(tmp_path, monkeypatch):
    with http_server(tmp_path) as host:
        repo = host.new_repo().use(monkeypatch)
        server = Fleet(tmp_path, repo.url, repo.path).join("server")
        server.write(".env", f"HERMES_REPLICATOR_TOKEN={os.environ['HERMES_REPLICATOR_TOKEN']}\n")
        monkeypatch.delenv("HERMES_REPLICATOR_TOKEN")
        server.sync()
        before = state_of(repo.path)
        server.run("verify")
        assert state_of(repo.path) == before


def test_real_hermes_loads_it_and_runs_nothing(fleet, any_hermes, monkeypatch, user):
    monkeypatch.setenv("PATH", f"{any_hermes.bin}:{os.environ['PATH']}")
    server, mark = fleet.join("server"), fleet.folder / "ran"
    furnish(server)
    for path in ("scripts/due.py", "plugins/mine/__init__.py", "hooks/mine/handler.py"):
        server.write(path, f"open({str(mark)!r}, 'w')\n")
    server.write("plugins/mine/plugin.yaml", "name: mine\n")
    server.write("config.yaml", "plugins:\n  enabled: [mine]\n")
    server.jobs = [job("due", script="due.py", no_agent=True, next_run_at="2020-01-01T00:00:00+00:00")]
    server.sync()
    before = state_of(fleet.folder, user)
    reply = server.run("verify", "--json").json
    assert reply["hermes"] == {"settings": 1, "memories": 2, "skills": 1, "jobs": 1} and not reply["warnings"]
    assert state_of(fleet.folder, user) == before


@pytest.mark.parametrize(
    ("jobs", "code", "said"),
    [
        ("def list_jobs(**_): raise RuntimeError('no')", 3, "Hermes cannot load what comes back (RuntimeError: no)"),
        ("raise SystemExit('broken')", 0, "could not be asked to load it: broken"),
    ],
)
def test_a_hermes_that_refuses_it_counts_and_one_that_is_broken_does_not(fleet, server, monkeypatch, jobs, code, said):
    stand_in = fleet.home("stand-in")
    stand_in.write("cron/jobs.py", jobs)
    monkeypatch.setenv("PYTHONPATH", str(stand_in.root))
    monkeypatch.setattr("replicator.unattended.verify.hermes_python", lambda home: sys.executable)
    assert said in server.run("verify", expect=code).out
