"""What a join does about encryption: find the key, start a repo, and move a fleet's history into one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from replicator.catalog import Catalog
from replicator.engine.session import Session
from replicator.git.address import parse_address
from replicator.git.model import only_encrypted_folder
from replicator.home import Home
from replicator.operations.addresses import words_to_join
from replicator.repo.records import is_from_the_forge
from replicator.repo.standbys import standbys_if_readable
from replicator.repo.view import View
from replicator.settings.fields import Duration
from replicator.settings.key import KEY_VARIABLE, RepoKey, file_of, keep_copy, kept_key, read_key
from replicator.settings.schema import Settings
from replicator.system import disk
from replicator.system.errors import UNCHANGED, RemoteError, ReplicatorError, UsageError
from replicator.system.hints import Placeholder, command
from replicator.system.words import listed


class Keying(NamedTuple):
    """What a person asked for."""

    key_file: str | None = None
    encrypt: bool = False
    """Make the key if its file is missing, and take the fleet's history along."""

    def given(self, home: Home) -> tuple[str, str] | None:
        """The key or its file, and where that was said."""
        if self.key_file is not None:
            return self.key_file, "--key-file"
        value = home.secret(KEY_VARIABLE)
        return (value, KEY_VARIABLE) if value else None

    def file(self, home: Home) -> Path | None:
        given = self.given(home)
        return file_of(given[0]) if given else None

    def file_to_make(self, home: Home) -> Path | None:
        file = self.file(home)
        return file if self.encrypt and file and not os.path.lexists(file) else None


def with_key(home: Home, settings: Settings, keying: Keying) -> Settings:
    """A home that has a key goes on with it wherever it turns, so it never sends in the clear by an oversight."""
    given = keying.given(home)
    if keying.file_to_make(home):
        key = RepoKey.new()  # It is written only once the remote has proved empty.
    elif given:
        key = read_key(*given)
    elif settings.encryption:
        key = kept_key(home, settings.encryption)
    elif keying.encrypt:
        raise UsageError("--encrypt needs a file for the key", hint="add --key-file FILE; a missing one is made")
    else:
        return settings
    if (inner := _within(home, keying.file(home))) and Catalog(settings).place(inner):
        raise ReplicatorError(
            f"the key's file {inner} lies in a part of the home that syncs",
            hint="keep it outside the home",
            state=UNCHANGED,
            kind="bad-key",
        )
    return settings._replace(encryption=key.id, offered_key=key)


@contextmanager
def explaining_a_new_key(home: Home, keying: Keying) -> Iterator[None]:
    """A key that was made a moment ago opens nothing, and "wrong key" would not say why."""
    try:
        yield
    except ReplicatorError as error:
        if error.kind != "wrong-key" or not keying.file_to_make(home):
            raise
        raise ReplicatorError(
            f"the repo is encrypted already, and there is no file {keying.file(home)}",
            hint="give the repo's own key; to move the fleet to a new key, name a new, empty remote",
            state=UNCHANGED,
            kind="wrong-key",
        ) from None


def find_encrypted(session: Session, *, may_search: bool, messages: list[str]) -> View:
    """For a folder of the remote in which the store has just found no encrypted repo: the one further down, if any."""
    paths = session.store.host_files()
    if may_search and (folder := only_encrypted_folder(paths)):
        session.reopen(session.settings._replace(subdir=folder))
        messages.append(f"Found the agent in {folder}/ of the repo.")
        return session.view(session.store.fetch(None))
    if others := [path for path in paths if not is_from_the_forge(path)]:
        raise ReplicatorError(
            f"an encrypted repo needs a place of its own, and the remote has {listed(others, 3)} there",
            hint="name an empty remote, or a folder with --subdir",
            state=UNCHANGED,
            kind="not-encrypted",
        )
    return session.view(None)


def is_a_move(old: Settings, new: Settings, keying: Keying) -> bool:
    """Whether a member asks for its fleet to go on under a key, or under another, at a new place."""
    is_elsewhere = (old.remote, old.branch, old.subdir) != (new.remote, new.branch, new.subdir)
    wants_it = keying.encrypt or old.encryption != new.encryption
    return bool(old.name) and is_elsewhere and wants_it and not new.receive_only


