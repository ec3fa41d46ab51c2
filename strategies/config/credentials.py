"""Tells a secret in config.yaml from a setting, by its key and by its value. In doubt it is a secret."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from ..text.regex import regex
from ..text.secrets import find_secrets, fingerprint
from .keys import KeyPath, words_of
from .values import to_text
from .variables import is_plain_variable

_SECRET_KEY = regex(
    r"(?:^|_)(?:key|apikey|token|authtoken|secret|password|passwd|pass|pwd|passphrase|credential|authorization"
    r"|cookie|pat|dsn|jwt|bearer)s?(?:_hash|_?[0-9]+)?$"
)
_HARMLESS_KEY = regex(
    r"(?:^|_)(?:record|public|sort|cache|primary|hot|shortcut|ssh|binding|env|required)_keys?$"
    r"|(?:^|_)(?:max|min|per|num|stop|eos|bos|pad|redact)_(?:\w+_)?(?:token|secret)s?$"
)
_MISTAKEN_KEY = regex(r"(?:^|_)(?:per_pass|threshold_tokens|container_key)$")
"""Settings that earlier releases take for secrets."""
# Mappings whose keys are free, so that any value in them may be a credential.
_BAG = regex(r"(?:^|_)(?:env|environment|headers|cookies|credentials|api_keys|tokens|passwords)$")
_WRAPPERS = frozenset({"extra", "extra_body", "oauth", "auth", "basic_auth"})
_PUBLIC_HEADERS = frozenset({"accept", "content_type", "user_agent", "http_referer", "x_title", "anthropic_version"})

_REFERENCE = regex(r"\$\{[^{}]+\}|^op://.+")
_SCHEME_ALONE = regex(r"(?i)\s*+(?:bearer|basic|token|bot)?[\s:]*")
_NO_KEY = regex(r"(?i)no-key(?:-required)?|not[-_ ]needed|none|empty|ollama|lm-studio|your[\w-]*key(?:[-_]here)?")
_SWITCH = regex(r"(?i)true|false|yes|no|on|off|[0-9]{1,5}")
_OPAQUE = regex(r"(?<![\w-])(?=[\w-]*[0-9])(?=[\w-]*[A-Za-z])[\w-]{24,}", re.ASCII)

_LITERAL = r"""["']?(?![$<{"'-])[^\s"'&]"""
_IN_TEXT = regex(
    rf"(?<![\w-])(?:(?P<flag>--[\w-]{{1,64}})[ =]|(?P<variable>[\w-]{{1,64}})=)(?={_LITERAL})"
    r"|(?<![\w-])(?P<header>[\w-]{1,64}): ?(?=(?:Bearer |Basic |Token )[\w.+/=-]{8}|(?=[\w-]{0,64}[0-9])[\w-]{16})"
    r"|://[^\s/:@]{0,128}:(?![$<{])[^\s/@]{1,256}@|://[\w-]{20,256}@"
)


def is_secret(path: KeyPath, value: Any, allowed: frozenset[str]) -> bool:
    """Whether `value`, taken whole, is or holds a secret."""
    if isinstance(value, dict):
        found = any(_is_secret_item(path, key, item, allowed) for key, item in value.items())
    elif isinstance(value, list | tuple | set):
        found = any(is_secret(path, item, allowed) for item in value) or _has_credential(_as_command(value), allowed)
    elif isinstance(value, str):
        found = _is_secret_text(path, value, allowed)
    elif isinstance(value, bytes):
        found = is_secret_key(path[-1]) or bool(find_secrets(value, allowed))
    else:
        found = _is_secret_number(path[-1], value)
    return found and fingerprint_of(value) not in allowed


def holds_plain_variable(path: KeyPath, value: Any) -> bool:
    """Whether `value` has a variable or setting that only its name and form tell from a secret.

    Such a value stays with its instance. Earlier releases take it for a secret, and would drop it from a shared file.
    """
    if isinstance(value, dict):
        return any(holds_plain_variable((*path, str(key)), item) for key, item in value.items())
    if isinstance(value, list):
        return any(holds_plain_variable(path, item) for item in value)
    if value and _MISTAKEN_KEY.search(words := words_of(path[-1])):
        return isinstance(value, str) or words.endswith("pass")  # A number of tokens was never mistaken.
    return isinstance(value, str) and is_plain_variable(path, value) and _is_in_doubt(path, value)


def is_secret_name(key: Any, allowed: frozenset[str]) -> bool:
    """Whether a key is itself a token, so that not even its name may be shown."""
    return isinstance(key, str) and len(key) > 16 and bool(find_secrets(key, allowed))


def is_secret_key(part: str) -> bool:
    words = words_of(part)
    return bool(_SECRET_KEY.search(words)) and not (_HARMLESS_KEY.search(words) or _MISTAKEN_KEY.search(words))


def fingerprint_of(value: Any) -> str:
    return fingerprint(value if isinstance(value, str) else to_text(value))


def owner_of(path: KeyPath) -> KeyPath:
    """The provider, server or platform that a key belongs to: its parent, looking through `env`, `extra` and such."""
    inner = (index for index, part in enumerate(path[:-1]) if index and is_wrapper(part))
    return path[: next(inner, len(path) - 1)]


def is_wrapper(part: str) -> bool:
    return part in _WRAPPERS or bool(_BAG.search(words_of(part)))


def _is_secret_item(path: KeyPath, key: Any, item: Any, allowed: frozenset[str]) -> bool:
    return is_secret_name(key, allowed) or is_secret((*path, str(key)), item, allowed)


def _as_command(items: Iterable[Any]) -> str:
    """A list as one line, since `--token` and its value are two items among a command's arguments."""
    return " ".join(str(item) for item in items if isinstance(item, str | int))


