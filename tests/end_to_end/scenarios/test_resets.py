"""What a reset, a wipe or an old image leaves in a home does not reach the fleet."""

import pytest
import yaml

from replicator.strategies.config.factory import USUAL
from replicator.strategies.config.strategy import ConfigStrategy
from replicator.strategies.model import Context
from support.command import run
from support.fleet import job
from support.tokens import fake_token

CHOSEN = {"memory": {"memory_char_limit": 5000}, "agent": {"max_turns": 200}, "display": {"skin": "dark"}}
MODEL = {"model": {"default": "m", "provider": "openrouter"}}


@pytest.mark.parametrize("config", [CHOSEN, CHOSEN | MODEL])
@pytest.mark.parametrize("how", ["reset", "every default"])
def test_a_factory_config_is_held(fleet, hermes, config, how):
    a, b = fleet.join("a", "b")
    a.write("config.yaml", yaml.safe_dump(config | {"_config_version": 33}))
    fleet.settle(a, b)
    if how == "reset":
        hermes.cli(b.root, "setup", "--reset", "--non-interactive")
    else:
        defaults = hermes.python(b.root, "from hermes_cli.config import DEFAULT_CONFIG as result")
        b.write("config.yaml", yaml.safe_dump(defaults))
    before = a.config
    for _ in range(2):
        assert b.sync(expect=3)["out"] == []
    a.sync()
    assert a.config == before
    b.run("resolve", "config.yaml", "--keep")
    b.sync()
    assert (b.config["agent"]["max_turns"], b.config["display"]["skin"]) == (200, "dark")


def test_the_defaults_that_we_know_are_hermes_own(any_hermes, tmp_path):
    defaults = any_hermes.python(tmp_path, "from hermes_cli.config import DEFAULT_CONFIG as result")
    units = ConfigStrategy().project(yaml.safe_dump(defaults).encode(), Context()).units
    assert {key: units[key] for key in USUAL} == USUAL


def test_a_wiped_home_does_not_fall_back_to_the_default_remote_that_it_left(fleet):
    a = fleet.home("a")
    a.skill("old")
    a.sync()
    a.run("init", fleet.url, "--name", "laptop")
    a.remove("skills/old")
    a.skill("new")
    a.sync()
    a.remove(".")
    a.root.mkdir()
    error = a.run("sync", "--json", expect=1).json["error"]
    assert f"restore {fleet.url} --name laptop --home {a.root}" in error["hint"] and a.files() == {}


def test_a_deleted_skill_that_a_deploy_puts_back_stays_deleted(fleet):
    a, b = fleet.join("a", "b")
    a.skill("old")
    a.skill("kept")
    fleet.settle(a, b)
    a.remove("skills/old")
    a.sync()
    assert "removed here: 1 skill" in b.run("sync").out
    b.skill("old")
    b.skill("only-here")
    assert "1 of the files here were deleted" in b.run("restore").out
    fleet.settle(b, a)
    assert sorted(a.files()) == sorted(b.files()) == ["skills/kept/SKILL.md", "skills/only-here/SKILL.md"]


def test_a_job_can_move_on_after_its_arrival_was_undone(fleet):
    a, b = fleet.join("a", "b")
    a.jobs = [job("daily")]
    fleet.settle(a, b)
    b.run("jobs", "move", "daily")
    fleet.settle(a, b)
    b.run("undo")
    a.run("jobs", "move", "daily")
    fleet.settle(b, a)
    assert (a.jobs["daily"]["enabled"], b.jobs["daily"]["enabled"]) == (True, False)


@pytest.mark.parametrize("command", ["restore", "post-deploy"])
def test_a_rebuild_can_be_previewed_with_no_home(fleet, command):
    a = fleet.join("a")
    a.skill("lint")
    a.sync()
    home = fleet.folder / "missing"
    assert "1 skill" in run(command, fleet.url, "--name", "a", "--home", home, "--dry-run").out
    assert not home.exists()


def test_an_empty_home_option_is_not_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("sync", "--home", "", expect=2)
    assert not list(tmp_path.iterdir())


def test_a_token_in_a_files_name_is_held(fleet):
    a, token = fleet.join("a"), fake_token()
    a.skill("lint", files={f"{token}.txt": "text\n"})
    assert token not in a.run("sync", expect=3).out
    assert token.encode() not in fleet.everything() and "skills/lint/SKILL.md" in fleet.paths()
