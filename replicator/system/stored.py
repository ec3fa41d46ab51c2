"""Our versioned JSON files, in a home and in the repo. Each names its format, and a newer one is refused."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from replicator.strategies.model import Unreadable
from replicator.system import disk
from replicator.system.errors import newer_format

Values = dict[str, Any]


class Format(NamedTuple):
    """How one kind of file is written. Its bytes are part of a released format, so these fields never change."""

    version: int = 1
    indented: bool = False
    """One value a line, with a final newline, for a file that people read in a diff."""
    sorted: bool = False
    """Keys in order, so that equal values give equal bytes. Otherwise `format` comes first."""
    ascii: bool = True
    """Characters outside ASCII are written as escapes. Otherwise they are written as UTF-8."""
    before_format: tuple[str, ...] = ()
    """Keys that are written ahead of `format`."""

    def encode(self, values: Values) -> bytes:
        leading = {name: values[name] for name in self.before_format if name in values}
        text = json.dumps(
            {**leading, "format": self.version, **values},
            indent=2 if self.indented else None,
            sort_keys=self.sorted,
            ensure_ascii=self.ascii,
        )
        if self.indented:
            text += "\n"
        # UTF-8 cannot hold half a surrogate pair, so that stays an escape, which JSON reads back.
        return text.encode("utf-8", "backslashreplace")

    def decode(self, data: bytes, what: str) -> Values:
        """The values in bytes that a person may have edited. Raises `Unreadable` if they are damaged."""
        # A run with nothing to do reads only files of our own, and should not pay for these.
        from replicator.strategies.text.decoding import decode
        from replicator.strategies.text.loading import load_json

        return self.checked(load_json(decode(data)), what)

    def checked(self, content: object, what: str) -> Values:
        """Parsed content without its `format`. `what` names it in the refusal of a newer one."""
        if not isinstance(content, dict) or type(content.get("format")) is not int:
            raise Unreadable("it names no format")
        if content["format"] > self.version:
            raise newer_format(what, content["format"], self.version)
        return {name: value for name, value in content.items() if name != "format"}

    def load(self, path: Path) -> Values:
        """The values in a file. A missing or damaged one has none; one that may not be opened raises `OSError`."""
        try:
            return self.checked(json.loads(path.read_bytes()), str(path))
        except (FileNotFoundError, NotADirectoryError, ValueError, RecursionError, Unreadable):
            return {}

    def load_if_readable(self, path: Path) -> Values:
        """`load` for a file that is only advice, so that it never stops a run."""
        try:
            return self.load(path)
        except OSError:
            return {}

    def save(self, path: Path, values: Values, *, flush: bool = True) -> None:
        disk.replace_file(path, self.encode(values), flush=flush)
