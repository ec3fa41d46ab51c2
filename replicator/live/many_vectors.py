"""A `fact_vectors.Band` of all dimensions with numpy, which is slow to load and then twice as fast.

numpy is optional. Were it installed with us into Hermes' environment, Hermes would start to search by vectors, and
skip every fact that it had stored without one.
"""

import math
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Any

import numpy

from .fact_vectors import CONTENT_ROLE, ENTITY_ROLE, STEPS, digests


class ManyVectors:
    """For one import, since it remembers the words that it has met."""

    def __init__(self, dim: int) -> None:
        self._dim = dim
        self._phasors = numpy.exp(numpy.arange(STEPS) * (1j * math.tau / STEPS))
        self._digests = lru_cache(maxsize=2**23 // dim)(partial(digests, dimensions=range(dim)))
        self._atom = lru_cache(maxsize=2**20 // dim)(self._phasors_of)
        self._content_role, self._entity_role = self._atom(CONTENT_ROLE), self._atom(ENTITY_ROLE)

    def phases(self, words: Iterable[str], names: Iterable[str]) -> bytes:
        text: Any = sum(map(self._atom, words))
        text[text == 0] = 1
        total = text / abs(text) * self._content_role
        for name in names:
            total += self._atom(name.lower()) * self._entity_role
        phases = numpy.angle(total)
        return bytes(phases + math.tau * (phases < 0))

    def _phasors_of(self, word: str) -> Any:
        return self._phasors.take(numpy.frombuffer(self._digests(word), "<u2", self._dim))
