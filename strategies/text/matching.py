"""Line differences in bounded time.

The edits always turn the old lines into the new ones. They are the fewest possible for ordinary changes; once
the effort is spent, what is left counts as replaced, which can cost a merge a conflict but never a line.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

_EDITS_PER_SEARCH = 200
_STEPS = 2_000_000

_Pairs = list[tuple[int, int]]


class Edit(NamedTuple):
    """`old[start:end]` becomes `new[new_start:new_end]`."""

    start: int
    end: int
    new_start: int
    new_end: int

    def moved(self, lines: int) -> "Edit":
        return Edit(self.start + lines, self.end + lines, self.new_start + lines, self.new_end + lines)

    def through(self, later: "Edit") -> "Edit":
        return Edit(self.start, later.end, self.new_start, later.new_end)


def edits(old: Sequence[str], new: Sequence[str]) -> list[Edit]:
    """What changed, in order, with at least one unchanged line between two edits."""
    shared = set(old) & set(new)
    old_at = [index for index, line in enumerate(old) if line in shared]
    new_at = [index for index, line in enumerate(new) if line in shared]
    pairs = _Matcher().match([old[index] for index in old_at], [new[index] for index in new_at])
    found = []
    start = new_start = 0
    for end, new_end in (*((old_at[x], new_at[y]) for x, y in pairs), (len(old), len(new))):
        if (start, new_start) != (end, new_end):
            found.append(Edit(start, end, new_start, new_end))
        start, new_start = end + 1, new_end + 1
    return _settled(found, old, new)


class _Matcher:
    """Pairs equal lines by Myers' search, and splits what is too far apart for it at lines that occur once."""

    def __init__(self) -> None:
        self.steps = _STEPS

    def match(self, old: list[str], new: list[str]) -> _Pairs:
        pairs, x, y = self._search(old, new, 0, 0)
        if x == len(old) or y == len(new):
            return pairs
        pairs = []
        x = y = 0
        for end, new_end in (*_anchors(old, new), (len(old), len(new))):
            pairs += [(x + i, y + j) for i, j in self._follow(old[x:end], new[y:new_end])]
            pairs.append((end, new_end))
            x, y = end + 1, new_end + 1
        return pairs[:-1]

    def _follow(self, old: list[str], new: list[str]) -> _Pairs:
        pairs: _Pairs = []
        x = y = 0
        while x < len(old) and y < len(new):
            found, x, y = self._search(old, new, x, y)
            pairs += found
            if self.steps <= 0:
                break
        return pairs

    def _search(self, old: list[str], new: list[str], left: int, top: int) -> tuple[_Pairs, int, int]:
        """The pairs on the path that gets furthest from (left, top) with a bounded number of edits, and its end."""
        width, height = len(old), len(new)
        rounds: list[dict[int, tuple[int, int, int]]] = []
        starts = {left - top: (left, 0)}
        while True:
            reached = {}
            for diagonal, (start, origin) in starts.items():
                x = start
                while x < width and x - diagonal < height and old[x] == new[x - diagonal]:
                    x += 1
                self.steps -= 4 + x - start
                reached[diagonal] = (start, x, origin)
            rounds.append(reached)
            if width - height in reached and reached[width - height][1] == width:
                return _traced(rounds, width - height)
            if len(rounds) > _EDITS_PER_SEARCH or self.steps <= 0:
                return _traced(rounds, max(reached, key=lambda diagonal: 2 * reached[diagonal][1] - diagonal))
            starts = _one_edit_further(reached, width, height)


def _one_edit_further(reached: dict[int, tuple[int, int, int]], width: int, height: int) -> dict[int, tuple[int, int]]:
    """For each diagonal that one more edit leads to: the furthest place to start on it, and the diagonal before."""
    # Removing an old line leads one diagonal up, and adding a new line one down.
    starts = {diagonal + 1: (x + 1, diagonal) for diagonal, (_, x, _) in reached.items() if x < width}
    for diagonal, (_, x, _) in reached.items():
        if x - diagonal < height and x >= starts.get(diagonal - 1, (0, 0))[0]:
            starts[diagonal - 1] = (x, diagonal)
    return starts


def _traced(rounds: list[dict[int, tuple[int, int, int]]], diagonal: int) -> tuple[_Pairs, int, int]:
    """Walk back through the rounds, each a map of diagonal to a run of equal lines and the diagonal before it."""
    x = rounds[-1][diagonal][1]
    y = x - diagonal
    pairs: _Pairs = []
    for reached in reversed(rounds):
        start, end, origin = reached[diagonal]
        pairs += [(index, index - diagonal) for index in reversed(range(start, end))]
        diagonal = origin
    return pairs[::-1], x, y


def _anchors(old: list[str], new: list[str]) -> _Pairs:
    """The longest sequence of lines that occur once on each side, in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    place = {line: y for y, line in enumerate(new) if in_new[line] == in_old[line] == 1}
    tails: list[int] = []
    previous: dict[int, tuple[int, int]] = {}
    for x, line in enumerate(old):
        if (y := place.get(line)) is not None:
            length = bisect_left(tails, y)
            previous[y] = (x, tails[length - 1] if length else -1)
            tails[length : length + 1] = [y]
    pairs = []
    y = tails[-1] if tails else -1
    while y >= 0:
        pairs.append((previous[y][0], y))
        y = previous[y][1]
    return pairs[::-1]


def _settled(found: list[Edit], old: Sequence[str], new: Sequence[str]) -> list[Edit]:
    """Among repeated lines an addition or removal could stand in several places. Join it to a neighbour, or put
    it last, so that two sides that made the same change describe it alike."""
    result: list[Edit] = []
    pending = found[::-1]
    while pending:
        edit = pending.pop()
        while result and _room(edit, old, new, -1, gap := edit.start - result[-1].end) == gap:
            edit = result.pop().through(edit.moved(-gap))
        gap = (pending[-1].start if pending else len(old)) - edit.end
        edit = edit.moved(_room(edit, old, new, 1, gap))
        if pending and pending[-1].start == edit.end:
            pending.append(edit.through(pending.pop()))
        else:
            result.append(edit)
    return result


def _room(edit: Edit, old: Sequence[str], new: Sequence[str], direction: int, most: int) -> int:
    """How many lines an edit can move up (-1) or down (1) with the same outcome."""
    if edit.start == edit.end:
        lines, first, last = new, edit.new_start, edit.new_end
    elif edit.new_start == edit.new_end:
        lines, first, last = old, edit.start, edit.end
    else:
        return 0
    offsets = range(most) if direction > 0 else range(-1, -most - 1, -1)
    return next((count for count, at in enumerate(offsets) if lines[first + at] != lines[last + at]), most)
