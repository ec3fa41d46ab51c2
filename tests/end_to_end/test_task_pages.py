"""Each task of the manual, typed as printed.

Git's `insteadOf` leads the printed addresses to local repos, and the system's schedulers are stand-ins.
Installing is in test_install.py, and the pages' whole scripts are tested with their subjects.
"""

import os
import shutil

import pytest

from support.clocks import DAY, Time
from support.encrypted import check_host_is_blind
from support.fleet import git, job
from support.manual import TASKS, Reader
from support.schedulers import use_stand_ins
from support.skills import refused_by_hermes, release, seed
from support.tools import tool

USER = "memories/USER.md"
DIGEST = job("4f2a9c01d7be", name="Morning digest")


@pytest.fixture
def open_page(fleet, user, monkeypatch):
    """Gives a reader of a page, who must have typed all of it by the end of the test."""
    use_stand_ins(user, monkeypatch)
    repos = {"agent": fleet.bare, "new": fleet.folder / "new.git"}
    for name, repo in repos.items():
        git(user, "init", "-q", "--bare", "-b", "main", repo)
        git(user, "config", "--global", f"url.{repo}.insteadOf", f"git@example.com:me/{name}.git")
    (user / "desk").mkdir()
    machines = {name: fleet.home(name.split()[0]) for name in ("laptop", "server", "work machine", "new machine")}
    readers = []

    def reader_of(page):
        readers.append(Reader(page, user / "desk", machines))
        return readers[-1]

    yield reader_of
    assert [reader.left for reader in readers] == [[]] * len(readers)


def joined(fleet, *names):
    homes = [fleet.home(name) for name in names]
    for home in homes:
        home.run("init", "git@example.com:me/agent.git", "--name", home.name)
    return homes


def use_with_hermes(hermes, home, soul, entry, step, prompt):
    code = f"""
        from cron.jobs import create_job
        from hermes_cli.config import ensure_hermes_home
        from tools.memory_tool import MemoryStore
        from tools.skill_manager_tool import skill_manage
        ensure_hermes_home()
        memory = MemoryStore()
        memory.load_from_disk()
        memory.add("memory", {entry!r})
        for name in ("deploy", {home.name!r}):
            skill_manage("create", name, content=f"---\\nname: {{name}}\\ndescription: Steps\\n---\\n\\n{step}\\n")
        create_job({prompt!r}, "every 1h", name={prompt!r})
    """
    hermes.python(home.root, code)
    home.write("SOUL.md", soul)


def test_no_page_is_left_out():
    elsewhere = {"install", "containers"}
    tested = {name.removeprefix("test_").replace("_", "-") for name in globals() if name.startswith("test_")}
    assert {page.stem for page in TASKS.glob("*.md")} - tested == elsewhere


def test_add_a_machine(fleet, open_page, hermes):
    reader, laptop, server = open_page("add-a-machine.md"), fleet.home("laptop"), fleet.home("server")
    use_with_hermes(hermes, laptop, "Be chatty.\n", "Likes tea", "Tag it.", "News")
    use_with_hermes(hermes, server, "Be brief.\n", "Has a cat", "Push it.", "Backups")
    reader.types(0)
    (said,) = reader.types(3)
    assert "resolve SOUL.md" in said and "resolve skills/deploy" in said
    reader.types(3, 0, 0)
    *_, checkup = reader.types(0, 0, 0)

    assert "no periodic sync" not in checkup
    assert sorted(laptop.memory) == sorted(server.memory) == ["Has a cat", "Likes tea"]
    assert [home.read("SOUL.md") for home in (laptop, server)] == ["Be chatty.\n", "Be brief.\n"]
    assert "Tag it." in server.read("skills/deploy/SKILL.md") and laptop.has("skills/server/SKILL.md")
    firing = [[each["name"] for each in home.jobs.values() if each["enabled"]] for home in (laptop, server)]
    assert firing == [["News"], ["Backups"]] and refused_by_hermes(laptop, server) == {}


def test_work_machine(fleet, open_page):
    reader, (laptop,), work = open_page("work-machine.md"), joined(fleet, "laptop"), fleet.home("work")
    laptop.skill("work/report")
    laptop.skill("cooking")
    laptop.write("SOUL.md", "Be brief.\n")
    laptop.sync()
    work.memory = ["The client is Acme"]
    before = git(fleet.bare, "for-each-ref")
    reader.types(0)
    assert work.has("skills/work/report/SKILL.md") and work.has("SOUL.md") and not work.has("skills/cooking")
    work.remove(".")
    reader.types(0)
    work.memory = ["The client is Acme"]
    work.sync()
    assert work.has("SOUL.md") and not work.has("skills/cooking") and git(fleet.bare, "for-each-ref") == before
    reader.types(0, 0)
    assert work.has("skills/cooking/SKILL.md") and b"Acme" in fleet.everything()


