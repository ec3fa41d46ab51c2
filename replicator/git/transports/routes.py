"""The way to an HTTP server: its proxy, and the certificates to trust and to show."""

import ipaddress
import os
import ssl
from urllib.parse import unquote, urlsplit

import urllib3

from replicator.git.failures import failure
from replicator.git.gitconfig import GitConfig
from replicator.settings.network import Network
from replicator.system.errors import RemoteError
from replicator.system.user import expand


def open_pool(name: str, url: str, config: GitConfig, network: Network) -> urllib3.PoolManager:
    context = _tls(url, config, network) if url.startswith("https:") else None
    proxy = find_proxy(url, config)
    if not proxy:
        return urllib3.PoolManager(ssl_context=context)
    try:
        parts = urllib3.util.parse_url(proxy)
        headers = urllib3.make_headers(proxy_basic_auth=unquote(parts.auth)) if parts.auth else None
        return urllib3.ProxyManager(parts._replace(auth=None).url, proxy_headers=headers, ssl_context=context)
    except (ValueError, urllib3.exceptions.HTTPError):
        raise failure("proxy", name, "its address must be http://HOST:PORT or https://HOST:PORT") from None


def find_proxy(url: str, config: GitConfig) -> str:
    parts = urlsplit(url)
    configured = config.for_url("proxy", url)
    proxy = configured[-1] if configured else _variable(f"{parts.scheme}_proxy") or _variable("all_proxy")
    if not proxy or any(_exempts(rule, parts.hostname or "", parts.port) for rule in _variable("no_proxy").split(",")):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def is_private(url: str, config: GitConfig) -> bool:
    """Whether a request is encrypted, or never leaves this machine."""
    if url.startswith("https:"):
        return True
    hosts = [urlsplit(hop).hostname or "" for hop in (url, find_proxy(url, config)) if hop]
    return all(host == "localhost" or _within(host, "127.0.0.0/8") or _within(host, "::1") for host in hosts)


def _tls(url: str, config: GitConfig, network: Network) -> ssl.SSLContext:
    def path(name: str) -> str | None:
        values = [*config.for_url(f"ssl{name}", url), *filter(None, [os.environ.get(f"GIT_SSL_{name.upper()}")])]
        return expand(values[-1]) if values and values[-1] else None

    authority, folder, own = expand(network.ca_file) or path("cainfo"), path("capath"), path("cert")
    context = ssl.create_default_context()
    # Python 3.13 turns this on. Git does not, and many private authorities would fail it.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    reading = authority or folder
    try:
        if authority or folder:
            context.load_verify_locations(authority, folder)
        if reading := own:
            context.load_cert_chain(reading, path("key"), password="")
    except OSError as error:
        raise RemoteError(
            f"cannot load the certificate {reading}: {error.strerror}",
            hint="name a PEM file that can be read without a passphrase",
            kind="certificate",
        ) from None
    return context


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.upper()) or ""


def _exempts(rule: str, host: str, port: int | None) -> bool:
    rule = rule.strip().lower()
    domain = rule.lstrip("*.")
    return rule in ("*", f"{host}:{port}") or bool(domain and f".{host}".endswith(f".{domain}")) or _within(host, rule)


def _within(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False
