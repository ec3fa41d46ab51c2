"""What a plan is made from, and what it says. Looking and doing share the very same plan."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from replicator.catalog import Catalog, Place, Tier
from replicator.live.model import Factory, Scan
from replicator.plan.notes import Note, address_of
from replicator.plan.past import Circumstances, Past
from replicator.plan.request import Request
from replicator.plan.state import Advance, State
from replicator.repo.choices import kept_for
from replicator.repo.records import Record, folder_of
from replicator.repo.view import View
from replicator.strategies.blobs import PLAIN, blob_id, enclosing, mark_of
from replicator.strategies.model import Choice, Context, Key, Mode, Standing, Units
from replicator.strategies.sides import Unchosen


class Spared(NamedTuple):
    """Deletions that would reach, through a link, a file that also lives under another path."""

    links: Mapping[str, str] = {}
    """By path: the link that goes in its place."""
    kept: Mapping[str, str] = {}
    """By path: why it stays."""


@dataclass(frozen=True, eq=False, repr=False)
class Given:
    """Everything that a plan is made from. `engine.observe` gathers it."""

    request: Request
    catalog: Catalog
    scan: Scan
    view: View
    state: State
    context: Context
    read_blob: Callable[[str], bytes]
    """The content of a file in the scan, the view or the base, by its id. An id only ever has one content.

    Contents are asked for one at a time, since all of them together may not fit in memory. Raises `Unreadable`.
    """
    name: str
    home_id: str
    is_corrupt: Callable[[bytes], bool] = lambda data: False
    """Whether SQLite refuses these bytes of a database."""
    catalogs_elsewhere: Callable[[], Sequence[Catalog]] = tuple
    """What the other instances sync, by the settings that they have saved."""
    snapshots_due: bool = True
    setup: Mapping[str, bytes] = field(default_factory=dict)
    """Our own settings and schedule, by path in the home. They are saved so that a rebuilt machine gets them back."""
    circumstances: Circumstances = Circumstances()
    factory: Factory = Factory()
    past: Past = Past()
    """The history of the paths whose changes are in doubt."""
    deleted_in_fleet: int = 0
    """How many of the home's files have just been found in history, and are gone from the tip."""
    own: frozenset[str] = frozenset()
    """The setting: addresses of which this home keeps its version."""
    meant_removals: frozenset[Key] = frozenset()
    """What instances have removed from the repo since the base. It is looked up only after a commit by hand."""
    spared: Spared = Spared()
    """Found by a first plan, for the second."""
    source: str = "the remote"
    """What messages call the place that the view comes from."""

    @property
    def mode(self) -> Mode:
        """The request's, unless the home has lost its name and so only receives."""
        return self.context.mode

    @property
    def folder(self) -> str:
        """This instance's folder in the repo."""
        return folder_of(self.name)

    @cached_property
    def record(self) -> Record | None:
        return self.view.record(self.name)

    @cached_property
    def saved(self) -> Mapping[str, str]:
        """The entries in this instance's folder."""
        return self.view.saved(self.name)

    @cached_property
    def recorded_roots(self) -> list[str]:
        """The paths of the fleet's homes, where their form would not give them away."""
        records = map(self.view.record, self.view.instances())
        return [record.root for record in records if record and record.root]

    def wants(self, place: Place) -> bool:
        return is_wanted(place, self.request, self.snapshots_due)

    def syncs(self, path: str) -> bool:
        """Whether this home syncs the file at all. If not, nothing follows from its absence in the scan."""
        return self.catalog.place(path) is not None and not enclosing(path, self.scan.ignored)

    def looked_for(self, path: str) -> bool:
        """Whether the scan has this file if the home does. Only then is its absence a deletion, or a loss to count."""
        place = self.catalog.place(path)
        return place is not None and self.wants(place) and self.syncs(path) and not enclosing(path, self.scan.held)

    def before(self, path: str) -> dict[str, Standing]:
        """The standings that the run starts from. A restore takes the instance's, since the home may be new."""
        if self.mode is Mode.RESTORE:
            return self.record.standings(path) if self.record else {}
        return self.state.before(path)

    def is_undone_unsaved(self, path: str, unit: str) -> bool:
        """Whether a unit was undone here, and no sync has put that into the instance's record yet."""
        return self.state.before(path).get(unit) is Standing.UNDONE and unit not in self.before(path)

    def until_written(self, path: str) -> dict[str, Standing]:
        """The standings that hold until the run has written the path. A restore may be killed before it has."""
        undone = (unit for unit in self.state.before(path) if self.is_undone_unsaved(path, unit))
        return {**self.before(path), **dict.fromkeys(undone, Standing.UNDONE)}

    @cached_property
    def kept(self) -> frozenset[str]:
        """`own`, and what a person on another machine has chosen to add to it."""
        return self.own.union(kept_for(self.view, self.name))

    def keeps(self, key: Key) -> bool:
        """Whether a unit is own by a person's choice. A restore goes by what the instance saved instead."""
        return bool(self.kept) and self.mode is not Mode.RESTORE and is_among(key, self.kept)

    def is_owed(self, key: Key, local: str | None) -> bool:
        """Whether the instance's saved value is to take the place of this one."""
        owed = {} if self.request.allow_deletes else self.circumstances.owed
        return key in owed and owed[key] == mark_of(local)

    def is_meant(self, key: Key, local: str | None) -> bool:
        """Whether a person has put this older value into the home, from a backup or from history."""
        return self.circumstances.meant.get(key) == mark_of(local)

    def choice(self, path: str, unit: str) -> Choice | None:
        return self.request.choices.get((path, unit))

    def context_for(self, path: str) -> Context:
        """The context, with Hermes' own configs, and the keys of this document that a person shared with the fleet."""
        shared = self.view.marker.shared.get(path, ())
        context = self.context._replace(defaults=self.factory.defaults, sample=self.factory.sample)
        return context._replace(shared_keys=(*context.shared_keys, *shared))


