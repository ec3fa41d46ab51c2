"""Joining a repo under a name. Nothing in the home changes until the remote has answered and the name is free."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from os import urandom
from typing import Any

from replicator.engine.identity import Identity, checked_name, name_of_machine, new_identity, save_identity
from replicator.engine.observe import SETUP_FILES
from replicator.engine.session import PERSON_WAIT, Session
from replicator.git.address import parse_address
from replicator.home import STATE_FOLDER, Home, default_remote
from replicator.operations.addresses import inside_home
from replicator.operations.adopt import adopt, folder_to_join
from replicator.operations.branches import follow_default_branch, other_branches, starting_a_branch
from replicator.operations.encryption import (
    Keying,
    explaining_a_new_key,
    find_encrypted,
    is_a_move,
    keep_key,
    move_history,
    with_key,
)
from replicator.operations.limits import Limiting, account_of_limits, refuse_what_needs_a_write, with_limits
from replicator.operations.lost_state import note_joined, refuse_if_state_is_lost
from replicator.plan.past import Circumstances
from replicator.plan.state import State
from replicator.repo.records import MARKER, RECORD, Record, encoded, folder_of
from replicator.repo.view import View
from replicator.settings.file import load_settings, parse_settings, save_settings
from replicator.settings.key import drop_other_copies
from replicator.settings.schema import Settings
from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.loading import load_json
from replicator.system import disk
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.hints import Placeholder, command, see_help

_PLACE = ("remote", "branch", "subdir")
_MODES = ("encryption", "receive_only", "only")


@dataclass(frozen=True)
class Joining:
    """What a person asked for. `None` keeps what the home has, else takes the default."""

    remote: str | None = None
    name: str | None = None
    branch: str | None = None
    subdir: str | None = None
    rejoin: bool = False
    """Forget the base: the remote was rewritten, or this home was moved."""
    restoring: bool = False
    """Become the named instance, even if another home holds the name."""
    keying: Keying = Keying()
    limiting: Limiting = Limiting()


def settings_for(home: Home, joining: Joining) -> Settings:
    """The home's settings as they will be. The name is empty if it is still to be chosen."""
    old = load_settings(home.require())
    if not (joining.remote or old.remote):
        refuse_if_state_is_lost(home)
    placed = old._replace(
        remote=parse_address(joining.remote or old.remote or str(default_remote())).text,
        name=checked_name(joining.name) if joining.name is not None else old.name,
        branch=joining.branch or old.branch,
        subdir=old.subdir if joining.subdir is None else joining.subdir.strip("/"),
    )
    return with_limits(home, with_key(home, placed, joining.keying), joining.limiting)


def join(session: Session, joining: Joining) -> list[str]:
    """Make the session's home a member. Returns what the person should know about it."""
    old = load_settings(session.home)
    moved = any(getattr(old, name) != getattr(session.settings, name) for name in _PLACE)
    messages: list[str] = []
    with explaining_a_new_key(session.home, joining.keying):
        view, fresh = _find_agent(session, joining, old, moved, messages)
    session.settings = session.settings._replace(name=session.name or _free_name(session, view, messages))
    refuse_what_needs_a_write(session, view)
    identity = _identity(session, view, joining, old.name)
    messages += [*_warnings(session, view), *account_of_limits(session, view)]
    keep_key(session, joining.keying, messages)
    if view.files and MARKER not in view.files:
        # Before the settings are saved: a plain sync would take the backup for a shared tree as it is.
        view = adopt(session, view, messages)
    if fresh:
        # Own values stay own; everything else merges as on a first join.
        kept = State(standings=session.state.standings, generation=session.state.generation, tip=view.tip)
        session.journal.set(**vars(kept))
        session.circumstances.set(Circumstances(joining=True))
    becomes_another = joining.restoring and (moved or old.name != session.name)
    setup = _saved_setup(session, view, messages) if becomes_another else {}
    if joining.restoring:
        session.journal.set(unfinished={"command": "restore"})
    session.holder.start_anew(identity, forget=fresh or joining.restoring)
    _save_membership(session, identity, setup)
    if not session.settings.receive_only:
        session.publish(lambda view: _claim(session, view), f"{session.name}: join")
    if joining.restoring:
        session.holder.set(session.holder.now._replace(noticed=False))  # Taking the name over is what was asked for.
    if not session.dry_run:
        session.holder.renew(session.store, session.name)
    note_joined(session.home, session.settings)
    return messages


