"""What this home remembers about banks: when it last tried, and each bank's base. Losing either loses no memory."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from replicator.home import Home
from replicator.system import disk
from replicator.system.errors import newer_format

FORMAT = 1
_FIRST_RETRY = 15 * 60


class Attempt(NamedTuple):
    at: float = 0
    failures: int = 0
    """In a row. An attempt counts as failed until it ends well, so a crash is retried like any failure."""

    def retry_after(self, longest: float) -> float:
        return float(min(_FIRST_RETRY * 2 ** min(self.failures - 1, 20), longest))


def read_attempt(home: Home, job: str) -> Attempt:
    match read_state(home, job):
        case {"at": int(at) | float(at), "failures": int(failures)}:
            return Attempt(at, failures)
    return Attempt()


def write_attempt(home: Home, job: str, attempt: Attempt) -> None:
    write_state(home, job, attempt._asdict())


def read_state(home: Home, name: str) -> dict[str, Any]:
    """Empty if the file is missing or damaged."""
    path = _path(home, name)
    try:
        state = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    if not isinstance(state, dict):
        return {}
    if isinstance(state.get("format"), int) and state["format"] > FORMAT:
        raise newer_format(str(path), state["format"], FORMAT)
    return state


def write_state(home: Home, name: str, state: dict[str, Any]) -> None:
    disk.replace_file(_path(home, name), json.dumps({"format": FORMAT, **state}).encode())


def _path(home: Home, name: str) -> Path:
    return home.state_dir / "banks" / f"{name}.json"
