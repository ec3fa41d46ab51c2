"""Finds, among the files that a scan has read, those that are as Hermes or its hub put them there."""

import os
from collections.abc import Mapping

from replicator.catalog import BUNDLED_MANIFEST, OPT_OUT, Catalog, Place
from replicator.live.databases import TreeFiles
from replicator.live.model import Bundled, Scan
from replicator.live.skill_search import skills_found
from replicator.live.stock import HUB_LOCK, Stock, by_skill, descriptions
from replicator.settings.schema import Settings
from replicator.strategies.blobs import blob_id, enclosing, folder_mark
from replicator.strategies.model import Unreadable
from replicator.strategies.skills.names import MANIFEST, declared_name, folder_name
from replicator.system.hashes import Hashes
from replicator.system.junctions import walk
from replicator.system.regular import read_regular

_A_MOMENT = 50 * 10**6
"""In nanoseconds. Files that were written within it were written together."""


class StockFinder:
    def __init__(
        self, scan: Scan, catalog: Catalog, hashes: Hashes, tree_files: TreeFiles, marks: Mapping[str, str]
    ) -> None:
        """`marks` has what earlier runs found to be stock. Hermes forgets a skill that its release no longer ships."""
        self._scan, self._catalog, self._hashes, self._tree_files = scan, catalog, hashes, tree_files
        self._marks = marks
        self._remembered = {(folder_name(path), mark) for path, mark in marks.items()}
        self._remembered_names = {name for name, _ in self._remembered}

    def set_aside(self, place: Place, paths: list[str]) -> None:
        """Move the untouched bundled and hub skills among these files from `Scan.files` to `Scan.stock`."""
        scan, top = self._scan, f"{place.profile}{place.artifact.stock_records}/"
        manifest, hub_lock = (read_regular(self._consult(top + name), 10**7) for name in (BUNDLED_MANIFEST, HUB_LOCK))
        stock = Stock(manifest or b"", hub_lock or b"")
        scan.hub_skills[place.profile] = stock.hub_skills()
        skills = by_skill(paths) if stock or self._marks else {}
        for folder, members in skills.items():
            files = {path: scan.files[path] for path in members}
            is_stock = self._is_recorded(stock, top, folder, files) or self._is_remembered(folder, files)
            if is_stock and not any(enclosing(path, (folder,)) for path in scan.held):
                scan.stock[folder] = {path: scan.files.pop(path) for path in files}
            elif stock.has(folder):
                scan.altered_stock.add(folder)
        if place.artifact.is_own:
            return
        names = {folder: name for folder in skills if (name := self._bundled_name(stock, folder))}
        for path in descriptions(paths) if stock.bundled or self._marks else ():
            if self._is_seeded(path, skills, names):
                scan.stock[path] = {path: scan.files.pop(path)}
        untouched = {folder: name for folder, name in names.items() if folder in scan.stock}
        altered = {folder: name for folder, name in names.items() if folder not in untouched}
        unseen = self._left_out(place, stock.bundled.keys() - set(names.values()))
        self.note_bundled(place, Bundled(manifest, stock.bundled, untouched, altered, unseen))

    def note_bundled(self, place: Place, bundled: Bundled | None = None) -> None:
        opted_out = os.path.exists(self._consult(place.profile + OPT_OUT))
        self._scan.bundled[place.path] = (bundled or Bundled())._replace(opted_out=opted_out)

    def _is_recorded(self, stock: Stock, top: str, folder: str, files: dict[str, str]) -> bool:
        if not stock:
            return False
        key = blob_id(stock.signature + ascii(files).encode())
        untouched = self._hashes.get(f"{folder}/", key)
        if untouched is None:
            untouched = self._is_untouched(stock, top, folder)
            self._hashes.put(f"{folder}/", key, untouched)
        return bool(untouched)

    def _is_remembered(self, folder: str, files: dict[str, str]) -> bool:
        name = folder_name(folder)
        return name in self._remembered_names and (name, folder_mark(folder, files)) in self._remembered

    def _is_untouched(self, stock: Stock, top: str, folder: str) -> bool:
        """Judged by the files that Hermes hashes, whatever this home's settings leave out."""
        base, everything = f"{self._scan.root}/{folder}", Catalog(Settings())

        def read(name: str) -> bytes:
            return self._tree_files.read(os.path.join(base, name)) or b""

        def read_files() -> dict[str, bytes]:
            found = (os.path.join(where, name) for where, _, names in walk(base) for name in names)
            relative = (os.path.relpath(path, base).replace(os.sep, "/") for path in found)
            return {name: read(name) for name in relative if everything.place(f"skills/skill/{name}")}

        try:
            return stock.is_untouched(folder.removeprefix(top), read(MANIFEST), read_files)
        except (OSError, Unreadable):
            return False

    def _bundled_name(self, stock: Stock, folder: str) -> str:
        """Under which Hermes has noted that it seeded this skill, edited since or not. Empty if it has not."""
        if not stock.bundled:
            return ""
        manifest = f"{folder}/{MANIFEST}"
        entry = self._scan.entry(manifest)
        declared = self._hashes.get(f"{manifest}/", entry)
        if declared is None:
            try:
                declared = declared_name(self._tree_files.read(f"{self._scan.root}/{manifest}") or b"", nested=True)
            except (OSError, Unreadable):
                declared = ""
            self._hashes.put(f"{manifest}/", entry, declared)
        return next((name for name in (declared, folder_name(folder)) if name in stock.bundled), "")

    def _left_out(self, place: Place, names: set[str]) -> frozenset[str]:
        """Those of the bundled skills that the scan did not meet, and that may be in the home all the same."""
        if any(enclosing(path, (place.path,)) for path in self._scan.held):
            return frozenset(names)
        if not (names and self._catalog.patterns):
            return frozenset()
        return frozenset(names & set[str]().union(*skills_found(self._scan, place.profile).values()))

    def _is_seeded(self, path: str, skills: Mapping[str, object], bundled: Mapping[str, str]) -> bool:
        """Hermes keeps no record of a category's description. It copies one where there is none, with its old date.

        So one that is met for the first time is judged by that date, and from then on by its mark.
        """
        if path in self._marks:
            return self._marks[path] == folder_mark(path, {path: self._scan.files[path]})
        stamps, category = self._scan.stamps, path.rpartition("/")[0]
        modified, changed = stamps[path][:2]
        beside = [folder for folder in skills if enclosing(folder, (category,))]
        if not beside:
            return changed > modified + _A_MOMENT  # It also describes the categories of skills that it does not seed.
        seeded = [stamps[f"{folder}/{MANIFEST}"][:2] for folder in beside if folder in bundled]
        if not seeded:
            return False
        dates_were_kept = any(copied > written + _A_MOMENT for written, copied in seeded)
        if dates_were_kept and changed <= modified + _A_MOMENT:
            return False  # It was written in this very place.
        return modified <= min(copied for _, copied in seeded) + _A_MOMENT

    def _consult(self, path: str) -> str:
        location = f"{self._scan.root}/{path}"
        self._scan.consulted.add(location)
        return location
