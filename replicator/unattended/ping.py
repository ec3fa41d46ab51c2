"""Tells a dead man's switch that a tick went well. Whoever has the address can silence it, so no message names it."""

from urllib.parse import unquote

import urllib3
from urllib3.exceptions import HTTPError, LocationValueError, SSLError

from replicator.home import Home
from replicator.settings.saved import variable_in
from replicator.system.errors import RemoteError, ReplicatorError
from replicator.system.http import HttpPool, proxy_for_service

_SECONDS = 10


def ping(home: Home, setting: str) -> None:
    url = _address(home, setting)
    try:
        status = _get(url)
    except (LocationValueError, ValueError):
        raise _mistake(home, "is not an http or https address, or its proxy is not") from None
    except SSLError:
        raise _failed(home, "has a certificate that cannot be verified") from None
    except (HTTPError, OSError):
        raise _failed(home, "cannot be reached") from None
    if not 200 <= status < 300:
        raise _failed(home, f"answered with HTTP {status}")


def _address(home: Home, setting: str) -> str:
    name = variable_in(setting)
    url = home.secret(name) if name else setting
    if not url:
        raise _mistake(home, f"names the variable {name}, which is not in the home's .env")
    return url.strip()


def _get(url: str) -> int:
    address = urllib3.util.parse_url(url)
    if address.scheme not in ("http", "https"):
        raise ValueError
    headers = urllib3.make_headers(basic_auth=unquote(address.auth or "", encoding="latin-1") or None)
    url = address._replace(auth=None).url
    with HttpPool(proxy_for_service(url)) as pool:
        answer = pool.request("GET", url, headers=headers, connect_seconds=_SECONDS, read_seconds=_SECONDS, stream=True)
        answer.close()
        return answer.status


def _mistake(home: Home, problem: str) -> ReplicatorError:
    return ReplicatorError(f"the setting tick.ping {problem}", hint=f"see {home.settings_file}", kind="settings")


def _failed(home: Home, problem: str) -> ReplicatorError:
    hint = f"check the monitor, and the address in {home.settings_file}"
    return RemoteError(f"the monitor in tick.ping {problem}", hint=hint, kind="http", transient=True)
