"""A person's repo, driven with the git program so that their attributes, index format and logins all apply."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.programs import Finished, run_program
from replicator.system.user import program_environment
from replicator.system.words import quote

_LOCAL_SECONDS = 300
_PIECE = 2**24
_PLAIN = {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en"}
_READING = {
    "cat-file",
    "check-ignore",
    "diff",
    "diff-tree",
    "ls-files",
    "ls-tree",
    "merge-base",
    "rev-list",
    "rev-parse",
    "var",
}
"""The git commands that never change a repo. A dry run refuses any other, unless the caller says `only_reads`."""


class Repo:
    def __init__(self, folder: Path, *, in_hook: bool = False) -> None:
        """In a hook, git's variables are kept: they name the index being committed, or the objects being received."""
        if not folder.is_dir():
            raise ReplicatorError(f"there is no folder {folder}", hint="name the repo with --repo DIR", kind="no-repo")
        self.folder = folder
        self._env = (dict(os.environ) if in_hook else program_environment()) | _PLAIN
        found = self.attempt("rev-parse", "--absolute-git-dir")
        if found.code:
            raise ReplicatorError(
                f"git finds no repo that it can use at {folder}: {quote(found.err)}",
                hint="name the repo with --repo DIR",
                state=UNCHANGED,
                kind="no-repo",
            )
        self.git_dir = Path(found.text)
        top = self.ask("rev-parse", "--show-toplevel")
        self.top = Path(top) if top else None
        self.folder = self.top or folder

    def work_tree(self) -> Path:
        if self.top is None:
            raise ReplicatorError(
                f"{self.folder} has no work tree", hint="name a clone with --repo DIR", state=UNCHANGED, kind="no-repo"
            )
        return self.top

    def attempt(
        self,
        *words: str,
        feed: bytes = b"",
        seconds: float = _LOCAL_SECONDS,
        env: Mapping[str, str] | None = None,
        only_reads: bool = False,
    ) -> Finished:
        """Run a git command, which may fail."""
        return run_program(
            ["git", *words],
            seconds,
            feed=feed,
            env={**self._env, **(env or {})},
            folder=self.folder,
            only_reads=only_reads or words[0] in _READING,
        )

    def run(
        self, *words: str, feed: bytes = b"", env: Mapping[str, str] | None = None, only_reads: bool = False
    ) -> Finished:
        """Run a git command that must succeed."""
        done = self.attempt(*words, feed=feed, env=env, only_reads=only_reads)
        if done.code:
            raise ReplicatorError(
                f"git {words[0]} failed in {self.folder}: {quote(done.err)}",
                hint="look at the repo with git status, and run again",
                kind="git",
            )
        return done

    def ask(self, *words: str) -> str:
        """The output of a git command that only reads. It is empty if the command fails."""
        done = self.attempt(*words, only_reads=True)
        return "" if done.code else done.text

    def resolve(self, revision: str) -> str:
        """The id that a revision names. It is empty if there is no such revision."""
        return self.ask("rev-parse", "--verify", "--quiet", revision)

    @contextmanager
    def reader(self) -> Iterator["Reader"]:
        pipe = subprocess.PIPE
        with subprocess.Popen(
            ["git", "cat-file", "--batch"], stdin=pipe, stdout=pipe, env=self._env, cwd=self.folder
        ) as child:
            assert child.stdin and child.stdout
            yield Reader(child.stdin, child.stdout)


class Reader:
    """Reads many objects through one git process."""

    def __init__(self, requests: IO[bytes], answers: IO[bytes]) -> None:
        self._requests, self._answers = requests, answers

    def pieces(self, id: str) -> Iterator[bytes]:
        """The content in bounded pieces. Take them all before asking for another object."""
        self._requests.write(f"{id}\n".encode())
        self._requests.flush()
        header = self._answers.readline().split()
        # Git answers "ID TYPE SIZE", or "ID missing".
        left = int(header[2]) if len(header) == 3 else -1
        while left > 0 and (piece := self._answers.read(min(left, _PIECE))):
            left -= len(piece)
            yield piece
        if left:
            raise ReplicatorError(f"git cannot read the object {id}", hint="check the repo with git fsck", kind="git")
        self._answers.read(1)

    def read(self, id: str) -> bytes:
        return b"".join(self.pieces(id))
