"""Chooses the transport for an address, set up as the user's git would be. Each has time-outs and never prompts.

A transport is imported when it is chosen, since a run needs only one and the HTTP one is slow to load.
"""

from typing import TYPE_CHECKING

from replicator.git.address import Address
from replicator.git.connection import Connection
from replicator.git.transports.remote import Remote
from replicator.home import Home
from replicator.settings.network import Network

if TYPE_CHECKING:
    from replicator.git.gitconfig import GitConfig


def open_remote(address: Address, home: Home, network: Network, dialled: Connection | None = None) -> Remote:
    """Nothing is contacted yet. The first fetch goes through `dialled`, if that leads to this address."""
    if address.path:
        return _open_local(address, network)
    from replicator.git.gitconfig import GitConfig

    config = GitConfig()
    for_fetch, for_push = config.resolve(address), config.resolve(address, pushing=True)
    target, _ = for_fetch
    if for_push == for_fetch and target.path:
        # Git's insteadOf turns the address into a folder.
        return _open_local(target, network)
    from replicator.git.transports.wire import WireRemote

    if dialled and dialled.name == address.text:
        fetching = dialled
    else:
        fetching = _open_connection(address, home, network, config, pushing=False)
    if for_push == for_fetch:
        return WireRemote(fetching)
    # Git's pushInsteadOf sends pushes another way.
    return WireRemote(fetching, _open_connection(address, home, network, config, pushing=True))


def _open_local(address: Address, network: Network) -> Remote:
    from replicator.git.transports.local import LocalRemote

    return LocalRemote(address.text, network)


def _open_connection(
    address: Address, home: Home, network: Network, config: "GitConfig", *, pushing: bool
) -> Connection:
    """An address that leads to a folder goes through the git program."""
    target, login = config.resolve(address, pushing=pushing)
    if target.transport == "http":
        from replicator.git.transports.https import HttpConnection
        from replicator.git.transports.logins import logins

        return HttpConnection(address.text, target, config, network, logins(target, login, home, network))
    from replicator.git.transports import pipes

    if target.path:
        return pipes.through_git(str(target.path), network)
    return pipes.through_ssh(address.text, target, config, network)
