"""A short, seeded run of each fuzz target. docs/testing.md has the command for a long one."""

import os
import runpy
import subprocess

import pytest

from support.tools import PROJECT, tool

TARGETS = runpy.run_path(PROJECT / "fuzz" / "targets.py")["TARGETS"]


@pytest.mark.parametrize("name", TARGETS)
def test_fuzzing_finds_nothing(name, tmp_path):
    command = [tool("atheris/bin/python"), PROJECT / "fuzz" / "run.py", name, "-seed=1", "-runs=2000"]
    env = os.environ | {"TMPDIR": str(tmp_path), "PYTHONHASHSEED": "0"}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "Done " in done.stderr, done.stdout + done.stderr[-2000:]