def join_by_default(session: Session) -> list[str]:
    """A join that nobody asked for is always told, since the home may have had another remote and lost all trace."""
    messages = join(session, Joining())
    return [f"{'Would join' if session.dry_run else 'Joined'} {session.settings.remote} as {session.name}.", *messages]


@contextmanager
def as_if_joined(home: Home) -> Iterator[Session]:
    """A dry run's session. A home that has not joined is seen as its first sync would find it."""
    settings = None if home.require().settings_file.exists() else settings_for(home, Joining())
    with Session(home, PERSON_WAIT, dry_run=True, settings=settings) as session:
        if settings:
            join(session, Joining())
        yield session


def _warnings(session: Session, view: View) -> Iterator[str]:
    name, record = session.name, view.record(session.name)
    if record and record.retired:
        again = command("jobs", "retire", name)
        yield f"{name} was retired, and this makes it active again. The jobs that it handed on stay where they are."
        yield f"If that is not meant: {again}"
    if problem := inside_home(session.home, session.settings.remote):
        yield f"warning: {problem}; join one elsewhere: {command('init', Placeholder('REMOTE'))}"


def _find_agent(
    session: Session, joining: Joining, old: Settings, moved: bool, messages: list[str]
) -> tuple[View, bool]:
    """The tip of the branch and folder to join, and whether the home's base says nothing about it."""
    if not joining.restoring:
        session.store.create_remote()
    if is_a_move(old, session.settings, joining.keying) and not (joining.rejoin or joining.restoring):
        move_history(session, old, joining.keying, messages)
    view, fresh = _look(session, forget=joining.rejoin or not old.name, moved=moved)
    settings = session.settings
    is_new_place = fresh and (moved or not old.name)
    branch_is_named = joining.branch is not None or settings.branch != Settings().branch
    if is_new_place and session.imagined is None and not branch_is_named:
        view = follow_default_branch(session, view, messages)
    if settings.encryption and view.tip is None and session.imagined is None:
        view = find_encrypted(session, may_search=joining.subdir is None and not settings.subdir, messages=messages)
    if is_new_place and session.imagined is None:
        view = _locate(session, view, joining, messages)
    is_missing = view.tip is None and session.imagined is None
    if joining.restoring and view.tip is None:
        others = other_branches(session) if is_missing else ""
        raise ReplicatorError(
            f"there is nothing to restore on branch {session.settings.branch} of {session.settings.remote}",
            hint="check the address and --branch" + (f"; {others}" if others else ""),
            state=UNCHANGED,
            kind="empty-remote",
        )
    if is_missing and joining.branch is None:
        messages += starting_a_branch(session)
    return view, fresh


def _save_membership(session: Session, identity: Identity, setup: dict[str, bytes]) -> None:
    """The settings come last: until they are there, the home is not a member and a crash leaves it as it was."""
    home, where = session.home, {key: getattr(session.settings, key) for key in (*_PLACE, "name")}
    text = decode(setup["settings.yaml"]) if "settings.yaml" in setup else None
    written = load_settings(home)
    if text is not None:
        written = parse_settings(text.encode(), f"the saved settings of {session.name}")
        _sign_as(session, written)
    modes = _modes(session.settings, written, from_the_repo=text is not None)
    if text is not None:
        session.settings = written._replace(**where, offered_key=session.settings.offered_key)
    session.settings = session.settings._replace(**modes)
    session.identity = identity
    session.journal.checkpoint()
    save_identity(home, identity)
    for name in setup.keys() - {"settings.yaml"}:
        disk.replace_file(home.state_dir / name, setup[name])
    save_settings(home, where | modes, text)
    drop_other_copies(home, session.settings.encryption)


def _sign_as(session: Session, saved: Settings) -> None:
    """A host that checks authors or signatures does so on the commit that claims the name too."""
    author, key = saved.network.author, saved.network.signing_key
    if author or key:
        network = session.settings.network._replace(author=author, signing_key=key)
        session.reopen(session.settings._replace(network=network))


