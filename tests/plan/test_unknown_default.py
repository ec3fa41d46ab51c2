"""A factory default that is sent by a release which does not know it."""

import hashlib

from replicator.strategies.prose import strategy
from support.release import downgraded

SEEDED = "You are a newer default."


def test_it_takes_no_homes_soul_and_is_replaced(fleet, monkeypatch):
    monkeypatch.setattr(strategy, "_DEFAULT_SOULS", (hashlib.sha256(SEEDED.encode()).hexdigest(),))
    a, b = fleet.join("a", "b")
    b.write("SOUL.md", "Be brief.\n")
    fleet.settle(b, a)
    a = downgraded(a)
    a.write("SOUL.md", SEEDED)
    a.sync()
    assert fleet.show("SOUL.md") == SEEDED
    b.sync()
    a.sync()
    assert a.read("SOUL.md") == b.read("SOUL.md") == "Be brief.\n"
