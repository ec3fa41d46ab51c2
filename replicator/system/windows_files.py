"""What Windows refuses and other systems allow: to move a file that is open or read-only, and a long path."""

import errno
import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

TOO_LONG = "its path is too long for Windows; turn on LongPathsEnabled, or shorten it"

_SECONDS_TO_WAIT = 2
"""A virus scanner or the search index opens each new file for a moment."""
_SHARING_VIOLATION = 32
_LONGEST_PATH, _LONGEST_NEW_FOLDER = 259, 247


class OpenElsewhere(PermissionError):
    def __init__(self, path: str | Path) -> None:
        super().__init__(errno.EACCES, "another program has it open", os.fspath(path))


def insist(act: Callable[[], None], target: str | Path) -> None:
    """Replace or remove `target` through `act`, though it is read-only or someone has it open for a moment.

    Whoever has it open may be writing it. So once it has changed, it is left as it is.
    """
    if sys.platform != "win32":
        act()
        return
    before, deadline, pause = _written(target), time.monotonic() + _SECONDS_TO_WAIT, 0.005
    while True:
        try:
            with writable(target):
                act()
            return
        except PermissionError:
            if time.monotonic() > deadline:
                if is_open_elsewhere(target):
                    raise OpenElsewhere(target) from None
                raise
        time.sleep(pause := min(2 * pause, 0.2))
        if _written(target) != before:
            raise OpenElsewhere(target)


@contextmanager
def writable(path: str | Path) -> Iterator[None]:
    """Lift the read-only mark for a while. Whatever then has that name gets it back."""
    is_marked = False
    if sys.platform == "win32":
        with suppress(OSError):
            status = os.lstat(path)
            if not (status.st_mode & stat.S_IWRITE or stat.S_ISLNK(status.st_mode)):
                os.chmod(path, stat.S_IWRITE)
                is_marked = True
    try:
        yield
    finally:
        if is_marked:
            with suppress(OSError):
                os.chmod(path, stat.S_IREAD)


def is_open_elsewhere(path: str | Path) -> bool:
    """Whether a program has the file open in a way that keeps it from being replaced. False on other systems."""
    if sys.platform == "win32":
        import _winapi

        to_delete, share_all = 0x10000, 7
        try:
            handle = _winapi.CreateFile(os.fspath(path), to_delete, share_all, 0, _winapi.OPEN_EXISTING, 0, 0)
        except OSError as error:
            return error.winerror == _SHARING_VIOLATION
        _winapi.CloseHandle(handle)
    return False


def is_too_long(path: str, limit: int = _LONGEST_PATH) -> bool:
    """Windows says of such a path that nothing is there, which must never pass for a deletion."""
    if sys.platform == "win32" and len(os.path.abspath(path).encode("utf-16-le", "surrogatepass")) > 2 * limit:
        import ctypes

        are_enabled = getattr(ctypes.windll.ntdll, "RtlAreLongPathsEnabled", None)
        return not (are_enabled and are_enabled() & 0xFF)
    return False


def reason_for(error: OSError) -> str:
    """The system's words, unless the true cause is the length of a path."""
    paths = [name for name in (error.filename, error.filename2) if isinstance(name, str | Path)]
    if error.errno == errno.ENOENT and any(is_too_long(os.fspath(path), _LONGEST_NEW_FOLDER) for path in paths):
        return TOO_LONG
    return error.strerror or str(error)


def _written(path: str | Path) -> tuple[int, int, int] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
