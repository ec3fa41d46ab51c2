"""Real Hermes judges what the config strategy reads and writes."""

import pytest
import yaml

from support.config import CONFIG, CONTEXT, Machine, Remote, as_file, settle
from support.memories import memory_limits
from support.tokens import fake_password


@pytest.fixture(scope="module")
def defaults(any_hermes, tmp_path_factory):
    code = "from hermes_cli.config import DEFAULT_CONFIG as result"
    return any_hermes.python(tmp_path_factory.mktemp("home"), code)


def test_the_default_config_round_trips_and_holds_no_secret(defaults):
    projection = CONFIG.project(as_file(defaults), CONTEXT)
    assert projection.secrets == {}
    assert yaml.safe_load(CONFIG.embed(projection.units, None, CONTEXT)) == defaults
    assert memory_limits(projection.units) == memory_limits({})


def test_only_credentials_are_secret_once_every_default_key_is_filled_in(defaults):
    def filled(value):
        if isinstance(value, dict):
            return {key: filled(item) for key, item in value.items()}
        return "something" if value in ("", None) else value

    names = {key.rpartition(".")[2] for key in CONFIG.project(as_file(filled(defaults)), CONTEXT).secrets}
    assert {"api_key"} <= names <= {"api_key", "password", "password_hash", "secret", "session_key"}


def test_hermes_loads_the_merged_values(any_hermes, defaults, tmp_path):
    key = fake_password()
    a = Machine(Remote(), {**defaults, "model": {"default": "m", "api_key": key}})
    b = Machine(a.remote)
    settle(a, b)
    strings = {"a": "off", "b": "12:30", "c": "010", "d": "é\nmore\n"}
    b.update(personalities=strings, model={"default": "n"}, toolsets=["hermes-cli", "web"])
    a.update(toolsets=["hermes-cli", "file"])
    settle(b, a)
    (tmp_path / "config.yaml").write_bytes(a.live)
    code = "from hermes_cli.config import *\nresult = load_config()\nsave_config(result)"
    loaded = any_hermes.python(tmp_path, code)
    assert loaded["personalities"] == strings
    assert loaded["model"] == {"default": "n", "api_key": key}
    assert loaded["toolsets"] == ["hermes-cli", "web", "file"]

    # Hermes has now rewritten the file in its own way, which must cost the other home nothing.
    before = b.data
    a.live = (tmp_path / "config.yaml").read_bytes()
    settle(a, b)
    assert b.data == before


def test_a_real_migration_removes_nothing_from_a_home_that_has_not_migrated(hermes, tmp_path):
    start = {"_config_version": 23, "memory": {"write_mode": "approve"}, "delegation": {"max_async_children": 2}}
    a = Machine(Remote(), start)
    b = Machine(a.remote, start)
    settle(a, b)
    (tmp_path / "config.yaml").write_bytes(a.live)
    hermes.python(tmp_path, "from hermes_cli.config import migrate_config\nmigrate_config(False, True)")
    a.live = (tmp_path / "config.yaml").read_bytes()
    settle(a, b)
    assert "write_mode" not in a.data["memory"]
    assert {key: b.data[key] for key in start} == start
