"""The bytes of a pack's index. We write and search version 2, and convert version 1 when we meet it."""

import hashlib
import struct
from itertools import accumulate

INDEX_START = b"\xfftOc\0\0\0\2"
_FANOUT = 256 * 4

Rows = dict[str, tuple[int, int]]
"""What an index holds: each id's offset and checksum."""


def encode_index(rows: Rows, checksum: bytes) -> bytes:
    ids = sorted(rows)
    counts, offsets, large = [0] * 256, [], list[int]()
    for id in ids:
        counts[int(id[:2], 16)] += 1
        offset = rows[id][0]
        offsets.append(offset if offset < 2**31 else 2**31 + len(large))
        if offset >= 2**31:
            large.append(offset)
    tables = struct.pack(f">{2 * len(ids)}L{len(large)}Q", *(rows[id][1] for id in ids), *offsets, *large)
    index = INDEX_START + struct.pack(">256L", *accumulate(counts)) + bytes.fromhex("".join(ids)) + tables + checksum
    return index + hashlib.sha1(index, usedforsecurity=False).digest()


def from_version_1(index: bytes) -> bytes:
    """Version 1 has no checksum for each object, so all are 0. Raises `ValueError` for anything else."""
    if hashlib.sha1(index[:-20], usedforsecurity=False).digest() != index[-20:]:
        raise ValueError("the index is damaged")
    rows = {id.hex(): (offset, 0) for offset, id in struct.iter_unpack(">L20s", index[_FANOUT:-40])}
    return encode_index(rows, index[-40:-20])
