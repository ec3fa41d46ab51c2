"""Three-way merge of lines. As in git, different changes that overlap or touch do not merge.

Markdown has two exceptions: additions at one spot, and edits to neighbouring list items or table rows.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .markdown import both_additions, fenced
from .matching import Edit, edits
from .neighbours import Page, Replacement


class Overlap(Exception):
    """Both sides changed the same place."""

    def __init__(self, line: int) -> None:
        super().__init__(f"both sides changed the text near line {line}")


class _Stretch(NamedTuple):
    """A stretch of the base that at least one side changed, and what each side has in its place."""

    start: int
    end: int
    local: slice
    remote: slice


def merge_lines(base: list[str], local: list[str], remote: list[str], *, markdown: bool = False) -> list[str]:
    """The base with both sides' changes."""
    code = [False, *fenced(base), False] if markdown else []
    merged: list[str] = []
    done = 0
    here, there = edits(base, local), edits(base, remote)
    page = Page(base, [*_replacements(here, local, 0), *_replacements(there, remote, 1)]) if markdown else None
    for change in _changes(here, there):
        old, ours, theirs = base[change.start : change.end], local[change.local], remote[change.remote]
        merged += base[done : change.start]
        done = change.end
        if ours in (old, theirs):
            merged += theirs
        elif theirs == old:
            merged += ours
        elif markdown and not old:
            merged += both_additions(ours, theirs, in_code=code[change.start] and code[change.start + 1])
        elif page and (items := page.merged(change.start, change.end)) is not None:
            merged += items
        else:
            raise Overlap(change.local.start + 1)
    return merged + base[done:]


def _replacements(found: Sequence[Edit], lines: list[str], side: int) -> list[Replacement]:
    return [Replacement(edit.start, edit.end, tuple(lines[edit.new_start : edit.new_end]), side) for edit in found]


def _changes(local: Sequence[Edit], remote: Sequence[Edit]) -> Iterator[_Stretch]:
    """Both sides' edits, grouped where they overlap or touch."""
    pending = sorted([(edit, 0) for edit in local] + [(edit, 1) for edit in remote], reverse=True)
    shift = [0, 0]
    while pending:
        start = end = pending[-1][0].start
        before = list(shift)
        while pending and pending[-1][0].start <= end:
            edit, side = pending.pop()
            end = max(end, edit.end)
            shift[side] = edit.new_end - edit.end
        yield _Stretch(start, end, slice(start + before[0], end + shift[0]), slice(start + before[1], end + shift[1]))
