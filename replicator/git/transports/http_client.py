"""Dulwich's client over requests of ours, plugged in as its pool. By itself it knows only a login in the URL."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from dulwich.client import GitClient, Urllib3HttpGitClient
from urllib3 import PoolManager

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


def http_client(url: str, request: Request) -> GitClient:
    return Urllib3HttpGitClient(url, pool_manager=_Pool(request), thin_packs=False, quiet=True)


class _Pool(PoolManager):
    def __init__(self, request: Request) -> None:
        super().__init__()
        self._answer = request

    def request(self, method: str, url: str, body: Any = None, *_: object, **options: Any) -> Any:
        return self._answer(url, dict(options.get("headers") or {}), body)
