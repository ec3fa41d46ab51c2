"""The Hypothesis state machine. Each step is a few edits and then one event, all thrown from that step's dice."""

import time
from collections import Counter
from contextlib import contextmanager
from functools import partial
from random import Random

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from end_to_end.simulation import edits
from end_to_end.simulation.stage import Stage
from end_to_end.simulation.world import World
from replicator.strategies.model import Mode
from support.interrupting import folder_in_memory, replaced

STEPS = 10
THROWS = st.integers(0, 2**64)
TROUBLES = [World.crash] * 5 + [World.edit_meanwhile] * 3
TROUBLES += [World.race, World.lost_answer, World.unreadable, World.remote_away] + [None] * 14


class FleetMachine(RuleBasedStateMachine):
    def __init__(self, stage, tally, salt):
        super().__init__()
        self.stage, self.tally, self.world, self.throws, self.failed = stage, tally, None, [salt], False

    @initialize(throw=THROWS)
    def start(self, throw):
        """A history keeps to one or two kinds of file, so that its edits collide."""
        dice = self._dice(throw)
        self.world = World(self.stage, dice.choice([3] * 8 + [4, 5]), dice.sample(edits.KINDS, dice.choice([1, 1, 2])))

    @precondition(lambda self: self.world)
    @rule(throw=THROWS)
    def step(self, throw):
        """One rule, since Hypothesis would give each of several the same weight, and most steps should be syncs."""
        dice, world = self._dice(throw), self.world
        name = dice.choice(world.names)
        with self._telling():
            for _ in range(dice.choice([0, 1, 1, 2, 3])):
                world.edit(dice.choice([name, dice.choice(world.names)]), dice)
            (event,) = dice.choices(list(EVENTS), EVENTS.values())
            event(world, name, dice)

    def teardown(self):
        if self.world is None:
            return
        try:
            if not self.failed and len(self.throws) > STEPS // 2:
                with self._telling():
                    self.world.come_to_rest()
                self.tally.update(histories=1, steps=len(self.throws) - 2)
                self.tally.update(crashes=self.world.story.count("(dead)"))
        finally:
            self.world.remote.close()

    def _dice(self, throw):
        self.throws.append(throw)
        return Random(repr(self.throws))

    @contextmanager
    def _telling(self):
        try:
            yield
        except Exception as error:
            self.failed = True
            error.add_note(
                "\n".join([*self.world.story, f"replay: python tests/end_to_end/simulation --replay '{self.throws}'"])
            )
            raise


def _sync(world, name, dice, modes=(Mode.SYNC,)):
    trouble = dice.choice(TROUBLES)
    world.sync(name, dice.choice(modes), trouble and partial(trouble, world, name, dice), dice.random() < 0.1)


def _perhaps_crash(world, name, dice):
    return partial(world.crash, name, dice) if dice.random() < 0.35 else None


def _rebuild(world, name, dice):
    world.wipe(name)
    world.restore(name, _perhaps_crash(world, name, dice))


EVENTS = {
    _sync: 50,
    partial(_sync, modes=(Mode.PUSH, Mode.PULL, Mode.PUSH, Mode.PULL, Mode.ADD)): 18,
    lambda world, name, dice: world.resolve(dice, _perhaps_crash(world, name, dice)): 8,
    lambda world, name, dice: world.undo(name, _perhaps_crash(world, name, dice)): 9,
    lambda world, name, dice: world.restore(name, _perhaps_crash(world, name, dice)): 3,
    _rebuild: 4,
    lambda world, name, dice: world.lose_folder(name, dice): 2,
    lambda world, name, dice: world.commit_by_hand(dice): 5,
    lambda world, name, dice: edits.cron in world.kinds and world.move_job(name, dice): 6,
}


@contextmanager
def staged():
    """Without the pause after a lost race."""
    with folder_in_memory() as folder, replaced(time, "sleep", lambda _: None):
        yield Stage(folder)


def simulate(stage, number, examples, tally=None):
    """Run the seeded batch `number`. Only histories that are long enough to be brought to rest are counted."""
    tally = Counter() if tally is None else tally
    options = settings(
        max_examples=examples,
        stateful_step_count=STEPS,
        phases=[Phase.generate],
        derandomize=False,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(number)(lambda: FleetMachine(stage, tally, number)), settings=options)
    return tally


def replay(stage, throws):
    salt, first, *rest = throws
    machine = FleetMachine(stage, Counter(), salt)
    machine.start(first)
    try:
        for throw in rest:
            machine.step(throw)
    finally:
        machine.teardown()
    return machine.world.story
