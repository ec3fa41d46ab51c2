"""Reads the credentials that a home and its profiles keep, so that a copy of one is a secret wherever it is pasted."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from replicator.catalog import CONFIG
from replicator.home import Home
from replicator.settings.file import load_settings
from replicator.settings.schema import Settings
from replicator.strategies.config.values import to_data
from replicator.strategies.model import Context, Unreadable
from replicator.strategies.registry import strategy_named
from replicator.strategies.text.credential_values import credentials_in, named_values
from replicator.strategies.text.decoding import encoding_of
from replicator.strategies.text.known_values import KnownValue
from replicator.strategies.text.loading import load_json
from replicator.strategies.text.secrets import mask
from replicator.system.dotenv import assignments, read_variable
from replicator.system.errors import ReplicatorError
from replicator.system.regular import read_regular
from replicator.system.stored import Format

FILE = "known-values.json"
_FORMAT = Format(sorted=True)

_VARIABLES = (".env", ".op.env")
_SETTINGS = (
    "auth.json",
    "hindsight/config.json",
    "honcho.json",
    "mem0.json",
    "supermemory.json",
    "gateway.json",
    "webhook_subscriptions.json",
    ".anthropic_oauth.json",
    "auth/google_oauth.json",
    "google_token.json",
    "google_client_secret.json",
    "slack_tokens.json",
)
_TOOL_LOGINS = "mcp-tokens"
_LARGEST = 10**7


class Known(NamedTuple):
    values: list[KnownValue]
    unread: list[str]
    """The files that are there, and could not be opened."""


class Marks(NamedTuple):
    """What a home remembers of its known values. It never leaves the home, and holds no value."""

    released: list[str]
    """The hash of each value that a person allowed."""
    checked: list[str]
    """The start of the hash of each value that the repo was searched for."""


def read_known_values(home: Home) -> Known:
    """A value that stands in several places has the name of the first."""
    found: dict[str, KnownValue] = {}
    unread = []
    for where in _sources(home)[0]:
        try:
            data = read_regular(str(home.root / where), _LARGEST)
        except NotADirectoryError:
            continue
        except (OSError, Unreadable):
            unread.append(where)
            continue
        for known in _in_file(home, where, data) if data else ():
            found.setdefault(known.value, known)
    for name in _variables_in_settings(home):
        in_file = None if ".env" in unread else read_variable(home.root / ".env", name)
        for value in credentials_in("token", in_file or os.environ.get(name, "")):
            found.setdefault(value, KnownValue(value, name, ".env" if in_file else "the environment"))

    values, released = list(found.values()), load_marks(home).released
    for known in values:
        known.is_released = hash_of(known) in released
        known.name = mask(known.name, values)  # A mapping may have a token for a key.
    return Known(values, unread)


def paths_read(home: Home) -> list[str]:
    """Every file and folder on which `read_known_values` depends, for the idle path to watch."""
    files, folders = _sources(home)
    return [os.path.normpath(home.root / path) for path in (*files, *folders)]


def hash_of(known: KnownValue) -> str:
    return hashlib.sha256(known.value.encode("utf-8", "surrogatepass")).hexdigest()


def load_marks(home: Home) -> Marks:
    stored = _FORMAT.load_if_readable(home.state_dir / FILE)
    lists = (stored.get(name) for name in Marks._fields)
    return Marks(*(list(map(str, items)) if isinstance(items, list) else [] for items in lists))


def save_marks(home: Home, marks: Marks) -> None:
    _FORMAT.save(home.state_dir / FILE, marks._asdict())


def _variables_in_settings(home: Home) -> list[str]:
    """Those that hold our own credentials, whatever they are called."""
    try:
        settings = load_settings(home)
    except (ReplicatorError, OSError):
        settings = Settings()  # The command itself says what is wrong with them.
    return [name for name in (settings.network.token_variable, settings.summaries.key_variable) if name]


def _sources(home: Home) -> tuple[list[str], list[str]]:
    """The files that may hold credentials, and the folders that were listed to find them."""
    profiles = ["", *(f"profiles/{name}/" for name in _names_in(home, "profiles"))]
    if home.root.parent.name == "profiles":
        profiles.append("../../")  # A profile that syncs by itself still falls back on its root's logins.
    files, folders = [], ["profiles"]
    for profile in profiles:
        if os.path.isdir(home.root / profile):
            logins = (name for name in _names_in(home, profile + _TOOL_LOGINS) if name.endswith(".json"))
            names = (*_VARIABLES, CONFIG, *_SETTINGS, *(f"{_TOOL_LOGINS}/{name}" for name in logins))
            files += [profile + name for name in names]
            folders.append(profile + _TOOL_LOGINS)
    return files, folders


def _names_in(home: Home, folder: str) -> list[str]:
    try:
        return sorted(name for name in os.listdir(home.root / folder) if not name.startswith("."))
    except OSError:
        return []


def _in_file(home: Home, where: str, data: bytes) -> list[KnownValue]:
    text = data.decode(encoding_of(data), "replace").replace("\r\n", "\n")
    if where.endswith(_VARIABLES):
        return _in_pairs(where, _variables(text))
    try:
        if where.endswith(CONFIG):
            return _in_config(home, where, data)
        pairs = list(_leaves("", load_json(text)))
    except Unreadable:
        pairs = named_values(text)  # A typing mistake in the file makes its keys no less secret.
    # Programs write ids into these files, which look as random as keys.
    return _in_pairs(where, pairs, by_look=False)


def _variables(text: str) -> Iterator[tuple[str, str]]:
    """Also those that a later line overrides or a `#` switches off, since such a key is seldom revoked."""
    yield from ((each.name, each.value) for each in assignments(text))
    switched_off = "\n".join(re.findall(r"(?m)^#+ ?((?:export )?[A-Z0-9_]+=[^\s\"']*\d[^\s\"']*)[ \t]*$", text))
    yield from ((each.name, each.value) for each in assignments(switched_off))


def _in_config(home: Home, where: str, data: bytes) -> list[KnownValue]:
    """Only within what the config's own rules keep at home. Any other value would hold up the key that it stands at."""
    strategy, found = strategy_named("config"), []
    # Its secrets are the same for any root. With the home's, a run finds the result remembered.
    projection = strategy.project(data, Context(root=str(home.root), aliases=home.aliases()))
    for key, secret in projection.secrets.items() if projection else ():
        for known in _in_pairs(where, _leaves(key, to_data(secret))):
            known.in_config = strategy.fingerprint(secret)
            found.append(known)
    return found


def _in_pairs(where: str, pairs: Iterable[tuple[str, str]], *, by_look: bool = True) -> list[KnownValue]:
    found = ((name, value) for name, text in pairs for value in credentials_in(name, text, by_look=by_look))
    return [KnownValue(value, name, where) for name, value in found]


def _leaves(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Each text in parsed settings, with its dotted key."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(f"{name}.{key}" if name else str(key), item)
    elif isinstance(value, list):
        for before, item in zip([None, *value], value, strict=False):
            follows_flag = isinstance(before, str) and re.fullmatch(r"--[\w-]+", before)
            yield from _leaves(f"{name}.{str(before)[2:]}" if follows_flag else name, item)
    elif type(value) in (str, int):
        yield name, str(value)
