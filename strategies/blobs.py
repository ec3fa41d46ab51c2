"""A file of a tree as one value: its git mode and blob id, such as `100644 e69de29b...`."""

import hashlib
from collections.abc import Container, Iterator

PLAIN = "100644"
EXECUTABLE = "100755"
EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


def blob_id(data: bytes) -> str:
    digest = hashlib.sha1(b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


def mark_of(value: object) -> str:
    """Names a value without holding it."""
    return blob_id(ascii(value).encode())


def entry_of(data: bytes, mode: str = PLAIN) -> str:
    return f"{mode} {blob_id(data)}"


def mode_of(entry: str) -> str:
    return entry[:6]


def blob_of(entry: str) -> str:
    return entry[7:]


def is_file(entry: str) -> bool:
    """False for a link or a submodule."""
    return entry.startswith("100")


def ancestors(path: str) -> Iterator[str]:
    """The folders that hold `path`, innermost first."""
    while path := path.rpartition("/")[0]:
        yield path


def enclosing(path: str, paths: Container[str]) -> str | None:
    """`path` or the nearest folder around it that is one of `paths`."""
    if path in paths:
        return path
    while paths and (path := path.rpartition("/")[0]):
        if path in paths:
            return path
    return None
