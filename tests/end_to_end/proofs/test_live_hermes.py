"""Real Hermes adds and removes memories, facts and jobs in a loop, while syncs write into the same files."""

import itertools
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

from support.faults import plant
from support.fleet import job

SYNCS = int(os.environ.get("RACE_ROUNDS", 1)) * 12
BURSTS = (12, 4, 8, 0)
"""How many turns Hermes takes beside each sync. Only a gap is sure to let a sync write."""

WRITER = """
import os, time
from pathlib import Path
from cron import jobs
from plugins.memory.holographic.store import MemoryStore as Facts
from tools.memory_tool import MemoryStore

home = Path(os.environ["HERMES_HOME"])
memory, facts = MemoryStore(memory_char_limit=10**6), Facts()
memory.load_from_disk()
result, turn = [], 0
while not (home / "stop").exists():
    if turn >= (home / "allowed").stat().st_size:
        (home / f"done-{turn}").touch()
        time.sleep(0.005)
        continue
    text = f"hermes {turn}."
    assert memory.add("memory", text)["success"]
    fact = facts.add_fact(text)
    made = jobs.create_job(text, "every 1h", name=text) if os.environ["JOBS"] else None
    result.append((text, fact, made))
    if turn % 3 == 2:
        text, fact, made = result.pop(-3 if turn > 2 else 0)
        assert memory.remove("memory", text)["success"] and facts.remove_fact(fact)
        assert not made or jobs.remove_job(made["id"])
    turn += 1
    time.sleep(turn % 5 / 200)
result = [text for text, _, _ in result]
"""


def facts_of(machine):
    with closing(sqlite3.connect(machine / "memory_store.db")) as database:
        return [content for (content,) in database.execute("SELECT content FROM facts")]


def learn(machine, text):
    machine.memory = [*machine.memory, text]
    machine.jobs = [*machine.jobs.values(), job(text.replace(" ", "-"), name=text)]
    with closing(sqlite3.connect(machine / "memory_store.db")) as database, database:
        database.execute("INSERT OR IGNORE INTO facts (content) VALUES (?)", [text])
    machine.sync()


def test_hermes_loses_no_write_to_a_sync(fleet, any_hermes):
    # Before 0.17, Hermes takes no lock on jobs.json.
    with_jobs = any_hermes.version != "0.13.0"
    a, b = fleet.join("a", "b")
    a.write("config.yaml", "memory:\n  memory_char_limit: 1000000\n")
    a.sync()
    plant(fleet.bare, {"memory_store.jsonl": b'{"format": 1}\n{"content": "other 0."}\n'})
    b.sync()
    other, arrivals, turns = [f"other {number}." for number in range(SYNCS)], set(), 0
    a.write("allowed", "")
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(any_hermes.python, a.root, WRITER, JOBS="yes" * with_jobs)
        try:
            for text, burst in zip(other, itertools.cycle(BURSTS)):
                learn(b, text)
                while not (a.has(f"done-{turns}") or writer.done()):
                    wait([writer], 0.01)
                turns += burst
                os.truncate(a / "allowed", turns)
                report = a.run("sync", "--json", expect=None).json
                assert report["conflicts"] == []
                assert [note for note in report["held"] if "during the run" not in note["reason"]] == []
                arrivals |= {change["path"] for change in report["in"]}
        finally:
            a.write("stop", "")
    expected = sorted([*writer.result(), *other])
    assert len(arrivals) == 3 and len(expected) > len(other)
    fleet.settle(a, b)
    for machine in (a, b):
        assert sorted(machine.memory) == sorted(facts_of(machine)) == expected
        assert sorted(job["name"] for job in machine.jobs.values()) == (expected if with_jobs else sorted(other))
    assert all(job["enabled"] != b.jobs[id]["enabled"] for id, job in a.jobs.items())
    print(f"Hermes {any_hermes.version}: {turns} turns beside {SYNCS} syncs")
