"""The files that the digest and the summaries keep in the home's state folder, and their locks.

They hold only what the last run saw or did, so a damaged one reads as empty.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from replicator.home import Home
from replicator.system import disk, dry_run
from replicator.system.errors import BusyError
from replicator.system.locks import LockTimeout, file_lock
from replicator.system.stored import Format

FORMAT = Format(sorted=True)

LAST_DIGEST = "digest.json"
"""The warnings of the last digest run, the files that had its block, and the turns that it offers to open sessions."""
TOLD = "digest-told.json"
"""Which open sessions have been told each of those turns."""
RECALLED = "recalled.json"
"""Which waiting entries the latest sessions have been given."""
SHARED_NOTES = "digest-notes.json"
"""The other instances' notes as last seen, and whether this one has a note in the remote."""
SUMMARIZED = "summaries.json"
"""The sessions that this home has summarized, and how far those that were still open."""


def strings_in(value: object) -> list[str]:
    """The strings of a stored list, whatever was really stored."""
    if not isinstance(value, list):
        return []
    return [item for item in value if isinstance(item, str)]


@contextmanager
def locked(home: Home, name: str, wait: float) -> Iterator[None]:
    """Hold `NAME.lock` in the state folder. Raises `BusyError` if another run keeps it for `wait` seconds."""
    if dry_run.is_on():
        yield  # It changes nothing, so it need not wait for a real run, which may spend minutes on a model.
        return
    disk.make_folders(home.require().state_dir)
    try:
        with file_lock(home.state_dir / f"{name}.lock", wait):
            yield
    except LockTimeout:
        raise BusyError(str(home.root)) from None
