"""Installs the guard as a git hook. Someone else's hook is kept, and moved only on request."""

import os
import shlex
from pathlib import Path
from typing import NamedTuple

from replicator.system import disk
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.hints import named_home, program_name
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
printf '%s\\n' "$updates" | guard guard {hook}{home}
"""


class Hook(NamedTuple):
    path: Path
    changed: bool
    kept: Path | None = None
    """The hook that was there before."""


def install(repo: Repo, name: str, *, chain: bool) -> Hook:
    """Make the guard this repo's hook. With `chain`, a hook that is there is renamed, and the guard runs it first."""
    path, script = _place(repo, name), _script(name)
    kept = path.with_name(path.name + _KEPT)
    has_kept = os.path.lexists(kept)
    foreign = os.path.lexists(path) and not _is_ours(path)
    if foreign and not chain:
        raise _in_the_way(path, name, "run both with guard install --chain")
    if foreign and has_kept:
        # Another tool overwrote a chained guard. Chaining again would lose the hook that was kept then.
        raise _in_the_way(path, name, f"move {kept.name} away")
    up_to_date = not foreign and os.access(path, os.X_OK) and path.read_bytes() == script
    if not up_to_date:
        disk.make_plain_folders(path.parent)
        if foreign:
            disk.rename(path, kept)
        disk.replace_file(path, script)
        disk.set_mode(path, 0o755)
    return Hook(path, not up_to_date, kept if foreign or has_kept else None)


def remove(repo: Repo, name: str) -> Hook:
    """Remove the guard, and put back the hook that it was chained to."""
    path = _place(repo, name)
    kept = path.with_name(path.name + _KEPT)
    if not _is_ours(path):
        return Hook(path, False)
    if os.path.lexists(kept):
        disk.rename(kept, path)
        return Hook(path, True, kept)
    disk.remove(path)
    return Hook(path, True)


def _in_the_way(path: Path, name: str, other_way: str) -> ReplicatorError:
    return ReplicatorError(
        f"{path} is someone else's hook",
        hint=f"{other_way}, or call `{program_name()} guard {name}` from it",
        state=UNCHANGED,
        kind="hook-exists",
    )


def _place(repo: Repo, name: str) -> Path:
    """The file that the guard is installed as."""
    folder = (repo.folder / repo.run("rev-parse", "--git-path", "hooks").text).resolve()
    common = (repo.folder / repo.run("rev-parse", "--git-common-dir").text).resolve()
    in_work_tree = repo.top is not None and folder.is_relative_to(repo.top)
    if not (folder.is_relative_to(common) or in_work_tree):
        raise ReplicatorError(
            f"this repo takes its hooks from {folder}, which other repos may share",
            hint=f"call `{program_name()} guard {name}` from the hook there, or set core.hooksPath for this repo",
            state=UNCHANGED,
            kind="shared-hooks",
        )
    # On a server such as Gitea, the hook is the server's own script, which runs each file in a folder NAME.d.
    several = folder / f"{name}.d"
    if several.is_dir() and b".d/" in _content(folder / name):
        return several / "hermes-replicator"
    return folder / name


def _script(name: str) -> bytes:
    program = this_program()
    read = "cat" if name == "pre-receive" else "true"
    # A person's clone is guarded with the credentials of the home that was named. A server is no one home's.
    home = f" --home {shlex.quote(named_home.get())}" if named_home.get() and name == "pre-commit" else ""
    starting = {"python": shlex.quote(program[0]), "program": shlex.join(program)}
    return os.fsencode(_SCRIPT.format(sign=_SIGN, read=read, kept=_KEPT, hook=name, home=home, **starting))


def _is_ours(path: Path) -> bool:
    return _content(path).split(b"\n")[1:2] == [_SIGN.encode()]


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
