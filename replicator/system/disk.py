"""Durable writes. Every change that must survive a crash goes through here, so tests can interrupt each one.

In a dry run each of them is dropped, unless it goes to a scratch folder.
"""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from replicator.system import dry_run

TEMP_PREFIX = ".replicator-tmp-"
_MANY = 64
_BINARY = getattr(os, "O_BINARY", 0)

StrPath = str | Path


def staged_name(path: StrPath) -> str:
    """Where `replace_file` writes before it renames."""
    folder, name = os.path.split(path)
    return os.path.join(folder, TEMP_PREFIX + name)


def write_new(path: StrPath, data: bytes, mode: int = 0o600, *, flush: bool = True) -> None:
    """Create a file with exactly this mode. Without `flush`, pass it to `flush_all` before relying on it."""
    if dry_run.drops(path):
        return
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
    if dry_run.drops(path):
        return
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
    if dry_run.drops(source) or dry_run.drops(target):
        return
    os.replace(source, target)


def remove(path: StrPath) -> None:
    """Remove a file if it is there."""
    if dry_run.drops(path):
        return
    with suppress(FileNotFoundError, NotADirectoryError):
        os.unlink(path)


def remove_tree(path: StrPath) -> None:
    """Remove a file, or a folder with all that it holds, if it is there."""
    if dry_run.drops(path):
        return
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
    if dry_run.drops(path):
        return
    target = os.path.realpath(path)
    folder, temp = os.path.dirname(target), staged_name(target)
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


def holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data


def replace_if_different(path: Path, data: bytes, mode: int = 0o600) -> None:
    if not holds(path, data):
        replace_file(path, data, mode)


def make_folders(folder: StrPath) -> list[str]:
    """Create a private folder and its missing parents. Returns those created, outermost first."""
    if os.path.isdir(folder) or dry_run.drops(folder):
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


def make_plain_folders(folder: StrPath) -> None:
    """Create a folder and its missing parents for a person's own use, with the mode that their umask gives."""
    if not dry_run.drops(folder):
        os.makedirs(folder, exist_ok=True)


def write_plain(path: StrPath, pieces: Iterable[bytes], mode: int = 0o666) -> None:
    """Create a file for a person's own use. Their umask applies to `mode`, and nothing waits for the disk."""
    if dry_run.drops(path):
        return
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.writelines(pieces)


def make_link(path: StrPath, target: str) -> None:
    if not dry_run.drops(path):
        os.symlink(target, path)


def make_hard_link(path: StrPath, existing: StrPath) -> None:
    """Give a file a second name. Unlike `rename`, it fails if that name is taken."""
    if not dry_run.drops(path):
        os.link(existing, path)


def remove_empty_folder(folder: StrPath) -> None:
    if not dry_run.drops(folder):
        os.rmdir(folder)


def set_mode(path: StrPath, mode: int) -> None:
    if not dry_run.drops(path):
        os.chmod(path, mode)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder, in which even a dry run may write."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="hermes-replicator-") as folder:
        dry_run.allow(folder)
        yield Path(folder)


def lasting_scratch_folder() -> Path:
    """A `scratch_folder` that stays until the caller removes it, for work that a person must not lose."""
    from tempfile import mkdtemp

    folder = mkdtemp(prefix="hermes-replicator-")
    dry_run.allow(folder)
    return Path(folder)


def null_device() -> int:
    """A new descriptor that reads nothing and throws away what is written."""
    return os.open(os.devnull, os.O_RDWR)


def give_to_owner(path: StrPath, like: os.stat_result) -> None:
    """When root writes into a user's home, leave the file to that user, or Hermes could not read it."""
    if sys.platform != "win32" and like.st_uid != 0 and os.geteuid() == 0 and not dry_run.drops(path):
        with suppress(PermissionError):
            os.chown(path, like.st_uid, like.st_gid)


def flush_path(path: StrPath) -> None:
    """Wait until a file's bytes, or a folder's names, are on the disk."""
    if dry_run.drops(path):
        return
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
