"""A sync, a restore, an undo and a join that change something of every kind, and what must hold after a kill."""

import json
import os
import re
import shutil
import signal
import time
import traceback
from functools import partial
from pathlib import Path

from deepdiff import DeepDiff
from dulwich.object_store import iter_tree_contents
from dulwich.repo import Repo

from replicator import catalog
from replicator.engine.session import Session
from replicator.home import Home
from replicator.live.facts import export_facts, import_facts
from replicator.live.tables import export_tables
from replicator.operations.join import Joining
from replicator.operations.restore import restore
from replicator.operations.sync import sync
from replicator.operations.undo import undo
from replicator.plan.request import Request
from replicator.strategies.facts.text import Details, Fact, FactStore, write_facts
from replicator.system import disk
from support.encrypted import VARIABLE, Decrypted
from support.fleet import JOBS, MEMORY, Fleet, Folder, job
from support.interrupting import watching
from support.notepads import NOTEPAD, set_note

COMMANDS = ("sync", "restore", "undo", "join")
FACTS = "memory_store.db"
LONG = "".join(f"Step {number}.\n" for number in range(8))

# Hermes fixes its paths on import, so each home is shown at the same link, to a process of its own.
LOAD = """
import json, os, sqlite3, yaml
from cron import jobs
from hermes_cli.config import load_config
from tools.memory_tool import MemoryStore
from tools.skills_tool import skills_list

def loaded():
    store = MemoryStore()
    store.load_from_disk()
    return {
        "memory": store.memory_entries,
        "turns": load_config()["agent"]["max_turns"],
        "jobs": sorted(job["id"] for job in jobs.list_jobs(include_disabled=True)),
        "skills": sorted(skill["name"] for skill in json.loads(skills_list())["skills"]),
    }

link, result = os.environ["HERMES_HOME"], []
for home in json.loads(os.environ["HOMES"]):
    os.unlink(link)
    os.symlink(home, link)
    reading, writing = os.pipe()
    if os.fork() == 0:
        try:
            os.write(writing, json.dumps(loaded()).encode())
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as answer:
        result.append(json.load(answer))
    os.wait()
"""


class Trial:
    """One command in home b, which can be run again and again from the same start."""

    def __init__(self, folder, command):
        self.folder, self.fleet = folder, Fleet(folder / "fleet")
        self.home, self.pushes = _diverged(self.fleet), command != "undo"
        home = Home(self.home.root)
        self.command = partial(sync, home, Request())
        if command != "sync":
            self.command()
        if command == "restore":
            self.home.remove(".")
            self.home.write("config.yaml", "agent:\n  max_turns: 5\n")
            self.command = partial(restore, home, Joining(self.fleet.url, "b"))
        elif command == "undo":
            self.command = partial(_undo, home)
        elif command == "join":
            self.home.remove(".")
            self.home.skill("filed/mine")
            self.home.write("config.yaml", "agent:\n  max_turns: 20\n")
            self.home.run("init", self.fleet.url, "--name", "c")
            self.command = partial(_join, home)
        self._start, self._left = _read(self.fleet.folder), {}
        self.old = contents(self.home)
        self.command()
        self.final = contents(self.home)
        self._outcomes = [self._next_run()]
        if command == "undo":  # One that is killed before its first change has not happened.
            self.reset()
            self._outcomes.append(self._next_run())

    def reset(self):
        for name in ("b", "remote.git"):
            shutil.rmtree(self.fleet.folder / name)
        for path, data in self._start.items():
            path.mkdir() if data is None else path.write_bytes(data)

    def start(self, before_write=None):
        """Run the command in a process of its own, and give its id."""
        self.reset()
        if pid := os.fork():
            return pid
        try:
            with watching(before_write or (lambda *_: None)):
                self.command()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    def check_recovery(self):
        """Each path is old or final, each skill whole, and the next run ends where an unbroken one does."""
        left = contents(self.home)
        for path in {*left, *self.old, *self.final}:
            assert left.get(path) in (self.old.get(path), self.final.get(path)), f"{path} is neither old nor final"
        for folder in (path.removesuffix("SKILL.md") for path in left if path.endswith("/SKILL.md")):
            versions = ({path for path in files if path.startswith(folder)} for files in (self.old, self.final))
            assert any(version and version <= left.keys() for version in versions), f"{folder} is half a skill"
        if (
            key := json.dumps([left, disk.TEMP_PREFIX in str(_paths(self.home.root))], sort_keys=True)
        ) not in self._left:
            self._left[key] = Folder(self.folder / f"left-{len(self._left)}")
            shutil.copytree(self.home.root, self._left[key].root, ignore=shutil.ignore_patterns(".replicator"))
        outcome = self._next_run()
        assert outcome in self._outcomes, DeepDiff(self._outcomes[0], outcome)

    def check_hermes_loads(self, hermes):
        """Every different home that a kill left."""
        homes, link = list(self._left.values()), self.folder / "link"
        (self.folder / "empty").mkdir()
        link.symlink_to(self.folder / "empty")
        loaded = hermes.python(link, LOAD, HOMES=json.dumps([str(home.root) for home in homes]))
        for home, found in zip(homes, loaded, strict=True):
            assert found == {
                "memory": home.memory,
                "turns": home.config["agent"]["max_turns"],
                "jobs": sorted(home.jobs),
                "skills": sorted({path.parent.name for path in home.root.glob("skills/**/SKILL.md")}),
            }
        return len(homes)

    def _next_run(self):
        """A restore that was killed before the home had joined is simply given again."""
        if not self.home.has(".replicator/settings.yaml"):
            self.command()
        notes = sync(Home(self.home.root), Request()).notes
        debris = [path for path in _paths(self.home.root) if disk.TEMP_PREFIX in path]
        debris += self.home.root.glob(f".replicator/{disk.TEMP_PREFIX}*/")
        debris += self.fleet.bare.glob("refs/heads/*.lock")
        assert not debris, debris
        with self._plain_repo() as repo:
            tree = iter_tree_contents(repo.object_store, repo[b"refs/heads/main"].tree)
            listed = {path.decode(): id for path, _, id in tree if not path.endswith(b"/instance.json")}
        standings = {(note.address, note.standing) for note in notes if note.standing != "agreed"}
        return contents(self.home), standings, listed

    def _plain_repo(self):
        if VARIABLE not in os.environ:
            return Repo(str(self.fleet.bare))
        shutil.rmtree(self.folder / "decrypted.git", ignore_errors=True)
        decrypted = Decrypted(self.fleet.bare, self.folder / "decrypted.git")
        decrypted.update()
        return decrypted.repo


