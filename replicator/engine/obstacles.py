"""Frees the name under which a new file is to arrive, or says truly what stands in its way."""

import os
from collections.abc import Iterator

from replicator.catalog import Catalog, is_debris, profile_of
from replicator.live.model import Scan
from replicator.strategies.blobs import ancestors, enclosing
from replicator.strategies.files.names import composed, folded
from replicator.strategies.model import Changed, Unreadable
from replicator.strategies.text.regex import regex
from replicator.system import disk
from replicator.system.hashes import stamp_at
from replicator.system.junctions import is_real_folder

DEAD_LINK = "a link to nothing is in its place; remove that link"

_MAY_HOLD_WORK = regex(r"\.bak/|\.sw[po]$|-(wal|journal)$")
"""Debris that no program can make again: a backup, an editor's unsaved text, the log of a database."""


class Obstacles:
    """For one apply. The removals that free a name have been made before it is asked for."""

    def __init__(self, scan: Scan, catalog: Catalog) -> None:
        self._scan, self._catalog = scan, catalog
        self._cleared: set[str] = set()
        """Folders that a file can enter."""

    def clear(self, path: str) -> None:
        """Raises `Changed` if Hermes has just put something there, and `Unreadable` for anything else that stays."""
        if path.rpartition("/")[0] not in self._cleared:
            for folder in reversed(list(ancestors(path))):
                if folder not in self._cleared:
                    self._clear_folder(folder)
                    self._cleared.add(folder)
        location = self._scan.at(path)
        if not os.path.lexists(location):
            return
        if is_real_folder(location):
            self._remove_leftovers(path)
        elif (listed := self._other_spelling(path)) is not None:
            raise Unreadable(f"its name clashes with {listed} in this home")
        elif not os.path.exists(location):
            raise Unreadable(DEAD_LINK)
        else:
            raise self._blocked_by(path)

    def _clear_folder(self, folder: str) -> None:
        location = self._scan.at(folder)
        if not os.path.isdir(location):
            if os.path.lexists(location):
                raise self._blocked_by(folder)
        elif folder not in self._scan.stamps and (listed := self._other_spelling(folder)) is not None:
            self._respell(listed, folder)

    def _other_spelling(self, path: str) -> str | None:
        """On a case-blind disk, the path under which it really has this file or folder, if that is another."""
        parent, slash, name = path.rpartition("/")
        names = os.listdir(self._scan.at(parent))
        if composed(name) in map(composed, names):
            return None
        return next((parent + slash + other for other in names if folded(other) == folded(name)), None)

    def _respell(self, old: str, new: str) -> None:
        """The folder was renamed in case alone. What does not sync kept it alive here, and would keep its old name."""
        if any(self._catalog.place(new + path.removeprefix(old)) for path in self._files_in(old)):
            raise Unreadable(f"its name clashes with {old} in this home")
        source, target = self._scan.at(old), self._scan.at(new)
        disk.rename(source, target)
        if self._other_spelling(new) is not None:
            # Linux's FAT drivers see one name in the two, and do nothing.
            disk.rename(source, disk.staged_name(target))
            disk.rename(disk.staged_name(target), target)
        disk.flush_path(os.path.dirname(target))

    def _remove_leftovers(self, folder: str) -> None:
        """The folder has become a file, and its own files are gone by now. Caches go with it, and nothing else does."""
        leftovers = list(self._files_in(folder))
        for path in leftovers:
            if not is_debris(path.removeprefix(profile_of(path))) or _MAY_HOLD_WORK.search(path):
                raise self._blocked_by(path)
        # One by one, since to remove the tree would take along what was saved there just now.
        for path in leftovers:
            disk.remove(self._scan.at(path))
        for location, _, _ in os.walk(self._scan.at(folder), topdown=False):
            disk.remove_empty_folder(location)

    def _files_in(self, folder: str) -> Iterator[str]:
        """All but folders, at any depth. No link is followed."""
        with os.scandir(self._scan.at(folder)) as listing:
            items = sorted((item.name, is_real_folder(item)) for item in listing)
        for name, is_folder in items:
            if is_folder:
                yield from self._files_in(f"{folder}/{name}")
            else:
                yield f"{folder}/{name}"

    def _blocked_by(self, path: str) -> Unreadable:
        if not self._catalog.place(path) or enclosing(path, self._scan.ignored):
            return Unreadable(f"{path} is in its way, and does not sync; move that away")
        if stamp_at(self._scan.at(path)) != self._scan.stamps.get(path):
            return Changed()
        return Unreadable(f"{path} is in its way")
