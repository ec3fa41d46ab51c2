"""What the store needs from a remote, whichever transport leads to it."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Protocol

from replicator.git.cache import Cache
from replicator.git.model import Update
from replicator.git.packs.objects import Objects

Refs = dict[str, str]

ALL_BRANCHES = "refs/heads/"
"""In place of a branch, it has `fetch` list every branch, and under `HEAD` the full name of the default one."""


class Depth(Enum):
    """How much history a fetch brings."""

    TIP = auto()
    NEW = auto()
    """Back to the commits that the cache has."""
    ALL = auto()


class Remote(Protocol):
    """Every failure of the remote or of the way to it is a `RemoteError`."""

    def fetch(
        self, cache: Cache, branch: str, choose: Callable[[Refs], list[str]], have: list[str], depth: Depth
    ) -> Refs:
        """List the ref `branch` and our own refs, and bring the commits that `choose` picks from them."""

    def push(self, source: Objects, ids: Sequence[str], plan: Callable[[Refs], list[Update]], branch: str) -> bool:
        """Send the objects and make the updates that `plan` derives from the refs of this moment.

        If the first update is not made, none is. False if its ref moved meanwhile.
        """

    def upkeep(self) -> None: ...

    def close(self) -> None: ...
