"""Reads packs piece by piece, where dulwich would hold a whole object in memory. Damage raises `MissingObject`."""

import hashlib
import mmap
import os
import struct
import sys
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from replicator.git.model import ID_DELTA, KIND_NAMES, LARGE, OFFSET_DELTA, MissingObject, verified
from replicator.git.packs import deltas
from replicator.git.packs.deflating import zlib
from replicator.git.packs.index_file import INDEX_START, from_version_1

CHUNK = 2**20
_IDS_AT = 8 + 256 * 4
_LONGEST_CHAIN = 10_000


class PackEntry(NamedTuple):
    """An object's header. A delta's `base` is an offset or an id, and its `size` is that of the delta."""

    kind: int
    size: int
    base: int | str | None
    start: int


class PackData:
    """A pack file. `find` gives the offset of an id in it."""

    def __init__(self, path: str, find: Callable[[str], int | None]) -> None:
        self.path = path
        self._file = open(path, "rb", buffering=0)  # noqa: SIM115
        self.size = os.fstat(self._file.fileno()).st_size
        self._find = find
        self._recent: dict[int, tuple[int, bytes]] = {}
        self._recent_size = 0

    def close(self) -> None:
        self._file.close()

    def damaged(self) -> MissingObject:
        return MissingObject(f"{os.path.basename(self.path)} cannot be read")

    def at(self, offset: int, count: int) -> bytes:
        if sys.platform == "win32":
            self._file.seek(offset)
            return self._file.read(count)
        return os.pread(self._file.fileno(), count, offset)

    def span(self, start: int, end: int) -> Iterator[bytes]:
        for offset in range(start, end, CHUNK):
            yield self.at(offset, min(CHUNK, end - offset))

    def entry(self, offset: int) -> PackEntry:
        head, used = self.at(offset, 32), 1
        base: int | str | None = None
        try:
            kind, size = head[0] >> 4 & 7, head[0] & 15
            while head[used - 1] & 128:
                size |= (head[used] & 127) << (7 * used - 3)
                used += 1
            if kind == ID_DELTA:
                base, used = head[used : used + 20].hex(), used + 20
            elif kind == OFFSET_DELTA:
                distance, used = head[used] & 127, used + 1
                while head[used - 1] & 128:
                    distance, used = (distance + 1) << 7 | head[used] & 127, used + 1
                base = offset - distance
            elif kind not in KIND_NAMES:
                raise self.damaged()
        except IndexError:
            raise self.damaged() from None
        return PackEntry(kind, size, base, offset + used)

    def inflate(self, entry: PackEntry, on_end: Callable[[int], None] | None = None) -> Iterator[bytes]:
        """An entry's own bytes. `on_end` learns where the next entry starts."""
        inflater, position, left = zlib.decompressobj(), entry.start, entry.size
        while not inflater.eof:
            data = inflater.unconsumed_tail
            if not data:
                data = self.at(position, min(left + 128, CHUNK))
                position += len(data)
            try:
                chunk = inflater.decompress(data, CHUNK)
            except zlib.error:
                raise self.damaged() from None
            left -= len(chunk)
            # It is longer or shorter than its header says, or the file ends in the middle of it.
            if left < 0 or (inflater.eof and left) or not (data or chunk):
                raise self.damaged()
            if chunk:
                yield chunk
        if on_end:
            on_end(position - len(inflater.unused_data))

    def small(self, entry: PackEntry) -> bytes | None:
        """An entry's bytes in one step. None if it is large or damaged: `inflate` then reads it or raises."""
        if entry.size > CHUNK:
            return None
        inflater = zlib.decompressobj()
        try:
            data = inflater.decompress(self.at(entry.start, entry.size + 128), entry.size + 1)
        except zlib.error:
            return None
        return data if inflater.eof and len(data) == entry.size else None

    def object_size(self, offset: int) -> int:
        return self._sizes(self.entry(offset))[1]

    def open(self, offset: int) -> tuple[int, int, Iterator[bytes]]:
        """An object's kind, size and content."""
        entry = self.entry(offset)
        if entry.base is None:
            return entry.kind, entry.size, self.inflate(entry)
        chain, bottom = self._chain(offset)
        if any(max(link.size, *self._sizes(link)) > LARGE for _, link in chain):
            # Too large for memory, so the deltas are applied through temporary files.
            chain, bottom = self._chain(offset, shortcut=False)
            whole = self.entry(bottom)
            steps = [self.inflate(link) for _, link in reversed(chain)]
            return whole.kind, self._sizes(entry)[1], deltas.apply_on_disk(self.inflate(whole), steps, self.path)
        if bottom in self._recent:
            kind, data = self._recent[bottom]
        else:
            whole = self.entry(bottom)
            kind, data = whole.kind, b"".join(self.inflate(whole))
            self._remember(bottom, kind, data)
        for position, link in reversed(chain):
            data = deltas.apply(data, b"".join(self.inflate(link)))
            self._remember(position, kind, data)
        return kind, len(data), iter((data,))

    def _sizes(self, entry: PackEntry) -> tuple[int, int]:
        return (0, entry.size) if entry.base is None else deltas.sizes(next(self.inflate(entry), b""))

    def _chain(self, offset: int, shortcut: bool = True) -> tuple[list[tuple[int, PackEntry]], int]:
        """The deltas down to an object that is whole or was read lately, and that object's offset."""
        chain: list[tuple[int, PackEntry]] = []
        while not (shortcut and offset in self._recent) and (entry := self.entry(offset)).base is not None:
            chain.append((offset, entry))
            base = self._find(entry.base) if isinstance(entry.base, str) else entry.base
            if base is None or base < 12 or len(chain) > _LONGEST_CHAIN:
                raise self.damaged()
            offset = base
        return chain, offset

    def _remember(self, offset: int, kind: int, data: bytes) -> None:
        if self._recent_size > LARGE:
            self._recent, self._recent_size = {}, 0
        self._recent[offset] = kind, data
        self._recent_size += len(data) + 200


