"""Git over HTTP(S). A login goes only to the host that the user named, and never in the clear off this machine."""

import base64
import re
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple
from urllib.parse import urljoin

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
from replicator.system.error_kinds import Kind
from replicator.system.errors import RemoteError
from replicator.system.http import HttpPool, origin
from replicator.system.version import __version__

_MOST_REDIRECTS = 5
# Forges answer 403 or 404 to a login that may not see the repo.
_NOT_LET_IN = (401, 403, 404)


class GitResponse(NamedTuple):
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
        """Where each login that was sent came from."""
        self._pools: dict[tuple[str, str, int], HttpPool] = {}
        self._deadline = 0.0

    def glance(self) -> None:
        """Over HTTP, listing the refs takes a client."""
        return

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
            pool.close()

    def _request(self, url: str, headers: dict[str, str], body: Body) -> GitResponse:
        """Follow redirects and try one login after another, until a git server answers."""
        asked, redirects, statuses = url, 0, []
        is_listing = body is None
        can_send_again = not isinstance(body, Iterator)
        while True:
            response = self._send(url, headers, body)
            content_type = response.headers.get("Content-Type", "")
            if response.status == 200 and content_type.startswith("application/x-git-"):
                break
            response.close()
            statuses.append(response.status)
            location = response.get_redirect_location()
            if location and is_listing and redirects < _MOST_REDIRECTS:
                url = self._redirected(url, location)
                redirects += 1
                continue
            if response.status in _NOT_LET_IN and can_send_again and self._next_login(url):
                continue
            raise self._rejected(url, statuses, content_type)
        if url.partition("?")[2] != asked.partition("?")[2]:
            # A redirect changed the query, which names the service that we asked for.
            raise self._failure("protocol")
        moved_to = url if url != asked else ""
        return GitResponse(content_type, moved_to, self._reader(response, is_listing), partial(_finish, response))

    def _send(self, url: str, headers: dict[str, str], body: Body) -> urllib3.BaseHTTPResponse:
        headers = headers | {"User-Agent": f"git/hermes-replicator-{__version__}", "Pragma": "no-cache"}
        if self._may_log_in(url):
            headers |= self._private_headers()
        if origin(url) not in self._pools:
            self._pools[origin(url)] = routes.open_pool(self.name, url, self._config, self._network)
        return self._pools[origin(url)].request(
            "GET" if body is None else "POST",
            url,
            headers=headers,
            connect_seconds=self._network.patience,
            read_seconds=self._network.patience,
            # A fetch posts the list of what it wants.
            only_reads=url.endswith("/git-upload-pack"),
            stream=True,
            body=self._timed(body) if isinstance(body, Iterator) else body,
        )

    def _private_headers(self) -> dict[str, str]:
        """Git's http.extraHeader and the current login. Their values are noted as secrets."""
        headers: dict[str, str] = {}
        for line in self._config.for_url("extraheader", self._url):
            if not line:
                # As in git, an empty value drops those before it.
                headers.clear()
                continue
            name, _, value = line.partition(":")
            headers[name.strip().title()] = value.strip()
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
        named, given = origin(self._url), origin(url)
        host = named[1]
        upgraded_to_https = named == ("http", host, 80) and given == ("https", host, 443)
        return given == named or upgraded_to_https

    def _next_login(self, url: str) -> bool:
        """Turn to the next login. False if none is left, or none may go to this address."""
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

    def _rejected(self, url: str, statuses: list[int], content_type: str) -> RemoteError:
        """`statuses` are those of every try, in order."""
        status = statuses[-1]
        if status in _NOT_LET_IN:
            return self._not_let_in(url, statuses)
        if status in (200, 511):  # A captive portal answers with either.
            return self._failure("login-page" if "html" in content_type else "protocol")
        if status >= 500 or status in (408, 429):
            return self._failure("unreachable", f"HTTP {status}")
        if status == 407:
            return self._failure("proxy", "HTTP 407")
        if status == 413:
            return self._failure("refused", "HTTP 413, too large")
        return self._failure("protocol", f"HTTP {status}")

    def _not_let_in(self, url: str, statuses: list[int]) -> RemoteError:
        if not self._is_named_host(url):
            return self._failure("redirect", url.partition("/info/refs")[0])
        if statuses[-1] == 401 and not routes.is_private(url, self._config):
            return self._failure("insecure")
        # A 403 or 404 means that the server recognised a login, which tells more than a 401 for a later one.
        if 403 in statuses:
            return self._failure("denied")
        if 404 in statuses:
            return self._failure("no-repo")
        sources = " or ".join(dict.fromkeys(self._tried))
        problem = f"did not accept the login from {sources}" if sources else "needs a login, and none was found"
        variable = self._network.token_variable or Network().token_variable
        hint = f"set {variable}, in the home's .env or the environment, to a token that may write to the repo"
        return RemoteError(f"{self.name} {problem}", kind="auth", hint=hint)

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
        cause = _cause_of(error)
        if isinstance(cause, ssl.SSLCertVerificationError):
            return self._failure("certificate", cause.verify_message)
        if isinstance(error, exceptions.ProxyError):
            # Python gives the status of a refused tunnel only in its message.
            if re.search(" 40[37] ", str(cause)):
                return self._failure("proxy", str(cause))
            return self._failure("unreachable", "its proxy failed")
        if isinstance(error, exceptions.NameResolutionError):
            return self._failure("unknown-host")
        if isinstance(cause, TimeoutError) or isinstance(error, exceptions.ReadTimeoutError):
            return self._failure("timeout")
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError | ssl.SSLZeroReturnError):
            return self._failure("tls", cause.reason or "")
        return self._failure("unreachable", getattr(cause, "strerror", None) or "the connection was cut")

    def _failure(self, kind: Kind, detail: str = "") -> RemoteError:
        return failure(kind, self.name, detail, secrets=self.secrets)


def _cause_of(error: exceptions.HTTPError) -> object:
    """The error of the socket or of TLS that urllib3 wrapped."""
    wrapped = [part for part in error.args if isinstance(part, BaseException)]
    cause = wrapped[0] if wrapped else error.__cause__ or error
    if isinstance(cause, exceptions.SSLError) and cause.args:
        # On the way through a proxy it is wrapped twice.
        return cause.args[0]
    return cause


def _finish(response: urllib3.BaseHTTPResponse) -> None:
    """A connection that was read to its end is already back in the pool; any other must not be used again."""
    response.close()
    response.release_conn()
