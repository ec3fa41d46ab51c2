"""Commits AGENTS.md alone, from a home or in a person's own work tree. No other file, staged or not, is changed."""

import os
from pathlib import Path
from typing import NamedTuple

from replicator.git.model import ENCRYPTED_INDEX
from replicator.home import Home
from replicator.repo.judge import Exposed, explained, judge_file
from replicator.repo.records import MARKER
from replicator.settings.network import Network
from replicator.strategies.model import Mode, Unreadable
from replicator.system import disk, dry_run
from replicator.system.errors import UNCHANGED, BusyError, RemoteError, ReplicatorError
from replicator.system.hints import command
from replicator.system.locks import LockTimeout, file_lock
from replicator.worktree import push
from replicator.worktree.commits import MESSAGE, TreeEntry, commit_file, entry_at, stage
from replicator.worktree.digest_block import own_part
from replicator.worktree.guard import staged_allowed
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
    recovered: bool = False
    """The last run had a problem, and this one went through."""

    @property
    def needs_person(self) -> bool:
        return self.problem is not None and self.problem.kind in _FOR_A_PERSON


def in_home(home: Home) -> AutocommitResult:
    """A push-only sync of the one file. If the push fails, the file still counts as changed in the next run."""
    # A run in a work tree should not pay for loading the engine.
    from replicator.operations.sync import sync
    from replicator.plan.request import Request

    request = Request(mode=Mode.PUSH, only=frozenset([FILE]), message=MESSAGE)
    try:
        report = sync(home, request)
    except RemoteError as error:
        outcome = AutocommitResult(problem=_not_pushed(f"{FILE} was not pushed", error))
    else:
        sent = bool(report.going("out"))
        reasons = [f"{note.path}: {note.reason}" for note in report.notes if note.standing.needs_person]
        if report.displaced:
            reasons.append("another home holds this instance's name")
        held = ReplicatorError("; ".join(reasons), hint=f"see {command('status')}", kind="held")
        outcome = AutocommitResult(sent, sent, problem=held if reasons else None)
    return _remembered(outcome, home.state_dir)


def in_work_tree(folder: Path, network: Network, *, without_block: bool) -> AutocommitResult:
    repo = Repo(folder)
    path = _path_in(repo, folder)
    _refuse_in_encrypted_repo(repo, path)
    if dry_run.is_on():
        return _run(repo, path, network, without_block)  # It takes no lock, so it never makes a real run fail.
    state = repo.git_dir / "hermes-replicator"
    disk.make_folders(state)
    try:
        with file_lock(state / "lock", 0):
            outcome = _run(repo, path, network, without_block)
            # A run that was skipped has not learnt whether the last problem is still there.
            return outcome if outcome.skipped else _remembered(outcome, state)
    except LockTimeout:
        raise BusyError(str(repo.folder)) from None


def _remembered(outcome: AutocommitResult, folder: Path) -> AutocommitResult:
    """Note this run's kind of problem in the name of an empty file, and mark it if the last run had it too."""
    said = set(folder.glob("autocommit-said-*"))
    now = {folder / f"autocommit-said-{outcome.problem.kind}"} if outcome.problem else set()
    for path in said - now:
        disk.remove(path)
    for path in now - said:
        disk.replace_file(path, b"", flush=False)
    outcome = outcome._replace(recovered=bool(said) and not (now or outcome.skipped))
    # A person who asks for a dry run is told of a problem however old it is.
    return outcome._replace(repeated=bool(said & now) and not dry_run.is_on())


def _path_in(repo: Repo, folder: Path) -> str:
    """The path to commit. Where AGENTS.md is a link to another file of the project, it is that file's."""
    file, top = Path(os.path.realpath(folder / FILE)), repo.work_tree().resolve()
    if not file.is_relative_to(top) or file.is_relative_to(repo.git_dir.resolve()):
        raise ReplicatorError(
            f"{folder / FILE} is a link that leaves the work tree",
            hint="give --repo the folder that holds the file",
            state=UNCHANGED,
            kind="link",
        )
    return file.relative_to(top).as_posix()


def _refuse_in_encrypted_repo(repo: Repo, path: str) -> None:
    if any((repo.work_tree() / folder / ENCRYPTED_INDEX).exists() for folder in Path(path).parents):
        raise ReplicatorError(
            f"{path} lies in a clone of an encrypted repo, and git would push it in the clear",
            hint=f"in a home, {command('autocommit')} without --repo sends it encrypted",
            state=UNCHANGED,
            kind="not-encrypted",
        )


