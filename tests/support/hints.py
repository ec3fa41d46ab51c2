"""Runs the commands that our output suggests, as a person who pastes them would."""

import re
import subprocess

from support.command import run


def hints(ran):
    return re.findall(r"hermes-replicator [a-z].*", ran.out + ran.err)


def hint(ran, words):
    """The first suggested command that has these words in it."""
    found = [line for line in hints(ran) if words in line]
    assert found, f"no hint with {words!r} in:\n{ran.out}{ran.err}"
    return found[0]


def paste(line, expect=0):
    """A real shell splits the line; the command then runs in this process."""
    script = f"hermes-replicator() {{ printf '%s\\0' \"$@\"; }}\n{line}"
    words = subprocess.run(["bash", "-c", script], check=True, capture_output=True).stdout
    return run(*words.decode("utf-8", "surrogateescape").split("\0")[:-1], expect=expect)
