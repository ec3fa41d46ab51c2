"""What keeps a dry run from writing, whether or not the code inside it knows that it is one.

Every change leaves the process through one of a few doors, and each door asks here:

    `system.disk`               drops a write, unless it goes to a scratch folder
    `git.store.Store`           drops whatever would change the remote
    `engine.apply`              drops a plan's writes
    `system.programs`, `.http`  refuse a call that changes something, since its answer cannot be made up

So a command runs the same code either way, and asks `is_on` only to choose its words or to skip useless work.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_scratch: ContextVar[list[str] | None] = ContextVar("scratch", default=None)
"""During a dry run: the folders in which it may still write."""


class DryRunError(RuntimeError):
    """A dry run came to a change that cannot be dropped. That is a fault in the caller, which had to stop before."""


@contextmanager
def active(on: bool = True) -> Iterator[None]:
    """Make the work inside a dry run. Inside another dry run it is one whatever `on` says."""
    scratch = _scratch.get()
    token = _scratch.set([] if on and scratch is None else scratch)
    try:
        yield
    finally:
        _scratch.reset(token)


def is_on() -> bool:
    return _scratch.get() is not None


def allow(path: str | Path) -> None:
    """Let this dry run write at or under a path whose loss costs only time: a cache, or a temporary folder."""
    scratch = _scratch.get()
    if scratch is not None:
        scratch.append(os.path.realpath(path))


def drops(path: str | Path) -> bool:
    """Whether a write to this path must not happen."""
    scratch = _scratch.get()
    if scratch is None:
        return False
    real = os.path.realpath(path) + os.sep
    return not any(real.startswith(allowed + os.sep) for allowed in scratch)


def refuse(what: str) -> None:
    if is_on():
        raise DryRunError(f"a dry run cannot {what}")
