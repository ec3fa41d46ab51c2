"""Plans the artifacts that are file trees. Only the paths on which the sides differ are looked at."""

import sys
from collections.abc import Iterable

from replicator.catalog import Place
from replicator.plan.guards import clashes_in_home, clashes_in_remote, held_wipes, hybrid_skills
from replicator.plan.model import MISSING, Change, Given, Plan, Write, standings_after
from replicator.plan.notes import Note
from replicator.plan.screening import CHANGED, screened, screened_late
from replicator.plan.state import WHOLE, Advance
from replicator.repo.view import folder_of
from replicator.strategies.blobs import PLAIN, blob_of, enclosing, mode_of
from replicator.strategies.files.merge import merge_files
from replicator.strategies.model import Mode, Sides, Standing, Units, Unreadable, Verdict
from replicator.strategies.settle import Settled, settle
from replicator.strategies.skills.merge import MANIFEST, merge_skills, skill_of
from replicator.system.errors import ReplicatorError


def plan_trees(given: Given, plan: Plan) -> None:
    scan, remote, base = given.scan, given.view.files, given.state.files
    local = dict(scan.files)
    if given.view.marker.left_out:
        remote = _without_left_out(remote, given.view.marker.left_out)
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
        if given.mode is not Mode.RESTORE:
            self.before = _without_unarchived(self.before, local, self.saved)
        gone = place.profile not in given.scan.profiles
        self.missing = place.path in given.scan.missing and not gone
        if self.own:
            self.shared, remote = remote, self.saved
        if self.missing:
            base = {}  # A missing file or folder is no deletion, so the remote's files come back.
        for path in paths if stock else ():
            if enclosing(path, stock):  # An untouched copy gives way whole to the edited one.
                base.pop(path, None)
                base |= _only(local, [path])
        self.paths, self.sides = paths, Sides(base, local, remote, self.before)

    def plan(self) -> None:
        self._screen()
        self.sides = self.sides._replace(fixed=frozenset(self.notes))
        verdicts = _by_path(self._verdicts())
        for path in self.paths:
            if path not in verdicts:
                verdicts[path] = self.sides.stay(path, Standing.AGREED)
            if path in self.notes:
                verdicts[path] = self.sides.stay(path, Standing.HELD, self.notes[path].reason)
            elif choice := self.given.choice(path, WHOLE):
                verdicts[path] = self._chosen(path, choice.value, choice.share)
            elif self._is_lost_side(path):
                held = self.sides.stay(path, Standing.HELD, MISSING)
                verdicts[path] = self._restored(path) if self.given.mode.receives else held
            elif self._is_undone(path):
                verdicts[path] = self.sides.stay(path, Standing.UNDONE, "undone here")
        self._overrule(verdicts)
        for verdict in verdicts.values():
            self._enter(settle(verdict, self.sides, self.given.mode))

    def _is_lost_side(self, path: str) -> bool:
        """Whether this home's saved version went with a missing folder."""
        return self.missing and not self.own and path in self.saved and path in self.before and self.before[path].saved

    def _is_undone(self, path: str) -> bool:
        undone = path in self.before and self.before[path] is Standing.UNDONE and self.given.mode is not Mode.RESTORE
        return undone and self.sides.local.get(path) != self.sides.remote.get(path)

    def _verdicts(self) -> Iterable[Verdict]:
        given, sides = self.given, self.sides
        if given.mode is Mode.RESTORE:
            return map(self._restored, self.paths)
        if self.own:
            return map(self._backed_up, self.paths)
        if self.place.artifact.strategy != "skills":
            return merge_files(sides, self, given.context)
        merge = merge_skills(sides, given.scan.archived.get(self.place.profile, ()), self, given.context)
        self.sides = sides._replace(base=_only(sides.base, set(sides.base).difference(merge.forgotten)))
        self.groups = merge.groups
        return merge.verdicts

    def read(self, blob: str) -> bytes:
        """For the line merge, to which a base that went with a damaged cache is simply missing."""
        try:
            return self.given.contents.read(blob)
        except ReplicatorError as error:
            if error.kind != "lost-blob":
                raise
            raise Unreadable("its base is lost") from None

    def add(self, data: bytes) -> str:
        return self.given.contents.add(data)

    def _incoming(self, path: str) -> str | None:
        """The entry that may enter the home from the repo, if it is news."""
        base, local, remote = self.sides.of(path)
        if choice := self.given.choice(path, WHOLE):
            return choice.value if choice.value != local else None
        if self.given.mode is Mode.RESTORE or self._is_lost_side(path):
            return wanted if (wanted := self._restored(path).home) != local else None
        return remote if remote not in (base, local) and not self.own else None

    def _backed_up(self, path: str) -> Verdict:
        """A saved file that this home has not had, or lost with its whole folder, was not deleted."""
        base, local, saved = self.sides.of(path)
        deleted = base is not None or self.given.request.allow_deletes
        return Verdict(path, local, local if local or deleted else saved)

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
        self.result.unscreened |= (late := screened_late(self.given, self.sides))
        for path in self.paths:
            if path not in late and (note := screened(self.given, self.sides, path, self._incoming(path))):
                self.notes[path] = note._replace(label=self._label(path))
                self.result.again |= note.reason == CHANGED

    def _overrule(self, verdicts: dict[str, Verdict]) -> None:
        given, whole, sides = self.given, self.whole, self.sides
        verdicts |= _by_path(held_wipes(given, self.place, whole, sides, verdicts.values()))
        if given.mode is Mode.ADD and self.place.artifact.strategy == "skills":
            verdicts |= _by_path(hybrid_skills(whole, sides, verdicts.values()))
        in_remote = {} if self.own else _by_path(clashes_in_remote(given, sides, verdicts.values()))
        verdicts |= _by_path(clashes_in_home(given, whole, sides, verdicts.values())) | in_remote
        if links := [path for path, verdict in in_remote.items() if verdict.standing is Standing.AGREED]:
            self.sides = sides._replace(remote={**sides.remote, **_only(given.view.files, links)})

    def _enter(self, settled: Settled) -> None:
        given, plan, verdict = self.given, self.result, settled.verdict
        path, folder = verdict.unit, folder_of(given.name)
        if given.mode is Mode.RESTORE and verdict.home is None:
            # Its standing says that it is absent on purpose. With a base, a new file here would pass for an edit.
            settled = settled._replace(base_pushed=None, base_applied=None)
        first, last = standings_after(settled, self.before.get(path))
        if settled.sends:
            plan.commit[folder + path if self.own else path] = verdict.shared
            plan.changes.append(
                Change("out", self.place, path, WHOLE, self._label(path), settled.remote, verdict.shared)
            )
        if settled.sends and settled.receives and settled.local:
            plan.keep.append(blob_of(settled.local))
        if settled.base_pushed != given.state.files.get(path):
            plan.pushed.files[path] = settled.base_pushed
        if _standing(first) != given.state.standings.get(path, {}):
            plan.pushed.standings[path] = _standing(first)
        if settled.receives:
            step = Advance({path: settled.base_applied}, {}, {path: _standing(last)})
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


def _by_path(verdicts: Iterable[Verdict]) -> dict[str, Verdict]:
    return {verdict.unit: verdict for verdict in verdicts}


def _without_left_out(remote: Units, left_out: Units) -> Units:
    """A skill in which a left-out file has changed counts again, whole."""
    changed = {skill_of(path, left_out) for path, entry in left_out.items() if remote.get(path, entry) != entry}
    return {path: entry for path, entry in remote.items() if path not in left_out or enclosing(path, changed)}


def _without_unarchived(before: dict[str, Standing], local: Units, saved: Units) -> dict[str, Standing]:
    """A skill that is back from the archive merges again. A version that a person chose to keep would be saved."""
    own = {path for path, standing in before.items() if standing is Standing.OWN}
    manifests = (path for path in own if path.endswith(f"/{MANIFEST}") and path in local and path not in saved)
    back = {path.rpartition("/")[0] for path in manifests}
    return {path: standing for path, standing in before.items() if not (path in own and enclosing(path, back))}


def _standing(standing: Standing | None) -> dict[str, str]:
    return {WHOLE: standing.value} if standing else {}


def _only(tree: Units, paths: Iterable[str]) -> dict[str, str]:
    return {path: tree[path] for path in paths if path in tree}
