"""Where the wall time of a join goes. As a script, it runs one command with a timer around each phase."""

import json
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from contenders import Bench

PHASES = {
    "git.graph:objects_of": "Walking the tip's trees",
    "git.cache:Cache.files": "Walking the tip's trees",
    "git.packs.writing:copy_objects": "Copying the tip into the cache, and flushing it",
    "plan.planner:plan_trees": "Inflating, checking and scanning the files, and planning",
    "engine.apply:Applier._stage_files": "Writing them aside",
    "system.disk:flush_all": "Flushing them",
    "engine.run:Run.carry_out": "Renaming them; journal, undo data, documents and the base",
}
REST = "Starting Python twice, imports, settings and the report"


def join_phases(bench: "Bench") -> str:
    from contenders import PlainGit, Replicator, shell

    folder = bench.folder
    ours, git, figures = Replicator(folder / "ours", ""), PlainGit(folder / "git", ""), []
    for tool in (ours, git):
        shell(f"mkdir -p {tool.folder}; cp -r {bench.seed(bench.large_home)} {tool.folder}/a")
        shell(f"{tool.create()}; {tool.first_backup('a')}")
    for name in (f"b{round}" for round in range(min(bench.rounds, 3))):
        log, spent = folder / f"{name}.jsonl", Counter[str]()
        shell("sync")
        total = shell(ours.join(name).replace("hermes-replicator ", f"python {__file__} {log} ")).seconds
        for line in log.read_text().splitlines():
            spent.update(json.loads(line))
        shell("sync")
        figures.append({**spent, REST: total - spent.total(), "All of git pull": shell(git.join(name)).seconds})
    medians = {phase: statistics.median(each[phase] for each in figures) for phase in figures[0]}
    lines = (f"| {phase} | {seconds / medians['All of git pull']:.2f} |" for phase, seconds in medians.items())
    return "\n".join(["\n| Phase of a join | Over git pull |", "|---|---|", *lines])


def main() -> None:
    spent, running = Counter[str](), [""]

    def timed(work: Callable, phase: str) -> Callable:
        def call(*arguments: object, **options: object) -> object:
            running.append(phase)
            start = time.perf_counter()
            try:
                return work(*arguments, **options)
            finally:
                seconds = time.perf_counter() - start
                spent[running.pop()] += seconds
                spent[running[-1]] -= seconds

        return call

    for place, phase in PHASES.items():
        module, _, name = place.partition(":")
        inner, _, name = name.rpartition(".")
        owner = resolve_name(f"replicator.{module}:{inner}")
        setattr(owner, name, timed(getattr(owner, name), phase))
    log = Path(sys.argv.pop(1))
    code = resolve_name("replicator.cli.main:main")()
    del spent[""]
    with log.open("a") as file:
        print(json.dumps(spent), file=file)
    sys.exit(code)


if __name__ == "__main__":
    main()
