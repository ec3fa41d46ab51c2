"""Runs another program and waits for it. It has no terminal to prompt on, and is stopped if it takes too long."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from replicator.system import dry_run
from replicator.system.errors import ReplicatorError


class Finished(NamedTuple):
    code: int
    out: bytes
    err: str

    @property
    def text(self) -> str:
        return os.fsdecode(self.out).removesuffix("\n")


def this_program() -> list[str]:
    """The command that starts this installation. With -P, Python ignores a `replicator` in the current folder."""
    return [sys.executable, "-P", "-m", "replicator"]


def run_program(
    command: Sequence[str],
    seconds: float,
    *,
    feed: bytes = b"",
    env: Mapping[str, str] | None = None,
    folder: Path | None = None,
    only_reads: bool = False,
) -> Finished:
    """Run a program with `feed` as its input. An exit code other than 0 is the caller's to judge.

    A dry run refuses it, unless `only_reads` says that it changes nothing outside scratch folders and caches.
    """
    name = os.path.basename(command[0])
    if not only_reads:
        dry_run.refuse(f"run {name}")
    # Output goes to files. A pipe would be kept open by a child that outlives the program, as a shared ssh does.
    from tempfile import TemporaryFile  # Most runs load this module, and start no program.

    with TemporaryFile() as out, TemporaryFile() as err:
        try:
            child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=out, stderr=err, env=env, cwd=folder, start_new_session=True
            )
        except FileNotFoundError:
            raise ReplicatorError(
                f"the program {name} was not found", hint="install it, or add its folder to PATH", kind="no-program"
            ) from None
        try:
            child.communicate(feed, seconds)
        except subprocess.TimeoutExpired:
            raise ReplicatorError(f"{name} did not finish in {seconds:g} s", hint="try again", kind="timeout") from None
        finally:
            _stop(child)
        out.seek(0)
        err.seek(0)
        return Finished(child.returncode, out.read(), err.read().decode(errors="replace").strip())


def _stop(child: "subprocess.Popen[bytes]") -> None:
    if child.poll() is not None:
        return
    if sys.platform == "win32":
        child.kill()
    else:
        # SIGTERM comes first, so that git can remove its lock files.
        for request in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(child.pid, request)
                child.wait(2)
    child.wait()
