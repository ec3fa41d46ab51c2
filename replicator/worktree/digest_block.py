"""Separates the digest block of an AGENTS.md from the rest, as bytes in the encoding that the file has."""

from replicator.strategies.model import Unreadable
from replicator.strategies.prose.block import find_block, without_block
from replicator.strategies.text.decoding import encoding_of


def own_part(data: bytes) -> bytes:
    """The file without its digest block, in the encoding that it has. Raises `Unreadable` for damaged markers."""
    codec = _codec(data)
    return without_block(_text(data, codec)).encode(codec, "surrogateescape")


def block_of(data: bytes) -> bytes:
    """The digest block with its markers, or nothing."""
    codec = _codec(data)
    text = _text(data, codec)
    start, end = find_block(text) or (0, 0)
    return text[start:end].encode(codec, "surrogateescape")


def _codec(data: bytes) -> str:
    """The file's codec, in the form that reads a byte order mark as a character and so writes it back."""
    name = encoding_of(data).removesuffix("-sig")
    if name == "utf-8":
        return name
    return f"{name}-le" if data.startswith(b"\xff") else f"{name}-be"


def _text(data: bytes, codec: str) -> str:
    try:
        return data.decode(codec, "surrogateescape" if codec == "utf-8" else "strict")
    except UnicodeDecodeError:
        raise Unreadable(f"it is not valid {codec.upper()}; save it as UTF-8") from None
