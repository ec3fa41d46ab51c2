"""One JSON request, sent at most once: no retry, and no redirect that could carry the key elsewhere."""

import json
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from replicator.context.statedb import json_object
from replicator.system.errors import ReplicatorError

_CONNECT_SECONDS = 10
_MAX_REPLY_BYTES = 20_000_000


class Answer(NamedTuple):
    status: int
    body: dict[str, Any]

    @property
    def error(self) -> str:
        """The status, and the server's own words if it gave any."""
        error = self.body.get("error")
        message = error.get("message") if isinstance(error, dict) else error
        return f"HTTP {self.status}" + (f": {str(message)[:200]}" if message else "")


class NoAnswer(Exception):
    def __init__(self, cause: str, *, sent: bool) -> None:
        super().__init__(cause)
        self.sent = sent
        """Whether the server may have got the request."""


def checked_address(url: str, what: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username
    except ValueError:
        valid = False
    if not valid:
        raise ReplicatorError(
            f"{what} is not a usable address", hint="write it as http://HOST:PORT, with no password", kind="settings"
        )
    return url.rstrip("/")


def post(url: str, body: dict[str, Any], key: str | None, seconds: float) -> Answer:
    import urllib3
    from urllib3 import exceptions

    if key and not (key.isascii() and key.isprintable()):
        raise NoAnswer("the key holds a character that cannot be sent", sent=False)
    headers = {"Content-Type": "application/json", **({"Authorization": f"Bearer {key}"} if key else {})}
    timeout = urllib3.Timeout(connect=_CONNECT_SECONDS, read=seconds or None)
    try:
        with _pool(url) as pool:
            response = pool.request(
                "POST",
                url,
                body=json.dumps(body).encode(),
                headers=headers,
                timeout=timeout,
                retries=False,
                redirect=False,
                preload_content=False,
            )
            data = response.read(_MAX_REPLY_BYTES)
            response.close()
    except (exceptions.ConnectTimeoutError, exceptions.LocationValueError, exceptions.ProxyError):
        raise NoAnswer("no connection could be made", sent=False) from None
    except exceptions.TimeoutError:
        raise NoAnswer(f"no reply came within {seconds:g} s", sent=True) from None
    except exceptions.HTTPError as error:
        raise NoAnswer(f"the connection failed ({type(error).__name__})", sent=True) from None
    return Answer(response.status, json_object(data.decode("utf-8", "replace")))


def _pool(url: str) -> Any:
    """Through the environment's proxy, unless the server is on this machine."""
    from urllib.request import getproxies, proxy_bypass

    import urllib3

    parts = urlsplit(url)
    host = parts.hostname or ""
    proxy = getproxies().get(parts.scheme)
    if not proxy or host in ("localhost", "::1") or host.startswith("127.") or proxy_bypass(host):
        return urllib3.PoolManager()
    login = urllib3.util.parse_url(proxy).auth
    return urllib3.ProxyManager(proxy, proxy_headers=urllib3.make_headers(proxy_basic_auth=login))
