"""Small versioned JSON files in the home's state folder. They are caches: a damaged one reads as empty."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from replicator.context.statedb import json_object
from replicator.home import Home
from replicator.system import disk
from replicator.system.errors import BusyError, newer_format
from replicator.system.locks import LockTimeout, file_lock

FORMAT = 1


def load(home: Home, name: str) -> dict[str, Any]:
    path = home.state_dir / f"{name}.json"
    try:
        values = json_object(path.read_text("utf-8", "replace"))
    except FileNotFoundError:
        return {}
    check_format(values, str(path))
    return values


def save(home: Home, name: str, values: dict[str, Any]) -> None:
    write_if_changed(home.state_dir / f"{name}.json", encoded(values))


def encoded(values: dict[str, Any]) -> bytes:
    return json.dumps({**values, "format": FORMAT}, sort_keys=True).encode()


def check_format(values: dict[str, Any], what: str) -> None:
    version = values.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise newer_format(what, version, FORMAT)


def texts(value: object) -> list[str]:
    """The strings of a stored list, whatever was really stored."""
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def write_if_changed(path: Path, data: bytes, dry: bool = False) -> bool:
    changed = not path.exists() or path.read_bytes() != data
    if changed and not dry:
        disk.replace_file(path, data)
    return changed


@contextmanager
def locked(home: Home, name: str, wait: float) -> Iterator[None]:
    disk.make_folders(home.require().state_dir)
    try:
        with file_lock(home.state_dir / f"{name}.lock", wait):
            yield
    except LockTimeout:
        raise BusyError(str(home.root)) from None
