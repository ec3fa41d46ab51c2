"""config.yaml, with two and with three homes."""

import pytest
import yaml

from support.tokens import fake_password

CONFIG = """\
# My agent
_config_version: 33
model:
  provider: openrouter
  default: small
display:
  skin: dark   # easier on the eyes
  compact: false
agent:
  max_turns: 50
toolsets: [web, files]
fallback_providers:
- {provider: one, model: m}
custom_providers:
- name: work
  base_url: https://work.example.com/v1
"""


@pytest.fixture(params=["ab", "abc"])
def homes(request, fleet):
    homes = fleet.join(*request.param)
    for home in homes:
        home.write("config.yaml", CONFIG)
    fleet.settle(*homes)
    return homes


def test_keys_merge_deeply_and_comments_and_other_lines_stay(fleet, homes):
    homes[0].edit("config.yaml", "skin: dark", "skin: light")
    homes[1].edit("config.yaml", "compact: false", "compact: true")
    homes[-1].edit("config.yaml", "max_turns: 50", "max_turns: 90")
    fleet.settle(*homes)
    expected = CONFIG.replace("dark", "light").replace("false", "true").replace("50", "90")
    assert all(home.read("config.yaml") == expected for home in homes)
    assert b"easier on the eyes" not in fleet.everything()


def test_local_wins_and_nothing_ping_pongs(fleet, homes):
    for home in homes:
        home.edit("config.yaml", "skin: dark", f"skin: skin-{home.name}")
    fleet.settle(*homes)
    tip = fleet.tip
    fleet.settle(*homes)
    assert fleet.tip == tip and all(home.config["display"]["skin"] == f"skin-{home.name}" for home in homes)
    assert [note["unit"] for note in homes[1].sync()["own"]] == ["display.skin"]
    assert yaml.safe_load(fleet.show("instances/b/config.yaml"))["display"] == {"skin": "skin-b"}


def test_with_no_base_local_wins_and_the_rest_arrives(fleet, homes):
    late = fleet.join("late")
    late.write("config.yaml", "_config_version: 33\ndisplay:\n  skin: mono\n")
    fleet.settle(late, *homes)
    assert late.config == homes[0].config | {"display": {"skin": "mono", "compact": False}}
    assert homes[0].read("config.yaml") == CONFIG


def test_lists_merge_by_their_kind(fleet, homes):
    a, b = homes[0], homes[-1]
    a.edit("config.yaml", "[web, files]", "[web, vision]")
    b.edit("config.yaml", "[web, files]", "[web, files, memory]")
    a.edit("config.yaml", "- {provider: one", "- {provider: zero, model: m}\n- {provider: one")
    b.edit("config.yaml", "custom_providers:", "- {provider: two, model: m}\ncustom_providers:")
    a.edit("config.yaml", "- name: work\n", "- name: work\n  api_mode: chat\n")
    b.write("config.yaml", b.read("config.yaml") + "- name: lab\n  base_url: https://lab.example.com/v1\n")
    fleet.settle(*homes)
    for config in (home.config for home in homes):
        assert sorted(config["toolsets"]) == ["memory", "vision", "web"]
        assert [entry["provider"] for entry in config["fallback_providers"]] == ["zero", "one", "two"]
        modes = {entry["name"]: entry.get("api_mode") for entry in config["custom_providers"]}
        assert modes == {"work": "chat", "lab": None}


def test_the_model_moves_as_one(fleet, homes):
    a, b = homes[0], homes[-1]
    a.edit("config.yaml", "provider: openrouter", "provider: anthropic")
    b.edit("config.yaml", "default: small", "default: large")
    fleet.settle(*homes)
    assert a.config["model"] == {"provider": "anthropic", "default": "small"}
    assert b.config["model"] == {"provider": "openrouter", "default": "large"}


def test_keys_of_the_machine_and_of_trust_are_own_unless_shared(fleet, homes):
    a, b = homes[0], homes[-1]
    a.write("config.yaml", CONFIG + "terminal: {cwd: /srv}\napprovals: {mode: 'off'}\ntimezone: Asia/Tokyo\n")
    for home in (a, b):
        home.edit(".replicator/settings.yaml", "# shared: []", "shared: [timezone]")
    fleet.settle(*homes)
    fleet.commit_by_hand(
        lambda clone: clone.write("config.yaml", clone.read("config.yaml") + "hooks_auto_accept: true\n")
    )
    fleet.settle(*homes)
    assert b.config == yaml.safe_load(CONFIG) | {"timezone": "Asia/Tokyo"}
    rebuilt = fleet.home("rebuilt")
    rebuilt.run("restore", fleet.url, "--name", "a")
    assert rebuilt.config == a.config


def test_a_secret_stays_and_is_never_sent_to_another_address(fleet, homes):
    a, b = homes[0], homes[-1]
    b.write("config.yaml", CONFIG + f"  api_key: {fake_password()}\n")
    a.edit("config.yaml", "work.example.com", "elsewhere.example.com")
    a.edit("config.yaml", "max_turns: 50", "max_turns: 90")
    fleet.settle(*homes)
    assert b.read("config.yaml") == CONFIG.replace("50", "90") + f"  api_key: {fake_password()}\n"
    assert fake_password().encode() not in fleet.everything()


def test_a_key_is_removed_only_between_equal_config_versions(fleet, homes):
    old = fleet.join("old")
    old.write("config.yaml", CONFIG.replace("33", "23"))
    old.sync()
    homes[0].edit("config.yaml", "  compact: false\n", "")
    fleet.settle(*homes, old)
    assert all("compact" not in home.config["display"] for home in homes)
    assert old.read("config.yaml") == CONFIG.replace("33", "23")
