"""A home's connection to its remote for the length of one command: the lock, the journal and the cache.

`Session.send` is the one way out of a home.
"""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import Any, Self, TypeVar

from replicator.engine import health
from replicator.engine.circumstances import CircumstancesFile
from replicator.engine.holder import Holder, claim_line
from replicator.engine.identity import Identity, lineage, load_identity, new_identity, save_identity, successor
from replicator.engine.journal import Journal
from replicator.engine.known_in_repo import follow_releases
from replicator.engine.report import Displacement
from replicator.exclusions import is_excluded
from replicator.git.glance import Connection
from replicator.git.store import Commit, MissingObject, Store
from replicator.home import STATE_FOLDER, Home, run_lock
from replicator.live.knowing import knowing
from replicator.plan.state import Advance, State
from replicator.repo.records import MARKER, Record, split_instance
from replicator.repo.view import View
from replicator.settings.file import load_settings
from replicator.settings.schema import Settings
from replicator.strategies.blobs import blob_id, entry_of
from replicator.strategies.model import Context, Mode
from replicator.strategies.text.secrets import mask
from replicator.system import disk
from replicator.system.dry_run import active, is_on
from replicator.system.errors import UNCHANGED, RemoteError, ReplicatorError, receive_only
from replicator.system.hashes import Stamp
from replicator.system.hints import Placeholder, command
from replicator.system.words import listed

TRAILER = "Instance: "
"""Ends the message of every commit that an instance makes."""
PERSON_WAIT = 5
"""Seconds for which a person's command waits for a run that holds the lock."""
_TRIES = 30

T = TypeVar("T")


class LostRace(Exception):
    """Another writer moved the branch first. Fetch, and work the commit out again."""