def move_history(session: Session, old: Settings, keying: Keying, messages: list[str]) -> None:
    """Copy the old remote's history, unless another machine has. Commits keep their ids, so every base stays true."""
    new = session.settings
    if not (session.dry_run and session.store.is_to_be_made()):
        if session.store.fetch(None):
            return
        find_encrypted(session, may_search=False, messages=messages)
    if old.subdir != new.subdir:
        raise UsageError("the history can only move to the same folder", hint="leave --subdir out")
    view, count = _whole_history(session, old)
    session.reopen(new)
    if session.dry_run:
        session.imagined = session.view(view.tip)
    elif view.tip:
        keep_key(session, keying, messages)
        # If another machine is first with the same history, the join that follows finds it.
        session.store.push(view.tip, None)
    follow = command("init", *words_to_join(new._replace(name="")))
    messages += [
        f"{'Would copy' if session.dry_run else 'Copied'} the history, {count:,} commits, from {old.remote}.",
        f"Each other machine goes on with the old repo until it runs: {follow}",
        "Then delete the old repo: it stays as readable as it was.",
        *_standby_warnings(view),
    ]


def _standby_warnings(view: View) -> list[str]:
    """A machine on one repo hears nothing of one on the other, and takes it for dead."""
    pairs = {(one.owner, one.standby, one.after) for one in standbys_if_readable(view).values()}
    return [
        f"warning: {standby} stands by for {owner}. Move the two within {Duration(after)} of each other, "
        "or both fire the job until they have moved."
        for owner, standby, after in sorted(pairs)
    ]


def _whole_history(session: Session, old: Settings) -> tuple[View, int]:
    session.reopen(old)

    def fetch() -> tuple[View, int]:
        view = session.fetch()
        return view, len(session.store.commits(view.tip, None) or ()) if view.tip else 0

    try:
        return session.healing(fetch)
    except RemoteError as error:
        error.message = f"the history cannot be copied from the old remote: {error.message}"
        error.hint = f"{error.hint}; or start without the history, by adding --rejoin"
        raise


def encrypt_history(session: Session, clone: str) -> None:
    """Fill the home's emptied repo from a plain clone of it, in which git filter-repo has rewritten the history."""
    settings = session.settings
    if not settings.encryption:
        raise UsageError("--history is for an encrypted repo", hint="push the purged clone with git instead")
    session.reopen(settings._replace(remote=parse_address(clone).text, encryption=""))
    view = session.view(session.store.fetch(None))
    if view.tip is None or view.marker.repo != session.state.repo:
        raise ReplicatorError(
            f"{clone} does not have this fleet's branch {settings.branch}",
            hint=f"follow the steps of {command('doctor', '--purge', Placeholder('FILE'))}",
            state=UNCHANGED,
            kind="source",
        )
    session.store.commits(view.tip, None)
    if session.dry_run:
        session.imagined = view  # The rest goes on with the clone, as if it had been sent.
        return
    session.reopen(settings)
    there = session.store.fetch(None)
    is_done = there is not None and session.store.commits(there, view.tip) is not None
    if not is_done and (there or not session.store.push(view.tip, None)):
        raise ReplicatorError(
            "the remote has not been emptied, so it still has the old history",
            hint="run the earlier steps of the purge first",
            state=UNCHANGED,
            kind="conflict",
        )


def keep_key(session: Session, keying: Keying, messages: list[str]) -> None:
    """Before anything is encrypted with it, and before the settings name it."""
    home, key = session.home, session.settings.offered_key
    if key is None:
        return
    if file := keying.file_to_make(home):
        disk.make_folders(file.parent)
        disk.write_new(file, key.as_file())
        disk.flush_path(file.parent)
        messages += [
            f"{'Would make' if session.dry_run else 'Made'} the key {file}. Without it nothing comes back: "
            "nobody can open the repo, and no one can reset it.",
            "Keep a copy off this machine, such as in a password manager. Each other machine needs it once.",
        ]
        if _within(home, file):
            messages.append("warning: that file lies inside the home, and would be lost with it")
    keep_copy(home, key)


def _within(home: Home, file: Path | None) -> str:
    """The file's path in the home. Empty if it lies outside."""
    root = home.root.resolve()
    if file is None or not file.resolve().is_relative_to(root):
        return ""
    return file.resolve().relative_to(root).as_posix()
