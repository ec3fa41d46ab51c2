"""What the store needs from a remote, and the choice of transport."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, Protocol

from replicator.git.address import Address
from replicator.git.cache import Cache
from replicator.git.model import Update
from replicator.git.packs.objects import Objects
from replicator.home import Home
from replicator.settings.network import Network

if TYPE_CHECKING:
    from replicator.git.transports.connect import Connection

Refs = dict[str, str]


class Depth(Enum):
    """How much history a fetch brings."""

    TIP = auto()
    NEW = auto()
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


def open_remote(address: Address, home: Home, network: Network, dialled: "Connection | None" = None) -> Remote:
    """Nothing is contacted yet. The first fetch goes through `dialled`, if that leads to this address."""
    if not address.path:
        from replicator.git.gitconfig import GitConfig
        from replicator.git.transports.connect import open_connection, resolve
        from replicator.git.transports.wire import WireRemote

        config = GitConfig()
        fetching, pushing = resolve(address, config), resolve(address, config, pushing=True)
        if pushing != fetching or not fetching[0].path:
            first = dialled if dialled and dialled.name == address.text else open_connection(address, home, network)
            return WireRemote(
                first, first if pushing == fetching else open_connection(address, home, network, pushing=True)
            )
        address = fetching[0]
    from replicator.git.transports.local import LocalRemote

    return LocalRemote(address.text, network)
