"""Builds the commands that we suggest, so that each works when it is pasted into a shell."""

import re
import shlex
from contextvars import ContextVar

PROGRAM = "hermes-replicator"

named_home: ContextVar[str] = ContextVar("named_home", default="")
"""The home that the running command was given with --home, which its hints must name too."""


def command(*words: str) -> str:
    home = named_home.get()
    return " ".join([PROGRAM, *map(_quoted, words), *(("--home", _quoted(home)) if home else ())])


def with_home(hint: str) -> str:
    """An error's hint, with the named home added if the hint ends in a command that lacks it."""
    home = named_home.get()
    ends_in_command = re.search(rf"{PROGRAM} (?!demo)[a-z-]+( (--[a-z-]+|[A-Z\[]\S*|install|snapshot))*$", hint)
    return f"{hint} --home {_quoted(home)}" if home and ends_in_command and "--help" not in hint else hint


def _quoted(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    # Output spells control characters out, so only a shell's own escapes can name such a file.
    raw = word.encode("utf-8", "surrogateescape")
    return "$'" + "".join(chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in raw) + "'"
