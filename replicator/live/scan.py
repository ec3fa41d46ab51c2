"""Looks at a home. Each path is present, absent or held; only a confirmed absence can become a deletion."""

import os
import stat
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from replicator.catalog import CONFIG, IGNORE_FILE, Catalog, Place
from replicator.home import IDENTITY_FILE, SETTINGS_FILE, Home
from replicator.live.create_dir import with_create_dirs
from replicator.live.databases import UNSTEADY, TreeFiles
from replicator.live.documents import between_writes, fact_database, read_document
from replicator.live.generated_skill import has_lost_its_marker
from replicator.live.links import Links
from replicator.live.model import Scan
from replicator.live.stock_finder import StockFinder
from replicator.live.survey import Survey
from replicator.settings.schema import Settings
from replicator.strategies.blobs import ancestors
from replicator.strategies.files.sqlite import COMPANIONS, LOGS
from replicator.strategies.model import Changed, Context, Units, Unreadable, Why
from replicator.strategies.text.damage import refuse_damage
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.validity import DEEPEST_FOLDER
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.hashes import Hashes, is_settled, stamp_of
from replicator.system.hints import command
from replicator.system.junctions import is_link
from replicator.system.regular import read_regular, too_large
from replicator.system.windows_files import TOO_LONG, is_too_long, reason_for

_CREDENTIALS = (".env", "auth.json", "state.db")


def load_catalog(home: Home, settings: Settings, spare: bytes | None = None) -> Catalog:
    """`spare` stands in for an ignore file that is damaged."""
    try:
        rules = read_regular(str(home.root / IGNORE_FILE), 10**6) or b""
        refuse_damage(rules)
        return with_create_dirs(Catalog(settings, decode(rules)), home)
    except Unreadable as error:
        hint = "correct the file and run again"
        if error.why.cause.is_damage:
            if spare is not None and b"\0" not in spare:
                return with_create_dirs(Catalog(settings, spare.decode("utf-8-sig", "replace")), home)
            hint += f", or take remote: {command('restore', '--only', IGNORE_FILE)}"
        raise ReplicatorError(
            f"{home.root / IGNORE_FILE}: {error}",
            hint=hint,
            state=UNCHANGED,
            kind="settings",
        ) from None


