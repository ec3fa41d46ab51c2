"""The simulation of leases: a short seeded run, and proof that its oracle notices a lease that is wrong."""

import math
from collections import Counter

import pytest

from end_to_end.simulation.leases import LeaseWorld, TwiceEnabled, run_history
from end_to_end.simulation.stage import staged
from replicator.engine import apply
from replicator.engine.leases import Leases
from replicator.hooks import fence
from replicator.strategies.cron.standby import Standby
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


def standby_does_not_wait_for_the_first_claim(patch):
    watcher = Standby.watcher
    patch.setattr(Standby, "watcher", lambda standby, holder: watcher(standby._replace(term="any"), holder))
    return [LeaseWorld.partition, LeaseWorld.new_standby], [None]


def job_arrives_without_a_fence(patch):
    patch.setattr(apply, "leased_in", lambda *_: frozenset())
    return [LeaseWorld.move], [LeaseWorld.stall]


def plugin_does_nothing(patch):
    patch.setattr(fence, "_fence", lambda _: None)
    return [LeaseWorld.sleep], [None]


FAULTS = [
    no_fence_without_the_remote,
    standby_trusts_its_wall_clock,
    late_renewal_counts,
    standby_does_not_wait_for_the_first_claim,
    job_arrives_without_a_fence,
    plugin_does_nothing,
]


@pytest.mark.parametrize("plant", FAULTS)
def test_the_oracle_catches_a_planted_fault(stage, monkeypatch, plant):
    events, troubles = plant(monkeypatch)
    with pytest.raises(TwiceEnabled):
        for seed in range(1, 21):
            run_history(stage, seed, events, troubles, odds=0.7)
