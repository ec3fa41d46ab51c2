"""Lists the files of a folder or an archive in the form that a commit has: for each path, "MODE ID".

No file is ever created under a name that an archive gives, and no link is followed.
"""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple, Self

from replicator.exclusions import is_excluded, is_forbidden
from replicator.settings.schema import Limits
from replicator.strategies.blobs import EXECUTABLE, PLAIN
from replicator.strategies.model import Unreadable
from replicator.strategies.text.regex import regex
from replicator.strategies.text.validity import DEEPEST_FOLDER
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.junctions import is_real_folder

LINK = "120000"
CHUNK = 2**20
_ABSOLUTE = regex(r"/|[A-Za-z]:/")
_NOT_ENTERED = regex(r"\.git|\.replicator|node_modules|__pycache__|\.venv|site-packages")
_HERMES_BULK = ("hermes-agent", "sessions", "logs", "cache", "checkpoints", "sandboxes", "node", "workspace")
"""Large folders of a home that never sync, so that listing them would only use up time and the limit on files."""


class _Blob(NamedTuple):
    size: int
    chunks: Callable[[], Iterator[bytes]]
    location: Path | None


class Listing:
    """The files of one source. An id is a running number and not a hash, so a file is read only if it is wanted."""

    def __init__(self, source: str, limits: Limits) -> None:
        self.source, self.limits = source, limits
        self.files: dict[str, str] = {}
        self.refused: dict[str, str] = {}
        """Members that no backup should have, with the reason."""
        self._blobs: list[_Blob] = []
        self._seen = self._unpacked = 0

    def count(self, unpacked: int = 0) -> None:
        """Count one member against the limits, before it is read. Raises once a limit is passed."""
        self._seen, self._unpacked = self._seen + 1, self._unpacked + unpacked
        if self._seen > self.limits.file_count:
            raise self._over(f"has over {self.limits.file_count:,} files", "file_count")
        if self._unpacked > self.limits.archive_size:
            raise self._over(f"unpacks to over {self.limits.archive_size:,} bytes", "archive_size")

    def add(
        self, name: str, mode: int, size: int, chunks: Callable[[], Iterator[bytes]], location: Path | None = None
    ) -> None:
        """List a file, or refuse it for its name. `chunks` reads it, and `location` is its path on this disk."""
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if not name.startswith("/") and not parts:
            return  # An archive's entry for its own top.
        path = "/".join(parts)
        if _ABSOLUTE.match(name) or ".." in parts:
            self.refused[name] = "its path leads out of the home"
        elif ".git" in parts:
            self.refused["/".join(parts[: parts.index(".git") + 1])] = "git's own folder never enters a home"
        elif is_excluded(path) and not is_forbidden(name) and ".replicator" not in parts:
            # state.db, credentials and our own state are excluded too, but are normal in a backup.
            self.refused[name] = "its name is reserved"
        else:
            self.files[path] = f"{_git_mode(mode)} {len(self._blobs)}"
            self._blobs.append(_Blob(size, chunks, location))

    def size(self, blob: str) -> int:
        return self._blobs[int(blob)].size

    def read(self, blob: str) -> bytes:
        return b"".join(self.stream(blob))

    def stream(self, blob: str) -> Iterator[bytes]:
        """Raises `Unreadable`."""
        return self._blobs[int(blob)].chunks()

    def location(self, blob: str) -> Path | None:
        return self._blobs[int(blob)].location

    def _over(self, what: str, setting: str) -> ReplicatorError:
        return ReplicatorError(
            f"{self.source} {what}",
            hint=f"if you trust it, raise the setting limits.{setting} in the home's .replicator/settings.yaml",
            state=UNCHANGED,
            kind="limit",
        )


class Spool:
    """Contents in one nameless temporary file, so that they neither fill memory nor outlive a killed run."""

    def __enter__(self) -> Self:
        self._file = TemporaryFile()
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, chunks: Iterable[bytes]) -> Callable[[], Iterator[bytes]]:
        start = self._file.seek(0, os.SEEK_END)
        self._file.writelines(chunks)
        return partial(self._chunks, start, self._file.tell())

    def _chunks(self, start: int, end: int) -> Iterator[bytes]:
        for offset in range(start, end, CHUNK):
            self._file.seek(offset)
            yield self._file.read(min(CHUNK, end - offset))


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, CHUNK), b"")


def list_folder(listing: Listing, top: Path, prefix: str = "") -> None:
    if prefix.count("/") > DEEPEST_FOLDER:
        listing.refused[prefix] = f"it is over {DEEPEST_FOLDER} folders deep"
        return
    with os.scandir(top / prefix) as scan:
        items = list(scan)
    is_home = any(item.name in ("config.yaml", "SOUL.md") for item in items) and "skills/" not in prefix
    for item in items:
        name = prefix + item.name
        try:
            if not is_real_folder(item):
                listing.count()
                status, path = item.stat(follow_symlinks=False), Path(item.path)
                listing.add(name, status.st_mode, status.st_size, partial(_file_chunks, path), path)
            elif not (_NOT_ENTERED.fullmatch(item.name) or (is_home and item.name in _HERMES_BULK)):
                list_folder(listing, top, f"{name}/")
        except OSError as error:
            listing.refused[name] = _cannot_read(error)


def _git_mode(mode: int) -> str:
    """Whatever is not a regular file counts as a link, and so is never read."""
    # A zip that was made on Windows gives no file type.
    if stat.S_IFMT(mode) not in (0, stat.S_IFREG):
        return LINK
    return EXECUTABLE if mode & stat.S_IXUSR else PLAIN


def _file_chunks(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            yield from chunks_of(file)
    except OSError as error:
        raise Unreadable(_cannot_read(error)) from None


def _cannot_read(error: OSError) -> str:
    return f"it cannot be read ({error.strerror})"
