"""The one judge of what may not leave a machine, or stay in a repo. An offence never holds the value that it is about.

A sync, the git guard, doctor, an export, an adoption and the banks all ask here, so they cannot disagree.
"""

import re
from collections.abc import Container, Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from replicator.exclusions import is_forbidden
from replicator.strategies.interface import Strategy
from replicator.strategies.text.secrets import find_secrets

_OVERLAP = 2**16
_DATABASE = "Hermes' session database"
_TABLES = (b"CREATE TABLE sessions", b"CREATE TABLE messages", b"system_prompt")
# The head of an entry in a zip file, which may be too large to open whole.
_ZIPPED = re.compile(rb"PK\x03\x04.{22}[\x08\x09]\0..(?:state\.db|auth\.json)", re.DOTALL)
_TOOL_LOGIN = re.compile(r"(^|/)mcp-tokens/[^/]+\.json$")


class Exposed(StrEnum):
    """What an offence would give away, the gravest first."""

    SESSIONS = "sessions"
    CREDENTIALS = "credentials"
    SECRET = "secret"


class Offence(NamedTuple):
    exposed: Exposed
    what: str
    line: int = 0
    fingerprint: str = ""
    """What `allow` takes to release it. Empty for a file that is never allowed."""
    in_name: bool = False
    """It is the path that offends, whatever the content."""


def judge_file(path: str, data: bytes, allowed: Container[str]) -> list[Offence]:
    """A file of a tree, by its name and then by its content."""
    return judge_name(path, allowed) or judge_content([data], allowed)


def judge_unit(strategy: Strategy, value: str, allowed: Container[str]) -> list[Offence]:
    """A unit of a document, as a person would read it: the escapes of its stored form could hide a secret."""
    return judge_text(strategy.readable(value), allowed)


def judge_text(text: bytes | str, allowed: Container[str]) -> list[Offence]:
    return [Offence(Exposed.SECRET, *found) for found in find_secrets(text, allowed)]


def judge_name(path: str, allowed: Container[str]) -> list[Offence]:
    if is_forbidden(path) or _TOOL_LOGIN.search(path):
        if "state.db" in path.lower():
            return [Offence(Exposed.SESSIONS, _DATABASE, in_name=True)]
        return [Offence(Exposed.CREDENTIALS, "a credential file", in_name=True)]
    return [offence._replace(in_name=True) for offence in judge_text(path, allowed)]


def judge_content(pieces: Iterable[bytes], allowed: Container[str]) -> list[Offence]:
    """A file's bytes, in pieces of any size."""
    data = b"".join(pieces)
    if data.startswith(b"SQLite format 3\0") and all(sign in data for sign in _TABLES):
        return [Offence(Exposed.SESSIONS, f"a copy of {_DATABASE}")]
    if data.startswith(b"PK\x03\x04") and _ZIPPED.search(data):
        return [Offence(Exposed.CREDENTIALS, "a backup that holds state.db or auth.json")]
    return judge_text(data, allowed)


def explained(offences: Sequence[Offence], subject: str = "it") -> str:
    """Why something with these offences is held."""
    first = offences[0]
    if first.exposed is not Exposed.SECRET:
        return f"{subject} is {first.what}"
    places = ", ".join(f"line {offence.line} ({offence.what})" for offence in offences[:3])
    return f"{'its name' if first.in_name else subject} holds a secret: {places}"
