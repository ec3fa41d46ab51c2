"""Real Hermes, run from its own environment on a scratch home.

With `TEST_HERMES` set to a `hermes` command, or to the environment that has one, that installation takes the place of
the newest supported release.
"""

import json
import os
import subprocess
import textwrap
from pathlib import Path

import pytest

from replicator.live.installation import python_of
from support.tools import tool

SUPPORTED = ("0.19.0", "0.13.0")
GIVEN = "given"
_NAMED = os.environ.get("TEST_HERMES") and Path(os.environ["TEST_HERMES"]).expanduser().absolute()
VERSIONS = (GIVEN, *SUPPORTED[1:]) if _NAMED else SUPPORTED


def programs_of(named):
    """The folder with an installation's `hermes` and `python`."""
    for program in (named, named / "hermes", *(named / inner / "bin/hermes" for inner in (".", "venv", ".venv"))):
        python = program.is_file() and python_of(program)
        if python and python.with_name("hermes").exists():
            return python.parent
    pytest.fail(f"TEST_HERMES: {named} leads to no environment with both `hermes` and `python`", pytrace=False)


class Hermes:
    def __init__(self, version):
        self.version = version
        self.bin = programs_of(_NAMED) if version == GIVEN else tool(f"hermes-{version}/bin")

    def env(self, home, **extra):
        return {**os.environ, "HERMES_HOME": str(home), "PATH": f"{self.bin}:{os.environ['PATH']}", **extra}

    def cli(self, home, *words, **extra):
        """Standard output of `hermes WORDS`."""
        return self._run([self.bin / "hermes", *words], home, extra)

    def python(self, home, code, **extra):
        """Run code that imports Hermes' modules. Returns what it assigns to `result`."""
        script = f"result = None\n{textwrap.dedent(code)}\nimport json\nprint('\\n' + json.dumps(result))"
        return json.loads(self._run([self.bin / "python", "-c", script], home, extra).splitlines()[-1])

    def _run(self, command, home, extra):
        done = subprocess.run(
            command,
            env=self.env(home, **extra),
            cwd=os.environ["HOME"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
