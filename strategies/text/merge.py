"""Three-way merge of one text file, as bytes.

Lines are merged apart from how they are saved (encoding, byte order mark, line ends, final newline), so a change
of those conflicts with nothing. The result parses if both sides did.
"""

import codecs
from contextlib import suppress
from typing import NamedTuple, TypeVar

from ..model import Context
from .markdown import is_markdown
from .validity import merge_problem, problem

_T = TypeVar("_T")
_MARKED = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


class Clash(Exception):
    """Two versions of a file cannot be merged. The reason never quotes the file."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class _CrlfLine(str):
    """A line that ended in CRLF. It equals the same line ended in LF, and keeps its end through a merge."""

    __slots__ = ()


class _Text(NamedTuple):
    lines: list[str]
    marked: str | None
    """The encoding that a byte order mark names. Without one, bytes that are not UTF-8 pass through as they are."""
    newline: str | None
    """`None` when the lines end in different ways, or none ends."""
    final_newline: bool


def merge_text(path: str, base: bytes | None, local: bytes, remote: bytes, context: Context) -> bytes:
    """The file with both sides' changes. Raises `Clash` if a person has to choose."""
    if local in (base, remote):
        return remote
    if remote == base:
        return local
    ours, theirs = _read(local), _read(remote)
    if _same_words(ours, theirs):
        return remote
    if base is None:
        raise Clash("the two sides differ and have no earlier version in common")
    old = _read(base)
    # One side only converted a legacy encoding: merging its lines with the other's would mix two encodings.
    if ours.lines != old.lines and _same_words(ours, old):
        return remote
    if theirs.lines != old.lines and _same_words(theirs, old):
        return local
    from .lines import Overlap, merge_lines  # Few runs meet a file that both sides have edited.

    try:
        lines = merge_lines(old.lines, ours.lines, theirs.lines, markdown=is_markdown(path))
    except Overlap as overlap:
        raise Clash(str(overlap)) from None
    merged = _written(_saved_as(lines, old, ours, theirs))
    _refuse_new_fault(path, merged, (local, remote), context)
    return merged


def _refuse_new_fault(path: str, merged: bytes, sides: tuple[bytes, bytes], context: Context) -> None:
    """Two sound edits can make a broken file together. A fault that a side had already is not the merge's."""
    for check in (problem, merge_problem):
        fault = check(path, merged, context)
        if fault and not any(check(path, side, context) for side in sides):
            raise Clash(f"both sides changed it, and in the merged file {fault}")


def _read(data: bytes) -> _Text:
    text, marked = _decoded(data)
    separator = "\r" if "\r" in text and "\n" not in text else "\n"
    *ended, last = text.removeprefix("\ufeff").split(separator)
    lines = [_CrlfLine(line[:-1]) if line.endswith("\r") else line for line in ended]
    ends = {"\r\n" if isinstance(line, _CrlfLine) else separator for line in lines}
    newline = ends.pop() if len(ends) == 1 else None
    if last:
        lines.append(last)
    return _Text(lines, marked, newline, final_newline=not last)


def _decoded(data: bytes) -> tuple[str, str | None]:
    """The text, and the encoding that its byte order mark names."""
    marked = next((name for name in _MARKED if data.startswith("\ufeff".encode(name))), None)
    errors = "surrogateescape" if marked in (None, "utf-8") else "strict"
    with suppress(UnicodeDecodeError):
        text = data.decode(marked or "utf-8", errors)
        if "\0" not in text:
            return text, marked
    raise Clash("both sides changed it, and it is not text")


def _same_words(one: _Text, other: _Text) -> bool:
    """Whether the lines are equal, if need be with bytes that are not UTF-8 read as Windows' Western encoding."""
    return len(one.lines) == len(other.lines) and all(
        line == twin or _as_western(line) == twin or line == _as_western(twin)
        for line, twin in zip(one.lines, other.lines, strict=True)
    )


def _as_western(line: str) -> str | None:
    try:
        line.encode()
    except UnicodeEncodeError:
        return line.encode("utf-8", "surrogateescape").decode("cp1252", "surrogateescape")
    return None


def _saved_as(lines: list[str], old: _Text, ours: _Text, theirs: _Text) -> _Text:
    """The merged lines, with each side's changes to the way the file is saved."""
    return _Text(
        lines,
        _changed(old.marked, ours.marked, theirs.marked),
        _changed(old.newline, ours.newline, theirs.newline),
        _changed(old.final_newline, ours.final_newline, theirs.final_newline),
    )


def _changed(base: _T, local: _T, remote: _T) -> _T:
    return local if remote == base else remote


def _written(text: _Text) -> bytes:
    ends = [text.newline or ("\r\n" if isinstance(line, _CrlfLine) else "\n") for line in text.lines]
    if ends and not text.final_newline and text.lines[-1]:
        ends[-1] = ""
    content = "".join(line + end for line, end in zip(text.lines, ends, strict=True))
    if text.marked in (None, "utf-8"):
        return (codecs.BOM_UTF8 if text.marked else b"") + content.encode("utf-8", "surrogateescape")
    try:
        return f"\ufeff{content}".encode(text.marked or "utf-8")
    except UnicodeEncodeError:
        return content.encode("utf-8", "surrogateescape")
