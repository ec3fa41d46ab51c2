"""Tells a file that a power cut left with NUL bytes from one that holds them by design.

A disk that loses a write keeps the file's size and gives NUL bytes for what is lost: all of it, its end, or a block.
"""

from ..model import Cause, Unreadable
from .decoding import encoding_of
from .regex import regex

_SIGNATURES = (b"SQLite format 3\0", b"\x89PNG\r\n", b"\xff\xd8\xff", b"GIF8", b"%PDF-", b"PK\x03\x04")
"""Binary formats of which no file starts with a sector of NUL bytes."""
_HOLE = regex("\0\0\0\0+|\0+\\Z")
_CONTROL = regex("[\0-\x08\x0e-\x1a\x1c-\x1f]")
_SAMPLE = 64
_SECTOR = 512


def refuse_damage(data: bytes) -> None:
    """For a file that is always text."""
    if _is_text_with_holes(data, _encoding(data) or "utf-8", ""):
        raise Unreadable(_seen(data), Cause.DAMAGED_DOCUMENT)


def may_be_damaged(data: bytes) -> bool:
    """A quick test that spares nearly every file the comparison with another version."""
    # The single byte comes first because it is found, or not, ten times as fast.
    return b"\0" in data and (data.endswith(b"\0") or b"\0\0\0\0" in data)


def damage(data: bytes, good: bytes) -> str | None:
    """What shows that `data` is damaged, if `good` is a sound version of the same file. Any file may start as zeros."""
    if not may_be_damaged(data):
        return None
    if good.startswith(_SIGNATURES):
        return None if any(data[:_SECTOR]) else _seen(data)
    encoding = _encoding(good) or "utf-8"
    text = good.decode(encoding, "replace")
    # A hole at the start takes the byte order mark with it.
    if _is_text(text) and _is_text_with_holes(data, _encoding(data) or encoding, text):
        return _seen(data)
    return None


def _seen(data: bytes) -> str:
    return f"it is damaged: {data.count(0):,} of its {len(data):,} bytes are NUL, as after a power cut"


def _is_text(text: str) -> bool:
    if not text or "\0" in text:
        return False
    # Text in a legacy encoding does not decode, but it has lines or words.
    is_legible = "\ufffd" not in text or "\n" in text or " " in text
    return is_legible and 20 * len(_CONTROL.findall(text)) <= len(text)


def _is_text_with_holes(data: bytes, encoding: str, good: str) -> bool:
    """A binary file has runs of NUL bytes too, but between them lie single ones, or other bytes that `good` has not."""
    if not may_be_damaged(data):
        return False
    rest, holes = _HOLE.subn("", data.decode(encoding, "replace"))
    usual = set(_CONTROL.findall(good))
    return holes > 0 and all(found[0] in usual for found in _CONTROL.finditer(rest))


def _encoding(data: bytes) -> str | None:
    """That of a byte order mark, or UTF-16 if every other byte at the start is NUL, as in Latin letters."""
    if (marked := encoding_of(data)) != "utf-8":
        return marked
    even, odd = data[:_SAMPLE:2], data[1:_SAMPLE:2]
    if odd and all(even) and 2 * odd.count(0) > len(odd):
        return "utf-16-le"
    if odd and all(odd) and 2 * even.count(0) > len(even):
        return "utf-16-be"
    return None
