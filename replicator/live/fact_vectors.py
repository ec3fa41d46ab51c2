"""What Hermes derives from a fact's text, and never fills in later: its entities and its phase vector.

Without them `probe`, `related` and `reason` skip the fact. Only the standard library is used.
"""

import cmath
import math
import re
import struct
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from hashlib import sha256
from operator import mul

STEPS = 1 << 16
CONTENT_ROLE, ENTITY_ROLE = "__hrr_role_content__", "__hrr_role_entity__"
_PER_DIGEST = 16
_PUNCTUATION = ".,!?;:\"'()[]{}"
_NAMED = (r"\b((?:[A-Z][a-z]+\s+)+[A-Z][a-z]+)\b", r'"([^"]+)"', r"'([^']+)'")
_PHRASE = r"\w+(?:\s+\w+)*"
_ALIAS = r"(?is)(.*\w)\s+(?:aka|also known as)\s+(\w.*)"


def entities(content: str) -> list[str]:
    """Capitalised phrases, quoted spans and both sides of an "aka", each once whatever its case."""
    names = [name for pattern in _NAMED for name in re.findall(pattern, content)]
    for phrase in re.findall(_PHRASE, content):
        if sides := re.fullmatch(_ALIAS, phrase):
            names += sides.groups()
    first: dict[str, str] = {}
    for name in filter(None, map(str.strip, names)):
        first.setdefault(name.lower(), name)
    return list(first.values())


def vector(content: str, names: Iterable[str], dim: int) -> bytes:
    """The fact's phases as float64, the one encoding that every release reads."""
    sums = map(sum, zip(*(_atom(word, dim) for word in words_of(content)), strict=True))
    text = [total / abs(total) if total else 1 for total in sums]
    # Binding adds phases, which for unit phasors is a product.
    parts = [map(mul, text, _atom(CONTENT_ROLE, dim))]
    parts += [map(mul, _atom(name.lower(), dim), _atom(ENTITY_ROLE, dim)) for name in names]
    phases = map(cmath.phase, map(sum, zip(*parts, strict=True)))
    return struct.pack(f"={dim}d", *[phase % math.tau for phase in phases])


def words_of(content: str) -> list[str]:
    return [word for token in content.lower().split() if (word := token.strip(_PUNCTUATION))] or ["__hrr_empty__"]


def digests(word: str, dim: int) -> bytes:
    """A word's phases, in `STEPS` of a turn. They come from its hash, so that every machine has the same."""
    stem = word.encode()
    return b"".join([sha256(b"%b:%d" % (stem, block)).digest() for block in range(math.ceil(dim / _PER_DIGEST))])


@lru_cache(maxsize=2048)
def _atom(word: str, dim: int) -> Sequence[complex]:
    return tuple(map(_phasors().__getitem__, struct.unpack_from(f"<{dim}H", digests(word, dim))))


@cache
def _phasors() -> list[complex]:
    return [cmath.rect(1, step * math.tau / STEPS) for step in range(STEPS)]
