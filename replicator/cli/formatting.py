"""Words and options that the looking commands share."""

import time
from argparse import ArgumentParser
from collections.abc import Sequence

from replicator.cli.reply import Block, Line, Style
from replicator.cli.report_lines import explained, steps, taking
from replicator.engine.observe import Offline
from replicator.steering.addresses import titled
from replicator.steering.conflicts import Conflict
from replicator.steering.differences import Row
from replicator.system.words import counted

_SPANS = ((86400, "day"), (3600, "hour"), (60, "minute"))
_STYLES: dict[str, Style] = {"+": "added", "-": "removed", "@": "quiet", "\\": "quiet"}


def add_offline(parser: ArgumentParser) -> None:
    parser.add_argument("--offline", action="store_true", help="use the cache, and leave the remote alone")


def offline_lines(offline: Offline | None) -> list[Block]:
    if offline is None:
        return []
    said = "Offline: the repo is shown as this home last synced it."
    if not offline.failure:
        return [Line(said, "warning")]
    return [Line(said, "warning", True), Line(f"  {offline.failure}", "", True)]


def coloured(rows: list[Row], indent: str = "") -> list[Block]:
    return [Line(f"{indent}{row}", _STYLES.get(row.sign, "")) for row in rows]


def shortened(lines: Sequence[Block], most: int) -> list[Block]:
    if len(lines) <= most + 1:
        return list(lines)
    return [*lines[:most], Line(f"  and {len(lines) - most:,} more", "quiet")]


def span(seconds: float) -> str:
    return next((counted(int(seconds // size), name) for size, name in _SPANS if seconds >= size), "under a minute")


def ago(when: float) -> str:
    seconds = time.time() - when
    return f"{span(seconds)} ago" if seconds >= 60 else "just now"


def moment(when: float) -> str:
    """Local time, in the form that `restore --at` takes."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(when))


def conflict_heading(conflict: Conflict) -> Line:
    where = " and ".join(
        [*["here"] * conflict.here, *([f"on {', '.join(conflict.others)}"] if conflict.others else [])]
    )
    return Line(
        explained(f"conflict {where}: {titled(conflict.key, conflict.label)}", conflict.reason), "warning", True
    )


def conflict_steps(conflict: Conflict) -> list[Block]:
    sides = {"keep ours": "local"} if conflict.here else {}
    sides |= {f"take {name}'s": name for name in conflict.others} | {"take the repo's": "remote"}
    return steps({purpose: taking(conflict.address, source) for purpose, source in sides.items()})
