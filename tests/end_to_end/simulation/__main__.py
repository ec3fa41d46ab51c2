"""Runs the fleet simulation for as many histories as asked: `python tests/end_to_end/simulation --histories 10000`."""

import argparse
import json
import sys
import traceback
from collections import Counter
from itertools import count
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[2])

from end_to_end.simulation.machine import replay, simulate, staged  # noqa: E402

BATCH = 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1, help="of the first batch; each batch takes the next")
    parser.add_argument("--replay", type=json.loads, metavar="THROWS", help="tell one history, as a failure names it")
    args, tally = parser.parse_args(), Counter()
    with staged() as stage:
        if args.replay:
            print(*replay(stage, args.replay), sep="\n")
            return 0
        for number in count(args.seed):
            try:
                simulate(stage, number, BATCH, tally)
            except Exception:
                tally.update(failed=1)
                traceback.print_exc(limit=-3)
            counts = ", ".join(f"{tally[name]:,} {name}" for name in ("histories", "steps", "crashes", "failed"))
            print(f"seed {number}: {counts}", flush=True)
            if tally["histories"] + tally["failed"] >= args.histories:
                break
    return int(tally["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
