"""A config that was reset is held whole and can be repaired. An honest edit is not held."""

import os

import pytest
import yaml

from support.hints import hint, paste
from support.tokens import fake_password

SHARED = {
    "_config_version": 33,
    "model": {"default": "alpha", "provider": "openrouter"},
    "agent": {"max_turns": 200},
    "display": {"skin": "mono"},
    "memory": {"memory_char_limit": 6000},
}
OWN = {"terminal": {"cwd": "/srv/work"}, "timezone": "Asia/Tokyo"}
SAMPLE_MODEL = {"model": {"default": "sample/model", "provider": "auto"}}
CRASHED = {"onboarding": {"seen": {"tour": True}}}


@pytest.fixture(scope="module")
def defaults(hermes, tmp_path_factory):
    return hermes.python(tmp_path_factory.mktemp("home"), "from hermes_cli.config import DEFAULT_CONFIG as result")


@pytest.fixture(params=["asked", "no Hermes"])
def maybe_hermes(request, hermes, monkeypatch):
    if request.param == "asked":
        monkeypatch.setenv("PATH", f"{hermes.bin}{os.pathsep}{os.environ['PATH']}")


def over(under, config):
    both = {key: over(under[key], config[key]) for key in config if isinstance(under.get(key), dict)}
    return under | config | both


def pair(fleet, config, path="config.yaml"):
    a, b = fleet.join("a", "b")
    a.write(path, yaml.safe_dump(config))
    b.write(path, "_config_version: 33\n")
    fleet.settle(a, b)
    return a, b


def assert_held_and_repaired(fleet, a, reset, path="config.yaml", repair="keep"):
    tip, before = fleet.tip, yaml.safe_load(a.read(path))
    a.write(path, yaml.safe_dump(reset))
    said = a.run("sync", expect=3)
    assert "the config was reset, and lost" in said.out and hint(said, "sync --allow-deletes")
    a.sync("--push-only", expect=3)
    assert fleet.tip == tip
    paste(hint(said, "--keep")) if repair == "keep" else a.run("restore")
    a.sync()
    assert yaml.safe_load(a.read(path)) == before and fleet.tip == tip


@pytest.mark.parametrize("repair", ["keep", "restore"])
@pytest.mark.parametrize("path", ["config.yaml", "profiles/seer/config.yaml"])
@pytest.mark.parametrize("left", [CRASHED, {}, {"_config_version": 50}, {"model": SHARED["model"]}])
def test_a_config_that_fell_to_a_few_keys(fleet, left, path, repair):
    a, _ = pair(fleet, SHARED | OWN, path)
    assert_held_and_repaired(fleet, a, left, path, repair)


@pytest.mark.parametrize("left", [CRASHED, {"terminal": {"cwd": "."}}])
def test_a_repair_that_is_undone_is_held_again_and_the_own_values_stay_saved(fleet, left):
    a, _ = pair(fleet, SHARED | OWN)
    assert_held_and_repaired(fleet, a, left)
    tip = fleet.tip
    assert "it is reset again" in a.run("undo").out
    paste(hint(a.run("sync", expect=3), "--keep"))
    a.sync()
    assert a.config == SHARED | OWN and fleet.tip == tip


@pytest.mark.parametrize("model", [{}, SAMPLE_MODEL])
@pytest.mark.parametrize("spelled_out", [False, True])
def test_a_config_that_became_the_defaults(fleet, maybe_hermes, defaults, spelled_out, model):
    a, _ = pair(fleet, over(defaults if spelled_out else {}, SHARED | OWN))
    assert_held_and_repaired(fleet, a, defaults | model)


def test_a_config_that_became_a_sample_with_values_of_its_own(fleet, maybe_hermes):
    a, _ = pair(fleet, SHARED | OWN)
    sample = {f"part{number}": {"size": number} for number in range(40)} | {"agent": {"max_turns": 60}}
    assert_held_and_repaired(fleet, a, sample | SAMPLE_MODEL | {"terminal": {"cwd": "."}})


def test_a_config_of_one_choice_that_became_the_defaults(fleet, maybe_hermes, defaults):
    a, _ = pair(fleet, {"_config_version": 33, "display": {"skin": "mono"}})
    assert_held_and_repaired(fleet, a, defaults)


def test_a_config_of_nothing_but_own_values(fleet):
    a, _ = pair(fleet, OWN | {"approvals": {"mode": "off"}})
    assert_held_and_repaired(fleet, a, CRASHED)


def test_the_hold_outlasts_a_repair_by_half_and_ends_with_a_whole_one(fleet):
    a, _ = pair(fleet, SHARED | OWN)
    a.write("config.yaml", yaml.safe_dump(CRASHED))
    a.sync(expect=3)
    a.write("config.yaml", yaml.safe_dump(SHARED))
    assert "lost 2 of 6 settings" in a.run("sync", expect=3).out
    a.write("config.yaml", yaml.safe_dump(SHARED | OWN))
    a.sync()
    a.edit("config.yaml", "timezone: Asia/Tokyo\n", "")
    a.sync()


def test_a_reset_that_is_meant_goes_through(fleet):
    a, b = pair(fleet, SHARED | OWN)
    a.write("config.yaml", yaml.safe_dump(CRASHED))
    paste(hint(a.run("sync", expect=3), "sync --allow-deletes"))
    fleet.settle(a, b)
    assert (a.config, b.config) == (CRASHED, {"_config_version": 33})


@pytest.mark.parametrize(
    "edited",
    [
        {key: value for key, value in SHARED.items() if key != "model"},
        {key: value for key, value in SHARED.items() if key not in ("agent", "display")},
        SHARED | {"agent": {"max_turns": 90}, "display": {"skin": "default"}},
        SHARED
        | SAMPLE_MODEL
        | {"agent": {"max_turns": 7}, "display": {"skin": "x"}, "memory": {"memory_char_limit": 1}},
    ],
)
def test_an_honest_edit_of_a_small_config_spreads(fleet, maybe_hermes, edited):
    a, b = pair(fleet, SHARED | OWN)
    a.write("config.yaml", yaml.safe_dump(edited))
    fleet.settle(a, b)
    assert b.config == edited


def test_edits_flow_after_the_model_became_a_secret(fleet):
    a, b = pair(fleet, SHARED)
    a.edit("config.yaml", "provider: openrouter", f"base_url: https://me:{fake_password()}@llm.example.com/v1")
    a.sync()
    a.edit("config.yaml", "skin: mono", "skin: ares")
    fleet.settle(a, b)
    assert b.config == SHARED | {"display": {"skin": "ares"}}
