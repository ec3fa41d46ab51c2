"""Plans the artifacts that are file trees. Only the paths on which the sides differ are looked at."""

import sys
from collections.abc import Iterable
from dataclasses import replace

from replicator.catalog import Place
from replicator.engine.plan import WIPE, Change, Given, Moved, Note, Plan, Write, held_for, standings_after
from replicator.engine.state import WHOLE, Advance
from replicator.engine.view import folder_of
from replicator.errors import ReplicatorError
from replicator.strategies.blobs import EMPTY_BLOB, PLAIN, blob_of, enclosing, is_file, mode_of
from replicator.strategies.files import merge_files
from replicator.strategies.guards import wiped
from replicator.strategies.model import Mode, Sides, Standing, Units, Unreadable, Verdict
from replicator.strategies.names import clashes, folded, windows_forbids
from replicator.strategies.secrets import find_secrets
from replicator.strategies.settle import Settled, settle
from replicator.strategies.skills import MANIFEST, merge_skills, skill_of
from replicator.strategies.validity import has_conflict_markers, problem


def plan_trees(given: Given, plan: Plan) -> None:
    scan, remote, base = given.scan, given.view.files, given.state.files
    local = dict(scan.files)
    left_out = given.view.marker.left_out
    if left_out:
        remote = {path: entry for path, entry in remote.items() if left_out.get(path) != entry}
    ignored, replaced = set(scan.ignored), set()
    for folder, files in scan.stock.items():
        if f"{folder}/{MANIFEST}" in remote or any(enclosing(path, (folder,)) for path, _ in given.request.choices):
            local |= files
            replaced.add(folder)
        else:
            ignored.add(folder)
    if sys.platform == "win32":  # No exec bit here: a file keeps the one that the fleet gave it.
        local = {p: f"{mode_of(remote.get(p) or base.get(p) or PLAIN)} {blob_of(e)}" for p, e in local.items()}

    paths = {path for path, _ in (local.items() ^ base.items()) | (local.items() ^ remote.items())}
    paths |= {*given.state.standings, *given.saved, *(path for path, _ in given.request.choices)}
    paths |= set(given.record.differs) if given.record else set()
    by_place: dict[Place, list[str]] = {}
    for path in sorted(paths):
        place = given.catalog.place(path)
        if place is None or enclosing(path, ignored):
            if path in base:
                plan.pushed.files[path] = None
            if path in given.state.standings:
                plan.pushed.standings[path] = {}
        elif given.wanted(place) and given.request.selects(path) and not enclosing(path, scan.held):
            by_place.setdefault(place, []).append(path)
    for place, chosen in by_place.items():
        if place.artifact.is_tree:
            _Tree(given, plan, place, chosen, Sides(base, local, remote), replaced).plan()


