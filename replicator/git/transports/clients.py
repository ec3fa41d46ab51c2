"""Dulwich's client over a program's pipes, plugged in as an SSH vendor. Dulwich's own vendors ignore time-outs.

Like the one for HTTP, it asks for whole packs, which need no completing.
"""

from collections.abc import Callable
from typing import Any

from dulwich.client import GitClient, SSHGitClient, SSHVendor
from dulwich.errors import GitProtocolError

from replicator.git.connection import Tap
from replicator.git.transports.process import Process

# Dulwich meets an answer that it does not expect with any of these.
PROTOCOL_ERRORS = (GitProtocolError, AssertionError, ValueError, IndexError)


def tapped(read: Callable[[int], bytes], tap: Tap | None) -> Callable[[int], bytes]:
    if tap is None:
        return read

    def read_aloud(count: int) -> bytes:
        data = read(count)
        tap(data)
        return data

    return read_aloud


def pipe_client(start: Callable[[str], Process], tap: Tap | None) -> GitClient:
    """`start` gets the service, such as `upload-pack`, and knows the host and the repo by itself."""
    return SSHGitClient("", vendor=_Vendor(start, tap), thin_packs=False, quiet=True)


class _Vendor(SSHVendor):
    def __init__(self, start: Callable[[str], Process], tap: Tap | None) -> None:
        self._start, self._tap = start, tap

    def run_command(self, host: str, command: bytes, *_: object, **__: object) -> Any:
        return _Pipes(self._start(command.split()[0].decode().removeprefix("git-")), self._tap)


class _Pipes:
    def __init__(self, process: Process, tap: Tap | None) -> None:
        self.read, self.write, self.close = tapped(process.read, tap), process.write, process.close

    def can_read(self) -> bool:
        """If dulwich reads while it still offers commits, it takes the server's list of shallow commits for an answer.

        We offer so few that the answers can wait until the end.
        """
        return False
