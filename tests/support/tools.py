"""Finds the real programs that tests run against. A missing one skips the test, except in CI."""

import os
import shutil
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
TOOLS = (PROJECT / ".tools").resolve()


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing, and no test may skip in CI")
    pytest.skip(f"{what} is missing; .ci/run installs it")


def program(name):
    """The path of a system program."""
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin") or missing(name)


def tool(relative):
    """A path under .tools/, which the scripts in tests/tools/ fill."""
    return TOOLS / relative if (TOOLS / relative).exists() else missing(f".tools/{relative}")
