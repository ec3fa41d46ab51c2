"""Opens whatever a person names as a source, and gives the home in it as a `Backup`. The source is only read."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from replicator.catalog import Catalog
from replicator.git.address import Address, parse_address
from replicator.git.store import Store
from replicator.home import Home
from replicator.repo.view import View
from replicator.settings.key import KEY_VARIABLE, key_in_variable
from replicator.settings.schema import OLD_DEFAULT_BRANCH, Settings
from replicator.sources.archives import list_archive
from replicator.sources.backup import Backup, Streams
from replicator.sources.layout import find_layout, strays_at_top
from replicator.sources.listing import Listing, Spool, list_folder
from replicator.system import disk
from replicator.system.errors import UNCHANGED, ReplicatorError


class Source(NamedTuple):
    """What a person named. A branch or a folder that they left out is `None`, and is looked for."""

    text: str
    branch: str | None = None
    subdir: str | None = None


def open_source(
    source: Source, home: Home, settings: Settings, catalog: Catalog, allowed: frozenset[str], stack: ExitStack
) -> Backup:
    """The backup can be read until `stack` closes."""
    address = _address(source.text)
    path, listing = address.path, Listing(address.text, settings.limits)
    files: dict[str, str] = listing.files
    blobs: Streams = listing
    on_disk = None
    if path is None or _is_bare_repo(path):
        files, blobs = _fetch(address, source, home, settings, stack)
    elif source.branch:
        raise _unusable(f"{path} is not a bare repo, so it has no branches", "make one with git clone --bare")
    elif path.is_dir():
        on_disk = path
        list_folder(listing, path)
    elif path.is_file():
        list_archive(listing, path, stack.enter_context(Spool()), stack)
    else:
        raise _unusable(f"there is no file or folder at {path}", "give a repo, a folder or a backup archive")

    folder = _folder(source, View(None, files, blobs, settings.limits.file_size), address)
    backup = Backup(_within(folder, files, address), blobs, settings.limits, allowed)
    backup.problems |= listing.refused
    if folder and source.subdir is None:
        backup.messages.append(f"Found the home in {folder}/ of the source.")
    backup.regroup(strays_at_top(backup.view()), catalog)
    backup.fold_logs(catalog)
    backup.convert_skill_flags()
    if on_disk is None:
        backup.convert_facts()
        backup.make_portable("")
    else:
        # The folder may be a home that is in use, so its files lie on this disk and may name their own place.
        backup.convert_facts(listing.location)
        backup.make_portable(str(on_disk / folder))
    return backup


def _address(text: str) -> Address:
    # A file's name may hold a colon, which would make it read as HOST:PATH. An absolute path never does.
    if text and os.path.exists(Path(text)):
        return parse_address(str(Path(text).absolute()))
    return parse_address(text)


def _is_bare_repo(path: Path) -> bool:
    return (path / "HEAD").is_file() and (path / "objects").is_dir()


def _within(folder: str, files: dict[str, str], address: Address) -> dict[str, str]:
    """The files in a folder, by their paths from there."""
    prefix = _prefix(folder)
    inside = {name.removeprefix(prefix): entry for name, entry in files.items() if name.startswith(prefix)}
    if not inside:
        raise _unusable(f"{address.text} has nothing in {prefix}", "check --subdir")
    return inside


def _fetch(
    address: Address, source: Source, home: Home, settings: Settings, stack: ExitStack
) -> tuple[dict[str, str], Store]:
    """The files of a repo's tip, by their paths from the repo's top, and the store that holds their contents."""
    if address.text != settings.remote:
        # The token is for this home's own remote, and must not be shown to another server.
        settings = settings._replace(branch=Settings().branch, network=settings.network._replace(token_variable=""))
    cache = stack.enter_context(disk.scratch_folder())
    branches = [source.branch] if source.branch else [settings.branch, OLD_DEFAULT_BRANCH]
    if not source.branch and address.text != settings.remote:
        with Store(home, settings._replace(remote=address.text, encryption=""), cache / "cache") as store:
            branches.insert(0, store.branches().default or settings.branch)
    branches = list(dict.fromkeys(branches))
    for branch in branches:
        wanted = settings._replace(remote=address.text, branch=branch, subdir=_named_folder(source), encryption="")
        store = stack.enter_context(Store(home, wanted, cache / "cache"))
        tip = store.fetch(None)
        if tip and (folder := store.encrypted_folder(tip)) is not None:
            wanted = _with_a_key(home, wanted._replace(subdir=folder), settings.encryption)
            store = stack.enter_context(Store(home, wanted, cache / "decrypted"))
            tip = store.fetch(None)
        if tip:
            return {_prefix(wanted.subdir) + path: entry for path, entry in store.files(tip).items()}, store
    raise _unusable(f"{address.text} has no branch {' or '.join(branches)}", "name one with --branch")


def _with_a_key(home: Home, settings: Settings, own: str) -> Settings:
    """The key in the variable, else this home's `own`."""
    if key := key_in_variable(home):
        return settings._replace(encryption=key.id, offered_key=key)
    if not own:
        hint = f"set {KEY_VARIABLE} to its key's file"
        raise ReplicatorError(f"{settings.remote} is encrypted", hint=hint, state=UNCHANGED, kind="no-key")
    return settings._replace(encryption=own)


def _folder(source: Source, view: View, address: Address) -> str:
    """The folder of the source that holds the home. Empty for the top."""
    if source.subdir is not None:
        return _named_folder(source)
    if layout := find_layout(view):
        return layout.folder
    raise _unusable(
        f"{address.text} holds no Hermes home: no SOUL.md, config.yaml, memories, jobs or skills were found",
        "name the home's folder with --subdir, which may be .",
    )


def _named_folder(source: Source) -> str:
    return "/".join(name for name in (source.subdir or "").split("/") if name not in ("", "."))


def _prefix(folder: str) -> str:
    return f"{folder}/" if folder else ""


def _unusable(problem: str, hint: str) -> ReplicatorError:
    return ReplicatorError(problem, hint=hint, state=UNCHANGED, kind="source")
