"""Windows' own Python under Wine, running the working tree and real Hermes on homes that the test reads directly."""

import json
import os
import shutil
import subprocess
import textwrap
from contextlib import contextmanager
from pathlib import Path

from support.command import Ran
from support.fleet import Machine
from support.tools import PROJECT, program, tool

PATIENCE = 120
_STAND_INS = Path(__file__).with_name("windows_stand_ins.py")


def on_z(path):
    """A path as Windows has it."""
    return "Z:" + str(path).replace("/", "\\")


class Wine:
    def __init__(self, prefix):
        self.prefix, self._python = prefix, tool("windows/python")

    def env(self, **extra):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "WINE"))}
        return inherited | {
            "WINEPREFIX": str(self.prefix),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
            "WINEPATH": f"{on_z(self._python)};{on_z(self._python / 'Library/bin')}",
            "PYTHONPATH": on_z(PROJECT),
            "LC_ALL": "C.UTF-8",
            "DISPLAY": "",
            **extra,
        }

    @contextmanager
    def started(self, *words, **extra):
        """`python WORDS`, on drive C. It is ended with the block."""
        command = [program("wine"), self._python / "python.exe", *map(_word, words)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        folder = self.prefix / "drive_c"
        with subprocess.Popen(command, env=self.env(**extra), cwd=folder, encoding="utf-8", **pipes) as child:
            try:
                yield child
            finally:
                child.kill()

    def call(self, *words, expect=0, **extra):
        with self.started(*words, **extra) as child:
            out, err = child.communicate(timeout=PATIENCE)
        assert expect in (None, child.returncode), f"exit {child.returncode}, not {expect}:\n{out}{err}"
        assert "Traceback" not in err, err
        return Ran(child.returncode, out, err)

    def python(self, code, **extra):
        """What the code assigns to `result`."""
        script = f"result = None\n{textwrap.dedent(code)}\nimport json\nprint('\\n' + json.dumps(result))"
        return json.loads(self.call("-c", script, **extra).out.splitlines()[-1])

    def home(self, fleet, name):
        return WindowsMachine(fleet.folder / name, name, self)

    def join(self, fleet, name, *flags):
        machine = self.home(fleet, name)
        machine.run("init", fleet.url if "://" in fleet.url else fleet.bare, "--name", name, *flags)
        return machine


class WindowsMachine(Machine):
    """A home whose commands run on Windows. A word that is a `Path` is given in Windows' form."""

    def __init__(self, root, name, wine):
        super().__init__(root, name)
        self.wine = wine
        self.stand_ins = ()
        """Names of functions in windows_stand_ins.py."""

    def run(self, *words, expect=0):
        start = [_STAND_INS, ",".join(self.stand_ins)] if self.stand_ins else ["-m", "replicator"]
        return self.wine.call(*start, *words, "--home", self.root, expect=expect)

    def hermes(self, code):
        return self.wine.python(code, HERMES_HOME=on_z(self.root))


@contextmanager
def running_wine(prefix):
    """A prefix of its own, and so a server of its own. It borrows the system folder, which is large."""
    template = tool("windows/prefix")
    unshared = shutil.ignore_patterns("windows", "wineserver", "com[0-9]*", "lpt[0-9]*")
    shutil.copytree(template, prefix, symlinks=True, ignore=unshared, dirs_exist_ok=True)
    (prefix / "drive_c/windows").symlink_to(template / "drive_c/windows")
    wine = Wine(prefix)
    # What starts here stays, and would keep a command's pipes open.
    apart = {"env": wine.env(), **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)}
    subprocess.run([program("wineserver"), f"-p{PATIENCE}"], check=True, **apart)
    try:
        subprocess.run([program("wine"), "cmd", "/c", "exit"], check=True, timeout=PATIENCE, **apart)
        yield wine
    finally:
        subprocess.run([program("wineserver"), "-k"], **apart)


def _word(word):
    return on_z(word) if isinstance(word, Path) else word
