"""The plan that answers a request. Looking and doing share the very same plan."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from replicator.catalog import Catalog, Place
from replicator.live.scan import Scan
from replicator.plan.notes import WIPE, Note
from replicator.plan.request import Request
from replicator.plan.state import Advance, State
from replicator.repo.view import Record, View
from replicator.strategies.blobs import blob_id
from replicator.strategies.model import Choice, Context, Mode, Standing, Units, Unreadable
from replicator.strategies.settle import Settled
from replicator.strategies.text.secrets import Finding
from replicator.values import Value

MISSING = "it is missing here; a two-way sync puts this home's own version back"
_RETAINED = 56 * 10**6
_LARGEST_RETAINED = 10**6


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
        return "add" if self.old is None else "remove" if self.new is None else "update"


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


class Plan(Value):
    pushed: Advance
    """The base's first step, taken when the commit has landed."""
    changes: list[Change] = []
    notes: list[Note] = []
    commit: dict[str, str | None] = {}
    """Entries to set in the remote, by path in the repo."""
    writes: list[Write] = []
    keep: list[str] = []
    """Blobs that become a base without being in any commit."""
    memory: dict[str, tuple[int, int]] = {}
    """By memory file: the characters used after the run, and the limit."""
    unfitting: dict[str, list[str]] = {}
    """By memory file: entries that a push did not take, and that a restore must not put ahead of the home's."""
    unscreened: set[str] = set()
    """New files that may enter the home only once the apply has found them harmless."""
    again: bool = False


class Contents:
    """Blobs by id, wherever they are: made by the plan, in the home, or in the repo."""

    def __init__(self, scan: Scan, view: View, read_live: Callable[[str], bytes]) -> None:
        self._scan, self._view, self._read_live = scan, view, read_live
        self._made: dict[str, bytes] = {}
        self._live: dict[str, str] | None = None
        self._room = _RETAINED

    def add(self, data: bytes) -> str:
        self._made[blob := blob_id(data)] = data
        return blob

    def read(self, blob: str, *, keep: bool = True) -> bytes:
        """What is screened is read again to be sent or written, unless there is room to `keep` it."""
        if blob in self._made:
            return self._made[blob]
        if self._live is None:
            trees = (self._scan.files, *self._scan.stock.values())
            self._live = {entry[7:]: path for tree in trees for path, entry in tree.items()}
        data = self._from_home(blob, self._live[blob]) if blob in self._live else self._view.read_blob(blob)
        if keep and len(data) <= min(self._room, _LARGEST_RETAINED):
            self._made[blob] = data
            self._room -= len(data)
        return data

    def _from_home(self, blob: str, path: str) -> bytes:
        try:
            data = self._read_live(path)
        except OSError:
            data = None
        if data is None or blob_id(data) != blob:
            raise Moved(f"{path} changed during the run")
        return data


class Moved(Unreadable):
    """A live file is no longer what the scan saw."""


class Given(NamedTuple):
    """Everything that a plan is made from."""

    request: Request
    catalog: Catalog
    scan: Scan
    view: View
    state: State
    context: Context
    contents: Contents
    name: str
    home_id: str
    record: Record | None
    saved: Mapping[str, str]
    """The entries in this instance's folder."""
    wanted: Callable[[Place], bool]
    hasty: bool = False
    """Many new files may be left for the apply to screen, so that each is read once."""

    @property
    def mode(self) -> Mode:
        return self.context.mode

    def before(self, path: str) -> dict[str, Standing]:
        if self.mode is Mode.RESTORE:
            return self.record.standings(path) if self.record else {}
        return self.state.before(path)

    def choice(self, path: str, unit: str) -> Choice | None:
        return self.request.choices.get((path, unit))


def held_for(findings: list[Finding], path: str, unit: str, label: str, whose: str = "") -> Note:
    places = ", ".join(f"line {found.line} ({found.kind})" for found in findings[:3])
    fingerprints = tuple(dict.fromkeys(found.fingerprint for found in findings))
    return Note(path, unit, label, Standing.HELD, f"{whose or 'it'} holds a secret: {places}", fingerprints)


def standings_after(settled: Settled, before: Standing | None) -> tuple[Standing | None, Standing | None]:
    """The standing to remember after the push, and after the apply. `None` is agreed."""
    verdict = settled.verdict
    if verdict.standing is Standing.HELD:
        after = Standing.HELD if verdict.reason == WIPE else before
    elif verdict.standing is not Standing.AGREED:
        after = verdict.standing
    else:
        # What a one-way run leaves undone keeps its standing, so that a person's earlier choice still holds.
        unapplied = verdict.home != settled.local and not settled.receives
        after = before if unapplied and before is not Standing.CONFLICT else None
    return (before if settled.receives else after), after
