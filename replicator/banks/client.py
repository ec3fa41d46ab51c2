"""Calls to one Hindsight server. Each has a time-out, each failure its own words, and the key goes nowhere else."""

import copy
import json
import re
import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode

from urllib3 import exceptions

from replicator.banks.server import Server
from replicator.settings.banks import Banks
from replicator.system.error_kinds import Kind
from replicator.system.errors import ReplicatorError
from replicator.system.http import HttpPool, proxy_for_service

BANKS = "/v1/default/banks"
PAGE = 100
_POLL = 0.5


class ServerError(ReplicatorError):
    """A call failed. `status` is 0 when no answer came."""

    def __init__(self, message: str, *, kind: Kind, hint: str = "", status: int = 0, said: str = "") -> None:
        super().__init__(message, hint=hint, kind=kind)
        self.status = status
        self.said = said
        """The server's own words for the failure, if it gave any."""

    @property
    def is_refusal(self) -> bool:
        """Whether the server surely did not act, and would answer the same again. A proxy's 5xx proves neither."""
        return 300 <= self.status < 500 and self.status not in (408, 429)


def route(bank: str, rest: str = "", **query: str | int) -> str:
    return f"{BANKS}/{quote(bank, safe='')}{rest}" + (f"?{urlencode(query)}" if query else "")


class Client:
    def __init__(self, server: Server, settings: Banks) -> None:
        self.server = server
        self.settings = settings
        self._only_reads = False

    def for_reading(self) -> "Client":
        """This client, for work that changes no bank whatever methods it uses, and so may happen in a dry run."""
        reader = copy.copy(self)
        reader._only_reads = True
        return reader

    @cached_property
    def version(self) -> tuple[int, ...]:
        """Empty for a server too old to tell."""
        return tuple(map(int, re.findall(r"[0-9]+", str(self._about.get("api_version", "")))[:3]))

    def offers(self, feature: str) -> bool:
        """False only when the server says that the feature is switched off."""
        features = self._about.get("features")
        return not isinstance(features, dict) or features.get(feature) is not False

    def banks(self) -> dict[str, dict[str, Any]]:
        """Every bank by id.

        The server lists the latest written first, so a write between two pages repeats one bank and hides another.
        A listing with a repeat is therefore made again.
        """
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
        headers = {}
        # A download may come from an object store, which must not see the key.
        if self.server.key and url.startswith(self.server.url + "/"):
            headers["Authorization"] = f"Bearer {self.server.key}"
        try:
            with HttpPool(proxy_for_service(url)) as pool:
                answer = pool.request(
                    method,
                    url,
                    headers=headers,
                    connect_seconds=max(self.settings.timeout, 1),
                    read_seconds=max(patience, 1),
                    only_reads=self._only_reads,
                    **content,
                )
        except exceptions.ReadTimeoutError:
            raise ServerError(
                f"Hindsight at {self.server} did not answer within {patience}",
                hint=f"check the server, or raise banks.{'operation_timeout' if slow else 'timeout'}",
                kind="timeout",
            ) from None
        except exceptions.HTTPError as error:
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
        if isinstance(error, exceptions.SSLError):
            message, hint = f"has no trusted TLS connection ({error})", "name its authority in SSL_CERT_FILE"
        elif isinstance(error, exceptions.ProtocolError):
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
        # Only a plain text is shown. A list of validation errors would quote what we sent, which may be a memory.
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
