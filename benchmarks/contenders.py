"""The tools that are compared, each as the shell commands that a person would run."""

import os
import shlex
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def shell(script: str) -> Cost:
    """Run a whole command. The peak is that of its largest process."""
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn("/bin/sh", ["sh", "-ec", script], os.environ, file_actions=quiet), 0)
    if status:
        sys.exit(f"failed: {script}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1000)


class Contender:
    """Works on the homes `folder/NAME` and the remote `folder/remote`, which `prefix` turns into an address."""

    title = ""

    def __init__(self, folder: Path, prefix: str) -> None:
        self.folder, self.url = folder, f"{prefix}{folder}/remote"

    def create(self) -> str:
        return f"git init -q --bare -b main {self.folder}/remote"

    def first_backup(self, name: str) -> str:
        return self.sync(name)

    def join(self, name: str) -> str:
        return f"mkdir {self.folder / name}; {self.sync(name)}"

    def sync(self, name: str) -> str:
        raise NotImplementedError


class Replicator(Contender):
    title = "hermes-replicator"

    def command(self, name: str, words: str) -> str:
        return f"hermes-replicator {words} --home {self.folder / name}"

    def first_backup(self, name: str) -> str:
        return f"{self.command(name, f'init {self.url} --name {name}')}; {self.sync(name)}"

    def join(self, name: str) -> str:
        return f"mkdir {self.folder / name}; {self.first_backup(name)}"

    def sync(self, name: str) -> str:
        return self.command(name, "sync")


class PlainGit(Contender):
    title = "plain git"

    def first_backup(self, name: str) -> str:
        # Without gc.auto=0, git would go on packing in the background, in the next contender's time.
        start = f"git init -q -b main; git config gc.auto 0; git remote add origin {self.url}"
        return f"cd {self.folder / name}; {start}; git add -A; git commit -qm backup; git push -qu origin main"

    def join(self, name: str) -> str:
        return f"git clone -q {self.url} {self.folder / name}"

    def sync(self, name: str) -> str:
        return f"cd {self.folder / name}; git add -A; git commit -qm sync || :; git pull -q --rebase; git push -q"


class CloneAndRsync(PlainGit):
    """It only takes what is missing, and lists what differs. Sending is plain git's."""

    title = "clone and rsync"

    def join(self, name: str) -> str:
        return Contender.join(self, name)

    def sync(self, name: str) -> str:
        home, clone = self.folder / name, self.folder / "clone"
        url = self.url if "://" in self.url else f"file://{self.url}"
        send = f'if [ -d {home}/.git ] && [ -n "$(git -C {home} status -s)" ]; then {super().sync(name)}; exit; fi'
        merge = f"rsync -a --ignore-existing --exclude .git {clone}/ {home}/; diff -rq -x .git {clone} {home} || :"
        return f"{send}; git clone -q --depth 1 {url} {clone}; {merge}; rm -rf {clone}"


class Unison(Contender):
    title = "unison"

    def create(self) -> str:
        return f"mkdir {self.folder}/remote"

    def sync(self, name: str) -> str:
        host = self.url.removesuffix(f"{self.folder}/remote")
        root = f"{host}/{self.folder}/remote" if host else self.url
        ssh = shlex.quote(os.environ.get("GIT_SSH_COMMAND", "ssh").removeprefix("ssh").strip())
        return f"unison {self.folder / name} {root} -batch -silent -terse -log=false -sshargs {ssh} 2>/dev/null"
