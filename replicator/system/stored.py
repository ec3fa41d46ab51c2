"""Small versioned JSON files of the callers. A damaged one counts as empty, and a newer one is refused."""

import json
from pathlib import Path
from typing import Any

from replicator.system import disk
from replicator.system.errors import newer_format

FORMAT = 1


def load(path: Path) -> dict[str, Any]:
    try:
        values: dict[str, Any] = json.loads(path.read_bytes())
        if (version := values.pop("format")) > FORMAT:
            raise newer_format(str(path), version, FORMAT)
    except (OSError, ValueError, TypeError, KeyError, AttributeError):
        return {}
    return values


def save(path: Path, values: dict[str, Any]) -> None:
    disk.replace_file(path, json.dumps({"format": FORMAT, **values}).encode())
