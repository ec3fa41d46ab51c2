"""The private bare repo of a home. All of it can be rebuilt from the remote, apart from blobs that were kept.

Objects arrive in whole packs, so a commit that is here has its whole tree here. Its parents may be absent.
"""

import os
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from replicator.git import graph, trees
from replicator.git.model import MissingObject, to_bytes, to_text
from replicator.git.packs import writing
from replicator.git.packs.objects import Objects
from replicator.git.refs import is_id
from replicator.system import disk
from replicator.system.hashes import Stamp, stamp_at
from replicator.system.stored import Format, Values

_FACTS = Format(1, before_format=("tip", "seen"))
_LISTING_FORMAT = 1


class _Listing(NamedTuple):
    commit: str
    subdir: str
    tree: str
    files: dict[str, str]


_latest: dict[Stamp | None, _Listing] = {}
"""The listing that this process read or wrote last, by its file's stamp. `watch` needs it again in its next run."""


class Cache:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.objects = Objects(os.path.join(folder, "objects"))
        self._listing: _Listing | None = None

    def prepare(self) -> None:
        """Make the folder if need be, and clear what a killed run left."""
        self._facts()  # Refuses the cache of a newer release before anything in it is touched.
        disk.remove_tree(self.folder + ".old")
        disk.remove_tree(os.path.join(self.folder, "scratch"))
        try:
            disk.make_folders(self.objects.pack_folder)
        except (FileExistsError, NotADirectoryError):
            self.reset()
        writing.sweep(self.objects)
        # A kill between two renames or two deletions leaves a pack without its index, or the reverse.
        for name in os.listdir(self.objects.pack_folder):
            stem, ending = os.path.splitext(os.path.join(self.objects.pack_folder, name))
            if not os.path.exists(stem + (".idx" if ending == ".pack" else ".pack")):
                disk.remove(stem + ending)
        if not os.path.exists(os.path.join(self.folder, "HEAD")):
            disk.make_folders(os.path.join(self.folder, "refs"))
            self._write("HEAD", b"ref: refs/heads/main\n")

    def reset(self) -> None:
        self.replace_with(None)

    def replace_with(self, other: str | None) -> None:
        """Throw all away, and become the cache in another folder, or an empty one."""
        self.objects.close()
        self._listing = None
        # One rename, so that a kill cannot leave some of the packs.
        disk.remove_tree(self.folder + ".old")
        with suppress(FileNotFoundError):
            disk.rename(self.folder, self.folder + ".old")
        if other:
            disk.rename(other, self.folder)
        self.prepare()

    def recall(self, name: str) -> Any:
        """A fact about the remote that was noted earlier, or None."""
        return self._facts().get(name)

    def note(self, **facts: object) -> None:
        before = self._facts()
        after = before | facts
        if after != before:
            _FACTS.save(Path(self.folder, "remote.json"), after, flush=False)

    def shallow(self) -> set[str]:
        """The commits that are here without a parent of theirs."""
        listed = to_text(self._read("shallow")).split()
        if not all(map(is_id, listed)):
            raise MissingObject("the list of shallow commits cannot be read")
        here = (id for id in listed if id in self.objects)
        return {
            id for id in here if any(parent not in self.objects for parent in graph.links(self.objects, id).parents)
        }

    def expect(self, parents: Mapping[str, Iterable[str]]) -> None:
        """Call before these commits arrive: a server must be told of each one whose parent we lack."""
        cut = {id for id in parents if any(p not in parents and p not in self.objects for p in parents[id])}
        if cut:
            lines = "".join(f"{id}\n" for id in sorted(cut | self.shallow()))
            disk.replace_file(os.path.join(self.folder, "shallow"), lines.encode())

    def files(self, commit: str, subdir: str, limit: int) -> dict[str, str]:
        """Every file's entry by its path. The last listing is kept, and the next is made from it by a tree diff."""
        listing = self._listing or self._load_listing()
        if (listing.commit, listing.subdir) == (commit, subdir):
            self.objects.locate(commit)  # Raises if the listing has outlived its commit.
        else:
            listing = self._updated(listing, commit, subdir, limit)
            self._save_listing(listing)
        self._listing = listing
        if len(listing.files) > limit:
            raise trees.too_many(limit)
        return listing.files.copy()

    def _updated(self, last: _Listing, commit: str, subdir: str, limit: int) -> _Listing:
        tree = trees.subtree(self.objects, graph.links(self.objects, commit).tree, subdir)
        if last.tree not in self.objects or len(last.files) > limit:
            # There is no listing to start from, or its tree is gone, or the limit was lowered since.
            last = _Listing("", "", "", {})
        files = last.files.copy()
        for path, (_, entry) in trees.diff(self.objects, last.tree or None, tree, limit).items():
            if entry:
                files[path] = entry
            else:
                del files[path]
        return _Listing(commit, subdir, tree or "", files)

    def _save_listing(self, listing: _Listing) -> None:
        """A line with the format and a checksum; then the commit, subdir, tree, paths and entries, between NULs."""
        fields = [listing.commit, listing.subdir, listing.tree, *listing.files, *listing.files.values()]
        body = to_bytes("\0".join(fields))
        self._write("files", _stamp(body) + body)
        self._keep_at_hand(listing)

    def _keep_at_hand(self, listing: _Listing) -> _Listing:
        _latest.clear()
        _latest[stamp_at(os.path.join(self.folder, "files"))] = listing
        return listing

    def _load_listing(self) -> _Listing:
        if listing := _latest.get(stamp_at(os.path.join(self.folder, "files"))):
            return listing
        stamp, newline, body = self._read("files").partition(b"\n")
        if stamp + newline != _stamp(body):
            return _Listing("", "", "", {})
        commit, subdir, tree, *fields = to_text(body).split("\0")
        middle = len(fields) // 2
        files = dict(zip(fields[:middle], fields[middle:], strict=True))
        return self._keep_at_hand(_Listing(commit, subdir, tree, files))

    def _facts(self) -> Values:
        return _FACTS.load(Path(self.folder, "remote.json"))

    def _read(self, name: str) -> bytes:
        try:
            with open(os.path.join(self.folder, name), "rb") as file:
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return b""

    def _write(self, name: str, data: bytes) -> None:
        """For files whose loss costs only time."""
        disk.replace_file(os.path.join(self.folder, name), data, flush=False)


def folder_size(path: str) -> int:
    total = 0
    for folder, _, names in os.walk(path):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.lstat(os.path.join(folder, name)).st_size
    return total


def _stamp(body: bytes) -> bytes:
    return b"%d %08x\n" % (_LISTING_FORMAT, zlib.crc32(body))
