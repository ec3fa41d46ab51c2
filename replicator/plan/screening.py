"""Holds the files of a tree that must not leave the home, or enter it: secrets, links, and what does not parse."""

import sys

from replicator.catalog import IGNORE_FILE
from replicator.plan.model import Given, Moved, held_for
from replicator.plan.notes import WIPE, Note
from replicator.plan.state import WHOLE
from replicator.strategies.blobs import EMPTY_BLOB, blob_of, is_file
from replicator.strategies.files.names import windows_forbids
from replicator.strategies.model import Context, Mode, Sides, Standing, Unreadable
from replicator.strategies.skills.merge import MANIFEST
from replicator.strategies.text.secrets import find_secrets
from replicator.strategies.text.validity import DEEPEST_FOLDER, has_conflict_markers, problem

CHANGED = "it changed during the run"
WORTH_HASTE = 100


def screened(given: Given, sides: Sides, path: str, incoming: str | None) -> Note | None:
    """Why the file is held, if it is. `incoming` is the entry that would enter the home."""
    if given.request.undoing:
        return None
    try:
        return _outgoing(given, sides, path) or (_incoming(given, sides, path, incoming) if incoming else None)
    except Moved:
        return _held(path, CHANGED)
    except Unreadable as error:
        return _held(path, f"the remote's version is not used: {error}")


def screened_late(given: Given, sides: Sides) -> set[str]:
    """The files that are simply new here, if they are many and no other verdict depends on whether they are held.

    One does when a skill moves, since edits follow it only if all of its files can.
    """
    if not given.hasty or given.request.choices:
        return set()
    skills = (path for path in sides.base if path.endswith(f"/{MANIFEST}"))
    new = sides.remote.keys() - sides.local.keys() - sides.base.keys() - sides.before.keys() - {IGNORE_FILE}
    if len(new) < WORTH_HASTE or not all(path in sides.local and path in sides.remote for path in skills):
        return set()
    return {path for path in new if not _unfit(path, sides.remote[path])}


def harmless(data: bytes, context: Context) -> bytes:
    """The content of a new file, if `screened` would surely let it in. Otherwise raises `Unreadable`."""
    if find_secrets(data, context.allowed) or has_conflict_markers(data):
        raise Unreadable("it must be screened")
    return data


def _outgoing(given: Given, sides: Sides, path: str) -> Note | None:
    base, local, remote = sides.of(path)
    choice = given.choice(path, WHOLE)
    if given.mode is Mode.RESTORE:
        # A secret kept this version out of the repo, so the home has the only one.
        replaced = not choice and local != remote and (remote or path in sides.before)
        return _secret_in(given, path, local) if local and replaced else None
    value = choice.value if choice else local
    # A secret that the remote has too must not become the base, or masking it there would mask it here.
    news = value != base or (value != remote and (choice or path in sides.before))
    if value is None or not news or given.mode is Mode.ADD:
        return None
    if note := _secret_in(given, path, value):
        return note
    emptied = blob_of(value) == EMPTY_BLOB and value != remote and base and path.endswith(f"/{MANIFEST}")
    return _held(path, WIPE) if emptied and not (choice or given.request.allow_deletes) else None


def _secret_in(given: Given, path: str, entry: str) -> Note | None:
    if findings := find_secrets(path, given.context.allowed):
        return held_for(findings, path, WHOLE, path, "its name")
    findings = find_secrets(given.contents.read(blob_of(entry)), given.context.allowed)
    return held_for(findings, path, WHOLE, path) if findings else None


def _incoming(given: Given, sides: Sides, path: str, entry: str) -> Note | None:
    if unfit := _unfit(path, entry):
        raise Unreadable(unfit)
    data, local, context = given.contents.read(blob_of(entry)), sides.local.get(path), given.context
    if findings := find_secrets(data, context.allowed):
        return held_for(findings, path, WHOLE, path, "the remote's version")
    chosen = given.choice(path, WHOLE) and given.mode is not Mode.RESTORE
    if chosen or not (local or path == IGNORE_FILE or has_conflict_markers(data)):
        return None
    why = problem(path, data, context)
    if why and not (local and problem(path, given.contents.read(blob_of(local)), context)):
        raise Unreadable(why)
    return None


def _unfit(path: str, entry: str) -> str:
    if not is_file(entry):
        return "it is a link or a submodule; hermes-replicator doctor --fix drops it"
    if path.count("/") > DEEPEST_FOLDER:
        return f"it is over {DEEPEST_FOLDER} folders deep"
    return "Windows does not allow its name" if sys.platform == "win32" and windows_forbids(path) else ""


def _held(path: str, reason: str) -> Note:
    return Note(path, WHOLE, path, Standing.HELD, reason)
