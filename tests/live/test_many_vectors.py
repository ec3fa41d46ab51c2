"""Many facts get their vectors from numpy and wait in a file. They must come out as a few would."""

import math
import sqlite3
import struct
import sys
from contextlib import closing

import pytest

from replicator.live import derived_facts
from replicator.live.fact_vectors import entities, vector
from replicator.live.facts import import_facts
from replicator.strategies.facts.text import Fact, write_facts

ODD = ["...", "笔记 on\ntwo lines", "Bob aka the builder met Grace Hopper in 'the harbour'", "tea tea tea"]
TEXTS = [*ODD, *(f"Ada Byron counted to {number}" for number in range(60))]


@pytest.mark.parametrize("dim", [1, 100, 1024])
@pytest.mark.parametrize("with_numpy", [True, False])
def test_each_of_many_facts_gets_its_own_vector(tmp_path, monkeypatch, dim, with_numpy):
    if with_numpy:
        pytest.importorskip("numpy")
        monkeypatch.setattr(derived_facts, "vector", lambda *_, dim: pytest.fail("numpy was not used"))
    else:
        monkeypatch.setitem(sys.modules, "numpy", None)
        monkeypatch.delitem(sys.modules, "replicator.live.many_vectors", raising=False)
    monkeypatch.setattr(derived_facts, "_MOST_IN_MEMORY", 100)
    db = tmp_path / "new" / "memory_store.db"
    assert import_facts(db, None, write_facts(map(Fact, TEXTS)), dim)

    assert list(db.parent.iterdir()) == [db]
    with closing(sqlite3.connect(db)) as connection:
        stored = dict(connection.execute("SELECT content, hrr_vector FROM facts"))
    assert stored.keys() == set(TEXTS)
    for text, data in stored.items():
        ours, plain = (struct.unpack(f"={dim}d", each) for each in (data, vector(text, entities(text), dim)))
        assert all(0 <= phase <= math.tau for phase in ours)
        assert max(abs(math.remainder(a - b, math.tau)) for a, b in zip(ours, plain, strict=True)) < 1e-9
