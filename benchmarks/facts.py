"""What it costs to receive a large fact store, beside the last release."""

import random
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from statistics import median

from contenders import Bench, Cost, Replicator, in_a_process, shell
from homes import vocabulary

from replicator.strategies.facts.text import Details, Fact, write_facts

RELEASE = Path(__file__).resolve().parents[1] / ".tools/release-6d848e4/bin/hermes-replicator"
_ROUNDS = 3
_WITHOUT_NUMPY = "import sys; sys.modules['numpy'] = None; from replicator.cli.main import program; program()"


def many_facts(bench: Bench) -> str:
    """The programs take turns, since the machine's speed varies. `./test` installs the release."""
    count = bench.part_of(15_000)
    programs = {
        "The last release": str(RELEASE),
        "With numpy": Replicator.program,
        "Without numpy": f'python -P -c "{_WITHOUT_NUMPY}"',
    }
    costs: dict[str, list[Cost]] = {title: [] for title in programs}
    for number, title in enumerate([*programs] * min(bench.rounds, _ROUNDS)):
        costs[title].append(_receive(bench.folder / str(number), programs[title], count))
    cpu = {title: median(cost.cpu for cost in each) for title, each in costs.items()}
    head = f"\n| Receiving {count:,} facts | CPU | Times as fast (target: 5) | Peak memory (target: 150 MB) |"
    lines = [head, "|---|---|---|---|"]
    for title, seconds in cpu.items():
        peak = max(cost.peak_mb for cost in costs[title])
        lines.append(f"| {title} | {seconds:.1f} s | {cpu['The last release'] / seconds:.1f} | {peak:.0f} MB |")
    return "\n".join(lines)


def _receive(folder: Path, program: str, count: int) -> Cost:
    """One sync of a home whose store is there, and empty."""
    tool = Replicator(folder, "")
    tool.program, clone, store = program, folder / "clone", folder / "a/memory_store.db"
    shell(f"{tool.create()}; {tool.join('a')}; git clone -q {tool.url} {clone}; touch {store}")
    in_a_process(generate, clone / "memory_store.jsonl", count)
    shell(f"cd {clone}; git add -A; git commit -qm facts; git push -q")
    cost = shell(tool.sync("a"))
    with closing(sqlite3.connect(store)) as connection:
        (arrived,) = connection.execute("SELECT count(*) FROM facts WHERE length(hrr_vector) = 8192").fetchone()
    if arrived != count:
        sys.exit(f"{program}: only {arrived} of {count} facts arrived")
    shutil.rmtree(folder)
    return cost


def generate(path: Path, count: int) -> None:
    """Sentences of 8 to 24 words, of which half name one of a thousand people."""
    rng = random.Random(count)
    words, weights = vocabulary(rng)
    people = [" ".join(rng.sample(words, 2)).title() for _ in range(1000)]
    facts = []
    for number in range(count):
        text = " ".join(rng.choices(words, weights, k=rng.randint(8, 24)))
        facts.append(Fact(f"{rng.choice(people)} {text}." if number % 2 else f"{text}.", Details()))
    path.write_bytes(write_facts(facts))
