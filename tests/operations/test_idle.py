"""The shortcuts of an idle run give what a full one would, and notice every kind of change."""

import json
import os
import re
import subprocess
import sys
import time

import pytest

from support.fleet import JOBS, Fleet, job
from support.interrupting import watching
from support.servers import ssh_server
from support.tokens import fake_token

SKILL = "skills/dev/lint/SKILL.md"
HEAVY = {"dulwich", "rich", "deepdiff", "sqlite3", "urllib3", "yaml", "dataclasses", "replicator.engine.session"}
RUN_A_JOB = "from cron import jobs; jobs.advance_next_run('daily'); jobs.mark_job_run('daily', True); result = None"
SPY = """
import json, sys
opened = []
sys.addaudithook(lambda event, args: opened.append(str(args[0])) if event in ("open", "os.scandir") else None)
from replicator.cli.main import main
main([sys.argv[1], "--quiet", "--home", sys.argv[2]])
print(json.dumps({"opened": opened, "modules": list(sys.modules)}))
"""


def come_to_rest(home, expect=0):
    """Stamps are trusted only once they are older than a tick of the file system's clock."""
    home.sync(expect=expect)
    time.sleep(0.05)
    report = home.sync(expect=expect)
    assert home.has(".replicator/rest")
    return report


def spy(home, command="sync"):
    done = subprocess.run([sys.executable, "-c", SPY, command, home.root], capture_output=True, text=True, check=True)
    seen = json.loads(done.stdout.splitlines()[-1])
    inside = [path.removeprefix(f"{home.root}/") for path in seen["opened"] if path.startswith(f"{home.root}/")]
    return [path for path in inside if not path.startswith(".replicator")], set(seen["modules"])


@pytest.fixture
def home(fleet):
    home = fleet.join("a")
    home.skill("dev/lint", files={"references/a.md": "one\n"})
    home.write("config.yaml", "display:\n  skin: slate\nterminal:\n  cwd: /srv\n")
    home.memory, home.jobs = ["Uses vim"], [job("daily")]
    return home


@pytest.mark.parametrize("command", ["sync", "tick"])
def test_an_idle_run_reads_no_file_and_imports_no_engine(home, command):
    come_to_rest(home)
    home.run(command)
    opened, modules = spy(home, command)
    assert opened == [] and not modules & HEAVY


def test_the_run_of_a_job_does_not_end_the_rest(fleet, home, any_hermes):
    """Hermes notes each tick that it starts."""
    any_hermes.python(home.root, RUN_A_JOB)
    come_to_rest(home)
    home.run("tick")
    before = home.read(JOBS)
    any_hermes.python(home.root, RUN_A_JOB)
    assert home.read(JOBS) != before
    opened, modules = spy(home, "tick")
    assert opened == [JOBS] and not modules & HEAVY
    assert spy(home, "tick")[0] == []
    home.edit(JOBS, "Run daily", "Run gladly")
    home.run("tick")
    assert "Run gladly" in fleet.show(JOBS)


def test_a_tick_at_rest_notices_new_settings_and_a_server_that_is_named(home):
    come_to_rest(home)
    assert home.run("tick", "--json").json["mode"] == "sync"
    home.set("tick: {mode: push-only}")
    assert home.run("tick", "--json").json["mode"] == "push-only"
    home.write(".env", "HINDSIGHT_API_URL=no address\n")
    assert [failure["step"] for failure in home.run("tick", "--json").json["failures"]] == ["banks"]


def test_over_ssh_an_idle_run_makes_one_connection_and_a_busy_one_goes_on_with_it(tmp_path, monkeypatch):
    (tmp_path / "ssh").mkdir()
    with ssh_server(tmp_path / "ssh") as server:
        repo, log = server.new_repo(), tmp_path / "connections"
        monkeypatch.setenv("GIT_SSH_COMMAND", f'echo "$@" >> {log}; {server.command()}')
        fleet = Fleet(tmp_path, repo.url, repo.path)
        a, b = fleet.join("a", "b")
        fleet.settle(a, b)

        def services(run):
            log.write_text("")
            run()
            return re.findall(r"git-(\w+)-pack", log.read_text())

        come_to_rest(a), come_to_rest(b)
        assert services(b.sync) == ["upload"]
        assert not spy(b)[1] & HEAVY
        a.write("scripts/a.sh", "echo\n")
        assert services(a.sync) == services(b.sync) == ["upload", "receive"]
        assert b.read("scripts/a.sh") == "echo\n"
        come_to_rest(b)
    assert b.run("sync", "--json", expect=1).json["error"]["kind"] == "unreachable"
    assert "cannot reach" in b.read(".replicator/health.json")


