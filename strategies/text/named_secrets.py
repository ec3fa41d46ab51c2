"""Finds credentials that have no format of their own, by what stands before them: a name, a header or a URL's user."""

import re
from collections.abc import Iterator

from .regex import regex
from .runs import SHORTEST_VALUE, VALUE_SIGNS
from .stand_ins import is_random, is_stand_in, is_stand_in_password

Place = tuple[int, int]

_QUOTE = rb"""(?:\\?["'`])?"""
_VALUE = rb"(?P<body>[a-z0-9_%b-]{%d,4096}+={0,2}+)(?![(\[{])" % (VALUE_SIGNS, SHORTEST_VALUE)
_ASSIGNED = (
    rb"(?:" + _QUOTE + rb"\]?[ \t]{0,8}+(?::=|=>|[:=])[ \t]{0,8}+|(?P<flag> ))"
    + _QUOTE + rb"(?:(?P<scheme>bearer|basic|token|bot|key|apikey) )?" + _VALUE
)  # fmt: skip
_NAME_BEFORE = regex(rb"[A-Za-z0-9_-]*\Z")
_LONGEST_NAME = 48

_HARMLESS_NAME = regex(
    r"(?:^|_)(?:public|pub|publishable|site|anon|ssh|host|gpg|cache|sort|primary|foreign|partition|row|object|s3"
    r"|storage|idempotency|dedupe?|record|project|issue|item|collection|container|web_?socket)_?key$"
    r"|(?:page|next|continuation|cursor|sync|file|doc|node|folder|sheet|spreadsheet|base|quote|from|to|key)_token$"
)
_TELLING_KEY = regex(
    r"(?:api|app|access|secret|private|auth|client|license|master|admin|service|signing|encryption|subscription"
    r"|consumer|account|^x)_?key$"
)
_WHOLE_WORD = regex(r"(?:^|_|auth|api|access|client|pg)(?:token|secret|password|passwd|pass|authorization)$")
_NO_SECRET = regex(rb"(?:\.{0,2}|~)/[a-z._]|\$[A-Za-z_.]+$|\$[A-Z_]+[/.]|0x[0-9a-fA-F]{40}$")
"""A path, a variable, or the address of a blockchain's token."""

_USER = rb"""[^\s:/?#@"'<>`]{0,128}+(?:@[\w.-]{1,128}+)?"""
_HOST = rb"@(?P<host>[\w.\[-]{1,128})"
_URL_PASSWORD = rb"://(?P<user>" + _USER + rb"""):(?P<body>[^\s/?#"'`]{1,256})""" + _HOST
# People also leave `/`, `?` and `#` unescaped. After a port, those begin the path.
_UNESCAPED_PASSWORD = (
    rb"://" + _USER + rb""":(?!\d{1,5}[/?#]|[$%{<])(?P<body>[^\s"'`@<>{}]{8,128}+)@[\w-]{1,63}+[.:/]"""
)
_URL_TOKEN = rb"://(?P<body>[\w.~%+=-]{16,256}+)(?::(?:x-oauth-basic|x|X)?)?@\w"
_STAND_IN_HOST = regex(rb"(?i)(?:^|\.)example(?:\.(?:com|org|net))?$|^host(?:name)?$")


def url_passwords(text: bytes) -> Iterator[Place]:
    for match in re.finditer(_URL_PASSWORD, text):
        password = match["body"]
        if password == match["user"] or is_stand_in_password(password):
            continue
        if len(password) >= 16 or not _STAND_IN_HOST.search(match["host"]):
            yield match.span("body")


def odd_url_logins(text: bytes) -> Iterator[Place]:
    """A token in the place of the user, and a password that breaks the rules for a URL."""
    for match in re.finditer(_URL_TOKEN, text):
        if is_random(match["body"]):
            yield match.span("body")
    for match in re.finditer(_UNESCAPED_PASSWORD, text):
        password = match["body"]
        is_mixed = all(re.search(kind, password) for kind in (rb"[0-9]", rb"[a-z]", rb"[A-Z]"))
        is_unescaped = re.search(rb"[/?#]", password) and b"://" not in password
        if is_unescaped and (is_mixed or is_random(password)) and not is_stand_in_password(password):
            yield match.span("body")


def assigned_values(text: bytes, lowered: bytes, endings: list[bytes]) -> Iterator[Place]:
    """Random values that follow a name with one of the `endings`, as in `NAME_KEY=`, `"token":` and `--password `."""
    for ending in endings:
        # One search for each, since a pattern that starts with a literal is much faster.
        for match in re.finditer(ending + _ASSIGNED, lowered):
            start, end = match.span("body")
            value = text[start:end].rstrip(b".")
            is_credential = _is_login(value) if match["scheme"] == b"basic" else is_random(value)
            if not is_credential or _NO_SECRET.match(value):
                continue
            name_end = match.start() + len(ending)
            name = _NAME_BEFORE.search(text[max(name_end - _LONGEST_NAME, 0) : name_end])
            if name and _names_a_secret(name[0].decode(), is_flag=bool(match["flag"])):
                yield start, start + len(value)


def _names_a_secret(name: str, *, is_flag: bool) -> bool:
    if is_flag and not name.startswith("--") and name.lower() != "bearer":
        return False  # It is a word in a sentence.
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|-", "_", name).lower().strip("_")
    if _HARMLESS_NAME.search(words):
        return False
    if words.endswith("key"):
        # In data, a `key` is most often an id. In a variable's name it is a credential.
        return bool(_TELLING_KEY.search(words)) or (name.isupper() and words.endswith("_key"))
    return words == "bearer" or bool(_WHOLE_WORD.search(words))


def _is_login(value: bytes) -> bool:
    """Whether it is `user:password` in base64, with a real password."""
    import binascii

    try:
        user, colon, password = binascii.a2b_base64(value).partition(b":")
    except binascii.Error:
        return is_random(value)
    if not colon or not user.isascii():
        return is_random(value)
    is_sample = password == b"open sesame" or is_stand_in(user + password) or is_stand_in_password(password)
    return not is_sample
