"""Small pieces of output that several commands share: times, coloured diffs, long lists, and the offline notice."""

import time
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence

from replicator.cli.reply import Block, Line, Style
from replicator.engine.observe import Offline
from replicator.settings.fields import Duration
from replicator.steering.differences import DiffRow
from replicator.system.words import ago as ago
from replicator.system.words import span as span

_STYLES: dict[str, Style] = {"+": "added", "-": "removed", "@": "quiet", "\\": "quiet"}


def add_offline(parser: ArgumentParser) -> None:
    parser.add_argument("--offline", action="store_true", help="use the cache, and leave the remote alone")


def duration(text: str) -> Duration:
    """The type of an option that takes a length of time. A bare number is seconds."""
    try:
        seconds = Duration.parse(f"{text}s" if text.isdecimal() else text)
    except ValueError as error:
        raise ArgumentTypeError(f"it takes {error}") from None
    if not seconds:
        raise ArgumentTypeError("it must be at least 1s")
    return seconds


def offline_lines(offline: Offline | None) -> list[Block]:
    if offline is None:
        return []
    said = "Offline: the repo is shown as this home last synced it."
    if not offline.failure:
        return [Line(said, "warning")]
    return [Line(said, "warning", True), Line(f"  {offline.failure}", "", True)]


def coloured(rows: list[DiffRow], indent: str = "") -> list[Block]:
    return [Line(f"{indent}{row}", _STYLES.get(row.sign, ""), verbatim=True) for row in rows]


def shortened(lines: Sequence[Block], most: int) -> list[Block]:
    """The first `most` lines and a count of the rest. A single further line is shown rather than counted."""
    if len(lines) <= most + 1:
        return list(lines)
    return [*lines[:most], Line(f"  and {len(lines) - most:,} more", "quiet")]


def moment(when: float) -> str:
    """Local time, in the form that `restore --at` takes."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(when))
