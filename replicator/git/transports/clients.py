"""Dulwich's clients, over transports of ours. Its own ignore time-outs, and know only a login in the URL.

Both speak protocol 0, which lists the refs without a round trip, and ask for whole packs, which need no completing.
"""

from collections.abc import Callable, Iterator
from typing import Any

from dulwich.client import AbstractHttpGitClient, TraditionalGitClient
from dulwich.errors import GitProtocolError
from dulwich.protocol import Protocol

from replicator.git.transports.process import Process

# Dulwich meets an answer that it does not expect with any of these.
PROTOCOL_ERRORS = (GitProtocolError, AssertionError, ValueError, IndexError)

Body = bytes | Iterator[bytes] | None


class PipeClient(TraditionalGitClient):
    def __init__(self, start: Callable[[str], Process]) -> None:
        super().__init__(thin_packs=False, quiet=True)
        self._start = start

    def _connect(
        self, cmd: bytes, path: str | bytes, protocol_version: int | None = None
    ) -> tuple[Protocol, Callable[[], bool], None]:
        process = self._start(cmd.decode())
        # Tell dulwich that nothing can be read yet. If it reads while it still offers commits, it takes the server's
        # list of shallow commits for an answer. We offer so few that the answers can wait until the end.
        return Protocol(process.read, process.write, process.close), lambda: False, None


class HttpClient(AbstractHttpGitClient):
    def __init__(self, url: str, request: Callable[[str, dict[str, str], Body], Any]) -> None:
        super().__init__(url, thin_packs=False, quiet=True)
        self._request = request

    def _get_url(self, path: str | bytes) -> str:
        return self._base_url

    def _http_request(
        self, url: str, headers: dict[str, str] | None = None, data: Body = None, raise_for_status: bool = True
    ) -> tuple[Any, Callable[[int], bytes]]:
        answer = self._request(url, headers or {}, data)
        return answer, answer.read
