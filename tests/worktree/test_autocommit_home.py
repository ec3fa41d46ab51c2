"""`autocommit` between a home and the backup repo."""

import pytest

from replicator.strategies.prose.block import with_block
from replicator.worktree.commits import MESSAGE
from support.clones import write
from support.command import run
from support.stores import git
from support.tokens import fake_token


@pytest.fixture
def home(origin, user):
    folder = user / ".hermes"
    write(folder, {"AGENTS.md": "Old.\n"})
    run("init", origin, "--name", "laptop")
    run("sync")
    return folder


def test_the_file_goes_alone_and_without_its_block(home, origin):
    write(home, {"AGENTS.md": with_block("New.\n", "chat"), "SOUL.md": "Not yet.\n"})
    assert run("autocommit", "--dry-run").out == "Would commit and push AGENTS.md.\n"
    assert run("autocommit") == (0, "", "")
    write(home, {"AGENTS.md": with_block("New.\n", "more chat")})
    assert run("autocommit") == (0, "", "")
    assert git(origin, "show", "--format=%s", "--name-only", "main") == f"{MESSAGE}\n\nAGENTS.md"
    assert git(origin, "show", "main:AGENTS.md") == "New."


def test_a_failed_push_is_not_fatal_and_is_retried(home, origin):
    write(home, {"AGENTS.md": "New.\n"})
    away = origin.rename(origin.with_name("away"))
    assert "was not pushed" in run("autocommit", "--quiet").out
    assert run("autocommit", "--quiet").out == ""
    away.rename(origin)
    assert run("autocommit").out == "" and git(origin, "show", "main:AGENTS.md") == "New."


def test_a_secret_stops_it(home, origin):
    write(home, {"AGENTS.md": fake_token()})
    assert "secret" in run("autocommit", expect=3).out
    assert git(origin, "show", "main:AGENTS.md") == "Old."
