"""The allow-list: which paths of a home sync, in which tier and by which strategy. All else is excluded."""

import hashlib
import re
from collections.abc import Callable
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import NamedTuple

from replicator.exclusions import is_excluded, is_private
from replicator.settings.schema import Settings
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.version import __version__

IGNORE_FILE = ".replicatorignore"


class Tier(StrEnum):
    VERSIONED = "versioned"
    SNAPSHOTTED = "snapshotted"


class Artifact(NamedTuple):
    path: str
    tier: Tier
    strategy: str
    """One of `TREES`, or a name in `strategies.registry`."""
    noun: str = "file"
    """What people call one file of a tree."""
    lock: str = ""
    """The lock that its other writers take, relative to the home."""
    stored: str = ""
    """Its path in the repo, where that differs."""
    only: str = ""
    """For a tree: the pattern that its files match."""

    @property
    def is_tree(self) -> bool:
        return self.strategy in TREES


TREES = ("files", "skills", "own")

ARTIFACTS = (
    Artifact("config.yaml", Tier.VERSIONED, "config"),
    Artifact("SOUL.md", Tier.VERSIONED, "soul"),
    Artifact("AGENTS.md", Tier.VERSIONED, "agents", lock=".replicator/agents.lock"),
    Artifact("profile.yaml", Tier.VERSIONED, "files"),
    Artifact(IGNORE_FILE, Tier.VERSIONED, "files"),
    Artifact("scripts", Tier.VERSIONED, "files", "script"),
    Artifact("skills", Tier.VERSIONED, "skills", "skill"),
    Artifact("skills/.archive", Tier.VERSIONED, "own", "archived file"),
    Artifact("skill-bundles", Tier.VERSIONED, "files", "skill bundle"),
    Artifact("hooks", Tier.VERSIONED, "own", "hook file"),
    Artifact("plugins", Tier.VERSIONED, "own", "plugin file"),
    Artifact("skins", Tier.VERSIONED, "files", "skin"),
    Artifact("dashboard-themes", Tier.VERSIONED, "files", "theme"),
    Artifact("memories/MEMORY.md", Tier.SNAPSHOTTED, "memory", lock="memories/MEMORY.md.lock"),
    Artifact("memories/USER.md", Tier.SNAPSHOTTED, "memory", lock="memories/USER.md.lock"),
    Artifact("memories", Tier.SNAPSHOTTED, "files", "note", only="*.md"),
    Artifact("memory_store.db", Tier.SNAPSHOTTED, "facts", stored="memory_store.jsonl"),
    Artifact("cron/jobs.json", Tier.SNAPSHOTTED, "cron", lock="cron/.jobs.lock"),
)
SUMMARIES = (
    Artifact("summaries/digests", Tier.SNAPSHOTTED, "files", "summary file"),
    Artifact("summaries/data/sessions.jsonl", Tier.SNAPSHOTTED, "records", lock=".replicator/summaries.lock"),
)

_SETTABLE = ("files", "own")
_PROFILE = re.compile(r"profiles/([a-z0-9][a-z0-9_-]{0,63})/")
_DEBRIS = re.compile(
    r"(^|/)(node_modules|__pycache__|\.venv|site-packages|\.tox|\.nox|\.cache|\.(mypy|pytest|ruff)_cache"
    r"|\.DS_Store|\._[^/]*|Thumbs\.db|\.[^/]*\.(swp|swo|tmp|tmp\.\w{8}))(/|$)"
    r"|\.(pyc|pyo|(db|sqlite3?)-(wal|shm|journal))$"
    r"|^scripts/hermes-replicator-"
    r"|^skills/\.(hub|bundled_manifest|usage|curator|restore-backups)"
    r"|^skills/(.*/)?[^/]*\.bak/"
)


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


