"""A home's connection to its remote for the length of one command: the lock, the journal and the cache."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any, Self, TypeVar

from replicator.engine.identity import Identity, load_identity, new_identity, save_identity
from replicator.engine.journal import Journal
from replicator.exclusions import is_excluded
from replicator.git.store import MissingObject, Store
from replicator.home import Home, run_lock
from replicator.plan.state import Advance, State
from replicator.repo.view import MARKER, Record, View
from replicator.settings.file import load_settings
from replicator.settings.schema import Settings
from replicator.strategies.blobs import blob_id, entry_of
from replicator.strategies.model import Context, Mode
from replicator.system import disk, dry_run
from replicator.system.errors import UNCHANGED, RemoteError, ReplicatorError
from replicator.system.hints import Placeholder, command

if TYPE_CHECKING:
    from replicator.git.glance import Connection

TRAILER = "Instance: "
"""Ends the message of every commit that an instance makes."""
_TRIES = 30

T = TypeVar("T")


class Session:
    """A `preview` changes nothing but the cache, and leaves no trace in a home that has not joined."""

    def __init__(
        self,
        home: Home,
        wait: float = 0,
        *,
        preview: bool = False,
        settings: Settings | None = None,
        alone: bool = False,
        locked: bool = False,
        dialled: "Connection | None" = None,
    ) -> None:
        """With `alone`, a home that has not joined is no error: its remote is simply empty.

        A caller that has `locked` the home may have `dialled` its remote since.
        """
        self.home, self.preview, self._wait, self._given = home.require(), preview, wait, settings
        self._exits = ExitStack()
        self._alone, self._locked, self._dialled = alone, locked, dialled
        self.started_ns = time.time_ns()
        self.imagined: View | None = None
        """What stands in for the remote: a join that is only previewed, or no remote at all."""

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(dry_run.active(self.preview))
            self.folder = self.home.state_dir
            if not (self._given or self._alone or self.home.settings_file.exists()):
                raise not_joined(self.home)
            if self.preview and not self.folder.is_dir():
                self.folder = stack.enter_context(disk.scratch_folder())
            elif not self._locked:
                stack.enter_context(run_lock(self.home, self._wait))
            self.settings = self._given or load_settings(self.home)
            if not (self._given or self._alone or (self.settings.remote and self.settings.name)):
                raise not_joined(self.home)
            self.journal = Journal(self.folder, read_only=self.preview)
            known = load_identity(self.home)
            self.identity: Identity = known or new_identity()
            if (known is None or known.moved) and not self.preview:
                save_identity(self.home, self.identity)
            self.store = stack.enter_context(Store(self.home, self.settings, self.folder / "cache", self._dialled))
            if self._alone and not self.settings.name:
                self.imagined = self.view(None)
            self._exits = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._exits:
            # After anything unforeseen, the journal knows better than our memory does.
            if kind is None or issubclass(kind, RemoteError):
                self.journal.checkpoint()
            if kind is None and not (self.preview or self.imagined):
                with suppress(OSError, ReplicatorError):
                    self.store.upkeep()

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def state(self) -> State:
        return self.journal.state

    def reopen(self, settings: Settings) -> None:
        """Turn to another branch or folder of the same remote, keeping what was fetched."""
        self.store.close()
        self.settings = settings
        self.store = self._exits.enter_context(Store(self.home, settings, self.folder / "cache"))

    def holds(self, record: Record | None) -> bool:
        """Whether this home is the instance that `record` describes."""
        mine = record is None or (record.home in (self.identity.id, self.identity.replaces) and not record.retired)
        return mine and not self.identity.copied

    def context(self, view: View, mode: Mode = Mode.SYNC) -> Context:
        return Context(
            instance=self.name if self.holds(view.record(self.name)) else "",
            root=str(self.home.root),
            mode=mode,
            now=time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()),
            own_keys=self.settings.config.own,
            shared_keys=self.settings.config.shared,
            allowed=view.allowed,
            max_depth=self.settings.limits.depth,
            max_nodes=self.settings.limits.values,
        )

    def view(self, commit: str | None) -> View:
        return View(
            commit, self.store.files(commit) if commit else {}, self.store, self.settings.limits.file_size, self.name
        )

    def view_at(self, when: str) -> View:
        """The repo at a revision, or as it stood on a date."""
        from replicator.engine.revisions import commit_at

        return self.view(commit_at(self.store, self.fetch().tip, when))

    def fetch(self) -> View:
        """The remote's tip, once it is known to continue the history that this home has seen."""
        return self.imagined or self.healing(self._fetch)

    def healing(self, work: Callable[[], T]) -> T:
        """Do `work`, and do it again on a rebuilt cache if it meets damage there."""
        try:
            return work()
        except MissingObject:
            self.store.reset()
            return work()

    def send(
        self,
        view: View,
        changes: Mapping[str, str | None],
        read: Callable[[str], bytes],
        message: str,
        step: Advance,
        *,
        seen: bool = False,
    ) -> str | None:
        """Commit onto `view` and push; then the base takes `step`. `None` if another writer came first.

        With `seen`, the fleet is told that this home has all of the commit.
        This is the one way out of a home, so it is where excluded paths are stopped.
        """
        for path, entry in changes.items():
            if entry is not None and is_excluded(path.replace("/.replicator/", "/", path.startswith("instances/"))):
                raise ReplicatorError(f"{path} is excluded and cannot enter the repo", state=UNCHANGED, kind="excluded")
        text = f"{message}\n\n{TRAILER}{self.name}\n"
        commit = self.store.commit(view.tip, changes, read, text, self.name, int(time.time()))
        self.journal.intend(commit, view.tip, step)
        if not self.store.push(commit, view.tip, self.name if seen else ""):
            return None  # The intent stays: the next fetch shows for certain what became of the commit.
        self.journal.advance(step)
        self.journal.set(intents=[], tip=commit)
        self.journal.checkpoint()
        return commit

    def publish(self, edit: Callable[[View], Mapping[str, bytes | None]], message: str) -> str | None:
        """Change files in the remote, on whatever its tip is by then. `None` if that changes nothing."""
        for _ in attempts():
            view = self.fetch()
            wanted = edit(view)
            entries = {path: None if data is None else entry_of(data) for path, data in wanted.items()}
            changes = {path: entry for path, entry in entries.items() if view.files.get(path) != entry}
            if not changes or self.preview:
                break
            blobs = {blob_id(data): data for data in wanted.values() if data is not None}
            if commit := self.send(view, changes, blobs.__getitem__, message, Advance.none()):
                return commit
        return None

    def _fetch(self) -> View:
        state = self.state
        tip = self.store.fetch(state.tip)
        view = self.view(tip)
        repo = view.marker.repo
        news = self.store.commits(tip, state.tip) if tip and (state.tip or state.intents) else []
        if state.tip and (tip is None or news is None):
            what = "has been emptied" if tip is None else "no longer has the last synced commit in its history"
            raise ReplicatorError(f"the remote {what}", hint=_rejoin_hint(), state=UNCHANGED, kind="rewritten")
        if state.repo and repo != state.repo:
            what = "is not the repo that this home joined" if repo else f"has lost its {MARKER}"
            raise ReplicatorError(f"the remote {what}", hint=_rejoin_hint(), state=UNCHANGED, kind="rewritten")
        landed = {commit.id for commit in news or ()}
        undecided: list[dict[str, Any]] = []
        for intent in state.intents:
            if intent["commit"] in landed:
                self.journal.advance(Advance(*intent["advance"]))
            elif intent["parent"] == tip:
                undecided.append(intent)
        by_hand = state.by_hand or any(f"\n{TRAILER}" not in commit.message for commit in news or ())
        self.journal.set(repo=repo, tip=tip, intents=undecided, by_hand=by_hand)
        return view


def attempts() -> Iterator[int]:
    """Tries for a push that may lose a race, with jittered back-off between them."""
    for attempt in range(_TRIES):
        yield attempt
        import random

        time.sleep(random.uniform(0, min(0.05 * 2**attempt, 3)))
    raise RemoteError(
        f"other writers came first on each of {_TRIES} tries", hint="run again", kind="contended", transient=True
    )


def _rejoin_hint() -> str:
    return f"if that was deliberate, preview with: {command('init', '--rejoin', '--dry-run')}"


def not_joined(home: Home) -> ReplicatorError:
    return ReplicatorError(
        f"{home.root} has not joined a repo", hint=f"run {command('init', Placeholder('[REMOTE]'))}", kind="not-joined"
    )
