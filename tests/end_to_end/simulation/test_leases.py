"""The simulation of leases: a short seeded run, and proof that its oracle notices a lease that is wrong."""

import math
from collections import Counter

import pytest

from end_to_end.simulation.leases import LeaseWorld, TwiceEnabled, run_history
from end_to_end.simulation.stage import staged
from replicator.engine import apply
from replicator.engine.leases import Leases
from replicator.hooks import fence
from replicator.system.clock import Moment


@pytest.fixture
def stage():
    with staged() as stage:
        yield stage


def test_no_job_is_enabled_twice_outside_the_window(stage):
    tally = sum((run_history(stage, seed) for seed in range(1, 5)), Counter())
    assert all(tally[kind] for kind in ("take-overs", "partitions", "clock jumps", "ticks behind a fence"))


# Each fault returns the events and troubles that show it soonest.


def no_fence_without_the_remote(patch):
    patch.setattr(Leases, "fence", lambda *_: None)
    return [LeaseWorld.partition], [None]


def standby_trusts_its_wall_clock(patch):
    patch.setattr(Moment, "at_least_until", lambda moment, later: later.wall - moment.wall)
    return [LeaseWorld.clock_jump], [LeaseWorld.race]


def late_renewal_counts(patch):
    patch.setattr("replicator.engine.leases.END", math.inf)
    return [LeaseWorld.sleep], [LeaseWorld.race, LeaseWorld.stall]


def job_arrives_without_a_fence(patch):
    patch.setattr(apply, "leased_in", lambda *_: frozenset())
    return [LeaseWorld.move], [LeaseWorld.stall]


def plugin_does_nothing(patch):
    patch.setattr(fence, "_fence", lambda _: None)
    return [LeaseWorld.sleep], [None]


FAULTS = {
    no_fence_without_the_remote: 1,
    standby_trusts_its_wall_clock: 1,
    late_renewal_counts: 5,
    job_arrives_without_a_fence: 3,
    plugin_does_nothing: 1,
}
"""Each with a seed at which to start, which only saves time."""


@pytest.mark.parametrize("plant", FAULTS)
def test_the_oracle_catches_a_planted_fault(stage, monkeypatch, plant):
    events, troubles = plant(monkeypatch)
    with pytest.raises(TwiceEnabled):
        for seed in range(FAULTS[plant], 40):
            run_history(stage, seed, events, troubles, odds=0.7)
