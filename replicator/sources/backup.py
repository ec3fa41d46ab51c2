"""Gives a backup of a home the form of our repo. Its own files stay, except that the home's path becomes portable."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from replicator.catalog import ARTIFACTS, BUNDLED_MANIFEST, CONFIG, SKILL_FLAGS, Artifact, Catalog, profile_of
from replicator.live.databases import with_logs
from replicator.live.stock import HUB_LOCK, Stock, by_skill, descriptions, skill_folders
from replicator.repo.judge import judge_unit
from replicator.repo.view import View
from replicator.settings.schema import Limits, Settings
from replicator.strategies.blobs import blob_id, blob_of, enclosing, entry_of, is_file
from replicator.strategies.files.sqlite import LOGS, is_database
from replicator.strategies.model import Context, Unreadable
from replicator.strategies.skills.names import MANIFEST, folder_name
from replicator.strategies.text.regex import regex
from replicator.system import disk
from replicator.system.regular import read_regular
from replicator.system.words import counted

_NAMING_THE_HOME = (CONFIG, "cron/jobs.json")
"""The documents in which the home's own path is a setting. Anywhere else it is prose, and stays as it is."""
_USUAL_ROOT = regex(rb"(?<![\w.~/-])/(?:(?:home|Users)/[\w.-]+|root)/\.hermes(?![\w.-])")


class Streams(Protocol):
    def size(self, blob: str) -> int: ...
    def read(self, blob: str) -> bytes: ...
    def stream(self, blob: str) -> Iterator[bytes]: ...


