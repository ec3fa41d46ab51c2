"""Keeps a repo's packs few and small. No object is ever dropped, so it is safe beside any other writer.

The small packs are merged, and with them each pack that is not several times their size, so the work of a merge
follows what was added. An old version of a file or folder is stored as a delta against the version that replaced it.

A merge takes four steps, and the repo is sound if it stops between any two:
write the new pack under a temporary name, read it back, move it into place, and delete the old packs.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress

from replicator.git import graph, trees
from replicator.git.model import COMMIT, ID_DELTA, Commit, MissingObject
from replicator.git.packs import deltas, writing
from replicator.git.packs.objects import Objects, pack_stems
from replicator.git.packs.pack import Pack, PackEntry
from replicator.system import disk
from replicator.system.errors import ReplicatorError

MOST_PACKS = 20
_GROWTH = 4
_LONGEST_CHAIN = 50
_LARGEST_DELTA = 4 * 2**20
# A pack with one of these beside it is git's to manage: it is to be kept as it is, comes from the remote of a
# partial clone, or holds unreachable objects with the dates on which they expire.
_SPECIAL = (".keep", ".promisor", ".mtimes")
# In the order of deletion. Git does without the first two, and finds a pack only through its index.
_FILES_OF_A_PACK = (".bitmap", ".rev", ".idx", ".pack")


class MergeFailed(ReplicatorError):
    """A merge went wrong in a way that a person should hear of, though every object is still there."""

    def __init__(self, objects: Objects, problem: str) -> None:
        super().__init__(
            f"the packs in {objects.pack_folder} could not be merged: {problem}",
            hint="check that disk and the folder's permissions, and run git fsck in the repo",
            state="Nothing was lost.",
            kind="pack-merge",
        )


def is_due(objects: Objects) -> bool:
    stems = pack_stems(objects.pack_folder)
    return len(stems) > MOST_PACKS and sum(map(_is_plain, stems)) > MOST_PACKS


def merge_packs(objects: Objects) -> None:
    """The caller must be the only one of our processes that writes here.

    Raises `MissingObject` if an old pack is damaged, and `MergeFailed` if the new one is or the old ones cannot be
    deleted. After an `OSError`, such as a full disk, the old packs are as they were.
    """
    # The others belong to a repo that this one borrows objects from.
    ours = [pack for pack in objects.rescan() if os.path.dirname(pack.stem) == objects.pack_folder]
    packs = _choose([pack for pack in ours if _is_plain(pack.stem)])
    if len(packs) < 2:
        return
    new_stem = _write_merged(objects, packs)
    objects.close()
    try:
        # After a merge that was cut short, the new pack may be the very same as one of the old.
        _delete(objects, [pack.stem for pack in packs if pack.stem != new_stem])
    except OSError as error:
        raise MergeFailed(objects, f"{error.filename} cannot be deleted: {error.strerror}") from None


def _write_merged(objects: Objects, packs: list[Pack]) -> str:
    """Add one pack with all the objects of these, and return its stem."""
    # An object in several packs is taken from the first. The base of a delta then comes from the same pack or an
    # earlier one, so two deltas can never end up as each other's base.
    sources = {id: pack for pack in reversed(packs) for id in reversed(pack.ids())}
    merge = _Merge(objects, sources)
    # The largest pack is usually the result of the last merge, which made the deltas for its commits.
    for old, new in _replacements(objects, merge.commits(skipping=packs[0])):
        merge.try_delta(old, new)
    try:
        with writing.new_pack(objects, len(sources), lambda written: _read_back(written, packs)) as writer:
            merge.write(writer)
    except MissingObject as error:
        # Damage in an old pack is copied into the new one, and is then the cause to report.
        for pack in packs:
            pack.verify()
        raise MergeFailed(objects, f"the new pack did not read back ({error.problem})") from None
    return os.path.join(objects.pack_folder, f"pack-{writer.digest.hexdigest()}")


def _read_back(written: Pack, replaced: list[Pack]) -> None:
    """Raise `MissingObject` unless the new pack alone can give every object of the packs that it replaces."""
    written.verify()
    for pack in replaced:
        for id in pack.listed_ids():
            if written.find(id) is None:
                raise MissingObject(f"object {id} is missing")


class _Merge:
    """The objects of the new pack, and which of them are stored as deltas."""

    def __init__(self, objects: Objects, sources: dict[str, Pack]) -> None:
        self._objects = objects
        self._places: dict[str, tuple[Pack, int, PackEntry]] = {}
        self._bases: dict[str, str] = {}
        """The base of each delta, old or new."""
        self._heights: dict[str, int] = {}
        """For an object that is stored whole: the length of the longest chain of deltas that rests on it."""
        self._deltas: dict[str, tuple[int, bytes]] = {}
        """The size and the deflated bytes of each new delta."""
        for id, pack in reversed(sources.items()):
            offset = pack.find(id)
            if offset is None:
                raise pack.data.damaged()
            entry = pack.data.entry(offset)
            self._places[id] = pack, offset, entry
            if base := pack.base_of(entry):
                self._bases[id] = base
        for id in self._bases:
            *links, bottom = self._chain(id)
            self._heights[bottom] = max(self._heights.get(bottom, 0), len(links))

    def commits(self, skipping: Pack) -> list[str]:
        return [id for id, (pack, _, entry) in self._places.items() if entry.kind == COMMIT and pack is not skipping]

    def try_delta(self, old: str, new: str) -> None:
        """Store `old` as a delta against `new`, if that halves its size and keeps the chains short."""
        if old in self._bases or old not in self._places or new not in self._places:
            return
        chain = self._chain(new)
        height = len(chain) + self._heights.get(old, 0)
        too_large = max(self._objects.size(old), self._objects.size(new)) > _LARGEST_DELTA
        # A file that was changed back makes `new` a delta that already rests on `old`.
        circular = chain[-1] == old
        if circular or height > _LONGEST_CHAIN or too_large:
            return
        (kind, _, target), (base_kind, _, base) = self._objects.open(old), self._objects.open(new)
        content, base_content = b"".join(target), b"".join(base)
        delta = deltas.create(base_content, content)
        if kind == base_kind and len(delta) < len(content) // 2 and deltas.apply(base_content, delta) == content:
            self._bases[old], self._deltas[old] = new, (len(delta), zlib.compress(delta))
            self._heights[chain[-1]] = max(self._heights.get(chain[-1], 0), height)

    def write(self, writer: writing.PackWriter) -> None:
        for id, (pack, offset, entry) in self._places.items():
            base = self._bases.get(id)
            if base and base not in self._places:
                raise pack.data.damaged()
            if id in self._deltas:
                size, deflated = self._deltas[id]
                writer.add_deflated(id, ID_DELTA, size, (deflated,), base)
            else:
                writer.add_deflated(id, entry.kind, entry.size, pack.deflated(offset, entry), base)

    def _chain(self, id: str) -> list[str]:
        """The object, its base, that one's base, and so on down to one that is stored whole."""
        chain = [id]
        while chain[-1] in self._bases:
            chain.append(self._bases[chain[-1]])
            if len(chain) > len(self._places):
                raise self._places[id][0].data.damaged()
        return chain


