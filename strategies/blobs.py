"""A file of a tree as one value: its git mode and blob id, such as `100644 e69de29b...`."""

import hashlib
from collections.abc import Collection, Container, Iterator, Mapping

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


def differing(one: Mapping[str, str], other: Mapping[str, str]) -> set[str]:
    """The paths or units that have another value in each, or that only one has."""
    return {name for name, _ in one.items() ^ other.items()}


def inside(tree: Mapping[str, str], folder: str) -> dict[str, str]:
    """The entries in a folder, by path within it."""
    prefix = f"{folder}/"
    return {path[len(prefix) :]: entry for path, entry in tree.items() if path.startswith(prefix)}


def by_folder(tree: Mapping[str, str], folders: Collection[str]) -> dict[str, dict[str, str]]:
    """The entries in each of the folders, by their whole paths."""
    found: dict[str, dict[str, str]] = {folder: {} for folder in folders}
    if found:
        for path, entry in tree.items():
            if folder := enclosing(path, found):
                found[folder][path] = entry
    return found


def folder_mark(folder: str, files: Mapping[str, str]) -> str:
    """Names the content of a folder, wherever it lies and whatever the modes of its files."""
    return mark_of(sorted((path.removeprefix(folder), blob_of(entry)) for path, entry in files.items()))
