"""Looks at a home. Each path is present, absent or held; only a confirmed absence can become a deletion."""

import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress

from replicator.catalog import IGNORE_FILE, Catalog, Place
from replicator.home import Home
from replicator.live.documents import Document, fact_database, read_document
from replicator.live.links import Links
from replicator.live.stock import BUNDLED_MANIFEST, HUB_LOCK, Stock
from replicator.settings.schema import Settings
from replicator.strategies.blobs import EXECUTABLE, PLAIN, ancestors, blob_id, enclosing, entry_of
from replicator.strategies.model import Context, Unreadable
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.validity import DEEPEST_FOLDER
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.hashes import Hashes, Stamp, is_settled, stamp_at, stamp_of
from replicator.system.regular import read_regular, too_large
from replicator.values import Value

UNSTEADY = "it changed while it was being read"
_CREDENTIALS = (".env", "auth.json", "state.db")


class Scan(Value):
    root: str
    files: dict[str, str] = {}
    """The entry of each file in a tree, untouched stock skills aside."""
    stock: dict[str, dict[str, str]] = {}
    """The files of each untouched bundled or hub skill, by its folder."""
    documents: dict[str, Document] = {}
    held: dict[str, str] = {}
    """Files and folders that could not be read, with the reason."""
    ignored: set[str] = set()
    """Folders that are left alone for what they are: virtual environments, and profiles that sync by themselves."""
    missing: set[str] = set()
    """Trees whose top file or folder is not there."""
    links: set[str] = set()
    """Folders that are links and were followed."""
    stamps: dict[str, Stamp] = {}
    """Of each file and folder in a tree."""
    profiles: list[str] = [""]
    archived: dict[str, list[str]] = {}
    """By profile: the folder names in the curator's archive."""
    hub_skills: dict[str, dict[str, str]] = {}
    managed: bool = False
    """Hermes is installed so that nothing may write its config."""
    case_blind: bool = False


def load_catalog(home: Home, settings: Settings) -> Catalog:
    try:
        return Catalog(settings, decode(read_regular(str(home.root / IGNORE_FILE), 10**6) or b""))
    except Unreadable as error:
        raise ReplicatorError(
            f"{home.root / IGNORE_FILE}: {error}",
            hint="correct the file and run again",
            state=UNCHANGED,
            kind="settings",
        ) from None


