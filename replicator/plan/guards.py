"""Overrules the verdicts on a tree that must not be carried out together: a wipe, or names that clash.

`whole` has every file of every tree, and `sides` only the paths in hand.
"""

from collections.abc import Collection, Iterator

from replicator.catalog import Place
from replicator.plan.model import Given
from replicator.plan.notes import WIPE
from replicator.plan.state import WHOLE
from replicator.strategies.blobs import PLAIN, enclosing, is_file
from replicator.strategies.files.names import clashes, folded
from replicator.strategies.guards import wiped
from replicator.strategies.model import Mode, Sides, Standing, Units, Verdict
from replicator.strategies.skills.merge import MANIFEST, skill_of


def held_wipes(given: Given, place: Place, whole: Sides, sides: Sides, verdicts: Collection[Verdict]) -> list[Verdict]:
    if given.request.allow_deletes or given.mode in (Mode.RESTORE, Mode.ADD):
        return []
    base = given.saved if place.artifact.strategy == "own" else whole.base

    def lost_from(tree: Units, removed: list[str], *, suspect: bool) -> set[str]:
        if not removed:
            return set()
        had = [path for path in base if enclosing(path, (place.path,))] if suspect else []
        arrived = {entry for path, entry in tree.items() if path not in base}
        lost = [path for path in removed if base.get(path) not in arrived]  # A move loses nothing.
        kept = sum(path in tree for path in had) + len(removed) - len(lost)
        return wiped(lost, had=len(had), kept=kept, before=sides.before, by_share=suspect)

    free = [v for v in verdicts if v.standing is Standing.AGREED and not given.choice(v.unit, WHOLE)]
    outgoing = [v.unit for v in free if v.shared is None and v.unit in sides.remote]
    incoming = [v.unit for v in free if v.home is None and v.unit in sides.local]
    held = lost_from(whole.local, outgoing, suspect=True)
    held |= lost_from(whole.remote, incoming, suspect=given.state.by_hand)
    return [sides.stay(path, Standing.HELD, WIPE) for path in held]


def clashes_in_home(given: Given, whole: Sides, sides: Sides, verdicts: Collection[Verdict]) -> Iterator[Verdict]:
    if arriving := [v.unit for v in verdicts if v.home and v.unit not in sides.local]:
        leaving = {v.unit for v in verdicts if v.home is None and given.mode is not Mode.ADD}
        fold = folded if given.scan.case_blind else str
        for path, other in clashes(arriving, whole.local.keys() - leaving, fold).items():
            yield sides.stay(path, Standing.HELD, f"its name clashes with {other} in this home")


def clashes_in_remote(given: Given, sides: Sides, verdicts: Collection[Verdict]) -> Iterator[Verdict]:
    """A link or submodule in an adopted backup gives way to the real files: its verdict removes it."""
    if sent := [v.unit for v in verdicts if v.shared and v.unit not in sides.remote]:
        leaving = {v.unit for v in verdicts if v.shared is None}
        for path, other in clashes(sent, given.view.files.keys() - leaving - set(sent)).items():
            if is_file(given.view.files.get(other, PLAIN)):
                yield sides.stay(path, Standing.CONFLICT, f"its name clashes with {other} in the remote")
            else:
                yield Verdict(other, None, None)


def hybrid_skills(whole: Sides, sides: Sides, verdicts: Collection[Verdict]) -> Iterator[Verdict]:
    """A run that only adds puts no file into a skill of which the home has another version."""
    for path in (v.unit for v in verdicts if v.home and v.unit not in sides.local):
        _, local, remote = whole.of(f"{skill_of(path, whole.remote)}/{MANIFEST}")
        if local not in (None, remote):
            yield sides.stay(path, Standing.AGREED)