class Catalog:
    """The artifacts as one home's settings and ignore file select them."""

    def __init__(self, settings: Settings, ignore_text: str = "") -> None:
        rows = (*ARTIFACTS, *(SUMMARIES if settings.summaries.sync else ()))
        self._artifacts = {artifact.path: artifact for artifact in rows}
        for path, strategy in settings.include.items():
            artifact = self._included(path.strip("/"), strategy)
            self._artifacts[artifact.path] = artifact
        self._profiles = settings.profiles
        self._places: dict[str, Place | None] = {}
        self.rules = hashlib.sha256(
            ascii((__version__, self._artifacts, settings.exclude, ignore_text)).encode()
        ).digest()
        """Equal for two catalogs that select the same files of a profile."""
        self._ignored = _matcher([*ignore_text.splitlines(), *settings.exclude])

    def selects_profile(self, name: str) -> bool:
        named = _PROFILE.fullmatch(f"profiles/{name}/") and name != "default"
        return bool(named) and any(fnmatchcase(name, pattern) for pattern in self._profiles)

    def places(self, profile: str) -> list[Place]:
        """The artifacts of one profile, config first: it sets the limits of others."""
        places = (Place(profile, artifact) for artifact in self._artifacts.values())
        return [place for place in places if not self._dropped(profile, place.artifact.path)]

    def place(self, path: str) -> Place | None:
        """The artifact that covers a file, or a folder if the path ends in `/`. `None` if it is excluded."""
        if path not in self._places:
            self._places[path] = self._place(path)
        return self._places[path]

    def _place(self, path: str) -> Place | None:
        profile = profile_of(path)
        if profile and not self.selects_profile(profile.split("/")[1]):
            return None
        inner = path[len(profile) :]
        candidate = whole = inner.removesuffix("/")
        while candidate and candidate not in self._artifacts:
            candidate = candidate.rpartition("/")[0]
        artifact = self._artifacts.get(candidate)
        if artifact is None or (candidate != whole and not artifact.is_tree):
            return None
        if artifact.only and whole == inner and not fnmatchcase(inner, artifact.only):
            return None
        if is_excluded(whole) or _DEBRIS.search(inner) or self._dropped(profile, inner):
            return None
        return Place(profile, artifact)

    def place_of_stored(self, path: str) -> Place | None:
        """`place` for a path in the repo."""
        profile = profile_of(path)
        for artifact in self._artifacts.values():
            if artifact.stored and path == profile + artifact.stored:
                return self.place(profile + artifact.path)
        place = self.place(path)
        return None if place is None or place.artifact.stored else place

    def _dropped(self, profile: str, inner: str) -> bool:
        return self._ignored(inner) or (bool(profile) and self._ignored(profile + inner))

    def _included(self, path: str, strategy: str) -> Artifact:
        known = self._artifacts.get(path)
        if strategy not in _SETTABLE:
            problem = f"the strategy must be {' or '.join(_SETTABLE)}, not {strategy}"
        elif known and known.strategy not in (*TREES, "soul"):
            problem = "it is always merged by its own strategy, which keeps secrets and run state out"
        elif is_excluded(path) or is_private(path):
            problem = "it is excluded, and no setting can change that"
        else:
            return known._replace(strategy=strategy) if known else Artifact(path, Tier.VERSIONED, strategy)
        raise ReplicatorError(
            f"the setting include cannot take {path}: {problem}",
            hint="correct .replicator/settings.yaml in the home",
            state=UNCHANGED,
            kind="settings",
        )


def profile_of(path: str) -> str:
    """`profiles/NAME/` for a path inside a profile, else empty."""
    match = _PROFILE.match(path)
    return match[0] if match else ""


def _matcher(lines: list[str]) -> Callable[[str], bool]:
    if not any(line.strip() and not line.startswith("#") for line in lines):
        return lambda path: False
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(lines).match_file
    except (ValueError, re.error) as error:
        raise ReplicatorError(
            f"a pattern in {IGNORE_FILE} or the setting exclude is not valid: {error}",
            hint="correct the pattern and run again",
            state=UNCHANGED,
            kind="settings",
        ) from None
