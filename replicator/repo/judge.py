"""The one judge of what may not leave a machine, or stay in a repo. An offence never holds the value that it is about.

A sync, the git guard, doctor, an export, an adoption and the banks all ask here, so they cannot disagree. Beside the
formats that are secret everywhere, it knows the values that the home in hand keeps as credentials (`live.knowing`).

Most rules hold for any file. Some go by a file's place in a home, where `sessions/` is chat history, while in a
person's project it is source code. So a function that takes a path also takes `home`: the start of that path which is
the home's folder, such as `agent/`. It is empty for a path from the home's top, and `None` for a file in no home.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from itertools import chain
from typing import NamedTuple

from replicator.catalog import ARTIFACTS, CONFIG, SUMMARIES, profile_of
from replicator.exclusions import is_chat_cache, is_credential, is_forbidden, is_hermes_config
from replicator.repo.records import split_instance
from replicator.strategies.blobs import enclosing
from replicator.strategies.interface import Strategy
from replicator.strategies.model import Context, Unreadable
from replicator.strategies.text.known_values import KnownValue, in_force
from replicator.strategies.text.regex import regex
from replicator.strategies.text.secrets import NAMED, find_secrets, mask
from replicator.strategies.text.stand_ins import PURGED

_WINDOW = 2**22
"""How much of a file is searched at a time."""
_MARGIN = 2**16
"""More than the length of any secret. Two windows in a row have two margins in common."""
_LARGEST_PARSED = 2**24

_DATABASE = "Hermes' session database"
_SQLITE, _ZIP = b"SQLite format 3\0", b"PK\x03\x04"
_TABLES = (b"CREATE TABLE sessions", b"CREATE TABLE messages", b"system_prompt")
# The head of an entry in a zip file, which may be too large to open whole.
_ZIPPED = regex(rb"PK\x03\x04.{22}[\x08\x09]\0..(?:state\.db|auth\.json)", re.DOTALL)
_TOOL_LOGIN = regex(r"(^|/)mcp-tokens/[^/]+\.json$")

_DOCUMENTS = {row.stored or row.path: row for row in (*ARTIFACTS, *SUMMARIES) if not row.is_tree}
_TREES = {row.path for row in (*ARTIFACTS, *SUMMARIES) if row.is_tree}


class Exposed(StrEnum):
    """What an offence would give away, the gravest first."""

    SESSIONS = "sessions"
    CREDENTIALS = "credentials"
    SECRET = "secret"
    UNKNOWN = "unknown"
    """The config does not parse, so nobody can tell which of its values are secrets."""


class Offence(NamedTuple):
    exposed: Exposed
    what: str
    line: int = 0
    """0 if it was not found on a line of the text as it is stored."""
    fingerprint: str = ""
    """What `allow` takes to release it. Empty for a file that is never allowed."""
    in_name: bool = False
    """It is the path that offends, whatever the content."""
    key: str = ""
    """The config key that holds the secret, if it was found by its key."""
    known: str = ""
    """Where the home keeps this very value, such as `SHOP_KEY in .env`."""


_DATABASE_BY_NAME = Offence(Exposed.SESSIONS, _DATABASE, in_name=True)
_LOGIN_BY_NAME = Offence(Exposed.CREDENTIALS, "a credential file", in_name=True)


def judge_file(path: str, data: bytes, allowed: frozenset[str], home: str | None = "") -> list[Offence]:
    """A file, by its name and then by its content."""
    return judge_name(path, allowed, home) or judge_stored(path, [data], allowed, home)


def judge_unit(strategy: Strategy, value: str, allowed: frozenset[str]) -> list[Offence]:
    """A unit of a document, as a person would read it: the escapes of its stored form could hide a secret."""
    readable = strategy.readable(value)
    offences = judge_text(readable, allowed)
    if offences or readable == value:
        return offences
    # Escapes can also make a text look like a secret. The guard would reject the stored file, and the whole push.
    return judge_text(value, allowed)


def judge_text(text: bytes | str, allowed: frozenset[str]) -> list[Offence]:
    """Tokens, private keys, passwords, and the values that the home in hand keeps as credentials."""
    found = find_secrets(text, allowed, in_force.get()())
    return [Offence(Exposed.SECRET, kind, line, fingerprint, known=known) for kind, line, fingerprint, known in found]


def explained(offences: Sequence[Offence], subject: str = "it") -> str:
    """Why something with these offences is held."""
    first = offences[0]
    if first.exposed is Exposed.UNKNOWN:
        return first.what
    if first.exposed is not Exposed.SECRET:
        return f"{subject} is {first.what}"
    places = ", ".join(map(_place_of, offences[:3]))
    return f"{'its name' if first.in_name else subject} holds a secret: {places}"


def _place_of(offence: Offence) -> str:
    if offence.line:
        return f"line {offence.line} ({offence.what})"
    return f"the key {offence.key}" if offence.key else offence.what


# By name.


def judge_name(path: str, allowed: frozenset[str], home: str | None = "") -> list[Offence]:
    """A file by its path alone."""
    if is_forbidden(path):
        return [_DATABASE_BY_NAME if "state.db" in path.lower() else _LOGIN_BY_NAME]
    if home is not None:
        # A person names the folders of a home, an instance and a profile. No sync could go on if those offended.
        path = within_profile(path.removeprefix(home))
        if path.startswith("sessions/") or is_chat_cache(path):
            return [Offence(Exposed.SESSIONS, "chat history", in_name=True)]
        if is_credential(path):
            return [_LOGIN_BY_NAME]
    # A bank's folder has the bank's name, which may happen to be that of the tools' logins.
    is_bank = home is not None and path.startswith("banks/mcp-tokens/")
    if _TOOL_LOGIN.search(path) and not is_bank:
        return [_LOGIN_BY_NAME]
    return [offence._replace(in_name=True) for offence in judge_text(path, allowed)]


def within_profile(path: str) -> str:
    """A path from the top of a home or of its repo, without the `instances/NAME/` and `profiles/NAME/` before it."""
    _, in_home = split_instance(path)
    return in_home.removeprefix(profile_of(in_home))


def is_in_tree(path: str) -> bool:
    """Whether such a path lies in a folder of which any file syncs, such as `skills/`."""
    return enclosing(within_profile(path), _TREES) is not None


def offending_folder(path: str) -> str | None:
    """The folder around such a path in which every file offends, such as `profiles/work/sessions/`."""
    inner = within_profile(path)
    top, slash, _ = inner.partition("/")
    if slash and (top == "sessions" or is_credential(top)):
        return f"{path.removesuffix(inner)}{top}/"
    return None


# By content.


def judge_content(pieces: Iterable[bytes], allowed: frozenset[str]) -> list[Offence]:
    """A file's bytes, in bounded memory. The answer is the same however they are cut into pieces."""
    windows = _windows(pieces)
    first = next(windows)
    is_database, is_zip = first.data.startswith(_SQLITE), first.data.startswith(_ZIP)
    tables: set[bytes] = set()
    secrets: list[Offence] = []
    for window in chain([first], windows):
        if is_database:
            tables.update(sign for sign in _TABLES if sign in window.data)
        if len(tables) == len(_TABLES):
            return [Offence(Exposed.SESSIONS, f"a copy of {_DATABASE}")]
        if is_zip and _ZIPPED.search(window.data):
            return [Offence(Exposed.CREDENTIALS, "a backup that holds state.db or auth.json")]
        secrets += _secrets_in(window, allowed)
    return list(dict.fromkeys(secrets))


