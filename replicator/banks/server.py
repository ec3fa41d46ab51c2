"""Finds the Hindsight server as Hermes does. Reads local files only, and names no server unless the home chose one."""

import json
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from replicator.home import Home
from replicator.settings.banks import Banks
from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.loading import load_json, load_yaml
from replicator.system.dotenv import read_dotenv
from replicator.system.errors import ReplicatorError
from replicator.system.user import user_folder

CLOUD_URL = "https://api.hindsight.vectorize.io"
LOCAL_URL = "http://localhost:8888"


class Server(NamedTuple):
    url: str
    key: str = ""
    embedded: bool = False
    """Hermes starts it on demand, and it stops when idle."""
    assumed: bool = False
    """Nothing named an address, so this is Hindsight Cloud."""
    mode_is_cloud: bool = False
    """Hindsight's settings are there, and say so too."""

    def __repr__(self) -> str:
        """Without the key, or a password in the address."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def find_servers(home: Home, settings: Banks) -> list[Server]:
    """The home's server, then any other that its profiles use. Only the first is ever contacted."""
    if not settings.enabled:
        return []
    if settings.url:
        return [_checked(Server(settings.url, _key(home, _config(home.root / "hindsight") or {})))]
    profiles = sorted(home.root.glob("profiles/*/"))
    found: dict[str, Server] = {}
    for server in map(_server_of, [home, *map(Home, profiles)]):
        if server:
            found.setdefault(server.url, server)
    return list(found.values())


def uses_hindsight(home: Home, settings: Banks) -> bool:
    """Whether the home names a server. A damaged set-up counts, so that it is reported and not skipped."""
    try:
        return bool(find_servers(home, settings))
    except ReplicatorError:
        return True


def _server_of(home: Home) -> Server | None:
    """The server of one home or profile, or `None` if it does not use Hindsight."""
    config = _config(home.root / "hindsight")
    names_address = bool((config or {}).get("api_url") or home.secret("HINDSIGHT_API_URL"))
    if not names_address and not _is_memory_provider(home):
        return None
    # As in Hermes: the home's own file, else the user's, else variables alone.
    if config is None:
        config = _config(user_folder() / ".hindsight")
    if config is None:
        config = {"mode": home.secret("HINDSIGHT_MODE")}
    server = _server_in(config, home)
    return _checked(server) if server else None


def _server_in(config: dict[str, Any], home: Home) -> Server | None:
    mode, key = config.get("mode"), _key(home, config)
    named_url = config.get("api_url") or home.secret("HINDSIGHT_API_URL")
    url = str(named_url or LOCAL_URL)
    if mode in ("local", "local_embedded"):
        return Server(_embedded_url(config) or url, key, embedded=True)
    if named_url or mode == "local_external":
        return Server(url, key)
    # No address and no local mode means Hindsight Cloud, which cannot be used without a key.
    return Server(CLOUD_URL, key, assumed=True, mode_is_cloud=mode == "cloud") if key else None


def _is_memory_provider(home: Home) -> bool:
    """Whether config.yaml chooses Hindsight. The YAML is parsed only if the word is in it, which saves time."""
    try:
        text = decode((home.root / "config.yaml").read_bytes())
        return "hindsight" in text and bool(load_yaml(text)["memory"]["provider"] == "hindsight")
    except (OSError, Unreadable, LookupError, TypeError):
        return False


def _config(folder: Path) -> dict[str, Any] | None:
    """The config.json in a folder, or `None` if it is missing or blank.

    Hermes passes over a damaged one. Here that is an error, since the next choice may be another server, or the cloud.
    """
    path = folder / "config.json"
    try:
        text = decode(path.read_bytes())
        config = load_json(text) if text.strip() else None
        if config is not None and not isinstance(config, dict):
            raise Unreadable("it must hold a JSON object")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (Unreadable, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ReplicatorError(f"{path}: {cause}", hint="correct the file and run again", kind="settings") from None
    return config


def _key(home: Home, config: dict[str, Any]) -> str:
    return str(config.get("apiKey") or config.get("api_key") or home.secret("HINDSIGHT_API_KEY") or "").strip()


def _embedded_url(config: dict[str, Any]) -> str | None:
    """The embedded server's port is in its profile's .env. Older Hindsight releases keep it in a list instead."""
    folder, profile = user_folder() / ".hindsight" / "profiles", str(config.get("profile") or "hermes")
    try:
        port = read_dotenv(folder / f"{profile}.env").get("HINDSIGHT_API_PORT")
        port = port or json.loads((folder / "metadata.json").read_bytes())["profiles"][profile]["port"]
        return f"http://127.0.0.1:{int(port)}"
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _checked(server: Server) -> Server:
    url = server.url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        usable = False
    if not usable:
        raise ReplicatorError(
            "the Hindsight address is not of the form http(s)://HOST[:PORT]",
            hint="correct banks.url in the settings, api_url in hindsight/config.json, or HINDSIGHT_API_URL",
            kind="settings",
        )
    if not (server.key.isascii() and server.key.isprintable()):
        raise ReplicatorError(
            "the Hindsight key holds a character that no key has",
            hint="correct apiKey in hindsight/config.json, or HINDSIGHT_API_KEY",
            kind="settings",
        )
    return server._replace(url=url)
