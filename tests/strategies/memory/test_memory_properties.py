import copy
import random

from hypothesis import given, settings
from hypothesis import strategies as st

from replicator.strategies.memory.entries import usage
from replicator.strategies.model import Context, Mode, Standing
from support.memories import MEMORY, fleet, units

files = st.lists(st.sampled_from(["a", "é", "§", "\n§\n", "\n", "\r\n", " ", "\u2028", "\ufeff", "\x1c"])).map("".join)
seeds = st.integers(0, 2**32)


@given(files)
def test_embed_after_project_keeps_every_value_and_trips_no_drift_guard(text):
    found = MEMORY.project(text.encode(), Context()).units
    written = MEMORY.embed(found, text.encode(), Context())
    assert list(MEMORY.project(written, Context()).units.items()) == list(found.items())
    assert [entry.strip() for entry in written.decode().split("\n§\n") if written] == list(found.values())
    assert all(letter in written.decode() for letter in "aé" if letter in text)


class History:
    """Three machines with small limits, and a record of what their agents wrote and removed."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.remote, *self.machines = fleet([], 60, 90, 150)
        self.written, self.removed = set(), set()

    def step(self):
        index = self.dice.randrange(3)
        machine = self.machines[index]
        action = self.dice.choice(["add", "add", "reword", "reword", "remove", "sync", "sync", "run", "run", "rebuild"])
        if action == "rebuild":
            self.run(machine)
            self.machines[index] = machine.rebuilt()
            assert {entry for entry in machine.entries if "[local]" in entry} <= set(self.machines[index].entries)
        elif action == "run":
            mode = self.dice.choice([Mode.SYNC, Mode.PUSH, Mode.PULL, Mode.ADD])
            self.run(machine, mode, crash=mode is Mode.SYNC)
        elif action == "sync":
            self.run(machine)
        else:
            self.edit(machine, action)

    def edit(self, machine, action):
        entries = list(machine.entries)
        at = self.dice.randrange(len(entries)) if entries and action != "add" else len(entries)
        old = entries[at : at + 1]
        words = self.dice.choices(["tea", "vim", "cat", "prefers", "uses"], k=self.dice.randrange(1, 6))
        new = [] if action == "remove" else [" ".join([*words, str(len(self.written))])]
        if new and self.dice.random() < 0.1:
            new = [f"[local] {new[0]}"]
        entries[at : at + 1] = new
        if not new or usage(units(*entries)) <= machine.limit:
            machine.entries = entries
            self.written.update(new)
            self.removed.update(old)

    def run(self, machine, mode=Mode.SYNC, crash=False):
        had, shared = set(machine.entries), set(self.remote.entries)
        machine.run(mode, crash=crash)
        assert usage(units(*machine.entries)) <= machine.limit
        assert (had - set(machine.entries)) | (shared - set(self.remote.entries)) <= self.removed


def history(seed):
    story = History(seed)
    for _ in range(60):
        story.step()
    return story


@settings(max_examples=150)
@given(seeds)
def test_nothing_is_lost_no_removal_returns_and_the_fleet_comes_to_rest(seed):
    story = history(seed)
    for machine in story.machines * 3:
        story.run(machine)
    rest = copy.deepcopy(story.machines)
    for machine in story.machines:
        story.run(machine)
    assert story.machines == rest
    alive = {entry for entry in story.written - story.removed if "[local]" not in entry}
    assert set(story.remote.entries) == alive
    for machine in story.machines:
        waiting, old_wordings = set(machine.having(Standing.WAITING)), set(machine.having(Standing.DRIFT))
        assert set(machine.entries) - set(machine.having(Standing.OWN)) - old_wordings == alive - waiting
        assert len(old_wordings) <= len(waiting)


@settings(max_examples=150)
@given(seeds)
def test_a_second_merge_changes_nothing(seed):
    for machine in history(seed).machines:
        machine.run()
        once = copy.deepcopy(machine)
        machine.run()
        assert machine == once
