"""A clone whose files, index and branch equal the remote's tip. Only a folder made here is ever cleaned.

Each run keeps only our cache in the clone's .git folder and writes the rest anew. So a lock file, an unfinished merge
or a broken config that someone left there cannot block it.
"""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from replicator.catalog import Catalog
from replicator.git.address import parse_address
from replicator.git.store import MissingObject, Store
from replicator.home import Home
from replicator.settings.schema import Settings
from replicator.system import disk, dry_run
from replicator.system.errors import UNCHANGED, BusyError, ReplicatorError
from replicator.system.hints import command
from replicator.system.junctions import is_real_folder
from replicator.system.locks import LockTimeout, file_lock
from replicator.system.stored import Format
from replicator.worktree import mirror
from replicator.worktree.mirror import Difference

_FORMAT = Format()
_OURS = "hermes-replicator-checkout"
"""Our folder within .git. It holds the cache, and marks the clone as one that we may clean."""
_SIGN = "checkout.json"


class CheckedOut(NamedTuple):
    commit: str
    files: int
    difference: Difference


def checkout(home: Home, settings: Settings, folder: Path) -> CheckedOut:
    _check_folder(home, settings, folder)
    if dry_run.is_on():
        # A store writes its cache even in a dry run, and the usual one lies in the folder.
        with disk.scratch_folder() as scratch, Store(home, settings, scratch / "cache", whole=True) as store:
            tip = _tip(store, settings)
            files = store.files(tip)
            return CheckedOut(tip, len(files), mirror.compare(folder, files))
    with _claimed(folder) as private, Store(home, settings, private / "cache", whole=True) as store:
        try:
            return _update(store, settings, folder)
        except MissingObject:
            # The cache is damaged, so everything is fetched again.
            store.reset()
            return _update(store, settings, folder)


def has_origin(settings: Settings) -> bool:
    """Not where a `git push` would show an encrypted repo's host all of it, or send from a home that only receives."""
    return not (settings.encryption or settings.receive_only)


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
    if store.remote_ends_at:
        disk.replace_file(folder / ".git/shallow", "".join(f"{id}\n" for id in sorted(store.remote_ends_at)).encode())
    return CheckedOut(tip, len(files), difference)


def _tip(store: Store, settings: Settings) -> str:
    tip = store.fetch(None)
    if tip is None:
        raise ReplicatorError(
            f"the remote has no branch {settings.branch} yet", hint=f"run {command('sync')} first", kind="empty"
        )
    return tip


def _check_folder(home: Home, settings: Settings, folder: Path) -> None:
    """Raise unless everything in the folder may be deleted."""
    root, remote = home.root.resolve(), parse_address(settings.remote).path
    if root.is_relative_to(folder):
        raise _refused(f"{folder} holds the home")
    if remote and remote.resolve().is_relative_to(folder):
        raise _refused(f"{folder} holds the remote")
    if folder.is_relative_to(root) and Catalog(settings).place(f"{folder.relative_to(root).as_posix()}/"):
        raise _refused(f"{folder} is in a part of the home that syncs")
    if not os.path.lexists(folder):
        return
    if not folder.is_dir():
        raise _refused(f"{folder} is not a folder")
    # Someone may have pointed Hermes at an earlier checkout.
    if (folder / "state.db").exists() or (folder / ".replicator" / "identity.json").exists():
        raise _refused(f"{folder} is in use as a Hermes home")
    if not _is_ours(folder) and not _is_blank(folder):
        raise _refused(f"{folder} is not empty, and checkout did not create it")


def _is_ours(folder: Path) -> bool:
    private = folder / ".git" / _OURS
    if not private.is_dir() or private.resolve() != private:
        return False
    # The file is read only to refuse a newer format. It may be missing, if a run was killed before writing it.
    _FORMAT.load_if_readable(private / _SIGN)
    return True


def _is_blank(folder: Path) -> bool:
    git, names = folder / ".git", os.listdir(folder)
    if names == [".git"]:
        # A first run that was killed at once leaves an empty .git.
        return is_real_folder(git) and not os.listdir(git)
    return not names


@contextmanager
def _claimed(folder: Path) -> Iterator[Path]:
    private = folder / ".git" / _OURS
    disk.make_folders(private)
    try:
        with file_lock(private / "lock", 0):
            _FORMAT.save(private / _SIGN, {})
            yield private
    except LockTimeout:
        raise BusyError(str(folder)) from None


def _write_git_folder(folder: Path, settings: Settings, tip: str, files: dict[str, str]) -> None:
    git, branch = folder / ".git", settings.branch
    for name in set(os.listdir(git)) - {_OURS}:
        mirror.discard(git / name)
    lines = {
        "objects/info/alternates": f"../{_OURS}/cache/objects",
        f"refs/heads/{branch}": tip,
        # Files are written as they are stored, so git must not expect converted ones.
        "info/attributes": "* -text -eol -filter -ident -working-tree-encoding",
        "HEAD": f"ref: refs/heads/{branch}",
    }
    if has_origin(settings):
        lines[f"refs/remotes/origin/{branch}"] = tip
    contents = {name: f"{line}\n".encode() for name, line in lines.items()}
    contents |= {"config": _git_config(settings), "index": _git_index(folder, files)}
    for name, data in contents.items():
        disk.replace_file(git / name, data, 0o644, flush=False)


def _git_config(settings: Settings) -> bytes:
    from dulwich.config import ConfigFile  # Slow to load.

    sections: dict[tuple[str, ...], dict[str, str]] = {
        ("core",): {"repositoryformatversion": "0", "bare": "false", "filemode": str(os.name == "posix").lower()},
    }
    if has_origin(settings):
        url = parse_address(settings.remote).text
        sections["remote", "origin"] = {"url": url, "fetch": "+refs/heads/*:refs/remotes/origin/*"}
        sections["branch", settings.branch] = {"remote": "origin", "merge": f"refs/heads/{settings.branch}"}
    config, buffer = ConfigFile(), io.BytesIO()
    for section, values in sections.items():
        for name, value in values.items():
            config.set(section, name, value)
    config.write_to_file(buffer)
    return buffer.getvalue()


def _git_index(folder: Path, files: dict[str, str]) -> bytes:
    from dulwich.index import Index, index_entry_from_stat  # Slow to load.

    with disk.scratch_folder() as scratch:
        index = Index(scratch / "index", read=False)
        for path, entry in files.items():
            mode, id = entry.split()
            index[os.fsencode(path)] = index_entry_from_stat(os.lstat(folder / path), id.encode(), int(mode, 8))
        index.write()
        return (scratch / "index").read_bytes()


def _refused(reason: str) -> ReplicatorError:
    return ReplicatorError(reason, hint="name a new or empty folder", state=UNCHANGED, kind="not-ours")
