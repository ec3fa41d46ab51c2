"""Gives a plan the contents that it asks for, each checked against its id."""

from functools import cached_property

from replicator.git.model import LostBlob
from replicator.live.databases import read_as_saved
from replicator.live.model import Scan
from replicator.repo.view import View
from replicator.strategies.blobs import EXECUTABLE, PLAIN, blob_id
from replicator.strategies.model import Changed, Unreadable
from replicator.system.open_files import CarefulReader

_MOST_RETAINED = 56 * 10**6
_LARGEST_RETAINED = 10**6


class BlobReader:
    """Gives a blob from the home if a scanned file has it, and else from the cache."""

    def __init__(self, scan: Scan, view: View, size_limit: int) -> None:
        self._scan, self._view, self._size_limit = scan, view, size_limit
        self._retained = dict(scan.copies)
        self._room = _MOST_RETAINED
        self._last = "", b""

    def read(self, blob: str) -> bytes:
        """A file is read to be screened and again to be sent or written, so it is retained while there is room."""
        if blob in self._retained:
            return self._retained[blob]
        if blob == self._last[0]:
            return self._last[1]
        self._last = "", b""  # Two large files need not be in memory at once.
        path = self._paths.get(f"{PLAIN} {blob}") or self._paths.get(f"{EXECUTABLE} {blob}")
        data = self._from_home(path, blob) if path else self._from_cache(blob)
        if len(data) <= min(self._room, _LARGEST_RETAINED):
            self._retained[blob] = data
            self._room -= len(data)
        self._last = blob, data
        return data

    @cached_property
    def _paths(self) -> dict[str, str]:
        """By entry."""
        paths: dict[str, str] = {}
        for tree in (self._scan.files, *self._scan.stock.values()):
            paths.update(zip(tree.values(), tree, strict=True))
        return paths

    def _from_home(self, path: str, blob: str) -> bytes:
        try:
            if path in self._scan.databases:
                data = read_as_saved(self._scan.at(path), CarefulReader(self._size_limit))
            else:
                with open(self._scan.at(path), "rb", buffering=0) as file:
                    data = file.read()
        except (OSError, Unreadable):
            data = None
        if data is None or blob_id(data) != blob:
            raise Changed(f"{path} changed during the run")
        return data

    def _from_cache(self, blob: str) -> bytes:
        try:
            return self._view.read_blob(blob)
        except LostBlob:
            # No commit has it: it was a base that only the cache kept, and the cache has been rebuilt since.
            raise Unreadable("its base is lost") from None
