"""Git over HTTP(S). A login goes only to the host that the user named, and never in the clear off this machine."""

import base64
import re
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple, TypeVar
from urllib.parse import urljoin

import urllib3
from dulwich.client import GitClient
from urllib3 import exceptions

from replicator.git.address import Address
from replicator.git.connection import Tap
from replicator.git.failures import failure, too_large
from replicator.git.gitconfig import GitConfig
from replicator.git.transports import routes
from replicator.git.transports.clients import PROTOCOL_ERRORS
from replicator.git.transports.http_client import Body, GitResponse, http_client
from replicator.git.transports.logins import USUAL_USERS, Login
from replicator.settings.network import Network
from replicator.system.error_kinds import Kind
from replicator.system.errors import RemoteError
from replicator.system.http import HttpPool, origin, retry_after
from replicator.system.version import __version__
from replicator.system.words import quote

_MOST_REDIRECTS = 5
# Forges answer 403 or 404 to a login that may not see the repo.
_NOT_LET_IN = (401, 403, 404)
# The others from 500 on may pass. These mean that the server can never do it, or that a captive portal is in the way.
_LASTING = (501, 505, 511)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 8
_LONGEST_REASON = 4096

T = TypeVar("T")


class _Answer(NamedTuple):
    """One that is not a git server's."""

    status: int
    content_type: str
    reason: str
    """The body, if it is plain text. Git shows that too."""
    wait: float | None
    """What Retry-After asks for, in seconds."""


class _Busy(Exception):
    def __init__(self, answer: _Answer) -> None:
        self.answer = answer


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

    def talk(self, work: Callable[[GitClient], T], tap: Tap | None = None) -> T:
        """The whole exchange starts again, since a streamed push cannot be sent twice and may have landed."""
        pause, give_up = _FIRST_PAUSE, None
        while True:
            try:
                return self._talk_once(work, tap)
            except _Busy as busy:
                answer = busy.answer
            give_up = give_up or time.monotonic() + self._network.patience
            wait = max(answer.wait or 0, pause if answer.wait is None else _FIRST_PAUSE)
            if time.monotonic() + wait > give_up:
                asked = f", and it asks for a pause of {answer.wait:.0f} s" if answer.wait else ""
                raise self._failure("unreachable", f"HTTP {answer.status}{asked}\n{answer.reason}")
            time.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _talk_once(self, work: Callable[[GitClient], T], tap: Tap | None) -> T:
        self._deadline = time.monotonic() + self._network.longest
        try:
            return work(http_client(self._url, self._request, tap))
        except PROTOCOL_ERRORS as error:
            raise self._failure("unreachable", str(error)) from None

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _request(self, url: str, headers: dict[str, str], body: Body) -> GitResponse:
        """Follow redirects and try one login after another, until a git server answers."""
        asked, redirects, answers, login = url, 0, [], self._login
        is_listing, is_streamed = body is None, isinstance(body, Iterator)
        if is_streamed:
            # A server may ask for the login only now, and a stream cannot be sent again. So, as git does, an empty
            # push goes first.
            self._request(url, headers, b"0000").close()
        while True:
            with self._explained():
                response = self._send(url, headers, body)
            if response.status == 200 and response.headers.get("Content-Type", "").startswith("application/x-git-"):
                break
            answers.append(_answer_in(response))
            location = response.get_redirect_location()
            if location and is_listing and redirects < _MOST_REDIRECTS:
                url = self._redirected(url, location)
                redirects += 1
            elif _may_pass(response.status):
                raise _Busy(answers[-1])
            elif response.status not in _NOT_LET_IN or is_streamed or not self._next_login(url, response.status):
                if response.status in _NOT_LET_IN:
                    self._login = login  # One that may not write may still read.
                raise self._rejected(url, answers)
        if url.partition("?")[2] != asked.partition("?")[2]:
            # A redirect changed the query, which names the service that we asked for.
            raise self._failure("protocol")
        return GitResponse(url, response.headers, self._reader(response, is_listing), partial(_finish, response))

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
            user, password, source, _ = self._login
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

    def _next_login(self, url: str, status: int) -> bool:
        """Turn to the next login. False if none is left, or none may go to this address."""
        if self._may_log_in(url):
            for login in self._logins:
                if status == 401 or not (login and login.is_repeat):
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

    def _rejected(self, url: str, answers: list[_Answer]) -> RemoteError:
        """`answers` are those to every try, in order."""
        status, content_type, reason, _ = answers[-1]
        if status in _NOT_LET_IN:
            return self._not_let_in(url, answers)
        if status in (200, 511):  # A captive portal answers with either.
            return self._failure("login-page" if "html" in content_type else "protocol")
        if status == 407:
            return self._failure("proxy", f"HTTP 407\n{reason}")
        if status == 413:
            return too_large(self.name, reason, self.secrets)
        return self._failure("protocol", f"HTTP {status}\n{reason}")

    def _not_let_in(self, url: str, answers: list[_Answer]) -> RemoteError:
        if not self._is_named_host(url):
            return self._failure("redirect", url.partition("/info/refs")[0])
        if answers[-1].status == 401 and not routes.is_private(url, self._config):
            return self._failure("insecure")
        # The first answer of a status is about the login that the person most likely meant.
        reasons = {answer.status: answer.reason for answer in reversed(answers)}
        # A 403 or 404 means that the server recognised a login, which tells more than a 401 for a later one.
        if 403 in reasons:
            return self._failure("denied", reasons[403])
        if 404 in reasons:
            return self._failure("no-repo", reasons[404])
        sources = " or ".join(dict.fromkeys(self._tried))
        problem = f"did not accept the login from {sources}" if sources else "needs a login, and none was found"
        if said := quote(reasons[401], self.secrets):
            problem += f": {said}"
        variable = self._network.token_variable or Network().token_variable
        hint = f"set {variable}, in the home's .env or the environment, to a token that may write to the repo"
        if sources:
            hint += f"; if the host wants a certain user name with it, set network.username ({USUAL_USERS})"
        return RemoteError(f"{self.name} {problem}", kind="auth", hint=hint)

    def _reader(self, response: urllib3.BaseHTTPResponse, listing: bool) -> Callable[[int], bytes]:
        def read(count: int) -> bytes:
            data = b""
            with self._explained():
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

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Urllib3's errors must not reach dulwich, which keeps only their text."""
        try:
            yield
        except exceptions.HTTPError as error:
            raise self._explain(error) from None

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


def _answer_in(response: urllib3.BaseHTTPResponse) -> _Answer:
    """Closes the response."""
    content_type, body = response.headers.get("Content-Type", ""), b""
    if content_type.lower().startswith("text/plain"):
        with suppress(exceptions.HTTPError):
            body = response.read(_LONGEST_REASON)
    response.close()
    return _Answer(response.status, content_type, body.decode(errors="replace"), retry_after(response))


def _may_pass(status: int) -> bool:
    return status in (408, 429) or (status >= 500 and status not in _LASTING)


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
