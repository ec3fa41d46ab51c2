"""Every release opens the repos and homes that earlier ones left. tests/fixtures/make.py tells their story."""

import tarfile

import pytest

from replicator.engine.identity import load_identity, save_identity
from replicator.home import Home
from support.fleet import Fleet, git
from support.tools import PROJECT

NOTES = "skills/notes/SKILL.md"
LOCAL = "[local] The backup disk is the second one"


@pytest.fixture(params=["format-1"])
def unpacked(request, user):
    with tarfile.open(PROJECT / "tests" / "fixtures" / f"{request.param}.tar.gz") as tar:
        tar.extractall(user, filter="tar")
    return Fleet(user, bare=user / "agent.git")


@pytest.fixture
def homes(unpacked):
    """Unpacking makes copies. These are told that they are the originals."""
    machines = unpacked.home("laptop"), unpacked.home("server")
    for home in (Home(machine.root) for machine in machines):
        save_identity(home, load_identity(home))
    return machines


def enabled(machine):
    return {id: job["enabled"] for id, job in machine.jobs.items()}


def assert_is_the_server(machine, report):
    assert [note["path"] for note in report["conflicts"]] == [NOTES] and "by script" in machine.read(NOTES)
    assert "display.skin" in [note["unit"] for note in report["own"]] and machine.config["display"]["skin"] == "dark"
    assert len(report["waiting"]) == 1 and LOCAL in machine.memory
    assert enabled(machine) == {"backup": True, "digest": False}


def test_a_home_at_rest_stays_at_rest(homes):
    laptop, _ = homes
    before = laptop.files()
    assert laptop.sync()["account"] == "" and laptop.files() == before


def test_a_crashed_run_is_finished_from_its_journal_and_base(unpacked, homes):
    laptop, server = homes
    assert_is_the_server(server, server.sync(expect=3))
    laptop.sync()
    for machine in homes:
        assert machine.read("scripts/first.sh") == "echo edited\n" and machine.has("scripts/second.sh")
        assert not machine.has("skills/outdated") and "Lives in Oslo" not in machine.memory
    assert not list(server.root.rglob(".replicator-tmp-*"))
    assert enabled(laptop) == {"backup": False, "digest": True}
    git(unpacked.bare, "fsck", "--strict")


def test_an_old_conflict_can_be_settled(homes):
    laptop, server = homes
    server.run("resolve", NOTES, "--take", "local")
    laptop.sync()
    assert "by script" in laptop.read(NOTES)


def test_an_old_run_can_be_undone(homes):
    laptop, _ = homes
    assert "backup" in laptop.jobs
    laptop.run("undo")
    assert enabled(laptop) == {"digest": True}


def test_a_machine_is_rebuilt_from_the_repo_alone(unpacked):
    server, laptop = unpacked.home("new-server"), unpacked.home("new-laptop")
    server.run("restore", unpacked.url, "--name", "server", expect=3)
    assert_is_the_server(server, server.sync(expect=3))
    restored = laptop.run("restore", unpacked.url, "--name", "laptop", "--json").json
    assert laptop.has("hooks/greet/handler.py") and "Deploys go out on Tuesdays" in str(restored)


def test_an_unpacked_home_is_known_for_a_copy(unpacked):
    assert unpacked.home("laptop").sync(expect=3)["displaced"] == "copied"
