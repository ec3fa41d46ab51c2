"""Homes that share a real git repo, each with a Hindsight server."""

import itertools
import json
import shutil
import subprocess

import yaml

from support.command import run
from support.tools import program


class Machine:
    def __init__(self, home):
        self.home = home

    def use(self, server, key=""):
        (self.home / ".env").write_text(f"HINDSIGHT_API_URL={server.url}\nHINDSIGHT_API_KEY={key}\n")
        return self

    def set(self, **banks):
        path = self.home / ".replicator/settings.yaml"
        path.write_text(yaml.safe_dump({**yaml.safe_load(path.read_text()), "banks": banks}))

    def banks(self, *words, expect=0):
        return run("banks", *words, "--home", self.home, expect=expect)

    def results(self, *words, expect=0):
        return {bank["bank"]: bank["result"] for bank in self.banks(*words, "--json", expect=expect).json["banks"]}


class BankFleet:
    def __init__(self, folder):
        self.folder, self.remote = folder, folder / "remote.git"
        self._clones = itertools.count()
        subprocess.run([program("git"), "init", "-q", "--bare", "-b", "main", self.remote], check=True)

    def empty_home(self, name):
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir()
        return Machine(self.folder / name)

    def join(self, name, server, key=""):
        machine = self.empty_home(name).use(server, key)
        run("init", self.remote, "--name", name, "--home", machine.home)
        return machine

    def git(self, *words, cwd=None):
        command = [program("git"), *map(str, words)]
        return subprocess.run(command, cwd=cwd or self.remote, check=True, capture_output=True, text=True).stdout

    def tip(self):
        return self.git("rev-parse", "main").strip()

    def paths(self):
        return self.git("ls-tree", "-r", "--name-only", "main", "banks/").splitlines()

    def folders(self):
        return sorted({path.split("/")[1] for path in self.paths()})

    def read(self, path):
        return json.loads(self.git("show", f"main:{path}"))

    def texts(self, folder):
        documents = [self.read(path) for path in self.paths() if path.startswith(f"banks/{folder}/documents/")]
        return {document["id"]: document["original_text"] for document in documents}

    def history(self):
        return self.git("log", "-p", "main")

    def commit_by_hand(self, files):
        clone = self.folder / f"clone{next(self._clones)}"
        self.git("clone", "-q", self.remote, clone)
        for path, value in files.items():
            (clone / path).parent.mkdir(parents=True, exist_ok=True)
            (clone / path).write_bytes(value if isinstance(value, bytes) else json.dumps(value).encode())
        for words in (["add", "-A"], ["commit", "-qm", "By hand"], ["push", "-q"]):
            self.git(*words, cwd=clone)
