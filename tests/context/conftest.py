import os

import pytest

from support.chats import Chats


@pytest.fixture(autouse=True)
def _no_hermes_installed(monkeypatch):
    """Tests choose which Hermes is found, and where its gateway is."""
    folders = [each for each in os.environ["PATH"].split(os.pathsep) if not os.path.exists(f"{each}/hermes")]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))
    for name in list(os.environ):
        if name.startswith(("API_SERVER_", "TERMINAL_", "MESSAGING_")):
            monkeypatch.delenv(name)


@pytest.fixture
def chats(hermes, tmp_path, tmp_path_factory):
    return Chats(hermes, tmp_path / "home", tmp_path_factory)


@pytest.fixture
def any_chats(any_hermes, tmp_path, tmp_path_factory):
    return Chats(any_hermes, tmp_path / "home", tmp_path_factory)


@pytest.fixture
def agents(user):
    """The file that a gateway loads when terminal.cwd is not set."""
    return user / "AGENTS.md"
