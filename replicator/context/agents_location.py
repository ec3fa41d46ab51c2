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
# Hermes loads only the first context file that it finds, in this order: `_LOADED_BEFORE`, `_NAMES`, `_LOADED_AFTER`.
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
    """The file that is to get the block: the one `named`, else the one that the gateway loads."""
    config = HermesConfig(home)
    limit = config.text("context_file_max_chars")
    cap = int(limit) if limit.isdecimal() and int(limit) else _DEFAULT_CAP
    warnings = []
    if named:
        path = _expanded(named)
        if path.is_dir():
            path = _agents_file(path)
    else:
        folder = _working_folder(home, config)
        if folder is None:
            folder = home.root
            warnings.append(
                "terminal.cwd names no folder on this machine, so Hermes loads the AGENTS.md of the folder where the "
                f"gateway starts. As a service that is {home.root}; for another, set digest.agents_file"
            )
        path = _agents_file(folder)
    warnings += _warnings(path)
    hidden = _would_hide(path)
    if hidden and not named:
        refusal = f"writing {path} would stop Hermes from loading {hidden}; rename that file to AGENTS.md"
        return AgentsFile(path, cap, tuple(warnings), f"{refusal}, or pass it to --agents-file")
    if hidden:
        warnings.append(f"Hermes loads {path} in place of {hidden}")
    return AgentsFile(path, cap, tuple(warnings))


def usual_files(home: Home) -> list[Path]:
    """Where a block may have been put before: under other settings, or by a script that did this job."""
    folders = (home.root, user_folder(), _working_folder(home, HermesConfig(home)))
    return [_agents_file(folder) for folder in folders if folder]


def _would_hide(path: Path) -> Path | None:
    """The context file that Hermes loads today, and would pass over once `path` has text."""
    if path.name not in _NAMES or _has_text(path):
        return None
    return _first(path.parent, _LOADED_AFTER)


def _working_folder(home: Home, config: HermesConfig) -> Path | None:
    """The gateway's working directory, or `None` if that depends on where the gateway is started."""
    choices = (config.text("terminal.cwd"), home.secret("TERMINAL_CWD"), home.secret("MESSAGING_CWD"))
    chosen = next((choice for choice in choices if choice and choice not in _PLACEHOLDERS), None)
    if chosen is None:
        backend = config.text("terminal.backend") or home.secret("TERMINAL_ENV") or "local"
        return user_folder() if backend.lower() == "local" else None
    is_absolute = chosen.startswith("~") or os.path.isabs(chosen)
    if is_absolute and _expanded(chosen).is_dir():
        return _expanded(chosen)
    return None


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
    """An absolute path. `~` is the user's real folder, even where Hermes has pointed HOME elsewhere."""
    if path == "~" or path.startswith(("~/", "~" + os.sep)):
        return Path(os.path.abspath(user_folder() / path[2:]))
    return Path(os.path.abspath(os.path.expanduser(path)))
