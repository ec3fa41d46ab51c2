"""What a merge must know about Markdown: code fences, front matter, and how two additions stand side by side."""

import re
from collections.abc import Sequence

from .regex import regex

_FENCE = regex(r"\s*(`{3,}(?=[^`]*$)|~{3,})(.*)", re.DOTALL)
_HEADING = regex(r"#{1,6}\s")
_LIST_ITEM = regex(r"(?:[-*+]|\d+[.)])\s")
_FRONT_MATTER_END = regex(r"\n---[^\S\n]*(?:\n|\Z)")


def is_markdown(path: str) -> bool:
    return path.lower().endswith((".md", ".markdown", ".mdx"))


def front_matter(text: str) -> str | None:
    """The text between the `---` lines that open a page, with its lines numbered as in the page."""
    end = _FRONT_MATTER_END.search(text, 3) if text.startswith("---") else None
    return text[3 : end.start()] if end else None


def fenced(lines: Sequence[str]) -> list[bool]:
    """For each line, whether it belongs to a code block: from its opening fence to its closing one."""
    inside = [False] * len(lines)
    opener, start = "", 0
    for index, line in enumerate(lines):
        if not (fence := _FENCE.match(line)):
            continue
        if not opener:
            opener, start = fence[1], index
        elif fence[1].startswith(opener) and not fence[2].strip():
            inside[start : index + 1] = [True] * (index + 1 - start)
            opener = ""
    return inside


def both_additions(one: list[str], other: list[str], *, in_code: bool) -> list[str]:
    """Two additions at one spot, in an order that does not depend on which side made which.

    Only whole paragraphs, list items and sections count as identical: an equal line under two different
    headings, or in two code blocks, says two things.
    """
    first, second = sorted((one, other))
    if second[: len(first)] == first:
        return second
    if in_code:
        return first + second
    shared = _shared_opening(first, second)
    known = {_wording(passage) for passage in _passages(first[shared:])}
    return first + [
        line for passage in _passages(second[shared:]) if _wording(passage) not in known for line in passage
    ]


def _shared_opening(first: list[str], second: list[str]) -> int:
    """How many lines both start with, short of a code block and of the blank lines that each needs before it."""
    shared = 0
    for index, (line, other) in enumerate(zip(first, second, strict=False)):
        if line != other or _FENCE.match(line):
            break
        if line.strip():
            shared = index + 1
    return shared


def _passages(lines: list[str]) -> list[list[str]]:
    """The sections, and before the first heading the paragraphs and list items, with their leading blank lines."""
    passages: list[list[str]] = []
    blanks: list[str] = []
    opening = ""
    for line, code in zip(lines, fenced(lines), strict=True):
        if not line.strip():
            blanks.append(line)
            continue
        if not passages or (not code and _opens_passage(line, opening, after_blank=bool(blanks))):
            passages.append([])
            opening = line
        passages[-1] += [*blanks, line]
        blanks = []
    if passages:
        passages[-1] += blanks
    return passages


def _opens_passage(line: str, opening: str, *, after_blank: bool) -> bool:
    if _HEADING.match(line):
        return True
    if _HEADING.match(opening) or line[0].isspace():
        return False
    return bool(_LIST_ITEM.match(opening)) if _LIST_ITEM.match(line) else after_blank


def _wording(passage: list[str]) -> str:
    return "\n".join(passage).strip("\n")
