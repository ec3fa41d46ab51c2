"""Every HTTP request that we make, and the proxy that it goes through.

A request is sent once and follows no redirect, so a key reaches only the address that its caller checked.
Failures are urllib3's exceptions, which each caller words for its own server.
Urllib3 and urllib.request are slow to load, so they are imported when they are first needed.
"""

import ipaddress
import os
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import unquote, urlsplit

from replicator.system import dry_run

if TYPE_CHECKING:
    from ssl import SSLContext

    from urllib3 import BaseHTTPResponse


class HttpPool:
    """Connections that are kept open until `close`. They go through `proxy`, unless that is empty."""

    def __init__(self, proxy: str, tls: "SSLContext | None" = None) -> None:
        """Raises `LocationValueError` for a proxy whose address is malformed, or neither http nor https."""
        import urllib3

        if not proxy:
            self._manager = urllib3.PoolManager(ssl_context=tls)
            return
        address = urllib3.util.parse_url(proxy)
        # Urllib3 encodes the login as Latin-1, so each %XX reaches the proxy as that very byte.
        login = unquote(address.auth or "", encoding="latin-1")
        self._manager = urllib3.ProxyManager(
            address._replace(auth=None).url, proxy_headers=urllib3.make_headers(proxy_basic_auth=login), ssl_context=tls
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._manager.clear()

    def request(
        self,
        method: str,
        url: str,
        *,
        headers: dict[str, str],
        connect_seconds: float,
        read_seconds: float | None,
        only_reads: bool = False,
        stream: bool = False,
        **content: Any,
    ) -> "BaseHTTPResponse":
        """`content` is urllib3's `body`, `json` or `fields`. With `stream`, the caller reads and closes the response.

        A dry run refuses anything but GET and HEAD, unless the caller knows that this request `only_reads`.
        """
        import urllib3

        if method not in ("GET", "HEAD") and not only_reads:
            # The rest of the address may hold a login or a signature.
            dry_run.refuse(f"send a {method} request to {urlsplit(url).hostname}")
        return self._manager.request(
            method,
            url,
            headers=headers,
            timeout=urllib3.Timeout(connect=connect_seconds, read=read_seconds),
            retries=False,
            redirect=False,
            preload_content=not stream,
            **content,
        )


def retry_after(response: "BaseHTTPResponse") -> float | None:
    """The seconds for which the server asks to be left alone. None if it does not say, or not legibly."""
    import urllib3

    try:
        return urllib3.Retry().get_retry_after(response)
    except (urllib3.exceptions.InvalidHeader, OverflowError, ValueError):
        return None


def proxy_for_service(url: str) -> str:
    """The proxy on the way to a service such as Hindsight or a model. Empty if there is none.

    A service on this machine is always reached directly, so that neither its key nor a chat leaves the machine.
    """
    from urllib.request import getproxies, getproxies_environment, proxy_bypass

    parts = urlsplit(url)
    if is_loopback(url):
        return ""
    if getproxies_environment():
        return proxy_from_environment(url)
    # With no variable set, macOS and Windows may still name a proxy in their system settings.
    proxy = getproxies().get(parts.scheme)
    if not proxy or proxy_bypass(parts.hostname or ""):
        return ""
    return _with_scheme(proxy)


def proxy_from_environment(url: str, preferred: str | None = None) -> str:
    """The proxy in `http_proxy` or `https_proxy`, else in `all_proxy`. Empty if there is none or `no_proxy` applies.

    `preferred` takes the place of the first three variables. An empty one switches the proxy off.
    """
    proxy = preferred
    if proxy is None:
        proxy = _variable(f"{urlsplit(url).scheme}_proxy") or _variable("all_proxy")
    exempt = any(_exempts(rule.strip().lower(), url) for rule in _variable("no_proxy").split(","))
    if not proxy or exempt:
        return ""
    return _with_scheme(proxy)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return host == "localhost" or _is_within(host, "127.0.0.0/8") or _is_within(host, "::1")


def origin(url: str) -> tuple[str, str, int]:
    """The scheme, host and port."""
    parts = urlsplit(url)
    usual_port = 443 if parts.scheme == "https" else 80
    return parts.scheme, parts.hostname or "", parts.port or usual_port


def _variable(name: str) -> str:
    """The lower-case one wins even when it is empty. Urllib.request agrees, but an idle run must not load it."""
    return os.environ.get(name, os.environ.get(name.upper(), ""))


def _with_scheme(proxy: str) -> str:
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(rule: str, url: str) -> bool:
    """A rule of `no_proxy` is `*`, HOST:PORT, an IP address or network, or a domain with all that lies under it."""
    try:
        _, host, port = origin(url)
    except ValueError:
        return False  # The port is malformed, which the request will report.
    if rule in ("*", f"{host}:{port}") or _is_within(host, rule):
        return True
    domain = rule.lstrip("*.")
    return bool(domain) and f".{host}".endswith(f".{domain}")


def _is_within(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False