def _modes(wanted: Settings, written: Settings, *, from_the_repo: bool) -> dict[str, Any]:
    """Those that have to be written. The others are left out, since a release that knows none refuses their names."""
    modes = {name: getattr(wanted, name) for name in _MODES if getattr(wanted, name) != getattr(written, name)}
    if from_the_repo and not wanted.only:
        modes.pop("only", None)  # The instance follows what it did before.
    return modes


def _look(session: Session, *, forget: bool, moved: bool) -> tuple[View, bool]:
    """The remote's tip, and whether the base says nothing about it. The state is left as it is if that fails."""
    if session.imagined:
        return session.imagined, False  # A dry run has not copied the history, and goes on as if it had.
    would_be_made = session.dry_run and session.store.is_to_be_made()
    if not forget and not (moved and would_be_made):
        try:
            return session.fetch(), False
        except ReplicatorError as error:
            # A new address is no surprise if it has another history, or none yet.
            if not (moved and error.kind in ("rewritten", "no-repo")):
                raise
    session.store.reset()
    if would_be_made:
        # A real join would have made this local remote just now.
        session.imagined = session.view(None)
        return session.view(None), True
    return session.view(session.store.fetch(None)), True


def _locate(session: Session, view: View, joining: Joining, messages: list[str]) -> View:
    """Turn to the folder that holds the agent, unless the person named it."""
    settings = session.settings
    folder_is_named = joining.subdir is not None or bool(settings.subdir)
    if view.files and MARKER not in view.files and not folder_is_named and (folder := folder_to_join(view)):
        session.reopen(session.settings._replace(subdir=folder))
        view = session.view(view.tip)
        if MARKER in view.files:
            messages.append(f"Found the agent in {folder}/ of the repo.")
    return view


def _free_name(session: Session, view: View, messages: list[str]) -> str:
    machine = name_of_machine()
    names = (machine if number == 1 else f"{machine}-{number}" for number in count(1))
    name = next(name for name in names if session.holds(view.record(name)) or not view.record(name))
    if name != machine:
        messages.append(f"Another home is {machine}. If this one replaces it, {see_help('restore')}")
    return name


def _identity(session: Session, view: View, joining: Joining, old_name: str) -> Identity:
    name, record = session.name, view.record(session.name)
    previous = view.record(old_name) if old_name not in ("", name) else None
    if previous and session.holds(previous) and not joining.restoring:
        raise ReplicatorError(
            f"this home is already {old_name} in this repo",
            hint=f"to give that name up first: {command('jobs', 'retire', old_name)}",
            state=UNCHANGED,
            kind="already-joined",
        )
    if session.holds(record):
        return session.identity
    is_free = record is None or record.retired
    takes_it_over = joining.restoring or (joining.rejoin and name == old_name)
    if is_free or takes_it_over:
        return new_identity(record.home if record else "")
    raise ReplicatorError(
        f"another home holds the name {name}",
        # The way to take the name over is not given to paste, since it replaces this home's files and stops the other.
        hint=f"if this machine replaces that one, {see_help('restore')}\n"
        f"else give it a name of its own, such as --name {name}-2",
        state=UNCHANGED,
        kind="name-taken",
    )


def _saved_setup(session: Session, view: View, messages: list[str]) -> dict[str, bytes]:
    """Our own files as the instance saved them. A damaged one must not stop a restore."""
    files = {}
    for name in SETUP_FILES:
        try:
            if (data := view.read(f"{folder_of(session.name)}{STATE_FOLDER}/{name}")) is not None:
                if name == "settings.yaml":
                    parse_settings(data, name)
                else:
                    load_json(decode(data))
                files[name] = data
        except (Unreadable, ReplicatorError) as error:
            if isinstance(error, ReplicatorError) and error.kind != "settings":
                raise
            messages.append(f"The saved {name} of {session.name} is not used: {error}")
    return files


def _claim(session: Session, view: View) -> dict[str, bytes]:
    record = view.record(session.name) or Record()
    if record.home not in ("", session.identity.id, session.identity.replaces):
        raise ReplicatorError(
            f"another home took the name {session.name} just now",
            hint=f"run {command('init', '--name', 'OTHER')}",
            kind="name-taken",
        )
    files = {folder_of(session.name) + RECORD: encoded(replace(record, home=session.identity.id, retired=False))}
    if not view.marker.repo:
        files[MARKER] = encoded(replace(view.marker, repo=urandom(16).hex()))
    return files
