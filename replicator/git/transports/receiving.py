"""The remote of a home that only receives. Whatever asks, nothing is written to it."""

from collections.abc import Callable, Sequence

from replicator.git.model import Update
from replicator.git.packs.objects import Objects
from replicator.git.transports.remote import Refs, Remote
from replicator.system.errors import receive_only


class ReceivingRemote:
    def __init__(self, remote: Remote) -> None:
        self.fetch, self.close = remote.fetch, remote.close

    def push(self, source: Objects, ids: Sequence[str], plan: Callable[[Refs], list[Update]], branch: str) -> bool:
        raise receive_only()

    def upkeep(self) -> None:
        """That is left to the homes that write."""
