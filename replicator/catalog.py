"""The allow-list: which paths of a home sync, in which tier and by which strategy. All else is excluded."""

import hashlib
from collections.abc import Iterable
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Literal, NamedTuple

from replicator.exclusions import RULES, is_excluded, is_private, stays_home
from replicator.selection import Only, PlainSelection, Selection
from replicator.settings.schema import Settings
from replicator.strategies import registry
from replicator.strategies.blobs import enclosing
from replicator.strategies.model import Unreadable
from replicator.strategies.text.regex import regex
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.version import __version__

if TYPE_CHECKING:
    from replicator.strategies.interface import Strategy, TreeStrategy

IGNORE_FILE = ".replicatorignore"
CONFIG = "config.yaml"
BUNDLED_MANIFEST = ".bundled_manifest"
OPT_OUT = ".no-bundled-skills"
CREATE_DIR = "skills.create_dir"
"""The config key that names a second folder of skills."""


class Tier(StrEnum):
    VERSIONED = "versioned"
    SNAPSHOTTED = "snapshotted"


class Artifact(NamedTuple):
    """One row of the catalog. With its strategy, it says all in which this component differs from any other."""

    path: str
    """A `*` in that of a document stands for any one folder."""
    tier: Tier
    strategy: str
    """A name in `strategies.registry`."""
    noun: str = "file"
    """What people call one file of a tree. A document's strategy names its units."""
    rank: int = 9
    """Where it comes in an account such as `2 skills, 1 job`."""
    hermes_needs: Literal["", "new-session", "restart"] = ""
    """What it takes for Hermes to see a change."""
    lock: str = ""
    """The lock that its other writers take, relative to the profile; or to the home, if it is one of our own."""
    stored: str = ""
    """Its path in the repo, where that differs."""
    may_link_anywhere: bool = False
    """People keep it among their dotfiles, so a link in its place is followed out of the home."""

    # Documents only.
    config: str = ""
    """The document whose settings say where this one lies, or how much it may hold."""
    is_database: bool = False
    """It is the fact store, which `live.facts` reads and changes through a text export."""
    restless: bool = False
    """Hermes keeps rewriting a part that does not sync, so an idle run looks inside it rather than at its stamp."""
    needs_trees: bool = False
    """Its units need files of trees, so it is read also by a run that does not merge it."""
    daily: bool = False
    """It is own and changes all the time, so the periodic job makes one commit a day for it."""
    managed: bool = False
    """A managed installation of Hermes, such as Nix's, lets nothing write it."""
    may_be_plain: bool = False
    """Its strategy keeps nothing out, so the setting `include` may treat it as a plain file."""

    # Trees only.
    only: str = ""
    """The pattern that its files match."""
    stock_records: str = ""
    """The folder with Hermes' records of what it installed. What is still as installed stays out of the repo."""
    archive: str = ""
    """The folder into which Hermes moves what it shelves."""
    pins: str = ""
    """The document that says which of its folders are pinned."""
    part_of: str = ""
    """The tree that it adds to, as Hermes looks a name up in both."""
    names_paths: bool = False
    """Its files are run or followed, so a path of another machine in one is pointed out."""
    is_code: bool = False
    """Hermes runs it unasked, so it never arrives from a backup or another machine unless a person takes it."""
    offered: bool = True
    """If its files are own, `status` names those that only other machines have."""
    drains: bool = False
    """It is a queue, so the removal of all its files is ordinary work."""

    @property
    def is_tree(self) -> bool:
        return self.strategy in registry.TREES

    @property
    def is_own(self) -> bool:
        """Whether each instance keeps its own. The remote side is then the copy in that instance's folder."""
        return self.tree.own if self.is_tree else self.strategy in registry.OWN_DOCUMENTS

    @property
    def is_tables(self) -> bool:
        """Whether it is an own database, which `live.tables` reads and changes through a text export."""
        return self.strategy in registry.TABLES

    @property
    def document(self) -> "Strategy":
        """The strategy of a row that is no tree."""
        return registry.strategy_named(self.strategy)

    @property
    def tree(self) -> "TreeStrategy":
        """The strategy of a row that is a tree."""
        return registry.tree_strategy_named(self.strategy)


def _memory(path: str) -> Artifact:
    return Artifact(
        path, Tier.SNAPSHOTTED, "memory", rank=2, hermes_needs="new-session", lock=f"{path}.lock", config=CONFIG
    )


def _tables(path: str, strategy: str) -> Artifact:
    return Artifact(path, Tier.SNAPSHOTTED, strategy, rank=6, stored=f"{path.removesuffix('.db')}.jsonl", daily=True)


def _own(path: str, noun: str = "file") -> Artifact:
    """A file or a folder that would mean nothing, or do harm, on another machine."""
    return Artifact(path, Tier.VERSIONED, "own", noun, offered=False)


