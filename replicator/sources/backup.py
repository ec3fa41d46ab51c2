"""Gives a backup of a home the form of our repo. Its own files stay, except that the home's path becomes portable."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from replicator.catalog import Catalog, profile_of
from replicator.live.stock import BUNDLED_MANIFEST, HUB_LOCK, Stock
from replicator.repo.view import View
from replicator.settings.schema import Limits, Settings
from replicator.strategies.blobs import ancestors, blob_id, blob_of, enclosing, entry_of, is_file
from replicator.strategies.model import Context, Unreadable
from replicator.strategies.registry import strategy_named
from replicator.strategies.skills.merge import MANIFEST
from replicator.strategies.text.secrets import find_secrets
from replicator.system import disk
from replicator.system.regular import read_regular

_FACTS = "memory_store.db"
_USUAL_ROOT = re.compile(rb"(?<![\w.~/-])/(?:(?:home|Users)/[\w.-]+|root)/\.hermes(?![\w.-])")


class Streams(Protocol):
    def size(self, blob: str) -> int: ...
    def read(self, blob: str) -> bytes: ...
    def stream(self, blob: str) -> Iterator[bytes]: ...


class Backup:
    """A backup's files as they are being converted. It serves as the blobs of its own view."""

    def __init__(self, files: Mapping[str, str], blobs: Streams, limits: Limits) -> None:
        self.files, self._blobs, self._limits = dict(files), blobs, limits
        self._made: dict[str, bytes] = {}
        self._context = Context(max_depth=limits.depth, max_nodes=limits.values)
        self.messages: list[str] = []
        self.problems: dict[str, str] = {}
        """What could not be taken in, with the reason."""

    def view(self, tip: str | None = None, only: Mapping[str, str] | None = None) -> View:
        return View(tip, self.files if only is None else only, self, self._limits.file_size)

    def size(self, blob: str) -> int:
        return len(self._made[blob]) if blob in self._made else self._blobs.size(blob)

    def read(self, blob: str) -> bytes:
        return self._made[blob] if blob in self._made else self._blobs.read(blob)

    def put(self, path: str, data: bytes) -> None:
        self._made[blob_id(data)] = data
        self.files[path] = entry_of(data)

    def regroup(self, strays: Mapping[str, list[str]], catalog: Catalog) -> None:
        """Copy each stray file or folder to where a home has it."""
        for name, paths in strays.items():
            if len(paths) > 1:
                self.problems[name] = f"it could be any of {', '.join(paths[:5])}; move the right one to {name}"
                continue
            moved = {name + p.removeprefix(paths[0]): e for p, e in self.files.items() if enclosing(p, paths)}
            wanted = {path: entry for path, entry in moved.items() if catalog.place(path) or _is_record(path)}
            self.files = wanted | self.files
            self.messages.append(f"Took {paths[0]} as {name}.")

    def convert_facts(self, location: Callable[[str], Path | None] = lambda blob: None) -> None:
        """Add the text form of each fact database. `location` finds one that can be read where it lies."""
        strategy = strategy_named("facts")
        for path in self._in_each_profile(_FACTS):
            stored = path.removesuffix(".db") + ".jsonl"
            if stored in self.files:
                continue
            try:
                projection = strategy.project(self._exported(path, location), self._context)
            except Unreadable as error:
                self.problems[path] = f"its facts cannot be read: {error}"
                continue
            units = projection.units if projection else {}
            clean = {unit: value for unit, value in units.items() if not find_secrets(strategy.readable(value))}
            if len(clean) < len(units):
                self.problems[path] = f"a secret keeps out {len(units) - len(clean):,} of its {len(units):,} facts"
            if clean:
                self.put(stored, strategy.render(clean, None, self._context))
                self.messages.append(f"Read {len(clean):,} fact{'s' * (len(clean) > 1)} from {path}.")

    def make_portable(self, root: str) -> None:
        """Replace the path of the home that was saved: `root`, or else the one usual path that the files name."""
        view, texts = self.view(), {}
        for name, kind in (("config.yaml", "config"), ("cron/jobs.json", "cron")):
            for path in self._in_each_profile(name):
                with suppress(Unreadable):
                    texts[path, kind] = view.read(path) or b""
        usual = {found.decode() for data in texts.values() for found in _USUAL_ROOT.findall(data)}
        named = root and any(root.encode(errors="replace") in data for data in texts.values())
        root = root if named or len(usual) != 1 else usual.pop()
        for (path, kind), data in texts.items():
            strategy = strategy_named(kind)
            with suppress(Unreadable):
                portable = strategy.project(data, self._context._replace(root=root))
                if portable and portable != strategy.project(data, self._context):
                    self.put(path, strategy.render(portable.units, data, self._context))

    def stock_skills(self, home: Path) -> list[str]:
        """The folders of untouched bundled and hub skills. A backup that lacks the records is judged by the home's."""
        everything = Catalog(Settings())
        members: dict[str, list[str]] = {}
        for path, entry in self.files.items():
            if is_file(entry) and (place := everything.place(path)) and place.artifact.strategy == "skills":
                around = [folder for folder in ancestors(path) if f"{folder}/{MANIFEST}" in self.files]
                members.setdefault(around[-1] if around else "", []).append(path)
        members.pop("", None)
        stocks = {profile: self._stock(f"{profile}skills/", home) for profile in set(map(profile_of, members))}
        return [f for f, paths in members.items() if self._is_untouched(stocks[profile_of(f)], f, paths)]

    def environments(self) -> list[str]:
        """The folders that are virtual environments."""
        return [path.rpartition("/")[0] for path in self.files if path.endswith("/pyvenv.cfg")]

    def _stock(self, top: str, home: Path) -> Stock:
        def record(name: str) -> bytes:
            with suppress(Unreadable, OSError):
                return self.view().read(top + name) or read_regular(str(home / top / name), 10**7) or b""
            return b""

        return Stock(record(BUNDLED_MANIFEST), record(HUB_LOCK))

    def _is_untouched(self, stock: Stock, folder: str, paths: list[str]) -> bool:
        view, inner = self.view(), folder.removeprefix(f"{profile_of(folder)}skills/")

        def read_files() -> dict[str, bytes]:
            return {path[len(folder) + 1 :]: view.read(path) or b"" for path in paths}

        with suppress(Unreadable):
            return bool(stock) and stock.is_untouched(inner, view.read(f"{folder}/{MANIFEST}") or b"", read_files)
        return False

    def _exported(self, path: str, location: Callable[[str], Path | None]) -> bytes:
        from replicator.live.facts import export_facts

        if live := location(blob_of(self.files[path])):
            return export_facts(live) or b""
        with disk.scratch_folder() as scratch:
            # A database that was copied while open has its newest facts in the log.
            for suffix in ("", "-wal"):
                if is_file(entry := self.files.get(path + suffix, "")):
                    if self.size(blob_of(entry)) > self._limits.archive_size:
                        raise Unreadable("it is over the setting limits.archive_size")
                    with open(Path(scratch, _FACTS + suffix), "wb") as copy:
                        copy.writelines(self._blobs.stream(blob_of(entry)))
            return export_facts(Path(scratch, _FACTS)) or b""

    def _in_each_profile(self, name: str) -> list[str]:
        return [path for path, entry in self.files.items() if path == profile_of(path) + name and is_file(entry)]


def _is_record(path: str) -> bool:
    return path.endswith((f"skills/{BUNDLED_MANIFEST}", f"skills/{HUB_LOCK}"))
