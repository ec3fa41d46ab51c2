"""One JSON request, sent at most once: no retry, and no redirect that could carry the key elsewhere."""

import json
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from replicator.context.statedb import json_object
from replicator.system.errors import ReplicatorError
from replicator.system.http import HttpPool, proxy_for_service

_CONNECT_SECONDS = 10
_MAX_REPLY_BYTES = 20_000_000


class JsonAnswer(NamedTuple):
    status: int
    body: dict[str, Any]
    text: str = ""
    """The body as it came, which may be no JSON."""

    @property
    def error(self) -> str:
        """The status, and the server's own words if it gave any."""
        error = self.body.get("error")
        message = error.get("message") if isinstance(error, dict) else error
        if not message:
            return f"HTTP {self.status}"
        return f"HTTP {self.status}: {str(message)[:200]}"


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
    return parts._replace(path=parts.path.rstrip("/"), fragment="").geturl()


def post(url: str, body: dict[str, Any], key: str | None, seconds: float) -> JsonAnswer:
    from urllib3 import exceptions  # Slow to load, and most commands here ask no server.

    if key and not (key.isascii() and key.isprintable()):
        raise NoAnswer("the key holds a character that cannot be sent", sent=False)
    headers = {"Content-Type": "application/json"}
    if key:
        headers["Authorization"] = f"Bearer {key}"
    try:
        with HttpPool(proxy_for_service(url)) as pool:
            response = pool.request(
                "POST",
                url,
                headers=headers,
                connect_seconds=_CONNECT_SECONDS,
                read_seconds=seconds or None,
                stream=True,
                body=json.dumps(body).encode(),
            )
            data = response.read(_MAX_REPLY_BYTES)
            response.close()
    except (exceptions.ConnectTimeoutError, exceptions.LocationValueError, exceptions.ProxyError):
        raise NoAnswer("no connection could be made", sent=False) from None
    except exceptions.TimeoutError:
        raise NoAnswer(f"no reply came within {seconds:g} s", sent=True) from None
    except exceptions.HTTPError as error:
        raise NoAnswer(f"the connection failed ({type(error).__name__})", sent=True) from None
    text = data.decode("utf-8-sig", "replace")
    return JsonAnswer(response.status, json_object(text), text)