class Session:
    """A `dry_run` changes nothing but the cache, and leaves no trace in a home that has not joined."""

    def __init__(
        self,
        home: Home,
        wait: float = 0,
        *,
        dry_run: bool = False,
        settings: Settings | None = None,
        alone: bool = False,
        locked: bool = False,
        dialled: Connection | None = None,
    ) -> None:
        """`settings` stand in for the home's own, for a join.

        With `alone`, a home that has not joined is no error: its remote is simply empty.
        A caller that has `locked` the home already may also have `dialled` its remote.
        """
        self.home, self._wait, self._given = home.require(), wait, settings
        self.dry_run = (dry_run or is_on()) and not home.is_scratch
        self._exits = ExitStack()
        self._alone, self._locked, self._dialled = alone, locked, dialled
        self.started_ns = time.time_ns()
        self.imagined: View | None = None
        """What stands in for the remote: a join that is only a dry run, or no remote at all."""
        self.hearsay: Mapping[str, Stamp] = {}
        """A witness's stamps, for the first scan alone."""

    def __enter__(self) -> Self:
        must_have_joined = not (self._given or self._alone)
        if must_have_joined and not self.home.settings_file.exists():
            raise not_joined(self.home)
        with ExitStack() as stack:
            stack.enter_context(active(self.dry_run))
            stack.enter_context(knowing(self.home))
            self._open_folder(stack)
            self.settings = self._given or load_settings(self.home)
            if must_have_joined and not (self.settings.remote and self.settings.name):
                raise not_joined(self.home)
            self.journal = Journal(self.folder)
            self.circumstances = CircumstancesFile(self.folder)
            if must_have_joined and not self.state.generation:
                # Its state is lost or damaged, so it stands where a home that is joining does.
                self.circumstances.set(self.circumstances.now._replace(joining=True))
            self.identity = self._identify()
            self.holder = Holder(self.home, self.folder, self.identity)
            self.store = stack.enter_context(Store(self.home, self.settings, self.folder / "cache", self._dialled))
            if self._alone and not self.settings.name:
                self.imagined = self.view(None)
            self._exits = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._exits:
            # After anything unforeseen, the state in memory may be half changed. The journal on the disk is not.
            if kind is None or issubclass(kind, RemoteError):
                self.journal.checkpoint()
            if kind is None and not self.imagined:
                self._merge_packs()

    def _merge_packs(self) -> None:
        """The run's own work is done. But a remote that proves to be damaged is the only copy, so that is an error."""
        with health.recording(self.home, success=False):
            try:
                self.store.upkeep()
            except MissingObject:
                self.store.reset()  # The damage is in the cache, which the next run fetches again.
            except OSError:
                return  # A full disk, say. Nothing was deleted, and a later run tries again.

    def _open_folder(self, stack: ExitStack) -> None:
        self.folder = self.home.state_dir
        if self.dry_run and not self.folder.is_dir():
            self.folder = stack.enter_context(disk.scratch_folder())
        elif not self._locked:
            stack.enter_context(run_lock(self.home, self._wait))

    def _identify(self) -> Identity:
        known = load_identity(self.home)
        identity = known or new_identity()
        if known is None or known.moved:
            save_identity(self.home, identity)
        return identity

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
        if self.identity.copied:
            return False
        return record is None or (record.home in (self.identity.id, self.identity.replaces) and not record.retired)

    def take_new_id(self, view: View, forgotten: list[Commit]) -> None:
        """Part from whoever else has this home's id. The name is claimed when the new id enters the record."""
        self.holder.notice(forgotten)
        self.identity = successor(self.identity, (view.record(self.name) or Record()).home)
        save_identity(self.home, self.identity)

    def require_name(self, view: View) -> None:
        """A home that does not hold its name only receives, so it chooses nothing for the fleet."""
        if self.settings.receive_only:
            raise receive_only()
        if not self.holds(view.record(self.name)):
            raise ReplicatorError(
                f"this home no longer holds the name {self.name}, so it cannot change the repo",
                hint=f"run this on another machine, or see {command('status')}",
                state=UNCHANGED,
                kind="displaced",
            )

    def displacement(self, view: View) -> Displacement:
        """How this home has lost its name, if it has. It then only receives."""
        record = view.record(self.name)
        if not self.name or self.holds(record):
            return ""
        if self.identity.copied:
            return "copied"
        return "retired" if record and record.retired else "replaced"

    def context(self, view: View, mode: Mode = Mode.SYNC) -> Context:
        return Context(
            instance=self.name if self.holds(view.record(self.name)) else "",
            root=str(self.home.root),
            aliases=self.home.aliases(),
            mode=mode,
            now=time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()),
            own_keys=self.settings.config.own,
            shared_keys=self.settings.config.shared,
            allowed=view.allowed,
            max_depth=self.settings.limits.depth,
            max_nodes=self.settings.limits.values,
        )

    # Reading the repo.

    def view(self, commit: str | None) -> View:
        files = self.store.files(commit) if commit else {}
        return View(commit, files, self.store, self.settings.limits.file_size, self.name)

    def last_seen(self) -> View:
        """The repo as this home last fetched or pushed it, from the cache."""
        return self.view(self.state.tip)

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

    def _fetch(self) -> View:
        state = self.state
        view = self.view(self.store.fetch(state.tip))
        news = self._news(view.tip)
        if state.repo and view.marker.repo != state.repo:
            raise _rewritten("is not the repo that this home joined" if view.marker.repo else f"has lost its {MARKER}")
        self._notice_others(view, news)
        follow_releases(self.home, self.store, view)
        undecided = self._settle_intents(view.tip, news)
        by_hand = state.by_hand or any(f"\n{TRAILER}" not in commit.message for commit in news)
        self.journal.set(repo=view.marker.repo, tip=view.tip, intents=undecided, by_hand=by_hand)
        return view

    def _news(self, tip: str | None) -> list[Commit]:
        """The commits since this home last looked. A first look has none, unless a push of ours may be among them."""
        seen = self.state.tip
        if tip is None:
            if seen:
                raise self._without_branch(seen)
            return []
        news = self.store.commits(tip, seen) if seen or self.state.intents else []
        if news is None and seen and self.store.remote_ends_at:
            raise _rewritten("is a shallow clone, whose history does not go back to the last synced commit")
        if news is None and seen:
            raise _rewritten("no longer has the last synced commit in its history")
        return news or []

    def _without_branch(self, seen: str) -> ReplicatorError:
        """The branch is gone. Another that stands where this home or the fleet last saw it is its new name."""
        branch, (tips, default) = self.settings.branch, self.store.branches()
        if not tips or branch in tips:  # An encrypted repo can go from a branch that stays.
            return _rewritten("has been emptied")
        known = {seen, *self.store.seen().values()}
        names = sorted(tips, key=lambda name: (tips[name] not in known, name != default, name))
        follow = command("init", "--branch", names[0])
        if tips[names[0]] in known:
            message, hint = f"the remote's branch {branch} was renamed to {names[0]}", f"follow it: {follow}"
        else:
            message = f"the remote's branch {branch} was renamed or deleted; it now has {listed(names)}"
            hint = f"if it was renamed: {follow}; to start it again: {command('init', '--rejoin')}"
        return ReplicatorError(message, hint=hint, state=UNCHANGED, kind="rewritten")

    def _notice_others(self, view: View, news: list[Commit]) -> None:
        """Before the new tip is stored, since after that the commits are no news."""
        record = view.record(self.name) if self.name and self.state.tip else None
        if record is None or record.retired or self.identity.copied:
            return
        forgotten = [commit for commit in reversed(news) if self._is_forgotten(commit)]
        if self.holds(record):
            was_used = bool(forgotten) or self.holder.is_foreign(self.store.token(self.name))
        else:
            was_used = bool(forgotten) and self._is_put_back_again(record, forgotten[0])
        if was_used:
            self.take_new_id(view, forgotten)

    def _is_forgotten(self, commit: Commit) -> bool:
        """Whether it was made under this home's name, and not by this home as it knows itself."""
        is_intended = any(intent["commit"] == commit.id for intent in self.state.intents)
        if is_intended or not commit.parents or not commit.message.endswith(f"\n{TRAILER}{self.name}"):
            return False
        # A fleet in another folder of the repo may have an instance of the same name.
        return bool(self.store.changes(commit.parents[0], commit.id))

    def _is_put_back_again(self, record: Record, first: Commit) -> bool:
        """Whether the name went to a successor of this home in a time that it has forgotten, and not to a twin."""
        if lineage(record.home) != lineage(self.identity.id) or self.holder.has_lost_to(first):
            return False
        return self.holds(self.last_seen().record(self.name))

    def _settle_intents(self, tip: str | None, news: list[Commit]) -> list[dict[str, Any]]:
        """Find out what became of the pushes whose answer was lost. Returns those that could still land."""
        landed, undecided = {commit.id for commit in news}, []
        for intent in self.state.intents:
            if intent["commit"] in landed:
                self.journal.advance(Advance(*intent["advance"]))
            elif intent["parent"] == tip:
                undecided.append(intent)  # The server may still be working on it.
        return undecided

    # Changing the repo.

    def send(
        self,
        view: View,
        changes: Mapping[str, str | None],
        read: Callable[[str], bytes],
        message: str,
        step: Advance | None,
        *,
        seen: bool = False,
    ) -> str | None:
        """Commit onto `view` and push; then the base takes `step`. Raises `LostRace`. A dry run makes no commit.

        With no `step` the state is not touched at all, since it is still about the repo that the home is leaving.
        With `seen`, the fleet is told that this home has all of the commit.
        """
        if self.settings.receive_only:
            raise receive_only()
        for path, entry in changes.items():
            if entry is not None and _is_excluded_from_repo(path):
                raise ReplicatorError(f"{path} is excluded and cannot enter the repo", state=UNCHANGED, kind="excluded")
        if is_on():
            return None
        text = f"{mask(message)}\n\n{self._claim_in(view)}{TRAILER}{self.name}\n"
        commit = self.store.commit(view.tip, changes, read, text, self.name, int(time.time()))
        if step is not None:
            self.journal.intend(commit, view.tip, step)
        if not self.store.push(commit, view.tip, self.name if seen else ""):
            raise LostRace  # The intent stays: the next fetch shows for certain what became of the commit.
        if step is not None:
            self.journal.advance(step)
            self.journal.set(intents=[], tip=commit)
            self.journal.checkpoint()
        return commit

    def _claim_in(self, view: View) -> str:
        record = view.record(self.name) if self.holder.now.noticed else None
        return claim_line(self.store.token(self.name)) if record and record.home != self.identity.id else ""

    def publish(self, edit: Callable[[View], Mapping[str, bytes | None]], message: str) -> str | None:
        """Change files in the remote, on whatever its tip is by then. `None` if that makes no commit."""

        def attempt() -> str | None:
            view = self.fetch()
            wanted = edit(view)
            entries = {path: None if data is None else entry_of(data) for path, data in wanted.items()}
            changes = {path: entry for path, entry in entries.items() if view.files.get(path) != entry}
            blobs = {blob_id(data): data for data in wanted.values() if data is not None}
            return self.send(view, changes, blobs.__getitem__, message, Advance.none()) if changes else None

        return until_landed(attempt)