def test_a_run_with_one_edit_reads_no_other_file_of_a_tree(home):
    come_to_rest(home)
    home.edit(SKILL, "Do the", "Do that")
    opened, _ = spy(home)
    assert {path for path in opened if path.startswith("skills/dev") and (home / path).is_file()} == {SKILL}


def test_the_replayed_report_is_the_planned_one(home):
    home.write("scripts/deploy.sh", f"KEY={fake_token()}\n")
    planned = come_to_rest(home, expect=3)
    assert planned["held"] and planned["own"] and planned["memory"]
    assert spy(home)[0] == []
    assert home.sync(expect=3) == planned


def keep_size_and_time(home):
    before = (home / SKILL).stat()
    home.edit(SKILL, "Do the", "Do one")
    os.utime(home / SKILL, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "an edit that keeps size and time": keep_size_and_time,
    "a mode": lambda home: (home / SKILL).chmod(0o755),
    "a new file": lambda home: home.write("skills/dev/lint/references/b.md", "two\n"),
    "a removed file": lambda home: home.remove("skills/dev/lint/references/a.md"),
    "a new tree": lambda home: home.write("scripts/a.sh", "echo\n"),
    "a new document": lambda home: home.write("memories/USER.md", "Lives in Oslo"),
    "an edited document": lambda home: home.edit("config.yaml", "slate", "amber"),
    "an edited job": lambda home: home.edit(JOBS, "Run daily", "Run weekly"),
    "a new profile": lambda home: home.write("profiles/work/SOUL.md", "Be brief.\n"),
    "a setting": lambda home: home.set("include: {notes: files}"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_ends_the_rest(home, change):
    home.write("notes/a.md", "note\n")
    come_to_rest(home)
    CHANGES[change](home)
    assert home.sync()["out"]


@pytest.mark.parametrize("path", [JOBS, "AGENTS.md", "cron", "memories", "skills", "skills/dev", "profiles/work"])
def test_what_is_moved_out_of_the_home_and_linked_ends_the_rest(fleet, home, path):
    home.write("AGENTS.md", "Be brief.\n")
    home.write("profiles/work/SOUL.md", "Be kind.\n")
    come_to_rest(home)
    (home / path).symlink_to((home / path).rename(fleet.folder / "outside"))
    assert [note["path"] for note in home.sync(expect=3)["held"]] == [path]


def test_news_in_the_remote_ends_the_rest(fleet, home):
    come_to_rest(home)
    fleet.commit_by_hand(lambda clone: clone.write("scripts/a.sh", "echo\n"))
    assert home.sync()["account"] == "in: 1 script"


def test_a_lifted_ignore_rule_reaches_folders_that_did_not_change(fleet, home):
    home.write(".replicatorignore", "references/\n")
    come_to_rest(home)
    assert "skills/dev/lint/references/a.md" not in fleet.paths()
    home.write(".replicatorignore", "")
    home.sync()
    assert "skills/dev/lint/references/a.md" in fleet.paths()


@pytest.mark.parametrize("name", ["rest", "hashes-trees", "rest-hashes"])
def test_a_damaged_shortcut_is_only_slower(fleet, home, name):
    come_to_rest(home)
    tip = fleet.tip
    home.write(f".replicator/{name}", (home / f".replicator/{name}").read_bytes()[:40])
    home.write(".replicator/rest", b"\xff")
    assert home.sync()["account"] == "" and fleet.tip == tip


@pytest.fixture
def large(fleet, home):
    """Many files, but few enough that they arrive one by one."""
    home.skill("big", files={f"{number}.md": f"{number}\n" for number in range(80)})
    come_to_rest(home)
    return home


def test_after_an_edit_only_the_folders_around_it_are_listed(large):
    large.edit(SKILL, "Do the", "Do that")
    time.sleep(0.05)
    opened = spy(large)[0]
    assert {SKILL, "skills/dev/lint"} <= set(opened) and not any("skills/big" in path for path in opened)
    assert not any(path.startswith("skills/dev") for path in spy(large)[0])


def test_a_file_that_hermes_replaces_just_after_it_arrived_is_not_taken_for_ours(fleet, large):
    b = fleet.join("b")

    def replace_by_rename(*_):
        if b.has(SKILL) and "Mine" not in b.read(SKILL):
            b.write("draft", b.read(SKILL) + "Mine.\n")
            time.sleep(0.03)
            (b / "draft").rename(b / SKILL)

    with watching(replace_by_rename, ["fsync"]):
        b.sync()
    b.sync()
    assert "Mine" in fleet.show(SKILL)
