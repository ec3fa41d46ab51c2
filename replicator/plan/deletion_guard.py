"""The deletion guard: a loss that looks like a wipe is held until a person says that it is meant.

It weighs what a home would remove from the repo, and what a commit by hand would remove from a home. What another
instance removed has passed this guard there already. `step_back` weighs a change against the repo's history instead.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from replicator.catalog import Place
from replicator.plan.model import Given
from replicator.strategies.blobs import EMPTY_BLOB, ancestors, blob_of, enclosing
from replicator.strategies.model import WHOLE, Cause, Key, Mode, Standing, Units, Unreadable, Why
from replicator.strategies.sides import Sides, Verdict

_FEWEST_FOR_ALL = 3
"""Of fewer units than this, removing every one is an ordinary edit."""
_FEWEST_FOR_MOST = 4
_FEWEST_FOR_A_THIRD = 10
_MANY_STOCK = 20
_STAYING = (Standing.OWN, Standing.UNDONE)
_EXCUSED = (Standing.UNDONE, Standing.WAITING)


def wipe(seen: str) -> Why:
    """`seen` says in numbers what the guard saw."""
    return Why(f"this deletion looks like a wipe: {seen}", Cause.WIPE)


EMPTIED = wipe("0 bytes of it are left")
_STILL_LACKING = Why("it went with an accident that is not mended yet, and the fleet still has it", Cause.STEP_BACK)


class WipedWhole(Unreadable):
    """An accident has left nothing in a document that may move or be saved."""


class Loss(NamedTuple):
    """What one side would take from one component."""

    lost: int
    had: int
    """How many the component had when the sides last agreed."""
    noun: str

    def looks_like_a_wipe(self, *, shrinks_by_design: bool = False) -> bool:
        all_of_it = self.lost >= self.had >= _FEWEST_FOR_ALL
        most = self.lost >= _FEWEST_FOR_MOST and 2 * self.lost > self.had
        over_a_third = self.lost >= _FEWEST_FOR_A_THIRD and 3 * self.lost > self.had
        return all_of_it or most or (over_a_third and not shrinks_by_design)

    @property
    def why(self) -> Why:
        return wipe(f"{self.lost:,} of {self.had:,} {self.noun} {'is' if self.lost == 1 else 'are'} gone")


def guard_document(given: Given, place: Place, sides: Sides, verdicts: Iterable[Verdict]) -> list[Verdict]:
    """The verdicts that replace those of a wipe. Raises `WipedWhole`."""
    if _is_off(given):
        return []
    strategy = place.artifact.document
    unchosen = [verdict for verdict in verdicts if not given.choice(place.path, verdict.unit)]
    free = list(filter(_is_free, unchosen))
    # A removal that waits for another unit is weighed too, or a wipe could hide behind one secret.
    waiting = [verdict.unit for verdict in unchosen if verdict.cause is Cause.BEHIND_HELD and verdict.home is None]
    held = _lost_units(place, sides, [*_leaving_repo(free, sides), *waiting], sides.local, suspect=True)
    outgoing = [verdict.unit for verdict in free if verdict.shared != sides.remote.get(verdict.unit)]
    if accident := strategy.accident(sides, outgoing, given.context_for(place.path), wiped=bool(held)):
        if accident.whole:
            raise WipedWhole(wipe(accident.seen).reason, Cause.RESET)
        held |= {verdict.unit: wipe(accident.seen) for verdict in unchosen if verdict.unit in accident.units}
    held = dict.fromkeys(_still_held(_parting(unchosen, sides), sides.before), _STILL_LACKING) | held
    meant = {unit: value for unit, value in sides.base.items() if (place.path, unit) in given.meant_removals}
    leaving = [unit for unit in _leaving_home(free, sides) if unit not in meant]
    held |= _lost_units(place, sides, leaving, {**meant, **sides.remote}, suspect=given.state.by_hand)
    return [sides.stay(unit, Standing.HELD, *why) for unit, why in held.items()]


def _lost_units(place: Place, sides: Sides, removed: list[str], side: Units, *, suspect: bool) -> dict[str, Why]:
    """Those of the `removed` units to hold. `side` is the one that lacks them."""
    loss, is_wipe = _loss(place, sides, side)
    return dict.fromkeys(removed if suspect and is_wipe else _still_held(removed, sides.before), loss.why)


def _loss(place: Place, sides: Sides, side: Units) -> tuple[Loss, bool]:
    """What one side of a document lacks, and whether that looks like a wipe."""
    strategy = place.artifact.document
    had = {unit: value for unit, value in sides.base.items() if unit not in strategy.bookkeeping}
    gone = len(_gone(place, sides, side))
    loss = Loss(gone, gone + sum(unit in side or unit in sides.secrets for unit in had), strategy.noun[1])
    is_large = loss.looks_like_a_wipe(shrinks_by_design=strategy.shrinks_by_design)
    return loss, is_large and not strategy.was_reworked(had, side)


def _gone(place: Place, sides: Sides, side: Units) -> list[str]:
    # A unit that became a secret is still in the file, and one that stands apart went earlier, and not from the fleet.
    strategy = place.artifact.document
    apart = {unit for unit, standing in sides.before.items() if standing is Standing.OWN} | sides.secrets
    lacking = (unit for unit in sides.base if unit not in side and unit not in strategy.bookkeeping)
    return [unit for unit in lacking if unit not in apart and not strategy.ends_by_itself(sides.base[unit])]


def is_lost(given: Given, place: Place) -> bool:
    """Whether a whole folder or file is missing, which is no deletion."""
    if place.profile not in given.scan.profiles:
        return False
    return place.path in given.scan.missing if place.artifact.is_tree else given.scan.document(place).projection is None


def wiped_in(given: Given, place: Place) -> set[Key]:
    """What the home lacks of a document or a tree, if that looks like a wipe. It is the same whatever the run does."""
    state, scan = given.state, given.scan
    if given.request.allow_deletes or place.artifact.is_own or place.artifact.drains:
        return set()
    if place.artifact.is_tree:
        lacking = [path for path in state.files.keys() - scan.files.keys() if given.catalog.place(path) == place]
        gone = [path for path in lacking if given.looked_for(path) and not enclosing(path, scan.stock)]
        gone = [path for path in gone if state.before(path).get(WHOLE) not in _STAYING]
        before = {path: state.before(path).get(WHOLE, Standing.AGREED) for path in gone}
        held = _TreeLoss(given, place, gone, scan.files).held(before, 0) if gone else {}
        return {(path, WHOLE) for path in held}
    document, before = scan.document(place), state.before(place.path)
    base = {unit: value for unit, value in state.units.get(place.path, {}).items() if before.get(unit) not in _EXCUSED}
    sides = Sides(base, document.units, {}, before, secrets=frozenset(document.secrets))
    gone = _gone(place, sides, sides.local) if document.projection is not None else []
    return {(place.path, unit) for unit in _lost_units(place, sides, gone, sides.local, suspect=True)}


def guard_tree(given: Given, place: Place, whole: Sides, sides: Sides, verdicts: Collection[Verdict]) -> list[Verdict]:
    """As `guard_document`. `whole` has every file of every tree, and `sides` only the paths in hand."""
    if _is_off(given) or place.artifact.drains:
        return []
    free = [verdict for verdict in verdicts if _is_free(verdict) and not given.choice(verdict.unit, WHOLE)]
    held: dict[str, Why] = {}
    if removed := _leaving_repo(free, sides):
        returning = [each.unit for each in verdicts if each.unit not in sides.local and _is_to_return(given, each)]
        loss = _TreeLoss(given, place, removed, whole.local, returning)
        held |= loss.held(sides.before, _lost_stock(given, place))
    if removed := [path for path in _leaving_home(free, sides) if (path, WHOLE) not in given.meant_removals]:
        returning = [each.unit for each in verdicts if each.shared and each.unit not in sides.remote]
        loss = _TreeLoss(given, place, removed, whole.remote, returning)
        held |= loss.held(sides.before, 0) if given.state.by_hand else loss.still_held(sides.before)
    return [sides.stay(path, Standing.HELD, *why) for path, why in held.items()]


class _TreeLoss:
    """The files that one side lacks. A skill that went whole counts once, however many files it had.

    What is `returning` anyway, as when the other side has edited it, is weighed too: it went with the rest.
    """

    def __init__(
        self, given: Given, place: Place, removed: list[str], side: Units, returning: Iterable[str] = ()
    ) -> None:
        base = given.saved if place.artifact.is_own else given.state.files
        self._place, self._strategy, self._side = place, place.artifact.tree, side
        in_tree = (path for path in base if enclosing(path, (place.path,)))
        staying = {path for path in given.state.standings if given.state.before(path).get(WHOLE) in _STAYING}
        given_up = staying - side.keys() - set(removed)
        self._base = {path: base[path] for path in in_tree if given.syncs(path) and (path not in given_up)}
        # A file whose content turns up under a new path was moved, and a move loses nothing.
        # But a copy that stays in this home saves nothing for the fleet.
        arrived = {entry for path, entry in side.items() if path not in base and path not in staying}
        self._lost = [path for path in removed if base.get(path) not in arrived]
        self._weighed = self._lost + [path for path in returning if path in self._base and base[path] not in arrived]

    def held(self, before: Mapping[str, Standing], lost_stock: int) -> dict[str, Why]:
        if self._is_emptied():
            return dict.fromkeys(self._lost, self._files().why)
        for loss in self._by_size():
            if loss.looks_like_a_wipe():
                return dict.fromkeys(self._lost, loss.why)
        if self._lost and lost_stock >= _MANY_STOCK:
            return dict.fromkeys(self._lost, wipe(f"it went along with {lost_stock:,} bundled skills"))
        return self.still_held(before) | self._emptied_categories()

    def still_held(self, before: Mapping[str, Standing]) -> dict[str, Why]:
        return dict.fromkeys(_still_held(self._lost, before), self._files().why)

    def _files(self) -> Loss:
        return Loss(len(self._weighed), len(self._base), "files")

    def _is_emptied(self) -> bool:
        """Nothing is left, as when a folder is lost and made anew."""
        return len(self._weighed) >= len(self._base) >= _FEWEST_FOR_ALL

    def _by_size(self) -> Iterator[Loss]:
        if not self._strategy.counts_folders:
            yield self._files()
            return
        gone = self._gone_folders()
        yield Loss(len(gone), len(self._folders(self._base)), f"{self._place.artifact.noun}s")
        yield Loss(sum(not enclosing(path, gone) for path in self._weighed), len(self._base), "files")

    def _emptied_categories(self) -> dict[str, Why]:
        """Folders of several skills, of which none is left."""
        gone = self._gone_folders() if self._strategy.counts_folders else set()
        had = Counter(category for folder in self._folders(self._base) for category in ancestors(folder))
        lost = Counter(category for folder in gone for category in ancestors(folder))
        # A skill that contains others is no category, and goes as one.
        whole = {name for name, count in lost.items() if count == had[name] >= _FEWEST_FOR_ALL} - gone
        held = {}
        for path in self._lost:
            if category := enclosing(path, whole):
                held[path] = wipe(f"all {lost[category]:,} {self._place.artifact.noun}s of {category} are gone")
        return held

    def _gone_folders(self) -> set[str]:
        return self._folders(self._weighed)

    def _folders(self, paths: Iterable[str]) -> set[str]:
        return {path.rpartition("/")[0] for path in paths if self._strategy.is_manifest(path)}


def _lost_stock(given: Given, place: Place) -> int:
    """How many untouched bundled and hub skills have vanished from this tree since the last run."""
    if not place.artifact.stock_records:
        return 0
    scan, tree = given.scan, place.artifact.tree
    before = {folder for folder in given.circumstances.stock if given.catalog.place(f"{folder}/") == place}
    manifests = {folder: tree.manifest_in(folder) for folder in before - scan.stock.keys()}
    vanished = {folder for folder, path in manifests.items() if given.looked_for(path) and path not in scan.files}
    # The curator archives stock skills too, and a new release of Hermes moves them.
    names_here = {folder.rpartition("/")[2] for folder in scan.stock}
    return sum(folder.rpartition("/")[2] not in names_here for folder in vanished)


def is_emptied_manifest(given: Given, place: Place, sides: Sides, path: str) -> bool:
    """Whether this home would send an empty file over the one that makes a skill a skill, as after a full disk."""
    base, local, remote = sides.of(path)
    if given.request.allow_deletes or given.choice(path, WHOLE):
        return False
    is_empty = local is not None and blob_of(local) == EMPTY_BLOB
    return is_empty and base is not None and local != remote and place.artifact.tree.is_manifest(path)


def _is_off(given: Given) -> bool:
    """A restore and a merge delete nothing from the repo."""
    return given.request.allow_deletes or given.mode in (Mode.RESTORE, Mode.ADD)


def _is_free(verdict: Verdict) -> bool:
    return verdict.standing is Standing.AGREED


def _is_to_return(given: Given, verdict: Verdict) -> bool:
    """Of a file that the home lacks: now, or once a hold is settled."""
    return bool(verdict.home) or verdict.cause.is_accident or given.is_owed((verdict.unit, WHOLE), None)


def _leaving_repo(verdicts: list[Verdict], sides: Sides) -> list[str]:
    return [verdict.unit for verdict in verdicts if verdict.shared is None and verdict.unit in sides.remote]


def _parting(verdicts: list[Verdict], sides: Sides) -> list[str]:
    """The units that the repo keeps, and whose lack would be saved as this home's own choice."""
    lacking = (verdict for verdict in verdicts if verdict.home is None and verdict.unit not in sides.secrets)
    return [verdict.unit for verdict in lacking if verdict.standing is Standing.OWN and verdict.shared]


def _leaving_home(verdicts: list[Verdict], sides: Sides) -> list[str]:
    return [verdict.unit for verdict in verdicts if verdict.home is None and verdict.unit in sides.local]


def _still_held(removed: Collection[str], before: Mapping[str, Standing]) -> list[str]:
    """A held removal stays held however the component grows again, or the next addition would release a wipe."""
    return [unit for unit in removed if before.get(unit) is Standing.HELD]
