"""The entities and vectors of new facts. They are worked out before the database is locked, so Hermes does not wait."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple, Protocol

from replicator.system import disk

from .fact_vectors import bands, entities, words_of

_MOST_IN_MEMORY = 2**22
_WORTH_NUMPY = 50
_BLOCK, _BUFFER = 32, 2**16


class Derived(NamedTuple):
    names: tuple[str, ...]
    vector: bytes


Derive = Callable[[str], Derived]


class _Band(Protocol):
    def phases(self, words: Sequence[str], names: tuple[str, ...]) -> bytes: ...


@contextmanager
def derived_from(contents: Collection[str], dim: int, folder: Path) -> Iterator[Derive]:
    """A vector is a hundred times the size of its fact, so many of them wait in a nameless file in `folder`."""
    with SpooledTemporaryFile(_MOST_IN_MEMORY, buffering=_BUFFER, prefix=disk.TEMP_PREFIX, dir=str(folder)) as spool:
        named = {content: (row, tuple(entities(content))) for row, content in enumerate(contents)}
        regions = _write_bands(spool, named, dim)

        @lru_cache(maxsize=1)
        def block(number: int) -> list[bytes]:
            """The vectors of some neighbouring facts."""
            parts = []
            for start, size in regions:
                spool.seek(start + number * _BLOCK * size)
                parts.append([spool.read(size) for _ in range(_BLOCK)])
            return [b"".join(each) for each in zip(*parts, strict=True)]

        def derive(content: str) -> Derived:
            row, names = named[content]
            return Derived(names, block(row // _BLOCK)[row % _BLOCK])

        yield derive


def _bands_for(texts: Collection[Sequence[str]], dim: int) -> Iterable[_Band]:
    if len(texts) >= _WORTH_NUMPY:
        with suppress(ImportError):
            from .many_vectors import ManyVectors

            return [ManyVectors(dim)]
    return bands(dim, texts) if texts else ()


def _write_bands(spool: IO[bytes], named: Mapping[str, tuple[int, tuple[str, ...]]], dim: int) -> list[tuple[int, int]]:
    """Returns where each band starts, and the size of a fact's part in it."""
    texts, regions = [tuple(map(sys.intern, words_of(content))) for content in named], []
    for band in _bands_for(texts, dim):
        start = spool.tell()
        for words, (_, names) in zip(texts, named.values(), strict=True):
            spool.write(band.phases(words, names))
        regions.append((start, (spool.tell() - start) // len(texts)))
        del band  # Before the next one is made, since each takes up to 50 MB.
    return regions
