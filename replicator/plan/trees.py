"""Plans the artifacts that are file trees. Only the paths on which the sides differ are looked at.

For each: gather the sides, screen them, ask its strategy for verdicts, guard against a wipe and clashing names,
apply the base rule.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import filterfalse

from replicator.catalog import Place
from replicator.plan.clashes import clashes_in_home, clashes_in_remote
from replicator.plan.deletion_guard import guard_tree, is_lost
from replicator.plan.factory_text import is_reseeded
from replicator.plan.foreign_paths import homes_named
from replicator.plan.halves import Halves
from replicator.plan.model import Given, Plan, Write
from replicator.plan.namesakes import Namesakes, Ruling, files_of
from replicator.plan.notes import Note, held_whole
from replicator.plan.screening import FileScreen
from replicator.plan.standings import KEPT, MISSING, OWED, UNDONE, changes_of, concerns_run, standings_after
from replicator.plan.state import Advance, stored_standings
from replicator.plan.stock import StockParts, held_resets, stock_parts
from replicator.plan.versions import Versions
from replicator.strategies.blobs import blob_of, differing, enclosing, is_file
from replicator.strategies.files.sqlite import is_companion
from replicator.strategies.interface import Archive
from replicator.strategies.model import WHOLE, Cause, Choice, Key, Mode, Standing, Units, Unreadable, Why
from replicator.strategies.settle import Settled, settle
from replicator.strategies.sides import Sides, Verdict

_NO_EDIT = (Cause.STEP_BACK, Cause.DAMAGED)
_NAMESAKES = (Cause.NAMESAKE, Cause.WITH_NAMESAKE)


def plan_trees(given: Given, plan: Plan, gone_back: Mapping[Key, Why]) -> None:
    remote = _offered(given)
    stock = stock_parts(given, plan, remote)
    whole = Sides(given.state.files, _local(given, stock.taking_part), remote)
    untouched_stock = given.scan.stock.keys() - stock.taking_part

    by_place: dict[Place, list[str]] = {}
    for path in sorted(_unsettled_paths(given, whole)):
        place = given.catalog.place(path)
        if place is None or not given.syncs(path) or enclosing(path, untouched_stock) or _is_companion(given, path):
            base_for_edits = given.syncs(path) and enclosing(path, stock.stock_in_repo)
            _forget(given, plan, path, remote.get(path) if base_for_edits else None)
        elif place.artifact.is_tree and given.looked_for(path) and given.request.selects(path):
            by_place.setdefault(place, []).append(path)
    for place, paths in by_place.items():
        _TreePlanner(given, plan, place, paths, whole, stock).run(gone_back)


def _offered(given: Given) -> Units:
    """The repo's files, less those that its adoption left out. A skill in which one has changed counts again, whole."""
    files, left_out = given.view.files, given.view.marker.left_out
    if not left_out:
        return files
    changed = set()
    for path, entry in left_out.items():
        place = given.catalog.place(path) if files.get(path, entry) != entry else None
        if place and place.artifact.is_tree:
            changed.add(place.artifact.tree.loaded_folder(path, left_out))
    return {path: entry for path, entry in files.items() if path not in left_out or enclosing(path, changed)}


def _local(given: Given, stock: Collection[str]) -> Units:
    files = dict(given.scan.files)
    for folder in stock:
        files |= given.scan.stock[folder]
    return files


def _unsettled_paths(given: Given, whole: Sides) -> set[str]:
    """Where the sides differ, or something is remembered, saved or chosen. All other paths need no thought."""
    paths = differing(whole.local, whole.base) | differing(whole.local, whole.remote)
    paths.update(path for path, _ in given.request.choices)
    paths.update(given.state.standings, given.saved, given.spared.links)
    if given.record:
        paths.update(given.record.differs)
    if given.kept:
        # Even while it equals the fleet's, it is saved for the instance, since the fleet's may move on.
        paths.update(path for path in whole.local if given.keeps((path, WHOLE)))
    return paths


def _is_companion(given: Given, path: str) -> bool:
    """The scan leaves out the home's. The repo may have some too, committed by hand or by an earlier release."""

    def content(name: str) -> bytes | None:
        entry = given.view.files.get(name) or given.saved.get(name)
        with suppress(Unreadable):
            return given.read_blob(blob_of(entry)) if entry and is_file(entry) else None
        return None

    return path not in given.scan.files and is_companion(path, content)


def _forget(given: Given, plan: Plan, path: str, base: str | None) -> None:
    """A path that this home does not sync loses its base, so that it is no deletion if it syncs again one day."""
    if given.state.files.get(path) != base:
        plan.pushed.files[path] = base
    # What is left out keeps its standings: an undone or own value must still be one when it syncs again.
    if path in given.state.standings and given.catalog.place(path):
        plan.pushed.standings[path] = {}