class Backup:
    """A backup's files as they are being converted. It serves as the blobs of its own view."""

    def __init__(self, files: Mapping[str, str], blobs: Streams, limits: Limits, allowed: frozenset[str]) -> None:
        """`allowed` is what this home's own fleet has released. A marker among `files` is never asked."""
        self.files, self._blobs, self._limits = dict(files), blobs, limits
        self._made: dict[str, bytes] = {}
        self._context = Context(allowed=allowed, max_depth=limits.depth, max_nodes=limits.values)
        self.messages: list[str] = []
        self.problems: dict[str, str] = {}
        """What could not be taken in, with the reason."""
        self.secrets: dict[str, list[str]] = {}
        """By document: the keys of its secrets, which its portable form no longer has."""

    def view(self, tip: str | None = None, only: Mapping[str, str] | None = None) -> View:
        return View(tip, self.files if only is None else only, self, self._limits.file_size)

    def size(self, blob: str) -> int:
        return len(self._made[blob]) if blob in self._made else self._blobs.size(blob)

    def read(self, blob: str) -> bytes:
        return self._made[blob] if blob in self._made else self._blobs.read(blob)

    def stream(self, blob: str) -> Iterator[bytes]:
        return iter([self._made[blob]]) if blob in self._made else self._blobs.stream(blob)

    def put(self, path: str, data: bytes) -> None:
        self._made[blob_id(data)] = data
        self.files[path] = entry_of(data)

    def regroup(self, strays: Mapping[str, list[str]], catalog: Catalog) -> None:
        """Copy each stray file or folder to where a home has it."""
        for name, paths in strays.items():
            if len(paths) > 1:
                self.problems[name] = f"it could be any of {', '.join(paths[:5])}; move the right one to {name}"
                continue
            inside = (path for path in self.files if enclosing(path, paths))
            moved = {name + path.removeprefix(paths[0]): self.files[path] for path in inside}
            wanted = {path: entry for path, entry in moved.items() if catalog.place(path) or _is_record(path)}
            self.files = wanted | self.files
            self.messages.append(f"Took {paths[0]} as {name}.")

    def fold_logs(self, catalog: Catalog) -> None:
        """Give each database in a tree the rows that are in its log, as they are if it was copied while open."""
        view = self.view()
        for path in {name.removesuffix(log) for name in self.files for log in LOGS if name.endswith(log)}:
            place = catalog.place(path)
            if not (place and place.artifact.is_tree and path in self.files):
                continue
            try:
                if is_database(data := view.read(path) or b""):
                    self.put(path, with_logs(data, {log: view.read(path + log) for log in LOGS}))
            except Unreadable as error:
                self.problems[path] = str(error)
                del self.files[path]

    def convert_facts(self, location: Callable[[str], Path | None] = lambda blob: None) -> None:
        """Add the text form of each fact database. `location` finds one that can be read where it lies."""
        for row in ARTIFACTS:
            if row.is_database:
                for path in self._in_each_profile(row.path):
                    self._convert_database(row, path, location)

    def _convert_database(self, row: Artifact, path: str, location: Callable[[str], Path | None]) -> None:
        strategy, stored = row.document, profile_of(path) + row.stored
        if stored in self.files:
            return
        one, several = strategy.noun
        try:
            projection = strategy.project(self._exported(path, location), self._context)
        except Unreadable as error:
            self.problems[path] = f"its {several} cannot be read: {error}"
            return
        units = projection.units if projection else {}
        clean = {unit: value for unit, value in units.items() if not judge_unit(strategy, value, self._context.allowed)}
        if len(clean) < len(units):
            self.problems[path] = f"a secret keeps out {len(units) - len(clean):,} of its {len(units):,} {several}"
        if clean:
            self.put(stored, strategy.render(clean, None, self._context))
            self.messages.append(f"Read {counted(len(clean), one, several)} from {path}.")

    def convert_skill_flags(self) -> None:
        """Add the pins, and the other flags, that the backup's usage files have."""
        strategy = SKILL_FLAGS.document
        for path in self._in_each_profile(SKILL_FLAGS.path):
            stored = profile_of(path) + SKILL_FLAGS.stored
            with suppress(Unreadable):
                projection = strategy.project(self.view().read(path) or b"", self._context)
                if projection and projection.units and stored not in self.files:
                    self.put(stored, strategy.render(projection.units, None, self._context))

    def make_portable(self, root: str) -> None:
        """Replace the path of the home that was saved: `root`, or else the one usual path that the files name."""
        view, texts = self.view(), {}
        for row in (row for row in ARTIFACTS if row.path in _NAMING_THE_HOME):
            for path in self._in_each_profile(row.path):
                with suppress(Unreadable):
                    texts[path, row] = view.read(path) or b""
        at_the_root = self._context._replace(root=_saved_root(root, texts.values()))
        for (path, row), data in texts.items():
            with suppress(Unreadable):
                portable = row.document.project(data, at_the_root)
                self.secrets[path] = sorted(portable.secrets) if portable else []
                if portable and portable != row.document.project(data, self._context):
                    self.put(path, row.document.render(portable.units, data, self._context))

    def stock_skills(self, home: Path) -> list[str]:
        """The folders of untouched bundled and hub skills. A backup that lacks the records is judged by the home's."""
        everything = Catalog(Settings())
        by_records: dict[str, list[str]] = {}
        for path, entry in self.files.items():
            place = everything.place(path) if is_file(entry) else None
            # A backup's own files, such as its archived skills, reach no home in any case.
            if place and place.artifact.stock_records and not place.artifact.is_own:
                by_records.setdefault(f"{place.profile}{place.artifact.stock_records}/", []).append(path)
        untouched = []
        for top, paths in by_records.items():
            stock = self._stock(top, home)
            for folder, members in by_skill(paths).items():
                if self._is_untouched(stock, top, folder, members):
                    untouched.append(folder)
        return untouched

    def seeded_descriptions(self, home: Path) -> list[str]:
        """Those of categories with a bundled skill or with none at all. A backup has no dates that would tell more."""
        skills, seeded = skill_folders(self.files), []
        for path in descriptions(self.files):
            top = f"{profile_of(path)}skills/"
            beside = {folder_name(folder) for folder in skills if enclosing(folder, (path.rpartition("/")[0],))}
            bundled = self._stock(top, home).bundled if path.startswith(top) else {}
            if bundled and not (beside and beside.isdisjoint(bundled)):
                seeded.append(path)
        return seeded

    def own_artifacts(self, catalog: Catalog) -> list[str]:
        """What belonged to the one machine that was saved, apart from its code. A folder's path ends in `/`."""
        found = set()
        for path in self.files:
            place = catalog.place(path) or catalog.place_of_stored(path)
            if place and place.artifact.is_own and not place.artifact.is_code:
                found.add(f"{place.path}/" if path.startswith(f"{place.path}/") else path)
        return sorted(found)

    def environments(self) -> list[str]:
        """The folders that are virtual environments."""
        return [path.rpartition("/")[0] for path in self.files if path.endswith("/pyvenv.cfg")]

    def _stock(self, top: str, home: Path) -> Stock:
        def record(name: str) -> bytes:
            with suppress(Unreadable, OSError):
                return self.view().read(top + name) or read_regular(str(home / top / name), 10**7) or b""
            return b""

        return Stock(record(BUNDLED_MANIFEST), record(HUB_LOCK))

    def _is_untouched(self, stock: Stock, top: str, folder: str, paths: list[str]) -> bool:
        view, inner = self.view(), folder.removeprefix(top)

        def read_files() -> dict[str, bytes]:
            return {path[len(folder) + 1 :]: view.read(path) or b"" for path in paths}

        with suppress(Unreadable):
            return bool(stock) and stock.is_untouched(inner, view.read(f"{folder}/{MANIFEST}") or b"", read_files)
        return False

    def _exported(self, path: str, location: Callable[[str], Path | None]) -> bytes:
        from replicator.live.facts import export_facts  # Only a backup with facts pays for loading SQLite.

        if live := location(blob_of(self.files[path])):
            return export_facts(live) or b""
        name = Path(path).name
        with disk.scratch_folder() as scratch:
            # A database that was copied while open has its newest facts in the log.
            for suffix in ("", "-wal"):
                if is_file(entry := self.files.get(path + suffix, "")):
                    if self.size(blob_of(entry)) > self._limits.archive_size:
                        raise Unreadable("it is over the setting limits.archive_size")
                    disk.write_plain(Path(scratch, name + suffix), self._blobs.stream(blob_of(entry)))
            return export_facts(Path(scratch, name)) or b""

    def _in_each_profile(self, name: str) -> list[str]:
        return [path for path, entry in self.files.items() if path == profile_of(path) + name and is_file(entry)]


def _saved_root(root: str, texts: Collection[bytes]) -> str:
    if root and any(root.encode(errors="replace") in data for data in texts):
        return root
    # The backup was made on another machine, or by another user.
    usual = {found.decode() for data in texts for found in _USUAL_ROOT.findall(data)}
    return usual.pop() if len(usual) == 1 else root


def _is_record(path: str) -> bool:
    """Whether it is one of the files in which Hermes notes the skills that it installed."""
    return path.endswith((f"skills/{BUNDLED_MANIFEST}", f"skills/{HUB_LOCK}"))
