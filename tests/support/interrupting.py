"""Stops the engine at a chosen write, by standing in for the calls through which anything reaches the disk."""

import os
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

WRITES = ("open", "write", "fsync", "replace", "rename", "link", "unlink", "mkdir", "rmdir")


@contextmanager
def folder_in_memory():
    """A scratch folder in which flushes cost nothing, where the system offers one."""
    with TemporaryDirectory(prefix="fleet-", dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as folder:
        yield Path(folder).resolve()


class Killed(BaseException):
    pass


@contextmanager
def replaced(owner, name, stand_in):
    original = getattr(owner, name)
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def watching(before, names=WRITES):
    """Call `before(name, *arguments)` ahead of each write."""
    originals = {name: getattr(os, name) for name in names}

    def watched(name, original):
        def call(*arguments, **options):
            if name != "open" or arguments[1] & os.O_CREAT:
                before(name, *arguments)
            return original(*arguments, **options)

        return call

    vars(os).update({name: watched(name, original) for name, original in originals.items()})
    try:
        yield
    finally:
        vars(os).update(originals)


def dying_at(point):
    """That write and all later ones fail, so clean-up code changes no more than it would after a kill."""
    writes = iter(range(point))

    def before(*_):
        if next(writes, None) is None:
            raise Killed

    return watching(before)
