"""What a home has that its rebuilt copy lacks. It compares two scans, so it covers whatever the catalog does."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from replicator.plan.model import Given, Plan
from replicator.plan.notes import Note, address_of
from replicator.plan.versions import Versions
from replicator.repo.judge import judge_text
from replicator.strategies.blobs import enclosing, entry_of
from replicator.strategies.model import WHOLE, Key, Standing

_UNSENT = "it has not been sent yet"


class Lost(NamedTuple):
    """A file or a unit that a rebuild would not bring back as the home has it."""

    path: str
    unit: str
    label: str
    reason: str
    is_held: bool = False
    """It stays out of the repo until a person acts."""
    is_unsent: bool = False
    """The next sync saves it."""

    @property
    def key(self) -> Key:
        return self.path, self.unit

    @property
    def address(self) -> str:
        return address_of(self.key)

    @property
    def name(self) -> str:
        """What a person calls it."""
        return f"{self.path} ({self.label})" if self.unit else self.path

    def data(self) -> dict[str, str]:
        return {"path": self.path, "unit": self.unit, "label": self.label, "reason": self.reason}


def shortfall(live: Given, plan: Plan, rebuilt: Given, notes: Iterable[Note]) -> list[Lost]:
    """`plan` is that of the home's next sync, and `notes` are what the restore had to say."""
    held = {note.key: note.reason for note in plan.notes if note.standing is Standing.HELD}
    held_paths = {path: reason for (path, unit), reason in held.items() if unit == WHOLE}
    outgoing = {(change.path, change.unit) for change in plan.changes if change.direction == "out"}
    incoming = {(change.path, change.unit): change.new for change in plan.changes if change.direction == "in"}
    left_out = {note.key: note.reason for note in notes if note.standing in (Standing.HELD, Standing.WAITING)}
    here, there = Versions(live), Versions(rebuilt)

    lost = [Lost(path, WHOLE, path, held_paths[path], True) for path in _unread(live) if path in held_paths]
    for key in _differing(live, there):
        (path, _), came_back = key, there.local(key) is not None
        is_only_behind = key in incoming and key not in outgoing and (came_back or incoming[key] is None)
        if is_only_behind:
            continue  # The fleet has changed or removed it, and a rebuild gets what the next sync would.
        hold = held.get(key) or held_paths.get(enclosing(path, held_paths) or "")
        is_unsent = not hold and (key in outgoing or _saved_as(live, path) in plan.commit)
        if hold:
            reason = hold
        elif is_unsent:
            reason = _UNSENT
        elif refusal := left_out.get(key) or left_out.get((path, WHOLE)):
            reason = f"a restore leaves it out: {refusal}"
        else:
            reason = "a restore brings back another version" if came_back else "a restore does not bring it back"
        lost.append(Lost(*key, here.label(key), reason, bool(hold), is_unsent))
    return sorted({*lost, *_our_files(live, rebuilt)})


def _unread(live: Given) -> list[str]:
    """What could not be compared, and so cannot be said to come back."""
    return [*live.scan.held, *(path for path, document in live.scan.documents.items() if document.broken)]


def _differing(live: Given, rebuilt: Versions) -> Iterator[Key]:
    for path, entry in live.scan.files.items():
        if rebuilt.local((path, WHOLE)) != entry:
            yield path, WHOLE
    for path, document in live.scan.documents.items():
        strategy, units = document.place.artifact.document, rebuilt.given.scan.units(path)
        for unit, value in document.units.items():
            if unit not in strategy.bookkeeping and not (unit in units and strategy.is_back(value, units[unit])):
                yield path, unit


def _saved_as(live: Given, path: str) -> str:
    """Where in the instance's folder its own version lies, whose sending is no change to the fleet."""
    place = live.catalog.place(path)
    return live.folder + (place.stored if place and not place.artifact.is_tree else path)


def _our_files(live: Given, rebuilt: Given) -> Iterator[Lost]:
    """The settings and the schedule. A restore writes its own address into the settings, so the saved file counts."""
    for path, data in live.setup.items():
        if rebuilt.saved.get(path) != entry_of(data):
            if judge_text(data, live.context.allowed):
                yield Lost(path, WHOLE, path, "it holds a secret; move that to .env", is_held=True)
            else:
                yield Lost(path, WHOLE, path, _UNSENT, is_unsent=True)
