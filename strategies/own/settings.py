"""An own JSON file without its keys, such as the settings that tell a memory provider its server and its bank.

The file is one unit. Its keys are told by the same rule as those in config.yaml, and leave the home only sealed.
"""

import json
from collections.abc import Iterator
from typing import Any

from ..config.credentials import fingerprint_of, is_secret, is_secret_name
from ..config.keys import KeyPath, key_for, name_of, part_for, path_of, words_of
from ..model import WHOLE, Context, Units, Unreadable
from ..sides import Projection
from ..text.decoding import decode
from ..text.loading import load_json
from ..text.paths import to_live, to_portable
from ..text.regex import regex
from .document import OwnDocumentStrategy

_GRANT = "oauth"
"""Only together are its fields a login, and its time of expiry changes at each refresh."""
_PICKS_A_SERVER = regex(r"(?:^|_)(?:url|host|port|endpoint|provider)$|^(?:mode|environment)$")


class KeylessJsonStrategy(OwnDocumentStrategy):
    noun = ("memory provider's settings", "memory providers' settings")
    one_unit = True

    def project(self, live: bytes, context: Context) -> Projection:
        settings, secrets = _loaded(live, context), {}
        for path, value in list(_secrets(settings, (), context)):
            secrets[name_of(path)] = json.dumps(value)
            del _parent(settings, path)[key_for(path[-1])]
        return Projection({WHOLE: _text(to_portable(settings, context.root))}, secrets)

    def embed(self, units: Units, live: bytes | None, context: Context) -> bytes:
        found = Projection({}) if live is None else self.project(live, context)
        if found.secrets and names_other_servers(found.units, units):
            raise Unreadable("its keys here are for another server than the saved settings name; move it away first")
        if not (units or found.secrets):
            return b""
        return with_keys(units, found.secrets, context)

    def parse(self, stored: bytes, context: Context) -> Units:
        return self.project(stored, context._replace(root="")).units

    def render(self, units: Units, stored: bytes | None, context: Context) -> bytes:
        return units[WHOLE].encode()

    def fingerprint(self, secret: str) -> str:
        return fingerprint_of(json.loads(secret))


def with_keys(units: Units, secrets: Units, context: Context) -> bytes:
    """The live file for these settings and keys."""
    settings = to_live(_settings(units), context.root)
    for name, value in secrets.items():
        path = path_of(name)
        _parent(settings, path)[key_for(path[-1])] = json.loads(value)
    return _text(settings).encode()


def names_other_servers(one: Units, other: Units) -> bool:
    """Whether a key would go elsewhere under the other settings. A file with nothing but keys names no server."""
    first, second = _settings(one), _settings(other)
    return bool(first and second) and dict(_addresses(first, ())) != dict(_addresses(second, ()))


def _settings(units: Units) -> dict[str, Any]:
    settings: dict[str, Any] = json.loads(units.get(WHOLE, "{}"))
    return settings


def _loaded(data: bytes, context: Context) -> dict[str, Any]:
    settings = load_json(decode(data), context)
    if not isinstance(settings, dict):
        raise Unreadable("it is not a JSON object")
    if any(is_secret_name(key, context.allowed) for key in settings):
        raise Unreadable("the name of one of its settings is a secret")
    return settings


def _text(settings: dict[str, Any]) -> str:
    """A lone surrogate stays an escape, so the text can always be saved."""
    return json.dumps(settings, indent=2, ensure_ascii=False).encode("utf-8", "backslashreplace").decode() + "\n"


def _secrets(settings: dict[str, Any], above: KeyPath, context: Context) -> Iterator[tuple[KeyPath, Any]]:
    for key, value in settings.items():
        path = (*above, part_for(key))
        is_mapping = isinstance(value, dict)
        if is_mapping and key != _GRANT and not any(is_secret_name(name, context.allowed) for name in value):
            yield from _secrets(value, path, context)
        elif is_secret(path, value, context.allowed):
            yield path, value


def _addresses(settings: dict[str, Any], above: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _addresses(value, (*above, key))
        elif _PICKS_A_SERVER.search(words_of(key)):
            yield (*above, key), value


def _parent(settings: dict[str, Any], path: KeyPath) -> dict[str, Any]:
    for part in path[:-1]:
        settings = settings.setdefault(key_for(part), {})
        if not isinstance(settings, dict):
            raise Unreadable(f"its settings have no place for the key {name_of(path)}")
    return settings
