"""Tells this home from every other, also from a copy of itself that was made with all its state."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from replicator.home import Home
from replicator.system import disk
from replicator.system.errors import UsageError, newer_format

FORMAT = 1
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_RESERVED = ("local", "remote")


class Identity(NamedTuple):
    id: str
    replaces: str
    """The id of the home whose name this one was told to take over."""
    copied: bool
    moved: bool = False
    """It is the same home in a new place. Save it again, or a second such change would look like a copy."""


def load_identity(home: Home) -> Identity | None:
    try:
        stored = json.loads(_file(home).read_bytes())
        if stored["format"] > FORMAT:
            raise newer_format(str(_file(home)), stored["format"], FORMAT)
        # A moved home, or a volume in a new container, keeps its inode. A backup put back keeps its place.
        inode, *place = _anchor(home)
        new_inode, new_place = stored["anchor"][0] != inode, stored["anchor"][1:] != place
        return Identity(str(stored["id"]), str(stored["replaces"]), new_inode and new_place, new_inode != new_place)
    except (FileNotFoundError, ValueError, TypeError, LookupError):
        return None


def new_identity(replaces: str = "") -> Identity:
    return Identity(os.urandom(16).hex(), replaces, copied=False)


def save_identity(home: Home, identity: Identity) -> None:
    stored = {"format": FORMAT, "id": identity.id, "replaces": identity.replaces, "anchor": _anchor(home)}
    disk.replace_file(_file(home), json.dumps(stored).encode())


def is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and name not in _RESERVED


def checked_name(name: str) -> str:
    if not is_name(name):
        raise UsageError(
            f"{name} cannot be an instance's name",
            hint="use up to 64 lower-case letters, digits, - and _, other than local and remote",
        )
    return name


def name_of_machine() -> str:
    name = re.sub(r"[^a-z0-9_-]+", "-", _host().partition(".")[0].lower()).strip("-_")[:56]
    return name if is_name(name) else "machine"


def _anchor(home: Home) -> list[int | str]:
    machine = _host()
    with suppress(OSError):
        machine += Path("/etc/machine-id").read_text(errors="replace").strip()
    return [home.state_dir.stat().st_ino, machine, os.path.realpath(home.root)]


def _host() -> str:
    return os.uname().nodename if hasattr(os, "uname") else os.environ.get("COMPUTERNAME", "")


def _file(home: Home) -> Path:
    return home.state_dir / "identity.json"
