"""Finds one skill that has come to lie in two folders: one in the home, and another in the repo."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..blobs import enclosing, inside
from ..interface import Contents
from ..model import Standing, Units
from ..sides import Sides
from .names import MANIFEST, folder_name, own_name


class Move(NamedTuple):
    old: str
    new: str
    base: Units = {}
    """By path within the skill: what both folders descend from, if the base does not have that under `old`."""


def skills_only_in(tree: Units, other: Units) -> set[str]:
    """The skill folders of `tree` that are not skills in `other`."""
    return {path.rpartition("/")[0] for path in tree if path.endswith(f"/{MANIFEST}") and path not in other}


def manifest_of(folder: str) -> str:
    return f"{folder}/{MANIFEST}"


def moves(base: Units, mover: Units, other: Units, contents: Contents) -> Iterator[tuple[str, str]]:
    """Old and new folder of each skill that `mover` moved and `other` still has in the old place."""
    left = sorted(folder for folder in skills_only_in(base, mover) if manifest_of(folder) in other)
    if not left:
        return
    arrived = [folder for folder in skills_only_in(mover, base) if manifest_of(folder) not in other]
    for old in left:
        matches = _likely_new_folders(old, arrived, base, mover, contents)
        # With several candidates nothing says which one it became, so it counts as deleted.
        if len(matches) == 1:
            arrived.remove(matches[0])
            yield old, matches[0]


def meetings(sides: Sides, explained: Collection[str], contents: Contents) -> Iterator[Move]:
    """Skills of one name that are new to the home in one folder, and new to the repo in another.

    Both sides moved it, or the two never met. The repo's place wins, which makes it the same on every machine.
    """
    here = _new_by_name(sides.local, sides.remote, sides.base, explained, contents)
    there = _new_by_name(sides.remote, sides.local, sides.base, explained, contents) if here else {}
    # Where the home stood apart by choice or by an undo, its skill does not simply descend from the base.
    apart = {path for path, standing in sides.before.items() if standing in (Standing.OWN, Standing.UNDONE)}
    left_by_both = [
        old
        for old in skills_only_in(sides.base, {**sides.local, **sides.remote})
        if not any(enclosing(path, (old,)) for path in apart)
    ]
    for name in sorted(here.keys() & there.keys()):
        if len(here[name]) > 1 or len(there[name]) > 1:
            continue
        (ours,), (theirs,) = here[name], there[name]
        origins = [
            old
            for old in left_by_both
            if _likely_new_folders(old, [ours], sides.base, sides.local, contents)
            and _likely_new_folders(old, [theirs], sides.base, sides.remote, contents)
        ]
        if len(origins) == 1:
            yield Move(ours, theirs, inside(sides.base, origins[0]))
        else:
            yield Move(ours, theirs, dict(inside(sides.local, ours).items() & inside(sides.remote, theirs).items()))


def _new_by_name(
    side: Units, other: Units, base: Units, explained: Collection[str], contents: Contents
) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for folder in sorted(skills_only_in(side, base) & skills_only_in(side, other)):
        if folder not in explained:
            found.setdefault(_name(folder, side, contents), []).append(folder)
    return found


def _likely_new_folders(old: str, arrived: list[str], base: Units, mover: Units, contents: Contents) -> list[str]:
    """Those with the old manifest and folder name, or else with one of the two, or else with the name that it gives."""
    same_text = [folder for folder in arrived if mover[manifest_of(folder)] == base[manifest_of(old)]]
    same_name = [folder for folder in arrived if folder_name(folder) == folder_name(old)]
    same_in_both = [folder for folder in same_text if folder in same_name]
    if likely := same_in_both or same_text or same_name:
        return likely
    return [folder for folder in arrived if _name(folder, mover, contents) == _name(old, base, contents)]


def _name(folder: str, tree: Units, contents: Contents) -> str:
    return own_name(manifest_of(folder), tree[manifest_of(folder)], contents)
