"""Files that only save time. They load fast, are never flushed, and count as absent when damaged."""

import marshal
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from replicator.system import disk, dry_run


def save(path: Path, value: Any) -> None:
    dry_run.allow(path)
    dry_run.allow(disk.staged_name(path))
    _write(path, value, flush=False)


def save_evidence(path: Path, value: Any) -> None:
    """For a file of this form from which a later run draws conclusions. It is flushed, and a dry run leaves it."""
    _write(path, value, flush=True)


def forget(path: Path) -> None:
    dry_run.allow(path)
    with suppress(OSError):
        disk.remove(path)


def load(path: Path) -> Any:
    """`None` if there is nothing to be had."""
    with suppress(OSError, ValueError, EOFError, TypeError):
        data = memoryview(path.read_bytes())
        if zlib.crc32(data[:-4]).to_bytes(4) == data[-4:]:
            return marshal.loads(data[:-4])
    return None


def _write(path: Path, value: Any, *, flush: bool) -> None:
    data = marshal.dumps(value)
    with suppress(OSError):
        disk.replace_file(path, data + zlib.crc32(data).to_bytes(4), flush=flush)
