"""Reads a file of the home without ever waiting on a pipe or loading more than the limit."""

import os
import stat

from replicator.strategies.model import Unreadable


def read_regular(location: str, size_limit: int) -> bytes | None:
    """A file's bytes, or `None` if it is surely not there."""
    try:
        status = os.stat(location)
    except FileNotFoundError:
        return None
    return read_known(location, status, size_limit)


def read_known(location: str, status: os.stat_result, size_limit: int) -> bytes:
    """`read_regular` for a file whose status is at hand."""
    if not stat.S_ISREG(status.st_mode):
        raise Unreadable("it is not a regular file")
    if status.st_size > size_limit:
        raise Unreadable(too_large(status.st_size))
    with open(location, "rb", buffering=0) as file:
        return file.read()


def too_large(size: int) -> str:
    return f"at {size:,} bytes it is over the setting limits.file_size"
