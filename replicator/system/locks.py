"""File locks in the form that Hermes uses. The system frees them when a process dies, so none goes stale."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from replicator.system import disk, dry_run


class LockTimeout(Exception):
    """Someone else kept the lock for as long as we were willing to wait."""


@contextmanager
def file_lock(path: Path | str, wait: float) -> Iterator[None]:
    """Hold an exclusive lock on `path`. The file is never removed: a waiter may have it open."""
    existed = os.path.exists(path)
    if not existed and dry_run.drops(path):
        yield  # Nobody holds a lock that has no file, and a dry run may not make one.
        return
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        if not existed:
            # Hermes must be able to take its own lock, whoever made the file.
            disk.set_mode(path, disk.mode_in(os.path.dirname(path), 0o600))
            disk.give_to_owner(path, os.stat(os.path.dirname(path)))
        deadline = time.monotonic() + wait
        while not _try_lock(descriptor):
            if time.monotonic() >= deadline:
                raise LockTimeout(os.fspath(path))
            time.sleep(0.005)
        try:
            yield
        finally:
            _unlock(descriptor)
    finally:
        os.close(descriptor)


def is_locked(path: Path, windows_byte: int) -> bool:
    """Whether another process holds a lock on `path`. The file is neither made nor written."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError:
        return False
    try:
        os.lseek(descriptor, windows_byte, os.SEEK_SET)
        if not _try_lock(descriptor):
            return True
        _unlock(descriptor)
        return False
    finally:
        os.close(descriptor)


@contextmanager
def range_lock(path: str, start: int, length: int) -> Iterator[None]:
    """Hold an exclusive POSIX lock on some bytes of a file, where the system gives one. It never waits.

    This process must not have the file open: the end of the lock is the end of all its locks on that file.
    """
    with ExitStack() as stack:
        if sys.platform != "win32" and os.access(path, os.W_OK):
            import fcntl

            descriptor = os.open(path, os.O_RDWR)
            stack.callback(os.close, descriptor)
            try:
                fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, length, start)
            except (BlockingIOError, PermissionError):
                raise LockTimeout(path) from None
            except OSError:
                pass  # This file system has no locks, so nobody holds one.
        yield


def _unlock(descriptor: int) -> None:
    """Windows may take its time to free the lock of a file that was merely closed."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)


def _try_lock(descriptor: int) -> bool:
    if sys.platform == "win32":
        import msvcrt

        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except OSError:  # Windows says EACCES, and Wine gives no number.
            return False
    else:
        import fcntl

        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return False
    return True
