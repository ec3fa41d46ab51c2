"""Durable writes. Every change that must survive a crash goes through here, so tests can interrupt each one."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

TEMP_PREFIX = ".replicator-tmp-"
_MANY = 64
_BINARY = getattr(os, "O_BINARY", 0)

StrPath = str | Path


def write_new(path: StrPath, data: bytes, mode: int = 0o600, *, flush: bool = True) -> None:
    """Create a file with exactly this mode. Without `flush`, pass it to `flush_all` before relying on it."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, mode)
    try:
        if sys.platform != "win32":
            os.fchmod(descriptor, mode)
        _write_all(descriptor, data)
        if flush:
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def append(path: StrPath, data: bytes) -> None:
    """Add to a private file, creating it if needed, and wait for the disk."""
    existed = os.path.exists(path)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | _BINARY, 0o600)
    try:
        if not existed:
            give_to_owner(path, os.stat(os.path.dirname(path)))
        _write_all(descriptor, data)
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
    if not existed:
        flush_path(os.path.dirname(path))


def rename(source: StrPath, target: StrPath) -> None:
    os.replace(source, target)


def remove(path: StrPath) -> None:
    """Remove a file if it is there."""
    with suppress(FileNotFoundError, NotADirectoryError):
        os.unlink(path)


def remove_tree(path: StrPath) -> None:
    """Remove a file, or a folder with all that it holds, if it is there."""
    if os.path.isdir(path) and not os.path.islink(path):
        import shutil

        # An empty folder that a killed run of root's left cannot be listed, but can be removed.
        shutil.rmtree(path, onerror=lambda _, failed, __: os.rmdir(failed) if os.path.isdir(failed) else remove(failed))
    else:
        remove(path)


def replace_file(path: StrPath, data: bytes, mode: int = 0o600, *, flush: bool = True) -> None:
    """Replace a file atomically. A link stays a link, and an existing file keeps its mode and owner.

    The caller must be the only one of our processes writing `path`: the temporary name is fixed, so that
    what a killed run left is cleared by the next.
    """
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    temp = os.path.join(folder, TEMP_PREFIX + name)
    make_folders(folder)
    remove(temp)
    try:
        existing = os.stat(target) if os.path.exists(target) else None
        write_new(temp, data, existing.st_mode & 0o7777 if existing else mode, flush=flush)
        give_to_owner(temp, existing or os.stat(folder))
        rename(temp, target)
    except OSError:
        remove(temp)
        raise
    if flush:
        flush_path(folder)


def make_folders(folder: StrPath) -> list[str]:
    """Create a private folder and its missing parents. Returns those created, outermost first."""
    if os.path.isdir(folder):
        return []
    parent = os.path.dirname(os.path.abspath(folder))
    created = make_folders(parent)
    try:
        os.mkdir(folder, 0o700)
    except FileExistsError:
        if not os.path.isdir(folder):
            raise
        return created
    give_to_owner(folder, os.stat(parent))
    return [*created, os.fspath(folder)]


def give_to_owner(path: StrPath, like: os.stat_result) -> None:
    """When root writes into a user's home, leave the file to that user, or Hermes could not read it."""
    if sys.platform != "win32" and like.st_uid != 0 and os.geteuid() == 0:
        with suppress(PermissionError):
            os.chown(path, like.st_uid, like.st_gid)


def flush_path(path: StrPath) -> None:
    """Wait until a file's bytes, or a folder's names, are on the disk."""
    windows = sys.platform == "win32"
    if windows and os.path.isdir(path):
        return
    descriptor = os.open(path, os.O_RDWR if windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def flush_all(paths: Collection[str]) -> None:
    """`flush_path` for each that is still there. On Linux many share one far cheaper flush of their file system."""
    if len(paths) < _MANY or sys.platform != "linux":
        for path in paths:
            with suppress(FileNotFoundError, NotADirectoryError):
                flush_path(path)
        return
    flushed = set()
    for folder in {os.path.dirname(path) for path in paths}:
        with suppress(FileNotFoundError, NotADirectoryError):
            if (device := os.stat(folder).st_dev) not in flushed:
                _flush_file_system(folder)
                flushed.add(device)


def flush_tree(top: str) -> None:
    """`flush_all` for a folder and all that it holds, which lies on one file system."""
    paths = []
    for folder, _, names in os.walk(top):
        paths += [folder, *(os.path.join(folder, name) for name in names)]
        if len(paths) >= _MANY and sys.platform == "linux":
            return _flush_file_system(top)
    return flush_all(paths)


def _flush_file_system(folder: str) -> None:
    import ctypes

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), folder)
    finally:
        os.close(descriptor)


def _write_all(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]
