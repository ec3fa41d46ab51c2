"""What a command hands back. Commands never print: `output` does, so that every line is made safe in one place."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from replicator.system.errors import DONE

Style = Literal["", "heading", "good", "warning", "bad", "quiet", "added", "removed"]


class Line(NamedTuple):
    text: str
    style: Style = ""
    urgent: bool = False
    """Shown even with --quiet."""
    verbatim: bool = False
    """It is no prose, but a script or a file's content, and is never wrapped."""


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[str | Line]]


Block = str | Line | Table


class Reply(NamedTuple):
    data: dict[str, Any]
    """Printed for --json. Its fields are a promise to programs."""
    blocks: Sequence[Block] = ()
    code: int = DONE

    @property
    def urgent(self) -> list[Line]:
        return [block for block in self.blocks if isinstance(block, Line) and block.urgent]


SHOWN = Reply({})
"""From a command that stayed running, and gave all that it had to `output` as it went."""
