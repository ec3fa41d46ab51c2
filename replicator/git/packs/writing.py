"""Writes packs as a stream. A pack appears whole and flushed, or not at all."""

import hashlib
import os
import struct
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain

from replicator.git.model import ID_DELTA
from replicator.git.packs.deflating import LEVEL, zlib
from replicator.git.packs.index_file import Rows, encode_index
from replicator.git.packs.objects import Objects
from replicator.git.packs.pack import CHUNK, Pack
from replicator.system import disk

# Git's own upkeep also clears old files that start with tmp_.
TEMP_PREFIX = "tmp_replicator_"
_INDEX_ENDING = "_index"  # Git would take up an unfinished pack whose index ended in .idx.
_WORTH_THREADS = 200
_WORTH_A_PASS = 100

Check = Callable[[Pack], None]
"""Reads a pack from the disk before anyone else can see it, and raises to have it thrown away."""


class PackWriter:
    def __init__(self, path: str, count: int) -> None:
        self.rows: Rows = {}
        self.file = open(path, "xb", buffering=CHUNK)  # noqa: SIM115
        header = b"PACK" + struct.pack(">LL", 2, count)
        self.digest = hashlib.sha1(header, usedforsecurity=False)
        self._offset = self.file.write(header)

    def add_deflated(self, id: str, kind: int, size: int, chunks: Iterable[bytes], base: str | None = None) -> None:
        start, checksum = self._offset, 0
        header = _header(ID_DELTA, size) + bytes.fromhex(base) if base else _header(kind, size)
        for chunk in chain((header,), chunks):
            checksum = zlib.crc32(chunk, checksum)
            self.digest.update(chunk)
            self._offset += self.file.write(chunk)
        self.rows[id] = start, checksum

    def add_stored(self, id: str, checksum: int, entry: memoryview) -> None:
        """Add an entry of another pack, header and all."""
        self.rows[id] = self._offset, checksum
        self.digest.update(entry)
        self._offset += self.file.write(entry)

    def add_all(self, objects: Iterable[tuple[str, int, bytes]], count: int) -> None:
        """Add (id, kind, content). Many are compressed on other threads while the caller's thread reads on."""
        if count < _WORTH_THREADS:
            self._add_batch(_deflate_batch(objects))
            return
        from concurrent.futures import Future, ThreadPoolExecutor

        pending: deque[tuple[int, Future[list[tuple[str, int, int, bytes]]]]] = deque()
        with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            for size, batch in _batches(objects):
                pending.append((size, pool.submit(list, _deflate_batch(batch))))
                while sum(size for size, _ in pending) > 8 * CHUNK:
                    self._add_batch(pending.popleft()[1].result())
            for _, future in pending:
                self._add_batch(future.result())

    def copy(self, source: Objects, id: str, bases: Collection[str]) -> None:
        """Copy an object as it is stored. A delta stays one only if its base is among `bases`."""
        place = source.locate(id)
        if not isinstance(place, str):
            pack, offset = place
            entry = pack.data.entry(offset)
            base = pack.base_of(entry)
            if base is None or base in bases:
                self.add_deflated(id, entry.kind, entry.size, pack.deflated(offset, entry), base)
                return
        kind, size, chunks = source.open(id)
        self.add_deflated(id, kind, size, deflate(chunks))

    def _add_batch(self, batch: Iterable[tuple[str, int, int, bytes]]) -> None:
        for id, kind, size, deflated in batch:
            self.add_deflated(id, kind, size, (deflated,))


@contextmanager
def new_pack(target: Objects, count: int, check: Check | None = None) -> Iterator[PackWriter]:
    """A pack of exactly `count` objects, which joins `target` if the block ends well and `check` passes."""
    with temporary_pack(target) as path:
        writer = PackWriter(path, count)
        with writer.file:
            yield writer
            assert len(writer.rows) == count
            writer.file.write(writer.digest.digest())
        install(target, path, writer.rows, writer.digest.digest(), check)


def copy_objects(source: Objects, ids: Collection[str], target: Objects) -> None:
    """A delta stays one if its base was copied before it, so no two deltas can ever name each other."""
    if not ids:
        return
    with new_pack(target, len(ids)) as writer:
        wanted = set(ids)
        for pack in source.packs:
            # When much of a pack is wanted, one pass through it is faster than looking up each object.
            if len(wanted) > max(_WORTH_A_PASS, pack.count // 10):
                for id, checksum, stored in pack.whole_entries(wanted):
                    writer.add_stored(id, checksum, stored)
                    wanted.remove(id)
        for id in filter(wanted.__contains__, ids):
            writer.copy(source, id, writer.rows)


@contextmanager
def temporary_pack(target: Objects) -> Iterator[str]:
    disk.make_folders(target.pack_folder)
    path = os.path.join(target.pack_folder, TEMP_PREFIX + os.urandom(8).hex())
    try:
        yield path
    finally:
        disk.remove(path)
        disk.remove(path + _INDEX_ENDING)


def install(target: Objects, path: str, rows: Rows, checksum: bytes, check: Check | None = None) -> None:
    """Move a finished pack into place. Readers find a pack by its index, so that goes last."""
    folder = os.stat(target.pack_folder)
    mode = folder.st_mode & 0o666
    stem = os.path.join(target.pack_folder, f"pack-{checksum.hex()}")
    disk.flush_path(path)
    disk.set_mode(path, mode)
    disk.write_new(path + _INDEX_ENDING, encode_index(rows, checksum), mode)
    if check:
        with closing(Pack(path, ("", _INDEX_ENDING))) as written:
            check(written)
    for temp, ending in ((path, ".pack"), (path + _INDEX_ENDING, ".idx")):
        disk.give_to_owner(temp, folder)
        disk.rename(temp, stem + ending)
    disk.flush_path(target.pack_folder)
    target.rescan()


def sweep(target: Objects) -> None:
    """Clear what a killed writer of ours left. The caller must be the only one of ours that writes here."""
    try:
        names = os.listdir(target.pack_folder)
    except (FileNotFoundError, NotADirectoryError):
        return
    for name in names:
        if name.startswith(TEMP_PREFIX):
            disk.remove(os.path.join(target.pack_folder, name))


def deflate(chunks: Iterable[bytes]) -> Iterator[bytes]:
    deflater = zlib.compressobj(LEVEL)
    yield from map(deflater.compress, chunks)
    yield deflater.flush()


def _header(kind: int, size: int) -> bytes:
    header = [kind << 4 | size & 15]
    size >>= 4
    while size:
        header[-1] |= 128
        header.append(size & 127)
        size >>= 7
    return bytes(header)


def _deflate_batch(objects: Iterable[tuple[str, int, bytes]]) -> Iterator[tuple[str, int, int, bytes]]:
    return ((id, kind, len(data), zlib.compress(data, LEVEL)) for id, kind, data in objects)


def _batches(objects: Iterable[tuple[str, int, bytes]]) -> Iterator[tuple[int, list[tuple[str, int, bytes]]]]:
    batch, size = [], 0
    for item in objects:
        batch.append(item)
        size += len(item[2])
        if size > CHUNK:
            yield size, batch
            batch, size = [], 0
    yield size, batch
