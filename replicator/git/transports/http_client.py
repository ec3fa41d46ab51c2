"""Dulwich's client over requests of ours, plugged in as its pool. By itself it knows only a login in the URL."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from dulwich.client import GitClient, Urllib3HttpGitClient
from urllib3 import PoolManager

from replicator.git.connection import Tap
from replicator.git.transports.clients import tapped

Body = bytes | Iterator[bytes] | None


@dataclass
class GitResponse:
    """A git server's answer, with as much of urllib3's response as dulwich uses."""

    url: str
    """Where the redirects led."""
    headers: Mapping[str, str]
    read: Callable[[int], bytes]
    close: Callable[[], None]
    status: int = 200

    def geturl(self) -> str:
        return self.url


Request = Callable[[str, dict[str, str], Body], GitResponse]


def http_client(url: str, request: Request, tap: Tap | None) -> GitClient:
    return Urllib3HttpGitClient(url, pool_manager=_Pool(request, tap), thin_packs=False, quiet=True)


class _Pool(PoolManager):
    def __init__(self, request: Request, tap: Tap | None) -> None:
        super().__init__()
        self._answer, self._tap = request, tap

    def request(self, method: str, url: str, body: Any = None, *_: object, **options: Any) -> Any:
        response = self._answer(url, dict(options.get("headers") or {}), body)
        response.read = tapped(response.read, self._tap)
        return response
