"""Real Hermes, run from its own environment on a scratch home."""

import json
import os
import subprocess
import textwrap

from support.tools import tool

VERSIONS = ("0.19.0", "0.13.0")


class Hermes:
    def __init__(self, version):
        self.version = version
        self.bin = tool(f"hermes-{version}/bin")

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
