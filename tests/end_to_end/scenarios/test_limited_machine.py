"""A machine that follows some paths, and sends nothing."""

import shutil
import time

import pytest

from replicator.home import Home
from replicator.operations.sync import sync
from replicator.plan.request import Request
from replicator.unattended.watch import Watch
from support.encrypted import new_key
from support.fleet import git, job
from support.hints import hint, hints, paste
from support.schedulers import use_stand_ins

LIMITS = ("--only", "skills/work/", "--only", "SOUL.md", "--receive-only")
FOLLOWED = {"SOUL.md", "skills/work/deploy/SKILL.md"}


@pytest.fixture
def a(fleet):
    a = fleet.join("a")
    a.skill("work/deploy")
    a.skill("workout")
    a.write("profiles/side/skills/work/other/SKILL.md", "Side.\n")
    a.write("SOUL.md", "Be brief.\n")
    a.memory, a.jobs = ["Has a cat"], [job("digest")]
    a.sync()
    return a


@pytest.fixture
def work(fleet, a):
    """No test that uses it may change a byte of the remote from there."""
    work = fleet.home("work")
    before = on_disk(fleet)
    said = work.run("init", fleet.url, "--name", "work", *LIMITS).out
    assert "can still read the whole repo" in said and "sends nothing" in said
    work.sync()
    assert on_disk(fleet) == before
    return work


def on_disk(fleet):
    return {path: path.read_bytes() for path in fleet.bare.rglob("*") if path.is_file()}


def test_it_follows_those_paths_and_leaves_the_rest_alone(a, work):
    assert set(work.files()) == FOLLOWED
    work.memory = ["The client is Acme"]
    a.skill("work/review")
    a.remove("skills/work/deploy")
    a.memory = ["Has a dog"]
    a.sync()
    work.run("tick")
    assert set(work.files()) == {"SOUL.md", "skills/work/review/SKILL.md", "memories/MEMORY.md"}
    assert work.memory == ["The client is Acme"]
    assert "only receives" in work.run("status").out


def test_no_command_sends_anything(fleet, a, work, tmp_path):
    import pyrage

    recipient = pyrage.x25519.Identity.from_str(new_key()).to_public()
    work.set(f"sealed: {{recipients: [{recipient}]}}\ndigest: {{share: true}}")
    work.write(".env", "CLIENT_PASSWORD=correct-horse-battery\n")
    work.write("AGENTS.md", "For Acme.\n")
    work.skill("work/acme")
    work.write("SOUL.md", "Work for Acme.\n")
    a.write("SOUL.md", "Be kind.\n")
    a.sync()
    before = on_disk(fleet)

    assert work.sync(expect=3)["mode"] == "pull-only"
    refused = [("sync", "--push-only"), ("resolve", "SOUL.md", "--take", "local"), ("jobs", "retire", "a")]
    for words in refused:
        assert work.run(*words, "--json", expect=1).json["error"]["kind"] == "receive-only", words
    work.run("resolve", "SOUL.md", "--take", "remote")
    assert work.read("SOUL.md") == "Be kind.\n"
    for words in [("sync",), ("tick",), ("digest",), ("merge", a.root), ("restore",), ("post-deploy",), ("init",)]:
        work.run(*words)
    for words in [("autocommit",), ("doctor", "--fix"), ("banks", "snapshot"), ("undo",), ("verify",)]:
        work.run(*words, expect=None)
    turns = Watch(Home(work.root), 60).turns()
    assert not next(turns).outcome.failures
    turns.close()
    said = work.run("pre-deploy", expect=3).out
    assert "would not come back: skills/work/acme/SKILL.md" in said and "nothing of it was sent" in said
    work.run("checkout", tmp_path / "out")
    assert git(tmp_path / "out", "remote") == ""
    assert on_disk(fleet) == before