def _is_secret_number(part: str, value: Any) -> bool:
    """A password may be all digits, but a number under a plural key such as `tokens` is a count."""
    words = words_of(part)
    is_count = words.endswith("s") and not words.endswith("pass")
    return type(value) in (int, float) and value != 0 and is_secret_key(part) and not is_count


@lru_cache(maxsize=4096)
def _is_secret_text(path: KeyPath, text: str, allowed: frozenset[str]) -> bool:
    literal = _REFERENCE.sub("", text)
    if _SCHEME_ALONE.fullmatch(literal):
        return False  # Nothing but references, as in `Bearer ${TOKEN}`.
    if find_secrets(text, allowed) or _has_credential(text, allowed):
        return True
    key = words_of(path[-1])
    if is_secret_key(path[-1]):
        is_stand_in = key.endswith("key") and _NO_KEY.fullmatch(text)
        return not is_stand_in
    return _is_in_doubt(path, text) and not is_plain_variable(path, text)


def _is_in_doubt(path: KeyPath, text: str) -> bool:
    """Whether a text that shows no credential stands where one is likely."""
    literal, key = _REFERENCE.sub("", text), words_of(path[-1])
    in_bag = len(path) > 1 and _BAG.search(words_of(path[-2]))
    if in_bag and literal == text:
        return key not in _PUBLIC_HEADERS and not _SWITCH.fullmatch(text)
    return _may_hide_token(path, literal) and bool(_OPAQUE.search(literal))


def _may_hide_token(path: KeyPath, text: str) -> bool:
    """Whether a long run of letters and digits at this key is likely to be a credential."""
    if len(path) == 1 and path[0].isupper():
        return True  # An environment variable that was set in the config.
    # Hosted tool servers, browsers and webhooks put the credential in the address itself.
    key = words_of(path[-1])
    return "://" in text and (path[0] == "mcp_servers" or key == "cdp_url" or "webhook" in key)


def _has_credential(text: str, allowed: frozenset[str]) -> bool:
    """Whether a command or address passes one: `--token X`, `?api_key=X`, `Authorization: Bearer X`, `user:X@`."""
    if not any(match.lastgroup is None or is_secret_key(match[match.lastgroup]) for match in _IN_TEXT.finditer(text)):
        return False
    # A person may have allowed every token that the scan finds in it.
    released = find_secrets(text) and not find_secrets(text, allowed)
    return not released
