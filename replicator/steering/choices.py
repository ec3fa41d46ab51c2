"""Turns `resolve`'s arguments into a choice for each unit. It reads, and changes nothing.

Naming a file or folder selects what is open in it. Two kinds of unit are left out unless they are named one by one:
those that differ by design (a machine's own keys, `[local]` entries, entries that wait), and those that the source
merely lacks.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from replicator.engine.observe import Look
from replicator.plan.notes import address_of
from replicator.steering.addresses import named, under
from replicator.steering.conflicts import Conflict, units_in_conflict
from replicator.steering.namesakes import with_namesakes
from replicator.strategies.blobs import ancestors, enclosing
from replicator.strategies.model import WHOLE, Cause, Choice, Key, Standing
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import command

LOCAL, REMOTE = "local", "remote"


class UnitChoice(NamedTuple):
    """A person's choice for one unit, with the versions that they saw when they made it."""

    label: str
    here: Choice | None
    """What this home does. `None` if it has no side in the conflict, and only other instances give way."""
    local: str | None
    shared: str | None
    overruled: dict[str, str | None]
    """The side of each other instance that is to give way."""

    @property
    def is_shared(self) -> bool:
        return self.here is not None and self.here.share

    @property
    def adds_to_shared_tree(self) -> bool:
        return self.shared is None and self.here is not None and self.here.share and bool(self.here.value)


@dataclass
class Choices:
    units: dict[Key, UnitChoice] = field(default_factory=dict)
    blobs: list[bytes] = field(default_factory=list)
    """Content that a person wrote, and that is nowhere else yet."""


