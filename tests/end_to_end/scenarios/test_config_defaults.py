"""What Hermes writes into a config by itself stays in its home, says nothing, and stands in nobody's way."""

import os

import pytest
import yaml

from support.hermes import Hermes

START = {
    "model": {"default": "alpha", "provider": "openrouter"},
    "agent": {"max_turns": 200},
    "display": {"skin": "mono", "compact": False},
}
PATH = os.environ["PATH"]


@pytest.fixture
def install(monkeypatch):
    """Makes this Hermes, or none, the one that the next commands find."""
    return lambda hermes: monkeypatch.setenv("PATH", f"{hermes.bin}{os.pathsep}{PATH}" if hermes else PATH)


def put(home, key, value):
    config = inner = home.config
    *outer, last = key.split(".")
    for part in outer:
        inner = inner.setdefault(part, {})
    inner[last] = value
    home.write("config.yaml", yaml.safe_dump(config))


def spell_out(hermes, home):
    """As a Hermes that saves all that it has loaded."""
    home.write(
        "config.yaml",
        yaml.safe_dump(hermes.python(home.root, "from hermes_cli.config import *\nresult = load_config()")),
    )


def pair(fleet, config):
    homes = fleet.join("a", "b")
    for home in homes:
        home.write("config.yaml", yaml.safe_dump(config))
    fleet.settle(*homes)
    return homes


def assert_quiet(fleet, home):
    tip = fleet.tip
    assert {note["unit"] for note in home.sync()["own"]} <= {"_config_version"}
    assert "own values" not in home.run("status").out and fleet.tip == tip


@pytest.mark.parametrize("asked", ["the same", "the newest", "none"])
def test_the_defaults_of_a_joining_home_stay_and_give_way(fleet, any_hermes, hermes, install, asked):
    install({"the same": any_hermes, "the newest": hermes, "none": None}[asked])
    a, c = pair(fleet, START)[0], fleet.home("c")
    c.write("config.yaml", "memory: {memory_char_limit: 5000}\n")
    spell_out(any_hermes, c)
    fleet.join("c")
    assert "look like Hermes' defaults" in c.run("sync").out
    fleet.settle(a, c)
    assert a.config == START | {"memory": {"memory_char_limit": 5000}}
    assert (c.config["model"], c.config["display"]["skin"]) == (START["model"], "mono")
    assert_quiet(fleet, c)

    put(a, "display.personality", "pirate")
    put(a, "auxiliary.vision.model", "eyes")
    put(c, "agent.clarify_timeout", 5)
    put(c, "display.skin", "default")
    c.sync("--pull-only")
    fleet.settle(a, c)
    assert (c.config["display"]["personality"], c.config["auxiliary"]["vision"]["model"]) == ("pirate", "eyes")
    assert (a.config["agent"]["clarify_timeout"], a.config["display"]["skin"]) == (5, "default")
    assert_quiet(fleet, c)


def test_the_first_home_shares_only_its_choices_and_is_rebuilt_whole(fleet, any_hermes, install):
    install(any_hermes)
    a, b = fleet.join("a", "b")
    a.write("config.yaml", "display: {skin: mono}\n")
    spell_out(any_hermes, a)
    fleet.settle(a, b)
    assert b.config == {"display": {"skin": "mono"}}
    assert "config.yaml#agent.max_turns" in a.run("status", "--all").out.replace(": ", "#")
    a.run("resolve", "config.yaml#agent.max_turns", "--take", "local")
    b.sync()
    assert b.config["agent"] == {"max_turns": 90}

    rebuilt = fleet.home("rebuilt")
    rebuilt.run("restore", fleet.url, "--name", "a")
    assert rebuilt.config == a.config
    rebuilt.sync()
    assert_quiet(fleet, rebuilt)


def test_a_default_that_arrived_over_can_be_chosen_again_at_once(fleet, hermes, install):
    install(hermes)
    a, b = pair(fleet, START)
    spell_out(hermes, a)
    a.sync()
    put(b, "logging.level", "DEBUG")
    b.sync(), a.sync()
    put(a, "logging.level", "INFO")
    fleet.settle(a, b)
    assert b.config == START | {"logging": {"level": "INFO"}}


def test_a_real_upgrade_sends_only_the_edit_beside_it(fleet, hermes, install):
    old = Hermes("0.13.0")
    install(old)
    start = START | {"_config_version": 23, "model_catalog": {"ttl_hours": 24}, "delegation": {"max_async_children": 2}}
    a, b = pair(fleet, start)
    spell_out(old, a)
    a.sync()
    install(hermes)
    a.sync()
    hermes.python(a.root, "from hermes_cli.config import migrate_config\nmigrate_config(False, True)")
    hermes.cli(a.root, "config", "set", "agent.max_turns", "120")
    assert (a.config["_config_version"], a.config["model_catalog"]["ttl_hours"]) == (33, 1)
    fleet.settle(a, b)
    assert b.config == start | {"agent": {"max_turns": 120}}
    assert_quiet(fleet, a)


@pytest.mark.parametrize("asked", [True, False])
@pytest.mark.parametrize("first", [(), ("--pull-only",), ("--push-only",), ("--dry-run",)])
def test_a_migration_to_a_version_that_cannot_be_asked(fleet, hermes, install, asked, first):
    install(hermes if asked else None)
    start = START | {"_config_version": 33, "curator": {"archive_after_days": 90}, "gone": 1}
    start |= {"display": {"personality": "concise", "skin": "default"}, "platform_toolsets": {"cli": ["web"]}}
    a, b = pair(fleet, start)
    migrated = {
        "_config_version": 50,
        "curator": {"archive_after_days": 30},
        "platform_toolsets": {"cli": ["web", "x"]},
    }
    a.write("config.yaml", yaml.safe_dump(START | migrated | {"display": {"personality": "", "skin": "ares"}}))
    a.sync(*first)
    fleet.settle(a, b)
    assert b.config == start | {"display": {"personality": "concise", "skin": "ares"}}
    assert a.config["curator"] == {"archive_after_days": 30}
    assert_quiet(fleet, a)

    # The older home's edits are no migration, though its version stays apart from the fleet's.
    put(b, "curator.archive_after_days", 45)
    put(b, "agent.max_turns", 90)
    put(a, "display.personality", "pirate")
    fleet.settle(a, b)
    assert (a.config["curator"], a.config["agent"]) == ({"archive_after_days": 45}, {"max_turns": 90})
    assert b.config["display"]["personality"] == "pirate"
