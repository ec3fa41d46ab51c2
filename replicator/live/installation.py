"""Finds the installed Hermes by looking at files. Nothing is run and nothing of Hermes' is imported."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from replicator.home import Home, find_home
from replicator.system.user import user_folder

_PROGRAMS, _SUFFIX = ("Scripts", ".exe") if sys.platform == "win32" else ("bin", "")
_ABSOLUTE_PATH = re.compile(r""""(/[^"\n]+)"|'(/[^'\n]+)'|(?<![\w$}./"'])(/[^\s"';]+)""")
_MAX_WRAPPERS = 3


def hermes_program(home: Home | None = None) -> Path | None:
    """The `hermes` command: beside this interpreter, on PATH, or in a usual install folder."""
    return next(_programs(home), None)


def hermes_python(home: Home | None = None) -> Path | None:
    """The interpreter that can import Hermes' modules. Links are kept: they select the virtual environment."""
    if PathFinder.find_spec("hermes_cli") is not None:
        return Path(sys.executable)
    return next((python for program in _programs(home) if (python := _python_of(program, _MAX_WRAPPERS))), None)


def _programs(home: Home | None) -> Iterator[Path]:
    name = f"hermes{_SUFFIX}"
    on_path = shutil.which("hermes")
    candidates = [Path(sys.executable).with_name(name), *([Path(on_path).absolute()] if on_path else [])]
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
    """The interpreter that a script names, following shell wrappers; else the one beside it."""
    program = Path(os.path.realpath(program))
    head = _head(program)
    for match in _ABSOLUTE_PATH.finditer(head):
        path = Path(match[1] or match[2] or match[3])
        if re.fullmatch(r"python[\d.]*", path.name) and _runnable(path):
            return path
        if "hermes" in path.name and wrappers and _runnable(path) and (python := _python_of(path, wrappers - 1)):
            return python
    beside = program.with_name(f"python{_SUFFIX}")
    if _runnable(beside) and (program.parent.parent / "pyvenv.cfg").exists():
        return beside
    by_name = re.match(r"#!\S*env +(python[\d.]*)", head)
    found = shutil.which(by_name[1]) if by_name else None
    return Path(found) if found else None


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
