"""Opens a dulwich client for an address, set up as the user's git would be. It has time-outs and never prompts."""

import re
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol
from urllib.parse import unquote

from replicator.git.address import Address, parse_address
from replicator.git.gitconfig import GitConfig
from replicator.home import Home
from replicator.settings.network import Network

if TYPE_CHECKING:
    from dulwich.client import GitClient


class Connection(Protocol):
    name: str
    secrets: list[str]

    def glance(self) -> dict[str, str] | None:
        """The remote's refs, if they can be had without a client. A fetch that follows uses the same connection."""

    def client(self) -> AbstractContextManager[tuple["GitClient", bytes]]:
        """A client and the repo's path for it. Within the block, a failure of the remote becomes a `RemoteError`.

        Its `send_pack` forces, and does not raise when it is refused: `WireRemote.push` deals with both.
        """

    def close(self) -> None: ...


def resolve(address: Address, config: GitConfig, *, pushing: bool = False) -> tuple[Address, tuple[str, str] | None]:
    """Where an address leads after insteadOf, and the login that the rewrite put into it."""
    text = config.rewrite(address.text, pushing=pushing)
    if text == address.text:
        return address, None
    match = re.fullmatch(r"(https?://)([^/:@]*)(?::([^/]*))?@(.*)", text)
    if not match:
        return parse_address(text), None
    return parse_address(match[1] + match[4]), (unquote(match[2]), unquote(match[3] or ""))


def dial(address: Address, network: Network) -> Connection | None:
    """A connection whose handshake is under way, if the address leads to an SSH server."""
    config = GitConfig()
    target, _ = resolve(address, config)
    if target.transport != "ssh":
        return None
    from replicator.git.transports.pipes import through_ssh

    connection = through_ssh(address.text, target, config, network)
    connection.dial()
    return connection


def open_connection(address: Address, home: Home, network: Network, *, pushing: bool = False) -> Connection:
    """Nothing is contacted yet. A local address goes through the git program."""
    config = GitConfig()
    target, login = resolve(address, config, pushing=pushing)
    if target.transport == "http":
        from replicator.git.transports.https import HttpConnection
        from replicator.git.transports.logins import logins

        return HttpConnection(address.text, target, config, network, logins(target, login, home, network, config))
    from replicator.git.transports import pipes

    if target.path:
        return pipes.through_git(str(target.path), network)
    return pipes.through_ssh(address.text, target, config, network)
