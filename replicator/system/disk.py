"""Durable writes. Every change that must survive a crash goes through here, so tests can interrupt each one.

In a dry run each of them is dropped, unless it goes to a scratch folder.
"""

import errno
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from replicator.system import dry_run
from replicator.system.group_access import group_access, opened_to_group
from replicator.system.junctions import create_link, is_real_folder
from replicator.system.windows_files import insist, writable

TEMP_PREFIX = ".replicator-tmp-"
_MANY = 64
_BINARY = getattr(os, "O_BINARY", 0)
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY)
"""How a disk says that it has no such call."""
_REFUSED = (*_UNSUPPORTED, errno.EPERM, errno.EACCES)
"""How CIFS, WSL's drives, exFAT and Android answer a change of mode or owner: there the mount decides both."""

StrPath = str | Path


def staged_name(path: StrPath) -> str:
    """Where `replace_file` writes before it renames."""
    folder, name = os.path.split(path)
    return os.path.join(folder, TEMP_PREFIX + name)


def write_new(path: StrPath, data: bytes, mode: int = 0o600, *, flush: bool = True) -> None:
    """Create a file with this mode, if its disk has modes. Without `flush`, pass it to `flush_all` to rely on it."""
    if dry_run.drops(path):
        return
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, mode)
    try:
        if sys.platform != "win32":
            with _passing_over(_REFUSED):
                os.fchmod(descriptor, mode)
        _write_all(descriptor, data)
        if flush:
            _flush(descriptor)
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
        _flush(descriptor)
    finally:
        os.close(descriptor)
    if not existed:
        flush_path(os.path.dirname(path))


def rename(source: StrPath, target: StrPath) -> None:
    if dry_run.drops(source) or dry_run.drops(target):
        return
    insist(lambda: os.replace(source, target), target)


def is_mount(error: OSError) -> bool:
    """Whether a rename failed because its target is mounted by itself, as a config often is in a container."""
    return error.errno in (errno.EBUSY, errno.EXDEV)


def write_in_place(staged: StrPath, target: StrPath) -> None:
    """`rename` for a target that `is_mount`. It is never emptied first, and gets its old bytes back on a failure."""
    if dry_run.drops(staged) or dry_run.drops(target):
        return
    new, old = Path(staged).read_bytes(), Path(target).read_bytes()
    descriptor = os.open(target, os.O_WRONLY | _BINARY)
    try:
        _overwrite(descriptor, new)
    except OSError:
        with suppress(OSError):
            _overwrite(descriptor, old)
        raise
    finally:
        os.close(descriptor)
    set_mode(target, os.stat(staged).st_mode & 0o7777)
    remove(staged)


def remove(path: StrPath) -> None:
    """Remove a file if it is there."""
    if dry_run.drops(path):
        return
    with suppress(FileNotFoundError, NotADirectoryError):
        insist(lambda: os.unlink(path), path)


def remove_tree(path: StrPath) -> None:
    """Remove a file, or a folder with all that it holds, if it is there."""
    if dry_run.drops(path):
        return
    if is_real_folder(path):
        import shutil

        # An empty folder that a killed run of root's left cannot be listed, but can be removed.
        def again(_: object, failed: str, __: object) -> None:
            if os.path.isdir(failed):
                insist(lambda: os.rmdir(failed), failed)
            else:
                remove(failed)

        shutil.rmtree(path, onerror=again)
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
        write_new(temp, data, existing.st_mode & 0o7777 if existing else mode_in(folder, mode), flush=flush)
        give_to_owner(temp, existing or os.stat(folder))
        try:
            rename(temp, target)
        except OSError as error:
            if not is_mount(error):
                raise
            write_in_place(temp, target)
    except OSError:
        remove(temp)
        raise
    if flush:
        flush_path(folder)


def mode_in(folder: StrPath, mode: int) -> int:
    """The mode for something new in this folder: `mode`, and in a home that a group shares, the group's part."""
    return opened_to_group(mode, group_access(folder))


def holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data


def replace_if_different(path: Path, data: bytes, mode: int = 0o600) -> None:
    if not holds(path, data):
        replace_file(path, data, mode)


def make_folders(folder: StrPath) -> list[str]:
    """Create a folder and its missing parents, as private as their home. Returns those created, outermost first."""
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
    if access := group_access(parent):
        set_mode(folder, os.stat(folder).st_mode & 0o7777 | access)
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
        create_link(path, target)