def test_machine_down(fleet, open_page):
    reader, (laptop, server), new = open_page("machine-down.md"), joined(fleet, "laptop", "server"), fleet.home("new")
    server.jobs, server.memory = [DIGEST], ["Likes tea"]
    fleet.settle(server, laptop)
    status, jobs = reader.types(0, 0)
    assert "server" in status and "Morning digest" in jobs
    reader.types(0)
    assert '"standby": "laptop"' in fleet.show("standbys.json")
    reader.types(0)
    assert new.memory == ["Likes tea"] and new.jobs[DIGEST["id"]]["enabled"]
    reader.types(0)
    assert laptop.jobs[DIGEST["id"]]["enabled"]
    assert "--rejoin" in new.run("sync", expect=None).out and not new.jobs[DIGEST["id"]]["enabled"]


def test_undo(fleet, open_page):
    reader, entries, earlier = open_page("undo.md"), [f"Fact number {number}" for number in range(12)], Time()
    earlier.passes(-10 * DAY)
    first = earlier.join(fleet, "laptop", "server")
    first[0].write(USER, "Allergic to penicillin")
    first[0].memory = entries
    fleet.settle(*first)
    laptop, server = fleet.home("laptop"), fleet.home("server")
    server.write(USER, "Has no allergies")
    server.skill("cooking")
    server.sync()

    _, review = reader.types(0, 0)
    assert "Has no allergies" in review and "cooking" in review and "rollback" in review
    reader.types(0, 0)
    server.sync()
    assert [home.read(USER) for home in (laptop, server)] == ["Allergic to penicillin"] * 2
    assert laptop.has("skills/cooking/SKILL.md")

    laptop.skill("sailing")
    fleet.settle(laptop, server)
    reader.types(0)
    assert not server.has("skills/sailing/SKILL.md") and laptop.has("skills/sailing/SKILL.md")

    for after in (entries, entries[:2]):
        server.memory = entries[:2]
        server.sync(expect=3)
        reader.types(0)
        laptop.sync()
        assert sorted(server.memory) == sorted(laptop.memory) == sorted(after)


def test_leak(fleet, open_page, monkeypatch):
    monkeypatch.setenv("PATH", f"{tool('filter-repo/bin')}:{os.environ['PATH']}")
    reader, (laptop, server) = open_page("leak.md"), joined(fleet, "laptop", "server")
    laptop.memory = ["Likes tea", "The safe opens with zebrafish"]
    fleet.settle(laptop, server)
    laptop.memory = ["Likes tea"]
    (reader.folder / "secrets.txt").write_text("zebrafish\n")
    _, said = reader.types(0, 0)
    commands = [line for line in said.splitlines() if line.startswith(("  git ", "  hermes-replicator "))]
    reader.run(laptop, "\n".join(commands))
    git(fleet.bare, "gc", "-q", "--prune=now")
    rejoined, _ = reader.types(0, 0)
    assert "removed here: 1 memory" in rejoined and "hermes-replicator undo" not in rejoined
    laptop.sync()
    assert b"zebrafish" not in fleet.everything() and laptop.memory == server.memory == ["Likes tea"]


def test_deploy(fleet, open_page):
    reader, (server,) = open_page("deploy.md"), joined(fleet, "server")
    server.memory = ["Likes tea"]
    server.write("workspace/draft.md", "Not in any tier")
    _, said = reader.types(0, 0)
    assert "workspace" in said


def test_untrusted_host(fleet, open_page):
    reader, laptop, server = open_page("untrusted-host.md"), fleet.home("laptop"), fleet.home("server")
    laptop.memory = ["Likes tea"]
    reader.types(0)
    reader.types(0)
    assert server.memory == ["Likes tea"]
    check_host_is_blind(fleet.bare)
    reader.types(0)
    reader.types(0)
    shutil.rmtree(fleet.bare)
    server.memory = ["Has a cat"]
    fleet.settle(server, laptop)
    assert laptop.memory == ["Has a cat"] and "Likes tea" in laptop.run("log", "--patch").out
    check_host_is_blind(fleet.folder / "new.git")


def test_upgrade(fleet, open_page):
    reader, (laptop, server) = open_page("upgrade.md"), joined(fleet, "laptop", "server")
    for home in (laptop, server):
        seed(home, release("tools/pdf"))
    fleet.settle(laptop, server)
    tip = fleet.tip
    seed(server, release("tools/pdf", "tools/maps", words="Better."))
    reader.types(0, 0)
    assert server.has("skills/tools/maps/SKILL.md") and fleet.tip == tip
