"""What a join does for a limited machine: one that follows only some paths, or only receives."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from replicator.catalog import Catalog, profile_of
from replicator.engine.session import Session
from replicator.home import Home
from replicator.repo.records import MARKER
from replicator.repo.view import View
from replicator.selection import Only
from replicator.settings.schema import Settings
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import command
from replicator.system.words import listed


class Limiting(NamedTuple):
    """What a person asked for. `None` keeps what the home has."""

    only: tuple[str, ...] | None = None
    receive_only: bool | None = None


def with_limits(home: Home, settings: Settings, limiting: Limiting) -> Settings:
    if limiting.receive_only is not None:
        settings = settings._replace(receive_only=limiting.receive_only)
    if limiting.only is not None:
        catalog = Catalog(settings._replace(only=()))
        paths = [_checked_path(home, catalog, path) for path in limiting.only]
        settings = settings._replace(only=() if "" in paths else tuple(dict.fromkeys(paths)))
    return settings


def _checked_path(home: Home, catalog: Catalog, given: str) -> str:
    """Relative to the home. Empty for all of it."""
    path = Path(given)
    inner = (path.relative_to(home.root) if path.is_relative_to(home.root) else path).as_posix()
    if given and inner == ".":
        return ""
    around = (place.path for place in catalog.places(profile_of(f"{inner}/")))
    holds_some = inner == "profiles" or any(artifact.startswith(f"{inner}/") for artifact in around)
    is_literal = not any(sign in inner for sign in "#*?")
    if not (is_literal and (holds_some or catalog.place(inner) or catalog.place(f"{inner}/"))):
        raise UsageError(
            f"--only takes a file or folder of the home that syncs, and {given!r} is none",
            hint="give one such as skills/work or SOUL.md; . is the whole home",
        )
    return inner


def refuse_what_needs_a_write(session: Session, view: View) -> None:
    """A home that only receives can start no repo, and cannot tell the holder of a name to give it up."""
    if not session.settings.receive_only:
        return
    if MARKER not in view.files:
        raise ReplicatorError(
            f"there is no fleet to follow on branch {session.settings.branch} of {session.settings.remote}",
            hint="check the address, or run init on a machine that sends first",
            state=UNCHANGED,
            kind="empty-remote",
        )
    record = view.record(session.name)
    if record and not session.holds(record) and not session.home.is_scratch:
        raise ReplicatorError(
            f"the name {session.name} is another instance's, and a home that only receives cannot take it over",
            hint="choose another with --name",
            state=UNCHANGED,
            kind="name-taken",
        )


def account_of_limits(session: Session, view: View) -> Iterator[str]:
    settings = session.settings
    if settings.only:
        yield f"This machine follows only {listed(settings.only, len(settings.only))}."
        catalog = Catalog(settings)
        there = [place.in_home(path) for path in view.files if (place := catalog.place_of_stored(path))]
        empty = [path for path in settings.only if all(map(Only([path]).drops, there))]
        if empty and settings.receive_only:
            yield f"warning: the repo has nothing at {listed(empty)} yet"
    if settings.receive_only:
        yield "It only receives: it sends nothing that it holds, so what it learns is not backed up."
        if view.record(session.name):
            move = command("jobs", "move", "--help")
            yield f"The fleet will no longer hear from {session.name}. Hand on any jobs that it owns: {move}"
    if settings.only or settings.receive_only:
        yield (
            "This machine can still read the whole repo, with its history, and keeps a copy in .replicator/cache. "
            "The limits are settings: only a read-only login keeps its user from writing."
        )
