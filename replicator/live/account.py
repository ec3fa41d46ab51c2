"""Accounts for a whole home. Each path is saved, sealed or known to be disposable, or else it is named here.

What is held is left to the plan, which names it with its cause.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from replicator.catalog import Catalog, is_debris, may_include, profile_of
from replicator.exclusions import LOGINS_AMONG_OTHER_FILES, is_login
from replicator.live.access import PAIRING_FOLDERS, is_access_file
from replicator.live.documents import tables_left_out
from replicator.live.known_paths import is_disposable, is_history
from replicator.live.model import Scan
from replicator.settings.schema import Settings
from replicator.strategies.blobs import ancestors
from replicator.strategies.files.names import respelled
from replicator.strategies.files.sqlite import WAL
from replicator.strategies.model import Unreadable
from replicator.strategies.text.secrets import mask
from replicator.system.dotenv import read_dotenv
from replicator.system.hints import hermes_command
from replicator.system.junctions import is_link, is_real_folder
from replicator.system.words import listed, size_in_words

_SHOWN = 6
_MOST_MEASURED = 20_000
"""Files of one folder. A workspace may hold millions, and its size is then given as a lower bound."""


class Kind(StrEnum):
    """What an unsaved path is, which decides what would save it."""

    HISTORY = "history"
    LOGIN = "login"
    SECRET = "secret"
    """Sealing would save it."""
    UNKNOWN = "unknown"
    """The setting `include` would."""
    PRIVATE = "private"
    """Any other that no setting can add."""
    LEFT_OUT = "left-out"
    """This home's settings or its ignore file leave it out."""
    OUTSIDE = "outside"
    """The folder in which the agent makes its skills, where that is not in the home. Its path is absolute."""


class Unsaved(NamedTuple):
    path: str
    """A folder's ends in `/`."""
    kind: Kind
    size: int
    is_larger: bool = False
    """Not all of it could be measured."""
    parts: Sequence[str] = ()
    """Keys or tables, if only these are lost and the rest of the file is saved."""

    def data(self) -> dict[str, Any]:
        return {
            **self._asdict(),
            "path": mask(self.path),
            "parts": list(map(mask, self.parts)),
            "remedy": _remedy(self),
        }


def unsaved_in(scan: Scan, catalog: Catalog, settings: Settings) -> list[Unsaved]:
    """All that a rebuild would lose, the largest first. The scan must be one of the whole home."""
    walk = _Walk(scan, catalog)
    found = [*walk.folder(""), *walk.outside(), *_parts_of_documents(scan, settings.limits.file_size)]
    if settings.sealed.recipients:
        found = [item for item in found if item.kind is not Kind.SECRET]
    return sorted(found, key=lambda item: (-item.size, item.path))


def in_words(unsaved: Sequence[Unsaved]) -> list[str]:
    """A line for each kind, with what to do about it."""
    lines = []
    for heading, kinds in _HEADINGS.items():
        if items := [item for item in unsaved if item.kind in kinds]:
            lines.append(f"{heading}: {listed(list(map(_described, items)), _SHOWN)}. To keep: {_remedy(items[0])}")
    return lines


_HEADINGS = {
    "chat history": (Kind.HISTORY,),
    "logins": (Kind.LOGIN,),
    "secrets and access lists": (Kind.SECRET,),
    "the agent's skills outside the home": (Kind.OUTSIDE,),
    "other files": (Kind.UNKNOWN,),
    "files that cannot sync": (Kind.PRIVATE,),
    "left out by choice": (Kind.LEFT_OUT,),
}


def _described(item: Unsaved) -> str:
    if item.parts:
        return f"{'keys' if item.kind is Kind.SECRET else 'unknown tables'} in {mask(item.path)}"
    return f"{mask(item.path)} ({'over ' if item.is_larger else ''}{size_in_words(item.size)})"


def _remedy(item: Unsaved) -> str:
    if item.kind is Kind.SECRET:
        return "seal them, with the setting sealed.recipients"
    if item.kind is Kind.LEFT_OUT:
        return "change .replicatorignore, or the setting exclude, only or profiles"
    if item.kind is Kind.OUTSIDE:
        return "make a link to it in skills/, and list the link in the setting follow_links"
    if item.kind is Kind.UNKNOWN:
        # JSON's quotes are valid YAML, whatever the name holds.
        name = json.dumps(mask(_inner(item.path).removesuffix("/")), ensure_ascii=False)
        return f"add each to the setting include, as in include: {{{name}: own}}"
    return hermes_command("backup")


def _parts_of_documents(scan: Scan, size_limit: int) -> Iterator[Unsaved]:
    for path, document in scan.documents.items():
        if secrets := document.secrets:
            yield Unsaved(path, Kind.SECRET, sum(map(len, secrets.values())), parts=sorted(secrets))
        if document.place.artifact.is_tables and document.live is not None:
            with suppress(OSError, Unreadable):  # It was read a moment ago. If that fails now, the next run holds it.
                if tables := tables_left_out(document, size_limit):
                    yield Unsaved(path, Kind.PRIVATE, os.path.getsize(document.location), parts=tables)


