"""What Hermes derives from a fact's text, and never fills in later: its entities and its phase vector.

Without them `probe`, `related` and `reason` skip the fact. Only the standard library is used.
"""

import math
import re
import struct
import sys
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from hashlib import sha256
from itertools import chain
from math import atan2, hypot, pi, tau
from operator import itemgetter

from replicator.strategies.text.regex import regex

STEPS = 1 << 16
_STEP = tau / STEPS
CONTENT_ROLE, ENTITY_ROLE = "__hrr_role_content__", "__hrr_role_entity__"
_PER_DIGEST = 16
_WIDEST_BAND = 512
_MOST_WORDS, _MOST_NAMES = 5000, 1000
"""That a band remembers, at up to 8 KB each."""
_ZERO = 1.5 * 2**52
"""Within 2**51 of this number, adding one to the bits of a float64 adds one to its value."""
_USUAL_RADIUS = 2.0**44
_PUNCTUATION = ".,!?;:\"'()[]{}"
_NAMED = [regex(each) for each in (r"\b((?:[A-Z][a-z]+\s+)+[A-Z][a-z]+)\b", r'"([^"]+)"', r"'([^']+)'")]
_PHRASE = r"\w+(?:\s+\w+)*"
_ALIAS_SIGN = regex(r"(?i)\s(?:aka|also known as)\s")
_ALIAS = r"(?is)(.*\w)\s+(?:aka|also known as)\s+(\w.*)"


def entities(content: str) -> list[str]:
    """Capitalised phrases, quoted spans and both sides of an "aka", each once whatever its case."""
    names = [name for pattern in _NAMED for name in pattern.findall(content)]
    for phrase in re.findall(_PHRASE, content) if _ALIAS_SIGN.search(content) else ():
        if sides := re.fullmatch(_ALIAS, phrase):
            names += sides.groups()
    first: dict[str, str] = {}
    for name in filter(None, map(str.strip, names)):
        first.setdefault(name.lower(), name)
    return list(first.values())


def words_of(content: str) -> list[str]:
    return [word for token in content.lower().split() if (word := token.strip(_PUNCTUATION))] or ["__hrr_empty__"]


def vector(content: str, names: Iterable[str], dim: int) -> bytes:
    """The fact's phases as float64, the one encoding that every release reads."""
    words, names = words_of(content), tuple(names)
    return b"".join(band.phases(words, names) for band in bands(dim, [words]))


