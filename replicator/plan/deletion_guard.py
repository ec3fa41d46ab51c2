"""The deletion guard: a loss that looks like a wipe is held until a person says that it is meant.

It weighs what a home would remove from the repo, and what a commit by hand would remove from a home. What another
instance removed has passed this guard there already.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from replicator.catalog import Place, profile_of
from replicator.plan.model import Given
from replicator.strategies.blobs import EMPTY_BLOB, blob_of, enclosing
from replicator.strategies.model import WHOLE, Cause, Mode, Sides, Standing, Units, Verdict, Why

WIPE = Why("this deletion looks like a wipe", Cause.WIPE)

_FEWEST_FOR_ALL = 3
"""Of fewer units than this, removing every one is an ordinary edit."""
_FEWEST_FOR_A_SHARE = 10


class Loss(NamedTuple):
    """What one side would take from one component."""

    removed: Collection[str]
    had: int
    """How many units the component had when the sides last agreed."""
    kept: int
    """How many of those that side still has."""

    def looks_like_a_wipe(self, *, shrinks_by_design: bool = False) -> bool:
        nothing_left = self.had >= _FEWEST_FOR_ALL and self.kept == 0
        over_a_third = len(self.removed) >= _FEWEST_FOR_A_SHARE and 3 * len(self.removed) > self.had
        return nothing_left or (over_a_third and not shrinks_by_design)


def guard_document(given: Given, place: Place, sides: Sides, verdicts: Iterable[Verdict]) -> list[Verdict]:
    """The verdicts that replace those of a wipe."""
    if _is_off(given):
        return []
    strategy = place.artifact.document
    free = [verdict for verdict in verdicts if _is_free(verdict) and not given.choice(place.path, verdict.unit)]
    had = sides.base.keys() - strategy.bookkeeping

    def held_of(removed: list[str], side: Units, *, suspect: bool) -> set[str]:
        loss = Loss(removed, len(had), len(had & side.keys()))
        wiped = suspect and loss.looks_like_a_wipe(shrinks_by_design=strategy.shrinks_by_design)
        return _to_hold(loss, wiped, sides.before)

    held = held_of(_leaving_repo(free, sides), sides.local, suspect=True)
    outgoing = [verdict.unit for verdict in free if verdict.shared != sides.remote.get(verdict.unit)]
    held |= strategy.held_with_wipe(sides, outgoing, wiped=bool(held))
    held |= held_of(_leaving_home(free, sides), sides.remote, suspect=given.state.by_hand)
    return [sides.stay(unit, Standing.HELD, *WIPE) for unit in held]


def guard_tree(given: Given, place: Place, whole: Sides, sides: Sides, verdicts: Iterable[Verdict]) -> list[Verdict]:
    """As `guard_document`. `whole` has every file of every tree, and `sides` only the paths in hand."""
    if _is_off(given):
        return []
    base = given.saved if place.artifact.is_own else whole.base
    free = [verdict for verdict in verdicts if _is_free(verdict) and not given.choice(verdict.unit, WHOLE)]

    def held_of(removed: list[str], side: Units, *, suspect: bool) -> set[str]:
        if not removed:
            return set()
        loss = _loss_of_files(place, removed, base, side)
        return _to_hold(loss, suspect and loss.looks_like_a_wipe(), sides.before)

    held = held_of(_leaving_repo(free, sides), whole.local, suspect=True)
    held |= held_of(_leaving_home(free, sides), whole.remote, suspect=given.state.by_hand)
    return [sides.stay(path, Standing.HELD, *WIPE) for path in held]


def is_emptied_manifest(given: Given, place: Place, sides: Sides, path: str) -> bool:
    """Whether this home would send an empty file over the one that makes a skill a skill, as after a full disk."""
    base, local, remote = sides.of(path)
    if given.request.allow_deletes or given.choice(path, WHOLE):
        return False
    is_empty = local is not None and blob_of(local) == EMPTY_BLOB
    return is_empty and base is not None and local != remote and place.artifact.tree.is_manifest(path)


def with_deleted_profiles_held(given: Given) -> Given:
    """A profile whose folder is gone neither comes back nor goes from the fleet until a person says which."""
    if given.request.allow_deletes or given.mode is Mode.RESTORE:
        return given
    synced = {profile_of(path) for path in (*given.state.files, *given.state.units) if path.startswith("profiles/")}
    gone = synced.difference(given.scan.profiles)
    held = {profile.rstrip("/"): WIPE for profile in gone if _is_deleted_profile(given, profile)}
    return replace(given, scan=replace(given.scan, held=given.scan.held | held)) if held else given


def _is_deleted_profile(given: Given, profile: str) -> bool:
    not_looked_at = enclosing(profile.rstrip("/"), {*given.scan.held, *given.scan.ignored})
    if not_looked_at or not given.catalog.covers_profile(profile):
        return False
    in_the_repo = any(path.startswith(profile) for path in given.view.files)
    being_resolved = any(path.startswith(profile) for path, _ in given.request.choices)
    return in_the_repo and not being_resolved


def _is_off(given: Given) -> bool:
    """A restore and a merge delete nothing from the repo."""
    return given.request.allow_deletes or given.mode in (Mode.RESTORE, Mode.ADD)


def _is_free(verdict: Verdict) -> bool:
    return verdict.standing is Standing.AGREED


def _leaving_repo(verdicts: list[Verdict], sides: Sides) -> list[str]:
    return [verdict.unit for verdict in verdicts if verdict.shared is None and verdict.unit in sides.remote]


def _leaving_home(verdicts: list[Verdict], sides: Sides) -> list[str]:
    return [verdict.unit for verdict in verdicts if verdict.home is None and verdict.unit in sides.local]


def _loss_of_files(place: Place, removed: list[str], base: Units, side: Units) -> Loss:
    had = [path for path in base if enclosing(path, (place.path,))]
    # A file whose content turns up under a new path was moved, and a move loses nothing.
    arrived = {entry for path, entry in side.items() if path not in base}
    lost = [path for path in removed if base.get(path) not in arrived]
    moved = len(removed) - len(lost)
    return Loss(lost, len(had), sum(path in side for path in had) + moved)


def _to_hold(loss: Loss, wiped: bool, before: Mapping[str, Standing]) -> set[str]:
    """A held removal stays held however the component grows again, or the next addition would release a wipe."""
    return {unit for unit in loss.removed if wiped or before.get(unit) is Standing.HELD}
