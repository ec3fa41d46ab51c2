"""Holds a profile whose folder is gone, which may have been deleted or lost."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from replicator.catalog import profile_of
from replicator.plan.deletion_guard import wipe
from replicator.plan.model import Given
from replicator.strategies.blobs import enclosing
from replicator.strategies.model import WHOLE, Cause, Mode, Standing


def with_deleted_profiles_held(given: Given) -> Given:
    """A profile whose folder is gone neither comes back nor goes from the fleet until a person says which."""
    if given.mode is Mode.RESTORE:
        return given
    in_profiles = (path for path in (*given.state.files, *given.state.units) if path.startswith("profiles/"))
    # What an undo took away is not lost, even if it was all that the profile had.
    not_undone = (path for path in in_profiles if Standing.UNDONE not in given.state.before(path).values())
    synced = _profiles_with_any(not_undone, given.syncs)
    # A scheduler that is still running makes the folder again, with an empty cron/ in it.
    present = [profile for profile in given.scan.profiles if profile not in synced & given.scan.hollow]
    held = {}
    for profile in sorted(synced.difference(present)):
        if not given.request.allow_deletes and (files := _files_of_deleted_profile(given, profile)):
            held[profile.rstrip("/")] = wipe(f"the profile is gone, and the repo has {files:,} of its files")
    return replace(given, scan=replace(given.scan, profiles=present, held=given.scan.held | held))


def holds_of_deleted_profiles(given: Given) -> dict[str, dict[str, str]]:
    """The standings that keep a deleted profile's units held, should a new profile of that name be made meanwhile."""
    gone = {path for path, why in given.scan.held.items() if why.cause is Cause.WIPE}
    state, standings = given.state, {}
    for path in (*state.files, *state.units) if gone else ():
        if enclosing(path, gone):
            before = state.standings.get(path, {})
            held = dict.fromkeys(state.units.get(path, [WHOLE]), Standing.HELD.value) | before
            if held != before:
                standings[path] = held
    return standings


def _profiles_with_any(paths: Iterable[str], counts: Callable[[str], bool]) -> set[str]:
    profiles: set[str] = set()
    for path in paths:
        if profile_of(path) not in profiles and counts(path):
            profiles.add(profile_of(path))
    return profiles


def _files_of_deleted_profile(given: Given, profile: str) -> int:
    """How many the repo has. 0 also if the profile was merely not looked at, or a person is bringing it back."""
    not_looked_at = enclosing(profile.rstrip("/"), given.scan.held)
    being_resolved = any(path.startswith(profile) for path, _ in given.request.choices)
    if not_looked_at or being_resolved:
        return 0
    return sum(bool(given.catalog.place_of_stored(path)) for path in given.view.files if path.startswith(profile))
