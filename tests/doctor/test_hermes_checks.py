"""What `doctor` says of the installed Hermes."""

import os

import pytest

from replicator.doctor import hermes as checks
from replicator.home import Home
from replicator.live import defaults
from replicator.live.model import Factory
from support.hermes import SUPPORTED, Hermes, programs_of


def warnings(home):
    findings = home.run("doctor", "--json").json["findings"]
    return [each["message"] for each in findings if (each["check"], each["grade"]) == ("hermes", "warning")]


def install(monkeypatch, version, config):
    factory = Factory({"_config_version": str(config)}, version=version)
    monkeypatch.setattr(defaults, "factory_config", lambda home: factory)


def test_the_newest_tested_release_is_the_one_that_the_tests_run(fleet, monkeypatch):
    monkeypatch.setenv("PATH", str(Hermes(SUPPORTED[0]).bin), prepend=os.pathsep)
    a = fleet.join("a")
    assert warnings(a) == []
    factory = defaults.factory_config(Home(a.root))
    assert factory.version == checks.NEWEST_TESTED
    assert factory.defaults["_config_version"] == str(checks.ITS_CONFIG_VERSION)


@pytest.mark.parametrize(
    ("version", "config", "said"),
    [
        ("0.9.0", 17, ""),
        ("0.19.1", 33, "Hermes 0.19.1 is"),
        ("1.0", 0, "Hermes 1.0 is"),
        ("0.0.0", 50, "this Hermes is"),
    ],
)
def test_a_newer_one_is_a_warning(fleet, monkeypatch, version, config, said):
    install(monkeypatch, version, config)
    assert [message.partition(" newer than 0.19.0")[0] for message in warnings(fleet.join("a"))] == (
        [said] if said else []
    )


def test_one_that_says_nothing_of_itself_is_not_called_fine(fleet, monkeypatch):
    monkeypatch.setattr(defaults, "factory_config", lambda home: Factory(version="0.0.0"))
    monkeypatch.setattr(checks, "hermes_program", lambda home: "hermes")
    assert "could not be asked" in warnings(fleet.join("a"))[0]


def test_a_profile_that_hermes_refuses_is_named(fleet, monkeypatch):
    install(monkeypatch, "0.21.0", 50)
    a = fleet.join("a")
    a.write("profiles/bare/memories/MEMORY.md", "Tea")
    a.write("profiles/marked/SOUL.md", "Be brisk.\n")
    a.write("profiles/.deleted/marked", "deleted\n")
    (a / "profiles/hollow/cron").mkdir(parents=True)
    assert [message.split()[0] for message in warnings(a)[1:]] == ["profiles/bare/", "profiles/marked/"]


def test_the_tests_can_be_pointed_at_a_command_or_its_environment(tmp_path):
    programs = Hermes(SUPPORTED[1]).bin
    (tmp_path / "hermes").symlink_to(programs / "hermes")
    for named in (tmp_path / "hermes", programs, programs.parent):
        assert programs_of(named).resolve() == programs.resolve()
    with pytest.raises(pytest.fail.Exception, match="TEST_HERMES"):
        programs_of(tmp_path / "nothing")
