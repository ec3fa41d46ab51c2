"""A home as a scan found it. These are plain values, and all that a plan knows of a home."""

from dataclasses import dataclass, field
from typing import NamedTuple

from replicator.catalog import Place
from replicator.strategies.blobs import enclosing
from replicator.strategies.files.names import respelled
from replicator.strategies.model import Units, Why
from replicator.strategies.sides import Projection


class Document(NamedTuple):
    place: Place
    location: str
    """The absolute path of the live file."""
    live: bytes | None = None
    projection: Projection | None = None
    """`None` if the file is missing or a factory default."""
    broken: str = ""
    """Why the file does not parse, if it does not."""
    damaged: bool = False
    """It is broken by a lost write, and not by an edit."""

    @property
    def units(self) -> Units:
        return self.projection.units if self.projection else {}

    @property
    def secrets(self) -> Units:
        return self.projection.secrets if self.projection else {}


class Factory(NamedTuple):
    """What Hermes comes with, such as the units of its configs. All is empty where there is no Hermes to ask."""

    defaults: dict[str, str] = {}
    sample: dict[str, str] = {}
    """Only a checkout of Hermes has the sample, which its installer copies into a new home."""
    authored: frozenset[str] = frozenset()
    """The fields of a job that people write. Hermes has this list only after 0.19."""
    version: str = ""


class Link(NamedTuple):
    """Where a link leads. Each path is free of other links: relative to the home if inside it, and else absolute."""

    route: tuple[str, ...]
    """The link itself, and every other that is passed on the way."""
    real: str
    is_in_home: bool

    @property
    def at(self) -> str:
        return self.route[0]


class Bundled(NamedTuple):
    """What Hermes has seeded into one folder of skills."""

    manifest: bytes | None = None
    seeded: dict[str, str] = {}
    """The names and hashes in it."""
    untouched: dict[str, str] = {}
    """By folder: the name of each that is still as it was."""
    altered: dict[str, str] = {}
    """Likewise the others."""
    unseen: frozenset[str] = frozenset()
    """The names of those that may lie where the scan did not look."""
    opted_out: bool = False


@dataclass
class Scan:
    """Each path is present, absent or held. Paths are relative to `root`."""

    root: str
    files: dict[str, str] = field(default_factory=dict)
    """The entry of each file in a tree, untouched stock skills aside."""
    stock: dict[str, dict[str, str]] = field(default_factory=dict)
    """The files of each untouched bundled or hub skill, by its folder. A seeded description stands for itself."""
    bundled: dict[str, Bundled] = field(default_factory=dict)
    """By tree."""
    altered_stock: set[str] = field(default_factory=set)
    """The folders of the bundled and hub skills that are no longer as they were installed."""
    documents: dict[str, Document] = field(default_factory=dict)
    held: dict[str, Why] = field(default_factory=dict)
    """Files and folders that could not be read."""
    ignored: set[str] = field(default_factory=set)
    """Folders that are left alone for what they are: virtual environments, and profiles that sync by themselves.

    Also the files that SQLite keeps beside a database.
    """
    tops: list[str] = field(default_factory=list)
    """The trees that were looked at, each by its top file or folder."""
    missing: set[str] = field(default_factory=set)
    """Trees whose top file or folder is not there."""
    links: dict[str, Link] = field(default_factory=dict)
    """The files and folders that are links and were followed."""
    databases: set[str] = field(default_factory=set)
    """The files in trees that are SQLite databases. The entry of one is that of a copy with all its committed rows."""
    copies: dict[str, bytes] = field(default_factory=dict)
    """Such copies by blob id, as far as there is room: a database in use may never read the same twice."""
    stamps: dict[str, tuple[int, int, int, int]] = field(default_factory=dict)
    """Of each file and folder in a tree."""
    consulted: set[str] = field(default_factory=set)
    """The absolute path of everything else on which the scan depended, whether or not it exists."""
    profiles: list[str] = field(default_factory=lambda: [""])
    hollow: set[str] = field(default_factory=set)
    """Profiles whose folder holds nothing that syncs."""
    archived: dict[str, list[str]] = field(default_factory=dict)
    """By tree: the folder names in its archive."""
    hub_skills: dict[str, dict[str, str]] = field(default_factory=dict)
    """By profile: the name and hub identifier of each skill that was installed from the hub."""
    unsynced_skills: dict[str, dict[str, set[str]]] = field(default_factory=dict)
    """By profile and file: the names of the skills that Hermes loads and the scan leaves out."""
    unsaved_skills: dict[str, str] = field(default_factory=dict)
    """By profile: the folder in which the agent makes its skills, if it has some and cannot sync."""
    managed: bool = False
    """Hermes is installed so that nothing may write its config."""
    case_blind: bool = False
    windows: bool = False
    """Files here have no exec bit, and some names are forbidden."""
    spellings: dict[str, str] = field(default_factory=dict)
    """The disk's path for each file and folder whose name the fleet has in another Unicode form."""

    def at(self, path: str) -> str:
        """Where a path lies on the disk."""
        return f"{self.root}/{respelled(path, self.spellings) if self.spellings else path}"

    @property
    def stock_skills(self) -> list[str]:
        return [folder for folder, files in self.stock.items() if folder not in files]

    def entry(self, path: str) -> str | None:
        """Of a file in a tree, whether or not it is stock."""
        folder = enclosing(path, self.stock)
        return self.stock[folder].get(path) if folder else self.files.get(path)

    def document(self, place: Place) -> Document:
        """A document that was not scanned, as in a profile that this home lacks, counts as missing."""
        return self.documents.get(place.path) or Document(place, f"{self.root}/{place.path}")

    def units(self, path: str) -> Units:
        """Of a document. One that is missing or was not scanned has none."""
        return self.documents[path].units if path in self.documents else {}
