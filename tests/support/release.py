"""A release as it was published, run from its own environment."""

import subprocess

from support.command import Ran
from support.fleet import Machine
from support.tools import tool

RELEASE = "release-6d848e4"


def released_python():
    return tool(f"{RELEASE}/bin/python")


class ReleasedMachine(Machine):
    """A home whose commands are the release's."""

    def run(self, *words, expect=0):
        command = [tool(f"{RELEASE}/bin/hermes-replicator"), *map(str, words), "--home", self.root]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert expect in (None, done.returncode), f"exit {done.returncode}, not {expect}:\n{done.stdout}{done.stderr}"
        return Ran(done.returncode, done.stdout, done.stderr)


def upgraded(machine):
    """The same home, from now on with the working tree."""
    return Machine(machine.root, machine.name)


def downgraded(machine):
    return ReleasedMachine(machine.root, machine.name)
