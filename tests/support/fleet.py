"""Homes on real folders around a real bare repo, driven through the command line."""

import json
import shutil
import subprocess

import yaml

from support.command import run

MEMORY = "memories/MEMORY.md"
JOBS = "cron/jobs.json"


def git(where, *words):
    return subprocess.run(["git", "-C", where, *map(str, words)], check=True, capture_output=True, text=True).stdout


def skill_text(name, body="Do the thing.\n"):
    return f"---\nname: {name}\ndescription: About {name}\n---\n\n{body}"


def job(id, **fields):
    schedule = {"kind": "interval", "minutes": 60, "display": "every 60m"}
    plain = {"id": id, "name": id, "prompt": f"Run {id}", "schedule": schedule, "enabled": True, "state": "scheduled"}
    return plain | {"repeat": {"times": None, "completed": 0}, "deliver": "local"} | fields


class Folder:
    def __init__(self, root):
        self.root = root

    def __truediv__(self, path):
        return self.root / path

    def write(self, path, content):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        (self / path).write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, path):
        return (self / path).read_bytes().decode()

    def has(self, path):
        return (self / path).exists()

    def remove(self, path):
        shutil.rmtree(self / path) if (self / path).is_dir() else (self / path).unlink()

    def edit(self, path, old, new):
        assert old in self.read(path)
        self.write(path, self.read(path).replace(old, new))

    def skill(self, folder, body="Do the thing.\n", files=()):
        self.write(f"skills/{folder}/SKILL.md", skill_text(folder.rpartition("/")[2], body))
        for name, content in dict(files).items():
            self.write(f"skills/{folder}/{name}", content)

    @property
    def memory(self):
        text = self.read(MEMORY).strip() if self.has(MEMORY) else ""
        return text.split("\n§\n") if text else []

    @memory.setter
    def memory(self, entries):
        self.write(MEMORY, "\n§\n".join(entries))

    @property
    def config(self):
        return yaml.safe_load(self.read("config.yaml"))

    @property
    def jobs(self):
        return {job["id"]: job for job in json.loads(self.read(JOBS))["jobs"]} if self.has(JOBS) else {}

    @jobs.setter
    def jobs(self, jobs):
        self.write(JOBS, json.dumps({"jobs": list(jobs), "updated_at": "2026-01-01T00:00:00+00:00"}, indent=2))

    def files(self):
        """Every file but ours and Hermes' locks, with its content."""
        paths = (path.relative_to(self.root) for path in sorted(self.root.rglob("*")) if path.is_file())
        wanted = (path for path in paths if path.parts[0] not in (".replicator", ".git") and path.suffix != ".lock")
        return {path.as_posix(): (self / path).read_bytes() for path in wanted}


class Machine(Folder):
    def __init__(self, root, name):
        super().__init__(root)
        self.name = name
        root.mkdir(parents=True, exist_ok=True)

    def run(self, *words, expect=0):
        return run(*words, "--home", self.root, expect=expect)

    def sync(self, *flags, expect=0):
        return self.run("sync", "--json", *flags, expect=expect).json

    def set(self, text):
        """Add lines to the settings file."""
        self.write(".replicator/settings.yaml", self.read(".replicator/settings.yaml") + text + "\n")


class Fleet:
    def __init__(self, folder, url=None, bare=None):
        self.folder = folder
        self.bare = bare or folder / "remote.git"
        self.url = url or str(self.bare)

    def home(self, name):
        """A home that has not joined."""
        return Machine(self.folder / name, name)

    def join(self, *names):
        machines = [self.home(name) for name in names]
        for machine in machines:
            machine.run("init", self.url, "--name", machine.name)
        return machines[0] if len(machines) == 1 else machines

    @staticmethod
    def settle(*machines, expect=0):
        """Sync each in turn, twice, so that all have everything."""
        for machine in (*machines, *machines):
            machine.sync(expect=expect)

    @property
    def plain(self):
        """The repo as git can read it."""
        return self.bare

    @property
    def tip(self):
        return git(self.plain, "rev-parse", "main").strip()

    def paths(self):
        return git(self.plain, "ls-tree", "-rz", "--name-only", "main").split("\0")[:-1]

    def show(self, path):
        return git(self.plain, "show", f"main:{path}")

    def everything(self):
        """The content of every object in the remote."""
        command = ["git", "-C", self.bare, "cat-file", "--batch-all-objects", "--batch"]
        return subprocess.run(command, check=True, capture_output=True).stdout

    def commit_by_hand(self, change):
        """Call `change` with a fresh clone, as a `Folder`, then commit and push all it did."""
        clone = self.folder / "clone"
        shutil.rmtree(clone, ignore_errors=True)
        git(self.folder, "clone", "-q", self.bare, clone)
        change(Folder(clone))
        git(clone, "add", "-Af")
        git(clone, "commit", "-qm", "Edit by hand")
        git(clone, "push", "-q", "origin", "HEAD:main")
