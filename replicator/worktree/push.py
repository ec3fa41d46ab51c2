"""Pushes the autocommits that a remote lacks, and no commit of the user's. Nothing is ever forced.

When autocommits are all that the branch adds to the remote, it is pushed as it is. Otherwise each one is copied onto
the remote's tip, and the local branch does not move. A copy's message names its original, so history alone tells
what is still to push, and no state is kept.
"""

import re
from itertools import takewhile
from typing import NamedTuple

from replicator.settings.network import Network
from replicator.strategies.model import Unreadable
from replicator.system import disk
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
    choices = [*(repo.ask("config", name) for name in settings), "origin"]
    if len(remotes) == 1:
        choices += remotes
    remote = next((name for name in choices if name and name in remotes), None)
    if repo.ask("config", "push.default") in ("upstream", "tracking"):
        branch = repo.ask("config", f"branch.{branch}.merge").removeprefix("refs/heads/") or branch
    return Destination(remote, branch) if remote else None


def unpushed(repo: Repo, head: str, path: str, to: Destination) -> list[str]:
    """The autocommits that the remote lacked when it was last seen, oldest first."""
    tip = repo.resolve(to.tracking)
    # A commit that was pushed once, and that someone then forced off the remote, must not be pushed again.
    once_there = repo.ask("merge-base", "--fork-point", to.tracking, head).split() if tip else []
    options = ("--first-parent", "--no-merges", "--fixed-strings", f"--grep={MESSAGE}")
    named = repo.run("rev-list", *options, head, "--not", f"--remotes={to.remote}", *once_there, "--").text.split()
    messages = repo.run("rev-list", "--format=%B", tip, f"^{named[-1]}", "--").text if tip and named else ""
    copied = set(re.findall(r"\(cherry picked from commit (\w+)\)", messages))
    newer = list(takewhile(lambda id: id not in copied, named))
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
            break  # Nobody pushed before us, so the remote has another reason and would refuse again.
    refused = [line.rpartition("\t")[2] for line in done.text.splitlines() if line.startswith("!")]
    raise RemoteError(quote("\n".join([*refused, done.err])), kind="refused")


def _patience(network: Network) -> int:
    """The seconds for one fetch or push. We cannot see whether git is making progress, so it gets a few timeouts."""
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
    """A commit that the user has reworded, or amended with other files, counts as the user's."""
    shown = repo.run("diff-tree", "-r", "--root", "-z", "--name-only", "--format=%B", commit).text
    message, _, paths = shown.partition("\0")
    return message.strip() == MESSAGE and paths.removeprefix("\n") == f"{path}\0"


def _on_top(repo: Repo, commits: list[str], tip: str, path: str, to: Destination) -> str:
    """A commit that descends from `tip` and adds only what `commits` changed."""
    for commit in commits:
        parent = repo.resolve(f"{commit}^")
        if parent == tip:
            # It lies right on the remote's tip, so it can be pushed as it is.
            tip = commit
        elif tip:
            # The user has unpushed commits below it, or the remote has moved on.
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
    """The three-way merge of one file. `None` for a conflict."""
    if theirs in (base, ours):
        return ours
    if ours is None or theirs is None or not theirs.is_file:
        return None  # One side deleted the file or made it a link, and the other edited it.
    sides = _with_one_block(_content(repo, ours), _content(repo, base), _content(repo, theirs))
    with disk.scratch_folder() as folder:
        files = [str(folder / name) for name in ("ours", "base", "theirs")]
        for file, side in zip(files, sides, strict=True):
            disk.write_new(file, side, flush=False)
        done = repo.attempt("merge-file", "--stdout", *files)
    if done.code:
        return None
    return TreeEntry(theirs.mode, repo.run("hash-object", "-w", "--stdin", feed=done.out).text)


def _content(repo: Repo, entry: TreeEntry | None) -> bytes:
    return repo.run("cat-file", "blob", entry.blob).out if entry else b""


def _with_one_block(ours: bytes, base: bytes, theirs: bytes) -> list[bytes]:
    """The three sides, each with the newest digest block. The block is generated, so it is never a conflict."""
    sides = [ours, base, theirs]
    try:
        blocks = [block_of(side) for side in sides]
    except Unreadable:
        return sides  # Someone damaged a block's markers, so it is merged like any other text.
    our_block, base_block, their_block = blocks
    newest = their_block if our_block == base_block else our_block
    if not newest:
        return sides
    return [side.replace(block, newest) if block else side for side, block in zip(sides, blocks, strict=True)]