class Chooser:
    """Knows what is open in one look at the home, and makes choices that rest on that look."""

    def __init__(self, look: Look) -> None:
        self.look, self.versions = look, look.versions
        self.conflicts = {conflict.key: conflict for conflict in units_in_conflict(look)}
        self.notes = {(n.path, n.unit): n for n in look.report.notes if n.standing is not Standing.AGREED}
        self._moving = {(change.direction, change.path, change.unit) for change in look.report.changes}

    def taking(self, addresses: list[str], source: str) -> Choices:
        """Choose the version of `source`. With no address, in every open conflict in which it has a side."""
        source = self._source(source)
        if addresses:
            keys = self._whole(self.select(addresses, source), source)
        else:
            keys = [key for key, found in self.conflicts.items() if source in (LOCAL, REMOTE, *found.others)]
        taken = {key: self._take(key, source, everyone=not addresses) for key in keys}
        removals = {key: self.choose(key, Choice(None, share=True)) for key in self._in_the_way(taken)}
        return Choices(removals | taken)

    def select(self, addresses: list[str], source: str = LOCAL) -> list[Key]:
        """The units that the addresses mean. An address that means none is an error."""
        open_keys, found = self._open(source), []
        for address in addresses:
            inside = under(address, open_keys)
            keys = [key for key in inside if self._is_meant(key, address, source)]
            keys = keys or named(address, open_keys, lambda key: self._label(key, source))
            if not keys:
                raise self._nothing_at(address, inside, source)
            found += keys
        return list(dict.fromkeys(found))

    def choose(self, key: Key, choice: Choice | None, *, overrule: bool = False) -> UnitChoice:
        """With `overrule`, every other instance that has a side in the unit's conflict gives way."""
        versions, conflict = self.versions, self.conflicts.get(key)
        overruled = {}
        if conflict and overrule:
            overruled = {name: versions.of(name, key) for name in conflict.others}
        label = versions.label(key, choice.value if choice else None)
        return UnitChoice(label, choice, versions.local(key), versions.shared(key), overruled)

    def is_shared(self, key: Key, value: str | None = None) -> bool:
        """Whether a version that is taken here goes to the fleet. It does, unless the unit is own by design."""
        return not (self.versions.is_own_file(key[0]) or self.look.given.keeps(key) or self._is_own(key, value))

    def require_synced(self, key: Key, directions: tuple[str, ...], *, even_if_open: bool = False) -> None:
        """Refuse if the unit has an ordinary change that has yet to sync, since the choice would overwrite it."""
        is_moving = any((direction, *key) in self._moving for direction in directions)
        if is_moving and (even_if_open or key not in self.notes):
            raise ReplicatorError(
                f"{address_of(key)} has a change that is not synced yet",
                hint=f"first run {command('sync')}",
                state=UNCHANGED,
                kind="not-synced",
            )

    def _whole(self, keys: list[Key], source: str) -> list[Key]:
        """As in `_take`, settling this home's side leaves a third machine's open."""
        has_a_side = any(key in self.notes for key in keys)

        def concerns(conflict: Conflict) -> bool:
            if source in (LOCAL, REMOTE):
                return conflict.here or not has_a_side
            return conflict.here or source in conflict.others

        return with_namesakes(self.look, keys, self.conflicts, concerns)

    def _source(self, source: str) -> str:
        if source in (LOCAL, REMOTE, *self.versions.others):
            return source
        if source == self.look.session.name:
            return LOCAL
        known = ", ".join((LOCAL, REMOTE, *self.versions.others))
        raise UsageError(f"there is no instance {source}", hint=f"--take one of: {known}")

    def _take(self, key: Key, source: str, *, everyone: bool) -> UnitChoice:
        versions, own_file = self.versions, self.versions.is_own_file(key[0])
        differs_here = key in self.notes or key in self._behind()
        # Settling this home's side leaves a third machine's open, since the person may not have seen it. But if
        # this home has no side, taking `local` or `remote` can only be meant for the sides of the others.
        overrule = everyone or (not differs_here and source in (LOCAL, REMOTE))
        if source == LOCAL:
            # A side that went with a lost file is no deletion. It is saved, and a sync puts it back.
            self.require_synced(key, ("in",), even_if_open=versions.local(key) is None)
            return self.choose(key, Choice(versions.local(key), share=True), overrule=overrule)
        if source == REMOTE:
            here = Choice(versions.shared(key), share=False) if differs_here or own_file else None
            return self.choose(key, here, overrule=overrule)
        if not own_file:
            self.require_synced(key, ("out",))
        value = versions.of(source, key)
        choice = self.choose(key, Choice(value, self.is_shared(key, value)), overrule=overrule)
        choice.overruled.pop(source, None)  # Its side is the one that wins.
        return choice

    def _in_the_way(self, choices: dict[Key, UnitChoice]) -> list[Key]:
        """The shared files that must go, because one side has a file where the other has a folder."""
        new = {key[0] for key in self.conflicts if key in choices and choices[key].adds_to_shared_tree}
        if not new:
            return []
        folders = {folder for path in new for folder in ancestors(path)}
        return [(path, WHOLE) for path in self.look.given.view.files if path in folders or enclosing(path, new)]

    def _open(self, source: str) -> set[Key]:
        """Every unit of which `source` could have a version worth taking."""
        versions = self.versions
        if source in (LOCAL, REMOTE):
            keys = {*self.notes, *self.conflicts}
        else:
            keys = {key for key, standing in versions.apart(source).items() if standing.saved}
            keys |= {key for key in self.notes if versions.of(source, key) is not None}
        if source != LOCAL:
            keys |= {key for key in self._behind() if source == REMOTE or versions.of(source, key) is not None}
        keys = {key for key in keys if not versions.is_own_file(key[0])} | self._own_files(source)
        return set(filter(self._is_unit, keys))

    def _behind(self) -> set[Key]:
        """Units that a sync leaves at an older version without a word, such as an untouched copy of a job."""
        found, moving = set(), {key[1:] for key in self._moving}
        for path, document in self.look.given.scan.documents.items():
            strategy = document.place.artifact.document
            if not strategy.repo_knows_more or (path, WHOLE) in self.notes:
                continue
            for unit, local in document.units.items():
                shared = self.versions.shared((path, unit))
                if shared and not strategy.same_content(local, shared):
                    found.add((path, unit))
        return found - moving

    def _own_files(self, source: str) -> set[Key]:
        """The files of each hook or plugin that `source` has. It is taken whole, so those that `source` lacks go."""
        given, package_of = self.look.given, self.versions.package
        taken: Mapping[str, str]
        replaced: Mapping[str, str]
        if source == LOCAL:
            taken, replaced = given.scan.files, given.view.files
        elif source == REMOTE:
            taken, replaced = given.view.files, given.scan.files
        else:
            taken, replaced = given.view.saved(source), given.scan.files
        packages = set(map(package_of, taken)) - {""}
        if not packages:
            return set()
        return {(path, WHOLE) for path in (*taken, *replaced) if package_of(path) in packages}

    def _is_unit(self, key: Key) -> bool:
        """Whether it has versions to choose from. A file or folder that could not be read has none."""
        given, note = self.look.given, self.notes.get(key)
        if key[0] in given.scan.held or not self.versions.place(key[0]):
            return False
        strategy = self.versions.strategy(key[0])
        if strategy and key[1] in strategy.bookkeeping:
            return False
        whole_document = key[0] in given.scan.documents and key[1] == WHOLE
        if whole_document and note and note.standing is Standing.HELD:
            # With fingerprints it is a text that holds a secret. Without, the document does not parse.
            return bool(note.fingerprints)
        return True

    def _is_meant(self, key: Key, address: str, source: str) -> bool:
        """Of a unit at or under the address. What a person made own is not swept up with a wider folder."""
        given = self.look.given
        if address_of(key) == address:
            return True
        if key in self.notes and self.notes[key].cause is Cause.KEPT:
            return given.keeps((address, WHOLE))
        return self._goes_with_folder(key, source)

    def _goes_with_folder(self, key: Key, source: str) -> bool:
        """A damaged version would replace a good copy, so it too is taken only by name."""
        damaged = Cause.DAMAGED if source == LOCAL else Cause.REMOTE_DAMAGED
        is_damaged = key in self.notes and self.notes[key].cause is damaged
        return not (is_damaged or self._needs_naming(key, source))

    def _needs_naming(self, key: Key, source: str) -> bool:
        """Whether naming the unit's file or folder is not enough to select it."""
        if key in self.conflicts or self.versions.is_own_file(key[0]):
            return False
        if note := self.notes.get(key):
            if note.standing is Standing.WAITING or note.cause in (Cause.OLD_WORDING, Cause.UNCHOSEN):
                # Taking this home's side would remove an entry of a full file everywhere, or spread Hermes' defaults.
                return True
            if note.cause.is_accident and source == LOCAL:
                return True  # That would carry out a deletion which the guard holds.
            if note.standing is Standing.UNDONE:
                # An undone addition is absent here, and sharing that absence is what the person means.
                return source == LOCAL and self._is_own(key, None)
        value = self._version(key, source)
        source_lacks_it = value is None and source != REMOTE
        return source_lacks_it or self._is_own(key, value)

    def _version(self, key: Key, source: str) -> str | None:
        if source == LOCAL:
            return self.versions.local(key)
        if source == REMOTE:
            return self.versions.shared(key)
        return self.versions.of(source, key)

    def _is_own(self, key: Key, value: str | None) -> bool:
        (path, unit), strategy = key, self.versions.strategy(key[0])
        values = (value, self.versions.local(key), self.versions.shared(key))
        return strategy is not None and strategy.is_own(unit, values, self.look.given.context_for(path))

    def _label(self, key: Key, source: str) -> str:
        return self.versions.label(key, self._version(key, source))

    def _nothing_at(self, address: str, unnamed: list[Key], source: str) -> ReplicatorError:
        """Say why an address selects nothing. `unnamed` has the units in it that would have to be named."""
        notes = (self.notes[key] for key in under(address, self.notes))
        held = next((note for note in notes if note.standing.needs_person), None)
        if unnamed:
            some = ", ".join(map(address_of, unnamed[:8]))
            message = f"what differs in {address} moves only when it is named: {some}"
            # No example to paste: by name, a machine's own key is shared, and what the source lacks goes everywhere.
            hint = f"see why each differs: {command('status', '--all')}"
        elif held:
            message, hint = f"{held.address} is held: {held.reason}", f"see {command('status')}"
        else:
            whose = "" if source in (LOCAL, REMOTE) else f" with a version of {source}'s"
            message, hint = f"there is nothing to resolve at {address}{whose}", f"see {command('status', '--all')}"
        return ReplicatorError(message, hint=hint, state=UNCHANGED, kind="nothing-to-resolve")