def is_among(key: Key, addresses: Collection[str]) -> bool:
    """Whether one of the addresses is the unit's, or that of a file or folder which holds it."""
    return address_of(key) in addresses or bool(enclosing(key[0], addresses))


def is_wanted(place: Place, request: Request, snapshots_due: bool) -> bool:
    """Whether a run scans and merges this artifact."""
    return (snapshots_due or place.artifact.tier is Tier.VERSIONED) and request.touches(place.path)


class Change(NamedTuple):
    direction: Literal["in", "out"]
    place: Place
    path: str
    unit: str
    label: str
    """What a person calls it: the skill's folder, the key, the job's name, the start of the entry."""
    old: str | None
    new: str | None
    """Values of the unit; entries for a file in a tree."""

    @property
    def action(self) -> str:
        if self.old is None:
            return "add"
        return "remove" if self.new is None else "update"


class LinkChange(NamedTuple):
    path: str
    target: str = ""
    """What the link is to hold. Empty removes it."""


class Write(NamedTuple):
    """One change to the home, and the step that the base takes once it is made."""

    place: Place
    path: str
    advance: Advance
    entry: str | None = None
    """For a file in a tree; `None` removes it."""
    units: Units | None = None
    """For a document."""
    group: str = ""
    """The files of a group are removed only if nothing else in it was skipped."""
    after: str = ""
    """A path whose own write this one relies on. If that is skipped, so is this."""
    private: bool = False
    """It holds a secret, so only the owner may read it."""
    link: LinkChange | None = None
    """It is carried out by removing or making this link."""


class SecretWrite(NamedTuple):
    """New bytes for a `.env` or a config, which put secrets into it or take them out. Secrets have no base."""

    path: str
    old: bytes | None
    """What the file must still hold. `None` if there is no file."""
    new: bytes | None


class StockWrite(NamedTuple):
    """One of Hermes' records of what it is not to seed, with lines added. It has no base, and loses nothing."""

    path: str
    old: bytes | None
    """What the file must still hold."""
    new: bytes


class PlanContents:
    """Blobs by id: those that a plan has made, and all that it was given."""

    def __init__(self, read_given: Callable[[str], bytes]) -> None:
        self._read_given = read_given
        self._made: dict[str, bytes] = {}

    def add(self, data: bytes) -> str:
        blob = blob_id(data)
        self._made[blob] = data
        return blob

    def entry(self, data: bytes) -> str:
        """`add`, giving the entry of a plain file."""
        return f"{PLAIN} {self.add(data)}"

    def read(self, blob: str) -> bytes:
        return self._made[blob] if blob in self._made else self._read_given(blob)


@dataclass
class Plan:
    contents: PlanContents
    """Has every blob that the commit and the writes name."""
    pushed: Advance = field(default_factory=Advance.none)
    """The base's first step, taken when the commit has landed."""
    changes: list[Change] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    commit: dict[str, str | None] = field(default_factory=dict)
    """Entries to set in the remote, by path in the repo."""
    writes: list[Write] = field(default_factory=list)
    secret_writes: list[SecretWrite] = field(default_factory=list)
    stock_writes: list[StockWrite] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    """Blobs that become a base without being in any commit."""
    memory: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By file with a size limit: the characters used after the run, and the limit."""
    unfitting: dict[str, list[str]] = field(default_factory=dict)
    """By such a file: units that a push did not take in, and that a restore must not put ahead of the home's."""
    overfull: dict[str, list[str]] = field(default_factory=dict)
    """By such a file: its shared units if it is over the limit, and else none."""
    unchosen: dict[str, Mapping[str, Unchosen]] = field(default_factory=dict)
    """By document: what to remember in the home's circumstances, whatever becomes of the rest of the plan."""
    homes_named: dict[str | None, set[str]] = field(default_factory=dict)
    """By the entry of a file that arrives: the homes whose paths it holds."""
    owed: dict[Key, str] = field(default_factory=dict)
    """As in the home's circumstances, with what this plan has found."""
    again: bool = False
    """Another pass must follow to finish the work."""
    put_off_on: int = 0
    """The day until whose end some changes wait, if any do."""

    def commit_files(self, view: View, files: Mapping[str, bytes | None]) -> None:
        """Add to the commit those of the files that the view does not already have like this. `None` removes one."""
        for path, data in files.items():
            entry = None if data is None else self.contents.entry(data)
            if view.files.get(path) != entry:
                self.commit[path] = entry