def _choose(packs: list[Pack]) -> list[Pack]:
    """Of packs sorted largest first, all from the first that is not much larger than the rest together."""
    rest = sum(pack.data.size for pack in packs)
    for position, pack in enumerate(packs):
        rest -= pack.data.size
        if pack.data.size < _GROWTH * rest:
            return packs[position:]
    return []


def _replacements(objects: Objects, ids: list[str]) -> Iterator[tuple[str, str]]:
    """Pairs of an object and the one that took its path, newest first."""
    commits = sorted((graph.read_commit(objects, id) for id in ids), key=lambda commit: -commit.when)
    later_notes: dict[str, Commit] = {}
    for commit in commits:
        if commit.parents:
            old, new = commit.parents[0], commit.id
        else:
            # A note has no parent, but the note that replaced it has the same message.
            old, new = commit.id, later_notes.get(commit.message, commit).id
            later_notes[commit.message] = commit
        # A parent may be absent, and a commit that no ref reaches may be incomplete.
        with suppress(ReplicatorError):
            yield from _pairs(objects, graph.links(objects, old).tree, graph.links(objects, new).tree)


def _pairs(objects: Objects, old: str, new: str) -> Iterator[tuple[str, str]]:
    """Two trees, and the two versions of each file and folder that differs between them."""
    pending, done = [(old, new)], set()
    while pending:
        old, new = pending.pop()
        if old == new or old in done:
            continue
        done.add(old)
        yield old, new
        for _, before, after in trees.differing(objects, old, new):
            if not (before and after):
                continue
            if trees.is_folder(before) and trees.is_folder(after):
                pending.append((before[1], after[1]))
            else:
                yield before[1], after[1]


def _is_plain(stem: str) -> bool:
    return not any(os.path.exists(stem + ending) for ending in _SPECIAL)


def _delete(objects: Objects, stems: list[str]) -> None:
    _delete_lists_of_packs(objects)
    for stem in stems:
        # Git may have marked a pack while we merged.
        if _is_plain(stem):
            for ending in _FILES_OF_A_PACK:
                disk.remove(stem + ending)
    # A git that runs beside us may have listed the old packs again meanwhile.
    _delete_lists_of_packs(objects)


def _delete_lists_of_packs(objects: Objects) -> None:
    """Git's lists of packs only save it time, and it makes them again. One that names a missing pack is damage."""
    disk.remove(os.path.join(objects.folder, "info", "packs"))
    _delete_multi_pack_index(objects.pack_folder, "multi-pack-index")
    # Since git 2.47 the index may also be a chain of layers, in a folder of its own.
    _delete_multi_pack_index(os.path.join(objects.pack_folder, "multi-pack-index.d"), "multi-pack-index-chain")


def _delete_multi_pack_index(folder: str, head: str) -> None:
    """Git finds the layers, bitmaps and reverse indexes through the file `head`, so that goes first and for good."""
    if not os.path.isdir(folder):
        return
    if os.path.lexists(os.path.join(folder, head)):
        disk.remove(os.path.join(folder, head))
        disk.flush_path(folder)
    for name in os.listdir(folder):
        if name.startswith("multi-pack-index-") and name.endswith((".midx", ".bitmap", ".rev")):
            disk.remove(os.path.join(folder, name))
