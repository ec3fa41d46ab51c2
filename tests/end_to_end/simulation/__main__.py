"""Runs the fleet simulation for as many histories as asked: `python tests/end_to_end/simulation --histories 2000`."""

import argparse
import gc
import os
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[2])

from end_to_end.simulation.history import EVENTS, Failed, run_history  # noqa: E402
from end_to_end.simulation.stage import staged  # noqa: E402

_PROGRESS_EVERY = 25


def main():
    args = _parser().parse_args()
    events = [kind for kind in EVENTS if kind == "sync" or (kind in args.only and kind not in args.without)]
    if args.replay is not None:
        return _replay(args.replay, events)
    seeds, began = range(args.seed, args.seed + args.histories), time.monotonic()
    with ProcessPoolExecutor(args.jobs) as pool:
        shares = pool.map(partial(_run, events), (seeds[at :: args.jobs] for at in range(args.jobs)))
        tallies = {seed: tally for share in shares for seed, tally in share.items()}
    print(f"{len(seeds):,} histories took {time.monotonic() - began:,.0f} s.")
    return _tell(tallies)


def _tell(tallies):
    passed = [tally for tally in tallies.values() if tally]
    failed = sorted(seed for seed, tally in tallies.items() if not tally)
    for kind, count in sorted(sum(passed, Counter()).items()):
        print(f"{count:9,} {kind}")
    shortest = min((tally["steps"] for tally in passed), default=0)
    print(f"{len(passed):,} of {len(tallies):,} histories passed. The shortest had {shortest} steps.")
    if failed:
        print("Failed, each to be told with --replay SEED and the same kinds of event:", *failed)
    return int(bool(failed))


def _parser():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Kinds of event: {', '.join(EVENTS)}")
    kinds = {"nargs": "+", "choices": EVENTS, "metavar": "KIND"}
    parser.add_argument("--histories", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1, help="of the first history; each history takes the next")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many processes share the seeds")
    parser.add_argument("--only", default=EVENTS, help="throw no other events, besides sync", **kinds)
    parser.add_argument("--without", default=(), help="leave these events out", **kinds)
    parser.add_argument("--replay", type=int, metavar="SEED", help="tell the steps of one history")
    return parser


def _run(events, seeds):
    """The tally of each history, or `None` if it failed."""
    gc.freeze()
    gc.set_threshold(50_000)
    tallies = dict.fromkeys(seeds)
    with staged() as stage:
        for done, seed in enumerate(seeds, 1):
            try:
                tallies[seed], _ = run_history(stage, seed, events)
            except Failed as failure:
                print(*failure.__notes__, failure, sep="\n", file=sys.stderr, flush=True)
                print(failure, flush=True)
            if done % _PROGRESS_EVERY == 0:
                _tell_progress(seeds[:done], tallies)
    return tallies


def _tell_progress(seeds, tallies):
    """Each process counts its own share, so that a run which is stopped still has a count."""
    passed = sum(bool(tallies[seed]) for seed in seeds)
    spent = f"{time.process_time():,.0f} s of a core"
    print(f"Seeds {seeds[0]} to {seeds[-1]}: {passed:,} of {len(seeds):,} passed, in {spent}.", flush=True)


def _replay(seed, events):
    with staged() as stage:
        try:
            print(*run_history(stage, seed, events)[1], sep="\n")
        except Failed as failure:
            traceback.print_exception(failure, limit=-6, file=sys.stdout)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