def known_in(pieces: Iterable[bytes], values: Sequence[KnownValue]) -> list[KnownValue]:
    """Those of the `values` that a file holds, allowed or not."""
    found: set[KnownValue] = set()
    for window in _windows(pieces):
        narrow = window.data.replace(b"\0", b"")  # As UTF-16 reads.
        found.update(known for known in values if any(known.places_in(narrow)))
    return [known for known in values if known in found]


class _Window(NamedTuple):
    data: bytes
    lines_before: int
    is_first: bool
    is_last: bool


def _windows(pieces: Iterable[bytes]) -> Iterator[_Window]:
    """Overlapping parts of a file, which start at the same offsets whatever the pieces are. There is always one."""
    step = _WINDOW - 2 * _MARGIN
    if isinstance(pieces, list) and len(pieces) == 1 and len(pieces[0]) <= _WINDOW:
        yield _Window(pieces[0], 0, is_first=True, is_last=True)  # Most files, with no copy.
        return
    pending, lines, is_first = bytearray(), 0, True
    for piece in pieces:
        for start in range(0, len(piece), step):
            pending += piece[start : start + step]
            if len(pending) > _WINDOW:
                yield _Window(bytes(pending[:_WINDOW]), lines, is_first, is_last=False)
                lines, is_first = lines + pending.count(b"\n", 0, step), False
                del pending[:step]
    yield _Window(bytes(pending), lines, is_first, is_last=True)


