"""Text as people save it: with a byte order mark, in UTF-16 from PowerShell, with any line ends."""

import codecs

from ..model import Unreadable

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def encoding_of(data: bytes) -> str:
    """The codec that a byte order mark names, else UTF-8."""
    return next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8")


def decode_exactly(data: bytes) -> str:
    """The text without its byte order mark, line ends as saved."""
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        name = encoding.removesuffix("-sig").upper()
        raise Unreadable(f"line {line} is not valid {name}; save the file as UTF-8") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Unreadable(f"line {line} holds a NUL byte; save the file as UTF-8 text")
    return text.lstrip("\ufeff")


def decode(data: bytes) -> str:
    """The text as a clean file would hold it: no byte order mark, LF line ends."""
    return decode_exactly(data).replace("\r\n", "\n").replace("\r", "\n")
