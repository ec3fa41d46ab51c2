"""Finds the installed Hermes by looking at files. Nothing is run and nothing of Hermes' is imported."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from replicator.home import Home, find_home
from replicator.strategies.text.regex import regex
from replicator.system.user import user_folder

_PROGRAMS, _SUFFIX = ("Scripts", ".exe") if sys.platform == "win32" else ("bin", "")
_ABSOLUTE_PATH = regex(r""""(/[^"\n]+)"|'(/[^'\n]+)'|(?<![\w$}./"'])(/[^\s"';]+)""")
_MAX_WRAPPERS = 3


def hermes_program(home: Home | None = None) -> Path | None:
    """The `hermes` command: beside this interpreter, on PATH, or in a usual install folder."""
    return next(_programs(home), None)


def hermes_python(home: Home | None = None) -> Path | None:
    """The interpreter that can import Hermes' modules. It is not resolved, as that would leave its environment."""
    if PathFinder.find_spec("hermes_cli") is not None:
        return Path(sys.executable)
    return next((python for program in _programs(home) if (python := python_of(program))), None)


def python_of(program: Path) -> Path | None:
    """The interpreter that this `hermes` command runs in."""
    return _python_of(program, _MAX_WRAPPERS)


def programs_inside(home: Home) -> list[str]:
    """Where in the home itself a `hermes` command is looked for."""
    return [str(folder / f"hermes{_SUFFIX}") for folder in _install_folders(home) if folder.is_relative_to(home.root)]


def _programs(home: Home | None) -> Iterator[Path]:
    name = f"hermes{_SUFFIX}"
    candidates = [Path(sys.executable).with_name(name)]
    if on_path := shutil.which("hermes"):
        candidates.append(Path(on_path).absolute())
    candidates += [folder / name for folder in _install_folders(home or find_home())]
    return filter(_runnable, candidates)


def _install_folders(home: Home) -> Iterator[Path]:
    """Where the installer, uv and pipx put Hermes. A scheduler's PATH seldom has these."""
    root = home.root.parent.parent if home.root.parent.name == "profiles" else home.root
    user = user_folder()
    for checkout in (root / "hermes-agent", user / ".hermes" / "hermes-agent"):
        yield checkout / "venv" / _PROGRAMS
        yield checkout / ".venv" / _PROGRAMS
    yield user / ".local" / "bin"
    for tools in (".local/share/uv/tools", ".local/share/pipx/venvs", ".local/pipx/venvs"):
        yield user / tools / "hermes-agent" / _PROGRAMS
    yield Path("/usr/local/lib/hermes-agent/venv/bin")
    yield Path("/opt/hermes/.venv/bin")


def _python_of(program: Path, wrappers: int) -> Path | None:
    """The interpreter that a `hermes` command runs in. At most `wrappers` more shell scripts are followed."""
    program = Path(os.path.realpath(program))
    head = _head(program)
    for path in _programs_named_in(head):
        # pip, pipx and uv write the interpreter's path into the script.
        if re.fullmatch(r"python[\d.]*", path.name):
            return path
        # Hermes' installer writes a shell script that starts the real one.
        if "hermes" in path.name and wrappers and (python := _python_of(path, wrappers - 1)):
            return python
    # A binary, or a script in a virtual environment that was made to be moved.
    beside = program.with_name(f"python{_SUFFIX}")
    if _runnable(beside) and (program.parent.parent / "pyvenv.cfg").exists():
        return beside
    # A script that begins with `#!/usr/bin/env python3`.
    by_name = re.match(r"#!\S*env +(python[\d.]*)", head)
    if by_name and (found := shutil.which(by_name[1])):
        return Path(found)
    return None


def _programs_named_in(script: str) -> Iterator[Path]:
    """Each absolute path in a script, with or without quotes, that can be run."""
    paths = (Path(match[1] or match[2] or match[3]) for match in _ABSOLUTE_PATH.finditer(script))
    return filter(_runnable, paths)


def _head(program: Path) -> str:
    """The start of a script; nothing for a binary."""
    try:
        with program.open("rb") as file:
            data = file.read(4096)
    except OSError:
        return ""
    return os.fsdecode(data) if data.startswith(b"#!") else ""


def _runnable(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)
