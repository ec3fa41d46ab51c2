"""`doctor`: each thing is broken, found, and fixed where that is safe."""

import os
import shutil
import time

import pytest

from replicator.doctor.checkup import CHECKS
from replicator.home import Home, run_lock
from support.command import run
from support.fleet import JOBS, MEMORY, git, job, skill_text
from support.tokens import fake_password, fake_token


@pytest.fixture
def a(fleet):
    a = fleet.join("a")
    a.skill("dev/lint")
    a.write("scripts/news.sh", "echo\n")
    a.memory = ["Tea"]
    a.jobs = [job("news", skills=["lint"], script="news.sh")]
    a.sync()
    return a


@pytest.fixture
def scheduled(a, hermes, monkeypatch):
    monkeypatch.setenv("PATH", f"{hermes.bin}:{os.environ['PATH']}")
    a.write("cron/ticker_heartbeat", str(time.time() + 100))  # Hermes fires jobs, also while a slow test runs.
    a.run("schedule", "install")
    a.sync()
    return a


def found(home, check, *flags, expect=0):
    findings = home.run("doctor", "--json", *flags, expect=expect).json["findings"]
    assert {finding["check"] for finding in findings} == set(CHECKS)
    assert all(finding["fix"] for finding in findings if finding["grade"] in ("warning", "problem"))
    return [finding for finding in findings if finding["check"] == check]


def grades(home, check, *flags, expect=0):
    return [finding["grade"] for finding in found(home, check, *flags, expect=expect)]


def problem(home, check):
    (only,) = (finding for finding in found(home, check, expect=3) if finding["grade"] == "problem")
    return "\n".join([only["message"], *only["details"], only["fix"]])


def test_a_sound_home_is_left_as_it_is(fleet, scheduled):
    before = scheduled.files(), fleet.tip
    said = scheduled.run("doctor", "--fix").out.splitlines()
    assert [line.split()[:2] for line in said[:-2]] == [["ok", check] for check in CHECKS]
    assert said[-1] == "All is well." and (scheduled.files(), fleet.tip) == before
    assert scheduled.run("doctor", "--quiet").out == ""


def test_a_home_that_is_missing_closed_or_not_joined(fleet, user):
    assert "there is no Hermes home" in run("doctor", "--fix", expect=3).out and not any(user.iterdir())
    new = fleet.home("new")
    assert "hermes-replicator init" in problem(new, "settings") and not new.has(".replicator")
    assert grades(new, "remote", expect=3) == ["skipped"]
    new.write(".replicator", "a file")
    assert "is not a folder" in problem(new, "home")


@pytest.mark.parametrize(("line", "said"), [("exclud: [x]", "nearest is exclude"), ("include: {.env: files}", ".env")])
def test_a_mistake_in_the_settings(a, line, said):
    a.set(line)
    assert said in problem(a, "settings")


def test_state_from_a_newer_release(a):
    a.edit(".replicator/state.json", '"format": 1', '"format": 99')
    assert "upgrade" in problem(a, "home")


def test_an_unreachable_remote_does_not_stop_the_checks_of_the_home(fleet, a):
    shutil.rmtree(fleet.bare)
    a.remove("scripts/news.sh")
    assert str(fleet.bare) in problem(a, "remote") and "script news.sh" in problem(a, "jobs")
    a.sync(expect=1)
    assert "syncs have failed since" in problem(a, "runs")


def test_a_rewritten_remote_and_a_lost_name(fleet, a):
    tip = fleet.tip
    git(fleet.bare, "update-ref", "refs/heads/main", "main~1")
    assert "init --rejoin" in problem(a, "remote")
    git(fleet.bare, "update-ref", "refs/heads/main", tip)
    fleet.home("rebuilt").run("restore", fleet.url, "--name", "a")
    assert "no longer holds the name a" in problem(a, "remote")


@pytest.mark.parametrize("offset", [20, -5])
def test_a_damaged_cache_is_rebuilt(a, offset):
    for pack in (a / ".replicator/cache").rglob("*.pack"):
        data = bytearray(pack.read_bytes())
        data[offset] ^= 0xFF
        pack.chmod(0o600)
        pack.write_bytes(data)
    assert grades(a, "cache", "--fix") == ["fixed", "ok"]
    assert a.run("sync").out == "Up to date.\n"


def test_a_schedule_that_is_stalled_broken_or_absent(scheduled, monkeypatch):
    a = scheduled
    with monkeypatch.context() as patch:
        later = time.time() + 3 * 86400
        patch.setattr(time, "time", lambda: later)
        assert "none has run since" in found(a, "runs")[0]["message"]
    a.jobs = [a.jobs["news"]]
    assert "missing" in problem(a, "schedule")
    assert "would be fixed" in a.run("doctor", "--fix", "--dry-run", expect=3).out and len(a.jobs) == 1
    assert grades(a, "schedule", "--fix") == ["fixed", "ok"] and len(a.jobs) == 2
    a.write(".replicator/schedule.json", "{")
    assert grades(a, "schedule", "--fix", expect=3) == ["problem"]
    a.remove(".replicator/schedule.json")
    assert grades(a, "schedule") == ["warning"]


