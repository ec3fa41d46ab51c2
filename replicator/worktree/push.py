"""Pushes the autocommits that a remote lacks, and no commit of the user's. Nothing is ever forced.

When the branch holds nothing else, it is pushed as it is. Otherwise each autocommit is copied onto the remote's tip,
and the local branch stays. A copy names its original, so what is still to push is read from history alone.
"""

import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from replicator.settings.network import Network
from replicator.strategies.model import Unreadable
from replicator.system.errors import RemoteError, ReplicatorError
from replicator.system.words import quote
from replicator.worktree.commits import MESSAGE, TreeEntry, commit_file, entry_at
from replicator.worktree.digest_block import block_of
from replicator.worktree.repo import Repo

_TRIES = 3
_COPY = "(cherry picked from commit {})"


class Destination(NamedTuple):
    remote: str
    branch: str

    @property
    def tracking(self) -> str:
        return f"refs/remotes/{self.remote}/{self.branch}"

    def __str__(self) -> str:
        return f"{self.remote}/{self.branch}"


def destination_of(repo: Repo, ref: str) -> Destination | None:
    """Where `git push` would send the branch. `None` for a repo without a remote."""
    remotes = repo.run("remote", only_reads=True).text.split("\n")
    branch = ref.removeprefix("refs/heads/")
    settings = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    choices = [*(repo.ask("config", name) for name in settings), "origin", *(remotes if len(remotes) == 1 else [])]
    remote = next((name for name in choices if name and name in remotes), None)
    if repo.ask("config", "push.default") in ("upstream", "tracking"):
        branch = repo.ask("config", f"branch.{branch}.merge").removeprefix("refs/heads/") or branch
    return Destination(remote, branch) if remote else None


def unpushed(repo: Repo, head: str, path: str, to: Destination) -> list[str]:
    """The autocommits that the remote lacked when it was last seen, oldest first."""
    tip = repo.resolve(to.tracking)
    # What was once on the remote and is gone was removed on purpose.
    once_there = repo.ask("merge-base", "--fork-point", to.tracking, head).split() if tip else []
    options = ("--first-parent", "--no-merges", "--fixed-strings", f"--grep={MESSAGE}")
    named = repo.run("rev-list", *options, head, "--not", f"--remotes={to.remote}", *once_there, "--").text.split()
    messages = repo.run("rev-list", "--format=%B", tip, f"^{named[-1]}", "--").text if tip and named else ""
    copied = set(re.findall(r"\(cherry picked from commit (\w+)\)", messages))
    newer = named[: next((index for index, id in enumerate(named) if id in copied), len(named))]
    return [id for id in reversed(newer) if _is_autocommit(repo, id, path)]


def publish(repo: Repo, head: str, path: str, to: Destination, network: Network) -> bool:
    """Whether anything was pushed. The remote is contacted only if there is something to push."""
    if not unpushed(repo, head, path, to):
        return False
    tip = _fetch(repo, to, network)
    for _ in range(_TRIES):
        commits = unpushed(repo, head, path, to)
        if not commits:
            return False
        newest = _on_top(repo, commits, tip, path, to)
        quietly = ("--porcelain", "--no-follow-tags", "--recurse-submodules=no", "--no-signed")
        refspec = f"{newest}:refs/heads/{to.branch}"
        done = repo.attempt("push", *quietly, "--", to.remote, refspec, seconds=_patience(network))
        if not done.code:
            repo.attempt("update-ref", "-m", "autocommit", to.tracking, newest)
            return True
        before, tip = tip, _fetch(repo, to, network)
        if tip == before:
            break
    refused = [line.rpartition("\t")[2] for line in done.text.splitlines() if line.startswith("!")]
    raise RemoteError(quote("\n".join([*refused, done.err])), kind="refused")


def _patience(network: Network) -> int:
    """Git does not tell us that it is making progress, so one call gets several times the wait for an answer."""
    return min(3 * network.patience, network.longest)


def _fetch(repo: Repo, to: Destination, network: Network) -> str:
    """The remote's tip; nothing if it has no such branch."""
    alone = ("--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc", "--no-prune", "--quiet")
    refspec = f"+refs/heads/{to.branch}:{to.tracking}"
    done = repo.attempt("fetch", *alone, "--", to.remote, refspec, seconds=_patience(network))
    if done.code and "couldn't find remote ref" not in done.err:
        raise RemoteError(quote(done.err), kind="unreachable", transient=True)
    return "" if done.code else repo.resolve(to.tracking)


def _is_autocommit(repo: Repo, commit: str, path: str) -> bool:
    """One that the user amended with other files, or reworded, is theirs."""
    message, _, paths = repo.run(
        "diff-tree", "-r", "--root", "-z", "--name-only", "--format=%B", commit
    ).text.partition("\0")
    return message.strip() == MESSAGE and paths.removeprefix("\n") == f"{path}\0"


def _on_top(repo: Repo, commits: list[str], tip: str, path: str, to: Destination) -> str:
    """A commit that descends from `tip` and adds only what `commits` changed."""
    for commit in commits:
        parent = repo.resolve(f"{commit}^")
        if parent == tip:
            tip = commit
        elif tip:
            entry = _merged(repo, *(entry_at(repo, id, path) for id in (parent, commit, tip)))
            if entry is None:
                raise ReplicatorError(
                    f"{path} cannot be merged with what {to} has there",
                    hint="settle it with git pull --rebase, then git push",
                    kind="conflict",
                )
            tip = commit_file(repo, tip, path, entry, f"{MESSAGE}\n\n{_COPY.format(commit)}")
        else:
            raise RemoteError(
                f"there is no branch {to}, and making it would publish your own commits",
                hint=f"push it once yourself: git push -u {to.remote} HEAD",
                kind="no-branch",
            )
    return tip


def _merged(repo: Repo, base: TreeEntry | None, ours: TreeEntry | None, theirs: TreeEntry | None) -> TreeEntry | None:
    """`None` for a conflict."""
    if theirs in (base, ours):
        return ours
    if ours is None or theirs is None or not theirs.mode.startswith("100"):
        return None
    sides = [repo.run("cat-file", "blob", entry.blob).out if entry else b"" for entry in (ours, base, theirs)]
    with suppress(Unreadable):
        # The block is generated, so the newest one wins and is never a conflict.
        blocks = [block_of(side) for side in sides]
        newest = blocks[0] if blocks[0] != blocks[1] else blocks[2]
        if newest:
            sides = [side.replace(block, newest) if block else side for side, block in zip(sides, blocks, strict=True)]
    with tempfile.TemporaryDirectory(prefix="hermes-replicator-") as folder:
        files = [Path(folder) / name for name in ("ours", "base", "theirs")]
        for file, side in zip(files, sides, strict=True):
            file.write_bytes(side)
        done = repo.attempt("merge-file", "--stdout", *map(str, files))
    return None if done.code else TreeEntry(theirs.mode, repo.run("hash-object", "-w", "--stdin", feed=done.out).text)