class _Tree:
    """Plans one tree. `whole` has every file of every tree, `sides` only the paths in hand."""

    def __init__(self, given: Given, plan: Plan, place: Place, paths: list[str], whole: Sides, stock: set[str]) -> None:
        self.given, self.result, self.place, self.whole = given, plan, place, whole
        self.own = place.artifact.strategy == "own"
        self.notes: dict[str, Note] = {}
        self.groups: dict[str, str] = {}
        self.before = {path: standing for path in paths if (standing := given.before(path).get(WHOLE))}
        local, remote, base = (_only(tree, paths) for tree in (whole.local, whole.remote, whole.base))
        self.saved = _only(given.saved, paths)
        gone = place.profile not in given.scan.profiles
        self.missing = place.path in given.scan.missing and not gone
        if self.own:
            base, self.shared, remote = self.saved, remote, self.saved
        elif self.missing:
            base = {}  # A missing file or folder is no deletion, so the remote's files come back.
        for path in paths if stock else ():
            if enclosing(path, stock):  # An untouched copy gives way whole to the edited one.
                base.pop(path, None)
                base |= _only(local, [path])
        self.paths, self.sides = paths, Sides(base, local, remote, self.before)

    def plan(self) -> None:
        self._screen()
        self.sides = replace(self.sides, fixed=frozenset(self.notes))
        verdicts = {verdict.unit: verdict for verdict in self._verdicts()}
        for path in self.paths:
            verdicts.setdefault(path, self.sides.stay(path, Standing.AGREED))
            if path in self.notes:
                verdicts[path] = self.sides.stay(path, Standing.HELD, self.notes[path].reason)
            elif choice := self.given.choice(path, WHOLE):
                verdicts[path] = self._chosen(path, choice.value, choice.share)
            elif self._is_undone(path):
                verdicts[path] = self.sides.stay(path, Standing.UNDONE, "undone here")
        verdicts |= self._guards(verdicts)
        verdicts |= self._name_clashes(verdicts)
        for verdict in verdicts.values():
            self._enter(settle(verdict, self.sides, self.given.mode))

    def _is_undone(self, path: str) -> bool:
        _, local, remote = self.sides.of(path)
        return self.before.get(path) is Standing.UNDONE and local != remote and self.given.mode is not Mode.RESTORE

    def _verdicts(self) -> Iterable[Verdict]:
        given, sides = self.given, self.sides
        if given.mode is Mode.RESTORE:
            return map(self._restored, self.paths)
        if self.own:
            kept = sides.remote if self.missing else sides.local
            return (Verdict(path, sides.local.get(path), kept.get(path)) for path in self.paths)
        if self.place.artifact.strategy != "skills":
            return merge_files(sides, self, given.context)
        merge = merge_skills(sides, given.scan.archived.get(self.place.profile, ()), self, given.context)
        self.sides = replace(sides, base=_only(sides.base, set(sides.base).difference(merge.forgotten)))
        self.groups = merge.groups
        return merge.verdicts

    def read(self, blob: str) -> bytes:
        """For the line merge, to which a base that went with a damaged cache is simply missing."""
        try:
            return self.given.contents.read(blob)
        except ReplicatorError:
            if any(blob_of(entry) == blob for entry in self.sides.remote.values()):
                raise
            raise Unreadable("its base is lost") from None

    def add(self, data: bytes) -> str:
        return self.given.contents.add(data)

    def _incoming(self, path: str) -> str | None:
        """The entry that may enter the home from the repo, if it is news."""
        base, local, remote = self.sides.of(path)
        if choice := self.given.choice(path, WHOLE):
            return choice.value if choice.value != local else None
        if self.given.mode is Mode.RESTORE:
            return wanted if (wanted := self._restored(path).home) != local else None
        return remote if remote not in (base, local) and not self.own else None

    def _restored(self, path: str) -> Verdict:
        _, local, remote = self.sides.of(path)
        standing = self.before.get(path)
        if standing and standing.saved and not self.own:
            return Verdict(path, self.saved.get(path), remote, standing, "as saved for this instance")
        return Verdict(path, remote or local, remote or local)

    def _chosen(self, path: str, value: str | None, share: bool) -> Verdict:
        if self.own:
            if share and self.given.mode.sends and self.shared.get(path) != value:
                self.result.commit[path] = value
            return Verdict(path, value, value)
        shared = value if share else self.sides.remote.get(path)
        apart = Standing.UNDONE if self.given.request.undoing else Standing.OWN
        return Verdict(path, value, shared, Standing.AGREED if value == shared else apart)

    def _screen(self) -> None:
        """Hold what must not leave the home or enter it."""
        for path in self.paths:
            try:
                note = self._check_outgoing(path) or self._check_incoming(path)
            except Moved:
                note = self._note(path, Standing.HELD, "it changed during the run")
                self.result.again = True
            except Unreadable as error:
                note = self._note(path, Standing.HELD, f"the remote's version is not used: {error}")
            if note:
                self.notes[path] = note

    def _check_outgoing(self, path: str) -> Note | None:
        base, local, remote = self.sides.of(path)
        choice = self.given.choice(path, WHOLE)
        value = choice.value if choice else local
        unsent = value != remote and (value != base or choice or path in self.before)
        if value is None or not unsent or self.given.mode in (Mode.RESTORE, Mode.ADD) or self.given.request.undoing:
            return None
        if findings := find_secrets(self.given.contents.read(blob_of(value)), self.given.context.allowed):
            return held_for(findings, path, WHOLE, self._label(path))
        emptied = blob_of(value) == EMPTY_BLOB and base and path.endswith(f"/{MANIFEST}")
        if emptied and not (choice or self.given.request.allow_deletes):
            return self._note(path, Standing.HELD, WIPE)
        return None

    def _check_incoming(self, path: str) -> Note | None:
        entry, context = self._incoming(path), self.given.context
        if entry is None or self.given.request.undoing:
            return None
        if not is_file(entry):
            raise Unreadable("it is a link or a submodule; hermes-replicator doctor --fix drops it")
        if sys.platform == "win32" and windows_forbids(path):
            raise Unreadable("Windows does not allow its name")
        data, local = self.given.contents.read(blob_of(entry)), self.sides.local.get(path)
        if findings := find_secrets(data, context.allowed):
            return held_for(findings, path, WHOLE, self._label(path), "the remote's version")
        if self.given.choice(path, WHOLE) or not (local or has_conflict_markers(data)):
            return None
        why = problem(path, data, context)
        if why and not (local and problem(path, self.given.contents.read(blob_of(local)), context)):
            raise Unreadable(why)
        return None

    def _guards(self, verdicts: dict[str, Verdict]) -> dict[str, Verdict]:
        given, sides = self.given, self.sides
        if given.request.allow_deletes or given.mode in (Mode.RESTORE, Mode.ADD):
            return {}
        free = [v for v in verdicts.values() if v.standing is Standing.AGREED and not given.choice(v.unit, WHOLE)]
        outgoing = [v.unit for v in free if v.shared is None and v.unit in sides.remote]
        incoming = [v.unit for v in free if v.home is None and v.unit in sides.local]
        held = self._wiped(outgoing, sides.local, suspect=True)
        held |= self._wiped(incoming, sides.remote, suspect=given.state.by_hand)
        return {path: sides.stay(path, Standing.HELD, WIPE) for path in held}

    def _wiped(self, removed: list[str], side: Units, *, suspect: bool) -> set[str]:
        if not removed:
            return set()
        tree = self.whole.local if side is self.sides.local else self.whole.remote
        base = self.given.saved if self.own else self.whole.base
        had = [path for path in base if enclosing(path, (self.place.path,))] if suspect else []
        arrived = {entry for path, entry in tree.items() if path not in base}
        lost = [path for path in removed if base.get(path) not in arrived]  # A move loses nothing.
        kept = sum(path in tree for path in had) + len(removed) - len(lost)
        return wiped(lost, had=len(had), kept=kept, before=self.before, by_share=suspect)

    def _name_clashes(self, verdicts: dict[str, Verdict]) -> dict[str, Verdict]:
        sides, mode, found = self.sides, self.given.mode, {}
        arriving = [v.unit for v in verdicts.values() if v.home and v.unit not in sides.local]
        if arriving:
            leaving = {v.unit for v in verdicts.values() if v.home is None and mode is not Mode.ADD}
            fold = folded if self.given.scan.case_blind else str
            for path, other in clashes(arriving, self.whole.local.keys() - leaving, fold).items():
                found[path] = sides.stay(path, Standing.HELD, f"its name clashes with {other} in this home")
        sent = [v.unit for v in verdicts.values() if v.shared and v.unit not in sides.remote and not self.own]
        if sent:
            leaving = {v.unit for v in verdicts.values() if v.shared is None}
            for path, other in clashes(sent, self.given.view.files.keys() - leaving).items():
                if is_file(self.given.view.files.get(other, PLAIN)):
                    found[path] = sides.stay(path, Standing.CONFLICT, f"its name clashes with {other} in the remote")
                else:  # A link or submodule in an adopted backup gives way to the real files.
                    found[other] = Verdict(other, None, None)
                    self.sides = replace(self.sides, remote={**self.sides.remote, other: self.given.view.files[other]})
                    self.notes.pop(other, None)
        return found

    def _enter(self, settled: Settled) -> None:
        given, plan, verdict = self.given, self.result, settled.verdict
        path, folder = verdict.unit, folder_of(given.name)
        first, last = standings_after(settled, self.before.get(path))
        if settled.sends:
            plan.commit[folder + path if self.own else path] = verdict.shared
            plan.changes.append(
                Change("out", self.place, path, WHOLE, self._label(path), settled.remote, verdict.shared)
            )
        if settled.sends and settled.receives and settled.local:
            plan.keep.append(blob_of(settled.local))
        if not self.own and settled.base_pushed != given.state.files.get(path):
            plan.pushed.files[path] = settled.base_pushed
        if _standing(first) != given.state.standings.get(path, {}):
            plan.pushed.standings[path] = _standing(first)
        if settled.receives:
            step = Advance({} if self.own else {path: settled.base_applied}, {}, {path: _standing(last)})
            group = self.groups.get(enclosing(path, self.groups) or "", "")
            plan.writes.append(Write(self.place, path, step, entry=verdict.home, group=group))
            plan.changes.append(Change("in", self.place, path, WHOLE, self._label(path), settled.local, verdict.home))
        if given.mode.sends and not self.own and verdict.standing is not Standing.HELD:
            saved = settled.home if last and last.saved else None
            if saved != self.saved.get(path):
                plan.commit[folder + path] = saved
        if verdict.standing is not Standing.AGREED and (given.mode is not Mode.ADD or settled.local is None):
            plan.notes.append(self.notes.get(path) or self._note(path, verdict.standing, verdict.reason))

    def _note(self, path: str, standing: Standing, reason: str) -> Note:
        return Note(path, WHOLE, self._label(path), standing, reason)

    def _label(self, path: str) -> str:
        skills = self.place.artifact.strategy == "skills"
        return skill_of(path, self.whole.local, self.whole.remote, self.whole.base) if skills else path


def _standing(standing: Standing | None) -> dict[str, str]:
    return {WHOLE: standing.value} if standing else {}


def _only(tree: Units, paths: Iterable[str]) -> dict[str, str]:
    return {path: tree[path] for path in paths if path in tree}
