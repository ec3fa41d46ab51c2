"""Calls to one Hindsight server. Each has a time-out, each failure its own words, and the key goes nowhere else."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

from replicator.banks.server import Server
from replicator.settings.banks import Banks
from replicator.system.errors import ReplicatorError

BANKS = "/v1/default/banks"
PAGE = 100
_POLL = 0.5


class ServerError(ReplicatorError):
    """A call failed. `status` is 0 when no answer came."""

    def __init__(self, message: str, *, kind: str, hint: str = "", status: int = 0, said: str = "") -> None:
        super().__init__(message, hint=hint, kind=kind)
        self.status = status
        self.said = said
        """The server's own words for the failure, if it gave any."""


def route(bank: str, rest: str = "", **query: str | int) -> str:
    return f"{BANKS}/{quote(bank, safe='')}{rest}" + (f"?{urlencode(query)}" if query else "")


class Client:
    def __init__(self, server: Server, settings: Banks) -> None:
        self.server = server
        self.settings = settings

    @cached_property
    def version(self) -> tuple[int, ...]:
        """Empty for a server too old to tell."""
        return tuple(map(int, re.findall(r"[0-9]+", str(self._about.get("api_version", "")))[:3]))

    def offers(self, feature: str) -> bool:
        """False only when the server says that the feature is switched off."""
        features = self._about.get("features")
        return not isinstance(features, dict) or features.get(feature) is not False

    def banks(self) -> dict[str, dict[str, Any]]:
        """Every bank by id. They are listed latest write first, so a write between two pages hides one: list again."""
        found: dict[str, dict[str, Any]] = {}
        for _ in range(3):
            rows = list(self.pages(BANKS, "banks"))
            listed = {str(row.get("bank_id")): row for row in rows}
            found |= listed
            if len(listed) == len(rows):
                break
        return dict(sorted(found.items()))

    def pages(self, path: str, name: str = "items", size: int = PAGE) -> Iterator[dict[str, Any]]:
        """The rows of a listing. One without a total is not paged; one that ends early is an error."""
        offset = 0
        while True:
            page = self.call("GET", f"{path}?limit={size}&offset={offset}")
            rows, total = page.get(name), page.get("total")
            if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
                raise self._not_hindsight()
            yield from rows
            offset += len(rows)
            if not isinstance(total, int) or offset >= total:
                return
            if not rows:
                raise ServerError(f"the listing ended after {offset:,} of {total:,} rows", kind="partial")

    def call(self, method: str, path: str, body: object = None, *, slow: bool = False) -> dict[str, Any]:
        """A JSON call. A `slow` one waits for an LLM."""
        return self._parsed(self._request(method, self.server.url + path, slow, json=body))

    def upload(self, path: str, archive: bytes) -> dict[str, Any]:
        fields = {"file": ("bank.zip", archive, "application/zip")}
        return self._parsed(self._request("POST", self.server.url + path, True, fields=fields))

    def download(self, address: str) -> bytes:
        """A path on the server, or the signed address that a server with object storage hands out."""
        return self._request("GET", self.server.url + address if address.startswith("/") else address, True)

    def wait_until_up(self) -> None:
        """Return once the server lists its banks. A refused key ends the wait at once."""
        deadline = time.monotonic() + self.settings.wait
        while True:
            try:
                self.call("GET", f"{BANKS}?limit=1")
                return
            except ServerError as error:
                if 0 < error.status < 500:
                    raise
                if time.monotonic() >= deadline:
                    message = f"{error.message} (waited {self.settings.wait})"
                    raise ServerError(message, kind=error.kind, hint=error.hint) from None
            time.sleep(_POLL)

    @cached_property
    def _about(self) -> dict[str, Any]:
        try:
            return self.call("GET", "/version")
        except ServerError as error:
            if error.status != 404:
                raise
            return {}

    def _request(self, method: str, url: str, slow: bool, **content: Any) -> bytes:
        patience = self.settings.operation_timeout if slow else self.settings.timeout
        timeout = urllib3.Timeout(connect=max(self.settings.timeout, 1), read=max(patience, 1))
        ours = url.startswith(self.server.url + "/")
        headers = {"Authorization": f"Bearer {self.server.key}"} if ours and self.server.key else {}
        try:
            with _connections(url) as pool:
                answer = pool.request(method, url, headers=headers, timeout=timeout, retries=False, **content)
        except urllib3.exceptions.ReadTimeoutError:
            raise ServerError(
                f"Hindsight at {self.server} did not answer within {patience}",
                hint=f"check the server, or raise banks.{'operation_timeout' if slow else 'timeout'}",
                kind="timeout",
            ) from None
        except urllib3.exceptions.HTTPError as error:
            raise self._unreachable(error) from None
        if answer.status >= 300:
            raise self._refusal(answer.status, answer.data)
        return answer.data

    def _parsed(self, data: bytes) -> dict[str, Any]:
        try:
            value = json.loads(data)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            raise self._not_hindsight()
        return value

    def _not_hindsight(self) -> ServerError:
        message = f"{self.server} does not answer as Hindsight's API does"
        return ServerError(message, hint="check the address: the web interface has another port", kind="not-hindsight")

    def _unreachable(self, error: Exception) -> ServerError:
        if isinstance(error, urllib3.exceptions.SSLError):
            message, hint = f"has no trusted TLS connection ({error})", "name its authority in SSL_CERT_FILE"
        elif isinstance(error, urllib3.exceptions.ProtocolError):
            message, hint = "broke off its answer", "check the server's log and run again"
        elif self.server.embedded:
            message, hint = "is not running", "it stops when idle: set idle_timeout to 0 in hindsight/config.json"
        else:
            message, hint = "is not running or cannot be reached", "start it, or correct its address"
        return ServerError(f"Hindsight at {self.server} {message}", hint=hint, kind="unreachable")

    def _refusal(self, status: int, data: bytes) -> ServerError:
        if status in (401, 403):
            return ServerError(
                f"Hindsight at {self.server} {'refused the key' if self.server.key else 'needs a key'}",
                hint="set HINDSIGHT_API_KEY in the home's .env; apiKey in hindsight/config.json comes before it",
                kind="key",
                status=status,
            )
        try:
            detail = json.loads(data)["detail"]
        except (ValueError, LookupError, TypeError):
            detail = None
        # A list of validation errors quotes what was sent.
        said = self.quoted(detail) if isinstance(detail, str) else ""
        cause = f": {said}" if said else ""
        hint = "use the address that it redirects to" if status < 400 else ""
        return ServerError(
            f"Hindsight at {self.server} answered {status}{cause}", hint=hint, kind="http", status=status, said=said
        )

    def quoted(self, text: object) -> str:
        """The server's words, fit for one line of ours."""
        from replicator.strategies.text.secrets import MARKER, mask

        words = str(text).replace(self.server.key, MARKER) if self.server.key else str(text)
        return " ".join(mask(words).split())[:300]


def _connections(url: str) -> urllib3.PoolManager:
    parts = urlsplit(url)
    host = parts.hostname or ""
    proxies: Mapping[str, str] = {} if host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(host) else getproxies()
    if parts.scheme not in proxies:
        return urllib3.PoolManager()
    proxy = urllib3.util.parse_url(
        proxies[parts.scheme] if "://" in proxies[parts.scheme] else f"http://{proxies[parts.scheme]}"
    )
    return urllib3.ProxyManager(proxy.url, proxy_headers=urllib3.make_headers(proxy_basic_auth=proxy.auth))