class _Walk:
    """Names each unsaved thing by its topmost path, so that a folder of thousands of files is one item."""

    def __init__(self, scan: Scan, catalog: Catalog) -> None:
        self._scan, self._catalog = scan, catalog
        # The config may put the facts anywhere, and what a followed link leads to is saved under the link's name.
        elsewhere = {document.location.removeprefix(f"{scan.root}/") for document in scan.documents.values()}
        elsewhere |= {link.real for link in scan.links.values() if link.is_in_home}
        elsewhere = {path for path in elsewhere if not (catalog.place(path) or catalog.place(f"{path}/"))}
        self._accounted_for = {respelled(path, scan.spellings) for path in (*scan.held, *scan.ignored, *elsewhere)}
        self._mixed = {"profiles", *(folder for path in elsewhere for folder in ancestors(path))}
        """Folders that are no artifact, and whose contents are of several kinds."""
        for profile in scan.profiles:
            inside = [place.path for place in catalog.places(profile)]
            inside += [f"{profile}{folder}/" for folder in PAIRING_FOLDERS]
            inside += filter(self._exists, (profile + login for login in LOGINS_AMONG_OTHER_FILES))
            self._mixed.update(folder for path in inside for folder in ancestors(path))

    def folder(self, folder: str) -> Iterator[Unsaved]:
        """`folder` is empty, or ends in `/`."""
        try:
            with os.scandir(self._at(folder)) as listing:
                items = list(listing)
        except OSError:
            yield Unsaved(folder, self._kind(folder), 0, is_larger=True)
            return
        for item in items:
            path = folder + item.name
            # The scan follows some links. What any other leads to is accounted for where it lies, if in the home.
            is_folder = os.path.isdir(item) and (path in self._scan.links or not is_link(item))
            yield from self._item(f"{path}/" if is_folder else path)

    def outside(self) -> Iterator[Unsaved]:
        for folder in set(self._scan.unsaved_skills.values()):
            if not Path(folder).is_relative_to(self._scan.root):
                yield from (item._replace(kind=Kind.OUTSIDE) for item in self._named(f"{folder}/"))

    def _item(self, path: str) -> Iterator[Unsaved]:
        name, is_folder = path.removesuffix("/"), path.endswith("/")
        if name in self._accounted_for:
            return
        place = self._catalog.place(path)
        if is_folder and (name in self._mixed or (place and place.artifact.is_tree)):
            yield from self.folder(path)
        elif (place is None or is_folder) and not self._is_disposable(path):
            yield from self._named(path)

    def _is_disposable(self, path: str) -> bool:
        inner = _inner(path)
        if inner == ".env":
            return not any(read_dotenv(Path(self._at(path)), expand=False).values())
        return is_debris(inner) or is_disposable(inner.removesuffix("/"))

    def _named(self, path: str) -> Iterator[Unsaved]:
        sizes = self._sizes(path)
        if not path.endswith("/"):
            sizes += self._sizes(path + WAL)  # The newest rows of a database.
        if sizes:
            is_larger = None in sizes or len(sizes) > _MOST_MEASURED
            yield Unsaved(path, self._kind(path), sum(filter(None, sizes)), is_larger)

    def _kind(self, path: str) -> Kind:
        inner = _inner(path).removesuffix("/")
        if is_history(inner):
            return Kind.HISTORY
        if inner == ".env" or is_access_file(path):
            return Kind.SECRET
        if is_login(inner):
            return Kind.LOGIN
        is_profile = bool(path) and path == profile_of(path)
        if is_profile or self._catalog.drops(path):
            return Kind.LEFT_OUT
        return Kind.UNKNOWN if may_include(inner) else Kind.PRIVATE

    def _sizes(self, path: str) -> list[int | None]:
        """Of each file that is worth keeping. `None` for one that cannot be measured."""
        sizes: list[int | None] = []
        pending = [path]
        while pending and len(sizes) <= _MOST_MEASURED:
            current = pending.pop()
            try:
                if not current.endswith("/"):
                    sizes.append(os.lstat(self._at(current)).st_size)
                    continue
                with os.scandir(self._at(current)) as items:
                    names = [item.name + ("/" if is_real_folder(item) else "") for item in items]
            except FileNotFoundError:
                continue
            except OSError:
                sizes.append(None)
                continue
            if "pyvenv.cfg" not in names:
                pending += [current + name for name in names if not self._is_disposable(current + name)]
        return sizes

    def _exists(self, path: str) -> bool:
        return os.path.lexists(self._at(path))

    def _at(self, path: str) -> str:
        return os.path.join(self._scan.root, path)


def _inner(path: str) -> str:
    return path.removeprefix(profile_of(path))
