"""Changes a YAML text to hold new data, touching only the lines of the values that differ.

No result is returned before PyYAML has read it back as exactly the data that was asked for.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, NamedTuple

from ..model import Context, Unreadable
from ..text.loading import load_yaml
from .syntax import MERGE, Node, Style, line_start, next_line, outline
from .units import MISSING, ConfigData
from .values import to_text

_GAP = r"(?:\s|#[^\r\n]*+)*+"
_COLON = re.compile(rf"{_GAP}:")
_COMMA = re.compile(rf"{_GAP}(,[ \t]*)")
_DASH = re.compile(rf"(?:{_GAP}[&!]\S*)*{_GAP}(-)\s")
_COMMENT = re.compile(r"(?<![^\r\n])[ \t]*#[^\r\n]*")
_DEEPEST_FALLBACK = 6


def edited(text: str, old: ConfigData, new: ConfigData, context: Context) -> str:
    """`text`, which holds `old`, changed to hold `new`."""
    wanted = to_text(new)
    for attempt in _attempts(text, old, new, context):
        with suppress(Unreadable):
            if to_text(load_yaml(attempt, context)) == wanted:
                return attempt
    raise Unreadable("its layout cannot be changed safely; simplify it, or let `hermes config set` rewrite it")


def _attempts(text: str, old: ConfigData, new: ConfigData, context: Context) -> Iterator[str]:
    """The finest edit first, then ones that rewrite ever larger blocks around each change."""
    style = Style.of(text)
    ending = "" if not text or text.endswith(("\n", "\r")) else style.newline
    with suppress(_Unusual):
        result = _Editor(text + ending, style, context.max_depth).run(old, new)
        yield result.removesuffix(ending)
        yield result
    # A final line end can change the value of a block scalar.
    old = load_yaml(text + ending, context) or {}
    for depth in (context.max_depth, *range(_DEEPEST_FALLBACK, 0, -1)):
        with suppress(_Unusual):
            yield _Editor(text + ending, replace(style, literal_text=False), depth).run(old, new)


class _Unusual(Exception):
    """A collection is written in a way that cannot be edited in place."""


class _Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


class _Item(NamedTuple):
    """An entry of a mapping or list, from its key or dash on, and what it should become."""

    start: int
    key: Node | None
    value: Node
    old: Any
    new: Any


class _Editor:
    def __init__(self, text: str, style: Style, depth: int) -> None:
        self.text, self.style, self.depth = text, style, depth
        self.edits: list[_Splice] = []
        self.stale: set[str] = set()
        """Anchors whose value changed or went, so that their aliases must be spelled out."""

    def run(self, old: ConfigData, new: ConfigData) -> str:
        root = outline(self.text)
        # A root in flow style that keeps none of its keys has nothing to edit in place.
        if root and root.children and (new if root.is_block else old.keys() & new.keys()):
            self._collection(root, old, new, 1)
        else:
            self._rewrite_root(root, new)
        pieces: list[str] = []
        position = 0
        for edit in sorted(self.edits, key=lambda edit: edit[:2]):
            pieces += self.text[position : edit.start], edit.text
            position = max(position, edit.end)
        return "".join([*pieces, self.text[position:]])

    def _rewrite_root(self, root: Node | None, new: ConfigData) -> None:
        start, end = (root.start, root.end) if root else (len(self.text), len(self.text))
        after = next_line(self.text, end) if end > start else end
        alone = not (self.text[line_start(self.text, start) : start] + self.text[end:after]).strip()
        self.edits.append(_Splice(start, after if alone else end, self._comments(root) if root else ""))
        self.edits.append(_Splice(after, after, self._block(self.style.lines(new), 0)))

    def _collection(self, node: Node, old: Any, new: Any, depth: int) -> None:
        items, additions = self._mapping(node, old, new) if node.is_mapping else self._sequence(node, old, new)
        for item in items:
            if item.new is MISSING:
                self._retire(item.value)
            else:
                self._update(item, node.is_block, depth)
        if node.is_block:
            self._reshape_block(items, additions)
        else:
            self._reshape_flow(items, additions)

    def _mapping(self, node: Node, old: ConfigData, new: ConfigData) -> tuple[list[_Item], dict[int, Any]]:
        pairs = [(key.as_key(), key, value) for key, value in node.pairs]
        merged = [value for name, _, value in pairs if name is MERGE]
        inherited = {name for value in merged for name in value.keys()}  # noqa: SIM118
        keeps_merge = inherited <= new.keys() and not any(map(self._is_stale, merged))
        last = {name: key for name, key, _ in pairs}
        items = []
        for name, key, value in pairs:
            # An explicit key starts at its question mark.
            start = key.start - 2 if self.text.endswith("? ", 0, key.start) else key.start
            if name is MERGE or last[name] is not key:
                stays = keeps_merge if name is MERGE else name in new and not self._is_stale(value)
                items.append(_Item(start, key, value, None, None if stays else MISSING))
            else:
                items.append(_Item(start, key, value, old[name], new.get(name, MISSING)))
        added = {
            name: value
            for name, value in new.items()
            if name not in last and not (keeps_merge and name in inherited and to_text(old[name]) == to_text(value))
        }
        return items, {len(items): added} if added else {}

    def _sequence(self, node: Node, old: list[Any], new: list[Any]) -> tuple[list[_Item], dict[int, Any]]:
        items: list[_Item] = []
        additions: dict[int, Any] = {}
        matcher = SequenceMatcher(None, [to_text(item) for item in old], [to_text(item) for item in new], False)
        for _, first, stop, new_first, new_stop in matcher.get_opcodes():
            for index, value in zip_longest(range(first, stop), new[new_first:new_stop], fillvalue=MISSING):
                if index is MISSING:
                    additions.setdefault(stop, []).append(value)
                    continue
                child = node.children[index]
                start = child.start
                if node.is_block:
                    start = self._match(_DASH, node.children[index - 1].end if index else node.start).start(1)
                items.append(_Item(start, None, child, old[index], value))
        return items, additions

    def _update(self, item: _Item, in_block: bool, depth: int) -> None:
        node = item.value
        if to_text(item.old) == to_text(item.new):
            if not self._is_stale(node):
                return
        elif node.event.anchor and not node.target:
            self.stale.add(node.event.anchor)
        same_kind = type(item.old) is type(item.new) and isinstance(item.new, dict | list)
        if same_kind and item.new and node.children and not node.event.tag and depth < self.depth:
            made = len(self.edits)
            with suppress(_Unusual):
                self._collection(node, item.old, item.new, depth + 1)
                return
            del self.edits[made:]
        self._retire(node)
        if in_block:
            self._rewrite(item)
        else:
            self.edits.append(_Splice(node.start, node.end, self.style.inline(item.new)))

    def _rewrite(self, item: _Item) -> None:
        """Replace a value in a block. Its key, and the comment at the end of its line, stay."""
        node = item.value
        opening = self._match(_COLON, item.key.end).end() if item.key else item.start + 1
        first, *rest = self.style.lines({"k": item.new} if item.key else [item.new])
        head = first[2 if item.key else 1 :]
        if node.children and not node.is_block and isinstance(item.new, dict | list):
            head, rest = " " + self.style.inline(item.new), []
        if node.is_block or node.start == node.end or not head or rest:
            self.edits.append(_Splice(opening, max(opening, node.end), head))
        else:
            self.edits.append(_Splice(node.start, node.end, head.lstrip()))
        after = next_line(self.text, node.end)
        self.edits.append(_Splice(after, after, self._block(rest, self._column(item)) + self._comments(node, opening)))

    def _reshape_block(self, items: list[_Item], additions: dict[int, Any]) -> None:
        for item, following in zip_longest(items, items[1:]):
            if item.new is not MISSING:
                continue
            start, after = line_start(self.text, item.start), next_line(self.text, item.value.end)
            if not self.text[start : item.start].strip():
                self.edits.append(_Splice(start, after, self._comments(item.value, item.start)))
            elif following and following.new is not MISSING:
                # The first key of a list entry shares its line with the dash.
                self.edits.append(_Splice(item.start, len(self.text) - len(self.text[after:].lstrip())))
            else:
                raise _Unusual
        column = self._column(items[0])
        for index, values in additions.items():
            at = next_line(self.text, items[index - 1].value.end) if index else items[0].start - column
            if not index and self.text[at : items[0].start].strip():
                raise _Unusual
            self.edits.append(_Splice(at, at, self._block(self.style.lines(values), column)))

    def _reshape_flow(self, items: list[_Item], additions: dict[int, Any]) -> None:
        kept = [index for index, item in enumerate(items) if item.new is not MISSING]
        if not kept:
            raise _Unusual
        for index, item in enumerate(items):
            if item.new is MISSING:
                self.edits.append(_Splice(item.start, item.value.end))
            needless = item.new is MISSING or index == kept[-1] < len(items) - 1
            if needless and (comma := _COMMA.match(self.text, item.value.end)):
                self.edits.append(_Splice(*comma.span(1)))
        for index, values in additions.items():
            text = self.style.inline(values)[1:-1]
            at = items[index].start if index <= kept[-1] else items[kept[-1]].value.end
            self.edits.append(_Splice(at, at, f"{text}, " if index <= kept[-1] else f", {text}"))

    def _retire(self, node: Node) -> None:
        self.stale.update(inner.event.anchor for inner in node.walk() if inner.event.anchor and not inner.target)

    def _is_stale(self, node: Node) -> bool:
        return bool(self.stale) and any(inner.target and inner.event.anchor in self.stale for inner in node.walk())

    def _comments(self, node: Node, start: int | None = None) -> str:
        """The comment lines inside a value that is about to go."""
        scalars = [inner for inner in node.walk() if not inner.children]
        lines = [
            match[0] if self.style.literal_text else match[0].lstrip()
            for match in _COMMENT.finditer(self.text, node.start if start is None else start, node.end)
            if not any(scalar.start <= match.start() < scalar.end for scalar in scalars)
        ]
        return self._block(lines, 0)

    def _block(self, lines: list[str], column: int) -> str:
        return "".join((" " * column + line if line else "") + self.style.newline for line in lines)

    def _column(self, item: _Item) -> int:
        return item.start - line_start(self.text, item.start)

    def _match(self, pattern: re.Pattern[str], position: int) -> re.Match[str]:
        if match := pattern.match(self.text, position):
            return match
        raise _Unusual