def test_a_deploy_pause(a):
    a.run("pre-deploy")
    assert "paused for a deploy" in found(a, "runs")[0]["message"]


def test_excluded_files_and_secrets_leave_the_tip_and_the_rest_stays(fleet, a):
    config = f"delegation:\n  max_iterations: 9\n  api_key: {fake_password()}\n"

    def leak(clone):
        clone.write("state.db", "chat")
        clone.write("skills/dev/lint/.env", f"KEY={fake_password()}")
        clone.write("scripts/deploy.sh", f"login {fake_token()}\ndeploy\n")
        clone.write("config.yaml", config)
        clone.write("README.md", "Mine\n")

    a.write("config.yaml", config)
    a.sync()
    fleet.commit_by_hand(leak)
    a.write("scripts/deploy.sh", f"login {fake_token()}\ndeploy\n")
    a.sync(expect=None)
    tip, before = fleet.tip, a.files()
    said = problem(a, "contents")
    assert all(text in said for text in ("state.db", "lint/.env", "deploy.sh", "Rotate")) and fleet.tip == tip
    said = a.run("doctor", "--fix", "--quiet", expect=None).out
    assert "fixed    contents" in said and "Rotate" in said and fake_token() not in said
    assert not {"state.db", "skills/dev/lint/.env"} & set(fleet.paths()) and fleet.show("README.md") == "Mine\n"
    assert "max_iterations" in fleet.show("config.yaml") and fake_password() not in fleet.show("config.yaml")
    said = problem(a, "contents")
    assert "deploy.sh" in said and "edit each secret out" in said and "state.db" not in said.partition("history")[0]
    assert git(fleet.bare, "show", "main~1:state.db") == "chat"
    a.sync(expect=None)
    assert a.files() == before


def test_a_link_in_the_repo_is_left_to_a_person(fleet, a):
    fleet.commit_by_hand(lambda clone: (clone / "scripts/link").symlink_to("news.sh"))
    assert grades(a, "contents", "--fix", expect=None) == ["warning"] and "scripts/link" in fleet.paths()


def test_another_instances_damaged_record(fleet, a):
    fleet.commit_by_hand(lambda clone: clone.write("instances/b/instance.json", "{"))
    assert "instances/b/instance.json is damaged" in problem(a, "contents")


def test_a_large_repo(fleet, a):
    with open(fleet.bare / "objects/filler", "wb") as sparse:
        sparse.truncate(2 * 10**9)
    (finding,) = found(a, "size")
    assert finding["grade"] == "warning" and "2.0 GB" in finding["message"] and JOBS in " ".join(finding["details"])


def test_memory_that_waits_or_is_over_its_limit(fleet, a):
    b = fleet.join("b")
    b.memory = ["b" * 2198]
    b.sync()
    (finding,) = found(b, "memory")
    assert finding["grade"] == "warning" and "would fit all" in finding["details"][0]
    a.write("profiles/work/memories/USER.md", "u" * 1376)
    assert "hermes -p work config set memory.user_char_limit" in problem(a, "memory")


def test_a_held_file(a):
    a.write(MEMORY, b"broken \xff")
    assert MEMORY in problem(a, "units")


def test_a_job_that_names_a_missing_skill_or_script(a):
    a.remove("scripts/news.sh")
    (a / "skills/dev").rename(a / "skills/.archive")
    assert "news lacks the skill lint and the script news.sh" in problem(a, "jobs")
    a.jobs = [a.jobs["news"] | {"enabled": False}]
    assert grades(a, "jobs") == ["warning"]


def test_skills_are_found_as_hermes_finds_them(fleet, a, hermes):
    a.write("skills/folder/SKILL.md", skill_text("declared"))
    fleet.home("external").write("outside/SKILL.md", skill_text("outside"))
    a.write("config.yaml", f"skills:\n  external_dirs: ['{fleet.folder / 'external'}']\n")
    names = ["lint", "dev/lint", "folder", "declared", "outside", "dev", "gone"]
    a.jobs = [job(f"j{number}", skills=[name]) for number, name in enumerate(names)]
    code = "import json\nfrom tools.skills_tool import skill_view\n"
    missing = hermes.python(a.root, f"{code}result = [n for n in {names} if not json.loads(skill_view(n))['success']]")
    assert [finding["message"].split()[-1] for finding in found(a, "jobs", expect=3)] == missing == ["dev", "gone"]


def test_doctor_yields_to_a_running_sync(a):
    with run_lock(Home(a.root)):
        a.run("doctor", expect=75)
