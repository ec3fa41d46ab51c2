"""Git's deltas: in memory through dulwich, and through temporary files when an object is large."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import IO

from replicator.git.model import MissingObject

_BAD = "a delta does not fit its base"


def sizes(delta: bytes) -> tuple[int, int]:
    """The sizes of the base and of the result."""
    start = iter(delta[:20])
    return _number(start), _number(start)


def apply(base: bytes, delta: bytes) -> bytes:
    from dulwich.errors import ApplyDeltaError
    from dulwich.pack import apply_delta

    try:
        return b"".join(apply_delta(base, delta))
    except (ApplyDeltaError, IndexError):
        raise MissingObject(_BAD) from None


def create(base: bytes, target: bytes) -> bytes:
    """A delta that keeps what both have at the start and at the end, and the lines between that moved.

    Its time is linear, however much the two differ.
    """
    prefix = _shared(base, target)
    suffix = _shared(base[prefix:][::-1], target[prefix:][::-1])
    known, position = {}, prefix
    for line in base[prefix : len(base) - suffix].splitlines(keepends=True):
        known[line] = position
        position += len(line)
    steps: list[range | bytearray] = [range(prefix)]
    for line in target[prefix : len(target) - suffix].splitlines(keepends=True):
        last = steps[-1]
        if isinstance(last, range) and base.startswith(line, last.stop):
            steps[-1] = range(last.start, last.stop + len(line))
        elif len(line) > 8 and line in known:
            steps.append(range(known[line], known[line] + len(line)))
        elif isinstance(last, bytearray):
            last += line
        else:
            steps.append(bytearray(line))
    steps.append(range(len(base) - suffix, len(base)))
    return b"".join([_encode_number(len(base)), _encode_number(len(target)), *map(_encode_step, steps)])


def apply_on_disk(base: Iterable[bytes], chain: Iterable[Iterable[bytes]], beside: str) -> Iterator[bytes]:
    from tempfile import TemporaryFile

    # The system's temporary folder may live in memory.
    folder = os.path.dirname(beside) if os.access(os.path.dirname(beside), os.W_OK) else None
    with ExitStack() as stack:
        source, result, steps = (stack.enter_context(TemporaryFile(dir=folder)) for _ in range(3))
        _fill(source, base)
        for delta in chain:
            _fill(steps, delta)
            _fill(result, _follow(steps, source))
            source, result = result, source
        yield from iter(lambda: source.read(2**20), b"")


def _fill(file: IO[bytes], chunks: Iterable[bytes]) -> None:
    file.seek(0)
    file.truncate()
    file.writelines(chunks)
    file.seek(0)


def _follow(delta: IO[bytes], base: IO[bytes]) -> Iterator[bytes]:
    codes = (byte[0] for byte in iter(lambda: delta.read(1), b""))
    _, left = _number(codes), _number(codes)
    for code in codes:
        if code & 128:
            fields = bytes(next(codes, 0) if code >> bit & 1 else 0 for bit in range(7))
            base.seek(int.from_bytes(fields[:4], "little"))
            chunk = base.read(int.from_bytes(fields[4:], "little") or 2**16)
        else:
            chunk = delta.read(code)
        left -= len(chunk)
        if left < 0:
            break
        yield chunk
    if left:
        raise MissingObject(_BAD)


def _shared(one: bytes, other: bytes) -> int:
    """The length of the common start."""
    length = min(len(one), len(other))
    difference = int.from_bytes(one[:length]) ^ int.from_bytes(other[:length])
    return length - (difference.bit_length() + 7) // 8


def _encode_step(step: range | bytearray) -> bytes:
    if isinstance(step, bytearray):
        pieces = (step[start : start + 127] for start in range(0, len(step), 127))
        return b"".join(bytes([len(piece)]) + piece for piece in pieces)
    encoded = b""
    for start in step[::0xFFFF]:
        fields = start.to_bytes(4, "little") + min(0xFFFF, step.stop - start).to_bytes(2, "little")
        encoded += bytes([128 | sum(1 << bit for bit, byte in enumerate(fields) if byte), *filter(None, fields)])
    return encoded


def _number(source: Iterator[int]) -> int:
    number = 0
    for place, byte in enumerate(source):
        number |= (byte & 127) << 7 * place
        if byte < 128:
            return number
    raise MissingObject(_BAD)


def _encode_number(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _encode_number(number >> 7)
