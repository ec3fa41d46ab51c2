"""The only place that prints. No secret and no control character reaches the terminal.

The masking, JSON and rich are imported where they are used, so that a run which prints nothing starts quickly.
"""

import errno
import os
import re
import sys
from collections.abc import Sequence
from typing import Any, Literal, TextIO

from replicator.cli.reply import Block, Line, Table
from replicator.system.console import is_terminal, takes_colours
from replicator.system.disk import null_device
from replicator.system.errors import ReplicatorError

_COLOURS = {
    "heading": "1",
    "good": "32",
    "warning": "33",
    "bad": "31",
    "quiet": "2",
    "added": "32",
    "removed": "31",
}
_UNSAFE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_DIRECTIVES = r"(?i)(?<=media)(?=:)|(?<=\[)(?=silent\]|\[\w+\]\])|(?<=!)(?=\[)|(?<=<)(?=img\s)"
"""Hermes obeys `MEDIA:FILE`, `[SILENT]` and `[[DIRECTIVE]]` in what it sends, and fetches the images that it names."""
_FILE_PATH = r"(?<![/:\w.])(~/|/|[A-Za-z]:[/\\])(?=([\w./\\-]+))"
"""It also sends a file in place of its full path."""


class OutputLost(Exception):
    """A stream took no more. Whatever is written to it from now on is thrown away."""


def replace_closed_streams() -> None:
    """Put the null device in place of each standard stream that the program was started without.

    They are opened in order, so each gets its own number back, and no file of the home can take it.
    """
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(null_device(), mode, encoding="utf-8"))


def safe(text: str) -> str:
    """`text` with secrets masked and control characters spelled out. Newlines and tabs stay."""
    from replicator.strategies.text.secrets import mask

    text = mask(text)
    if text.isprintable():
        return text
    return re.sub(_UNSAFE, lambda match: ascii(match[0])[1:-1], text)


def for_gateway(text: str, *, is_reply: bool = False) -> str:
    """`text` with nothing left that Hermes would act on. It looks for paths only in a reply, not in a job's output."""
    text = re.sub(_DIRECTIVES, " ", text)
    return re.sub(_FILE_PATH, _parted_if_a_file, text) if is_reply else text


def _parted_if_a_file(path: re.Match[str]) -> str:
    """An invisible character after the root. Any other path is left so that it can be copied."""
    root, rest = path.groups()
    names = (root + rest[: suffix.end()] for suffix in re.finditer(r"\.\w+", rest))
    return f"{root}\u2060" if any(os.path.isfile(os.path.expanduser(name)) for name in names) else root


def as_text(blocks: Sequence[Block], colour: bool = False, width: int = 0) -> str:
    """The blocks as lines of safe text. Prose wraps and tables fold to `width`, if one is given."""
    texts = []
    for block in blocks:
        if isinstance(block, Table):
            texts.append(_table(block, colour, width))
        else:
            texts.append(_line(block, colour, width) + "\n")
    return "".join(texts)


def show(blocks: Sequence[Block], stream: TextIO) -> None:
    is_wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    colour = is_wanted and is_terminal(stream) and takes_colours(stream)
    _write(as_text(blocks, colour, _width(stream)), stream)


def show_json(data: dict[str, Any], *, one_line: bool = False) -> None:
    import json

    _write(json.dumps(_masked(data), indent=None if one_line else 2) + "\n", sys.stdout)


def error_data(error: ReplicatorError) -> dict[str, Any]:
    return {"error": {"kind": error.kind, "message": error.message, "hint": error.hint}}


def error_lines(error: ReplicatorError) -> list[Block]:
    lines: list[Block] = [Line(f"error: {error.message}", "bad")]
    if error.state:
        lines.append(error.state)
    if error.hint:
        lines.append(f"hint: {error.hint}")
    return lines


def _width(stream: TextIO) -> int:
    """$COLUMNS, else 0 for anything but a terminal."""
    if re.fullmatch("[1-9][0-9]{1,3}", columns := os.environ.get("COLUMNS", "")):
        return int(columns)
    try:
        return os.get_terminal_size(stream.fileno()).columns if is_terminal(stream) else 0
    except OSError:
        return 0


def _line(line: str | Line, colour: bool, width: int = 0) -> str:
    line = Line(line) if isinstance(line, str) else line
    text = safe(line.text)  # First, since a secret that was broken over two lines would not be known.
    if width and not line.verbatim and not (text.isascii() and len(text) <= width):
        from replicator.cli.wrapping import wrapped

        text = wrapped(text, width)
    return f"\x1b[{_COLOURS[line.style]}m{text}\x1b[0m" if colour and line.style else text


def _table(table: Table, colour: bool, width: int) -> str:
    import io

    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text

    drawn = RichTable(box=None, pad_edge=False)
    for column in table.columns:
        drawn.add_column(Text(column), overflow="fold")
    for row in table.rows:
        drawn.add_row(*(Text.from_ansi(_line(cell, colour)) for cell in row))
    buffer = io.StringIO()
    colours: Literal["standard"] | None = "standard" if colour else None
    Console(file=buffer, width=width or 1000, force_terminal=colour, color_system=colours).print(drawn)
    return "".join(line.rstrip() + "\n" for line in buffer.getvalue().splitlines())


def _masked(value: Any) -> Any:
    from replicator.strategies.text.secrets import mask

    if isinstance(value, str):
        return mask(value)
    if isinstance(value, dict):
        return {_masked(key): _masked(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item) for item in value]
    return value


def _write(text: str, stream: TextIO) -> None:
    """A character that the stream's encoding lacks is written as an escape."""
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError as error:
        # Python would try the rest of the buffer again as it ends, and print that failure.
        os.dup2(null_device(), stream.fileno())
        # A reader that leaves early, as `head` does, has all that it wanted.
        has_left = isinstance(error, BrokenPipeError) or (sys.platform == "win32" and error.errno == errno.EINVAL)
        if stream is not sys.stderr and not has_left:
            _write(f"error: the output could not be written: {error.strerror}\n", sys.stderr)
        raise OutputLost from None
