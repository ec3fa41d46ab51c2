"""Carries a plan's writes into the home. Each path is old or final at every moment, and none is lost.

What changed since the scan is skipped: its base stays, so the next run merges it.
"""

import errno
import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from replicator.engine.journal import Journal, Ready
from replicator.engine.undo_log import UndoLog
from replicator.exclusions import is_excluded
from replicator.git.model import MissingObject
from replicator.live.documents import Document, read_document, vector_size
from replicator.plan.model import Given, Moved, Write
from replicator.plan.screening import harmless
from replicator.plan.state import WHOLE, Advance
from replicator.strategies.blobs import EXECUTABLE, ancestors, blob_id, blob_of, enclosing, mode_of
from replicator.strategies.files.names import folded
from replicator.strategies.model import Unreadable
from replicator.strategies.registry import strategy_named
from replicator.strategies.skills.merge import MANIFEST
from replicator.system import disk
from replicator.system.errors import ReplicatorError
from replicator.system.hashes import Stamp, is_only_renamed, is_settled, stamp_at
from replicator.system.locks import LockTimeout, file_lock
from replicator.system.progress import tracked

if TYPE_CHECKING:
    from replicator.engine.new_folders import Folder, NewFolders

MOVED = "it changed during the run"
_LOCK_WAIT = 10
_FATAL = (errno.ENOSPC, errno.EDQUOT, errno.EIO)


