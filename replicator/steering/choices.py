"""Turns `resolve`'s words into a choice for each unit. It reads, and changes nothing.

What is apart by design (a machine's own keys, `[local]` entries, entries that wait) moves only when it is named,
and so does a unit that the source merely lacks.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from replicator.engine.observe import Look
from replicator.plan.notes import address_of
from replicator.steering.addresses import named, under
from replicator.steering.conflicts import open_conflicts
from replicator.strategies.blobs import ancestors, enclosing
from replicator.strategies.model import WHOLE, Cause, Choice, Key, Standing
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import command

LOCAL, REMOTE = "local", "remote"


class Pick(NamedTuple):
    """A decision on one unit, with the versions that it rests on."""

    label: str
    choice: Choice | None
    """`None` leaves this home out of it."""
    local: str | None
    shared: str | None
    overruled: dict[str, str | None]
    """The side of each other instance that is to give way."""


@dataclass
class Picks:
    units: dict[Key, Pick] = field(default_factory=dict)
    blobs: list[bytes] = field(default_factory=list)
    """Content that a person wrote, and that is nowhere else yet."""


class Chooser:
    def __init__(self, look: Look) -> None:
        self.look, self.versions = look, look.versions
        self.conflicts = {conflict.key: conflict for conflict in open_conflicts(look)}
        self.notes = {(n.path, n.unit): n for n in look.report.notes if n.standing is not Standing.AGREED}
        self._moving = {(change.direction, change.path, change.unit) for change in look.report.changes}

    def taking(self, addresses: list[str], source: str) -> Picks:
        """With no address, every open conflict in which `source` has a side."""
        source = self._source(source)
        if addresses:
            keys = self.select(addresses, source)
        else:
            keys = [key for key, found in self.conflicts.items() if source in (LOCAL, REMOTE, *found.others)]
        picks = {key: self._take(key, source, everyone=not addresses) for key in keys}
        return Picks({key: self.pick(key, Choice(None, share=True)) for key in self._in_the_way(picks)} | picks)

    def select(self, addresses: list[str], source: str = LOCAL) -> list[Key]:
        open_keys, found = self._open(source), []
        for address in addresses:
            inside = under(address, open_keys)
            keys = [key for key in inside if address_of(key) == address or not self._needs_naming(key, source)]
            keys = keys or named(address, open_keys, lambda key: self._label(key, source))
            if not keys:
                raise self._nothing_at(address, inside, source)
            found += keys
        return list(dict.fromkeys(found))

    def pick(self, key: Key, choice: Choice | None, *, overrule: bool = False) -> Pick:
        versions, conflict = self.versions, self.conflicts.get(key)
        sides = {name: versions.of(name, key) for name in conflict.others} if conflict and overrule else {}
        label = versions.label(key, choice.value if choice else None)
        return Pick(label, choice, versions.local(key), versions.shared(key), sides)

    def is_shared(self, key: Key, value: str | None = None) -> bool:
        """Whether a version that is taken here goes to the fleet, as all does that is not own by design."""
        return not self.versions.is_own_file(key[0]) and not self._is_own(key, value)

    def require_synced(self, key: Key, directions: tuple[str, ...]) -> None:
        """A change that merely has not travelled yet is no side of a conflict, and must not be lost to one."""
        if key not in self.notes and any((direction, *key) in self._moving for direction in directions):
            raise ReplicatorError(
                f"{address_of(key)} has a change that is not synced yet",
                hint=f"first run {command('sync')}",
                state=UNCHANGED,
                kind="not-synced",
            )

    def _source(self, source: str) -> str:
        if source in (LOCAL, REMOTE, *self.versions.others):
            return source
        if source == self.look.session.name:
            return LOCAL
        known = ", ".join((LOCAL, REMOTE, *self.versions.others))
        raise UsageError(f"there is no instance {source}", hint=f"--take one of: {known}")

    def _take(self, key: Key, source: str, *, everyone: bool) -> Pick:
        """Settling this home's side leaves a third machine's open: the person may not have seen it."""
        versions, own_file = self.versions, self.versions.is_own_file(key[0])
        overrule = everyone or (key not in self.notes and source in (LOCAL, REMOTE))
        if source == LOCAL:
            self.require_synced(key, ("in",))
            return self.pick(key, Choice(versions.local(key), share=True), overrule=overrule)
        if source == REMOTE:
            involved = key in self.notes or own_file
            return self.pick(key, Choice(versions.shared(key), share=False) if involved else None, overrule=overrule)
        self.require_synced(key, () if own_file else ("out",))
        value = versions.of(source, key)
        pick = self.pick(key, Choice(value, self.is_shared(key, value)), overrule=overrule)
        return pick._replace(overruled={name: side for name, side in pick.overruled.items() if name != source})

    def _in_the_way(self, picks: dict[Key, Pick]) -> list[Key]:
        """Shared files that stand where a chosen file, or a folder of one, is to be."""
        shared = (key for key, pick in picks.items() if pick.choice and pick.choice.share and pick.choice.value)
        new = {key[0] for key in shared if key in self.conflicts and picks[key].shared is None}
        folders = {folder for path in new for folder in ancestors(path)}
        files = self.look.given.view.files if new else {}
        return [(path, WHOLE) for path in files if path in folders or enclosing(path, new)]

    def _open(self, source: str) -> set[Key]:
        """Every unit of which `source` could have a version worth taking."""
        given, versions = self.look.given, self.versions
        if source in (LOCAL, REMOTE):
            keys = {*self.notes, *self.conflicts}
            theirs, ours = (given.scan.files, given.view.files)[:: 1 if source == LOCAL else -1]
        else:
            keys = {key for key, standing in versions.apart(source).items() if standing.saved}
            keys |= {key for key in self.notes if versions.of(source, key) is not None}
            theirs, ours = given.view.saved(source), given.scan.files
        # A hook or plugin is taken whole, from a source that has it, so the files that the source lacks go.
        keys = {key for key in keys if not versions.is_own_file(key[0])}
        packages = set(map(versions.package, theirs)) - {""}
        keys |= (
            {(path, WHOLE) for path in (*theirs, *ours) if versions.package(path) in packages} if packages else set()
        )
        return {key for key in keys if self._is_unit(key)}

    def _is_unit(self, key: Key) -> bool:
        """A file or folder that could not be read is held as a whole, and has no versions to choose from."""
        given, note = self.look.given, self.notes.get(key)
        if key[0] in given.scan.held or not self.versions.place(key[0]):
            return False
        strategy = self.versions.strategy(key[0])
        if strategy and key[1] in strategy.bookkeeping:
            return False
        whole_document = key[0] in given.scan.documents and key[1] == WHOLE
        if whole_document and note and note.standing is Standing.HELD:
            return bool(note.fingerprints)
        return True

    def _needs_naming(self, key: Key, source: str) -> bool:
        note = self.notes.get(key)
        if key in self.conflicts or self.versions.is_own_file(key[0]):
            return False
        if note and (note.standing is Standing.WAITING or (note.cause is Cause.WIPE and source == LOCAL)):
            return True
        if note and note.cause is Cause.OLD_WORDING:
            return True
        if note and note.standing is Standing.UNDONE:
            return source == LOCAL and self._is_own(key, None)
        value = self._version(key, source)
        return self._is_own(key, value) or (value is None and source != REMOTE)

    def _version(self, key: Key, source: str) -> str | None:
        if source in (LOCAL, REMOTE):
            return self.versions.local(key) if source == LOCAL else self.versions.shared(key)
        return self.versions.of(source, key)

    def _is_own(self, key: Key, value: str | None) -> bool:
        (path, unit), strategy = key, self.versions.strategy(key[0])
        values = (value, self.versions.local(key), self.versions.shared(key))
        return strategy is not None and strategy.is_own(unit, values, self.look.given.context_for(path))

    def _label(self, key: Key, source: str) -> str:
        return self.versions.label(key, self._version(key, source))

    def _nothing_at(self, address: str, unnamed: list[Key], source: str) -> ReplicatorError:
        held = next(
            (note for key in under(address, self.notes) if (note := self.notes[key]).standing.needs_person), None
        )
        if unnamed:
            message = (
                f"what differs in {address} moves only when it is named: {', '.join(map(address_of, unnamed[:8]))}"
            )
            hint = f"for example: {command('resolve', address_of(unnamed[0]), '--take', source)}"
        elif held:
            message, hint = f"{held.address} is held: {held.reason}", f"see {command('status')}"
        else:
            whose = "" if source in (LOCAL, REMOTE) else f" with a version of {source}'s"
            message, hint = f"there is nothing to resolve at {address}{whose}", f"see {command('status', '--all')}"
        return ReplicatorError(message, hint=hint, state=UNCHANGED, kind="nothing-to-resolve")
