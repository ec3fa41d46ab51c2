"""Overrules new files whose names cannot stand beside another's: a file and a folder, or two spellings of one name."""

from collections.abc import Collection, Iterator

from replicator.plan.model import Given
from replicator.strategies.blobs import PLAIN, ancestors, is_file
from replicator.strategies.files.names import clashes, composed, folded
from replicator.strategies.model import Mode, Standing
from replicator.strategies.sides import Sides, Verdict


def clashes_in_home(given: Given, whole: Sides, sides: Sides, verdicts: Collection[Verdict]) -> Iterator[Verdict]:
    """`whole` has every file of every tree, and `sides` only the paths in hand."""
    arriving = [verdict.unit for verdict in verdicts if verdict.home and verdict.unit not in sides.local]
    if not arriving:
        return
    staying = set(whole.local)
    if given.mode is not Mode.ADD:  # That mode removes nothing, whatever the verdict.
        staying -= {verdict.unit for verdict in verdicts if verdict.home is None}
    fold = folded if given.scan.case_blind else str
    for path, other in clashes(arriving, staying, fold).items():
        yield sides.stay(path, Standing.HELD, f"its name clashes with {other} in this home")


def clashes_in_remote(given: Given, sides: Sides, verdicts: Collection[Verdict]) -> Iterator[Verdict]:
    sent = [verdict.unit for verdict in verdicts if verdict.shared and verdict.unit not in sides.remote]
    if not sent:
        return
    leaving = {verdict.unit for verdict in verdicts if verdict.shared is None}
    for path, other in clashes(sent, given.view.files.keys() - leaving - set(sent), composed).items():
        if other not in (path, *ancestors(path)):
            reason = f"its name is another Unicode form of {other}; rename or remove one of the two"
            yield sides.stay(path, Standing.HELD, reason)
        elif is_file(given.view.files.get(other, PLAIN)):
            yield sides.stay(path, Standing.CONFLICT, f"its name clashes with {other} in {given.source}")
        else:
            # An adopted backup has a link or a submodule where this home has the real files, which take its place.
            yield Verdict(other, None, None)
