"""A suggested command acts on the same home as the command that suggested it."""

import os
import shlex
import subprocess
import sys

import pytest

from support.command import run


@pytest.mark.parametrize(
    ("words", "code", "hint"),
    [
        (["checkout", "clone", "--dry-run"], 1, "hint: run hermes-replicator init [REMOTE]"),
        (["restore", "--only", "skills", "--name", "a"], 2, "hint: join first: hermes-replicator init [REMOTE]"),
        (["schedule", "repair"], 1, "hint: hermes-replicator schedule install"),
        (["schedule"], 0, "Start with: hermes-replicator schedule install"),
        (["doctor"], 3, "fix: run hermes-replicator init [REMOTE]"),
    ],
)
def test_a_hint_names_the_home_only_if_the_command_did(user, words, code, hint):
    named = user / "other home"
    for home in (named, user / ".hermes"):
        home.mkdir()
    ran = run(*words, "--home", named, expect=code)
    assert f"{hint} --home {shlex.quote(str(named))}\n" in ran.out + ran.err
    ran = run(*words, expect=code)
    assert f"{hint}\n" in ran.out + ran.err


@pytest.mark.parametrize("is_on_path", [True, False])
def test_a_hint_names_a_program_that_the_shell_finds(user, is_on_path):
    (user / ".hermes").mkdir()
    env = {**os.environ, "PATH": os.path.dirname(sys.executable) if is_on_path else str(user)}
    said = subprocess.check_output([sys.executable, "-m", "replicator", "schedule"], env=env, text=True)
    hint = said.partition("Start with: ")[2].strip()
    assert hint.startswith("hermes-replicator ") == is_on_path
    assert "--every" in subprocess.check_output(["/bin/sh", "-c", f"{hint} --help"], env=env, text=True)