def _run(repo: Repo, path: str, network: Network, without_block: bool) -> AutocommitResult:
    ref = repo.ask("symbolic-ref", "--quiet", "HEAD")
    if reason := _occupied(repo, ref):
        return AutocommitResult(skipped=reason)
    head = repo.resolve(ref)
    try:
        entry = _changed_entry(repo, head, path, without_block)
    except Unreadable as error:
        hint = "the next run commits it once that is put right"
        return AutocommitResult(problem=ReplicatorError(f"{path} was not committed: {error}", hint=hint, kind="held"))
    to = push.destination_of(repo, ref)
    committed = entry is not None
    if dry_run.is_on():
        # Git would make the commit and the push, and a dry run refuses both.
        return AutocommitResult(committed, pushed=_would_push(repo, head, path, to, committed))
    if entry:
        head = _commit(repo, ref, head, path, entry)
    if to is None or not head:
        return AutocommitResult(committed)
    try:
        return AutocommitResult(committed, pushed=push.publish(repo, head, path, to, network))
    except ReplicatorError as error:
        return AutocommitResult(committed, problem=_not_pushed(f"{path} is committed, but not pushed", error))


def _would_push(repo: Repo, head: str, path: str, to: push.Destination | None, committed: bool) -> bool:
    if to is None:
        return False
    return committed or bool(head and push.unpushed(repo, head, path, to))


def _commit(repo: Repo, ref: str, parent: str, path: str, entry: TreeEntry) -> str:
    """Commit one file on the branch `ref`. Returns the new commit."""
    commit = commit_file(repo, parent, path, entry)
    # The index changes first. A kill before the branch moves then leaves the change staged; in the other order it
    # would leave the old text staged, and the user's next commit would take the change back.
    stage(repo, path, entry)
    repo.run("update-ref", "-m", f"commit: {MESSAGE}", ref, commit, parent)
    return commit


def _not_pushed(state: str, cause: ReplicatorError) -> ReplicatorError:
    return ReplicatorError(f"{state}: {cause.message}", hint=cause.hint or "the next run tries again", kind=cause.kind)


def _occupied(repo: Repo, ref: str) -> str:
    """Why a commit would get in the user's way at this moment. Empty if it would not."""
    for name, what in _IN_PROGRESS.items():
        if (repo.git_dir / name).exists():
            return f"{what} is in progress"
    if repo.run("ls-files", "--unmerged").out:
        return "a conflict is being settled"
    return "" if ref else "no branch is checked out"


def _changed_entry(repo: Repo, head: str, path: str, without_block: bool) -> TreeEntry | None:
    """What to commit, if anything. A missing file is never committed as a deletion."""
    try:
        data = (repo.folder / path).read_bytes()
    except FileNotFoundError:
        return None
    old = entry_at(repo, head, path)
    if old is None and _is_ignored(repo, path):
        raise Unreadable("git ignores it; add it once with git add --force")
    data = own_part(data) if without_block else data
    hashing = ("hash-object", "--stdin", f"--path={path}")
    blob = repo.run(*hashing, feed=data, only_reads=True).text
    if old and old.blob == blob:
        return None
    _require_no_offence(repo, path, data)
    if not dry_run.is_on():  # It would refuse a git that stores the blob.
        blob = repo.run(*hashing, "-w", feed=data).text
    return TreeEntry(old.mode if old and old.is_file else "100644", blob)


def _require_no_offence(repo: Repo, path: str, data: bytes) -> None:
    # The markers are read only when there is something that they could allow.
    if not judge_file(path, data, frozenset(), home=None):
        return
    offences = judge_file(path, data, staged_allowed(repo), home=None)
    if not offences:
        return
    first = offences[0]
    if first.exposed is not Exposed.SECRET:
        raise Unreadable(explained(offences))
    where = "its name" if first.in_name else f"line {first.line}"
    raise Unreadable(
        f"{where} holds a secret ({first.what}); remove it, or if it is none, "
        f'add {first.fingerprint} to the list "allowed" in {MARKER}'
    )


def _is_ignored(repo: Repo, path: str) -> bool:
    # check-ignore fails if paths are to be taken literally, as they are for all our other commands.
    return repo.attempt("check-ignore", "--quiet", "--", path, env={"GIT_LITERAL_PATHSPECS": "0"}).code == 0