class _TreePlanner:
    """Plans one tree. `whole` has every file of every tree, and `sides` only the paths in hand."""

    def __init__(
        self, given: Given, plan: Plan, place: Place, paths: list[str], whole: Sides, stock: StockParts
    ) -> None:
        self.given, self.plan, self.place, self.paths, self.whole = given, plan, place, paths, whole
        self.strategy = place.artifact.tree
        self.folder_lost = is_lost(given, place)
        self.saved = _only(given.saved, paths)
        self.held: dict[str, Note] = {}
        """The files that screening has stopped."""
        self.groups: dict[str, str] = {}
        self.rebased: Units = {}
        self.unwanted = stock.unwanted
        self.sides = self._sides(stock.giving_way)

    def run(self, gone_back: Mapping[Key, Why]) -> None:
        self._screen(gone_back)
        as_found = self.sides
        verdicts = _by_path(self._merged())
        for path in self.paths:
            verdicts[path] = self._overriding(path) or verdicts.get(path) or self.sides.stay(path, Standing.AGREED)
        self._overrule(verdicts, gone_back)
        self._keep_names_apart(verdicts)
        for verdict in verdicts.values():
            # The merge may have dropped the base, without which the next run would take the accident for a new file.
            # Likewise two namesakes could no longer be found to be one skill that moved.
            sides = as_found if verdict.cause in (*_NO_EDIT, *_NAMESAKES) else self.sides
            self._enter(settle(verdict, sides, self.given.mode))

    # The sides.

    def _sides(self, giving_way: Collection[str]) -> Sides:
        given, paths = self.given, self.paths
        local = _only(self.whole.local, paths)
        remote = self.saved if self.strategy.own else _only(self.whole.remote, paths)
        before = {path: standing for path in paths if (standing := self._before(path))}
        sides = Sides(self._base(local, giving_way), local, remote, before)
        if given.mode is Mode.RESTORE or not before:
            return sides
        return sides._replace(before=self.strategy.standings(sides, self.saved, self._archive(), self.plan.contents))

    def _before(self, path: str) -> Standing | None:
        """What a lost folder had not yet sent went with it. So a version that is still saved counts again."""
        standing, record = self.given.before(path).get(WHOLE), self.given.record
        if standing is None and self.folder_lost and record and path in self.saved:
            return record.standings(path).get(WHOLE)
        return standing

    def _base(self, local: Units, giving_way: Collection[str]) -> Units:
        # A missing file or folder is no deletion. With no base, the remote's files come back.
        base = {} if self.folder_lost else _only(self.whole.base, self.paths)
        if self.saved and not self.strategy.own:
            base = _without(base, filter(self._was_own, self.saved))
        if giving_way:
            # An untouched stock skill is its own base, so that it gives way whole to the edited one.
            stock = [path for path in self.paths if enclosing(path, giving_way)]
            base = _without(base, stock) | _only(local, filterfalse(self._was_left_out, stock))
        return base

    def _was_left_out(self, path: str) -> bool:
        """Whether the repo may lack this file of a stock skill only because the home that edited it leaves it out."""
        if path in self.whole.remote:
            return False
        manifest = self.strategy.manifest_in(self.strategy.loaded_folder(path, self.whole.remote))
        return any(other.place(manifest) and not other.place(path) for other in self.given.catalogs_elsewhere())

    def _was_own(self, path: str) -> bool:
        """Whether its base dates from a time when the setting `include` made it own. The fleet never had that one."""
        given = self.given
        stands_apart = path in given.state.standings or (given.record is not None and path in given.record.differs)
        return not stands_apart and self.saved[path] == self.whole.base.get(path)

    def _screen(self, gone_back: Mapping[Key, Why]) -> None:
        screen = FileScreen(self.given, self.plan.contents, self.place, self.sides)
        for path in self.paths:
            why, incoming = gone_back.get((path, WHOLE)), self._incoming(path)
            if note := held_whole(path, why) if why else screen.why_held(path, incoming):
                self.held[path] = note._replace(label=self._label(path))
                self.plan.again |= note.cause is Cause.CHANGED
            elif incoming and self.place.artifact.names_paths:
                homes_named(self.given, self.plan, incoming)
        self.sides = self.sides._replace(fixed=frozenset((*self.held, *filter(self._is_kept, self.paths))))

    def _incoming(self, path: str) -> str | None:
        """The entry that may enter the home from the repo, if it is news."""
        base, local, remote = self.sides.of(path)
        if choice := self.given.choice(path, WHOLE):
            entry = choice.value
        elif self.given.mode is Mode.RESTORE or self._is_saved_and_lost(path):
            entry = self._restored(path).home
        elif self.strategy.own or remote == base or self._is_kept(path):
            entry = None
        else:
            entry = remote
        return entry if entry != local else None

    # The verdicts.

    def _merged(self) -> Iterable[Verdict]:
        given = self.given
        if given.mode is Mode.RESTORE:
            return map(self._restored, self.paths)
        merge = self.strategy.merge(
            self.sides, self._archive(), self.plan.contents, given.context._replace(pinned=self._pinned())
        )
        if merge.forgotten or merge.rebased:
            self.sides = self.sides._replace(base=_without({**self.sides.base, **merge.rebased}, merge.forgotten))
        self.rebased = merge.rebased
        self.groups.update(merge.groups)
        return merge.verdicts

    def _pinned(self) -> frozenset[str]:
        """The names that one side has pinned since the base. Whoever deleted such a folder had not seen the pin."""
        given, path = self.given, self.place.profile + self.place.artifact.pins
        place = given.catalog.place(path) if self.place.artifact.pins else None
        if place is None:
            return frozenset()
        protects = place.artifact.document.protects
        sides = (given.scan.units(path), Versions(given).stored(path), given.state.units.get(path, {}))
        local, remote, base = ({name for name, value in units.items() if protects(value)} for units in sides)
        return frozenset((local | remote) - base)

    def _archive(self) -> Archive:
        scan, inside = self.given.scan, f"{self.place.profile}{self.place.artifact.archive}/"
        if not (folders := scan.archived.get(self.place.path)):
            return Archive()
        return Archive(folders, {path: entry for path, entry in scan.files.items() if path.startswith(inside)})

    def _overriding(self, path: str) -> Verdict | None:
        """The verdict that stands whatever the merge says, if there is one."""
        if note := self.held.get(path):
            return self.sides.stay(path, Standing.HELD, note.reason, note.cause)
        if path in self.given.spared.links and (self.strategy.own or path not in self.sides.remote):
            return Verdict(path, None, None)
        if reason := self.given.spared.kept.get(path):
            _, local, remote = self.sides.of(path)
            return self.sides.stay(path, Standing.AGREED if local == remote else Standing.OWN, reason)
        if choice := self.given.choice(path, WHOLE):
            return self._taken(path, choice)
        if self._is_saved_and_lost(path):
            return self._put_back(path)
        if self._is_kept(path):
            return self.sides.stay(path, Standing.OWN, *KEPT)
        if self._stays_undone(path):
            return self.sides.stay(path, Standing.UNDONE, *UNDONE)
        return None

    def _put_back(self, path: str) -> Verdict:
        if self.given.mode.receives:
            return self._restored(path)
        # A push cannot put it back, and would drop it from the repo.
        return self.sides.stay(path, Standing.HELD, *MISSING)

    def _owed_and_wiped(self) -> Iterator[Verdict]:
        """They wait with the rest, since a person may yet say that the deletion is meant."""
        for path in self.saved.keys() - self.sides.local.keys():
            if self.given.is_owed((path, WHOLE), None) and not self.given.choice(path, WHOLE):
                yield self.sides.stay(path, Standing.HELD, *OWED)

    def _kept_and_wiped(self) -> Iterator[Verdict]:
        """The guard weighs only what the fleet would lose. Own files that went in the same wipe come back as saved."""
        for path in self.saved.keys() - self.sides.local.keys():
            if self.given.keeps((path, WHOLE)) and self._is_apart(path) and not self.given.choice(path, WHOLE):
                yield self._put_back(path)

    def _is_kept(self, path: str) -> bool:
        exists = path in self.sides.local or path in self.sides.remote
        return exists and not self.strategy.own and self.given.keeps((path, WHOLE))

    def _is_saved_and_lost(self, path: str) -> bool:
        """Whether the home's version of a file went with a missing folder, while it was left out, or for a default."""
        if is_reseeded(self.given, self.place, self.sides.local.get(path), self._restored(path).home):
            return True
        if not (path in self.saved and self._is_apart(path)):
            return False
        circumstances = self.given.circumstances
        if self.given.is_owed((path, WHOLE), self.sides.local.get(path)):
            return True
        has_no_trace = not any(path in known for known in (self.sides.local, self.sides.base, circumstances.in_sight))
        return self.folder_lost or (circumstances.widened and has_no_trace)

    def _is_apart(self, path: str) -> bool:
        """Whether the instance has saved a version of its own for a shared file, or its lack of the file."""
        return not self.strategy.own and self.sides.before.get(path, Standing.AGREED).saved

    def _stays_undone(self, path: str) -> bool:
        _, local, remote = self.sides.of(path)
        if local == remote:
            return False
        if self.given.mode is Mode.RESTORE:
            # The repo wins. But what only this home has is kept, and must not pass for its own addition.
            return remote is None and self.given.is_undone_unsaved(path, WHOLE)
        return self.sides.before.get(path) is Standing.UNDONE

    def _restored(self, path: str) -> Verdict:
        _, local, remote = self.sides.of(path)
        if self._is_apart(path) and (remote or path in self.saved):
            return Verdict(path, self.saved.get(path), remote, self.sides.before[path], "as saved for this instance")
        if enclosing(path, self.unwanted):
            return Verdict(path, None, remote)
        return Verdict(path, remote or local, remote or local)

    def _taken(self, path: str, choice: Choice) -> Verdict:
        if self.strategy.own:
            # The verdict is about the instance's folder. Sharing also puts the file in the shared tree, as an offer.
            if choice.share and self.given.mode.sends and self.whole.remote.get(path) != choice.value:
                self.plan.commit[path] = choice.value
            return Verdict(path, choice.value, choice.value)
        shared = choice.value if choice.share else self.sides.remote.get(path)
        if choice.value == shared:
            return Verdict(path, shared, shared)
        was_held = self.sides.before.get(path) is Standing.HELD
        if was_held and shared is None and choice.value == self.whole.base.get(path):
            # The accident is called off, and the merge is yet to come. The cause keeps the base through a crash.
            return Verdict(path, choice.value, None, cause=Cause.STEP_BACK)
        return Verdict(path, choice.value, shared, Standing.UNDONE if self.given.request.undoing else Standing.OWN)

    def _overrule(self, verdicts: dict[str, Verdict], gone_back: Mapping[Key, Why]) -> None:
        """Replace the verdicts that are right one by one, but must not be carried out together."""
        given, whole, sides = self.given, self.whole, self.sides
        verdicts |= _by_path(self._revived_by_accident(verdicts))
        not_moving = [verdict for path, verdict in verdicts.items() if path not in self.rebased]
        if wiped := guard_tree(given, self.place, whole, sides, not_moving):
            verdicts |= _by_path([*wiped, *self._owed_and_wiped(), *self._kept_and_wiped()])
        if self.strategy.counts_folders:
            verdicts |= _by_path(held_resets(given, self.place, sides, verdicts, gone_back))
        halves = Halves(given, self.strategy, whole, sides, verdicts)
        if self.strategy.counts_folders and given.mode is not Mode.RESTORE:
            elsewhere = (note for note in self.plan.notes if note.standing is Standing.HELD)
            verdicts |= _by_path(halves.saved_before_a_move([*elsewhere, *self.held.values()]))
        verdicts |= _by_path(halves.stopped())
        if given.mode is Mode.ADD:
            verdicts |= _by_path(self._not_to_add(verdicts.values()))
        in_remote = {} if self.strategy.own else _by_path(clashes_in_remote(given, sides, verdicts.values()))
        verdicts |= _by_path(clashes_in_home(given, whole, sides, verdicts.values())) | in_remote
        # A link that gives way was left out of the remote side. It must be there for its removal to be sent.
        if links := [path for path, verdict in in_remote.items() if verdict.standing is Standing.AGREED]:
            self.sides = sides._replace(remote={**sides.remote, **_only(given.view.files, links)})

    def _keep_names_apart(self, verdicts: dict[str, Verdict]) -> None:
        if self.given.request.undoing or not self.strategy.counts_folders:
            return
        ruling = Namesakes(self.given, self.plan.contents, self.place, self.whole, self.sides).ruling(
            verdicts, self.groups
        )
        verdicts |= ruling.stopped
        self.plan.notes += ruling.notices
        if ruling.giving_way and self.given.mode.receives:
            self._make_room(ruling, verdicts)

    def _make_room(self, ruling: Ruling, verdicts: dict[str, Verdict]) -> None:
        """What gives way is its own base, so that the next run removes it if this one is cut short."""
        leaving, sides = files_of(ruling.giving_way, self.given, self.whole.local), self.sides
        self.sides = sides._replace(base={**sides.base, **leaving}, local={**sides.local, **leaving})
        for path in leaving:
            self.plan.pushed.files.pop(path, None)  # As stock, it was about to lose its base.
            verdicts[path] = Verdict(path, None, None)
        verdicts |= {path: Verdict(path, entry, entry) for path, entry in ruling.carried.items()}
        for old, new in ruling.giving_way.items():
            self.groups[old] = self.groups[new] = old

    def _revived_by_accident(self, verdicts: Mapping[str, Verdict]) -> Iterator[Verdict]:
        """An old or damaged file is no edit, so it brings back no other file of a skill that the fleet has deleted."""
        struck = [note for note in self.held.values() if note.cause in _NO_EDIT]
        if not (struck and self.strategy.counts_folders):
            return
        by_folder = {self.strategy.loaded_folder(note.path, self.whole.local): note for note in struck}
        for path, verdict in verdicts.items():
            returns = verdict.shared and path in self.whole.base and path not in self.sides.remote
            folder = enclosing(path, by_folder) if returns and not self.given.choice(path, WHOLE) else None
            if folder and self.strategy.manifest_in(folder) not in self.whole.remote:
                yield self.sides.stay(path, Standing.HELD, by_folder[folder].reason, by_folder[folder].cause)

    def _not_to_add(self, verdicts: Iterable[Verdict]) -> list[Verdict]:
        new = (verdict.unit for verdict in verdicts if verdict.home and verdict.unit not in self.sides.local)
        return [self.sides.stay(path, Standing.AGREED) for path in new if not self.strategy.may_add(path, self.whole)]

    # Into the plan.

    def _enter(self, settled: Settled) -> None:
        verdict, path = settled.verdict, settled.verdict.unit
        is_restore = self.given.mode is Mode.RESTORE
        gives_way = settled.receives and verdict.standing is Standing.AGREED
        if is_restore and verdict.home is None and not gives_way:
            # Its standing says that it is absent on purpose. With a base, a new file here would pass for an edit.
            settled = settled._replace(base_pushed=None, base_applied=None)
        before = self.given.until_written(path).get(WHOLE) if is_restore else self.sides.before.get(path)
        after_push, after_apply = standings_after(settled, before, self.given.mode)
        self._enter_commit(settled, after_apply)
        self._enter_first_step(settled, after_push)
        if settled.receives:
            step = Advance({path: settled.base_applied}, {}, {path: stored_standings({WHOLE: after_apply})})
            folder = enclosing(path, self.groups)
            group = self.groups[folder] if folder else ""
            self.plan.writes.append(Write(self.place, path, step, entry=verdict.home, group=group))
        self._report(settled)

    def _enter_commit(self, settled: Settled, standing: Standing | None) -> None:
        given, plan, verdict = self.given, self.plan, settled.verdict
        path = verdict.unit
        if settled.sends:
            plan.commit[given.folder + path if self.strategy.own else path] = verdict.shared
        if settled.sends and settled.receives and settled.local:
            # Both sides edited it. Between the push and the apply its base is the home's side, which no commit has.
            plan.keep.append(blob_of(settled.local))
        if given.mode.sends and not self.strategy.own and verdict.standing is not Standing.HELD:
            to_save = settled.home if standing and standing.saved else None
            if to_save != self.saved.get(path):
                plan.commit[given.folder + path] = to_save

    def _enter_first_step(self, settled: Settled, standing: Standing | None) -> None:
        state, pushed, path = self.given.state, self.plan.pushed, settled.verdict.unit
        if settled.base_pushed != state.files.get(path):
            pushed.files[path] = settled.base_pushed
        standings = stored_standings({WHOLE: standing})
        if standings != state.standings.get(path, {}):
            pushed.standings[path] = standings

    def _report(self, settled: Settled) -> None:
        verdict, path = settled.verdict, settled.verdict.unit
        if settled.sends or settled.receives:
            self.plan.changes += changes_of(settled, self.place, path, WHOLE, self._label(path))
        if verdict.standing is not Standing.AGREED and concerns_run(settled, self.given.mode):
            note = Note(path, WHOLE, self._label(path), verdict.standing, verdict.reason, cause=verdict.cause)
            self.plan.notes.append(self.held.get(path, note))

    def _label(self, path: str) -> str:
        return self.strategy.label(path, self.whole.local, self.whole.remote, self.whole.base)


def _by_path(verdicts: Iterable[Verdict]) -> dict[str, Verdict]:
    return {verdict.unit: verdict for verdict in verdicts}


def _only(tree: Units, paths: Iterable[str]) -> dict[str, str]:
    """The tree's entries at these paths, in their order."""
    return {path: tree[path] for path in paths if path in tree}


def _without(tree: Units, paths: Iterable[str]) -> dict[str, str]:
    unwanted = set(paths)
    return {path: entry for path, entry in tree.items() if path not in unwanted}
