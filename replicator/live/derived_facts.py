"""The entities and vectors of new facts. They are worked out before the database is locked, so Hermes does not wait."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple, Protocol

from replicator.system import disk

from .fact_vectors import bands, entities, words_of

_MOST_IN_MEMORY = 2**22
_WORTH_NUMPY = 50


class Derived(NamedTuple):
    names: tuple[str, ...]
    vector: bytes


Derive = Callable[[str], Derived]


class _Band(Protocol):
    def phases(self, words: Sequence[str], names: tuple[str, ...]) -> bytes: ...


@contextmanager
def derived_from(contents: Collection[str], dim: int, folder: Path) -> Iterator[Derive]:
    """A vector is a hundred times the size of its fact, so many of them wait in a nameless file in `folder`."""
    with SpooledTemporaryFile(_MOST_IN_MEMORY, prefix=disk.TEMP_PREFIX, dir=str(folder)) as spool:
        named = {content: (row, tuple(entities(content))) for row, content in enumerate(contents)}
        regions = [_write_band(spool, band, named) for band in _bands_for(len(named), dim)]

        def derive(content: str) -> Derived:
            (row, names), parts = named[content], []
            for start, size in regions:
                spool.seek(start + row * size)
                parts.append(spool.read(size))
            return Derived(names, b"".join(parts))

        yield derive


def _bands_for(count: int, dim: int) -> Iterable[_Band]:
    if count >= _WORTH_NUMPY:
        with suppress(ImportError):
            from .many_vectors import ManyVectors

            return [ManyVectors(dim)]
    return bands(dim) if count else ()


def _write_band(spool: IO[bytes], band: _Band, named: Mapping[str, tuple[int, tuple[str, ...]]]) -> tuple[int, int]:
    """Returns where the band starts, and the size of each fact's part."""
    start = spool.tell()
    for content, (_, names) in named.items():
        spool.write(band.phases(words_of(content), names))
    return start, (spool.tell() - start) // len(named)
