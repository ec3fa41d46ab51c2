"""What each fast path gains over the plain way, on the tenfold home. The git layer is timed in this process."""

import os
import statistics
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path

from contenders import Bench, Replicator, shell
from homes import EDITED

Timer = Callable[[str, str], AbstractContextManager[None]]
ROUNDS = 3
WITH_ZLIB, ONE_AT_A_TIME = "ours, with zlib", "ours, one object at a time"


def fast_paths(bench: Bench) -> str:
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    @contextmanager
    def timed(work: str, way: str) -> Iterator[None]:
        os.sync()
        start = time.perf_counter()
        yield
        times[work][way].append(time.perf_counter() - start)

    home, folder = bench.seed(bench.large_home), bench.folder
    files = {str(path.relative_to(home)): path.read_bytes() for path in home.rglob("*") if path.is_file()}
    for round in range(min(bench.rounds, ROUNDS)):
        _with_dulwich(files, folder / f"dulwich-{round}", timed)
        for way in ("ours", WITH_ZLIB, ONE_AT_A_TIME):
            _with_the_store(files, folder / f"{way}-{round}", way, timed)
        _whole_runs(home, folder / f"runs-{round}", timed)
    lines = ["\n| Work | Way | Time over ours |", "|---|---|---|"]
    for work, ways in times.items():
        ours = statistics.median(ways.pop("ours"))
        lines += (
            f"| {work} ({ours * 1000:,.0f} ms) | {way} | {statistics.median(ways[way]) / ours:.1f} |" for way in ways
        )
    return "\n".join(lines)


def _with_dulwich(files: dict[str, bytes], folder: Path, timed: Timer) -> None:
    from support import plain_git

    remote = _new_remote(folder)
    with plain_git.new_repo(folder / "a") as a, plain_git.new_repo(folder / "b") as b:
        with timed("Commit and push every file", "dulwich"):
            plain_git.push(a, remote, tip := plain_git.commit(a, None, files))
        with timed("Commit and push one file", "dulwich"):
            plain_git.push(a, remote, tip := plain_git.commit(a, tip, {EDITED: b"edit"}))
        with timed("Fetch the tip", "dulwich"):
            plain_git.fetch(b, remote)
        with timed("Read every file", "dulwich"):
            plain_git.contents(b, tip)


def _with_the_store(files: dict[str, bytes], folder: Path, way: str, timed: Timer) -> None:
    from replicator.git.packs import objects, pack, writing
    from support.interrupting import replaced
    from support.stores import contents, open_store, save

    remote = _new_remote(folder)
    with ExitStack() as stack:
        a, b = (stack.enter_context(open_store(folder / name, remote)) for name in "ab")
        with_zlib, one_at_a_time = way == WITH_ZLIB, way == ONE_AT_A_TIME
        if with_zlib:
            for module in (objects, pack, writing):
                stack.enter_context(replaced(module, "zlib", zlib))
        # Each variant is timed only on the work that it changes.
        with timed("Commit and push every file", way) if not one_at_a_time else nullcontext():
            tip = save(a, None, files)
        with timed("Commit and push one file", way) if way == "ours" else nullcontext():
            tip = save(a, tip, {EDITED: b"edit"})
        if one_at_a_time:
            stack.enter_context(replaced(writing, "_WORTH_A_PASS", 10**9))
        with timed("Fetch the tip", way) if not with_zlib else nullcontext():
            b.fetch(None)
        with timed("Read every file", way) if not one_at_a_time else nullcontext():
            contents(b, tip)


def _whole_runs(home: Path, folder: Path, timed: Timer) -> None:
    tool = Replicator(folder, "")
    shell(f"mkdir -p {folder}; cp -r {home} {folder}/a; {tool.first_backup('a')}")
    shell(f"{tool.join('b')}; {tool.sync('b')}; {tool.sync('b')}; rm {folder}/b/.replicator/rest")
    for way in ("a full plan", "ours"):
        with timed("An idle run", way):
            shell(tool.sync("b"))


def _new_remote(folder: Path) -> Path:
    from support.servers import bare_repo

    folder.mkdir(parents=True)
    return bare_repo(folder)
