"""Builds the commands that we suggest, so that each works when it is pasted into a shell."""

import shlex
from contextvars import ContextVar

PROGRAM = "hermes-replicator"

named_home: ContextVar[str] = ContextVar("named_home", default="")
"""The home that the running command was given with --home, which its hints must name too."""


class Placeholder(str):
    """A word that the person has to replace, such as `[REMOTE]`. It is shown without quotes."""


def command(*words: str) -> str:
    """One of our commands, for the same home as the running one."""
    if home := named_home.get():
        words = (*words, "--home", home)
    return " ".join([PROGRAM, *map(_quoted, words)])


def hermes_command(*words: str) -> str:
    """One of Hermes' commands, for the same home as the running one."""
    prefix = f"HERMES_HOME={_quoted(home)} " if (home := named_home.get()) else ""
    return prefix + " ".join(["hermes", *map(_quoted, words)])


def _quoted(word: str) -> str:
    if isinstance(word, Placeholder):
        return word
    if word.isprintable():
        return shlex.quote(word)
    # We never print a control character as it is, so a name that has one is written in the shell's $'...' form.
    raw = word.encode("utf-8", "surrogateescape")
    return "$'" + "".join(chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in raw) + "'"
