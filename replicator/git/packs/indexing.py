"""Makes the index of a pack that a server sent. Every id is computed here, in bounded memory."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

from replicator.git.model import COMMIT, LARGE, parse_links, start_hash
from replicator.git.packs.deflating import zlib
from replicator.git.packs.index_file import Rows
from replicator.git.packs.pack import PackData


class PackIndex(NamedTuple):
    rows: Rows
    checksum: bytes
    parents: dict[str, tuple[str, ...]]
    """Those of each commit in the pack."""


def index_pack(path: str) -> PackIndex:
    """Raises `MissingObject` if the file is not a whole pack."""
    indexer = _Indexer(path)
    with closing(indexer.data):
        checksum = indexer.run()
    return PackIndex(indexer.rows, checksum, indexer.parents)


class _Indexer:
    def __init__(self, path: str) -> None:
        self.rows: Rows = {}
        self.parents: dict[str, tuple[str, ...]] = {}
        self.data = PackData(path, lambda id: self.rows[id][0] if id in self.rows else None)
        self._checksums: dict[int, int] = {}

    def run(self) -> bytes:
        """Fill `rows` and `parents`, and return the pack's checksum. Deltas wait until their base has its id."""
        header = self.data.at(0, 12)
        if header[:8] != b"PACK\0\0\0\2":
            raise self.data.damaged()
        digest, starts = hashlib.sha1(header, usedforsecurity=False), [12]
        waiting: dict[int | str, list[int]] = defaultdict(list)
        known = []
        for _ in range(int.from_bytes(header[8:])):
            offset = starts[-1]
            entry = self.data.entry(offset)
            chunks = self.data.inflate(entry, starts.append)
            if entry.base is None:
                known.append((offset, self._identify(entry.kind, entry.size, chunks)))
            else:
                waiting[entry.base].append(offset)
                sum(map(len, chunks))  # Only inflating an entry tells where the next one starts.
            checksum = 0
            for chunk in self.data.span(offset, starts[-1]):
                checksum = zlib.crc32(chunk, checksum)
                digest.update(chunk)
            self._checksums[offset] = checksum
        if self.data.at(starts[-1], 21) != digest.digest():
            raise self.data.damaged()
        self._resolve(known, waiting)
        return digest.digest()

    def _resolve(self, known: list[tuple[int, str]], waiting: dict[int | str, list[int]]) -> None:
        """Depth first, so that a delta's base was read a moment ago."""
        while known:
            offset, id = known.pop()
            if id in self.rows:
                raise self.data.damaged()
            self.rows[id] = offset, self._checksums[offset]
            for child in waiting.pop(offset, []) + waiting.pop(id, []):
                known.append((child, self._identify(*self.data.open(child))))
        if waiting:
            raise self.data.damaged()

    def _identify(self, kind: int, size: int, chunks: Iterable[bytes]) -> str:
        digest, start = start_hash(kind, size), b""
        for chunk in chunks:
            digest.update(chunk)
            if kind == COMMIT and len(start) < LARGE:
                start += chunk
        if kind == COMMIT:
            self.parents[digest.hexdigest()] = parse_links(start).parents
        return digest.hexdigest()
