"""The seven promises, each under its own name, with two and with three homes."""

import json
import shutil

import pytest
import yaml

from replicator.engine.apply import Applier
from replicator.git.store import Store
from support.fleet import JOBS, MEMORY, job, skill_text
from support.tokens import fake_password, fake_token

SKILL = "skills/lint/SKILL.md"
ENTRIES = ["Tea at nine", "Server in Frankfurt", "Deploy on Fridays"]
PRIVATE = ["state.db", "state.db-wal", "state.db-shm", "state.db-journal", "auth.json", ".env"]


class Crash(BaseException):
    pass


@pytest.fixture(params=["ab", "abc"])
def homes(request, fleet):
    homes = fleet.join(*request.param)
    for name in ("lint", "test", "ship"):
        homes[0].skill(name, "first\n\nmiddle\n\nlast\n")
    homes[0].memory = ENTRIES
    homes[0].jobs = [job("news")]
    homes[0].write("SOUL.md", "Be brief.\n")
    homes[0].write("config.yaml", "display:\n  skin: dark\n")
    fleet.settle(*homes)
    return homes


def before_next(monkeypatch, owner, method, action):
    """Do `action` once, just before the next call of a method."""
    real = getattr(owner, method)

    def interposed(*args, **options):
        monkeypatch.setattr(owner, method, real)
        action()
        return real(*args, **options)

    monkeypatch.setattr(owner, method, interposed)


def crash():
    raise Crash


def test_nothing_learned_is_lost(fleet, homes, monkeypatch):
    a, b = homes[0], homes[-1]
    for home in homes:
        home.memory = [*home.memory, f"Learned on {home.name}"]
    before_next(monkeypatch, Store, "push", a.sync)
    before_next(monkeypatch, Applier, "apply", lambda: setattr(b, "memory", [*b.memory, "Learned mid-run"]))
    b.sync()

    a.memory = [*a.memory, "Learned before a crash"]
    before_next(monkeypatch, Applier, "apply", crash)
    with pytest.raises(Crash):
        a.sync()
    fleet.settle(*homes)

    a.edit(SKILL, "middle", "from a")
    b.edit(SKILL, "middle", "from the other")
    a.sync()
    b.sync(expect=3)
    shutil.rmtree(b.root)
    b.run("restore", fleet.url, "--name", b.name, expect=None)

    learned = {*ENTRIES, "Learned mid-run", "Learned before a crash", *(f"Learned on {home.name}" for home in homes)}
    assert all(set(home.memory) == learned for home in homes)
    assert "from a" in a.read(SKILL) and "from the other" in b.read(SKILL)


def test_a_deletion_spreads_and_stays_deleted(fleet, homes):
    away = fleet.join("away")
    away.sync()
    homes[-1].remove("skills/ship")
    homes[-1].memory = ENTRIES[:2]
    fleet.settle(*homes)
    away.skill("new")
    fleet.settle(away, *homes)
    for home in (away, *homes):
        assert home.memory == ENTRIES[:2] and not home.has("skills/ship") and home.has("skills/new")


def test_a_wipe_an_unreadable_file_or_a_factory_default_never_spreads(fleet, homes, hermes):
    b, expected = homes[-1], homes[0].files()
    for name in ("lint", "test", "ship"):
        b.remove(f"skills/{name}")
    b.write(MEMORY, b"broken \xff\xc0")
    b.write("config.yaml", "display: [")
    b.write("SOUL.md", hermes.python(b.root, "from hermes_cli.default_soul import DEFAULT_SOUL_MD as result"))
    b.sync(expect=3)
    fleet.settle(*homes[:-1])
    assert homes[0].files() == expected and b.read("SOUL.md") == "Be brief.\n"


def test_every_file_written_is_one_that_hermes_loads(fleet, homes):
    for home in homes:
        home.edit(SKILL, "middle", f"from {home.name}")
        home.edit("SOUL.md", "brief", f"like {home.name}")
        home.edit("config.yaml", "dark", f"skin-{home.name}")
        home.edit(MEMORY, "nine", f"nine with {home.name}")
        home.sync(expect=None)

    def damage(clone):
        clone.write("config.yaml", "display: [")
        clone.write(JOBS, '{"jobs": [')
        clone.write(MEMORY, "<<<<<<< HEAD\nTea\n=======\nCoffee\n>>>>>>> theirs\n")

    fleet.commit_by_hand(damage)
    for home in homes:
        home.sync(expect=3)
        assert not any(b"<<<<<<<" in content for content in home.files().values())
        assert home.read(SKILL) == skill_text("lint", f"first\n\nfrom {home.name}\n\nlast\n")
        assert yaml.safe_load(home.read("config.yaml")) == {"display": {"skin": f"skin-{home.name}"}}
        assert len(json.loads(home.read(JOBS))["jobs"]) == 1


def test_state_and_secrets_never_enter_the_repo_nor_a_home_from_it(fleet, homes):
    a, b = homes[0], homes[-1]
    places = [folder + name for folder in ("", "skills/lint/deep/", "hooks/x/", "profiles/work/") for name in PRIVATE]
    for path in places:
        a.write(path, f"private {fake_password()}")
    a.write("config.yaml", a.read("config.yaml") + f"delegation:\n  api_key: {fake_password()}\n")
    a.write("scripts/deploy.sh", f"TOKEN={fake_token()}\n")
    a.sync(expect=3)
    assert fake_password().encode() not in fleet.everything() and fake_token().encode() not in fleet.everything()

    before = b.files()
    fleet.commit_by_hand(lambda clone: [clone.write(path, "planted") for path in (*places, "logs/agent.log")])
    b.sync()
    b.run("restore")
    assert b.files() == before


def test_a_cron_job_fires_on_one_machine(fleet, homes):
    def firing(machines):
        return [home.root.name for home in machines if home.jobs["news"]["enabled"]]

    assert firing(homes) == ["a"]
    rebuilt = fleet.home("rebuilt")
    rebuilt.run("restore", fleet.url, "--name", "a")
    assert homes[0].sync(expect=3)["displaced"] == "replaced"
    fleet.settle(rebuilt, *homes[1:])
    assert firing([*homes, rebuilt]) == ["rebuilt"]


def test_one_conflict_or_bad_file_blocks_nothing_else(fleet, homes):
    a, b = homes[0], homes[-1]
    a.edit(SKILL, "middle", "from a")
    a.skill("from-a")
    b.edit(SKILL, "middle", "from the other")
    b.write(JOBS, "{")
    b.memory = [*ENTRIES, "New"]
    a.sync()
    said = b.run("sync", expect=3).out
    a.sync()
    assert b.has("skills/from-a") and "New" in a.memory
    assert f"hermes-replicator resolve {SKILL} --take" in said and f"held: {JOBS}" in said


def test_when_nothing_changed_a_run_writes_no_commit_and_touches_no_file(fleet, homes):
    def stamps(home):
        paths = (path for path in home.root.rglob("*") if ".replicator" not in path.parts)
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in paths}

    tip, before = fleet.tip, [stamps(home) for home in homes]
    for home in homes:
        assert home.run("sync").out == "Up to date.\n"
    assert fleet.tip == tip and [stamps(home) for home in homes] == before
