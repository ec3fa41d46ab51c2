"""Picks the credentials out of a home's variables and settings. A model's name, an id, a path or a switch is none."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from .regex import regex
from .secrets import find_secrets
from .stand_ins import is_random

_SHORTEST, _SHORTEST_ODD, _LONGEST = 8, 6, 20_000

_SECRET_WORD = (
    r"(?:(?:^|_)(?:keys?|tokens|secrets|pass|pwd?|passphrase|passcode|credentials?|creds|auth|authorization|cookies?"
    r"|pat|jwt|bearer|seed|mnemonic|salt|pin|session_string|api_hash)|apikey|token|secret|passwd|passwords?)"
)
_SECRET_NAME = regex(rf"{_SECRET_WORD}(?:_|\d|$)")
_SURE_NAME = regex(rf"{_SECRET_WORD}[_\d]*$|passw")
"""After any other name, such as `AUTH_FLOW` or `API_KEY_WORK`, only a random value counts."""
_ORDINARY_NAME = regex(
    r"(?:^|_)(?:ids?|sid|url|uri|host|port|path|file|dir|name|env|var|variable|type|mode|method|model|provider|scopes?"
    r"|header|prefix|source|label|fingerprint|user(?:name)?s?|email|account|address|channels?|chats?|rooms?|region"
    r"|project|org|organization|tenant|workspace|bucket|version|image|revision|commit|sha|at|in|ttl|expiry|timeout"
    r"|endpoint|issuer|audience|command|cmd|backend|store|format|algorithm|limit|threshold|budget)$"
    r"|(?:^|_)(?:public|pub|publishable|ssh|record|sort|cache|container|project)_key$|(?:^|_)(?:max|min)_|^(?:old)?pwd$"
)
_PLACEHOLDER = regex(
    r"(?ix) x{3,}$ | xxxxx | \.\.\.$ | ^<.*>$ | \$\{\w+.*\} | ^\$[a-z_]+$ | ^(.)\1+$ | ^op:// | ^\#\s"
    r"| ^(?:[a-z]+[ _-]){0,2}(?:your|example|placeholder|dummy|change[ _-]?(?:me|this)|replace|redacted)"
    r"  (?:[ _-][a-z]+){0,5}$ | ^(?:sk-)?not?[ _-](?:[a-z]+[ _-]){0,2}(?:key|needed|required|used|set)$"
    r"| ^(?:password|postgres|anything|disabled|required|optional|undefined|localhost|lm-?studio"
    r"  |(?:api|test|local)[_-]key)$"
)
_PATH = regex(r"(?:~|\.{1,2}|\{\{hermes_home\}\})[/\\]|[A-Za-z]:[/\\]|/[\w.-]+/")
_SCHEME = regex(r"(?i)^(?:bearer|basic|token|bot) +")
_LOGIN = regex(r"://(?:[^\s:/]*:(?P<password>\S+)|(?P<token>[^\s:/@]{16,}))@[^\s@]+")
_SECRET_ADDRESS = regex(r"hook|ping|dsn|cdp|mcp|rpc")
_PAIR = regex(r"""([\w.-]{1,100})["']?[ \t]*[:=][ \t]*["']?([^\s"'&;,]+)""")


def credentials_in(name: str, value: str, *, by_look: bool = True) -> Iterator[str]:
    """The credentials that a variable or a key holds: its whole value, or parts of it.

    With `by_look`, a value that looks like a key is one whatever its name, unless that says what else it is.
    """
    if not value:
        return
    words = _last_words(name)
    value = _SCHEME.sub("", value.strip())
    if len(value) > _LONGEST:
        return
    is_ordinary = bool(_ORDINARY_NAME.search(words))
    if re.fullmatch(r"[\w:+]+://\S+", value):
        yield from _in_address(words, value)
    elif _SECRET_NAME.search(words) and not is_ordinary and (_SURE_NAME.search(words) or is_random(value.encode())):
        # Some variables take several keys, between commas.
        parts = [part for part in re.split(r"[,;]\s*", value) if part != value and is_random(part.encode())]
        yield from (each for each in (value, *parts) if _is_telling(each, words))
    elif re.search(r"[\s=]", value.rstrip("=")):
        for address in re.findall(r"\w://\S+", value):
            yield from _in_address(words, address)
        yield from credentials_in_text(value)
    elif find_secrets(value) or (by_look and not is_ordinary and _is_opaque(value)):
        yield value


def credentials_in_text(text: str) -> Iterator[str]:
    """Those in a command line or a connection string."""
    for name, value in named_values(re.sub(r"(?<!\S)(--[\w-]+) +", r"\1=", text)):
        if _SECRET_NAME.search(_last_words(name)):
            yield from credentials_in(name, value, by_look=False)


def named_values(text: str) -> list[tuple[str, str]]:
    """Each `name=value` and `name: value`, as far as they can be told without parsing the text."""
    return _PAIR.findall(re.sub(r"(?i)(?<![\w-])(?:bearer|basic) +", "", text))


def _last_words(name: str) -> str:
    """The end of a dotted key, in one spelling. Under `api_keys` the keys are free, so that name counts."""
    *outer, last = name.split(".")
    if outer and outer[-1] in ("api_keys", "passwords"):
        last = outer[-1]
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+", "_", last).lower().strip("_")


def _in_address(words: str, address: str) -> Iterator[str]:
    if login := _LOGIN.search(address):
        secret = unquote(login["password"] or login["token"])
        if _is_telling(secret, words) and (login["password"] or is_random(secret.encode())):
            yield secret
    path, _, query = address.partition("://")[2].partition("?")
    yield from map(unquote, credentials_in_text(query))
    # Whoever has a webhook's address can use it. In any other, a random part is most likely an account's id.
    last = path.partition("/")[2].rstrip("/").rpartition("/")[2]
    if _SECRET_ADDRESS.search(words) and is_random(last.encode()):
        yield last


def _is_telling(value: str, words: str) -> bool:
    """Whether a text that holds this value must have got it from here, and gives something away."""
    if _PLACEHOLDER.search(value) or value.lower() in words.split("_"):
        return False
    if _PATH.match(value) and not _is_opaque(value):
        return False
    kinds = sum(bool(re.search(kind, value)) for kind in ("[a-z]", "[A-Z]", "[0-9]", "[^A-Za-z0-9 ._-]"))
    return len(value) >= (_SHORTEST_ODD if kinds >= 3 else _SHORTEST)


def _is_opaque(value: str) -> bool:
    """Whether it is a key by its look alone. A UUID is as often an id."""
    is_one_word = re.fullmatch(r"[\w+/-]{24,}=*", value, re.ASCII)
    is_mixed = all(re.search(kind, value) for kind in ("[a-z][A-Z]", "[A-Z][a-z]", "[0-9]"))
    is_hex = re.fullmatch(r"[0-9a-f]{32,}", value)
    has_long_run = re.search(r"[A-Za-z0-9+]{16}", value)
    return bool(is_one_word and has_long_run and (is_mixed or is_hex)) and is_random(value.encode())
