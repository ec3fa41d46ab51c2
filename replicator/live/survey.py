"""What the last scan found in the trees, so that the next walks only where a stamp has changed.

Every path is still looked at, but in one sweep. Losing the survey only costs time.
"""

import sys
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from itertools import compress
from operator import itemgetter, ne
from pathlib import Path

from replicator.strategies.blobs import ancestors
from replicator.system import memo
from replicator.system.columns import packed_digests, packed_names, unpacked_digests, unpacked_names
from replicator.system.hashes import Stamp, digest_of, stamps_at

_UNSURE = -1
"""No stamp has this digest. A folder gets it if its own would not show every change of what a scan finds there."""
_FILE = "hashes-trees"
_FOLDER = ""
"""In the place of a file's entry."""
_VERSION = (2, *sys.version_info[:2], sys.maxsize, sys.getfilesystemencoding())

_Table = tuple[object, bytes, bytes, bytes]
"""The rules that it was made by, and then its columns: paths in order, the digests of their stamps, their entries."""


class Survey:
    def __init__(self, state_dir: Path, hearsay: Mapping[str, Stamp] = {}) -> None:
        """A path whose stamp is given as `hearsay` is looked at only if its folder has changed."""
        self._file, self._hearsay = state_dir / _FILE, hearsay
        stored = memo.load(self._file)
        self._tables: dict[str, _Table] = stored[1] if stored and stored[0] == _VERSION else {}
        self._trees: dict[str, TreeSurvey] = {}

    def of(self, tree: str) -> "TreeSurvey":
        if tree not in self._trees:
            self._trees[tree] = TreeSurvey(self._tables.get(tree, (None, b"", b"", b"")))
        return self._trees[tree]

    def sweep(self, tree: str, root: str, rules: object) -> None:
        """Before a walk. `rules` stands for all that decides which of a folder's files a scan takes."""
        self.of(tree).sweep(root, rules, self._hearsay)

    def save(self, *, complete: bool) -> None:
        """After a `complete` scan, the trees that it did not ask for are forgotten."""
        tables = ({} if complete else self._tables) | {tree: each.table() for tree, each in self._trees.items()}
        tables = {tree: table for tree, table in tables.items() if table[1]}
        if tables != self._tables:
            memo.save(self._file, (_VERSION, tables))


class TreeSurvey:
    def __init__(self, table: _Table) -> None:
        self._stored = table
        self._rules, paths, digests, entries = table
        self._paths, self._entries = unpacked_names(paths), unpacked_names(entries)
        self._digests = unpacked_digests(digests)
        self._stamps: list[Stamp] = []
        """By row, as the sweep found them."""
        self._changed: set[str] = set()
        """The paths whose stamp has changed, and the folders around them."""
        self._stays = bytearray(b"\1") * len(self._paths)
        """By row. After a sweep, only what the scan finds again does."""
        self._news: dict[str, tuple[int, str]] = {}

    def sweep(self, root: str, rules: object, hearsay: Mapping[str, Stamp]) -> None:
        if rules != self._rules:
            rows = zip(self._digests, self._entries, strict=True)
            self._rules, self._digests = rules, [_UNSURE if entry == _FOLDER else digest for digest, entry in rows]
        self._stays = bytearray(len(self._paths))
        self._stamps = _stamps(root, self._paths, hearsay)
        for path in compress(self._paths, map(ne, map(digest_of, self._stamps), self._digests)):
            self._changed.update((path, *ancestors(path)))

    def take(self, folder: str, stamps: dict[str, Stamp], files: dict[str, str]) -> bool:
        """Add all that the folder holds, at any depth, if none of it has changed."""
        row = None if folder in self._changed else self._row(folder)
        if row is None or self._entries[row] != _FOLDER:
            return False
        stamps[folder], self._stays[row] = self._stamps[row], True
        # In the order of texts, `0` comes next after `/`.
        inside = slice(bisect_left(self._paths, f"{folder}/"), bisect_left(self._paths, f"{folder}0"))
        paths = self._paths[inside]
        stamps.update(zip(paths, self._stamps[inside], strict=True))
        files.update(filter(itemgetter(1), zip(paths, self._entries[inside], strict=True)))
        self._stays[inside] = b"\1" * len(paths)
        return True

    def entry(self, path: str, stamp: Stamp) -> str:
        """Of a file that has not changed, and else empty."""
        row = self._row(path)
        if row is None or self._digests[row] != digest_of(stamp):
            return ""
        self._stays[row] = True
        return self._entries[row]

    def note(self, path: str, stamp: Stamp | None, entry: str = _FOLDER) -> None:
        """A folder with no `stamp` is listed again by the next scan."""
        row, digest = self._row(path), digest_of(stamp) if stamp else _UNSURE
        if row is not None and (self._digests[row], self._entries[row]) == (digest, entry):
            self._stays[row] = True
        else:
            self._news[path] = digest, entry

    def learn(self, path: str, stamp: Stamp, entry: str) -> None:
        """A file that was just written need not be read back. Its folder has yet to be listed."""
        self.note(path, stamp, entry)
        self.note(path.rpartition("/")[0], None)

    def has_all(self, paths: Iterable[str]) -> bool:
        """Whether this scan has taken or noted each of these."""
        rows = (self._row(path) for path in paths if path not in self._news)
        return all(row is not None and self._stays[row] for row in rows)

    def table(self) -> _Table:
        if self._rules == self._stored[0] and all(self._stays) and not self._news:
            return self._stored
        paths = list(compress(self._paths, self._stays))
        digests, entries = list(compress(self._digests, self._stays)), list(compress(self._entries, self._stays))
        for path, (digest, entry) in sorted(self._news.items()):
            row = bisect_left(paths, path)
            rows = slice(row, row + (paths[row : row + 1] == [path]))
            paths[rows], digests[rows], entries[rows] = [path], [digest], [entry]
        return self._rules, packed_names(paths), packed_digests(digests), packed_names(entries)

    def _row(self, path: str) -> int | None:
        row = bisect_left(self._paths, path)
        return row if self._paths[row : row + 1] == [path] else None


def _stamps(root: str, paths: list[str], hearsay: Mapping[str, Stamp]) -> list[Stamp]:
    if not hearsay:
        return stamps_at(root, paths)
    heard = zip(paths, map(hearsay.get, paths), strict=True)
    return [stamp or stamps_at(root, [path])[0] for path, stamp in heard]
