"""What Hermes after 0.19 asks of a folder under `profiles/` before it takes it for a profile.

A profile is named as everywhere, `profiles/NAME/`, and so are the paths: relative to the home at `root`.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from replicator.catalog import CONFIG
from replicator.system.junctions import is_link, walk

STAND_IN = b"# Hermes takes a folder for a profile only if it has a file such as this one.\n"
"""A config with no key in it, which counts as no config and so never syncs."""

_IDENTIFYING = (CONFIG, ".env", "SOUL.md", "profile.yaml", "auth.json", "state.db")


def tombstone_of(profile: str) -> str:
    """The file that `hermes profile delete` leaves. While it exists, Hermes refuses a folder of that name."""
    return f"profiles/.deleted/{profile.split('/')[1]}"


def is_identified(root: str, profile: str, arriving: Collection[str] = ()) -> bool:
    """Whether it has one of the files that Hermes looks for, or will have once the `arriving` paths are written."""
    paths = (profile + name for name in _IDENTIFYING)
    return any(path in arriving or os.path.lexists(f"{root}/{path}") for path in paths)


def holds_only_stand_in(root: str, profile: str) -> bool:
    """Empty files, such as locks, count for nothing."""
    config = Path(root, profile, CONFIG)
    with suppress(OSError):
        if not is_link(config) and config.read_bytes() == STAND_IN:
            files = (Path(folder, name) for folder, _, names in walk(config.parent) for name in names)
            return not any(file != config and file.lstat().st_size for file in files)
    return False