def digests(word: str, dimensions: range) -> bytes:
    """A word's phases, in `STEPS` of a turn. They come from its hash, so that every machine has the same."""
    stem, blocks = word.encode(), range(dimensions.start // _PER_DIGEST, math.ceil(dimensions.stop / _PER_DIGEST))
    return b"".join([sha256(b"%b:%d" % (stem, block)).digest() for block in blocks])


def bands(dim: int, texts: Iterable[Sequence[str]]) -> Iterator["Band"]:
    """Each remembers the words that are most common in these texts."""
    uses = Counter(chain.from_iterable(texts)).most_common(_MOST_WORDS)
    common = [word for word, count in uses if count > 1]
    return (Band(range(dim)[start : start + _WIDEST_BAND], common) for start in range(0, dim, _WIDEST_BAND))


class Band:
    """Some neighbouring dimensions. They are few enough that it can remember thousands of words.

    A word is a point on the unit circle in each dimension, and a text is the sum of its words. All of a word's
    coordinates lie side by side in one integer, 64 bits each, so that one addition serves for them all.
    """

    def __init__(self, dimensions: range, common: Iterable[str]) -> None:
        width = math.ceil(len(dimensions) / _PER_DIGEST) * _PER_DIGEST
        self._dimensions, self._width = dimensions, width
        self._coordinates, self._phases = struct.Struct(f"={2 * width}d"), struct.Struct(f"={len(dimensions)}d")
        self._steps = struct.Struct(f"<{width}H")
        self._half_turns = int.from_bytes(self._steps.pack(*[STEPS // 2] * width), "little")
        self._zeros = self._as_integer([_ZERO] * 2 * width)
        self._roles = {role: self._hash(role) for role in (CONTENT_ROLE, ENTITY_ROLE)}
        self._words = {word: self._points(word, CONTENT_ROLE, _USUAL_RADIUS) for word in common}
        self._names: dict[tuple[str, ...], list[Sequence[float]]] = {}

    def phases(self, words: Sequence[str], names: tuple[str, ...]) -> bytes:
        """The text counts as much as one name. Each point is turned by a half, so adding pi gives 0 to 2 pi."""
        radius, zero = _radius_for(len(words)), _ZERO
        known = self._words if radius == _USUAL_RADIUS else {}
        xs, ys = self._sum([known.get(word) or self._points(word, CONTENT_ROLE, radius) for word in words])
        if not names:
            phases = [atan2(y - zero, x - zero) + pi for x, y in zip(xs, ys, strict=True)]
        elif len(names) == 1:
            phases = _halfway(xs, ys, *self._names.get(names) or self._new_names(names))
        else:
            phases = _of_sum(xs, ys, *self._names.get(names) or self._new_names(names))
        return self._phases.pack(*phases)

    def _new_names(self, names: tuple[str, ...]) -> list[Sequence[float]]:
        """The phases of one name, less pi, or both coordinates of the sum of several."""
        if len(names) == 1:
            steps = self._bound(names[0].lower(), ENTITY_ROLE)[: len(self._dimensions)]
            axes = [[step * _STEP - pi for step in steps]]
        else:
            radius = _radius_for(len(names))
            points = [self._points(name.lower(), ENTITY_ROLE, radius) for name in names]
            axes = [[(each - _ZERO) / radius for each in axis] for axis in self._sum(points)]
        total: list[Sequence[float]] = [array("d", axis) for axis in axes]
        if len(self._names) < _MOST_NAMES:
            self._names[names] = total
        return total

    def _sum(self, points: Iterable[int]) -> tuple[Sequence[float], Sequence[float]]:
        """On each axis, with `_ZERO` added."""
        both = array("d", sum(points, self._zeros).to_bytes(self._coordinates.size, sys.byteorder))
        return both[: len(self._dimensions)], both[self._width : self._width + len(self._dimensions)]

    def _points(self, word: str, role: str, radius: float) -> int:
        at_steps, (xs, ys) = itemgetter(*self._bound(word, role)), _circle(radius)
        return self._as_integer(at_steps(xs) + at_steps(ys)) - self._zeros

    def _bound(self, word: str, role: str) -> Sequence[int]:
        """To bind a word to a role is to add their phases. Half turns are added apart, so that none carries over."""
        own, bound, halves = self._hash(word), self._roles[role], self._half_turns
        steps = ((own & ~halves) + (bound & ~halves)) ^ ((own ^ bound) & halves)
        return self._steps.unpack(steps.to_bytes(self._steps.size, "little"))

    def _hash(self, word: str) -> int:
        """A word's phases side by side, 16 bits each."""
        return int.from_bytes(digests(word, self._dimensions), "little")

    def _as_integer(self, coordinates: Sequence[float]) -> int:
        return int.from_bytes(self._coordinates.pack(*coordinates), sys.byteorder)


def _halfway(xs: Sequence[float], ys: Sequence[float], named: Sequence[float]) -> list[float]:
    """The sum of two points on the circle lies halfway between them, on the shorter arc."""
    phases, zero, widest = [], _ZERO, pi * pi
    for x, y, name in zip(xs, ys, named, strict=True):
        arc = atan2(y - zero, x - zero) - name
        mean = name + 0.5 * arc
        phases.append(mean + pi if arc * arc < widest else mean if mean >= 0.0 else mean + tau)
    return phases


def _of_sum(xs: Sequence[float], ys: Sequence[float], *named: Sequence[float]) -> list[float]:
    phases = []
    for x, y, named_x, named_y in zip(xs, ys, *named, strict=True):
        x, y = x - _ZERO, y - _ZERO
        length = hypot(x, y)
        phases.append(atan2(y + length * named_y, x + length * named_x) + pi)
    return phases


def _radius_for(count: int) -> float:
    """One of a few, and so small that the sum of this many points stays within 2**51."""
    return math.ldexp(_USUAL_RADIUS, -(count.bit_length() // 8 * 8))


@cache
def _circle(radius: float) -> tuple[Sequence[float], Sequence[float]]:
    """Both coordinates at each step of a turn, from the point opposite to phase 0. `_ZERO` is added."""
    quarter = STEPS // 4
    wave = array("d", [_ZERO - radius * math.sin(step * _STEP) for step in range(STEPS + quarter)])
    return memoryview(wave)[quarter:], memoryview(wave)