def _provider(path: str) -> Artifact:
    return Artifact(path, Tier.VERSIONED, "keyless-json", hermes_needs="restart", may_link_anywhere=True)


NOTEPAD = _tables("cron/notepad.db", "notepad")
# A row comes after the one that it names as its `config`.
JOBS = Artifact(
    "cron/jobs.json", Tier.SNAPSHOTTED, "cron", rank=5, lock="cron/.jobs.lock", restless=True, needs_trees=True
)
SKILL_FLAGS = Artifact(
    "skills/.usage.json",
    Tier.VERSIONED,
    "skill-flags",
    lock="skills/.usage.json.lock",
    stored="skill-flags.json",
    restless=True,
)
ARTIFACTS = (
    Artifact(CONFIG, Tier.VERSIONED, "config", rank=4, hermes_needs="restart", may_link_anywhere=True, managed=True),
    Artifact("SOUL.md", Tier.VERSIONED, "soul", hermes_needs="new-session", may_link_anywhere=True, may_be_plain=True),
    Artifact(
        "AGENTS.md", Tier.VERSIONED, "agents", hermes_needs="new-session", lock=".replicator/agents.lock", restless=True
    ),
    Artifact("profile.yaml", Tier.VERSIONED, "files"),
    Artifact(IGNORE_FILE, Tier.VERSIONED, "files"),
    Artifact("scripts", Tier.VERSIONED, "files", "script", names_paths=True),
    Artifact(
        "skills",
        Tier.VERSIONED,
        "skills",
        "skill",
        rank=1,
        hermes_needs="restart",
        stock_records="skills",
        archive="skills/.archive",
        pins=SKILL_FLAGS.path,
        names_paths=True,
    ),
    SKILL_FLAGS,
    Artifact("skills/.archive", Tier.VERSIONED, "own", "archived file", stock_records="skills", offered=False),
    Artifact("skill-bundles", Tier.VERSIONED, "bundles", "skill bundle", part_of="skills"),
    Artifact("hooks", Tier.VERSIONED, "own", "hook file", hermes_needs="restart", is_code=True),
    Artifact("plugins", Tier.VERSIONED, "own", "plugin file", hermes_needs="restart", is_code=True),
    Artifact("skins", Tier.VERSIONED, "files", "skin"),
    Artifact("dashboard-themes", Tier.VERSIONED, "files", "theme"),
    _memory("memories/MEMORY.md"),
    _memory("memories/USER.md"),
    Artifact("memories", Tier.SNAPSHOTTED, "files", "note", only="*.md"),
    Artifact(
        "memory_store.db",
        Tier.SNAPSHOTTED,
        "facts",
        rank=3,
        stored="memory_store.jsonl",
        config=CONFIG,
        is_database=True,
    ),
    JOBS,
    NOTEPAD,
    _tables("kanban.db", "kanban"),
    _tables("kanban/boards/*/kanban.db", "kanban"),
    _tables("kanban/boards/_archived/*/kanban.db", "kanban"),
    _own("kanban", "board file")._replace(tier=Tier.SNAPSHOTTED),
    _tables("projects.db", "projects"),
    _own("pending", "pending write")._replace(drains=True),
    _own("plans", "plan"),
    _own("skills/.hub/taps.json"),
    _own("channel_aliases.json"),
    _own("distribution.yaml"),
    _own("cron/suggestions.json"),
    _own("feishu_comment_rules.json"),
    _own("gateway_voice_mode.json"),
    _own("pets"),
    _own("assets"),
    _own("desktop.json"),
    _own("desktop-plugins", "plugin file")._replace(is_code=True),
    _own("byterover")._replace(tier=Tier.SNAPSHOTTED),
    _provider("hindsight/config.json"),
    _provider("honcho.json"),
    _provider("mem0.json"),
    _provider("supermemory.json"),
)
SUMMARIES = (
    Artifact("summaries/digests", Tier.SNAPSHOTTED, "files", "summary file"),
    Artifact("summaries/data/sessions.jsonl", Tier.SNAPSHOTTED, "records", lock=".replicator/summaries.lock"),
)

