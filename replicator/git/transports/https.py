"""Git over HTTP(S). A login goes only to the host that the user named, and never in the clear off this machine."""

import base64
import re
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

import urllib3
from dulwich.client import GitClient
from urllib3 import exceptions

from replicator.git.address import Address
from replicator.git.failures import failure
from replicator.git.gitconfig import GitConfig
from replicator.git.transports import routes
from replicator.git.transports.clients import PROTOCOL_ERRORS, Body, HttpClient
from replicator.git.transports.logins import Login
from replicator.settings.network import Network
from replicator.system.errors import RemoteError
from replicator.system.version import __version__

_MOST_REDIRECTS = 5
# Forges answer 403 or 404 to a login that may not see the repo.
_NOT_LET_IN = (401, 403, 404)


class Answer(NamedTuple):
    """A response as dulwich wants it."""

    content_type: str
    redirect_location: str
    read: Callable[[int], bytes]
    close: Callable[[], None]


class HttpConnection:
    def __init__(
        self, name: str, address: Address, config: GitConfig, network: Network, logins: Iterator[Login | None]
    ) -> None:
        self.name = name
        self.secrets: list[str] = []
        self._url = re.sub(r"://[^/]*@", "://", address.text, count=1)
        self._config, self._network, self._logins = config, network, logins
        self._login = next(logins)
        self._tried: list[str] = []
        self._pools: dict[tuple[str, str, int], urllib3.PoolManager] = {}
        self._deadline = 0.0

    def glance(self) -> None:
        return None

    @contextmanager
    def client(self) -> Iterator[tuple[GitClient, bytes]]:
        self._deadline = time.monotonic() + self._network.longest
        try:
            yield HttpClient(self._url, self._request), b""
        except exceptions.HTTPError as error:
            raise self._explain(error) from None
        except PROTOCOL_ERRORS as error:
            raise self._failure("unreachable", str(error)) from None

    def close(self) -> None:
        for pool in self._pools.values():
            pool.clear()

    def _request(self, url: str, headers: dict[str, str], body: Body) -> Answer:
        asked, redirects, statuses = url, 0, []
        while True:
            response = self._send(url, headers, body)
            kind = response.headers.get("Content-Type", "")
            if response.status == 200 and kind.startswith("application/x-git-"):
                if url.partition("?")[2] != asked.partition("?")[2]:
                    raise self._failure("protocol")
                return Answer(
                    kind, url if url != asked else "", self._reader(response, body is None), partial(_finish, response)
                )
            response.close()
            statuses.append(response.status)
            location = response.get_redirect_location()
            if location and body is None and redirects < _MOST_REDIRECTS:
                url, redirects = self._redirected(url, location), redirects + 1
            elif response.status not in _NOT_LET_IN or isinstance(body, Iterator) or not self._next_login(url):
                raise self._rejected(url, statuses, kind)

    def _send(self, url: str, headers: dict[str, str], body: Body) -> urllib3.BaseHTTPResponse:
        headers = headers | {"User-Agent": f"git/hermes-replicator-{__version__}", "Pragma": "no-cache"}
        if self._may_log_in(url):
            headers |= self._private_headers()
        if _origin(url) not in self._pools:
            self._pools[_origin(url)] = routes.open_pool(self.name, url, self._config, self._network)
        return self._pools[_origin(url)].urlopen(
            "GET" if body is None else "POST",
            url,
            headers=headers,
            body=self._timed(body) if isinstance(body, Iterator) else body,
            timeout=urllib3.Timeout(connect=self._network.patience, read=self._network.patience),
            retries=False,
            redirect=False,
            preload_content=False,
        )

    def _private_headers(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        for line in self._config.for_url("extraheader", self._url):
            name, _, value = line.partition(":")
            headers = headers | {name.strip().title(): value.strip()} if line else {}
            self.secrets += value.split()[-1:]
        if self._login:
            user, password, source = self._login
            encoded = base64.b64encode(f"{user}:{password}".encode(errors="replace")).decode()
            headers["Authorization"] = f"Basic {encoded}"
            self.secrets += [password or user, encoded]
            self._tried.append(source)
        return headers

    def _may_log_in(self, url: str) -> bool:
        return self._is_named_host(url) and routes.is_private(url, self._config)

    def _is_named_host(self, url: str) -> bool:
        named, given = _origin(self._url), _origin(url)
        return given == named or (named, given) == (("http", named[1], 80), ("https", named[1], 443))

    def _next_login(self, url: str) -> bool:
        if self._may_log_in(url):
            for login in self._logins:
                self._login = login
                return True
        return False

    def _redirected(self, url: str, location: str) -> str:
        target = re.sub(r"://[^/]*@", "://", urljoin(url, location), count=1)
        if not target.partition("?")[0].endswith("/info/refs"):
            raise self._failure("login-page")
        if not target.startswith(("https:", url.partition("//")[0])):
            raise self._failure("redirect", "from https to plain http")
        return target

    def _rejected(self, url: str, statuses: list[int], kind: str) -> RemoteError:
        status = statuses[-1]
        if status in _NOT_LET_IN and not self._is_named_host(url):
            return self._failure("redirect", url.partition("/info/refs")[0])
        if status == 401 and not routes.is_private(url, self._config):
            return self._failure("insecure")
        if status in _NOT_LET_IN:
            # A login that was recognised says more than the tries after it.
            if 403 in statuses or 404 in statuses:
                return self._failure("denied" if 403 in statuses else "no-repo")
            sources = " or ".join(dict.fromkeys(self._tried))
            problem = f"did not accept the login from {sources}" if sources else "needs a login, and none was found"
            variable = self._network.token_variable or Network().token_variable
            hint = f"set {variable}, in the home's .env or the environment, to a token that may write to the repo"
            return RemoteError(f"{self.name} {problem}", kind="auth", hint=hint)
        if status == 200 or status == 511:
            return self._failure("login-page" if "html" in kind else "protocol")
        if status >= 500 or status in (408, 429):
            return self._failure("unreachable", f"HTTP {status}")
        kinds = {407: "proxy", 413: "refused"}
        return self._failure(kinds.get(status, "protocol"), f"HTTP {status}{', too large' * (status == 413)}")

    def _reader(self, response: urllib3.BaseHTTPResponse, listing: bool) -> Callable[[int], bytes]:
        def read(count: int) -> bytes:
            data = b""
            while len(data) < count and (piece := response.read1(count - len(data))):
                self._check_deadline()
                data += piece
            # Dulwich does not tell the format of an empty repo that it is about to push to.
            if listing and b"object-format=sha256" in data.partition(b"\0")[2]:
                raise self._failure("sha256")
            return data

        return read

    def _timed(self, body: Iterator[bytes]) -> Iterator[bytes]:
        """In small pieces, since the time-out holds for the sending of each."""
        for chunk in body:
            for start in range(0, len(chunk), 2**16):
                self._check_deadline()
                yield chunk[start : start + 2**16]

    def _check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            raise self._failure("timeout")

    def _explain(self, error: exceptions.HTTPError) -> RemoteError:
        cause = next((part for part in error.args if isinstance(part, BaseException)), error.__cause__ or error)
        if isinstance(cause, exceptions.SSLError) and cause.args:
            cause = cause.args[0]
        if isinstance(cause, ssl.SSLCertVerificationError):
            return self._failure("certificate", cause.verify_message)
        if isinstance(error, exceptions.ProxyError):
            refused = " 407 " in str(cause) or " 403 " in str(cause)
            return self._failure("proxy", str(cause)) if refused else self._failure("unreachable", "its proxy failed")
        if isinstance(error, exceptions.NameResolutionError):
            return self._failure("unknown-host")
        if isinstance(cause, TimeoutError) or isinstance(error, exceptions.ReadTimeoutError):
            return self._failure("timeout")
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError | ssl.SSLZeroReturnError):
            return self._failure("tls", cause.reason or "")
        return self._failure("unreachable", getattr(cause, "strerror", None) or "the connection was cut")

    def _failure(self, kind: str, detail: str = "") -> RemoteError:
        return failure(kind, self.name, detail, secrets=self.secrets)


def _origin(url: str) -> tuple[str, str, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


def _finish(response: urllib3.BaseHTTPResponse) -> None:
    """A connection that was read to its end is already back in the pool; any other must not be used again."""
    response.close()
    response.release_conn()
