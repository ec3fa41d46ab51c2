"""Makes a folder's files equal a commit's. No link is ever followed, so nothing outside the folder changes."""

import hashlib
import os
import stat
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from replicator.exclusions import is_excluded, is_forbidden
from replicator.git.model import BLOB, object_id
from replicator.git.store import Store
from replicator.system import disk
from replicator.system.errors import ReplicatorError
from replicator.system.junctions import is_real_folder

_LINK, _SUBMODULE, _PROGRAM, _PLAIN = "120000", "160000", "100755", "100644"


class Difference(NamedTuple):
    written: list[str]
    removed: list[str]


def compare(folder: Path, files: Mapping[str, str]) -> Difference:
    """What `apply` has to write and remove. `files` gives each path of the commit as "MODE ID"."""
    for path in files:
        if any(_is_unsafe(name) for name in path.split("/")):
            raise ReplicatorError(
                f"the remote holds {path}, which no work tree may have", hint="remove it from the repo", kind="bad-path"
            )
    parents = {str(parent) for path in files for parent in PurePosixPath(path).parents}
    found = list(_walk(folder, "", parents)) if folder.is_dir() else []
    right = {path for path in found if path in files and _matches(folder / path, files[path])}
    return Difference(sorted(files.keys() - right), sorted(set(found) - files.keys()))


def apply(folder: Path, files: Mapping[str, str], difference: Difference, store: Store) -> None:
    # Everything is removed before anything is written, since a link may stand where a folder belongs.
    for path in (*difference.removed, *difference.written):
        discard(folder / path)
    for path in difference.written:
        mode, id = files[path].split()
        target = folder / path
        # On a disk that ignores case, a link `A` that we have just made would lead `a/file` out of the folder.
        if target.parent.resolve() != target.parent:
            raise ReplicatorError(f"the remote holds {path} behind a link", hint="rename one", kind="bad-path")
        disk.make_plain_folders(target.parent)
        if mode == _SUBMODULE:
            disk.make_plain_folders(target)
        elif mode == _LINK:
            disk.make_link(target, os.fsdecode(store.read(id)))
        else:
            disk.write_plain(target, store.stream(id), 0o777 if mode == _PROGRAM else 0o666)


def discard(path: Path) -> None:
    """Remove whatever is there, read-only folders too."""
    if is_real_folder(path):
        disk.set_mode(path, 0o700)
        for name in os.listdir(path):
            discard(path / name)
        disk.remove_empty_folder(path)
    elif os.path.lexists(path):
        disk.remove(path)


def _is_unsafe(name: str) -> bool:
    """Whether a name is `.git` or `..` in any spelling. Other names that a home excludes are ordinary files here."""
    return is_excluded(name) and not is_forbidden(name) and not name.startswith(".replicator")


def _walk(folder: Path, prefix: str, parents: set[str]) -> Iterator[str]:
    """Everything in the folder, going only into real folders that the commit has too."""
    with os.scandir(folder / prefix) as listing:
        entries = list(listing)
    for entry in entries:
        path = prefix + entry.name
        if path in parents and is_real_folder(entry) and os.access(entry, os.R_OK | os.W_OK | os.X_OK):
            yield from _walk(folder, path + "/", parents)
        elif path != ".git":
            yield path


def _matches(path: Path, entry: str) -> bool:
    """Whether what is on the disk has the kind, mode and content of this entry."""
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        return entry == f"{_LINK} {object_id(BLOB, os.fsencode(os.readlink(path)))}"
    if not os.access(path, os.R_OK):
        return False
    if not stat.S_ISREG(status.st_mode):
        # A submodule is checked out as an empty folder.
        return entry.startswith(_SUBMODULE) and path.is_dir() and not os.listdir(path)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % status.st_size))
    if sys.platform == "win32":  # It has no exec bit.
        return entry in (f"{mode} {digest.hexdigest()}" for mode in (_PROGRAM, _PLAIN))
    return entry == f"{_PROGRAM if status.st_mode & 0o100 else _PLAIN} {digest.hexdigest()}"
