"""What SSH, HTTP and the git program have in common as ways to talk git's protocol."""

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from dulwich.client import GitClient


class Connection(Protocol):
    name: str
    """The remote's address, as messages give it."""
    secrets: list[str]
    """What must be masked when the server's words are quoted."""

    def glance(self) -> dict[str, str] | None:
        """The remote's refs, if they can be had without a client. A fetch that follows uses the same connection."""

    def client(self) -> AbstractContextManager[tuple["GitClient", bytes]]:
        """A client and the repo's path for it. Within the block, a failure of the remote becomes a `RemoteError`.

        Its `send_pack` forces, and does not raise when it is refused: `WireRemote.push` deals with both.
        """

    def close(self) -> None: ...
