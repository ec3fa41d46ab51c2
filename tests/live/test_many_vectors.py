"""Many facts get their vectors band by band or from numpy, and wait in a file. They must be as the formula says."""

import cmath
import math
import sqlite3
import struct
import sys
from contextlib import closing
from functools import cache
from hashlib import sha256

import pytest

from replicator.live import derived_facts, fact_vectors
from replicator.live.fact_vectors import entities, vector, words_of
from replicator.live.facts import import_facts
from replicator.strategies.facts.text import Fact, write_facts

ODD = ["...", "笔记 on\ntwo lines", "Bob aka the builder met Grace Hopper in 'the harbour'", "tea tea tea"]
LONG = ["tea " * 126 + "pot", "tea " * 200 + "pot"]
TEXTS = [
    *ODD,
    *LONG,
    *(f"Ada Byron counted to {number}" if number % 3 else f"it was '{number}'" for number in range(130)),
]


@cache
def points(word, dim):
    digests = b"".join(sha256(f"{word}:{block}".encode()).digest() for block in range(dim // 16 + 1))
    return [cmath.rect(1, step * math.tau / 2**16) for step in struct.unpack_from(f"<{dim}H", digests)]


def by_the_formula(text, dim):
    content, entity = points("__hrr_role_content__", dim), points("__hrr_role_entity__", dim)
    words, names = ([points(each.lower(), dim) for each in found(text)] for found in (words_of, entities))
    for at in range(dim):
        total = sum(word[at] for word in words)
        yield cmath.phase(total / abs(total) * content[at] + sum(name[at] for name in names) * entity[at])


def assert_is_vector_of(text, dim, data):
    ours = struct.unpack(f"={dim}d", data)
    assert all(0 <= phase <= math.tau for phase in ours)
    assert (
        max(abs(math.remainder(a - b, math.tau)) for a, b in zip(ours, by_the_formula(text, dim), strict=True)) < 1e-9
    )


@pytest.mark.parametrize("text", [*ODD, *LONG])
def test_one_fact_alone_gets_its_vector(text):
    assert_is_vector_of(text, 700, vector(text, entities(text), 700))


@pytest.mark.parametrize("dim", [1, 100, 1024])
@pytest.mark.parametrize("with_numpy", [True, False])
def test_each_of_many_facts_gets_its_own_vector(tmp_path, monkeypatch, dim, with_numpy):
    if with_numpy:
        pytest.importorskip("numpy")
        monkeypatch.setattr(derived_facts, "bands", lambda *_: pytest.fail("numpy was not used"))
    else:
        monkeypatch.setitem(sys.modules, "numpy", None)
        monkeypatch.delitem(sys.modules, "replicator.live.many_vectors", raising=False)
    monkeypatch.setattr(fact_vectors, "_MOST_WORDS", 20)
    monkeypatch.setattr(derived_facts, "_MOST_IN_MEMORY", 100)
    db = tmp_path / "new" / "memory_store.db"
    assert import_facts(db, None, write_facts(map(Fact, TEXTS)), dim)

    assert list(db.parent.iterdir()) == [db]
    with closing(sqlite3.connect(db)) as connection:
        stored = dict(connection.execute("SELECT content, hrr_vector FROM facts"))
        links = connection.execute(
            "SELECT content, name FROM facts JOIN fact_entities USING (fact_id) JOIN entities USING (entity_id)"
        )
        assert sorted(links) == sorted((text, name) for text in TEXTS for name in entities(text))
    assert stored.keys() == set(TEXTS)
    for text, data in stored.items():
        assert_is_vector_of(text, dim, data)
