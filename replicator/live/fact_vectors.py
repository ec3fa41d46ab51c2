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

_STEPS = 1 << 16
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
    words = [word for token in content.lower().split() if (word := token.strip(_PUNCTUATION))]
    sums = map(sum, zip(*(_atom(word, dim) for word in words or ["__hrr_empty__"]), strict=True))
    text = [total / abs(total) if total else 1 for total in sums]
    # Binding adds phases, which for unit phasors is a product.
    parts = [map(mul, text, _atom("__hrr_role_content__", dim))]
    parts += [map(mul, _atom(name.lower(), dim), _atom("__hrr_role_entity__", dim)) for name in names]
    phases = map(cmath.phase, map(sum, zip(*parts, strict=True)))
    return struct.pack(f"={dim}d", *[phase % math.tau for phase in phases])


@lru_cache(maxsize=2048)
def _atom(word: str, dim: int) -> Sequence[complex]:
    """A word's vector, derived from its hash so that every machine has the same."""
    stem = word.encode()
    digests = b"".join([sha256(b"%b:%d" % (stem, block)).digest() for block in range(math.ceil(dim / _PER_DIGEST))])
    return tuple(map(_phasors().__getitem__, struct.unpack_from(f"<{dim}H", digests)))


@cache
def _phasors() -> list[complex]:
    return [cmath.rect(1, step * math.tau / _STEPS) for step in range(_STEPS)]
