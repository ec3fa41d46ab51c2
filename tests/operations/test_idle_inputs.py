"""The idle path watches every file that a full run reads. One that it missed would mean "Up to date" for good."""

import json
import marshal
import os
import subprocess
import sys
import time

import pytest

from replicator.home import Home
from replicator.operations.idle import recall
from replicator.plan.request import Request
from replicator.system.columns import unpacked_names
from support.homes import bundle, furnish, make_facts
from support.notepads import set_note, sql

SPY = """
import json, os, sys
from replicator.cli.main import main
from replicator.live.scan import Scanner
from replicator.operations import idle_inputs

looked_at = set()

def note(path):
    if isinstance(path, (str, os.PathLike)):
        looked_at.add(os.fspath(path).removeprefix("file://").partition("?")[0])

def spying(call):
    return lambda path, *others, **options: (note(path), call(path, *others, **options))[1]

READS = ("open", "os.scandir", "os.listdir", "os.walk", "sqlite3.connect")
sys.addaudithook(lambda event, arguments: note(arguments[0]) if event in READS else None)
os.stat, os.lstat, os.access = map(spying, (os.stat, os.lstat, os.access))
exec(sys.argv[2])
record = idle_inputs.inputs_of

def ending_the_spying(*arguments):
    print(json.dumps(sorted(looked_at)))
    return record(*arguments)

idle_inputs.inputs_of = ending_the_spying
main(["sync", "--quiet", "--home", sys.argv[1]])
"""
NO_INPUT = {
    "cache",
    "cache.old",
    "hashes",
    "hashes-trees",
    "health.json",
    "leases.json",
    "lock",
    "rest",
    "sightings",
    "undo",
    "undone",
}
"""Our own files that change no plan: what only saves time, what is only written, and what the idle
path itself keeps up to date."""


@pytest.fixture
def home(fleet):
    """One of everything that makes a scan look somewhere."""
    home = fleet.join("a")
    furnish(home)
    make_facts(home, "Deploys go out on Tuesdays")
    bundle(home, "stock", files={"notes.md": "As shipped\n"})
    for path in ("AGENTS.md", "hooks/greet/run.py", "skills/.archive/old/SKILL.md", "notes/a.md", "memories/more.md"):
        home.write(path, "Text\n")
    home.write("skills/.hub/lock.json", '{"installed": {}}')
    home.write(".replicatorignore", "*.log\n")
    home.write("scripts/env/pyvenv.cfg", "")
    make_facts(home, "A script's own database", path="scripts/ledger")
    set_note(home, "digest", "cursor", "41")
    sql(home, "CREATE TABLE tasks (id)", path="kanban/boards/garden/kanban.db")
    home.write("kanban/boards/bare/board.json", "{}")
    home.write("scripts/my-journal", "Text\n")
    home.write("profiles/work/config.yaml", "plugins: {hermes-memory-store: {db_path: elsewhere.db}}\n")
    make_facts(home, "Works at home", path="profiles/work/elsewhere.db")
    home.write("profiles/work/skills/lint/SKILL.md", "Text\n")
    home.write("profiles/apart/.replicator/settings.yaml", "format: 1\n")
    (home / "scripts/alias.md").symlink_to(home / "notes/a.md")
    home.set("include: {notes: files}\nsummaries: {sync: true}")
    home.sync()
    fleet.commit_by_hand(lambda clone: clone.write("profiles/work/memories/USER.md", "Too long to enter. " * 99))
    home.sync()
    assert home.has("profiles/work/skills/fleet-memory/SKILL.md")
    return home


def unwatched(home, fault=""):
    """What a full run with no remembered hashes looks at in the home, and its idle record then lacks."""
    for name in ("rest", "hashes", "hashes-trees"):
        (home / f".replicator/{name}").unlink(missing_ok=True)
    time.sleep(0.05)
    said = subprocess.check_output([sys.executable, "-c", SPY, home.root, fault], text=True)
    present, _, absent, restless, _, listings, in_trees, _, _ = marshal.loads(recall(Home(home.root), Request()).inputs)
    present += [home / path for path in unpacked_names(in_trees[0])]
    watched = {os.path.relpath(path, home.root) for path in (*present, *absent, *restless, *listings)}
    looked_at = {os.path.relpath(path, home.root) for path in json.loads(said) if path.startswith(f"{home.root}/")}
    assert {"skills/stock/notes.md", "profiles/work/elsewhere.db", ".replicator/state.json"} < looked_at
    return sorted(path for path in looked_at - watched if not is_covered(path, watched))


def is_covered(path, watched):
    top, *inner = path.split("/")
    if top == ".REPLICATOR" or (top == ".replicator" and inner and inner[0] in NO_INPUT):
        return True
    if os.path.basename(path).startswith(".replicator-tmp-"):
        return True
    # A folder on the way is only asked whether it is a link, and the files in it show that.
    return any(other.startswith(f"{path}/") for other in watched)


def test_every_file_that_a_full_run_looks_at_is_watched(home):
    assert unwatched(home) == []


def test_a_file_that_the_scan_reads_without_saying_so_is_found_out(home):
    fault = "run = Scanner.run; Scanner.run = lambda s, w: (os.path.exists(s._at('.unknown-marker')), run(s, w))[1]"
    assert unwatched(home, fault) == [".unknown-marker"]
