"""What it costs to receive a large fact store, beside the last release."""

import random
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from contenders import Bench, Replicator, in_a_process, shell
from homes import vocabulary

from replicator.strategies.facts.text import Details, Fact, write_facts

RELEASE = Path(__file__).resolve().parents[1] / ".tools/release-6d848e4/bin/hermes-replicator"
_WITHOUT_NUMPY = "import sys; sys.modules['numpy'] = None; from replicator.cli.main import program; program()"


def many_facts(bench: Bench) -> str:
    """One sync of a home whose store is there, and empty. `./test` installs the release."""
    count, lines, costs = bench.part_of(15_000), [], []
    programs = {
        "The last release": str(RELEASE),
        "With numpy": Replicator.program,
        "Without numpy": f'python -P -c "{_WITHOUT_NUMPY}"',
    }
    for number, (title, program) in enumerate(programs.items()):
        tool = Replicator(bench.folder / str(number), "")
        tool.program, clone, store = program, tool.folder / "clone", tool.folder / "a/memory_store.db"
        shell(f"{tool.create()}; {tool.join('a')}; git clone -q {tool.url} {clone}; touch {store}")
        in_a_process(generate, clone / "memory_store.jsonl", count)
        shell(f"cd {clone}; git add -A; git commit -qm facts; git push -q")
        costs.append(cost := shell(tool.sync("a")))
        with closing(sqlite3.connect(store)) as connection:
            (arrived,) = connection.execute("SELECT count(*) FROM facts WHERE length(hrr_vector) = 8192").fetchone()
        if arrived != count:
            sys.exit(f"{title}: only {arrived} of {count} facts arrived")
        lines.append(f"| {title} | {cost.cpu:.1f} s | {costs[0].cpu / cost.cpu:.1f} | {cost.peak_mb:.0f} MB |")
    head = f"\n| Receiving {count:,} facts | CPU | Times as fast (target: 5) | Peak memory (target: 150 MB) |"
    return "\n".join([head, "|---|---|---|---|", *lines])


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
