"""How two versions of a unit differ, for people: text by line, memory by entry, config and jobs by key.

Each text is masked whole before it is cut into lines, since part of a secret is no longer recognised.
"""

import json
from collections.abc import Callable, Iterator
from difflib import unified_diff
from typing import Any, NamedTuple

from replicator.catalog import Place
from replicator.strategies.blobs import EXECUTABLE, blob_of, is_file, mode_of
from replicator.strategies.interface import Strategy
from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.secrets import mask

_LARGEST_TEXT = 2**20


class DiffRow(NamedTuple):
    sign: str
    """`+`, `-`, a space for context, `@` for a hunk's place, `\\` for a remark."""
    text: str

    def __str__(self) -> str:
        return self.text if self.sign == "@" else self.sign + self.text


def difference(
    place: Place, unit: str, old: str | None, new: str | None, read: Callable[[str], bytes]
) -> list[DiffRow]:
    """`read` gives a blob's content by its id."""
    if place.artifact.is_tree:
        return _file(old, new, read)
    strategy = place.artifact.document
    if strategy.one_unit:
        return _text(old or "", new or "")
    before = {} if old is None else strategy.fields(unit, old)
    after = {} if new is None else strategy.fields(unit, new)
    if before is not None and after is not None:
        return list(_keys(dict(before), dict(after)))
    return _whole("-", old, strategy) + _whole("+", new, strategy)


def as_patch(rows: list[DiffRow]) -> str:
    return "".join(f"{row}\n" for row in rows)


def _whole(sign: str, value: str | None, strategy: Strategy) -> list[DiffRow]:
    if not value:
        return []
    return [DiffRow(sign, f" {line}") for line in _lines(mask(strategy.readable(value)))]


def _file(old: str | None, new: str | None, read: Callable[[str], bytes]) -> list[DiffRow]:
    if not all(is_file(entry) for entry in (old, new) if entry):
        return [_remark("a link or a submodule")]
    rows = []
    if old and new and mode_of(old) != mode_of(new):
        rows.append(_remark("now executable" if mode_of(new) == EXECUTABLE else "no longer executable"))
        if blob_of(old) == blob_of(new):
            return rows
    try:
        before, after = (read(blob_of(entry)) if entry else b"" for entry in (old, new))
    except Unreadable as error:
        return [*rows, _remark(f"not shown: {error}")]
    return rows + _content(before, after)


def _content(before: bytes, after: bytes) -> list[DiffRow]:
    """The lines that differ, or else a remark that says why none is shown."""
    old, new = _as_text(before), _as_text(after)
    if old is None or new is None:
        return [_remark(f"binary or large: {len(before):,} bytes, then {len(after):,}")]
    if rows := _text(old, new):
        return rows
    if old != new:
        return [_remark("a masked secret differs")]
    return [_remark("only line ends or the encoding differ" if before or after else "an empty file")]


def _remark(text: str) -> DiffRow:
    return DiffRow("\\", f" {text}")


def _as_text(data: bytes) -> str | None:
    try:
        text = decode(data) if len(data) <= _LARGEST_TEXT else None
    except Unreadable:
        return None
    return None if text is None or "\0" in text else text


def _text(old: str, new: str) -> list[DiffRow]:
    lines = list(unified_diff(_lines(mask(old)), _lines(mask(new)), lineterm=""))[2:]
    rows = [DiffRow("@", line) if line.startswith("@") else DiffRow(line[0], line[1:]) for line in lines]
    if old and new and old.endswith("\n") != new.endswith("\n"):
        action = "added" if new.endswith("\n") else "removed"
        rows.append(_remark(f"the final newline is {action}"))
    return rows


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _keys(old: dict[Any, Any], new: dict[Any, Any]) -> Iterator[DiffRow]:
    # deepdiff is slow to import, and only a diff of settings or jobs needs it.
    from deepdiff import DeepDiff

    found = DeepDiff(old, new, view="tree", threshold_to_diff_deeper=0, ignore_private_variables=False)
    levels = [(_dotted(level.path(output_format="list")), level) for group in found.values() for level in group]
    for name, level in sorted(levels, key=lambda item: item[0]):
        yield from _key(name, level.t1, level.t2)


def _key(name: str, old: Any, new: Any) -> Iterator[DiffRow]:
    from deepdiff.helper import notpresent

    if isinstance(old, str) and isinstance(new, str) and "\n" in old + new:
        # A long text, such as a prompt, is compared line by line.
        yield DiffRow(" ", f" {name}:")
        yield from (DiffRow(row.sign, f"   {row.text}") for row in _text(old, new) if row.sign != "@")
        return
    for sign, value in (("-", old), ("+", new)):
        if value is not notpresent:
            yield DiffRow(sign, f" {name}: {_shown(value)}")


def _dotted(parts: list[Any]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts).removeprefix(".")


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{mask(str(key))}: {_shown(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_shown, value)) + "]"
    return json.dumps(mask(value) if isinstance(value, str) else value, ensure_ascii=False, default=str)
