"""What a home's group may do with the files that we make there.

A managed Hermes runs as one user, and the people who look after it reach its home through a group. In any other home,
what we make is private.
"""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

_SIGN_OF_A_HOME = ".replicator"


def group_access(folder: str | Path) -> int:
    """The group's mode bits for what is new in this folder, which need not exist yet. 0 outside a shared home."""
    access = 0
    for each in _outwards(os.fspath(folder) or os.curdir):
        try:
            mode = os.stat(each).st_mode
        except OSError:
            continue
        if not mode & stat.S_IRGRP:
            return 0
        # Group bits that everyone has are only the usual umask at work.
        if not access and (mode & stat.S_ISGID or not mode & stat.S_IROTH):
            access = mode & stat.S_IRWXG
        if os.path.isdir(os.path.join(each, _SIGN_OF_A_HOME)):
            return access
    return 0


def _outwards(folder: str) -> Iterator[str]:
    """The folder, and then each around it. Nearly always the first is enough."""
    yield folder
    yield from map(str, Path(folder).parents)


def opened_to_group(mode: int, access: int) -> int:
    """`mode`, with as much of the owner's rights for the group as `access` allows."""
    return mode | (mode >> 3 & access)
