"""The tools that are compared, each as the shell commands that a person would run."""

import multiprocessing
import os
import shlex
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    cpu: float
    peak_mb: float

    def then(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.cpu + other.cpu, max(self.peak_mb, other.peak_mb))


def shell(script: str) -> Cost:
    """Run a whole command. The peak is that of its largest process."""
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn("/bin/sh", ["sh", "-ec", script], os.environ, file_actions=quiet), 0)
    if status:
        sys.exit(f"failed: {script}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 10**6)


def in_a_process(work: Callable, *arguments: object) -> object:
    """For work that takes memory here, since a command's peak starts at that of the process which runs it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


class Bench(NamedTuple):
    """What a study works with."""

    seed: Callable[[str], Path]
    """Gives the generated home of that name, to be copied."""
    folder: Path
    rounds: int
    share: float
    """Below 1, a study does only so much of its work, to show that it runs."""

    def part_of(self, count: int) -> int:
        return max(round(count * self.share), 1)

    @property
    def large_home(self) -> str:
        return "tenfold" if self.share == 1 else "usual"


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
    title = program = "hermes-replicator"

    def command(self, name: str, words: str) -> str:
        return f"{self.program} {words} --home {self.folder / name}"

    def first_backup(self, name: str) -> str:
        return f"{self.command(name, f'init {self.url} --name {name}')}; {self.sync(name)}"

    def join(self, name: str) -> str:
        return f"mkdir {self.folder / name}; {self.first_backup(name)}"

    def sync(self, name: str) -> str:
        return self.command(name, "sync")


class PlainGit(Contender):
    title = "plain git"

    def first_backup(self, name: str) -> str:
        return f"{self._start(name)}; git add -A; git commit -qm backup; git push -qu origin main"

    def join(self, name: str) -> str:
        """A home is there before it joins, and git clones into no folder that holds anything."""
        return f"mkdir {self.folder / name}; {self._start(name)}; git pull -q --set-upstream origin main"

    def clone(self, name: str) -> str:
        return f"git clone -q {self.url} {self.folder / name}"

    def sync(self, name: str) -> str:
        commit = "git add -A; git diff --cached --quiet || git commit -qm sync"
        return f"cd {self.folder / name}; {commit}; git pull -q --rebase; git push -q"

    def _start(self, name: str) -> str:
        # Without gc.auto=0, git would go on packing in the background, in the next contender's time.
        return f"cd {self.folder / name}; git init -q -b main; git config gc.auto 0; git remote add origin {self.url}"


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
