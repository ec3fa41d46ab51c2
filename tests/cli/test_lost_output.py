"""A command whose output has nowhere to go still does its work, and ends without a traceback."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ("sync >&-", 0, ""),
        ("tick <&- >&- 2>&-", 0, ""),
        ("sync --json >/dev/full", 1, "error: the output could not be written: No space left on device\n"),
    ],
)
def test_a_closed_or_full_stream(fleet, words, code, said):
    a = fleet.join("a")
    a.skill("one")
    line = f'"$0" -m replicator --home "$1" {words}'
    done = subprocess.run(["sh", "-c", line, sys.executable, a.root], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (code, said) and "skills/one/SKILL.md" in fleet.paths()
