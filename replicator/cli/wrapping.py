"""Breaks prose at words. A command is never broken, so that it can still be copied."""

import re
from unicodedata import combining, east_asian_width

from replicator.strategies.text.regex import regex

_COMMAND = regex(
    # Ours and Hermes' can stand anywhere, since prose spells neither name so. The rest follow a colon or begin a line.
    r"(?<![^ ])(?:HERMES_HOME=|(?:'[^']*|\S*/)?hermes-replicator'? [a-z-]|\S+ -m replicator |hermes (?:-p|[a-z]+ ))"
    r"|(?:^|(?<=: ))(?:git|ssh\S*|chmod|chown|mv|rm|cp|cd|sudo|pipx?|uv|systemctl|loginctl|sqlite3) "
)
_LEAD = regex(r" *(?:[-+~] |\d+\. )?")


def wrapped(text: str, width: int) -> str:
    """`text` in lines of at most `width` columns, but for a command or a word that is longer by itself."""
    return "\n".join(_wrapped_line(line, width) for line in text.split("\n"))


def _wrapped_line(line: str, width: int) -> str:
    if _columns(line) <= width:
        return line
    lead = line[: _LEAD.match(line).end()]  # type: ignore[union-attr]  # It matches the empty text too.
    indent = " " * (len(lead) if lead.strip() else len(lead) + 2)
    first, *words = _words(line[len(lead) :]) or [""]
    lines = [lead + first]
    for word in words:
        if _columns(lines[-1] + word) <= width:
            lines[-1] += word
        else:
            lines.append(indent + word.lstrip(" "))
    return "\n".join(lines)


def _words(text: str) -> list[str]:
    """Each with the spaces before it. A command ends its line, and counts as one word."""
    found = _COMMAND.search(text)
    prose, command = (text[: found.start()], text[found.start() :]) if found else (text, "")
    words: list[str] = re.findall(r" *[^ ]+", prose)
    return [*words, prose[len(prose.rstrip(" ")) :] + command] if command else words


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in text if not combining(char))
