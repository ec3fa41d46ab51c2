"""Keeps a repo's packs few and small. No object is ever dropped, so it is safe beside any other writer.

The small packs are merged, and with them each pack that is not several times their size, so the work of a merge
follows what was added. An old version of a file or folder is stored as a delta against the version that replaced it.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress

from replicator.git import graph, trees
from replicator.git.model import COMMIT, ID_DELTA, Commit
from replicator.git.packs import deltas, writing
from replicator.git.packs.objects import Objects, pack_stems
from replicator.git.packs.pack import Pack
from replicator.system import disk
from replicator.system.errors import ReplicatorError

MOST_PACKS = 20
_GROWTH = 4
_LONGEST_CHAIN = 50
_LARGEST_DELTA = 4 * 2**20
# Git gives these packs a meaning of their own.
_SPECIAL = (".keep", ".promisor", ".mtimes")


def is_due(objects: Objects) -> bool:
    stems = pack_stems(objects.pack_folder)
    return len(stems) > MOST_PACKS and sum(map(_is_plain, stems)) > MOST_PACKS


def merge_packs(objects: Objects) -> None:
    """The caller must be the only one of our processes that writes here."""
    ours = [pack for pack in objects.rescan() if os.path.dirname(pack.stem) == objects.pack_folder]
    packs = _choose([pack for pack in ours if _is_plain(pack.stem)])
    if len(packs) < 2:
        return
    # Each object comes from the first pack that has it, and so does its base or from an earlier one: no cycle.
    homes = {id: pack for pack in reversed(packs) for id in reversed(pack.ids())}
    merge = _Merge(objects, homes)
    for old, new in _replacements(objects, merge.commits(skipping=packs[0])):
        merge.try_delta(old, new)
    with writing.new_pack(objects, len(homes)) as writer:
        merge.write(writer)
    _remove(objects, packs, keeping=f"pack-{writer.digest.hexdigest()}")


class _Merge:
    def __init__(self, objects: Objects, homes: dict[str, Pack]) -> None:
        self._objects = objects
        self._places = {}
        self._bases: dict[str, str] = {}
        self._heights: dict[str, int] = {}
        self._deltas: dict[str, tuple[int, bytes]] = {}
        for id, pack in reversed(homes.items()):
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
        if old in self._bases or old not in self._places or new not in self._places:
            return
        chain = self._chain(new)
        height = len(chain) + self._heights.get(old, 0)
        too_large = max(self._objects.size(old), self._objects.size(new)) > _LARGEST_DELTA
        if chain[-1] == old or height > _LONGEST_CHAIN or too_large:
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
    pending, done = [(old, new)], set()
    while pending:
        old, new = pending.pop()
        if old == new or old in done:
            continue
        done.add(old)
        yield old, new
        for _, before, after in trees.differing(objects, old, new):
            if before and after and trees.is_folder(before) and trees.is_folder(after):
                pending.append((before[1], after[1]))
            elif before and after:
                yield before[1], after[1]


def _is_plain(stem: str) -> bool:
    return not any(os.path.exists(stem + ending) for ending in _SPECIAL)


def _remove(objects: Objects, packs: list[Pack], keeping: str) -> None:
    objects.close()
    # These list packs by name. Git does without them, and makes them again.
    disk.remove(os.path.join(objects.folder, "info", "packs"))
    for name in os.listdir(objects.pack_folder):
        if name.startswith("multi-pack-index") and not name.endswith((".lock", ".d")):
            disk.remove(os.path.join(objects.pack_folder, name))
    for pack in packs:
        if os.path.basename(pack.stem) != keeping and _is_plain(pack.stem):
            for ending in (".idx", ".pack", ".rev", ".bitmap"):
                disk.remove(pack.stem + ending)
