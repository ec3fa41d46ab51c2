"""Sends real SIGKILLs to a sync, a restore, an undo and a join at random moments, and checks the home after each.

Each command runs in a fork of this process, so that no kill is wasted on Python's start-up.
Real Hermes (see tests/tools/hermes.sh) loads every different home that a kill left.
"""

import argparse
import os
import random
import sys
import tempfile
from pathlib import Path

sys.path[0] = str(Path(__file__).resolve().parents[1] / "tests")

from support.crashing import COMMANDS, Trial, killed_at_random  # noqa: E402
from support.encrypted import IS_ON, encrypting  # noqa: E402
from support.hermes import VERSIONS, Hermes  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    dice = random.Random(args.seed)
    with tempfile.TemporaryDirectory() as scratch, encrypting(IS_ON):
        os.environ["HOME"] = scratch
        for turn, command in enumerate(COMMANDS):
            trial, kills = Trial(Path(scratch, command).resolve(), command), len(range(turn, args.kills, len(COMMANDS)))
            for _ in killed_at_random(trial, kills, dice):
                trial.check_recovery()
            homes = trial.check_hermes_loads(Hermes(VERSIONS[0]))
            print(f"{command}: {kills} kills survived; Hermes loaded all {homes} different homes", flush=True)


if __name__ == "__main__":
    main()