@pytest.mark.parametrize("way", ["--take remote", "--own"])
def test_a_conflict_is_offered_only_what_works_there(fleet, a, way, tmp_path, monkeypatch):
    use_stand_ins(tmp_path, monkeypatch)
    work = fleet.home("work")
    work.write("SOUL.md", "Work for Acme.\n")
    for words in [("init", fleet.url, "--name", "work", *LIMITS, "--start"), ("sync",), ("conflicts",), ("status",)]:
        ran = work.run(*words, expect=3)
        offered = [line.partition("SOUL.md ")[2].partition(" --home")[0] for line in hints(ran) if " resolve " in line]
        assert offered == ["--take remote", "--own"], words
    assert "--no-receive-only" not in work.run("resolve", "SOUL.md", "--take", "local", expect=1).err
    paste(hint(ran, way))
    work.sync()


def test_it_comes_to_rest(work):
    def is_idle():
        time.sleep(0.05)
        return sync(Home(work.root), Request()).replayed

    assert any(is_idle() for _ in range(20))
    assert work.sync()["mode"] == "pull-only"


def test_the_hints_for_a_rebuild_keep_the_limits(fleet, work):
    before = on_disk(fleet)
    rebuild = work.run("pre-deploy").out.rpartition("After the deploy: ")[2].strip()
    work.remove(".")
    paste(rebuild)
    assert set(work.files()) == FOLLOWED
    work.remove(".replicator")
    paste(hint(work.run("sync", expect=1), "init " + fleet.url))
    work.skill("work/acme")
    work.sync()
    assert on_disk(fleet) == before and not work.has("memories")


def test_lifting_the_limits_deletes_nothing_and_shows_what_will_be_sent(fleet, a, work):
    work.skill("work/acme")
    work.run("init", "--only", ".")
    work.sync()
    assert work.memory == ["Has a cat"] and not work.jobs["digest"]["enabled"]
    assert "out: 1 skill" in work.run("init", "--no-receive-only").out
    fleet.settle(work, a)
    assert a.has("skills/work/acme/SKILL.md") and a.has("skills/workout/SKILL.md") and a.memory == ["Has a cat"]


def test_a_member_that_is_limited_later_falls_silent_and_deletes_nothing(fleet, a):
    b = fleet.join("b")
    b.sync()
    before = on_disk(fleet)
    assert "no longer hear from b" in b.run("init", *LIMITS).out
    b.remove("skills/workout")
    b.write("SOUL.md", "Work for Acme.\n")
    b.sync()
    b.run("verify", expect=3)
    assert on_disk(fleet) == before and b.memory == ["Has a cat"]


def test_only_alone_syncs_those_paths_both_ways_and_comes_back_with_a_restore(fleet, a):
    b = fleet.home("b")
    b.skill("work/acme")
    b.skill("private")
    b.run("init", fleet.url, "--name", "b", "--only", b / "skills/work")
    fleet.settle(b, a)
    assert a.has("skills/work/acme") and not a.has("skills/private")
    b.remove(".")
    b.run("restore", fleet.url, "--name", "b")
    assert set(b.files()) == {"skills/work/acme/SKILL.md", "skills/work/deploy/SKILL.md"}


def test_what_it_cannot_do_is_refused_before_it_joins(fleet, a):
    new = fleet.home("new")
    for path in ("skils", "../skills", "state.db", "config.yaml#model", "skills/*", ""):
        assert "--only takes" in new.run("init", fleet.url, "--only", path, expect=2).err
    assert "cannot take it over" in new.run("restore", fleet.url, "--name", "a", "--receive-only", expect=1).err
    assert "nothing at skills/play" in new.run("init", fleet.url, "--only", "skills/play", *LIMITS, "--dry-run").out
    shutil.rmtree(fleet.bare)
    new.run("init", fleet.url, "--receive-only", expect=1)
    assert not fleet.bare.exists()
    git(fleet.folder, "init", "-q", "--bare", fleet.bare)
    assert "no fleet to follow" in new.run("init", fleet.url, "--receive-only", expect=1).err
    assert not new.has(".replicator/settings.yaml")