def make_hard_link(path: StrPath, existing: StrPath) -> None:
    """Give a file a second name. Unlike `rename`, it fails if that name is taken."""
    if not dry_run.drops(path):
        os.link(existing, path)


def remove_empty_folder(folder: StrPath) -> None:
    if not dry_run.drops(folder):
        os.rmdir(folder)


def set_mode(path: StrPath, mode: int) -> None:
    """Where the disk has no modes, the mount's stay."""
    if not dry_run.drops(path):
        with _passing_over(_REFUSED):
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
    """When root or a member of its group writes into a user's home, leave Hermes able to read the file."""
    if sys.platform == "win32":
        return
    is_for_a_user = like.st_uid != 0 and os.geteuid() == 0
    is_for_a_group = like.st_gid != os.getegid() and bool(like.st_mode & 0o040)
    if (is_for_a_user or is_for_a_group) and not dry_run.drops(path):
        with _passing_over(_REFUSED):
            os.chown(path, like.st_uid if is_for_a_user else -1, like.st_gid)


def flush_path(path: StrPath, *, through_cache: bool = True) -> None:
    """Wait until a file's bytes, or a folder's names, are on the disk. Some disks cannot do that for a folder."""
    if dry_run.drops(path):
        return
    windows, is_folder = sys.platform == "win32", os.path.isdir(path)
    if windows and is_folder:
        return
    with _passing_over((*_REFUSED, errno.EBADF, errno.EISDIR) if is_folder else ()), writable(path):
        descriptor = os.open(path, os.O_RDWR if windows else os.O_RDONLY)
        try:
            _flush(descriptor, through_cache=through_cache)
        finally:
            os.close(descriptor)


def flush_all(paths: Collection[str]) -> None:
    """`flush_path` for each that is still there. On Linux many share one far cheaper flush of their file system."""
    if len(paths) >= _MANY and sys.platform == "linux":
        folders = _one_on_each_disk({os.path.dirname(path) for path in paths})
        if all(map(_flush_file_system, folders)):
            return
    for path in paths:
        with suppress(FileNotFoundError, NotADirectoryError):
            flush_path(path, through_cache=False)
    if sys.platform == "darwin":
        # To empty a drive's cache is slow, and once serves for all that has reached it.
        for path in _one_on_each_disk(paths):
            with suppress(FileNotFoundError, NotADirectoryError):
                flush_path(path)


def flush_tree(top: str) -> None:
    """`flush_all` for a folder and all that it holds, which lies on one file system."""
    paths = []
    for folder, _, names in os.walk(top):
        paths += [folder, *(os.path.join(folder, name) for name in names)]
        if len(paths) >= _MANY and sys.platform == "linux" and _flush_file_system(top):
            return
    flush_all(paths)


def _one_on_each_disk(paths: Iterable[str]) -> Iterable[str]:
    by_device = {}
    for path in paths:
        with suppress(FileNotFoundError, NotADirectoryError):
            by_device[os.stat(path).st_dev] = path
    return by_device.values()


def _flush_file_system(folder: str) -> bool:
    """False where the system has no such call, or forbids it."""
    import ctypes

    syncfs = getattr(ctypes.CDLL(None, use_errno=True), "syncfs", None)
    if syncfs is None:
        return False
    with _passing_over((*_REFUSED, errno.ENOENT)):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            if syncfs(descriptor):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), folder)
        finally:
            os.close(descriptor)
        return True
    return False


def _flush(descriptor: int, *, through_cache: bool = True) -> None:
    """On macOS `fsync` stops at the drive's cache, which may store writes in any order."""
    if sys.platform == "darwin" and through_cache:
        import fcntl

        with _passing_over(_REFUSED):  # A network share has only `fsync`.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    with _passing_over(_UNSUPPORTED):
        os.fsync(descriptor)


@contextmanager
def _passing_over(numbers: Collection[int]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in numbers:
            raise


def _overwrite(descriptor: int, data: bytes) -> None:
    os.lseek(descriptor, 0, os.SEEK_SET)
    _write_all(descriptor, data)
    os.ftruncate(descriptor, len(data))
    _flush(descriptor)


def _write_all(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]