def killed_at_random(trial, kills, dice):
    """Yields after each SIGKILL that met a running command."""
    pid, started = trial.start(), time.monotonic()
    os.waitpid(pid, 0)
    duration = time.monotonic() - started
    while kills:
        pid = trial.start()
        time.sleep(dice.uniform(0, duration))
        os.kill(pid, signal.SIGKILL)
        _, status = os.waitpid(pid, 0)
        assert status == 0 or os.WIFSIGNALED(status)
        if status:
            kills -= 1
            yield


def contents(home):
    """What Hermes has, without the times at which it was written or the order of its memories."""
    apart = (disk.TEMP_PREFIX, FACTS, NOTEPAD, ".lock")
    paths = (path for path in _paths(home.root) if not any(part in path for part in apart))
    files = {path: (home / path).read_bytes() for path in paths}
    files |= {FACTS: export_facts(home / FACTS)} if home.has(FACTS) else {}
    if home.has(NOTEPAD):
        files[NOTEPAD] = export_tables(str(home / NOTEPAD), catalog.NOTEPAD.document, 10**6)
    texts = {path: data.decode() for path, data in files.items()}
    texts |= {MEMORY: str(sorted(home.memory))} if MEMORY in texts else {}
    return texts | ({JOBS: re.sub(r"\d{4}-\d\d-\d\dT[^\"]*", "", texts[JOBS])} if JOBS in texts else {})


def _paths(root):
    found = []
    for folder, folders, names in os.walk(root):
        folders[:] = set(folders) - {".replicator"}
        found += (f"{folder}/{name}".removeprefix(f"{root}/") for name in names)
    return found


def _diverged(fleet):
    a, b = fleet.join("a", "b")
    a.skill("edited", LONG)
    a.skill("deleted", files={"notes.md": "Old notes\n"})
    a.skill("moved", files={"tool.py": "print(1)\n"})
    a.write("SOUL.md", "Be brief.\n")
    a.write("scripts/clash.sh", "echo old\n")
    a.write("config.yaml", "agent:\n  max_turns: 10\n")
    a.memory, a.jobs = ["Prefers tea", "Lives in Lyon"], [job("first")]
    _learn(a, "Ada likes tea")
    fleet.settle(a, b)

    a.edit("skills/edited/SKILL.md", "Step 0.", "First step.")
    a.remove("skills/deleted")
    (a / "skills/filed").mkdir()
    (a / "skills/moved").rename(a / "skills/filed/moved")
    a.skill("new", files={"refs/table.json": "{}\n"})
    a.write("SOUL.md", "Be very brief.\n")
    a.write("scripts/clash.sh", "echo a\n")
    a.write("config.yaml", "agent:\n  max_turns: 20\n")
    a.memory, a.jobs = ["Prefers tea", "Has a cat"], [*a.jobs.values(), job("second")]
    _learn(a, "Ada likes tea", "Bo likes rain")
    a.sync()
    b.edit("skills/edited/SKILL.md", "Step 7.", "Last step.")
    b.write("scripts/clash.sh", "echo b\n")
    b.write("hooks/greet/handler.py", "print(2)\n")
    b.memory, b.jobs = [*b.memory, "[local] Has a small disk", "Plays chess"], [*b.jobs.values(), job("third")]
    set_note(b, "third", "cursor", "41")
    shutil.rmtree(a.root)
    return b


def _learn(home, *facts):
    wanted = write_facts([Fact(text, Details.of("general", "", 0.5)) for text in facts], FactStore.HERMES)
    assert import_facts(home / FACTS, export_facts(home / FACTS), wanted)


def _join(home):
    sync(home, Request())


def _undo(home):
    with Session(home) as session:
        undo(session)


def _read(folder: Path):
    return {path: path.read_bytes() if path.is_file() else None for path in sorted(folder.rglob("*"))}
