"""The way to an HTTP remote as git's settings give it: the proxy, and the certificates to trust and to show."""

import os
import ssl

from urllib3.exceptions import HTTPError

from replicator.git.failures import failure
from replicator.git.gitconfig import GitConfig
from replicator.settings.network import Network
from replicator.system import http
from replicator.system.errors import RemoteError
from replicator.system.user import expand


def open_pool(name: str, url: str, config: GitConfig, network: Network) -> http.HttpPool:
    context = _tls(url, config, network) if url.startswith("https:") else None
    try:
        return http.HttpPool(_proxy(url, config), context)
    except (ValueError, HTTPError):
        raise failure("proxy", name, "its address must be http://HOST:PORT or https://HOST:PORT") from None


def is_private(url: str, config: GitConfig) -> bool:
    """Whether a request is encrypted, or never leaves this machine."""
    if url.startswith("https:"):
        return True
    proxy = _proxy(url, config)
    return http.is_loopback(url) and (not proxy or http.is_loopback(proxy))


def _proxy(url: str, config: GitConfig) -> str:
    """As in git, http.proxy comes before the environment, and a remote on this machine is no exception."""
    configured = config.for_url("proxy", url)
    return http.proxy_from_environment(url, configured[-1] if configured else None)


def _tls(url: str, config: GitConfig, network: Network) -> ssl.SSLContext:
    context = ssl.create_default_context()
    # Python 3.13 turns this on. Git does not, and many private authorities would fail it.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    authority = expand(network.ca_file) or _tls_path("cainfo", url, config)
    authorities = _tls_path("capath", url, config)
    if authority or authorities:
        try:
            context.load_verify_locations(authority, authorities)
        except OSError as error:
            raise _unreadable_certificate(authority or authorities, error) from None
    if own := _tls_path("cert", url, config):
        try:
            # The empty password keeps OpenSSL from prompting for one.
            context.load_cert_chain(own, _tls_path("key", url, config), password="")
        except OSError as error:
            raise _unreadable_certificate(own, error) from None
    return context


def _tls_path(name: str, url: str, config: GitConfig) -> str | None:
    """The path in GIT_SSL_NAME, else in http.sslNAME."""
    path = os.environ.get(f"GIT_SSL_{name.upper()}")
    if not path and (configured := config.for_url(f"ssl{name}", url)):
        path = configured[-1]
    return expand(path) if path else None


def _unreadable_certificate(path: str | None, error: OSError) -> RemoteError:
    return RemoteError(
        f"cannot load the certificate {path}: {error.strerror}",
        hint="name a PEM file that can be read without a passphrase",
        kind="certificate",
    )
