"""Which new memory entry took the place of which old one. Entries have no ids, so this is a judgement.

It decides where an entry stands and what enters a full home first. It never decides by itself what the remote holds:
two edits of free-form text must also merge by line, and `covering` has a test of its own.
"""

from collections.abc import Callable, Collection, Iterator
from itertools import combinations
from typing import NamedTuple

from ..model import Units
from ..sides import Sides
from ..text.lines import Overlap, merge_lines
from .entries import is_own, name_of, split

_COMPARISONS = 40_000
_ALIKE = 0.5
"""The share of the shorter entry that must recur in the other, for one to count as a rewording of the other."""
_ALIKE_AT_THE_END = 0.25
_SAME_PLACE_BONUS = 0.1
_TWO_WORDINGS = 0.6
"""The share of both entries that must be common, where no history says that one took the other's place."""
_MOST_COMPARED = 400

_Slot = tuple[str | None, str | None]
"""An entry's place: the unchanged entries before and after it. `None` is the start or the end of the file."""


def rewordings(
    old: Units, new: Units, gone: list[str], added: list[str], possible: Callable[[str, str], bool] | None = None
) -> dict[str, str]:
    """For entries `added` in `new`, the entry `gone` from `old` that each rewords. The best matches pair first."""
    if not gone or not added:
        return {}
    slots = _slots(old, new) | _slots(new, old)
    shingles = {unit: _shingles(old.get(unit) or new[unit]) for unit in (*gone, *added)}
    matches = []
    for was, now in _neighbours(gone, added):
        if possible is not None and not possible(was, now):
            continue
        common = len(shingles[was] & shingles[now])
        sizes = len(shingles[was]), len(shingles[now])
        if common >= _likeness_needed(slots[was], slots[now]) * min(sizes):
            score = 2 * common / sum(sizes)
            if slots[was] == slots[now]:
                score += _SAME_PLACE_BONUS
            matches.append((score, was, now))
    return _best_pairs(matches)


def alike_pairs(units: Units) -> list[tuple[str, str]]:
    """Entries of one file that may be two wordings of one, the most alike first. In a huge file, among the newest."""
    shingles = {unit: _shingles(units[unit]) for unit in list(units)[-_MOST_COMPARED:]}
    matches = []
    for one, other in combinations(shingles, 2):
        score = 2 * len(shingles[one] & shingles[other]) / (len(shingles[one]) + len(shingles[other]))
        if score >= _TWO_WORDINGS:
            matches.append((score, one, other))
    return [(one, other) for _, one, other in sorted(matches, key=lambda match: -match[0])]


def rewordings_by_likeness(gone: list[str], added: list[str]) -> dict[str, str]:
    """`rewordings` for texts that stand in no order, so that only their likeness tells: new text to old text."""
    if not gone or not added:
        return {}
    shingles = {text: _shingles(text) for text in (*gone, *added)}
    matches = []
    for was, now in _neighbours(sorted(gone), sorted(added)):
        common, sizes = len(shingles[was] & shingles[now]), (len(shingles[was]), len(shingles[now]))
        if common >= _ALIKE * min(sizes):
            matches.append((2 * common / sum(sizes), was, now))
    return _best_pairs(matches)


def _best_pairs(matches: list[tuple[float, str, str]]) -> dict[str, str]:
    """New entry to old entry, by falling score, with no entry in two pairs."""
    pairs: dict[str, str] = {}
    paired = set()
    for _, was, now in sorted(matches, key=lambda match: -match[0]):
        if now not in pairs and was not in paired:
            pairs[now] = was
            paired.add(was)
    return pairs


def _likeness_needed(was: _Slot, now: _Slot) -> float:
    """Hermes replaces in place and adds at the end, so the same place is proof anywhere but at the end."""
    if was != now:
        return _ALIKE
    return _ALIKE_AT_THE_END if was[1] is None else 0


def _slots(units: Units, other: Collection[str]) -> dict[str, _Slot]:
    """For each entry that `other` lacks, the nearest entries before and after it that both have."""
    slots: dict[str, _Slot] = {}
    previous: str | None = None
    between: list[str] = []
    for unit in (*units, None):
        if unit is None or unit in other:
            slots |= dict.fromkeys(between, (previous, unit))
            previous, between = unit, []
        else:
            between.append(unit)
    return slots


def _shingles(entry: str) -> set[str]:
    """Runs of three characters, which also serve scripts that are written without spaces."""
    text = f" {entry.casefold()} "
    return {text[index : index + 3] for index in range(len(text) - 2)}


def _neighbours(gone: list[str], added: list[str]) -> Iterator[tuple[str, str]]:
    """Every pair, or in a huge file those that are near each other."""
    reach = max(1, _COMPARISONS // len(gone))
    for index, was in enumerate(gone):
        middle = index * len(added) // len(gone)
        yield from ((was, now) for now in added[max(0, middle - reach) : middle + reach + 1])


class LineMerge(NamedTuple):
    """Free-form text that both sides edited: the names of its four versions, and the merged text."""

    base: str
    local: str
    remote: str
    merged: str
    text: str


def is_free_form(unit: str, base: Units) -> bool:
    """The only entry of its file, or a page with a heading to which Hermes has since added entries."""
    return unit in base and (len(base) == 1 or (base[unit].startswith("#") and "\n" in base[unit]))


def shared_lines(one: str, other: str) -> int:
    return len({line for line in one.split("\n") if line.strip()} & set(other.split("\n")))


def line_merge(sides: Sides, apart: Collection[str]) -> LineMerge | None:
    """The merge of free-form text that both sides edited in different places. Units `apart` are no edits."""
    for unit, old in sides.base.items():
        if unit in sides.local or unit in sides.remote or not is_free_form(unit, sides.base):
            continue
        local = _edit_of(old, sides.local, {*sides.base, *sides.remote, *apart})
        remote = _edit_of(old, sides.remote, {*sides.base, *sides.local, *apart})
        if local and remote and (text := _merged(old, sides.local[local], sides.remote[remote])):
            return LineMerge(unit, local, remote, name_of(text), text)
    return None


def _edit_of(old: str, side: Units, known: Collection[str]) -> str | None:
    kept = {unit: shared_lines(old, text) for unit, text in side.items() if unit not in known and not is_own(text)}
    return max((unit for unit in kept if kept[unit]), key=kept.__getitem__, default=None)


def _merged(base: str, local: str, remote: str) -> str | None:
    try:
        lines = merge_lines(base.split("\n"), local.split("\n"), remote.split("\n"), markdown=True)
    except Overlap:
        return None
    return next((text for text in split("\n".join(lines)).values() if not is_own(text)), None)
