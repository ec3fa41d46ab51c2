"""Finds the AGENTS.md that the gateway loads. Hermes reads it from its working directory, not from its home."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from replicator.context.hermes_config import HermesConfig
from replicator.home import Home
from replicator.system.user import user_folder

_PLACEHOLDERS = ("", ".", "auto", "cwd")
_DEFAULT_CAP = 20_000
_NAMES = ("AGENTS.md", "agents.md")
_LOADED_BEFORE = (".hermes.md", "HERMES.md")
_LOADED_AFTER = ("CLAUDE.md", "claude.md", ".cursorrules", ".cursor/rules/*.mdc")


class AgentsFile(NamedTuple):
    path: Path
    cap: int
    """The length past which Hermes cuts the middle out of the file."""
    warnings: tuple[str, ...] = ()
    refusal: str = ""
    """Why the block must not be written there."""


def find_agents_file(home: Home, named: str = "") -> AgentsFile:
    config = HermesConfig(home)
    limit = config.text("context_file_max_chars")
    cap = int(limit) if limit.isdecimal() and int(limit) else _DEFAULT_CAP
    if named:
        path, doubt = _expanded(named), ""
        path = _agents_file(path) if path.is_dir() else path
    else:
        folder, doubt = _working_folder(home, config)
        path = _agents_file(folder)
    warnings = [*filter(None, [doubt]), *_warnings(path)]
    hidden = None if path.name not in _NAMES or _has_text(path) else _first(path.parent, _LOADED_AFTER)
    if hidden and not named:
        refusal = f"writing {path} would stop Hermes from loading {hidden}; rename that file to AGENTS.md"
        return AgentsFile(path, cap, tuple(warnings), f"{refusal}, or pass it to --agents-file")
    if hidden:
        warnings.append(f"Hermes loads {path} in place of {hidden}")
    return AgentsFile(path, cap, tuple(warnings))


def _working_folder(home: Home, config: HermesConfig) -> tuple[Path, str]:
    """The gateway's working directory, and a warning if it is only a guess."""
    choices = (config.text("terminal.cwd"), home.secret("TERMINAL_CWD"), home.secret("MESSAGING_CWD"))
    chosen = next((choice for choice in choices if choice and choice not in _PLACEHOLDERS), "")
    backend = config.text("terminal.backend") or home.secret("TERMINAL_ENV") or "local"
    if not chosen and backend.lower() == "local":
        return user_folder(), ""
    if chosen.startswith("~") or os.path.isabs(chosen):
        folder = _expanded(chosen)
        if folder.is_dir():
            return folder, ""
    return home.root, (
        "terminal.cwd names no folder on this machine, so Hermes loads the AGENTS.md of the folder where the gateway "
        f"starts. As a service that is {home.root}; for another, set digest.agents_file"
    )


def _warnings(path: Path) -> Iterator[str]:
    folders = [path.parent.resolve(), *path.parent.resolve().parents]
    repo = next((folder for folder in folders if os.path.exists(folder / ".git")), None)
    searched = folders[: folders.index(repo) + 1] if repo else folders[:1]
    hider = next(filter(None, (_first(folder, _LOADED_BEFORE) for folder in searched)), None)
    if hider and hider != path.resolve():
        yield f"{hider} hides {path}: Hermes loads only the first. Pass it to --agents-file, or merge the two"
    if repo:
        yield f"{path} is in the git work tree {repo}; a commit made there by hand would hold recent chat"


def _agents_file(folder: Path) -> Path:
    return _first(folder, _NAMES) or folder / _NAMES[0]


def _first(folder: Path, patterns: tuple[str, ...]) -> Path | None:
    return next((path for pattern in patterns for path in sorted(folder.glob(pattern)) if _has_text(path)), None)


def _has_text(path: Path) -> bool:
    """Hermes passes over a context file that is blank or that it cannot read."""
    try:
        return path.is_file() and bool(path.read_bytes().strip())
    except OSError:
        return False


def _expanded(path: str) -> Path:
    mine = path == "~" or path.startswith(("~/", "~" + os.sep))
    return Path(os.path.abspath(user_folder() / path[2:] if mine else os.path.expanduser(path)))