def until_landed(attempt: Callable[[], T]) -> T:
    """Repeat work that ends in a push for as long as it loses the race, with a growing, random pause."""
    for number in range(_TRIES):
        with suppress(LostRace):
            return attempt()
        import random

        time.sleep(random.uniform(0, min(0.05 * 2**number, 3)))
    raise RemoteError(
        f"other writers came first on each of {_TRIES} tries", hint="run again", kind="contended", transient=True
    )


def not_joined(home: Home) -> ReplicatorError:
    return ReplicatorError(
        f"{home.root} has not joined a repo", hint=f"run {command('init', Placeholder('[REMOTE]'))}", kind="not-joined"
    )


def _is_excluded_from_repo(path: str) -> bool:
    """An instance's folder may hold a `.replicator/`, for its saved settings. No other place may."""
    name, inner = split_instance(path)
    return is_excluded(f"{name}/{inner.removeprefix(f'{STATE_FOLDER}/')}" if name else path)


def _rewritten(how: str) -> ReplicatorError:
    hint = f"if that was deliberate, preview with: {command('init', '--rejoin', '--dry-run')}"
    hint += f"\nafter a purge, run instead: {command('init', '--rejoin', '--purged')}"
    return ReplicatorError(f"the remote {how}", hint=hint, state=UNCHANGED, kind="rewritten")
