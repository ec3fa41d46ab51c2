"""Keeps a home that has lost our folder from passing for a new one, by the evidence that outlives the folder.

Such a home knows no remote, and would join the default one: nothing would reach its fleet any more, stale content there
would revive deletions, and its jobs would fire beside those of the real fleet.
"""

from contextlib import suppress
from pathlib import Path

from replicator.home import STATE_FOLDER, Home, default_remote
from replicator.operations.addresses import words_to_join
from replicator.settings.schema import Settings
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.hints import Placeholder, command
from replicator.system.stored import Format

_FORMAT = Format()
_LAUNCHER = "scripts/hermes-replicator-tick.py"


def note_joined(home: Home, settings: Settings) -> None:
    """Note beside the default remote, outside the home, which other remote the home syncs with."""
    before = _FORMAT.load_if_readable(_file())
    notes = {root: words for root, words in before.items() if root != str(home.root)}
    if settings.remote != str(default_remote()):
        notes[str(home.root)] = words_to_join(settings)
    if notes != before:
        with suppress(OSError):  # A container's user may have no folder to write in.
            _FORMAT.save(_file(), notes)


def refuse_if_state_is_lost(home: Home) -> None:
    """For a home without settings that is about to join the default remote."""
    words = _FORMAT.load_if_readable(_file()).get(str(home.root))
    if words and isinstance(words, list):
        evidence = f"it last synced with {words[0]}, not with the default remote"
        way_back = command("init" if "--receive-only" in words else "restore", *map(str, words))
    elif not default_remote().exists() and (trace := _trace_in(home)):
        evidence = f"its {trace} shows that it has synced before, and not with a repo on this machine"
        way_back = command("restore", Placeholder("REMOTE"), "--name", Placeholder("NAME"))
    else:
        return
    raise ReplicatorError(
        f"{home.root} has no settings, but {evidence}",
        hint=f"to bring it back: {way_back}",
        state=f"{UNCHANGED}\nIf it is a new home, start with: {command('init', str(default_remote()))}",
        kind="not-joined",
    )


def _trace_in(home: Home) -> str:
    """A file that only a member of a fleet has. A new container has nothing else to go by."""
    state = _FORMAT.load_if_readable(home.state_dir / "state.json")
    if state.get("files") or state.get("units"):
        return f"{STATE_FOLDER}/state.json"
    # A schedule may be installed before the first sync, but then its record is there too.
    if (home.root / _LAUNCHER).exists() and not (home.state_dir / "schedule.json").exists():
        return _LAUNCHER
    return ""


def _file() -> Path:
    return default_remote().with_name("moved.json")
