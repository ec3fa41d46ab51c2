"""Merges edits that touch in Markdown, where they are to different items of one list or rows of one table.

An item stands on its own, which a line of code or of a paragraph does not. In any doubt the edits do not merge.
"""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from .markdown import fenced, front_matter
from .regex import regex

_ITEM = regex(r"(\s*)(?:([-*+])|\d+[.)])[ \t]+(?![-*\s]*$)")
_ROW = regex(r" {0,3}\|")
_CELL_BORDER = regex(r"(?<!\\)\|")
_OPENS_BLOCK = regex(r"\s*(```|~~~|#{1,6}\s|>|<)")
_CODE_INDENT = 4
_ALIKE = 0.5
_BOTH_SIDES = 2


class Replacement(NamedTuple):
    """One side's `lines`, in place of the base's from `start` to `end`."""

    start: int
    end: int
    lines: tuple[str, ...]
    side: int
    """0 for the home, 1 for the remote."""


class _Shape(NamedTuple):
    """What the first line of an item shows of its place. Items of one shape are siblings."""

    indent: int
    mark: str
    """A bullet, `1.` for any number, or one `|` for each border of a row."""

    @property
    def is_row(self) -> bool:
        return self.mark.startswith("|")


class Page:
    """The base of a merge, with every edit that either side made to it."""

    def __init__(self, base: list[str], replacements: Sequence[Replacement]) -> None:
        self._base, self._replacements = base, replacements
        self._is_code = fenced(base)
        matter = front_matter("\n".join(base))
        self._body_start = 0 if matter is None else matter.count("\n") + 2

    def merged(self, start: int, end: int) -> list[str] | None:
        """That stretch with both sides' edits. `None` if they do not merge."""
        edits = self._edits_within(start, end)
        touching = [(first, second) for first, second in pairwise(edits) if first.side != second.side]
        if start < self._body_start or any(self._is_code[start:end]):
            return None
        if any(second.start < first.end for first, second in pairwise(edits)):
            return None  # Both changed one item.
        if _adds_a_line_twice(edits) or not all(self._are_neighbours(*pair) for pair in touching):
            return None
        return [line for edit in edits for line in edit.lines]

    def _edits_within(self, start: int, end: int) -> list[Replacement]:
        """In order. One that both sides made counts once."""
        found: dict[Replacement, Replacement] = {}
        for each in self._replacements:
            if start <= each.start and each.end <= end:
                for part in self._by_item(each):
                    shared = part._replace(side=_BOTH_SIDES)
                    found[shared] = shared if shared in found else part
        return sorted(found.values())

    def _by_item(self, edit: Replacement) -> Iterator[Replacement]:
        """Rewordings of several lines in a row count one by one, so that the other side may add between them."""
        old = self._old(edit)
        if len(old) < 2 or len(old) != len(edit.lines) or not all(map(_is_alike, old, edit.lines)):
            yield edit
            return
        for number, line in enumerate(edit.lines, edit.start):
            yield Replacement(number, number + 1, (line,), edit.side)

    def _are_neighbours(self, first: Replacement, second: Replacement) -> bool:
        shapes = self._shapes(first)
        if shapes is None or self._is_under_changed_header(first):
            return False
        if self._adds_a_block(second):
            return True
        later = self._shapes(second)
        opens_an_item = all(_shape(lines[0]) for lines in (self._old(second), second.lines) if lines)
        if later is None or not opens_an_item:
            return False
        shapes |= later
        if any(shape.is_row for shape in shapes):
            return len(shapes) == 1
        if self._only_rewords(first) or self._only_rewords(second):
            return True
        # Both add or remove items. That could give a sub-item another parent, or two steps one number.
        return len(shapes) == 1 and shapes.pop().mark != "1."

    def _shapes(self, edit: Replacement) -> set[_Shape] | None:
        """Of the items that an edit is about, before and after. `None` if it has any other text."""
        found = set()
        for lines in (self._old(edit), edit.lines):
            current = self._item_above(edit.start)
            for line in filter(str.strip, lines):
                shape = _shape(line)
                if shape is None and current and _continues(line, current):
                    shape = current
                if shape is None or (current is None and shape.indent >= _CODE_INDENT):
                    return None
                found.add(shape)
                current = shape
        return found or None

    def _item_above(self, number: int) -> _Shape | None:
        """The item that the line before this one belongs to, in a list that starts at the margin."""
        nearest = None
        for above in range(number - 1, self._body_start - 1, -1):
            line = self._base[above]
            nearest = nearest or _shape(line)
            if self._is_code[above] or (line.strip() and _indent(line) < 2):
                return nearest if _shape(line) and not self._is_code[above] else None
        return None

    def _is_under_changed_header(self, edit: Replacement) -> bool:
        """A new header may mean that the columns have changed places, which the other side's row knows nothing of."""
        header = edit.start
        while header and _ROW.match(self._base[header - 1]):
            header -= 1
        is_table = header < len(self._base) and bool(_ROW.match(self._base[header]))
        return is_table and any(each.start <= header < each.end for each in self._replacements)

    def _adds_a_block(self, edit: Replacement) -> bool:
        """Text that starts after a blank line, at the margin, leaves the item before it alone."""
        text = next(filter(str.strip, edit.lines), " ")
        return edit.start == edit.end and not edit.lines[0].strip() and not (_indent(text) or _shape(text))

    def _only_rewords(self, edit: Replacement) -> bool:
        return list(map(_shape, self._old(edit))) == list(map(_shape, edit.lines))

    def _old(self, edit: Replacement) -> list[str]:
        return self._base[edit.start : edit.end]


def _shape(line: str) -> _Shape | None:
    if _ROW.match(line):
        return _Shape(0, "".join(_CELL_BORDER.findall(line)))
    item = _ITEM.match(line)
    return _Shape(_indent(line), item[2] or "1.") if item else None


def _continues(line: str, item: _Shape) -> bool:
    return (
        not item.is_row and item.indent < _indent(line) <= item.indent + _CODE_INDENT and not _OPENS_BLOCK.match(line)
    )


def _indent(line: str) -> int:
    spaced = line.expandtabs(_CODE_INDENT)
    return len(spaced) - len(spaced.lstrip())


def _is_alike(old: str, new: str) -> bool:
    words = SequenceMatcher(None, re.findall(r"\w+", old), re.findall(r"\w+", new))
    return _shape(old) is not None and _shape(old) == _shape(new) and words.ratio() >= _ALIKE


def _adds_a_line_twice(edits: Sequence[Replacement]) -> bool:
    ours, theirs = ({line for edit in edits if edit.side == side for line in edit.lines} for side in (0, 1))
    return any(line.strip() for line in ours & theirs)
