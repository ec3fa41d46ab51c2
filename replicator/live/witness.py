"""What a process that stays running knows of the trees without looking, since the system reports each change.

A report can be missed, so this is hearsay. It is only ever taken for a reason to do nothing.
"""

from collections.abc import Iterable, Mapping
from contextvars import ContextVar

from replicator.system.hashes import Stamp, stamp_at


class Witness:
    """Paths are from the top of the home, as the disk spells them."""

    def __init__(self) -> None:
        self.stamps: Mapping[str, Stamp] | None = None
        """As the trees were when the home was last found at rest. `None` if anything may have happened since."""
        self._reported: set[str] = set()

    def learn(self, stamps: Mapping[str, Stamp]) -> None:
        self.stamps, self._reported = stamps, set()

    def forget(self) -> None:
        self.stamps, self._reported = None, set()

    def hear_of(self, paths: Iterable[str]) -> None:
        """These were written, made or removed, which may have changed their folders too."""
        around = {each for path in paths for each in (path, path.rpartition("/")[0])}
        self._reported.update(filter((self.stamps or {}).__contains__, around))

    def knows_of_change(self, root: str) -> bool:
        stamps = self.stamps or {}
        return any(stamp_at(f"{root}/{path}") != stamps[path] for path in self._reported)

    def hearsay(self) -> dict[str, Stamp]:
        """The stamps of which no change has been reported."""
        stamps = dict(self.stamps or {})
        for path in self._reported:
            del stamps[path]
        return stamps


witness: ContextVar[Witness | None] = ContextVar("witness", default=None)