class Scanner:
    def __init__(
        self,
        home: Home,
        settings: Settings,
        catalog: Catalog,
        hashes: Hashes,
        survey: Survey,
        context: Context,
        stock_marks: Mapping[str, str] = {},
    ) -> None:
        self._limits, self._catalog, self._hashes, self._context = settings.limits, catalog, hashes, context
        self._root, self._locate, self._survey = str(home.root), home.locate, survey
        self._links = Links(self._root, catalog, settings.follow_links)
        self._scan = Scan(self._root)
        self._needing_a_look: set[str] = set()
        """Files that another file can turn into a credential's twin or a database's log."""
        self._tree_files = TreeFiles(self._scan, hashes, settings.limits.file_size)
        self._stock = StockFinder(self._scan, catalog, hashes, self._tree_files, stock_marks)

    def run(self, wanted: Callable[[Place], bool]) -> Scan:
        scan = self._scan
        scan.managed = os.path.exists(self._consult(".managed")) or bool(os.environ.get("HERMES_MANAGED"))
        scan.case_blind = _is_case_blind(self._root)
        scan.windows = sys.platform == "win32"
        self._consult(IGNORE_FILE)  # The catalog was made from it.
        self._find_profiles()
        for profile in scan.profiles:
            self._profile(profile, wanted)
        return scan

    def _profile(self, profile: str, wanted: Callable[[Place], bool]) -> None:
        scan, places = self._scan, self._catalog.places(profile, self._repeated(profile))
        # A config is read even if it is not wanted itself: it says where the facts are and how much memory fits.
        configs = {place.config for place in places} - {""}
        self._consult(profile + CONFIG)  # The catalog has looked in it for a second folder of skills.
        # A profile without one may be what is left of a deleted one. Only all of it can tell.
        in_doubt = bool(profile) and not any(os.path.exists(self._at(config)) for config in configs)
        for place in places:
            is_needed = place.path in configs or place.artifact.needs_trees or in_doubt
            if (wanted(place) or is_needed) and self._reachable(place.path):
                self._guarded(place.path, self._tree if place.artifact.is_tree else self._document, place)
        if in_doubt and not self._has_content(profile):
            scan.hollow.add(profile)

    def _repeated(self, profile: str) -> Iterator[str]:
        """Where the documents may lie of which there is one in each of several folders."""
        for pattern in self._catalog.repeated:
            parent, _, name = (profile + pattern).partition("/*/")
            if self._reachable(parent):
                try:
                    folders = os.listdir(self._consult(parent))
                except (FileNotFoundError, NotADirectoryError):
                    continue
                except OSError as error:
                    self._hold(parent, error)
                else:
                    yield from (
                        f"{parent}/{one}/{name}" for one in folders if os.path.isdir(self._at(f"{parent}/{one}"))
                    )

    def _has_content(self, profile: str) -> bool:
        scan = self._scan
        documents = (path for path, document in scan.documents.items() if document.units or document.broken)
        return any(path.startswith(profile) for path in (*scan.files, *scan.held, *documents))

    def _find_profiles(self) -> None:
        if not self._reachable("profiles") or not os.path.isdir(self._consult("profiles")):
            return
        try:
            names = sorted(filter(self._catalog.selects_profile, os.listdir(self._at("profiles"))))
        except OSError as error:
            self._hold("profiles", error)
            return
        for folder in (f"profiles/{name}" for name in names):
            for name in (SETTINGS_FILE, IDENTITY_FILE):
                self._consult(f"{folder}/{name}")
            if Home(self._at(folder)).syncs_apart():
                self._scan.ignored.add(folder)
            elif self._reachable(folder) and os.path.isdir(self._at(folder)):
                self._scan.profiles.append(f"{folder}/")

    def _reachable(self, path: str) -> bool:
        """Whether every link on the way to `path` may be followed. One that may not is held."""
        if is_too_long(self._at(path)):
            self._scan.held[path] = Why(TOO_LONG)
            return False
        for part in (*reversed(list(ancestors(path))), path):
            is_known = part in self._scan.held or part in self._scan.links
            if not is_known and is_link(self._at(part)):
                self._guarded(part, self._follow, part)
            if part in self._scan.held:
                return False
        return True

    def _follow(self, link: str, linked: tuple[str, ...] = ()) -> None:
        if why := self._links.problem(link, linked):
            raise Unreadable(why)
        self._scan.links[link] = self._links.followed(link)

    def _guarded(self, path: str, read: Callable[..., None], *arguments: object) -> None:
        try:
            read(*arguments)
        except (OSError, Unreadable) as error:
            self._hold(path, error)

    def _hold(self, path: str, error: OSError | Unreadable) -> None:
        self._scan.held[path] = (
            Why(f"it cannot be read ({reason_for(error)})") if isinstance(error, OSError) else error.why
        )

    def _document(self, place: Place) -> None:
        if place.artifact.is_database:
            location = fact_database(self._at(place.profile).rstrip("/"), self._root, self._config_of(place))
            location = self._locate(location)
            # SQLite's newest rows are in a log beside the real file.
            self._scan.consulted |= {self._at(place.path), location, f"{os.path.realpath(location)}-wal"}
        else:
            location = self._consult(place.path)
            if os.path.exists(location):
                self._refuse_twin(os.stat(location))
                if place.artifact.is_tables:
                    self._scan.consulted |= {os.path.realpath(location) + log for log in LOGS}
        with between_writes(place, self._scan):
            self._scan.documents[place.path] = read_document(place, location, self._context, self._limits.file_size)

    def _config_of(self, place: Place) -> Units:
        """A config that does not sync still says where the facts are. Any other database would lack them."""
        if self._catalog.place(place.config):
            return self._scan.units(place.config)
        config = Catalog(Settings()).place(place.config)
        assert config is not None
        return read_document(config, self._consult(config.path), self._context, self._limits.file_size).units

    def _tree(self, place: Place) -> None:
        self._scan.tops.append(place.path)
        self._survey.sweep(place.path, self._root, (self._catalog.rules, int(self._limits.file_size)))
        try:
            status = os.stat(self._at(place.path))
        except (FileNotFoundError, NotADirectoryError):
            self._scan.missing.add(place.path)
            if place.artifact.stock_records == place.artifact.path:
                self._stock.note_bundled(place)  # A home that wants no bundled skills may have no such folder.
            return
        if not stat.S_ISDIR(status.st_mode):
            if self._catalog.place(place.path):
                self._file(place.path, place)
            return
        first, top = len(self._scan.files), self._at(place.path)
        self._folder(place.path, place, (os.path.realpath(top),) if is_link(top) else ())
        if place.artifact.stock_records:
            self._stock.set_aside(place, list(self._scan.files)[first:])
        if place.artifact.archive:
            with suppress(OSError):
                self._scan.archived[place.path] = os.listdir(self._consult(place.profile + place.artifact.archive))

    def _folder(self, folder: str, place: Place, linked: tuple[str, ...]) -> None:
        if folder.count("/") >= DEEPEST_FOLDER:
            raise Unreadable(f"it is over {DEEPEST_FOLDER} folders deep")
        survey = self._survey.of(place.path)
        if survey.take(folder, self._scan.stamps, self._scan.files):
            self._require_few(folder)
            return
        stamp = self._scan.stamps[folder] = stamp_of(os.stat(self._at(folder)))
        listing = self._list(folder, place)
        if not listing or has_lost_its_marker(self._at(folder), self._scan.consulted):
            self._scan.ignored.add(folder)
            return
        files, folders, links = listing
        for path in files:
            try:
                self._file(path, place)
            except (OSError, Unreadable) as error:
                self._hold(path, error)
        for path in folders:
            self._guarded(path, self._folder, path, place, linked)
        for path in links:
            self._guarded(path, self._link, path, place, linked)
        is_plain = not links and self._needing_a_look.isdisjoint(files) and survey.has_all((*files, *folders))
        survey.note(folder, stamp if is_plain and is_settled(stamp, self._hashes.started) else None)

    def _list(self, folder: str, place: Place) -> tuple[list[str], ...]:
        """The folder's files, folders and links that the catalog covers. Nothing for a virtual environment."""
        listing: tuple[list[str], ...] = ([], [], [])
        files, folders, links = listing
        with os.scandir(self._at(folder)) as items:
            for item in items:
                path = f"{folder}/{item.name}"
                if item.name == "pyvenv.cfg":
                    return ()
                if is_link(item):
                    links.append(path)
                elif item.is_dir():
                    if self._catalog.place(f"{path}/") == place:
                        folders.append(path)
                elif self._catalog.place(path) == place:
                    files.append(path)
        return listing

    def _link(self, path: str, place: Place, linked: tuple[str, ...]) -> None:
        is_folder = os.path.isdir(self._at(path))
        names = [f"{path}/" if is_folder else path]
        if not os.path.exists(self._at(path)):
            names.append(f"{path}/")  # It may lead to a folder that is out of reach, whose files are not deleted.
        if place not in map(self._catalog.place, names):
            return
        self._follow(path, linked)
        if is_folder:
            self._folder(path, place, (*linked, os.path.realpath(self._at(path))))
        else:
            self._file(path, place)

    def _file(self, path: str, place: Place) -> None:
        if self._tree_files.is_companion(path):
            self._scan.ignored.add(path)
            return
        try:
            status = os.stat(f"{self._root}/{path}")
        except FileNotFoundError:
            raise Unreadable(TOO_LONG) if is_too_long(self._at(path)) else Changed(UNSTEADY) from None
        if status.st_size > self._limits.file_size:
            raise Unreadable(too_large(status.st_size))
        if status.st_nlink > 1:
            self._refuse_twin(status)
        stamp, scan, survey = stamp_of(status), self._scan, self._survey.of(place.path)
        if not (entry := survey.entry(path, stamp)):
            entry = self._tree_files.entry(path, status)
            if path not in scan.databases and is_settled(stamp, self._hashes.started):
                survey.note(path, stamp, entry)
        scan.files[path], scan.stamps[path] = entry, stamp
        if status.st_nlink > 1 or path.endswith(COMPANIONS):
            self._needing_a_look.add(path)
        self._require_few(path)

    def _require_few(self, path: str) -> None:
        if len(self._scan.files) > self._limits.file_count:
            raise ReplicatorError(
                f"the home has over {self._limits.file_count:,} files to sync; the last one seen is {path}",
                hint=f"list what need not sync in {IGNORE_FILE}, or raise the setting limits.file_count",
                state=UNCHANGED,
                kind="limit",
            )

    def _refuse_twin(self, status: os.stat_result) -> None:
        """A hard link to a credential file is that file, whatever it is called."""
        if status.st_nlink == 1:
            return
        for profile in self._scan.profiles:
            for name in _CREDENTIALS:
                with suppress(OSError):
                    if os.path.samestat(status, os.stat(self._at(profile + name))):
                        raise Unreadable(f"it is a hard link to {profile}{name}, which is excluded")

    def _consult(self, path: str) -> str:
        """`_at` for a file outside the trees that bears on the scan, so that the idle path will watch it too."""
        location = self._at(path)
        self._scan.consulted.add(location)
        return location

    def _at(self, path: str) -> str:
        return f"{self._root}/{path}"


def _is_case_blind(root: str) -> bool:
    # Inodes cannot tell: some drivers give each spelling one of its own.
    return os.path.isdir(os.path.join(root, ".REPLICATOR")) or sys.platform in ("darwin", "win32")
