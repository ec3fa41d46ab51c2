"""A SQLite database among the files of a tree, whatever its name, and the files that SQLite keeps beside it."""

from collections.abc import Callable

HEADER = b"SQLite format 3\0"
WAL, JOURNAL, SHM = "-wal", "-journal", "-shm"
LOGS = (WAL, JOURNAL)
"""With these a database file is not the whole truth: one has rows that it lacks, the other takes rows back."""
COMPANIONS = (*LOGS, SHM)

_COMPANION_HEADERS = {
    WAL: (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83"),
    JOURNAL: (b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7",),
    SHM: (b"\x18\xe2\x2d\0", b"\0\x2d\xe2\x18"),
}


def is_database(data: bytes | None) -> bool:
    return data is not None and data.startswith(HEADER)


def is_companion(path: str, start_of: Callable[[str], bytes | None]) -> bool:
    """Whether SQLite keeps this file for a database. `start_of` gives a file's first bytes, or `None` if it is absent.

    Such a file never travels: beside any other version of its database it would corrupt that.
    """
    suffix = next(filter(path.endswith, COMPANIONS), None)
    if suffix is None:
        return False
    database = start_of(path.removesuffix(suffix))
    if is_database(database) or database == b"":  # A database is empty until its first commit.
        return True
    # It may have outlived its database.
    own = start_of(path)
    return own is not None and (own.startswith(_COMPANION_HEADERS[suffix]) or (not own and suffix != JOURNAL))
