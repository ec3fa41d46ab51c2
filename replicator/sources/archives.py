"""Lists a zip (`hermes backup`) or a tar archive (`hermes profile export`) in bounded memory and time."""

import bz2
import gzip
import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from replicator.exclusions import is_forbidden
from replicator.sources.listing import CHUNK, Listing, Spool, chunks_of
from replicator.strategies.model import Unreadable
from replicator.system.errors import UNCHANGED, ReplicatorError

_LONGEST_NAME = 4096
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError, ValueError)
_PACKERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


def list_archive(listing: Listing, path: Path, spool: Spool, stack: ExitStack) -> None:
    """Members can be read until `stack` closes."""
    with open(path, "rb") as file:
        head = file.read(8)
    try:
        if head.startswith(b"PK"):
            _list_zip(listing, stack.enter_context(zipfile.ZipFile(path)))
        else:
            opener = next((opener for magic, opener in _PACKERS.items() if head.startswith(magic)), open)
            with opener(path, "rb") as file:
                _list_tar(listing, file, spool)
    except (*_DAMAGE, NotImplementedError, RecursionError, OSError) as error:
        # gzip and bz2 report damage as an OSError without a number. One with a number is the disk's.
        if isinstance(error, OSError) and error.errno:
            raise
        raise ReplicatorError(
            f"{path} is not a zip or tar archive, or it is damaged or cut short",
            hint="give a repo, a folder, or what hermes backup or hermes profile export wrote",
            state=UNCHANGED,
            kind="bad-archive",
        ) from None


def _list_zip(listing: Listing, archive: zipfile.ZipFile) -> None:
    for member in archive.infolist():
        # PowerShell writes backslashes.
        name = member.filename.replace("\\", "/")
        # A state.db is often most of a backup. In a zip it is never unpacked, so its size does not count.
        listing.count(0 if is_forbidden(name) else member.file_size)
        if not name.endswith("/"):
            listing.add(name, member.external_attr >> 16, member.file_size, partial(_unzipped, archive, member))


def _unzipped(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    if member.flag_bits & 1:
        raise Unreadable("it is encrypted; unpack the archive and merge the folder")
    # With any other compression, zipfile may unpack far more at once than the size that the member declares.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Unreadable("its compression is not deflate; unpack the archive and merge the folder")
    try:
        with archive.open(member) as file:
            yield from chunks_of(file)
    except (*_DAMAGE, NotImplementedError, OSError):
        raise Unreadable("it is damaged in the archive") from None


def _list_tar(listing: Listing, file: IO[bytes], spool: Spool) -> None:
    """Copy each member into `spool` in one pass, since going back in a compressed stream means starting over."""
    with tarfile.open(fileobj=cast(IO[bytes], _SmallReads(file)), mode="r:") as archive:
        counted = 0
        for member in archive:
            if member.size < 0 or len(member.name) > _LONGEST_NAME:
                raise tarfile.ReadError
            # Headers can be as large as contents, so they count too. tarfile keeps them all, so they are emptied.
            listing.count(max(0, member.offset_data - counted) + member.size)
            counted = member.offset_data + member.size
            member.pax_headers, member.linkname = {}, ""
            if member.isdir():
                continue
            content = archive.extractfile(member) if member.isreg() and not is_forbidden(member.name) else None
            chunks = spool.add(chunks_of(content) if content else ())
            kind = stat.S_IFREG if member.isreg() else stat.S_IFLNK
            listing.add(member.name, kind | member.mode & 0o777, member.size, chunks)


class _SmallReads:
    """A file that refuses large reads. tarfile would read an extended header whole, whatever size it claims."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.seek, self.tell = file, file.seek, file.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= 2 * CHUNK:
            raise tarfile.ReadError
        return self._file.read(size)
