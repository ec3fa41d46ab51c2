"""Commits AGENTS.md alone, from a home or in a person's own work tree. No other file, staged or not, is changed."""

import os
from pathlib import Path
from typing import NamedTuple

from replicator.home import Home
from replicator.repo.view import MARKER
from replicator.settings.network import Network
from replicator.strategies.model import Mode, Unreadable
from replicator.strategies.text.secrets import find_secrets
from replicator.system import disk
from replicator.system.errors import UNCHANGED, BusyError, RemoteError, ReplicatorError
from replicator.system.locks import LockTimeout, file_lock
from replicator.worktree import push
from replicator.worktree.commits import MESSAGE, TreeEntry, commit_file, entry_at, stage
from replicator.worktree.digest_block import own_part
from replicator.worktree.guard import staged_markers
from replicator.worktree.repo import Repo

FILE = "AGENTS.md"

_IN_PROGRESS = {
    "MERGE_HEAD": "a merge",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "sequencer": "a cherry-pick or revert",
    "BISECT_LOG": "a bisection",
    "index.lock": "another git command",
}
_FOR_A_PERSON = ("held", "conflict")


class AutocommitResult(NamedTuple):
    committed: bool = False
    pushed: bool = False
    skipped: str = ""
    """Why the repo was left alone."""
    problem: ReplicatorError | None = None
    repeated: bool = False
    """The last run had the same problem."""

    @property
    def needs_person(self) -> bool:
        return self.problem is not None and self.problem.kind in _FOR_A_PERSON


def in_home(home: Home, *, dry_run: bool) -> AutocommitResult:
    """A push-only sync of the one file. What did not land still differs from the base, so the next run sends it."""
    from replicator.operations.sync import sync
    from replicator.plan.request import Request

    try:
        report = sync(home, Request(mode=Mode.PUSH, only=frozenset([FILE]), message=MESSAGE, dry_run=dry_run))
    except RemoteError as error:
        outcome = AutocommitResult(problem=_not_pushed(f"{FILE} was not pushed", error))
    else:
        sent = bool(report.going("out"))
        reasons = [f"{note.path}: {note.reason}" for note in report.notes if note.standing.needs_person]
        reasons += ["another home holds this instance's name"] if report.displaced else []
        held = ReplicatorError("; ".join(reasons), hint="see hermes-replicator status", kind="held")
        outcome = AutocommitResult(sent, sent, problem=held if reasons else None)
    return outcome if dry_run else outcome._replace(repeated=_said_before(home.state_dir, outcome.problem))


def in_work_tree(folder: Path, network: Network, *, without_block: bool, dry_run: bool) -> AutocommitResult:
    repo = Repo(folder)
    path = _path_in(repo, folder)
    if dry_run:
        return _run(repo, path, network, without_block, dry_run=True)
    state = repo.git_dir / "hermes-replicator"
    disk.make_folders(state)
    try:
        with file_lock(state / "lock", 0):
            outcome = _run(repo, path, network, without_block, dry_run=False)
            return outcome if outcome.skipped else outcome._replace(repeated=_said_before(state, outcome.problem))
    except LockTimeout:
        raise BusyError(str(repo.folder)) from None


def _said_before(folder: Path, problem: ReplicatorError | None) -> bool:
    """Whether the last run had this kind of problem too. The name of an empty file remembers it."""
    said = set(folder.glob("autocommit-said-*"))
    now = {folder / f"autocommit-said-{problem.kind}"} if problem else set()
    for path in said - now:
        disk.remove(path)
    for path in now - said:
        disk.replace_file(path, b"", flush=False)
    return bool(said & now)


def _path_in(repo: Repo, folder: Path) -> str:
    """Many projects link AGENTS.md to another file of theirs, which is then the one that changes."""
    file, top = Path(os.path.realpath(folder / FILE)), repo.work_tree().resolve()
    if not file.is_relative_to(top) or file.is_relative_to(repo.git_dir.resolve()):
        raise ReplicatorError(
            f"{folder / FILE} is a link that leaves the work tree",
            hint="give --repo the folder that holds the file",
            state=UNCHANGED,
            kind="link",
        )
    return file.relative_to(top).as_posix()


def _run(repo: Repo, path: str, network: Network, without_block: bool, *, dry_run: bool) -> AutocommitResult:
    ref = repo.ask("symbolic-ref", "--quiet", "HEAD")
    if reason := _occupied(repo, ref):
        return AutocommitResult(skipped=reason)
    head = repo.resolve(ref)
    try:
        entry = _changed_entry(repo, head, path, without_block, dry_run)
    except Unreadable as error:
        hint = "the next run commits it once that is put right"
        return AutocommitResult(problem=ReplicatorError(f"{path} was not committed: {error}", hint=hint, kind="held"))
    to = push.destination_of(repo, ref)
    if dry_run:
        return AutocommitResult(bool(entry), bool(to and (entry or (head and push.unpushed(repo, head, path, to)))))
    if entry:
        parent, head = head, commit_file(repo, head, path, entry)
        # The index first: a kill between the two then leaves the change staged, and not its reversal.
        stage(repo, path, entry)
        repo.run("update-ref", "-m", f"commit: {MESSAGE}", ref, head, parent)
    try:
        return AutocommitResult(bool(entry), bool(to and head and push.publish(repo, head, path, to, network)))
    except ReplicatorError as error:
        return AutocommitResult(bool(entry), problem=_not_pushed(f"{path} is committed, but not pushed", error))


def _not_pushed(state: str, cause: ReplicatorError) -> ReplicatorError:
    return ReplicatorError(f"{state}: {cause.message}", hint=cause.hint or "the next run tries again", kind=cause.kind)


def _occupied(repo: Repo, ref: str) -> str:
    for name, what in _IN_PROGRESS.items():
        if (repo.git_dir / name).exists():
            return f"{what} is in progress"
    if repo.run("ls-files", "--unmerged").out:
        return "a conflict is being settled"
    return "" if ref else "no branch is checked out"


def _changed_entry(repo: Repo, head: str, path: str, without_block: bool, dry_run: bool) -> TreeEntry | None:
    """What to commit, if anything. A missing file is not a deletion."""
    try:
        data = (repo.folder / path).read_bytes()
    except FileNotFoundError:
        return None
    old = entry_at(repo, head, path)
    if (
        old is None
        and repo.attempt("check-ignore", "--quiet", "--", path, env={"GIT_LITERAL_PATHSPECS": "0"}).code == 0
    ):
        raise Unreadable("git ignores it; add it once with git add --force")
    data = own_part(data) if without_block else data
    hashing = ("hash-object", "--stdin", f"--path={path}")
    blob = repo.run(*hashing, feed=data, only_reads=True).text
    if old and old.blob == blob:
        return None
    if find_secrets(data) and (found := find_secrets(data, staged_markers(repo).allowed)):
        kind, line, fingerprint = found[0]
        raise Unreadable(
            f"line {line} holds a secret ({kind}); remove it, or if it is none, "
            f'add {fingerprint} to the list "allowed" in {MARKER}'
        )
    if not dry_run:
        blob = repo.run(*hashing, "-w", feed=data).text
    return TreeEntry(old.mode if old and old.mode.startswith("100") else "100644", blob)
