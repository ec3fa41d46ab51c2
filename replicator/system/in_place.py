"""Finishes a write in place that a crash cut short.

A file that is mounted by itself cannot be renamed over, so its new content is written into it. Until that is done, the
old content lies beside the staged file. With both, a later run can tell a torn write from an edit.
"""

from contextlib import suppress
from pathlib import Path

from replicator.system import disk


def old_copy_of(staged: str) -> str:
    return f"{staged}-old"


def finish_if_torn(staged: str, target: str) -> None:
    """Afterwards the staged file is gone if the write has happened, as after a rename."""
    with suppress(OSError):  # Nearly always there is no old copy, since the file was to be renamed.
        old, new, found = (Path(path).read_bytes() for path in (old_copy_of(staged), staged, target))
        written = next((at for at, byte in enumerate(new) if found[at : at + 1] != bytes([byte])), len(new))
        is_torn = found != old and found[written:] == old[written:]
        if is_torn or found == new:
            disk.write_in_place(staged, target)
