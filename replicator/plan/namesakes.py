"""Keeps a run from giving one name to two skills, of which Hermes would then load neither.

A *claimant* is a file by which Hermes finds something under a name. Where a run would add one to a name that is taken,
what has the name gives way if nothing is lost by that. Otherwise the two are a conflict, and each side keeps its own.
Namesakes that a home has already are left alone, and saved.
"""

from collections import ChainMap
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from replicator.catalog import Place, is_debris
from replicator.plan.damage import damage_in
from replicator.plan.model import Given, PlanContents
from replicator.plan.notes import Note
from replicator.strategies.blobs import enclosing, inside
from replicator.strategies.model import WHOLE, Cause, Mode, Standing, Units, Unreadable
from replicator.strategies.sides import Sides, Verdict, one_sided

_Claims = dict[str, set[str]]
"""The claimants of each name."""


class Ruling(NamedTuple):
    stopped: dict[str, Verdict] = {}
    giving_way: dict[str, str] = {}
    """The home's folders that go, each with the folder that takes its name."""
    carried: dict[str, str] = {}
    """The files that only those folders had, under their new paths."""
    notices: list[Note] = []


class Namesakes:
    """Judges the verdicts on one tree. `whole` has every file of every tree, and `sides` only the paths in hand."""

    def __init__(self, given: Given, contents: PlanContents, place: Place, whole: Sides, sides: Sides) -> None:
        self._given, self._contents, self._place, self._whole, self._sides = given, contents, place, whole, sides
        self._strategy = place.artifact.tree
        self._stock = {path: entry for files in given.scan.stock.values() for path, entry in files.items()}
        self._anywhere = ChainMap(self._stock, dict(whole.local), dict(whole.remote), dict(given.saved))
        self._known: dict[tuple[str, str], set[str]] = {}

    def ruling(self, verdicts: Mapping[str, Verdict], groups: Mapping[str, str]) -> Ruling:
        """`groups` ties the old folder of each skill that moves to its new one."""
        if not any(map(self._gains_a_name, verdicts.values())):
            return Ruling()
        self._groups = groups
        self._home = self._claims(self._home_files)
        self._repo = self._claims(self._whole.remote)
        self._add_unsynced(self._home)
        stopped: dict[str, Verdict] = {}
        # A skill that is stopped keeps its old name, which another may have been about to take.
        while True:
            ruling = self._one_round({**verdicts, **stopped})
            if not ruling.stopped:
                return ruling._replace(stopped=stopped)
            stopped |= ruling.stopped

    def _one_round(self, verdicts: Mapping[str, Verdict]) -> Ruling:
        ruling = Ruling({}, {}, {}, [])
        in_home, in_repo = self._after(verdicts)
        for name, claimants in sorted(in_home.items()):
            had = self._home.get(name, set())
            if len(claimants) <= max(len(had), 1):
                continue
            if self._is_meant(name, claimants):
                first = min(claimants - had)
                folder, reason = self._folder(first), self._reason(name, claimants - {first})
                ruling.notices.append(Note(folder, WHOLE, folder, Standing.AGREED, reason))
            elif not self._give_way(claimants & had, claimants - had, verdicts, ruling):
                ruling.stopped.update(
                    self._stop(name, claimants, verdicts) or self._keep_saved(name, claimants, verdicts)
                )
        if not ruling.stopped and self._given.mode not in (Mode.RESTORE, Mode.ADD):
            for name, claimants in sorted(in_repo.items()):
                if self._doubles_in_repo(name, claimants, in_home.get(name, set())):
                    ruling.stopped.update(self._stop(name, claimants, verdicts))
        return ruling

    # Who has which name.

    def _names(self, path: str, entry: str | None) -> set[str]:
        if entry is None:
            return set()
        if (path, entry) not in self._known:
            self._known[path, entry] = self._strategy.claims(path, entry, self._anywhere, self._contents)
        return self._known[path, entry]

    def _gains_a_name(self, verdict: Verdict) -> bool:
        path = verdict.unit
        _, local, remote = self._sides.of(path)
        changes = ((old, new) for old, new in ((local, verdict.home), (remote, verdict.shared)) if old != new)
        return any(self._names(path, new) - self._names(path, old) for old, new in changes)

    @cached_property
    def _home_files(self) -> dict[str, str]:
        """A file that could not be read, or is damaged, counts as it last was. So its repair takes no new name."""
        held = self._given.scan.held
        unread = {path: entry for path, entry in self._whole.base.items() if enclosing(path, held)}
        damaged = {path: entry for path, entry in self._sides.base.items() if self._is_damaged(path, entry)}
        return {**unread, **self._stock, **self._whole.local, **damaged}

    def _is_damaged(self, path: str, base: str) -> bool:
        local = self._sides.local.get(path, base)
        with suppress(Unreadable):
            return local != base and damage_in(self._given, self._contents, local, [base]) is not None
        return False

    def _claims(self, files: Mapping[str, str | None]) -> _Claims:
        claims: _Claims = {}
        for path, entry in files.items():
            names = self._names(path, entry) if path.startswith(self._tops) else ()
            if names and not is_debris(path.removeprefix(self._place.profile)):
                for name in names:
                    claims.setdefault(name, set()).add(path)
        return claims

    @cached_property
    def _tops(self) -> tuple[str, ...]:
        """The trees in which Hermes looks up one name. What this home leaves out of them has its name all the same."""
        place = self._place
        alike = (
            each
            for each in self._given.catalog.places(place.profile)
            if each.artifact.strategy == place.artifact.strategy
        )
        return tuple(f"{each.path}/" for each in alike)

    def _add_unsynced(self, claims: _Claims) -> None:
        for path, names in self._given.scan.unsynced_skills.get(self._place.profile, {}).items():
            for name in names:
                claims.setdefault(name, set()).add(path)
        # Of a manifest that cannot be read, only the folder's name is known.
        for path in self._given.scan.held:
            if path.startswith(self._tops) and self._strategy.is_manifest(path):
                claims.setdefault(path.split("/")[-2], set()).add(path)

    def _after(self, verdicts: Mapping[str, Verdict]) -> tuple[_Claims, _Claims]:
        """The claims in the home and in the repo, once the verdicts are carried out."""
        planned = {**self._in_other_trees(), **verdicts}
        home = {**self._home_files, **{path: verdict.home for path, verdict in planned.items()}}
        if self._given.mode is Mode.ADD:
            home |= self._home_files  # That mode changes nothing that the home has, whatever the verdict.
        in_home = self._claims(home)
        self._add_unsynced(in_home)
        in_repo = self._claims({**self._whole.remote, **{path: verdict.shared for path, verdict in planned.items()}})
        return self._of_skills(in_home), self._of_skills(in_repo)

    def _of_skills(self, claims: _Claims) -> _Claims:
        """Loose files of one name, such as the descriptions of categories, matter only beside a skill of that name."""
        return {name: paths for name, paths in claims.items() if any(map(self._strategy.is_manifest, paths))}

    def _in_other_trees(self) -> dict[str, Verdict]:
        """The plain removals from the other trees in which Hermes looks. A skill may have moved here from one."""
        given, removals = self._given, {}
        if given.mode is Mode.RESTORE:
            return {}
        for path in set[str]().union(*self._home.values(), *self._repo.values()):
            is_planned = given.looked_for(path) and given.request.selects(path) and path not in given.state.standings
            if is_planned and given.catalog.place(path) != self._place and path not in self._stock:
                verdict = one_sided(path, *self._whole.of(path))
                if verdict and verdict.home is None:
                    removals[path] = verdict
        return removals

    def _folder(self, claimant: str) -> str:
        return claimant.rpartition("/")[0] if self._strategy.is_manifest(claimant) else claimant

    def _reason(self, name: str, others: set[str]) -> str:
        return f"{self._folder(min(others))} is called {name} too, and Hermes loads neither of two with one name"

    # What may pass.

    def _is_meant(self, name: str, claimants: set[str]) -> bool:
        """Whether the namesakes arrive together as another home has them, or a person has asked for the new one."""
        had, in_repo = self._home.get(name, set()), self._repo.get(name, set())
        chosen = all(self._given.choice(path, WHOLE) for path in claimants - had)
        if not had:
            return chosen or claimants <= in_repo or claimants <= self._given.saved.keys()
        # A choice for one half of a pair, or one that a restore made from history, would only spoil the name.
        only_here = (claimants & had) - in_repo
        is_pair = any(path in self._whole.local or not self._given.syncs(path) for path in only_here)
        return chosen and not is_pair and self._given.mode is not Mode.RESTORE

    def _doubles_in_repo(self, name: str, claimants: set[str], in_home: set[str]) -> bool:
        had = self._repo.get(name, set())
        if len(claimants) <= max(len(had), 1):
            return False
        # What the fleet had removed and an edit here brings back is most likely the old place of a skill that moved.
        is_revived = any(path in self._whole.base and path not in self._whole.remote for path in claimants - had)
        is_chosen = all(self._given.choice(path, WHOLE) for path in claimants - had)
        # What is held may not be there at all, as when a restore has yet to put it back.
        return (is_revived and not is_chosen) or not claimants <= in_home - self._given.scan.held.keys()

    def _give_way(self, old: set[str], new: set[str], verdicts: Mapping[str, Verdict], ruling: Ruling) -> bool:
        """Enter in the ruling that the home's skill makes room for the one that arrives, if it can."""
        if len(old) != 1 or len(new) != 1 or self._given.mode is Mode.ADD:
            return False
        ours, theirs = min(old), min(new)
        here, there = self._folder(ours), self._folder(theirs)
        entry, arriving = self._anywhere.get(ours), verdicts[theirs].home if theirs in verdicts else None
        if not (entry and arriving and self._strategy.is_manifest(theirs)) or ours in self._whole.remote:
            return False
        if self._given.keeps((ours, WHOLE)) or not self._given.syncs(ours):
            return False
        own_name = self._strategy.own_name
        if own_name(ours, entry, self._contents) != own_name(theirs, arriving, self._contents):
            return False  # They only have a folder's name in common.
        if here not in self._given.scan.stock:
            carried = self._only_in_old_place(here, there, verdicts) if self._given.mode is Mode.RESTORE else None
            if carried is None:
                return False
            ruling.carried.update(carried)
        ruling.giving_way[here] = there
        return True

    def _only_in_old_place(self, old: str, new: str, verdicts: Mapping[str, Verdict]) -> dict[str, str] | None:
        """What a restore must take along from where the home has the skill. `None` if something would be lost."""
        if any(enclosing(path, (old,)) for path in (*self._given.scan.held, *self._given.scan.links)):
            return None
        carried = {}
        for name, entry in inside(self._whole.local, old).items():
            here, there = verdicts.get(f"{old}/{name}"), verdicts.get(f"{new}/{name}")
            if here is None or here.standing is not Standing.AGREED or self._given.choice(here.unit, WHOLE):
                return None
            if entry == self._whole.base.get(here.unit) or (there and there.home == entry):
                continue
            if there or f"{new}/{name}" in self._anywhere or not self._given.syncs(f"{new}/{name}"):
                return None
            carried[f"{new}/{name}"] = entry
        return carried

    # What may not.

    def _stop(self, name: str, claimants: set[str], verdicts: Mapping[str, Verdict]) -> dict[str, Verdict]:
        """Leave each of the claimants as it is on both sides: all of a skill that only one side has."""
        standing = Standing.CONFLICT if self._is_conflict(claimants, verdicts) else Standing.HELD
        stopped = {}
        for claimant in sorted(claimants):
            reason = self._reason(name, claimants - {claimant})
            for path in self._going_with(claimant, verdicts):
                cause = Cause.NAMESAKE if path in claimants or self._strategy.is_manifest(path) else Cause.WITH_NAMESAKE
                # A saved version that is not put back must be held, or its lack would be saved in its place.
                is_free = self._is_free(verdicts[path])
                stopped[path] = self._sides.stay(path, standing if is_free else Standing.HELD, reason, cause)
        return stopped

    def _keep_saved(self, name: str, claimants: set[str], verdicts: Mapping[str, Verdict]) -> dict[str, Verdict]:
        """If nothing else could be stopped, a version that was saved for this instance is not put back."""
        stopped = {}
        for claimant in claimants - self._home.get(name, set()):
            why = self._reason(name, claimants - {claimant}), Cause.NAMESAKE
            for path, verdict in verdicts.items():
                if enclosing(path, (self._folder(claimant),)) and verdict.home != self._sides.local.get(path):
                    stopped[path] = self._sides.stay(path, Standing.HELD, *why)
        return stopped

    def _is_conflict(self, claimants: Collection[str], verdicts: Mapping[str, Verdict]) -> bool:
        """Otherwise there are no two sides to choose between, or not yet."""
        for path in claimants:
            is_held = path in verdicts and verdicts[path].standing is Standing.HELD
            # A choice that is refused leaves the standings as they were.
            if is_held or self._given.choice(path, WHOLE) or enclosing(path, self._given.scan.held):
                return False
        return self._given.mode is not Mode.ADD

    def _going_with(self, claimant: str, verdicts: Mapping[str, Verdict]) -> list[str]:
        """The paths to stop. What is held or stands apart already is going nowhere."""
        if claimant not in verdicts:
            return []
        _, local, remote = self._sides.of(claimant)
        if local and remote:
            paths = [claimant] if self._gains_a_name(verdicts[claimant]) else []
        else:
            # A move stops whole. Otherwise the edits that were to follow it would go with the old folder.
            folder = self._folder(claimant)
            folders = {folder, *(other for other, group in self._groups.items() if group == self._groups.get(folder))}
            paths = [path for path in verdicts if enclosing(path, folders)]
        moving = [path for path in paths if self._moves(verdicts[path])]
        # A saved file that is put back would be there without the manifest that is stopped.
        with_saved = claimant in moving and not local and self._is_free(verdicts[claimant])
        return [path for path in moving if self._is_free(verdicts[path]) or (with_saved and verdicts[path].home)]

    def _moves(self, verdict: Verdict) -> bool:
        _, local, remote = self._sides.of(verdict.unit)
        return (verdict.home, verdict.shared) != (local, remote)

    def _is_free(self, verdict: Verdict) -> bool:
        return verdict.standing is Standing.AGREED or self._given.choice(verdict.unit, WHOLE) is not None


def files_of(folders: Collection[str], given: Given, local: Units) -> dict[str, str]:
    """The home's files in these folders, whether or not they are stock."""
    stock = {path: entry for folder in folders for path, entry in given.scan.stock.get(folder, {}).items()}
    return stock | {path: entry for path, entry in local.items() if enclosing(path, folders)}
