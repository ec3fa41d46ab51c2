"""Columns of thousands of values as bytes, for `memo`, which would otherwise store and load them one by one."""

from array import array
from collections.abc import Iterable


def packed_names(names: Iterable[str]) -> bytes:
    """For paths, and other texts without a NUL."""
    return "\0".join((*names, "")).encode(errors="surrogatepass")


def unpacked_names(data: bytes) -> list[str]:
    names = data.decode(errors="surrogatepass").split("\0")
    names.pop()
    return names


def packed_digests(digests: Iterable[int]) -> bytes:
    return array("q", list(digests)).tobytes()


def unpacked_digests(data: bytes) -> list[int]:
    return array("q", data).tolist()