_SETTABLE = ("files", "own")
_PROFILE = regex(r"profiles/([a-z0-9][a-z0-9_-]{0,63})/")
_DEBRIS = regex(
    r"(^|/)(node_modules|__pycache__|\.venv|site-packages|\.tox|\.nox|\.cache|\.(mypy|pytest|ruff)_cache"
    r"|\.DS_Store|\._[^/]*|Thumbs\.db|\.[^/]*\.(swp|swo|tmp|tmp\.\w{8}))(/|$)"
    r"|\.(pyc|pyo|(db|sqlite3?)-(wal|shm|journal))$"
    r"|^scripts/hermes-replicator-"
    r"|^skills/\.(hub(?!/taps\.json$)|bundled_manifest|usage(?!\.json$)|curator"
    r"|restore-backups|termux_bundled_sync_stamp)"
    r"|^skills/(\.locks|\.sync_(device_id|state|manifest)|_org)(/|$)"
    r"|^skills/(.*/)?[^/]*\.bak/"
)
_BESIDE_A_BOARD = regex(r"kanban(/boards/(_archived/)?[^/]+)?/((logs|workspaces)(/|$)|[^/]*\.lock$|kanban\.db\.)")
"""What the workers of a board leave there."""


class Place(NamedTuple):
    """An artifact in the root home (`profile` is empty) or in a profile (`profile` is `profiles/NAME/`)."""

    profile: str
    artifact: Artifact

    @property
    def path(self) -> str:
        return self.profile + self.artifact.path

    @property
    def stored(self) -> str:
        return self.profile + (self.artifact.stored or self.artifact.path)

    def in_repo(self, folder: str) -> str:
        """The path of a document's remote side, for the instance that has this folder."""
        return folder + self.stored if self.artifact.is_own else self.stored

    def in_home(self, stored: str) -> str:
        """The home's path for one of this artifact's paths in the repo."""
        return stored if self.artifact.is_tree else self.path

    def label(self, unit: str, value: str | None) -> str:
        """What a person calls a unit of this document."""
        return self.artifact.document.label(unit, value) if unit and value else unit or self.path

    @property
    def config(self) -> str:
        """The path of the document that configures it. Empty if none does."""
        return self.profile + self.artifact.config if self.artifact.config else ""


