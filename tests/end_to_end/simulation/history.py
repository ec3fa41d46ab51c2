"""One history from its seed. Each step is a few edits and then one event, all thrown from that step's dice."""

from collections import Counter
from functools import partial
from random import Random

from end_to_end.simulation import accidents, edits, skill_lives
from end_to_end.simulation.world import World
from replicator.strategies.model import Mode

STEPS = 40
TROUBLES = [World.crash] * 5 + [World.edit_meanwhile] * 3
TROUBLES += [World.race, World.lost_answer, World.unreadable, World.remote_away] + [None] * 14


def _sync(world, name, dice, modes=(Mode.SYNC,)):
    trouble = dice.choice(TROUBLES)
    allow_deletes = dice.random() < 0.1 and accidents.may_allow_deletes(world, name)
    world.sync(name, dice.choice(modes), trouble and partial(trouble, world, name, dice), allow_deletes)
    return True


def _perhaps_crash(world, name, dice):
    return partial(world.crash, name, dice) if dice.random() < 0.35 else None


def _resolve(world, name, dice):
    return world.resolve(name, dice, _perhaps_crash(world, name, dice))


def _undo(world, name, dice):
    return world.undo(name, _perhaps_crash(world, name, dice))


def _restore(world, name, dice):
    world.restore(name, _perhaps_crash(world, name, dice))
    return True


def _rebuild(world, name, dice):
    world.wipe(name)
    return _restore(world, name, dice)


def _restore_after_undo(world, name, dice):
    return world.undo(name, None) and _restore(world, name, dice)


def _edit(world, name, dice):
    world.edit(name, dice)
    return True


EVENTS = {
    "edit": (_edit, 25),
    "sync": (_sync, 46),
    "one-way": (partial(_sync, modes=(Mode.PUSH, Mode.PULL, Mode.PUSH, Mode.PULL, Mode.ADD)), 14),
    "resolve": (_resolve, 10),
    "undo": (_undo, 5),
    "restore": (_restore, 2),
    "rebuild": (_rebuild, 2),
    "lost-folder": (World.lose_folder, 2),
    "by-hand": (World.commit_by_hand, 4),
    "job-move": (World.move_job, 4),
    "exclude": (accidents.change_exclusions, 3),
    "link": (accidents.link_a_skill, 2),
    "stock": (skill_lives.seed_or_reset, 12),
    "alias": (accidents.alias, 2),
    "old-files": (accidents.old_files, 5),
    "stale-copy": (accidents.stale_copy, 1),
    "vm-snapshot": (accidents.vm_snapshot, 2),
    "cloned-home": (accidents.cloned_home, 0.5),
    "lost-state": (accidents.lost_state, 1),
    "cloned-profile": (accidents.cloned_profile, 0.5),
    "large-loss": (accidents.large_loss, 2),
    "nul-bytes": (accidents.nul_bytes, 1),
    "zero-bytes": (accidents.zero_bytes, 2),
    "config-reset": (accidents.config_reset, 3),
    "open-writer": (accidents.open_writer, 10),
    "restore-after-undo": (_restore_after_undo, 1),
}
"""By name, each with its weight. An event returns whether it could happen; if not, another is thrown in its place."""

_BEFORE_MENDING = ("sync", "one-way")
"""All that happens to a home, besides edits, between an accident and its mending."""


class Failed(AssertionError):
    """Its text is the fault, and its note the history's steps."""


def run_history(stage, seed, events=tuple(EVENTS)):
    """Returns the count of its steps and of each kind of event, edit and trouble."""
    dice = Random(seed)
    world = World(stage, dice.choice([2, 3, 3, 3, 3, 4]), dice.choice(edits.MIXES))
    try:
        for number in range(1, STEPS + 1):
            world.story.append(f"-- step {number}")
            _step(world, Random(f"{seed}/{number}"), events)
        world.story.append("-- coming to rest")
        accidents.end_all(world)
        world.come_to_rest()
    except Exception as error:
        failure = Failed(f"seed {seed}: {type(error).__name__}: {error}")
        failure.add_note("\n".join(world.story))
        raise failure from error
    finally:
        world.close()
    return Counter(world.tally), world.story


def _step(world, dice, events):
    name = dice.choice(world.names)
    for _ in range(dice.choice([0, 1, 1, 2, 3])):
        world.edit(dice.choice([name, dice.choice(world.names)]), dice)
    world.tally["steps"] += 1
    if name in world.struck and dice.random() < 0.4:
        accidents.mend(world, name)
        return
    possible = {kind: EVENTS[kind][1] for kind in events if name not in world.struck or kind in _BEFORE_MENDING}
    while True:
        (kind,) = dice.choices(list(possible), possible.values())
        if EVENTS[kind][0](world, name, dice):
            world.tally[kind] += 1
            return
        del possible[kind]
