"""A note beside the default remote for each home that left it.

After a wipe a home knows no remote, and would join the default one again: its stale content would revive deletions,
and its jobs would fire beside those of the real fleet.
"""

from contextlib import suppress
from pathlib import Path

from replicator.home import Home, default_remote
from replicator.settings.schema import Settings
from replicator.system.errors import UNCHANGED, ReplicatorError
from replicator.system.hints import command
from replicator.system.stored import Format

_FORMAT = Format()


def note_joined(home: Home, settings: Settings) -> None:
    """Needed only where there is a default remote to fall back on."""
    if default_remote().exists():
        notes = _FORMAT.load_if_readable(_file())
        notes.pop(str(home.root), None)
        if settings.remote != str(default_remote()):
            words = [settings.remote, "--name", settings.name]
            if settings.branch != Settings().branch:
                words += ["--branch", settings.branch]
            if settings.subdir:
                words += ["--subdir", settings.subdir]
            notes[str(home.root)] = words
        with suppress(OSError):
            _FORMAT.save(_file(), notes)


def refuse_if_moved(home: Home) -> None:
    if words := _FORMAT.load_if_readable(_file()).get(str(home.root)):
        raise ReplicatorError(
            f"{home.root} has no settings, but it last synced with {words[0]}, not with the default remote",
            hint=f"to bring it back: {command('restore', *map(str, words))}",
            state=UNCHANGED,
            kind="not-joined",
        )


def _file() -> Path:
    return default_remote().with_name("moved.json")
