"""A piece is a git pack with what one push added, cut into parts that are each an age file.

A full piece also holds every file of its tip, so a reader who wants no history can stop there.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import pairwise
from typing import NamedTuple

from replicator.git import trees
from replicator.git.cache import Cache
from replicator.git.encrypted.cipher import Cipher
from replicator.git.packs import writing
from replicator.git.packs.indexing import PackIndex, index_pack
from replicator.git.packs.objects import Objects
from replicator.git.packs.pack import PackData
from replicator.system import disk

PART_SIZE = 8 * 2**20
"""Hosts begin to warn of a file at 50 MB."""
_IN_A_FOLDER = 100
"""Each push sends the listing of one such folder anew."""
_CHECKSUM_SIZE = 20


class Packed(NamedTuple):
    """A pack in the clear, in a temporary file."""

    path: str
    size: int

    @property
    def part_count(self) -> int:
        return -(-self.size // PART_SIZE)

    def parts(self, cipher: Cipher) -> Iterator[bytes]:
        with open(self.path, "rb") as file:
            while data := file.read(PART_SIZE):
                yield cipher.encrypt(data)


def path_of(number: int, part: int) -> str:
    """Within the folder of pieces. Sorted by name, pieces and parts are in their order."""
    return f"{number // _IN_A_FOLDER:06}/{number:08}/{part:05}.age"


@contextmanager
def packed(source: Objects, ids: Sequence[str]) -> Iterator[Packed]:
    with writing.temporary_pack(source) as path:
        writer = writing.PackWriter(path, len(ids))
        with writer.file:
            for id in ids:
                writer.copy(source, id, writer.rows)
            writer.file.write(writer.digest.digest())
        yield Packed(path, os.path.getsize(path))


def newest_first(host: Objects, folder: str) -> Iterator[list[str]]:
    """The blobs of each piece in a folder of pieces."""
    for group in reversed(_ids_in(host, folder)):
        for piece in reversed(_ids_in(host, group)):
            yield _ids_in(host, piece)


def take_in(cipher: Cipher, host: Objects, pieces: Iterable[list[str]], cache: Cache, *, every: bool) -> None:
    """Read pieces, newest first, until one joins on to what the cache has; or `every` one. They arrive as one pack."""
    with ExitStack() as stack:
        new: dict[str, PackIndex] = {}
        for parts in pieces:
            path = stack.enter_context(writing.temporary_pack(cache.objects))
            disk.write_plain(path, (cipher.decrypt(b"".join(host.open(part)[2])) for part in parts), 0o600)
            pack = index_pack(path)
            if not all(commit in cache.objects for commit in pack.parents):
                new[path] = pack
            before = {parent for parents in pack.parents.values() for parent in parents} - pack.parents.keys()
            if not every and all(parent in cache.objects for parent in before):
                break
        cache.expect({commit: parents for pack in new.values() for commit, parents in pack.parents.items()})
        if len(new) == 1:
            ((path, pack),) = new.items()
            writing.install(cache.objects, path, pack.rows, pack.checksum)
        elif new:
            _install_together(new, cache.objects)


def _install_together(packs: dict[str, PackIndex], target: Objects) -> None:
    """A delta follows its base in its own pack, so taking each object where it first comes makes no circle."""
    count = len({id for pack in packs.values() for id in pack.rows})
    with writing.new_pack(target, count) as writer:
        for path, pack in packs.items():
            with closing(PackData(path, lambda _: None)) as data:
                ids = {offset: id for id, (offset, _) in pack.rows.items()}
                for start, end in pairwise([*sorted(ids), data.size - _CHECKSUM_SIZE]):
                    if ids[start] not in writer.rows:
                        entry = data.entry(start)
                        base = ids[entry.base] if isinstance(entry.base, int) else entry.base
                        writer.add_deflated(ids[start], entry.kind, entry.size, data.span(entry.start, end), base)


def _ids_in(objects: Objects, tree: str) -> list[str]:
    return [id.decode() for _, _, id in trees.read_tree(objects, tree)]
