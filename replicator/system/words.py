"""Numbers, lists, times and another program's words, as every message gives them."""

import re
import time
from collections.abc import Iterable, Sequence

_SPANS = ((86400, "day"), (3600, "hour"), (60, "minute"))


def counted(count: int, one: str, many: str = "") -> str:
    """`1 skill`, `2 skills`."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """`a, b and 3 more`."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def size_in_words(size: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size} B"


def span(seconds: float) -> str:
    return next((counted(int(seconds // size), name) for size, name in _SPANS if seconds >= size), "under a minute")


def ago(when: float) -> str:
    seconds = time.time() - when
    return f"{span(seconds)} ago" if seconds >= 60 else "just now"


def utc_minute(when: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(when))


def quote(text: str, secrets: Iterable[str] = ()) -> str:
    """The end of what a program or a server said."""
    return "\n".join(plain_lines(text, secrets)[-30:])[-3000:]


def plain_lines(text: str, secrets: Iterable[str] = ()) -> list[str]:
    """Another's words without secrets, logins in URLs, colours or repeated lines."""
    # Longest first, since one secret may contain another.
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    text = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", text)
    text = re.sub(r"://[^/@\s]+@", "://", text)
    lines = ("".join(filter(str.isprintable, line.expandtabs(1))).strip() for line in text.splitlines())
    return list(dict.fromkeys(filter(None, lines)))
