"""Reads git's settings files by git's rules, on a machine that has no git. Dulwich refuses some that git reads."""

import os
import re
from collections.abc import Iterator

from replicator.git.model import to_text
from replicator.strategies.text.regex import regex
from replicator.system.errors import ReplicatorError
from replicator.system.user import expand

Pair = tuple[str, str]
"""A key such as `url.BASE.insteadOf`, and its value."""

_DEEPEST_INCLUDE = 10
_PIECE = regex(
    r"""\s+ | [#;].*
    | \[ (?P<section>[\w.-]+) (?:[ \t]+ "(?P<subsection>(?:\\.|[^"\\\n])*)")? \]
    | (?P<name>[A-Za-z][\w-]*) [ \t]* (?: = (?P<value>(?:\\[\s\S] | "(?:\\[\s\S]|[^"\\\n])*" | [^"\\#;\n])*) | $)""",
    re.VERBOSE | re.MULTILINE,
)
_PART_OF_VALUE = regex(r'\\[\s\S]|"|[ \t]+|[^\\" \t]+')
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\b": "\b", "\\\n": ""}


def read_settings() -> list[Pair]:
    """The system's, then the user's, then the environment's."""
    return [pair for path in _files() for pair in _read(path)] + _from_environment()


def _files() -> list[str]:
    system = [] if os.environ.get("GIT_CONFIG_NOSYSTEM") else [os.environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")]
    if "GIT_CONFIG_GLOBAL" in os.environ:
        return [*system, os.environ["GIT_CONFIG_GLOBAL"]]
    shared = os.environ.get("XDG_CONFIG_HOME") or expand("~/.config")
    return [*system, os.path.join(shared, "git", "config"), expand("~/.gitconfig")]


def _read(path: str, depth: int = 0) -> Iterator[Pair]:
    try:
        with open(path, "rb") as file:
            text = to_text(file.read())
    except OSError:
        return
    for key, value in _parse(text.removeprefix("\ufeff").replace("\r\n", "\n"), path):
        yield key, value
        if key == "include.path" and depth < _DEEPEST_INCLUDE:
            yield from _read(os.path.join(os.path.dirname(path), expand(value)), depth + 1)


def _parse(text: str, path: str) -> Iterator[Pair]:
    prefix, position = "", 0
    while position < len(text):
        piece = _PIECE.match(text, position)
        if piece is None:
            line = text.count("\n", 0, position) + 1
            raise ReplicatorError(
                f"line {line} of {path} is not a valid git setting", hint="correct it and run again", kind="git-config"
            )
        position = piece.end()
        if piece["section"]:
            prefix = piece["section"].lower() + "."
            if piece["subsection"] is not None:
                prefix += re.sub(r"\\(.)", r"\1", piece["subsection"]) + "."
        elif piece["name"]:
            yield prefix + piece["name"].lower(), _value(piece["value"] or "")


def _value(written: str) -> str:
    """Outside quotes, spaces count only between other text."""
    value, spaces, is_quoted = "", "", False
    for part in _PART_OF_VALUE.findall(written):
        if part[0] in " \t" and not is_quoted:
            spaces = spaces + part if value else ""
            continue
        value, spaces = value + spaces, ""
        if part == '"':
            is_quoted = not is_quoted
        else:
            value += _ESCAPES.get(part, part.removeprefix("\\"))
    return value


def _from_environment() -> list[Pair]:
    count = os.environ.get("GIT_CONFIG_COUNT", "")
    numbers = range(min(int(count), 1000) if count.isdecimal() else 0)
    return [(os.environ.get(f"GIT_CONFIG_KEY_{n}", ""), os.environ.get(f"GIT_CONFIG_VALUE_{n}", "")) for n in numbers]
