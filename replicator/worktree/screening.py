"""What must not enter a repo, judged by a file's path and content. An offence never holds the value."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from replicator.exclusions import is_forbidden
from replicator.strategies.model import Context, Unreadable
from replicator.strategies.text.secrets import find_secrets

_OVERLAP = 2**16
_DATABASE = "Hermes' session database"
_TABLES = (b"CREATE TABLE sessions", b"CREATE TABLE messages", b"system_prompt")
# The head of an entry in a zip file, which may be too large to open whole.
_ZIPPED = re.compile(rb"PK\x03\x04.{22}[\x08\x09]\0..(?:state\.db|auth\.json)", re.DOTALL)
_CONFIG = re.compile(r"(instances/[^/]+/)?(profiles/[^/]+/)?config\.yaml")


class Offence(NamedTuple):
    what: str
    line: int = 0
    fingerprint: str = ""
    """Empty for a file that is never allowed."""


def by_name(path: str) -> Offence | None:
    if is_forbidden(path) or re.search(r"(^|/)mcp-tokens/[^/]+\.json$", path):
        return Offence(_DATABASE if "state.db" in path.lower() else "a credential file")
    return None


def is_config(path: str, roots: Iterable[str]) -> bool:
    """Whether this is Hermes' config. Any other config.yaml may well have a harmless `key:` in it."""
    return any(path.startswith(root) and _CONFIG.fullmatch(path, len(root)) for root in roots)


def by_content(pieces: Iterable[bytes], allowed: frozenset[str], *, config: bool = False) -> list[Offence]:
    """Takes every piece. They overlap, so that a secret is found wherever the cut falls."""
    found: dict[str, Offence] = {}
    window, lines = b"", 0
    for number, piece in enumerate(pieces):
        lines += window[:-_OVERLAP].count(b"\n")
        window = window[-_OVERLAP:] + piece
        if number == 0 and (disguised := _disguised(piece)):
            found[""] = disguised
        if "" not in found:
            for secret in find_secrets(window, allowed):
                found.setdefault(secret.fingerprint, Offence(secret.kind, lines + secret.line, secret.fingerprint))
        if number == 0 and config:
            found = {offence.fingerprint: offence for offence in _by_key(piece, allowed)} | found
    return list(found.values())


def _disguised(head: bytes) -> Offence | None:
    if head.startswith(b"SQLite format 3\0") and all(sign in head for sign in _TABLES):
        return Offence(f"a copy of {_DATABASE}")
    if head.startswith(b"PK\x03\x04") and _ZIPPED.search(head):
        return Offence("a backup that holds state.db or auth.json")
    return None


def _by_key(data: bytes, allowed: frozenset[str]) -> Iterator[Offence]:
    from replicator.strategies.config.credentials import fingerprint_of
    from replicator.strategies.config.keys import path_of
    from replicator.strategies.config.strategy import stored_secrets
    from replicator.strategies.config.units import find
    from replicator.strategies.text.decoding import decode_exactly
    from replicator.strategies.text.loading import load_yaml

    try:
        keys = stored_secrets(data, Context(allowed=allowed))
    except Unreadable as error:
        yield Offence(f"its keys cannot be checked: {error}", 0, fingerprint_of(data))
        return
    document = load_yaml(decode_exactly(data)) if keys else None
    for key in keys:
        yield Offence(f"a secret at {key}", 0, fingerprint_of(find(document, path_of(key))))
