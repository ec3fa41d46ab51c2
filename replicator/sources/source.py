"""Opens whatever a person names as a source, and gives the home in it as a `Backup`. The source is only read."""

from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from replicator.catalog import Catalog
from replicator.git.address import Address, parse_address
from replicator.git.store import Store
from replicator.home import Home
from replicator.operations.join import OLD_DEFAULT_BRANCH
from replicator.repo.view import View
from replicator.settings.schema import Settings
from replicator.sources.archives import list_archive
from replicator.sources.backup import Backup, Streams
from replicator.sources.layout import find_layout, strays_at_top
from replicator.sources.listing import Listing, Spool, list_folder
from replicator.system import disk
from replicator.system.errors import UNCHANGED, ReplicatorError


class Source(NamedTuple):
    """What a person named. `None` is found out."""

    text: str
    branch: str | None = None
    subdir: str | None = None


def open_source(source: Source, home: Home, settings: Settings, catalog: Catalog, stack: ExitStack) -> Backup:
    """The backup can be read until `stack` closes."""
    # A file's name may hold a colon, which in an address follows a host.
    address = parse_address(str(Path(source.text).absolute()) if _exists(source.text) else source.text)
    path, listing = address.path, Listing(address.text, settings.limits)
    files: dict[str, str] = listing.files
    blobs: Streams = listing
    if path is None or ((path / "HEAD").is_file() and (path / "objects").is_dir()):
        files, blobs = _fetch(address, source, home, settings, stack)
    elif source.branch:
        raise _unusable(f"{path} is not a bare repo, so it has no branches", "make one with git clone --bare")
    elif path.is_dir():
        list_folder(listing, path)
    elif path.is_file():
        list_archive(listing, path, stack.enter_context(Spool()), stack)
    else:
        raise _unusable(f"there is no file or folder at {path}", "give a repo, a folder or a backup archive")

    folder = _folder(source, View(None, files, blobs, settings.limits.file_size), address)
    prefix = f"{folder}/" if folder else ""
    inside = {name[len(prefix) :]: entry for name, entry in files.items() if name.startswith(prefix)}
    if not inside:
        raise _unusable(f"{address.text} has nothing in {prefix}", "check --subdir")
    backup = Backup(inside, blobs, settings.limits)
    backup.problems |= listing.refused
    backup.messages += [f"Found the home in {prefix} of the source."] * bool(folder and source.subdir is None)
    backup.regroup(strays_at_top(backup.view()), catalog)
    backup.convert_facts(listing.location if blobs is listing else lambda blob: None)
    backup.make_portable(str(path / folder) if path and blobs is listing and path.is_dir() else "")
    return backup


def _fetch(
    address: Address, source: Source, home: Home, settings: Settings, stack: ExitStack
) -> tuple[dict[str, str], Store]:
    if address.text != settings.remote:
        # The token is for this home's own remote, and must not be shown to another server.
        settings = settings._replace(branch=Settings().branch, network=settings.network._replace(token_variable=""))
    cache = Path(stack.enter_context(disk.scratch_folder()))
    branches = [source.branch] if source.branch else list(dict.fromkeys([settings.branch, OLD_DEFAULT_BRANCH]))
    for branch in branches:
        wanted = settings._replace(remote=address.text, branch=branch, subdir=source.subdir or "")
        store = stack.enter_context(Store(home, wanted, cache / "cache"))
        if tip := store.fetch(None):
            prefix = f"{folder}/" if (folder := _named_folder(source)) else ""
            return {prefix + path: entry for path, entry in store.files(tip).items()}, store
    raise _unusable(f"{address.text} has no branch {' or '.join(branches)}", "name one with --branch")


def _folder(source: Source, view: View, address: Address) -> str:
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


def _exists(text: str) -> bool:
    try:
        return bool(text) and Path(text).exists()
    except (OSError, ValueError):
        return False


def _unusable(problem: str, hint: str) -> ReplicatorError:
    return ReplicatorError(problem, hint=hint, state=UNCHANGED, kind="source")
