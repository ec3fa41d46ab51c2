"""What `watch` costs, beside plain git's runs. It reads /proc, so it needs Linux."""

import gc
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from contenders import Bench, PlainGit, Replicator, in_a_process, shell
from homes import EDITED

_PATIENCE = 120
_RUNS_PER_EDIT = 100


def under_watch(bench: Bench) -> str:
    ours, git = Replicator(bench.folder / "ours", ""), PlainGit(bench.folder / "git", "")
    for tool in (ours, git):
        shell(f"mkdir -p {tool.folder}; cp -r {bench.seed(bench.large_home)} {tool.folder}/a; {tool.create()}")
        shell(f"({tool.first_backup('a')}); ({tool.join('b')}); sleep 1; ({tool.sync('a')}); ({tool.sync('b')})")

    git_edits, git_polls = [], []
    for _ in range(bench.rounds):
        _edit(git.folder / "a")
        git_edits.append(shell(git.sync("a")).cpu + shell(git.sync("b")).cpu)
        git_polls.append(shell(git.sync("b")).cpu)
    git_poll, git_edit = statistics.median(git_polls), statistics.median(git_edits)
    poll, edit, delays = _two_watchers(ours, bench.rounds)
    runs = max(bench.part_of(5000), 3 * _RUNS_PER_EDIT)
    sizes, peak = in_a_process(_sizes_over_runs, ours.folder / "a", runs)
    along_the_way = ", ".join(f"{size:.1f}" for size in sizes[:: max(len(sizes) // 5, 1)])
    return "\n".join(
        [
            f"\n| Under `watch`, {bench.large_home} home | Our CPU | Plain git's | Ours over git | Target |",
            "|---|---|---|---|---|",
            f"| One poll | {poll * 1000:.1f} ms | {git_poll * 1000:.0f} ms | {poll / git_poll:.2f} | 0.2 |",
            f"| One edit, sent and received, and the full plan with which each side comes to rest again "
            f"| {edit * 1000:,.0f} ms | {git_edit * 1000:,.0f} ms | {edit / git_edit:.2f} | 0.8 |",
            f"\nFrom a write to the repo (target: 3 s): {statistics.median(delays):.1f} s, at most {max(delays):.1f}.",
            f"Memory over {runs:,} runs, of which every {_RUNS_PER_EDIT}th sends an edit (target: flat, under 100 MB): "
            f"{along_the_way} and in the end {sizes[-1]:.1f} MB, with a peak of {peak:.1f} MB.",
        ]
    )


def _two_watchers(tool: Replicator, rounds: int) -> tuple[float, float, list[float]]:
    """The CPU of a poll and of an edit, and the delays. Both ask every second, and an edit is net of those polls."""
    a, b, branch = tool.folder / "a", tool.folder / "b", tool.folder / "remote/refs/heads/main"
    with _watching(a) as sender, _watching(b) as receiver:

        def spent() -> float:
            return _cpu_of(sender) + _cpu_of(receiver)

        def send_and_rest() -> float:
            tip, rests = branch.read_bytes(), {home: _rest_of(home) for home in (a, b)}
            _edit(a)
            delay = _wait_for(lambda: branch.read_bytes() != tip)
            _wait_for(lambda: all(_rest_of(home) != rest for home, rest in rests.items()))
            if (a / EDITED).read_bytes() != (b / EDITED).read_bytes():
                sys.exit("the edit did not arrive")
            time.sleep(0.3 + rng.random())  # The next write comes at any moment between two looks.
            return delay

        rng = random.Random(0)
        time.sleep(3)
        send_and_rest()  # It loads the engine.
        before = spent()
        time.sleep(seconds := rounds + 2)
        poll = (spent() - before) / (2 * seconds)
        edits, delays = [], []
        for _ in range(rounds):
            before, start = spent(), time.monotonic()
            delays.append(send_and_rest())
            polls = max(2 * (time.monotonic() - start) - 4, 0)  # Four of the ticks were the edit's.
            edits.append(spent() - before - polls * poll)
    return poll, statistics.median(edits), delays


def _sizes_over_runs(root: Path, runs: int) -> tuple[list[float], float]:
    """The loop of the command, without its pauses. The size is taken before each edit but the first."""
    from replicator.home import Home
    from replicator.unattended.watch import Pace, Watch

    gc.set_threshold(200_000)
    sizes = []
    for number, turn in enumerate(islice(Watch(Home(root), 0, pace=Pace(look=0, quiet=0.05)).turns(), runs + 1)):
        if isinstance(turn.outcome, Exception) or turn.outcome.failures or turn.outcome.skipped:
            sys.exit(f"run {number} failed")
        if number % _RUNS_PER_EDIT == 0:
            sizes.append(_our_megabytes("VmRSS"))
            _edit(root)
    return sizes[1:], _our_megabytes("VmHWM")


def _our_megabytes(field: str) -> float:
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) * 1024 / 10**6


@contextmanager
def _watching(home: Path) -> Iterator[int]:
    command = [Replicator.program, "watch", "--every", "1s", "--quiet", "--home", str(home)]
    with subprocess.Popen(command) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


def _edit(home: Path) -> None:
    with (home / EDITED).open("a") as file:
        file.write(f"edit at {time.time()}\n")


def _rest_of(home: Path) -> int:
    """When the home last recorded a run with nothing to do."""
    return (home / ".replicator/rest").stat().st_mtime_ns


def _cpu_of(process: int) -> float:
    threads = Path(f"/proc/{process}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 10**9


def _wait_for(has_happened: Callable[[], bool]) -> float:
    start = time.monotonic()
    while not has_happened():
        if time.monotonic() - start > _PATIENCE:
            sys.exit(f"a watcher did nothing for {_PATIENCE} s")
        time.sleep(0.02)
    return time.monotonic() - start
