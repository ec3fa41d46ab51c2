"""Links of both kinds. Python takes a Windows junction for a plain folder, though it leads elsewhere as any link does.

Ask here, and never `os.path.islink`, wherever the answer may be a folder.
"""

import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

_JUNCTION = 0xA0000003
"""Its reparse tag. Other tags, such as OneDrive's, mark files and folders that lead nowhere else."""


def is_link(path: "str | Path | os.DirEntry[str]") -> bool:
    if sys.platform != "win32":
        return path.is_symlink() if isinstance(path, os.DirEntry) else os.path.islink(path)
    try:
        status = path.stat(follow_symlinks=False) if isinstance(path, os.DirEntry) else os.lstat(path)
    except OSError:
        return False
    return stat.S_ISLNK(status.st_mode) or status.st_reparse_tag == _JUNCTION


def is_real_folder(path: "str | Path | os.DirEntry[str]") -> bool:
    """A folder, and not a link to one."""
    return not is_link(path) and (path.is_dir() if isinstance(path, os.DirEntry) else os.path.isdir(path))


def link_target(path: str | Path) -> str:
    """Where a link leads, spelled as `os.path.realpath` would spell it."""
    target = os.readlink(path)
    if sys.platform != "win32":
        return target
    if target.startswith("\\\\?\\UNC\\"):
        return "\\\\" + target[8:]
    return target[4:] if target.startswith("\\\\?\\") and target[5:6] == ":" else target


def walk(top: str | Path) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`, which lists a link among the folders and does not enter it."""
    for parent, folders, files in os.walk(top):
        yield parent, list(folders), files
        folders[:] = [name for name in folders if not is_link(os.path.join(parent, name))]


def create_link(path: str | Path, target: str) -> None:
    """Windows lets few users make a symbolic link, and all make a junction, which serves for a folder."""
    folder = os.path.join(os.path.dirname(path), target)
    try:
        os.symlink(target, path, target_is_directory=os.path.isdir(folder))
    except OSError:
        if sys.platform == "win32" and os.path.isdir(folder):
            import _winapi

            _winapi.CreateJunction(os.path.abspath(folder), os.path.abspath(path))
        else:
            raise
