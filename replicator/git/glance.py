"""A cheap look at the remote's tip, for a run that probably has nothing to do. All other git work needs a `Store`."""

from typing import TYPE_CHECKING

from replicator.git.connection import Connection
from replicator.git.refs import read_ref, read_refs

if TYPE_CHECKING:
    from replicator.git.address import Address
    from replicator.settings.network import Network

__all__ = ["Connection", "dial", "peek_ref", "peek_refs", "peek_tip"]


def peek_tip(path: str, branch: str) -> str | None:
    """A local remote's tip. None if it has none or cannot be read; a fetch tells which."""
    return peek_ref(path, f"refs/heads/{branch}")


def peek_ref(path: str, ref: str) -> str | None:
    try:
        return read_ref(path, ref)
    except (OSError, ValueError):
        return None


def peek_refs(path: str, prefix: str) -> dict[str, str]:
    try:
        return read_refs(path, prefix)
    except OSError:
        return {}


def dial(address: "Address", network: "Network") -> Connection | None:
    """A connection whose handshake is under way, if the address leads to an SSH server. A `Store` can take it over."""
    # An idle run with a local remote does not pay for these imports.
    from replicator.git.gitconfig import GitConfig

    config = GitConfig()
    target, _ = config.resolve(address)
    if target.transport != "ssh":
        return None
    from replicator.git.transports.pipes import through_ssh

    connection = through_ssh(address.text, target, config, network)
    connection.dial()
    return connection