class Applier:
    def __init__(
        self, given: Given, journal: Journal, undo: UndoLog, size_limit: int, *, foreign: bool = False
    ) -> None:
        """Writes from a `foreign` source say nothing about the remote, so they leave the base alone."""
        self._given, self._scan, self._journal, self._undo = given, given.scan, journal, undo
        self._size_limit, self._foreign = size_limit, foreign
        self._skipped: dict[str, str] = {}
        self._touched: set[str] = set()
        self._token = os.urandom(4).hex()
        self._count = 0
        self._nearest: dict[str, str] = {}
        self.stamps: dict[str, Stamp] = {}
        """Of the files that arrived, where any later edit must change it."""

    def apply(self, writes: list[Write], unscreened: Collection[str] = ()) -> dict[str, str]:
        """Returns the paths that were skipped, with the reason. This is the one way into a home."""
        for write in writes:
            if is_excluded(write.path) or self._given.catalog.place(write.path) != write.place:
                raise ReplicatorError(f"{write.path} is excluded and cannot enter the home", kind="excluded")
        if self._foreign:
            writes = [write._replace(advance=Advance.none()) for write in writes]
        self._journal.checkpoint()  # The steps that the journal will record build on this state.
        if unscreened:
            writes = self._in_haste(writes, unscreened)
        # Files come first, so that a job never arrives before its script or skill.
        self._files([write for write in writes if write.units is None])
        for write in (write for write in writes if write.units is not None):
            self._nearest.clear()
            with self._skipping(write.path):
                self._document(write)
        disk.flush_all([folder for folder in self._touched if os.path.isdir(folder)])
        self._journal.checkpoint()
        self._undo.withdraw(self._skipped)
        return self._skipped

    @contextmanager
    def _skipping(self, path: str) -> Iterator[None]:
        try:
            yield
        except Moved:
            self._skipped[path] = MOVED
        except Unreadable as error:
            self._skipped[path] = str(error)
        except LockTimeout:
            self._skipped[path] = "Hermes kept it locked"
        except OSError as error:
            if error.errno in _FATAL:
                raise
            self._skipped[path] = f"it cannot be written ({error.strerror})"

    def _in_haste(self, writes: list[Write], unscreened: Collection[str]) -> list[Write]:
        """Returns the writes that remain. After any trouble none does: all are left to a pass without haste."""
        from replicator.engine.new_folders import NewFolders
        from replicator.parallel import WorkerFailed

        given, arrived = self._given, set[str]()
        new = NewFolders(given, writes)
        try:
            for write in new.others:
                if write.entry and write.path in unscreened:
                    harmless(given.contents.read(blob_of(write.entry)), given.context)
            for folder in self._new_folders(new) if new.folders else ():
                arrived.update(write.path for write in folder.writes)
        except (Unreadable, WorkerFailed, MissingObject, OSError) as error:
            if isinstance(error, OSError) and error.errno in _FATAL:
                raise
            self._skipped |= {write.path: MOVED for write in writes if write.path not in arrived}
            return []
        return new.others

    def _new_folders(self, new: "NewFolders") -> Iterator["Folder"]:
        """Yields each once it is in the home."""
        self._journal.stage([new.staging])
        stamps, ready = new.build(), []
        for folder in new.folders:
            ready.append(Ready(folder.target, folder.staged, None, Advance.joined(w.advance for w in folder.writes)))
            for write in folder.writes:
                self._undo.add(write.path, {}, {WHOLE: str(write.entry)}, None)
        self._undo.flush()
        self._journal.ready(ready)
        now = time.time_ns()
        for folder, item in zip(new.folders, ready, strict=True):
            self._commit(item)
            self.stamps |= {w.path: stamps[w.path] for w in folder.writes if is_settled(stamps[w.path], now)}
            yield folder

    def _files(self, writes: list[Write]) -> None:
        if not writes:
            return
        targets = {write.path: self._target(write) for write in writes}
        staged = {write.path: self._temp_beside(targets[write.path]) for write in writes if write.entry}
        self._journal.stage(list(staged.values()))
        ready = {}
        for write in tracked(writes, "Receiving"):
            with self._skipping(write.path):
                ready[write.path] = self._stage_file(write, targets[write.path], staged.get(write.path))
        disk.flush_all([item.staged for item in ready.values() if item.staged])
        self._undo.flush()
        self._journal.ready(list(ready.values()))

        edited = {write.group for write in writes if write.group and self._is_edited(write)}
        unlinked = self._deleted_links(writes)
        for write in _in_order([write for write in writes if write.path in ready]):
            with self._skipping(write.path):
                if write.entry is None and write.group in edited:
                    raise Moved
                self._commit_file(write, ready[write.path], enclosing(write.path, unlinked))
            if write.group and write.path in self._skipped:
                edited.add(write.group)

    def _stage_file(self, write: Write, target: str, staged: str | None) -> Ready:
        old = self._old_entry(write.path)
        live = None
        if old:
            with suppress(FileNotFoundError):
                live = Path(target).read_bytes()
            if live is None or blob_id(live) != blob_of(old):
                raise Moved
        if write.entry and staged:
            existing = os.stat(target) if old else None
            mode = (existing.st_mode & 0o777) if existing else 0o644
            executable = mode_of(write.entry) == EXECUTABLE
            if executable != bool(mode & 0o100):
                mode = mode | (mode & 0o444) >> 2 if executable else mode & ~0o111
            disk.write_new(staged, self._given.contents.read(blob_of(write.entry)), mode, flush=False)
            disk.give_to_owner(staged, existing or os.stat(os.path.dirname(staged)))
        self._undo.add(write.path, {WHOLE: old} if old else {}, {WHOLE: write.entry} if write.entry else {}, live)
        return Ready(target, staged, self._scan.stamps[write.path] if old else None, write.advance)

    def _commit_file(self, write: Write, ready: Ready, link: str | None) -> None:
        if link:  # The skill leaves this home; its folder elsewhere is not ours to empty.
            disk.remove(self._at(link))
            self._touched.add(os.path.dirname(self._at(link)))
            self._journal.advance(ready.advance)
            return
        if ready.stamp is None and os.path.isdir(ready.target):
            _remove_empty_tree(ready.target)
        staged = stamp_at(ready.staged) if ready.staged else None
        self._commit(ready)
        if staged and (placed := stamp_at(ready.target)) and is_only_renamed(staged, placed):
            self.stamps[write.path] = placed
        if write.entry is None:
            for folder in ancestors(write.path):
                if len(folder) <= len(write.place.path) or not _remove_if_empty(self._at(folder)):
                    break
                self._touched.add(os.path.dirname(self._at(folder)))

    def _commit(self, ready: Ready) -> None:
        folder = os.path.dirname(ready.target)
        if ready.staged and ready.stamp is None:
            self._touched.update(map(os.path.dirname, disk.make_folders(folder)))
        if stamp_at(ready.target) != ready.stamp or (ready.stamp is None and os.path.lexists(ready.target)):
            raise Moved
        if ready.staged:
            disk.rename(ready.staged, ready.target)
        else:
            disk.remove(ready.target)
        self._touched.add(folder)
        self._journal.advance(ready.advance)

    def _document(self, write: Write) -> None:
        place, units = write.place, write.units or {}
        scanned = self._scan.documents.get(write.path) or Document(place, self._at(write.path), None, None)
        if place.artifact.strategy == "memory" and f"{place.profile}config.yaml" in self._skipped:
            raise Moved  # Its fit was judged by the limit in the config that did not arrive.
        lock = self._lock_of(write)
        self._touched.update(map(os.path.dirname, disk.make_folders(os.path.dirname(lock or scanned.location))))
        with file_lock(lock, _LOCK_WAIT) if lock else nullcontext():
            target = os.path.realpath(scanned.location)
            stamp = stamp_at(target)
            fresh = read_document(place, target, self._given.context, self._size_limit)
            if (fresh.projection, fresh.broken) != (scanned.projection, scanned.broken):
                raise Moved
            strategy = strategy_named(place.artifact.strategy)
            data = strategy.embed(units, None if fresh.broken else fresh.live, self._given.context)
            self._undo.add(write.path, fresh.units, units, fresh.live)
            self._undo.flush()
            if place.artifact.strategy == "facts":
                self._import_facts(write, fresh, data)
            else:
                self._replace(write, target, stamp, data)

    def _replace(self, write: Write, target: str, stamp: Stamp | None, data: bytes) -> None:
        emptied = not data and write.place.artifact.strategy in ("soul", "agents") and target == self._real(write.path)
        staged = None if emptied else self._temp_beside(target)
        if staged:
            self._journal.stage([staged])
            existing = os.stat(target) if stamp else None
            disk.write_new(staged, data, existing.st_mode & 0o777 if existing else 0o600)
            disk.give_to_owner(staged, existing or os.stat(os.path.dirname(staged)))
        ready = Ready(target, staged, stamp, write.advance)
        self._journal.ready([ready])
        self._commit(ready)

    def _import_facts(self, write: Write, fresh: Document, data: bytes) -> None:
        from replicator.live.facts import import_facts

        old, new = (set(export.decode().split("\n")) for export in (fresh.live or b"", data))
        ready = Ready(fresh.location, None, None, write.advance, (sorted(new - old - {""}), sorted(old - new - {""})))
        config = self._scan.documents.get(f"{write.place.profile}config.yaml")
        size = vector_size(config.units if config else {})
        if fresh.live is None:  # A new database is built beside its place.
            folder, name = os.path.split(os.path.realpath(fresh.location))
            self._journal.stage([f"{folder}/{disk.TEMP_PREFIX}{name}"])
        if not import_facts(Path(fresh.location), fresh.live, data, size, lambda: self._journal.ready([ready])):
            raise Moved
        self._journal.advance(write.advance)

    def _is_edited(self, write: Write) -> bool:
        """Whether Hermes touched this file, or added one beside it, in a skill that is about to go."""
        if write.path in self._skipped:
            return True
        if write.entry or stamp_at(self._at(write.path)) != self._scan.stamps[write.path]:
            return write.entry is None
        folder = write.path.rpartition("/")[0]
        paths = (f"{folder}/{name}" for name in os.listdir(self._at(folder)))
        known = (self._scan.stamps, self._scan.ignored, self._scan.held)
        return any(self._given.catalog.place(path) and not any(path in seen for seen in known) for path in paths)

    def _deleted_links(self, writes: list[Write]) -> set[str]:
        removed = {write.path for write in writes if write.entry is None}
        links = {link for link in self._scan.links if f"{link}/{MANIFEST}" in removed}
        staying = [
            path for path in (*self._scan.files, *(write.path for write in writes)) if links and path not in removed
        ]
        return links - {folder for path in staying for folder in ancestors(path)}

    def _old_entry(self, path: str) -> str | None:
        folder = enclosing(path, self._scan.stock)
        return (self._scan.stock[folder] if folder else self._scan.files).get(path)

    def _lock_of(self, write: Write) -> str:
        lock = write.place.artifact.lock
        return lock and self._at(lock if lock.startswith(".replicator/") else write.place.profile + lock)

    def _target(self, write: Write) -> str:
        """A write goes through a link, so that the link stays. A removal takes the link itself."""
        path = self._at(write.path)
        return (
            os.path.realpath(path) if write.entry and write.path in self._scan.stamps and os.path.islink(path) else path
        )

    def _temp_beside(self, target: str) -> str:
        """A name on the target's own mount. A hidden file, unlike a folder, is never taken for a skill."""
        self._count += 1
        return f"{self._nearest_folder(os.path.dirname(target))}/{disk.TEMP_PREFIX}{self._token}-{self._count}"

    def _nearest_folder(self, folder: str) -> str:
        if folder not in self._nearest:
            self._nearest[folder] = folder if os.path.isdir(folder) else self._nearest_folder(os.path.dirname(folder))
        return self._nearest[folder]

    def _real(self, path: str) -> str:
        return os.path.join(os.path.realpath(self._scan.root), path)

    def _at(self, path: str) -> str:
        return f"{self._scan.root}/{path}"


def _in_order(writes: list[Write]) -> list[Write]:
    """A skill is seen only once it is whole: its SKILL.md arrives last and goes first.

    Removals follow what they make room for, so that a moved skill is never in neither place, unless their
    name is in the way.
    """
    removing = any(write.entry is None for write in writes)
    arriving = {folded(write.path) for write in writes if write.entry} if removing else set()
    folders = {folder for path in arriving for folder in ancestors(path)}

    def rank(write: Write) -> int:
        manifest = write.path.endswith(f"/{MANIFEST}")
        if write.entry:
            return 2 if manifest else 1
        if folded(write.path) in folders or enclosing(folded(write.path), arriving):
            return 0
        return 3 if manifest else 4

    return sorted(writes, key=rank)


def _remove_if_empty(folder: str) -> bool:
    try:
        os.rmdir(folder)
    except OSError:
        return False
    return True


def _remove_empty_tree(top: str) -> None:
    for folder, _, _ in os.walk(top, topdown=False):
        _remove_if_empty(folder)
