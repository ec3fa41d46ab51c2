"""How two versions of a unit differ, for people: text by line, memory by entry, config and jobs by key.

Each text is masked whole before it is cut into lines, since part of a secret is no longer recognised.
"""

import json
from collections.abc import Callable, Iterator
from difflib import unified_diff
from typing import Any, NamedTuple

from replicator.catalog import Place
from replicator.strategies.blobs import EXECUTABLE, blob_of, is_file, mode_of
from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.secrets import mask

_LARGEST_TEXT = 2**20


class Row(NamedTuple):
    sign: str
    """`+`, `-`, a space for context, `@` for a hunk's place, `\\` for a remark."""
    text: str

    def __str__(self) -> str:
        return self.text if self.sign == "@" else self.sign + self.text


def difference(place: Place, unit: str, old: str | None, new: str | None, read: Callable[[str], bytes]) -> list[Row]:
    """`read` gives a blob's content by its id."""
    if place.artifact.is_tree:
        return _file(old, new, read)
    strategy = place.artifact.document
    if strategy.one_unit:
        return _text(old or "", new or "")
    before, after = ({} if value is None else strategy.fields(unit, value) for value in (old, new))
    if before is not None and after is not None:
        return list(_keys(dict(before), dict(after)))
    rows = []
    for sign, value in (("-", old), ("+", new)):
        if value:
            rows += [Row(sign, f" {line}") for line in _lines(mask(strategy.readable(value)))]
    return rows


def _file(old: str | None, new: str | None, read: Callable[[str], bytes]) -> list[Row]:
    if not all(is_file(entry) for entry in (old, new) if entry):
        return [Row("\\", " a link or a submodule")]
    rows = []
    if old and new and mode_of(old) != mode_of(new):
        rows.append(Row("\\", " now executable" if mode_of(new) == EXECUTABLE else " no longer executable"))
        if blob_of(old) == blob_of(new):
            return rows
    try:
        before, after = (read(blob_of(entry)) if entry else b"" for entry in (old, new))
    except Unreadable as error:
        return [*rows, Row("\\", f" not shown: {error}")]
    texts = _as_text(before), _as_text(after)
    if texts[0] is None or texts[1] is None:
        return [*rows, Row("\\", f" binary or large: {len(before):,} bytes, then {len(after):,}")]
    same = " only line ends or the encoding differ" if before or after else " an empty file"
    return rows + (
        _text(texts[0], texts[1]) or [Row("\\", same if texts[0] == texts[1] else " a masked secret differs")]
    )


def _as_text(data: bytes) -> str | None:
    try:
        text = decode(data) if len(data) <= _LARGEST_TEXT else None
    except Unreadable:
        return None
    return None if text is None or "\0" in text else text


def _text(old: str, new: str) -> list[Row]:
    lines = list(unified_diff(_lines(mask(old)), _lines(mask(new)), lineterm=""))[2:]
    rows = [Row("@", line) if line.startswith("@") else Row(line[0], line[1:]) for line in lines]
    if old and new and old.endswith("\n") != new.endswith("\n"):
        rows.append(Row("\\", f" the final newline is {'added' if new.endswith(chr(10)) else 'removed'}"))
    return rows


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _keys(old: dict[Any, Any], new: dict[Any, Any]) -> Iterator[Row]:
    from deepdiff import DeepDiff
    from deepdiff.helper import notpresent

    found = DeepDiff(old, new, view="tree", threshold_to_diff_deeper=0, ignore_private_variables=False)
    levels = [(_dotted(level.path(output_format="list")), level) for group in found.values() for level in group]
    for name, level in sorted(levels, key=lambda item: item[0]):
        if isinstance(level.t1, str) and isinstance(level.t2, str) and "\n" in level.t1 + level.t2:
            yield Row(" ", f" {name}:")
            yield from (Row(row.sign, f"   {row.text}") for row in _text(level.t1, level.t2) if row.sign != "@")
            continue
        for sign, value in (("-", level.t1), ("+", level.t2)):
            if value is not notpresent:
                yield Row(sign, f" {name}: {_shown(value)}")


def _dotted(parts: list[Any]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts).removeprefix(".")


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{mask(str(key))}: {_shown(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_shown, value)) + "]"
    return json.dumps(mask(value) if isinstance(value, str) else value, ensure_ascii=False, default=str)
