"""The commands that the task pages print, and someone who types them."""

import os
import re
import subprocess
import sys
from pathlib import Path

from support.tools import PROJECT

TASKS = PROJECT / "docs/tasks"


def blocks(page, language="sh"):
    return re.findall(rf"```{language}\n(.*?)```", (TASKS / page).read_text(), re.DOTALL)


def script(page, language="sh"):
    """The page's one block that is a whole script, and not typed on a named machine."""
    (whole,) = (block for block in blocks(page, language) if not block.startswith("# On the "))
    return whole


class Reader:
    """Works through the blocks of a page that begin with `# On the MACHINE`, in their order."""

    def __init__(self, page, folder, machines):
        self.left = [block for block in blocks(page) if block.startswith("# On the ")]
        self.folder, self.machines = folder, machines

    def types(self, *exit_codes):
        """Run the next block, whose lines must exit so. Returns what each printed."""
        heading, *lines = self.left.pop(0).splitlines()
        machine = self.machines[heading.removeprefix("# On the ")]
        return [self.run(machine, line, code) for line, code in zip(lines, exit_codes, strict=True)]

    def run(self, machine, line, exit_code=0):
        variables = {"HERMES_HOME": str(machine.root), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        done = subprocess.run(
            ["sh", "-ec", line],
            cwd=self.folder,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        said = done.stdout + done.stderr
        print(f"{machine.name}$ {line}\n{said}")
        assert done.returncode == exit_code, f"{line}\n{said}"
        return said
