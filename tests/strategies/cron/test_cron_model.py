"""Three homes and one job, through random moves, edits, one-way runs, crashes, choices and rebuilds."""

from typing import NamedTuple

from hypothesis import example, given, settings
from hypothesis import strategies as st

from replicator.strategies.cron.handover import moved, placement
from replicator.strategies.model import Choice, Mode
from support.job_fleet import Home, Repo, job

EVERYDAY = ["run"] * 8 + ["move", "move", "edit", "edit_by_hand"]
RARE = ["switch", "delete", "take", "rebuild"]


class Step(NamedTuple):
    action: str
    home: int
    mode: Mode
    crash: bool


def histories(actions):
    modes = [Mode.SYNC, Mode.SYNC, Mode.SYNC, Mode.PUSH, Mode.PULL, Mode.ADD]
    steps = [
        Step(action, home, mode, crash)
        for action in actions
        for home in range(3)
        for mode in modes
        for crash in (False, False, True)
    ]
    return st.lists(st.sampled_from(steps), min_size=20, max_size=40)


class Fleet:
    def __init__(self, adopted):
        self.repo = Repo(job()) if adopted else Repo()
        self.homes = [Home("a", self.repo, job()), Home("b", self.repo), Home("c", self.repo)]
        self.homes[0].sync()
        self.versions = []
        self.published = set()
        self.clock = 0

    def run(self, home, step):
        prompt = home.job and home.job["prompt"]
        owner = self.repo.job and placement(self.repo.units["j"]).owner
        owns = home.job and "replicator" not in home.job and owner == home.name
        unsent = owns and "j" in home.base and prompt not in home.base["j"]
        contested = unsent and self.repo.job["prompt"] not in home.base["j"]
        home.run(step.mode, crash=step.crash)
        if unsent and not contested and step.mode.sends:
            assert self.repo.job["prompt"] == prompt, "the owner's edit did not reach the repo"
        if prompt and prompt.startswith("copy") and prompt not in self.published:
            assert home.job["prompt"] == prompt, "an edit of a copy was lost"

    def edit(self, home, _):
        if home.job:
            home.edit(prompt=f"{'copy' if 'replicator' in home.job else 'own'} edit {self.clock}.")

    def switch(self, home, _):
        if home.job and "replicator" not in home.job:
            home.edit(enabled=not home.fires)

    def move(self, home, _):
        if self.repo.job:
            self.repo.change(moved, home.name)

    def edit_by_hand(self, *_):
        if self.repo.job:
            self.repo.edit(name=f"by hand {self.clock}")

    def delete(self, home, _):
        home.delete()

    def take(self, home, step):
        if self.versions and self.repo.job:
            home.take(Choice(self.versions[self.clock * 7 % len(self.versions)], share=step.mode.sends))

    def rebuild(self, home, step):
        self.homes[step.home] = home.rebuilt()

    @property
    def firing(self):
        return [home.name for home in self.homes if home.fires]

    def play(self, steps):
        for step in steps:
            self.clock += 1
            home = self.homes[step.home]
            getattr(self, step.action)(home, step)
            self.versions += [*self.repo.units.values(), *home.sides().local.values()]
            self.published.add(self.repo.job and self.repo.job["prompt"])
            assert len(self.firing) <= 1
        self.round()
        assert self.round() == self.round(), "the homes do not come to rest"

    def settle_conflict_that_stops_a_move(self):
        """An edited copy became the job, after its prompt had changed in the repo too. Only a person can choose."""
        owner, _, moving_to, _ = placement(self.repo.units["j"])
        home = next(home for home in self.homes if home.name == owner)
        if moving_to:
            assert home.job["prompt"].startswith("copy") and home.job["prompt"] != self.repo.job["prompt"]
            assert f"prompt; its move to {moving_to} waits" in home.sync().reason
            home.take(Choice(self.repo.units["j"], share=True))
            self.round()
            self.round()

    def round(self):
        for home in self.homes:
            home.sync()
            assert len(self.firing) <= 1
        return self.repo.file, [home.file for home in self.homes]


def everyday(*steps):
    return [Step(action, home, Mode.SYNC, crash=False) for action, home in steps]


EDITED_ON_BOTH = everyday(("run", 2), ("move", 2), ("edit", 0), ("edit", 2), ("run", 0), ("run", 0), ("run", 2))


@settings(max_examples=100)
@example(False, [*EDITED_ON_BOTH, *everyday(("move", 0))])
@given(st.booleans(), histories(EVERYDAY))
def test_moves_end_with_the_named_owner_firing_and_nobody_else(adopted, steps):
    fleet = Fleet(adopted)
    fleet.play(steps)
    fleet.settle_conflict_that_stops_a_move()
    owner, _, moving_to, _ = placement(fleet.repo.units["j"])
    assert (fleet.firing, moving_to) == ([owner], "")


@settings(max_examples=200)
@given(st.booleans(), histories(EVERYDAY + RARE))
def test_no_history_has_two_homes_fire_a_job_and_each_comes_to_rest(adopted, steps):
    Fleet(adopted).play(steps)
