"""Installs the guard as a git hook. Someone else's hook is kept, and moved only on request."""

import os
import shlex
from pathlib import Path
from typing import NamedTuple

from replicator.system import disk
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.programs import this_program
from replicator.worktree.repo import Repo

HOOKS = ("pre-commit", "pre-receive")

_SIGN = "# Written by hermes-replicator guard install, which replaces any edit."
_KEPT = ".before-guard"
_SCRIPT = """#!/bin/sh
{sign}
guard() {{
    if [ -x {python} ]; then {program} "$@"; else hermes-replicator "$@"; fi
}}
updates=$({read})
if [ -x "$0{kept}" ]; then
    printf '%s\\n' "$updates" | "$0{kept}" "$@" || exit
fi
printf '%s\\n' "$updates" | guard guard {hook}
"""


class Hook(NamedTuple):
    path: Path
    changed: bool
    kept: Path | None = None
    """The hook that was there before."""


def install(repo: Repo, name: str, *, chain: bool, dry_run: bool) -> Hook:
    path, script = _place(repo, name), _script(name)
    kept = path.with_name(path.name + _KEPT)
    foreign = os.path.lexists(path) and not _is_ours(path)
    if foreign and (not chain or os.path.lexists(kept)):
        other_way = f"move {kept.name} away" if chain else "run both with guard install --chain"
        raise ReplicatorError(
            f"{path} is someone else's hook",
            hint=f"{other_way}, or call `hermes-replicator guard {name}` from it",
            state=UNCHANGED,
            kind="hook-exists",
        )
    changed = foreign or not os.access(path, os.X_OK) or path.read_bytes() != script
    if changed and not dry_run:
        path.parent.mkdir(parents=True, exist_ok=True)
        if foreign:
            disk.rename(path, kept)
        disk.replace_file(path, script)
        path.chmod(0o755)
    return Hook(path, changed, kept if foreign or os.path.lexists(kept) else None)


def remove(repo: Repo, name: str, *, dry_run: bool) -> Hook:
    path = _place(repo, name)
    kept = path.with_name(path.name + _KEPT)
    if not _is_ours(path):
        return Hook(path, False)
    hook = Hook(path, True, kept if os.path.lexists(kept) else None)
    if not dry_run and hook.kept:
        disk.rename(kept, path)
    elif not dry_run:
        disk.remove(path)
    return hook


def _place(repo: Repo, name: str) -> Path:
    folder = (repo.folder / repo.run("rev-parse", "--git-path", "hooks").text).resolve()
    common = (repo.folder / repo.run("rev-parse", "--git-common-dir").text).resolve()
    if not (folder.is_relative_to(common) or (repo.top and folder.is_relative_to(repo.top))):
        raise ReplicatorError(
            f"this repo takes its hooks from {folder}, which other repos may share",
            hint=f"call `hermes-replicator guard {name}` from the hook there, or set core.hooksPath for this repo",
            state=UNCHANGED,
            kind="shared-hooks",
        )
    # A forge owns the hook itself, and runs each file of this folder from it.
    several = folder / f"{name}.d"
    return several / "hermes-replicator" if several.is_dir() and b".d/" in _content(folder / name) else folder / name


def _script(name: str) -> bytes:
    program = this_program()
    read = "cat" if name == "pre-receive" else "true"
    return os.fsencode(
        _SCRIPT.format(
            sign=_SIGN, python=shlex.quote(program[0]), program=shlex.join(program), read=read, kept=_KEPT, hook=name
        )
    )


def _is_ours(path: Path) -> bool:
    return _content(path).split(b"\n")[1:2] == [_SIGN.encode()]


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
