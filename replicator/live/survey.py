"""What the last scan found in the trees, so that the next walks only where a stamp has changed.

Every path is still looked at, but in one sweep. Losing the survey only costs time.
"""

import sys
from bisect import bisect_left
from collections.abc import Iterable
from itertools import compress
from operator import itemgetter, ne
from pathlib import Path

from replicator.strategies.blobs import ancestors
from replicator.system import memo
from replicator.system.hashes import Stamp, stamps_at

UNSURE: Stamp = (0, 0, -1, 0)
"""No path has this stamp. A folder gets it if its own would not show every change of what a scan finds there."""
_FILE = "hashes-trees"
_FOLDER = ""
"""In the place of a file's entry."""
_VERSION = (1, *sys.version_info[:2], sys.getfilesystemencoding())

_Table = tuple[object, list[str], list[Stamp], list[str]]
"""The rules that it was made by, and then its columns: paths in order, their stamps and their entries."""


class Survey:
    def __init__(self, state_dir: Path) -> None:
        self._file = state_dir / _FILE
        stored = memo.load(self._file)
        self._tables: dict[str, _Table] = stored[1] if stored and stored[0] == _VERSION else {}
        self._trees: dict[str, TreeSurvey] = {}

    def of(self, tree: str) -> "TreeSurvey":
        if tree not in self._trees:
            self._trees[tree] = TreeSurvey(self._tables.get(tree, (None, [], [], [])))
        return self._trees[tree]

    def save(self, *, complete: bool) -> None:
        """After a `complete` scan, the trees that it did not ask for are forgotten."""
        tables = ({} if complete else self._tables) | {tree: each.table() for tree, each in self._trees.items()}
        tables = {tree: table for tree, table in tables.items() if table[1]}
        if tables != self._tables:
            memo.save(self._file, (_VERSION, tables))


class TreeSurvey:
    def __init__(self, table: _Table) -> None:
        self._rules, self._paths, self._stamps, self._entries = table
        self._changed: set[str] = set()
        """The paths whose stamp has changed, and the folders around them."""
        self._stays = bytearray(b"\1") * len(self._paths)
        """By row. After a sweep, only what the scan finds again does."""
        self._news: dict[str, tuple[Stamp, str]] = {}

    def sweep(self, root: str, rules: object) -> None:
        """Before a walk. `rules` stands for all that decides which of a folder's files a scan takes."""
        if rules != self._rules:
            rows = zip(self._stamps, self._entries, strict=True)
            self._rules, self._stamps = rules, [UNSURE if entry == _FOLDER else stamp for stamp, entry in rows]
        self._stays = bytearray(len(self._paths))
        now = stamps_at([f"{root}/{path}" for path in self._paths])
        for path in compress(self._paths, map(ne, now, self._stamps)):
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
        if row is None or self._stamps[row] != stamp:
            return ""
        self._stays[row] = True
        return self._entries[row]

    def note(self, path: str, stamp: Stamp, entry: str = _FOLDER) -> None:
        row = self._row(path)
        if row is not None and (self._stamps[row], self._entries[row]) == (stamp, entry):
            self._stays[row] = True
        else:
            self._news[path] = stamp, entry

    def learn(self, path: str, stamp: Stamp, entry: str) -> None:
        """A file that was just written need not be read back. Its folder has yet to be listed."""
        self.note(path, stamp, entry)
        self.note(path.rpartition("/")[0], UNSURE)

    def has_all(self, paths: Iterable[str]) -> bool:
        """Whether this scan has taken or noted each of these."""
        rows = (self._row(path) for path in paths if path not in self._news)
        return all(row is not None and self._stays[row] for row in rows)

    def table(self) -> _Table:
        paths = list(compress(self._paths, self._stays))
        stamps, entries = list(compress(self._stamps, self._stays)), list(compress(self._entries, self._stays))
        for path, (stamp, entry) in sorted(self._news.items()):
            row = bisect_left(paths, path)
            rows = slice(row, row + (paths[row : row + 1] == [path]))
            paths[rows], stamps[rows], entries[rows] = [path], [stamp], [entry]
        return self._rules, paths, stamps, entries

    def _row(self, path: str) -> int | None:
        row = bisect_left(self._paths, path)
        return row if self._paths[row : row + 1] == [path] else None
