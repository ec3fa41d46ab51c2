"""A clone whose files, index and branch equal the remote's tip. Only a folder made here is ever cleaned.

Its git folder is written anew each time, around a private cache, so nothing left in it can block a run.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from replicator.catalog import Catalog
from replicator.git.address import parse_address
from replicator.git.store import MissingObject, Store
from replicator.home import Home
from replicator.settings.schema import Settings
from replicator.system import disk
from replicator.system.errors import UNCHANGED, BusyError, ReplicatorError, newer_format
from replicator.system.locks import LockTimeout, file_lock
from replicator.worktree import mirror
from replicator.worktree.mirror import Difference

FORMAT = 1

_OURS = "hermes-replicator-checkout"
_SIGN = "checkout.json"


class CheckedOut(NamedTuple):
    commit: str
    files: int
    difference: Difference


def checkout(home: Home, settings: Settings, folder: Path, *, dry_run: bool) -> CheckedOut:
    whole = settings._replace(subdir="")
    _check_folder(home, settings, folder)
    if dry_run:
        with (
            TemporaryDirectory(prefix="hermes-replicator-") as scratch,
            Store(home, whole, Path(scratch, "c")) as store,
        ):
            tip = _tip(store, settings)
            files = store.files(tip)
            return CheckedOut(tip, len(files), mirror.compare(folder, files))
    with _claimed(folder) as private, Store(home, whole, private / "cache") as store:
        try:
            return _update(store, settings, folder)
        except MissingObject:
            store.reset()
            return _update(store, settings, folder)


def _update(store: Store, settings: Settings, folder: Path) -> CheckedOut:
    if store.check():
        store.reset()
    tip = _tip(store, settings)
    store.commits(tip, None)  # Fetches the rest of the history.
    store.upkeep()
    files = store.files(tip)
    difference = mirror.compare(folder, files)
    mirror.apply(folder, files, difference, store)
    _write_git_folder(folder, settings, tip, files)
    return CheckedOut(tip, len(files), difference)


def _tip(store: Store, settings: Settings) -> str:
    tip = store.fetch(None)
    if tip is None:
        raise ReplicatorError(
            f"the remote has no branch {settings.branch} yet", hint="run hermes-replicator sync first", kind="empty"
        )
    return tip


def _check_folder(home: Home, settings: Settings, folder: Path) -> None:
    root, remote = home.root.resolve(), parse_address(settings.remote).path
    for what, path in (("the home", root), ("the remote", remote)):
        if path and path.resolve().is_relative_to(folder):
            raise _refused(f"{folder} holds {what}")
    if folder.is_relative_to(root) and Catalog(settings).place(f"{folder.relative_to(root).as_posix()}/"):
        raise _refused(f"{folder} is in a part of the home that syncs")
    if os.path.lexists(folder) and not folder.is_dir():
        raise _refused(f"{folder} is not a folder")
    if (folder / "state.db").exists() or (folder / ".replicator" / "identity.json").exists():
        raise _refused(f"{folder} is in use as a Hermes home")
    if folder.exists() and not _is_ours(folder) and not _is_blank(folder):
        raise _refused(f"{folder} is not empty, and checkout did not create it")


def _is_ours(folder: Path) -> bool:
    private = folder / ".git" / _OURS
    if not private.is_dir() or private.resolve() != private:
        return False
    try:
        version = json.loads((private / _SIGN).read_bytes())["format"]
    except (OSError, ValueError, LookupError, TypeError):
        return True  # The folder's name is the proof; a killed run may not have got further.
    if isinstance(version, int) and version > FORMAT:
        raise newer_format(str(private / _SIGN), version, FORMAT)
    return True


def _is_blank(folder: Path) -> bool:
    git, names = folder / ".git", os.listdir(folder)
    return not names or (names == [".git"] and git.is_dir() and not git.is_symlink() and not os.listdir(git))


@contextmanager
def _claimed(folder: Path) -> Iterator[Path]:
    private = folder / ".git" / _OURS
    disk.make_folders(private)
    try:
        with file_lock(private / "lock", 0):
            disk.replace_file(private / _SIGN, json.dumps({"format": FORMAT}).encode())
            yield private
    except LockTimeout:
        raise BusyError(str(folder)) from None


def _write_git_folder(folder: Path, settings: Settings, tip: str, files: dict[str, str]) -> None:
    from dulwich.config import ConfigFile
    from dulwich.index import Index, index_entry_from_stat

    git, branch = folder / ".git", settings.branch
    for name in set(os.listdir(git)) - {_OURS}:
        mirror.discard(git / name)
    texts = {
        "objects/info/alternates": f"../{_OURS}/cache/objects",
        f"refs/heads/{branch}": tip,
        f"refs/remotes/origin/{branch}": tip,
        # Files are written as they are stored, so git must not expect converted ones.
        "info/attributes": "* -text -eol -filter -ident -working-tree-encoding",
        "HEAD": f"ref: refs/heads/{branch}",
    }
    for name, text in texts.items():
        disk.replace_file(git / name, f"{text}\n".encode(), 0o644, flush=False)
    config = ConfigFile()
    for section, values in {
        ("core",): {"repositoryformatversion": "0", "bare": "false", "filemode": str(os.name == "posix").lower()},
        ("remote", "origin"): {
            "url": parse_address(settings.remote).text,
            "fetch": "+refs/heads/*:refs/remotes/origin/*",
        },
        ("branch", branch): {"remote": "origin", "merge": f"refs/heads/{branch}"},
    }.items():
        for name, value in values.items():
            config.set(section, name, value)
    config.write_to_path(git / "config")
    index = Index(git / "index", read=False)
    for path, entry in files.items():
        mode, id = entry.split()
        index[os.fsencode(path)] = index_entry_from_stat(os.lstat(folder / path), id.encode(), int(mode, 8))
    index.write()


def _refused(reason: str) -> ReplicatorError:
    return ReplicatorError(reason, hint="name a new or empty folder", state=UNCHANGED, kind="not-ours")
