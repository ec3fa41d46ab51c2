"""Tells this home from every other, also from a copy of itself that was made with all its state."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from replicator.home import IDENTITY_FILE, LINEAGE, Home
from replicator.repo.records import is_name
from replicator.strategies.blobs import blob_id
from replicator.system.epoch import epoch, host_name
from replicator.system.errors import UsageError
from replicator.system.hashes import stamp_at
from replicator.system.stored import Format

_FORMAT = Format()


class Identity(NamedTuple):
    id: str
    replaces: str
    """The id of the home whose name this one was told to take over."""
    copied: bool
    moved: bool = False
    """It is the same home in a new place. Save it again, or a second such change would look like a copy."""


def load_identity(home: Home) -> Identity | None:
    """`None` if there is none, or it is damaged."""
    stored = _FORMAT.load(_file(home))
    try:
        old_inode, *old_place = stored["anchor"]
        id, replaces = str(stored["id"]), str(stored["replaces"])
    except (ValueError, TypeError, KeyError):
        return None
    inode, *place = _anchor(home)
    # A moved home, or a volume in a new container, keeps its inode. A backup that was put back keeps its place.
    # Only a copy has neither.
    new_inode, new_place = inode != old_inode, place != old_place
    return Identity(id, replaces, copied=new_inode and new_place, moved=new_inode != new_place)


def new_identity(replaces: str = "") -> Identity:
    return Identity(os.urandom(16).hex(), replaces, copied=False)


def successor(identity: Identity, replaces: str) -> Identity:
    """A new id for a home that parts from a twin, or from its own later self."""
    return Identity(lineage(identity.id) + os.urandom(8).hex(), replaces, copied=False)


def lineage(id: str) -> str:
    """The part of an id that its successors keep. A home that a person put in its place has another."""
    return id[:LINEAGE]


def incarnation(home: Home) -> str:
    """Changes whenever the home may have been copied, and often when it was not."""
    return blob_id(ascii([epoch(), _anchor(home), stamp_at(str(_file(home)))]).encode())[:16]


def save_identity(home: Home, identity: Identity) -> None:
    _FORMAT.save(_file(home), {"id": identity.id, "replaces": identity.replaces, "anchor": _anchor(home)})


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
    """The inode of our folder, then the place: the machine and the path."""
    machine = _host()
    with suppress(OSError):
        machine += Path("/etc/machine-id").read_text(errors="replace").strip()
    inode = home.state_dir.stat().st_ino if home.state_dir.exists() else 0  # A dry run does not make the folder.
    return [inode, machine, os.path.realpath(home.root)]


def _host() -> str:
    return host_name()


def _file(home: Home) -> Path:
    return home.root / IDENTITY_FILE
