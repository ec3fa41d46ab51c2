"""Tells a credential from what stands in for one in documentation and code: words, variables and masks."""

import re
from urllib.parse import unquote_to_bytes

from .regex import regex

PURGED = "PURGED-TEXT"
"""What a purge puts in a text's place. It is a plain word in YAML, JSON and a file's name, as `***` is not."""

_STAND_IN = regex(
    rb"xxxxx|XXXXX|[Yy]our[_A-Z-]|YOUR|[Ee]xample|EXAMPLE|(?i:placeholder|redacted|changeme|replace)"
    rb"|(?i:abcdefg)|12345678|(.)\1{7}|" + PURGED.encode()
)
_WORDS = regex(
    rb"(?:[A-Z]?[a-z]{3,}+|[A-Z]{2,}(?![a-z])|\d++"
    rb"|(?:Key|Api|Url|Get|Set|New|For|And|Raw|Env|App|OAuth|Id|To|Of|In|On|By|Is|Or|V|v)(?![a-z]))++"
)
_UNSPEAKABLE = regex(rb"(?i)[b-df-hj-np-tv-xz]{6}|(?:\d[a-z]+){3}\d")
_SHORTEST_RANDOM = 16

_PASSWORD_WORDS = (
    "pass(?:word|wd|wort|ord|phrase)?|pwd?|secret[oa]?|token|key|pat|basic|kennwort|geheim|motdepasse|passe|mdp|jeton"
    "|contrasena|clave|senha|chave|chiave|wachtwoord|sleutel|losenord|adgangskode|salasana|haslo|heslo|jelszo|parola?"
    "|lozinka|geslo|sifre(?:niz)?|sandi|matkhau|khau|mima"
)
_STAND_IN_PASSWORD = regex(
    r"""(?x)
      \$[{(] | \{\{ | \{[^{}]*\} | <[^<>]*> | ^[<\[(].*[>\])]$ | ^<      # templates
    | ^\$(?:[A-Z_][A-Z0-9_]*|[a-z_][a-z_]*\d?|(?:[A-Z]?[a-z]{2,})+|\d)$ | ^\$env: | ^%\w+%$ | ^%\(    # variables
    | \.\.\. | \*\* | … | ^.{1,3}$                                       # masks
    | (?i: (?:^|[_-])x{3,}$ | ^(?:test|admin|root|guest|postgres|hunter2)$ | ^p[@4]ss )
    """
    rf"| (?i: ^[a-z _-]{{0,24}}(?:{_PASSWORD_WORDS})(?:[_-]?(?:here|hier|ici|aqui|qui)|\d|123)?$ )"
)
_WORDS_IN_ANY_SCRIPT = regex(r"[^\x00-\x1f!-,./:-@\[-^`{-~\d]+(?:\d|123)?")


def is_stand_in(body: bytes) -> bool:
    """Whether the part of a token that should be random says that it is a sample."""
    return bool(_STAND_IN.search(body))


def is_stand_in_password(password: bytes) -> bool:
    """A password may be any text, so only what clearly asks for one is taken for a stand-in."""
    if is_stand_in(password):
        return True
    spellings = {password.decode("utf-8", "replace"), unquote_to_bytes(password).decode("utf-8", "replace")}
    return any(_STAND_IN_PASSWORD.search(text) or _is_foreign_words(text) for text in spellings)


def _is_foreign_words(text: str) -> bool:
    """Few systems take a password outside ASCII, so such words are a writer's "your password"."""
    return not text.isascii() and "\ufffd" not in text and bool(_WORDS_IN_ANY_SCRIPT.fullmatch(text))


def is_more_than_words(body: bytes) -> bool:
    """For what follows a telling prefix. The end of `sk-learn-compatible-models-2` is only words and numbers."""
    if len(set(body)) >= 20 and all(re.search(kind, body) for kind in (rb"[0-9]", rb"[a-z][A-Z]", rb"[A-Z][a-z]")):
        return True
    parts = body.replace(b"_", b"-").split(b"-")
    return any(len(part) >= 8 and not re.fullmatch(rb"(?:[A-Z]?[a-z]{3,}+)++\d*|[A-Z]+\d*|\d+", part) for part in parts)


def is_random(value: bytes) -> bool:
    """Whether a value looks drawn by a machine. It is stricter, for where little else speaks for a secret."""
    if len(value) < _SHORTEST_RANDOM or is_stand_in(value):
        return False
    digits = value.replace(b"-", b"")
    if re.fullmatch(rb"[0-9a-f]+|[0-9A-F]+", digits):
        return not digits.isdigit() and not digits.isalpha()
    parts = [part for part in re.split(rb"[^A-Za-z0-9]+", value) if len(part) > 3]
    odd = sum(len(part) for part in parts if not _WORDS.fullmatch(part) or _UNSPEAKABLE.search(part))
    # A name such as `oauth2_x509v3_settings_file` has odd parts too, but it has no capitals and is mostly words.
    is_name = value in (value.lower(), value.upper()) and len(parts) > 1 and 4 * odd < 3 * len(value)
    return 2 * odd >= len(value) and not is_name
