"""Makes the commit that takes one push to the host: a piece, and the index that names it."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from replicator.git import graph, trees
from replicator.git.authorship import make_commit
from replicator.git.encrypted import pieces
from replicator.git.encrypted.cipher import Cipher
from replicator.git.encrypted.index import MARKER_TEXT, Current, Index, closed
from replicator.git.model import BLOB, COMMIT, ENCRYPTED_INDEX, MARKER, PIECES, TREE, object_id
from replicator.git.packs import writing
from replicator.git.packs.objects import Objects
from replicator.settings.network import Network

Made = dict[str, tuple[int, bytes]]
"""New objects by id, each with its kind and content."""

LEAST_BEFORE_FULL = 2**20
_COST_OF_A_PIECE = 2**14
"""Opening one takes about as long as reading so many bytes, however small it is."""


class HostTip(NamedTuple):
    commit: str | None
    current: Current | None


class Committer(NamedTuple):
    cipher: Cipher
    host: Objects
    """Our cache of the host's objects."""
    folder: str
    made: Made
    """Takes the new objects, which the caller stores."""
    network: Network
    may_be_full: bool
    """If not, a full piece that is due is put off until the pieces weigh twice as much."""

    def commit(self, onto: HostTip, source: Objects, ids: Sequence[str], tip: str) -> tuple[HostTip, list[str]]:
        """The host's next tip, and the blobs of the piece. `ids` are what `tip` adds to the repo."""
        last = onto.current.says if onto.current else Index(0, "", "", None, None, 0, 0)
        number = last.number + 1
        if last.is_full_due and not self.may_be_full:
            last = last._replace(full_at=2 * last.weight)
        if onto.current and last.is_full_due:
            # The pieces so far leave the tip, so that a join does not download them. They stay in the host's history.
            ids = list(dict.fromkeys([*ids, *graph.objects_of(source, [tip], with_parents=False)]))
            last = last._replace(pieces="", earlier=onto.current.blob, weight=0, full_at=0)
        with pieces.packed(source, ids) as pack:
            parts = self._add_parts(pack)
        entries = {pieces.path_of(number, part): f"100644 {blob}" for part, blob in enumerate(parts)}
        folder = _edit(self.host, last.pieces or None, entries, self.made)
        weight = last.weight + pack.size + _COST_OF_A_PIECE
        # The files may have grown with the pieces, and then a full piece would save nothing.
        full_at = last.full_at if weight <= last.full_at else _worth_a_full_piece(source, tip)
        index = Index(number, tip, folder, onto.commit, last.earlier, weight, full_at)
        return self._write(onto, index), parts

    def _add_parts(self, pack: pieces.Packed) -> list[str]:
        """Several go straight into the cache, so that only one at a time is in memory."""
        parts = pack.parts(self.cipher)
        if pack.part_count == 1:
            return [add(self.made, BLOB, part) for part in parts]
        with writing.new_pack(self.host, pack.part_count) as writer:
            writer.add_all(((object_id(BLOB, part), BLOB, part) for part in parts), 1)
        return list(writer.rows)

    def _write(self, onto: HostTip, index: Index) -> HostTip:
        made = self.made
        blob = add(made, BLOB, closed(self.cipher, index))
        entries = {ENCRYPTED_INDEX: f"100644 {blob}", PIECES: f"040000 {index.pieces}"}
        if onto.current is None:
            entries[MARKER] = f"100644 {add(made, BLOB, MARKER_TEXT)}"
        root, when = None, int(time.time())
        if onto.commit:
            root = graph.links(self.host, onto.commit).tree
            when = max(when, graph.read_commit(self.host, onto.commit).when)
        prefix = self.folder + "/" if self.folder else ""
        tree = _edit(self.host, root, {prefix + name: entry for name, entry in entries.items()}, made)
        commit = add(made, COMMIT, make_commit(self.network, tree, onto.commit, "Encrypted update", "", when))
        return HostTip(commit, Current(blob, index))


def add(made: Made, kind: int, data: bytes) -> str:
    id = object_id(kind, data)
    made[id] = kind, data
    return id


def store(objects: Objects, made: Made) -> None:
    with writing.new_pack(objects, len(made)) as writer:
        writer.add_all(((id, kind, data) for id, (kind, data) in made.items()), len(made))


def _edit(objects: Objects, tree: str | None, entries: dict[str, str], made: Made) -> str:
    root, built = trees.edit(objects, tree, entries)
    made.update((id, (TREE, data)) for id, data in built.items())
    return root


def _worth_a_full_piece(source: Objects, tip: str) -> int:
    """The pieces between two full ones then weigh at least as much as one of those."""
    size = sum(map(source.size, graph.objects_of(source, [tip], with_parents=False)))
    return 2 * size + LEAST_BEFORE_FULL