class Pack:
    """A pack with its index. `stem` is their path without the ending."""

    def __init__(self, stem: str, endings: tuple[str, str] = (".pack", ".idx")) -> None:
        self.stem = stem
        data_ending, index_ending = endings
        self.data = PackData(stem + data_ending, self.find)
        try:
            with open(stem + index_ending, "rb") as file:
                self._index = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self._has_checksums = self._index[:4] == INDEX_START[:4]
            if not self._has_checksums:
                self._index = _converted(self._index)
            self._fanout = (0, *struct.unpack_from(">256L", self._index, 8))
            self.count: int = self._fanout[-1]
            whole = self._index[:8] == INDEX_START and len(self._index) >= _IDS_AT + 28 * self.count + 40
            if not whole or self.data.at(max(self.data.size - 20, 0), 20) != self._index[-40:-20]:
                raise ValueError(stem)
        except OSError:
            self.data.close()
            raise
        except (ValueError, struct.error):
            self.data.close()
            raise self.data.damaged() from None

    def close(self) -> None:
        self.data.close()
        self._index.close()

    def find(self, id: str) -> int | None:
        row = self._row(id)
        return None if row is None else self._offset(row)

    def ids(self) -> list[str]:
        """In the order of the file."""
        return [self._id(row).hex() for _, row in sorted(self._rows.items())]

    def verify(self) -> None:
        """Read every byte of the pack and of its index, and check each object against its id."""
        digest = hashlib.sha1(usedforsecurity=False)
        for chunk in self.data.span(0, self.data.size - 20):
            digest.update(chunk)
        index_digest = hashlib.sha1(self._index[:-20], usedforsecurity=False)
        if self._index[-40:] != digest.digest() + index_digest.digest() or len(self._rows) != self.count:
            raise self.data.damaged()
        for offset, row in sorted(self._rows.items()):
            deque(self.deflated(offset, self.data.entry(offset)), 0)
            deque(verified(self._id(row).hex(), *self.data.open(offset)), 0)

    def listed_ids(self) -> Iterator[str]:
        """Every id in the index, also one that `ids` misses because its offset is damaged."""
        return (self._id(row).hex() for row in range(self.count))

    def id_at(self, offset: int) -> str:
        if offset not in self._rows:
            raise self.data.damaged()
        return self._id(self._rows[offset]).hex()

    def base_of(self, entry: PackEntry) -> str | None:
        return self.id_at(entry.base) if isinstance(entry.base, int) else entry.base

    def deflated(self, offset: int, entry: PackEntry) -> Iterator[bytes]:
        """An entry's bytes as they are stored, checked against the index without inflating them."""
        checksum, skip = 0, entry.start - offset
        for chunk in self.data.span(offset, self._starts[bisect_right(self._starts, offset)]):
            checksum = zlib.crc32(chunk, checksum)
            yield chunk[skip:]
            skip = 0
        if checksum != self._checksums[self._rows[offset]]:
            raise self.data.damaged()

    def whole_entries(self, ids: Container[str]) -> Iterator[tuple[str, int, memoryview]]:
        """The id, checksum and stored bytes of those that are small and no deltas, in one pass through the file."""
        window_at, window = 0, memoryview(b"")
        for start, end in pairwise(self._starts):
            row = self._rows[start]
            if (id := self._id(row).hex()) in ids and end - start <= CHUNK:
                if end > window_at + len(window):
                    window_at, window = start, memoryview(self.data.at(start, CHUNK))
                stored = window[start - window_at : end - window_at]
                if not stored or zlib.crc32(stored) != self._checksums[row]:
                    raise self.data.damaged()
                if stored[0] >> 4 & 7 in KIND_NAMES:
                    yield id, self._checksums[row], stored

    @cached_property
    def _rows(self) -> dict[int, int]:
        """The row of the index for each offset in the pack."""
        offsets = struct.unpack_from(f">{self.count}L", self._index, _IDS_AT + 24 * self.count)
        if offsets and max(offsets) >= min(2**31, self.data.size - 20):
            # The pack is over 2 GB or the index is damaged. The slow way deals with both.
            offsets = tuple(map(self._offset, range(self.count)))
        return dict(zip(offsets, range(self.count), strict=True))

    @cached_property
    def _starts(self) -> list[int]:
        return [*sorted(self._rows), self.data.size - 20]

    @cached_property
    def _checksums(self) -> Sequence[int]:
        if self._has_checksums:
            return struct.unpack_from(f">{self.count}L", self._index, _IDS_AT + 20 * self.count)
        # Damage then shows only when an object is read, and does not match its id.
        checksums = [0] * self.count
        for start, end in pairwise(self._starts):
            for chunk in self.data.span(start, end):
                checksums[self._rows[start]] = zlib.crc32(chunk, checksums[self._rows[start]])
        return checksums

    def _id(self, row: int) -> bytes:
        return self._index[_IDS_AT + 20 * row : _IDS_AT + 20 * row + 20]

    def _row(self, id: str) -> int | None:
        raw = bytes.fromhex(id)
        start, end = _IDS_AT + 20 * self._fanout[raw[0]], _IDS_AT + 20 * min(self._fanout[raw[0] + 1], self.count)
        # The ids with one first byte are few, so a scan in C beats a binary search in Python.
        while (found := self._index.find(raw, start, end)) >= 0:
            row, astride = divmod(found - _IDS_AT, 20)
            if not astride:
                return row
            start = found + 1
        return None

    def _offset(self, row: int) -> int:
        offset: int = struct.unpack_from(">L", self._index, _IDS_AT + 24 * self.count + 4 * row)[0]
        if offset >= 2**31:
            position = _IDS_AT + 28 * self.count + 8 * (offset - 2**31)
            offset = int.from_bytes(self._index[position : position + 8])
        if not 12 <= offset < self.data.size - 20:
            raise self.data.damaged()
        return offset


def _converted(old: mmap.mmap) -> mmap.mmap:
    with old:
        index = from_version_1(old[:])
    in_memory = mmap.mmap(-1, len(index))
    in_memory[:] = index
    return in_memory
