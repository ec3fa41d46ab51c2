"""The installed Hermes is asked for its defaults once, away from the real home."""

import os
import sys

import pytest

from replicator.home import Home
from replicator.live import defaults
from replicator.live.model import Factory

NOTE_THE_CALL = "import os\nopen({log!r}, 'a').write(os.environ['HERMES_HOME'] + os.environ.get('A_KEY', '') + '\\n')\n"


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path / "home")
    home.state_dir.mkdir(parents=True)
    return home


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Installs a made-up Hermes with this config module, and gives the file that has a line for each run of it."""
    log, package = tmp_path / "calls", tmp_path / "checkout/hermes_cli"
    package.mkdir(parents=True)
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    monkeypatch.setattr(defaults, "hermes_python", lambda home: sys.executable)

    def install(code):
        (package / "config.py").write_text(NOTE_THE_CALL.format(log=str(log)) + code)
        return log

    return install


def test_without_hermes_nothing_is_known(home):
    assert defaults.factory_config(home) == Factory()


def test_real_hermes_answers_and_the_home_is_untouched(home, any_hermes, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{any_hermes.bin}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HERMES_HOME", str(home.root))
    found = defaults.factory_config(home).defaults
    its_own = any_hermes.python(tmp_path / "other", "from hermes_cli.config import DEFAULT_CONFIG as result")
    assert found["_config_version"] == str(its_own["_config_version"]) and len(found) > 300
    assert [path.name for path in home.root.rglob("*")] == [".replicator", defaults.FILE]


def test_it_is_asked_again_only_after_an_upgrade(home, release, tmp_path, monkeypatch):
    monkeypatch.setenv("A_KEY", "private")
    log = release("DEFAULT_CONFIG = {'a': {'b': 1}}")
    assert defaults.factory_config(home) == defaults.factory_config(home) == Factory({"a.b": "1"}, {})
    release("DEFAULT_CONFIG = {'a': {'b': 22}}")
    (tmp_path / "checkout/cli-config.yaml.example").write_text("a: {c: 3}\n")
    assert defaults.factory_config(home) == Factory({"a.b": "22"}, {"a.c": "3"})
    calls = log.read_text().splitlines()
    assert len(calls) == 2 and not any(str(home.root) in call or "private" in call for call in calls)


@pytest.mark.parametrize(
    ("code", "authored"), [("JOB_DEFINITION_FIELDS = {'tone'}", {"tone"}), ("raise OSError", set())]
)
def test_its_list_of_job_fields_is_read_where_it_has_one(home, release, tmp_path, code, authored):
    release("DEFAULT_CONFIG = {'a': 1}")
    assert defaults.factory_config(home).authored == set()
    (tmp_path / "checkout/cron").mkdir()
    (tmp_path / "checkout/cron/job_definition.py").write_text(code)
    release("DEFAULT_CONFIG = {'a': 22}")
    assert defaults.factory_config(home) == Factory({"a": "22"}, {}, authored)


@pytest.mark.parametrize("code", ["raise ImportError", "DEFAULT_CONFIG = [1]", "import time; time.sleep(60)"])
def test_a_broken_hermes_is_no_error_and_is_not_asked_at_every_run(home, release, monkeypatch, code):
    monkeypatch.setattr(defaults, "_SECONDS", 3)
    log = release(code)
    assert defaults.factory_config(home) == defaults.factory_config(home) == Factory()
    assert len(log.read_text().splitlines()) == 1
