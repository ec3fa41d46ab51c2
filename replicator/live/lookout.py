"""Notices writes to what a home syncs, for a process that stays running.

The trees may hold thousands of files, so the system reports their changes, through watchfiles. The few other paths
are looked at in turn. That follows links, outlives a replaced home, and never wakes for `state.db` or the logs,
which lie beside them.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from watchfiles import Change

# Its generator starts to watch only once it is asked, so a write during the first run would be missed.
from watchfiles._rust_notify import RustNotify, WatchfilesRustInternalError

from replicator.catalog import IGNORE_FILE, Catalog, Place
from replicator.home import Home
from replicator.live.scan import load_catalog
from replicator.live.witness import Witness
from replicator.settings.file import load_settings
from replicator.settings.schema import Settings
from replicator.system.errors import ReplicatorError
from replicator.system.hashes import stamp_of


class Seen(NamedTuple):
    """What has happened to the files that sync."""

    written: bool = False
    removed: bool = False


class _Folder(NamedTuple):
    """The mark of a folder, which stays the same whatever happens inside it."""

    device: int
    inode: int


class Lookout:
    def __init__(self, home: Home) -> None:
        self._home, self._settings = home, Settings()
        self._setup = [str(home.settings_file), f"{home.root}/{IGNORE_FILE}"]
        self._marks: dict[str, object] = {}
        self._profiles: list[str] = []
        self._tops: dict[str, str] = {}
        """By the path at which the system knows a tree: its path in the home."""
        self._watcher: RustNotify | None = None
        self.failure = ""
        """Why the system does not report on the trees, if it does not."""
        self.witness = Witness()
        """It hears of nothing while there is a `failure`."""

    def start(self) -> None:
        """Begin anew, with the home as it is now. A run must follow, for what was written before."""
        self.close()
        self._marks = {path: _mark(path) for path in (*self._setup, f"{self._home.root}/profiles")}
        self._profiles = self._profile_names()
        with suppress(ReplicatorError, OSError):  # The run reports it, and a correction changes a mark.
            self._settings = load_settings(self._home)
        paths = [path for place in self._places() for path in self._paths_of(place)]
        self._marks |= {path: _mark(path) for path in paths if path not in self._marks}
        folders = [path for path in paths if isinstance(self._marks[path], _Folder)]
        trees = [path for path in folders if not path.startswith(tuple(f"{outer}/" for outer in folders))]
        # macOS reports real paths, whatever it was given.
        self._tops = {os.path.realpath(tree): tree.removeprefix(f"{self._home.root}/") for tree in trees}
        try:
            self._watcher = RustNotify(
                list(self._tops),
                debug=False,
                force_polling=False,
                poll_delay_ms=0,
                recursive=True,
                ignore_permission_denied=False,
            )
        except (OSError, ValueError, WatchfilesRustInternalError) as error:
            self.failure = str(error).partition(" (Error {")[0] or type(error).__name__  # The rest repeats it.

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        self._watcher, self.failure = None, ""
        self.witness.forget()

    def look(self) -> Seen:
        """What has happened since the last look. It does not wait."""
        marks = {path: _mark(path) for path in self._marks}
        changed = [path for path, mark in marks.items() if mark != self._marks[path]]
        removed = any(marks[path] is None and not path.endswith("-wal") for path in changed)
        if self._has_new_layout(changed, marks):
            self.start()
            return Seen(True, removed)
        self._marks = marks
        in_trees = self._look_in_trees()
        return Seen(bool(changed) or in_trees.written, removed or in_trees.removed)

    def _has_new_layout(self, changed: list[str], marks: dict[str, object]) -> bool:
        for path in changed:
            if path in self._setup or isinstance(marks[path], _Folder) or isinstance(self._marks[path], _Folder):
                return True
        return marks[f"{self._home.root}/profiles"] is not None and self._profile_names() != self._profiles

    def _look_in_trees(self) -> Seen:
        try:
            events = (
                self._watcher.watch(debounce_ms=0, step_ms=1, timeout_ms=1, stop_event=None)
                if self._watcher
                else "timeout"
            )
        except WatchfilesRustInternalError:  # For a name that is not UTF-8, or a folder that could not be watched.
            self.start()
            return Seen(True)
        if isinstance(events, str):
            return Seen()
        catalog = self._catalog()
        synced = {(change, path) for change, path in events if self._is_worth_a_run(catalog, path)}
        added = {path for change, path in synced if change == Change.added}
        deleted = {path for change, path in synced if change == Change.deleted}
        # An editor's temporary file comes and goes.
        lasting = {path for _, path in synced if path not in added or os.path.lexists(path)}
        self._tell_witness({path for _, path in events}, lasting)
        # The system's watch does not follow a new link, and says nothing if it has no room for a new folder.
        if any(map(os.path.isdir, added)) or deleted & self._tops.keys():
            self.start()
        return Seen(bool(synced), any(not os.path.lexists(path) for path in deleted - added))

    def _tell_witness(self, reported: set[str], lasting: set[str]) -> None:
        """A name that it does not know may be one that it does in another spelling, so then it knows nothing."""
        self.witness.hear_of(map(self._in_home, reported))
        unknown = (path for path in map(self._in_home, lasting) if path not in (self.witness.stamps or ()))
        if any(f"{self._home.root}/{path}" not in self._marks for path in unknown):
            self.witness.forget()

    def _is_worth_a_run(self, catalog: Catalog, location: str) -> bool:
        """A log in a skill's folder syncs too, but may be written without end. It goes with the next run."""
        path = self._in_home(location)
        return not path.endswith(".log") and catalog.place(f"{path}/" if os.path.isdir(location) else path) is not None

    def _in_home(self, location: str) -> str:
        for top, tree in self._tops.items():
            if f"{location}{os.sep}".startswith(f"{top}{os.sep}"):
                return tree + location[len(top) :].replace(os.sep, "/")
        return ""

    def _catalog(self) -> Catalog:
        """A new one each time, since a catalog remembers every path that it was asked about."""
        try:
            return load_catalog(self._home, self._settings)
        except (ReplicatorError, OSError):
            return Catalog(Settings())

    def _profile_names(self) -> list[str]:
        try:
            return sorted(os.listdir(f"{self._home.root}/profiles"))
        except OSError:
            return []

    def _places(self) -> Iterator[Place]:
        catalog = self._catalog()
        yield from catalog.places("")
        for name in filter(catalog.selects_profile, self._profiles):
            yield from catalog.places(f"profiles/{name}/")

    def _paths_of(self, place: Place) -> list[str]:
        path = f"{self._home.root}/{place.path}"
        return [path, f"{os.path.realpath(path)}-wal"] if place.artifact.is_database else [path]


def _mark(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    if stat.S_ISDIR(status.st_mode):
        return _Folder(status.st_dev, status.st_ino)
    if path.endswith("-wal"):
        # Merely reading a database, as a run does, makes an empty log or touches the one that is there.
        return (status.st_mtime_ns, status.st_size) if status.st_size else None
    return stamp_of(status)
