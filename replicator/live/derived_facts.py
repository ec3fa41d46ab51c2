"""The entities and vectors of new facts. They are worked out before the database is locked, so Hermes does not wait."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

from replicator.system import disk

from .fact_vectors import entities, vector

_MOST_IN_MEMORY = 2**22
_WORTH_NUMPY = 50


class Derived(NamedTuple):
    names: list[str]
    vector: bytes


Derive = Callable[[str], Derived]


@contextmanager
def derived_from(contents: Collection[str], dim: int, folder: Path) -> Iterator[Derive]:
    """A vector is a hundred times the size of its fact, so many of them wait in a nameless file in `folder`."""
    with SpooledTemporaryFile(_MOST_IN_MEMORY, prefix=disk.TEMP_PREFIX, dir=str(folder)) as spool:
        places: dict[str, tuple[list[str], int, int]] = {}
        for content, (names, data) in _worked_out(contents, dim):
            places[content] = (names, spool.tell(), spool.write(data))

        def derive(content: str) -> Derived:
            names, start, size = places[content]
            spool.seek(start)
            return Derived(names, spool.read(size))

        yield derive


def _worked_out(contents: Collection[str], dim: int) -> Iterator[tuple[str, Derived]]:
    vector_of: Callable[[str, Iterable[str]], bytes] = partial(vector, dim=dim)
    if len(contents) >= _WORTH_NUMPY:
        with suppress(ImportError):
            from .many_vectors import ManyVectors

            vector_of = ManyVectors(dim).vector
    for content in contents:
        names = entities(content)
        yield content, Derived(names, vector_of(content, names))