class Scanner:
    def __init__(self, home: Home, settings: Settings, catalog: Catalog, hashes: Hashes, context: Context) -> None:
        self._limits, self._catalog, self._hashes, self._context = settings.limits, catalog, hashes, context
        self._root = str(home.root)
        self._links = Links(self._root, catalog, settings.follow_links)
        self._scan = Scan(self._root)

    def run(self, wanted: Callable[[Place], bool]) -> Scan:
        scan = self._scan
        scan.managed = os.path.exists(self._at(".managed")) or bool(os.environ.get("HERMES_MANAGED"))
        scan.case_blind = _is_case_blind(self._root)
        self._find_profiles()
        for profile in scan.profiles:
            for place in self._catalog.places(profile):
                # The config is always read: it says where the facts are and how much memory fits.
                if (wanted(place) or place.artifact.strategy == "config") and self._reachable(place.path):
                    self._guarded(place.path, self._tree if place.artifact.is_tree else self._document, place)
        return scan

    def _find_profiles(self) -> None:
        if not self._reachable("profiles") or not os.path.isdir(self._at("profiles")):
            return
        try:
            names = sorted(filter(self._catalog.selects_profile, os.listdir(self._at("profiles"))))
        except OSError as error:
            self._hold("profiles", error)
            return
        for folder in (f"profiles/{name}" for name in names):
            if os.path.exists(Home(self._at(folder)).settings_file):
                self._scan.ignored.add(folder)
            elif self._reachable(folder) and os.path.isdir(self._at(folder)):
                self._scan.profiles.append(f"{folder}/")

    def _reachable(self, path: str) -> bool:
        """Whether every link on the way to `path` may be followed. One that may not is held."""
        for part in (*reversed(list(ancestors(path))), path):
            if part not in self._scan.held and os.path.islink(self._at(part)) and (why := self._links.problem(part)):
                self._scan.held[part] = why
            if part in self._scan.held:
                return False
        return True

    def _guarded(self, path: str, read: Callable[..., None], *arguments: object) -> None:
        try:
            read(*arguments)
        except (OSError, Unreadable) as error:
            self._hold(path, error)

    def _hold(self, path: str, error: OSError | Unreadable) -> None:
        self._scan.held[path] = f"it cannot be read ({error.strerror})" if isinstance(error, OSError) else str(error)

    def _document(self, place: Place) -> None:
        location = self._at(place.path)
        if place.artifact.strategy == "facts":
            config = self._scan.documents.get(f"{place.profile}config.yaml")
            location = fact_database(self._at(place.profile).rstrip("/"), self._root, config.units if config else {})
        elif os.path.exists(location):
            self._refuse_twin(os.stat(location))
        self._scan.documents[place.path] = read_document(place, location, self._context, self._limits.file_size)

    def _tree(self, place: Place) -> None:
        try:
            status = os.stat(self._at(place.path))
        except FileNotFoundError:
            self._scan.missing.add(place.path)
            return
        if not stat.S_ISDIR(status.st_mode):
            self._file(place.path)
            return
        first = len(self._scan.files)
        self._folder(
            place.path, place, (os.path.realpath(self._at(place.path)),) * os.path.islink(self._at(place.path))
        )
        if place.path == f"{place.profile}skills/.archive":
            self._set_stock_aside(place.profile, list(self._scan.files)[first:])
        elif place.path == f"{place.profile}skills":
            self._set_stock_aside(place.profile, list(self._scan.files)[first:])
            with suppress(OSError):
                self._scan.archived[place.profile] = os.listdir(self._at(f"{place.path}/.archive"))

    def _folder(self, folder: str, place: Place, linked: tuple[str, ...]) -> None:
        if folder.count("/") >= DEEPEST_FOLDER:
            raise Unreadable(f"it is over {DEEPEST_FOLDER} folders deep")
        stamp = self._scan.stamps[folder] = stamp_of(os.stat(self._at(folder)))
        key = (stamp, self._catalog.rules)
        listing = self._hashes.get(folder, key)
        if listing is None:
            listing = self._list(folder, place)
            if is_settled(stamp, self._hashes.started):
                self._hashes.put(folder, key, listing)
        if not listing:
            self._scan.ignored.add(folder)
            return
        files, folders, links = listing
        for path in files:
            try:
                self._file(path)
            except (OSError, Unreadable) as error:
                self._hold(path, error)
        for path in folders:
            self._guarded(path, self._folder, path, place, linked)
        for path in links:
            self._guarded(path, self._link, path, place, linked)

    def _list(self, folder: str, place: Place) -> tuple[list[str], ...]:
        """The folder's files, folders and links that the catalog covers. Nothing for a virtual environment."""
        listing: tuple[list[str], ...] = ([], [], [])
        files, folders, links = listing
        with os.scandir(self._at(folder)) as items:
            for item in items:
                path = f"{folder}/{item.name}"
                if item.name == "pyvenv.cfg":
                    return ()
                if item.is_symlink():
                    links.append(path)
                elif self._catalog.place(path + "/" * item.is_dir()) == place:
                    (folders if item.is_dir() else files).append(path)
        return listing

    def _link(self, path: str, place: Place, linked: tuple[str, ...]) -> None:
        is_folder = os.path.isdir(self._at(path))
        if self._catalog.place(path + "/" * is_folder) != place:
            return
        if why := self._links.problem(path, linked):
            raise Unreadable(why)
        if is_folder:
            self._scan.links.add(path)
            self._folder(path, place, (*linked, os.path.realpath(self._at(path))))
        else:
            self._file(path)

    def _file(self, path: str) -> None:
        try:
            status = os.stat(f"{self._root}/{path}")
        except FileNotFoundError:
            raise Unreadable(UNSTEADY) from None
        if status.st_size > self._limits.file_size:
            raise Unreadable(too_large(status.st_size))
        if status.st_nlink > 1:
            self._refuse_twin(status)
        stamp, files = stamp_of(status), self._scan.files
        files[path] = self._hashes.get(path, stamp) or self._hash(path, status)
        self._scan.stamps[path] = stamp
        if len(files) > self._limits.file_count:
            raise ReplicatorError(
                f"the home has over {self._limits.file_count:,} files to sync; the last one seen is {path}",
                hint=f"list what need not sync in {IGNORE_FILE}, or raise the setting limits.file_count",
                state=UNCHANGED,
                kind="limit",
            )

    def _hash(self, path: str, status: os.stat_result) -> str:
        data, stamp = read_regular(self._at(path), self._limits.file_size), stamp_of(status)
        if data is None or stamp_at(self._at(path)) != stamp:
            raise Unreadable(UNSTEADY)
        entry = entry_of(data, EXECUTABLE if status.st_mode & 0o100 and sys.platform != "win32" else PLAIN)
        if is_settled(stamp, self._hashes.started):
            self._hashes.put(path, stamp, entry)
        return entry

    def _refuse_twin(self, status: os.stat_result) -> None:
        for profile in self._scan.profiles if status.st_nlink > 1 else ():
            for name in _CREDENTIALS:
                with suppress(OSError):
                    if os.path.samestat(status, os.stat(self._at(profile + name))):
                        raise Unreadable(f"it is a hard link to {profile}{name}, which is excluded")

    def _set_stock_aside(self, profile: str, paths: list[str]) -> None:
        top = f"{profile}skills/"
        stock = Stock(*(read_regular(self._at(top + name), 10**7) or b"" for name in (BUNDLED_MANIFEST, HUB_LOCK)))
        self._scan.hub_skills[profile] = stock.hub_skills()
        skills = {path.removesuffix("/SKILL.md") for path in paths if path.endswith("/SKILL.md")} if stock else set()
        members: dict[str, dict[str, str]] = {}
        for path in paths if skills else ():
            if around := [folder for folder in ancestors(path) if folder in skills]:
                members.setdefault(around[-1], {})[path] = self._scan.files[path]
        for folder, files in members.items():
            key = blob_id(stock.signature + ascii(files).encode())
            untouched = self._hashes.get(f"{folder}/", key)
            if untouched is None:
                untouched = self._is_untouched(stock, top, folder)
                self._hashes.put(f"{folder}/", key, untouched)
            if untouched and not any(enclosing(path, (folder,)) for path in self._scan.held):
                self._scan.stock[folder] = {path: self._scan.files.pop(path) for path in files}

    def _is_untouched(self, stock: Stock, top: str, folder: str) -> bool:
        """Judged by the files that Hermes hashes, whatever this home's settings leave out."""
        base, everything = self._at(folder), Catalog(Settings())

        def read(name: str) -> bytes:
            return read_regular(os.path.join(base, name), self._limits.file_size) or b""

        def read_files() -> dict[str, bytes]:
            found = (os.path.join(where, name) for where, _, names in os.walk(base) for name in names)
            relative = (os.path.relpath(path, base).replace(os.sep, "/") for path in found)
            return {name: read(name) for name in relative if everything.place(f"skills/skill/{name}")}

        try:
            return stock.is_untouched(folder.removeprefix(top), read("SKILL.md"), read_files)
        except (OSError, Unreadable):
            return False

    def _at(self, path: str) -> str:
        return f"{self._root}/{path}"


def _is_case_blind(root: str) -> bool:
    with suppress(OSError):
        return os.path.samefile(os.path.join(root, ".replicator"), os.path.join(root, ".REPLICATOR"))
    return sys.platform in ("darwin", "win32")
