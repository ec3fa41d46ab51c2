"""Reads a .env with python-dotenv, as Hermes does. No part of the file is ever printed or logged.

We call the library's parser and not `dotenv_values`, which logs a warning for each line that it cannot parse.
The library is imported only once there is something to parse, since it is slow to load.
"""

import io
import re
from pathlib import Path
from typing import NamedTuple

from replicator.strategies.text.decoding import encoding_of


class Assignment(NamedTuple):
    name: str
    value: str
    """With quotes and escapes resolved, and `${NAME}` as it was written."""
    text: str
    """The line or lines that it takes up in the file, without the last line end."""


def read_dotenv(path: Path, *, expand: bool = True) -> dict[str, str]:
    """The variables in `path`; none if it is missing or unreadable.

    With `expand`, `${NAME}` is replaced as in Hermes: from an earlier line, or else from the environment.
    """
    return _values(_text_of(path), expand)


def read_variable(path: Path, name: str) -> str | None:
    """One variable of `read_dotenv`. A run with nothing to do asks for a few, which most files do not have."""
    text = _text_of(path)
    if name not in _without_nul(text):
        return None
    return _values(text, expand=True).get(name)


def assignments(text: str) -> list[Assignment]:
    """Each `NAME=value` in the text of a .env, in order. A line that cannot be parsed is passed over."""
    from dotenv.parser import parse_stream

    found = []
    for name, value, original, _ in parse_stream(io.StringIO(_without_nul(text))):
        # Names are shown to people, and the parser would take a stray line of base64 for a name and an `=`.
        if name is not None and value is not None and re.fullmatch(r"\w+", name):
            without_blank_lines = re.sub(r"\A\s*[\r\n]", "", original.string)
            found.append(Assignment(name, value, without_blank_lines.rstrip("\r\n")))
    return found


def _text_of(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError:
        return ""
    # Hermes opens the file as text, so a value of several lines has LF line ends however it was saved.
    return io.TextIOWrapper(io.BytesIO(data), encoding_of(data), "replace").read()


def _values(text: str, expand: bool) -> dict[str, str]:
    if not text:
        return {}
    from dotenv.main import resolve_variables

    values = [(each.name, each.value) for each in assignments(text)]
    if not expand:
        return dict(values)
    return {name: value or "" for name, value in resolve_variables(values, override=True).items()}


def _without_nul(text: str) -> str:
    """Hermes drops NUL characters. They come from pasting, or from UTF-16 that has no byte order mark."""
    return text.replace("\0", "")