class Catalog:
    """The artifacts as one home's settings and ignore file select them.

    `place` is the one rule. The scan reads every file that has a place, and the plan leaves every other path alone.
    """

    def __init__(self, settings: Settings, ignore_text: str = "") -> None:
        rows = (*ARTIFACTS, *(SUMMARIES if settings.summaries.sync else ()))
        self._artifacts = {artifact.path: artifact for artifact in rows if "*" not in artifact.path}
        self._repeated = [artifact for artifact in rows if "*" in artifact.path]
        for path, strategy in settings.include.items():
            artifact = self._included(path.strip("/"), strategy)
            self._artifacts[artifact.path] = artifact
        self._repeated_starts = tuple(row.path.partition("*")[0] for row in self._repeated)
        self._added: dict[str, Artifact] = {}
        self._profiles = settings.profiles
        self._places: dict[str, Place | None] = {}
        patterns = {IGNORE_FILE: ignore_text, "exclude": settings.exclude}
        if settings.only:
            patterns["only"] = settings.only
        self.rules = hashlib.sha256(ascii((__version__, RULES, self._artifacts, patterns)).encode()).digest()
        """Equal for two catalogs that select the same files of a profile."""
        self.patterns = hashlib.sha256(ascii(patterns).encode()).hexdigest() if any(patterns.values()) else ""
        """The mark of the patterns that leave paths out. Empty if there are none."""
        # Each is read by itself, so that a negation in one lifts nothing in the other.
        self._selections: tuple[Selection | Only, ...] = (
            _selection(Selection, ignore_text.split("\n"), IGNORE_FILE),
            _selection(PlainSelection, list(settings.exclude), "the setting exclude"),
            Only(settings.only),
        )

    def add_skills_folder(self, profile: str, path: str) -> None:
        """Give one profile a second folder of skills, unless that is covered already or may never sync."""
        skills, rows = self._artifacts["skills"], [*self._artifacts, *self.repeated]
        overlaps = any(enclosing(path, (row,)) or enclosing(row, (path,)) for row in rows)
        if may_include(path) and not overlaps:
            self._added[profile] = skills._replace(path=path, stock_records="", part_of=skills.path)
            self.rules = hashlib.sha256(self.rules + ascii(self._added).encode()).digest()
            self._places.clear()

    def selects_profile(self, name: str) -> bool:
        folder = f"profiles/{name}/"
        named = _PROFILE.fullmatch(folder) and name != "default"
        listed = any(fnmatchcase(name, pattern) for pattern in self._profiles)
        return bool(named) and listed and not self.drops(folder)

    def covers_profile(self, profile: str) -> bool:
        """`selects_profile` for `profiles/NAME/`. The root home, whose prefix is empty, is always covered."""
        return not profile or self.selects_profile(profile.split("/")[1])

    @property
    def repeated(self) -> list[str]:
        """The paths, each with its `*`, of the documents that a profile may have any number of."""
        return [artifact.path for artifact in self._repeated]

    def places(self, profile: str, among: Iterable[str] = ()) -> list[Place]:
        """The artifacts of one profile of which anything may sync, in the order of the rows.

        Of the `repeated` ones, it gives those that are `among` these paths of a home or of the repo.
        """
        inside = (path.removeprefix(profile) for path in among if path.startswith(profile))
        repeated = sorted(set(filter(None, map(self._one_of_many, inside))))
        added = [self._added[profile]] if profile in self._added else []
        places = (Place(profile, artifact) for artifact in (*self._artifacts.values(), *added, *repeated))
        return [place for place in places if self.place(place.path) or self._is_open_folder(place)]

    def _one_of_many(self, inner: str) -> Artifact | None:
        """The repeated row that has this path in a profile or in the repo, with the folder in place of its `*`."""
        for row in self._repeated if inner.startswith(self._repeated_starts) else ():
            start, _, end = row.path.partition("*")
            if inner.startswith(start):
                folder = inner[len(start) :].partition("/")[0]
                one = row._replace(path=start + folder + end, stored=row.stored.replace("*", folder))
                if inner in (one.path, one.stored):
                    return one
        return None

    def _is_open_folder(self, place: Place) -> bool:
        return place.artifact.is_tree and self.place(f"{place.path}/") is not None

    def place(self, path: str) -> Place | None:
        """The artifact that covers a file, or a folder if the path ends in `/`. `None` if it is excluded."""
        if path not in self._places:
            self._places[path] = self._place(path)
        return self._places[path]

    def _place(self, path: str) -> Place | None:
        profile = profile_of(path)
        inner = path[len(profile) :]
        added = self._added.get(profile)
        artifact = added if added and enclosing(inner, (added.path,)) else self._artifact_around(inner)
        if artifact is None or not self.covers_profile(profile):
            return None
        if is_excluded(inner.removesuffix("/")) or stays_home(inner):
            return None
        if is_debris(inner) or _BESIDE_A_BOARD.match(inner) or self.drops(path):
            return None
        return Place(profile, artifact)

    def _artifact_around(self, inner: str) -> Artifact | None:
        """The innermost row whose path is, or holds, this path of a profile."""
        name, is_folder = inner.removesuffix("/"), inner.endswith("/")
        if one := self._one_of_many(inner):
            return one if inner == one.path else None  # No other file may take its name in the repo.
        row = enclosing(name, self._artifacts)
        if row is None:
            return None
        artifact = self._artifacts[row]
        if row != name and not artifact.is_tree:
            return None  # It lies in a folder that has a document's name.
        if artifact.only and not is_folder and not fnmatchcase(inner, artifact.only):
            return None
        return artifact

    def place_of_stored(self, path: str) -> Place | None:
        """`place` for a path in the repo."""
        profile = profile_of(path)
        for artifact in (*self._artifacts.values(), self._one_of_many(path.removeprefix(profile))):
            if artifact and artifact.stored and path == profile + artifact.stored:
                return self.place(profile + artifact.path)
        place = self.place(path)
        return None if place is None or place.artifact.stored else place

    def drops(self, path: str) -> bool:
        """Whether the ignore file, or the setting `exclude` or `only`, leaves it out."""
        if not self.patterns:
            return False
        profile = profile_of(path)
        return any(selection.drops(path, profile) for selection in self._selections)

    def _included(self, path: str, strategy: str) -> Artifact:
        known = self._artifacts.get(path)
        if strategy not in _SETTABLE:
            problem = f"the strategy must be {' or '.join(_SETTABLE)}, not {strategy}"
        elif known and not (known.is_tree or known.may_be_plain):
            problem = "it is always merged by its own strategy, which keeps secrets and run state out"
        elif not may_include(path):
            problem = "it is excluded, and no setting can change that"
        else:
            return known._replace(strategy=strategy) if known else Artifact(path, Tier.VERSIONED, strategy)
        raise ReplicatorError(
            f"the setting include cannot take {path}: {problem}",
            hint="correct .replicator/settings.yaml in the home",
            state=UNCHANGED,
            kind="settings",
        )


def is_debris(path: str) -> bool:
    """Whether a path in a profile is a cache, a temporary file or a record of Hermes', even inside a tree."""
    return bool(_DEBRIS.search(path))


def may_include(path: str) -> bool:
    return not (is_excluded(path) or is_private(path))


def profile_of(path: str) -> str:
    """`profiles/NAME/` for a path inside a profile, else empty."""
    match = _PROFILE.match(path)
    return match[0] if match else ""


def _selection(kind: type[Selection], lines: list[str], source: str) -> Selection:
    try:
        return kind(lines)
    except Unreadable as error:
        raise ReplicatorError(
            f"{source}: {error}", hint="correct the pattern and run again", state=UNCHANGED, kind="settings"
        ) from None