def _secrets_in(window: _Window, allowed: frozenset[str]) -> list[Offence]:
    """A secret that the window's edge cuts short has another fingerprint, which nobody has allowed.

    So what is found only in a margin is left to the window next to it, which has it whole.
    """
    found = judge_text(window.data, allowed)
    if not found:
        return []
    counts = Counter(offence.fingerprint for offence in found)
    if not window.is_first:
        counts.subtract(offence.fingerprint for offence in judge_text(window.data[:_MARGIN], allowed))
    if not window.is_last:
        counts.subtract(offence.fingerprint for offence in judge_text(window.data[-_MARGIN:], allowed))
    whole = (offence for offence in found if counts[offence.fingerprint] > 0)
    return [offence._replace(line=window.lines_before + offence.line) for offence in whole]


# By what a file in that place means.


def judge_stored(path: str, pieces: Iterable[bytes], allowed: frozenset[str], home: str | None = "") -> list[Offence]:
    """`judge_content`, and then a config by its keys and any other document by its units."""
    if home is None:
        return judge_content(pieces, allowed)
    inner = within_profile(path.removeprefix(home))
    is_named_as_config = inner.rpartition("/")[2].startswith(CONFIG)
    if not (is_named_as_config or inner in _DOCUMENTS):
        return judge_content(pieces, allowed)

    rest = iter(pieces)
    head = _first_bytes(rest, _LARGEST_PARSED + 1)
    offences = judge_content(chain([head], rest), allowed)
    is_refused_whole = any(not offence.fingerprint for offence in offences)
    if is_refused_whole or len(head) > _LARGEST_PARSED:
        return offences
    if is_named_as_config:
        return _as_config(inner, head, allowed, offences)
    seen = {offence.fingerprint for offence in offences}
    hidden = _in_units(_DOCUMENTS[inner].document, head, allowed)
    return offences + [offence for offence in hidden if offence.fingerprint not in seen]


def _first_bytes(pieces: Iterator[bytes], enough: int) -> bytes:
    """Takes whole pieces until it has `enough` bytes or there are no more."""
    head = bytearray()
    for piece in pieces:
        head += piece
        if len(head) >= enough:
            break
    return bytes(head)


def _in_units(strategy: Strategy, data: bytes, allowed: frozenset[str]) -> list[Offence]:
    """A document that does not parse has no units, and enters no home."""
    offences = []
    with suppress(Unreadable):
        for unit, value in strategy.parse(data, Context()).items():
            where = f"the {strategy.noun[0]} {mask(unit)}".rstrip()
            for offence in judge_text(strategy.readable(value), allowed):
                offences.append(offence._replace(what=f"{offence.what} in {where}", line=0))
    return offences


def _as_config(inner: str, data: bytes, allowed: frozenset[str], in_text: list[Offence]) -> list[Offence]:
    """Hermes' config and its old copies. Another program's config.yaml may well have a harmless `key:` in it."""
    # Imported here, since few runs meet a config.
    from replicator.strategies.config.credentials import fingerprint_of

    if inner != CONFIG and not _is_copy_of_config(inner, data):
        return in_text
    strategy = _DOCUMENTS[CONFIG].document
    offences = []
    try:
        projection = strategy.project(data, Context(allowed=allowed))
    except Unreadable as error:
        if inner == CONFIG:
            offences.append(Offence(Exposed.UNKNOWN, f"its keys cannot be checked: {error}", 0, fingerprint_of(data)))
    else:
        secrets = projection.secrets if projection else {}
        for key, value in secrets.items():
            if PURGED not in value:
                offences.append(Offence(Exposed.SECRET, f"a secret at {key}", 0, strategy.fingerprint(value), key=key))
        # The keys have been judged as a sync judges them. A name in the text adds something only in a comment.
        lines = data.split(b"\n")
        in_text = [offence for offence in in_text if offence.what != NAMED or b"#" in lines[offence.line - 1]]
    return in_text + [offence for offence in offences if offence.fingerprint not in allowed]


def _is_copy_of_config(inner: str, data: bytes) -> bool:
    # Many a skill has a config.yaml with a `model:` of its own. There, only the version that Hermes writes is proof.
    return is_hermes_config(data, beyond_doubt=is_in_tree(inner))
