"""What SSH, HTTP and the git program have in common as ways to talk git's protocol."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:
    from dulwich.client import GitClient

T = TypeVar("T")
Tap = Callable[[bytes], None]
"""Is given every byte that a client reads."""


class Connection(Protocol):
    name: str
    """The remote's address, as messages give it."""
    secrets: list[str]
    """What must be masked when the server's words are quoted."""

    def glance(self) -> dict[str, str] | None:
        """The remote's refs, if they can be had without a client. A fetch that follows uses the same connection."""

    def talk(self, work: Callable[["GitClient"], T], tap: Tap | None = None) -> T:
        """Call `work` with a client, and again if the server was too busy. A failure becomes a `RemoteError`.

        The client knows the repo's path. Its `send_pack` forces, and does not raise when it is refused:
        `WireRemote.push` deals with both.
        """

    def close(self) -> None: ...
