"""Moves refs in a local bare repo under git's own lock files, so that git may write beside us.

Our writers take turns through a system lock. Each makes git's lock file as a hard link to a claim file of its own,
so a lock that is the same file as a claim provably belongs to a writer that died.
"""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import quote, unquote

from replicator.git.model import Update, to_bytes
from replicator.git.refs import read_ref
from replicator.system import disk
from replicator.system.errors import RemoteError
from replicator.system.locks import LockTimeout, file_lock

_OURS = "replicator"
# Git holds a ref's lock for milliseconds. One this old was left by a git that was killed.
_ABANDONED = 600
_PATIENCE = 2


@contextmanager
def our_turn(repo: str, wait: float) -> Iterator[None]:
    """Be the only one of our processes that writes to this repo, and clear the locks of those that died."""
    folder = os.path.join(repo, _OURS)
    make_shared_folders(folder)
    with suppress(FileExistsError):
        _create(os.path.join(folder, "turn"), b"")
    with ExitStack() as stack:
        try:
            stack.enter_context(file_lock(os.path.join(folder, "turn"), wait))
        except LockTimeout:
            raise RemoteError(
                f"another run kept {repo} busy for {wait:g} s", hint="try again", kind="remote-locked", transient=True
            ) from None
        for name in os.listdir(folder):
            if name.endswith(".claim"):
                _release(os.path.join(folder, name), os.path.join(repo, unquote(name.removesuffix(".claim")) + ".lock"))
        yield


def move_ref(repo: str, update: Update) -> bool:
    """Within `our_turn`. False if the ref is not at its old value."""
    path = os.path.join(repo, update.ref)
    with _locked(repo, update.ref, f"{update.new or ''}\n".encode()):
        if read_ref(repo, update.ref) != update.old:
            return False
        if update.new:
            disk.rename(path + ".lock", path)
        else:
            _remove_packed(repo, update.ref)
            disk.remove(path)
        with suppress(FileNotFoundError):
            disk.flush_path(os.path.dirname(path))
    return True


def point_head(repo: str, ref: str) -> None:
    """Within `our_turn`."""
    path = os.path.join(repo, "HEAD")
    with _locked(repo, "HEAD", to_bytes(f"ref: {ref}\n")):
        disk.rename(path + ".lock", path)


def clear_abandoned(repo: str, ref: str) -> None:
    lock = os.path.join(repo, ref + ".lock")
    with suppress(FileNotFoundError):
        if time.time() - os.stat(lock).st_mtime > _ABANDONED:
            disk.remove(lock)


def _remove_packed(repo: str, ref: str) -> None:
    path = os.path.join(repo, "packed-refs")
    with _locked(repo, "packed-refs", b""), suppress(FileNotFoundError):
        with open(path, "rb") as file:
            lines = file.readlines()
        kept = [line for line in lines if not line.endswith(b" %s\n" % to_bytes(ref))]
        if kept != lines:
            disk.replace_file(path, b"".join(kept))


@contextmanager
def _locked(repo: str, name: str, content: bytes) -> Iterator[None]:
    claim = os.path.join(repo, _OURS, quote(name, safe="") + ".claim")
    lock = os.path.join(repo, name + ".lock")
    deadline = time.monotonic() + _PATIENCE
    try:
        _create(claim, content)
        while not _take(claim, lock, content):
            if time.monotonic() > deadline:
                raise RemoteError(
                    f"another program holds {lock}",
                    hint=f"if no git runs there, remove that file; it is cleared after {_ABANDONED // 60} minutes",
                    kind="remote-locked",
                    transient=True,
                )
            clear_abandoned(repo, name)
            time.sleep(0.01)
        yield
    finally:
        _release(claim, lock)


def _take(claim: str, lock: str, content: bytes) -> bool:
    try:
        make_shared_folders(os.path.dirname(lock))
        try:
            os.link(claim, lock)
        except (FileExistsError, FileNotFoundError):
            raise
        except OSError:
            _take_without_links(claim, lock, content)
    except (FileExistsError, FileNotFoundError):
        # Someone holds the lock, or git removed its folder just now because that was empty.
        return False
    return True


def _take_without_links(claim: str, lock: str, content: bytes) -> None:
    """FAT and some network shares have no hard links. There the claim notes the lock file's time and size."""
    _create(lock, content)
    disk.append(claim, _identity(lock))


def _release(claim: str, lock: str) -> None:
    with suppress(FileNotFoundError, NotADirectoryError), open(claim, "rb") as file:
        if os.path.samefile(claim, lock) or file.read().endswith(_identity(lock)):
            disk.remove(lock)
    disk.remove(claim)


def _identity(path: str) -> bytes:
    found = os.stat(path)
    return b"lock %d %d\n" % (found.st_mtime_ns, found.st_size)


def _create(path: str, content: bytes) -> None:
    """New files and folders take their folder's rights, so a repo that a group shares stays shared."""
    folder = os.stat(os.path.dirname(path))
    disk.write_new(path, content, folder.st_mode & 0o666, flush=bool(content))
    disk.give_to_owner(path, folder)


def make_shared_folders(folder: str) -> None:
    for created in disk.make_folders(folder):
        disk.set_mode(created, os.stat(os.path.dirname(created)).st_mode & 0o7777)
        disk.flush_path(os.path.dirname(created))
