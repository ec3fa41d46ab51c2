"""Works out the shared tree without some past changes. It reads the repo, and knows no home.

A change that is still as it was made goes back exactly. One that was edited since is merged with that edit, and where
the two overlap the later version stays. A skill goes back whole or not at all.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

from replicator.catalog import Place
from replicator.plan.damage import damage_in
from replicator.plan.model import Change, Given, PlanContents
from replicator.plan.notes import Note
from replicator.repo.judge import Offence, explained, judge_file, judge_unit
from replicator.repo.view import View
from replicator.steering.net import NetChange, SharedTree, unit_changes
from replicator.strategies.blobs import ancestors, blob_of, enclosing, is_file
from replicator.strategies.files.merge import merge_file
from replicator.strategies.model import WHOLE, Cause, Standing, Units, Unreadable
from replicator.strategies.sides import Sides
from replicator.strategies.text.validity import problem

_Values = dict[str, str | None]
"""By unit, or by path in a tree: what it is to be. `None` removes it."""

_OLD_VERSION = "the old version"


def _overlap(reason: str = "it was changed again since") -> Unreadable:
    return Unreadable(reason, Cause.OVERLAP)


class Reversal:
    def __init__(
        self, given: Given, tree: SharedTree, before: View, after: View, last_shared: Callable[[Place, str], str | None]
    ) -> None:
        """The changes lead from `before` to `after`. `last_shared` finds a unit that the tip no longer has."""
        self._given, self._tree, self._last_shared = given, tree, last_shared
        self._before, self._after, self._tip = before, after, given.view
        self.contents = PlanContents(given.view.read_blob)
        self.entries: _Values = {}
        """What to set in the repo."""
        self.changes: list[Change] = []
        self.notes: list[Note] = []
        """What stays as it is, and notices."""

    def take_back(self, changes: list[NetChange]) -> None:
        documents: dict[Place, list[NetChange]] = {}
        for change in changes:
            if not change.place.artifact.is_tree:
                documents.setdefault(change.place, []).append(change)
        self._take_back_files([change for change in changes if change.place.artifact.is_tree])
        for place, inside in documents.items():
            try:
                self._take_back_units(place, inside)
            except Unreadable as error:
                self._leave(NetChange(place, (place.path, WHOLE), place.path, []), error)

    def _leave(self, change: NetChange, error: Unreadable) -> None:
        reason, cause = error.why
        standing = Standing.CONFLICT if cause is Cause.OVERLAP else Standing.HELD
        self.notes.append(Note(*change.key, change.label, standing, reason, cause=cause))

    # Files of trees.

    def _take_back_files(self, changes: list[NetChange]) -> None:
        wanted: list[tuple[NetChange, _Values]] = []
        for change in changes:
            try:
                wanted.append((change, {part.path: self._entry_without(part) for part in change.parts}))
            except Unreadable as error:
                self._leave(change, error)
        # What is left because it does not fit the rest may be in the way of something else.
        while misfit := _Fit(self._tip.files, self._before.files, wanted).first_misfit():
            self._leave(misfit[0], _overlap(misfit[1]))
            wanted = [each for each in wanted if each[0] is not misfit[0]]
        for change, entries in wanted:
            for path, entry in entries.items():
                if entry != (now := self._tip.files.get(path)):
                    self.entries[path] = entry
                    self.changes.append(Change("out", change.place, path, WHOLE, change.label, now, entry))

    def _entry_without(self, part: Change) -> str | None:
        now, entry = self._tip.files.get(part.path), part.old
        if now == part.old:
            return now
        if now != part.new:
            if not (now and part.old and part.new and all(map(is_file, (now, part.old, part.new)))):
                raise _overlap()
            merged = merge_file(part.path, part.new, part.old, now, self.contents, self._tree.context)
            if merged.standing is not Standing.AGREED:
                raise _overlap("the same lines were changed again since")
            entry = merged.shared
        if entry:
            self._require_usable(part.path, entry, now)
        return entry

    def _require_usable(self, path: str, entry: str, now: str | None) -> None:
        """History has what was later found to be a secret, and files that every home would refuse."""
        if not is_file(entry):
            raise Unreadable(f"{_OLD_VERSION} is a link or a submodule")
        context, data = self._tree.context, self.contents.read(blob_of(entry))
        _refuse(judge_file(path, data, context.allowed))
        if not (now and is_file(now)):
            return
        fault = damage_in(self._given, self.contents, entry, [now])
        if (broken := problem(path, data, context)) and not problem(path, self.contents.read(blob_of(now)), context):
            fault = broken
        if fault:
            raise Unreadable(f"{_OLD_VERSION} cannot be used: {fault}")

    # Units of documents.

    def _take_back_units(self, place: Place, changes: list[NetChange]) -> None:
        try:
            then = self._tree.units(self._before, place)
        except Unreadable as error:
            raise Unreadable(f"{_OLD_VERSION} cannot be used: {error}") from None
        now = self._tree.readable_units(self._tip, place)
        edited = self._tree.readable_units(self._after, place)
        if edited is None:
            # The change made the file unreadable. If it has been repaired since, nothing tells what is left of it.
            if now is not None:
                raise _overlap()
            edited, changes = {}, list(unit_changes(place, then, {}))
        elif now is None:
            raise _overlap("a later commit has made it unreadable")
        document = _Document(place, self._tree, then, edited, now or {})
        values: _Values = {}
        for change in changes:
            try:
                values |= self._screened(change, document.without(change), document.now)
            except Unreadable as error:
                unit = document.name_now(change)
                label = place.label(unit, document.now.get(unit) or then.get(unit))
                self._leave(change._replace(key=(place.path, unit), label=label), error)
        if values or now is None:
            self._enter(place, document, values, is_readable=now is not None)

    def _screened(self, change: NetChange, values: _Values, now: Units) -> _Values:
        place, strategy = change.place, change.place.artifact.document
        screened: _Values = {}
        for unit, value in values.items():
            if value is not None and value != now.get(unit):
                _refuse(judge_unit(strategy, value, self._tree.context.allowed))
                if unit not in now and strategy.repo_knows_more:
                    value, notice = strategy.returning(value, self._last_shared(place, unit) or value)
                    if notice:
                        self.notes.append(Note(place.path, unit, change.label, Standing.AGREED, notice))
            if value != now.get(unit):
                screened[unit] = value
        return screened

    def _enter(self, place: Place, document: "_Document", values: _Values, *, is_readable: bool) -> None:
        strategy, context, units = place.artifact.document, self._tree.context, document.with_values(values)
        if not units and (strategy.one_unit or place.stored not in self._before.files):
            self.entries[place.stored] = None
        else:
            data = strategy.render(units, self._tip.read(place.stored) if is_readable else None, context)
            if strategy.parse(data, context).keys() != units.keys():
                raise _overlap("the old values do not fit beside the later ones")
            self.entries[place.stored] = self.contents.entry(data)
        for unit, value in values.items():
            old = document.now.get(unit)
            self.changes.append(Change("out", place, place.path, unit, place.label(unit, value or old), old, value))


def _refuse(offences: list[Offence]) -> None:
    if offences:
        raise Unreadable(explained(offences, _OLD_VERSION))


class _Document:
    """One document before the changes, after them, and at the tip."""

    def __init__(self, place: Place, tree: SharedTree, then: Units, edited: Units, now: Units) -> None:
        self._strategy, self._context = place.artifact.document, tree.context._replace(char_limit=2**63)
        self._then, self._edited, self.now = then, edited, now

    def without(self, change: NetChange) -> _Values:
        """Raises `Unreadable` if a later change overlaps this one."""
        first, last = change.parts[0], change.parts[-1]
        is_back = all(self._is_as(part.unit, part.old) for part in change.parts)
        if last.unit in self._successors and not (is_back and first is not last):
            return self._merged_by_line(first, last)
        if is_back:
            return {}
        if first is not last and last.unit not in self.now:
            raise _overlap("its new wording was removed since")
        return {part.unit: self._value_without(part) for part in change.parts}

    def name_now(self, change: NetChange) -> str:
        """The unit by which a person can name the change today: its latest wording, else its first."""
        last = change.parts[-1].unit
        return self._successors.get(last, last if last in self.now else change.parts[0].unit)

    def with_values(self, values: _Values) -> dict[str, str]:
        """A unit that returns gets its old place: behind the last unit before it that is still there."""
        order, place = list(self.now), 0
        for unit in self._then:
            if unit in self.now:
                place = order.index(unit) + 1
            elif values.get(unit) is not None:
                order.insert(place, unit)
                place += 1
        merged = {**self.now, **values}
        return {unit: value for unit in (*order, *values) if (value := merged[unit]) is not None}

    @cached_property
    def _successors(self) -> dict[str, str]:
        return {old: new for new, old in self._strategy.rewordings(self._edited, self.now).items()}

    def _is_as(self, unit: str, value: str | None) -> bool:
        now = self.now.get(unit)
        return now is value if now is None or value is None else self._strategy.is_back(value, now)

    def _value_without(self, part: Change) -> str | None:
        now = self.now.get(part.unit)
        if self._is_as(part.unit, part.old):
            return now
        if now and part.old and part.new:
            if merged := self._strategy.without_edit(part.unit, part.old, part.new, now, self._context):
                return merged
        elif self._is_as(part.unit, part.new):
            return part.old
        raise _overlap()

    def _merged_by_line(self, old: Change, new: Change) -> _Values:
        """An entry was reworded again. Only a text of many lines can lose the first edit and keep the second."""
        latest = self._successors[new.unit]
        if old.old and new.new:
            sides = Sides({new.unit: new.new}, {old.unit: old.old}, {latest: self.now[latest]})
            kept = [verdict for verdict in self._strategy.merge(sides, self._context) if verdict.shared]
            if len(kept) == 1:
                return {latest: None, kept[0].unit: kept[0].shared}
        raise _overlap("it was reworded since")


class _Fit:
    """Whether files that go back fit beside those that stay."""

    def __init__(self, tip: Units, before: Units, wanted: list[tuple[NetChange, _Values]]) -> None:
        self._tip, self._before, self._wanted = tip, before, wanted
        self._files = with_entries(tip, {path: entry for _, entries in wanted for path, entry in entries.items()})
        self._folders = {folder for path in self._files for folder in ancestors(path)}

    def first_misfit(self) -> tuple[NetChange, str] | None:
        for change, entries in self._wanted:
            returning = [path for path, entry in entries.items() if entry and path not in self._tip]
            if reason := self._in_the_way(returning) or self._about_its_folder(change, returning):
                return change, reason
        return None

    def _in_the_way(self, returning: Iterable[str]) -> str:
        for path in returning:
            if path in self._folders or any(folder in self._files for folder in ancestors(path)):
                return "a later file or folder has its name"
        return ""

    def _about_its_folder(self, change: NetChange, returning: list[str]) -> str:
        tree, folder = change.place.artifact.tree, change.key[0]
        manifest = tree.manifest_in(folder)
        if not tree.counts_folders or folder not in self._folders:
            return ""
        if manifest not in self._files:
            inside = (path for path in self._files if enclosing(path, (folder,)))
            is_half = any(tree.loaded_folder(path, self._files) == path for path in inside)
            return "only a part of the skill would be left" if is_half else ""
        if manifest in returning:
            ending = "/" + tree.manifest_in(folder.rpartition("/")[2])
            later = (path for path in self._files if path.endswith(ending) and path not in self._before)
            if namesake := next((path for path in later if enclosing(path, (change.place.path,))), None):
                return f"it now lies in {namesake.rpartition('/')[0]}"
        return ""


def with_entries(files: Units, entries: Mapping[str, str | None]) -> dict[str, str]:
    return {path: entry for path, entry in {**files, **entries}.items() if entry is not None}
