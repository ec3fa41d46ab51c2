"""Changes a YAML text to hold new data, touching only the lines of the values that differ.

No result is returned before PyYAML has read it back as exactly the data that was asked for.
"""

import re
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, NamedTuple

from ..model import Context, Unreadable
from ..text.loading import load_yaml
from ..text.regex import regex
from .syntax import MERGE, Node, Style, line_start, next_line, outline
from .units import MISSING, ConfigData
from .values import to_text

_GAP = r"(?:\s|#[^\r\n]*+)*+"
_COLON = regex(rf"{_GAP}:")
_COMMA = regex(rf"{_GAP}(,[ \t]*)")
_DASH = regex(rf"(?:{_GAP}[&!]\S*)*{_GAP}(-)\s")
_COMMENT = regex(r"(?<![^\r\n])[ \t]*#[^\r\n]*")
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
    """`text` takes the place of what stands from `start` to `end` in the original."""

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
    """MISSING if the entry goes."""


_Additions = dict[int, Any]
"""New entries of a collection, as a mapping or a list, by the index of the item before which they go."""


def _can_edit_root(root: Node, old: ConfigData, new: ConfigData) -> bool:
    if root.is_block:
        return bool(new)
    # A root in flow style that keeps none of its keys has nothing to edit in place.
    return bool(root.children and old.keys() & new.keys())


def _keys_to_add(old: ConfigData, new: ConfigData, written: Container[Any], inherited: Container[Any]) -> ConfigData:
    """The entries of `new` that need a line: they have none, and do not inherit the right value either."""
    added = {}
    for name, value in new.items():
        if name in written:
            continue
        if name not in inherited or to_text(old[name]) != to_text(value):
            added[name] = value
    return added


class _Editor:
    """Walks the old text's outline beside the new data, and collects the splices that turn one into the other.

    Below `depth` levels a changed collection is written afresh, rather than edited entry by entry.
    """

    def __init__(self, text: str, style: Style, depth: int) -> None:
        self.text, self.style, self.depth = text, style, depth
        self.splices: list[_Splice] = []
        self.stale: set[str] = set()
        """Anchors whose value changed or went, so that their aliases must be spelled out."""

    def run(self, old: ConfigData, new: ConfigData) -> str:
        root = outline(self.text)
        if root and _can_edit_root(root, old, new):
            self._collection(root, old, new, 1)
        else:
            self._rewrite_root(root, new)
        pieces: list[str] = []
        position = 0
        for splice in sorted(self.splices, key=lambda splice: (splice.start, splice.end)):
            pieces += self.text[position : splice.start], splice.text
            position = max(position, splice.end)
        return "".join([*pieces, self.text[position:]])

    def _rewrite_root(self, root: Node | None, new: ConfigData) -> None:
        start, end = (root.start, root.end) if root else (len(self.text), len(self.text))
        after = next_line(self.text, end) if end > start else end
        alone = not (self.text[line_start(self.text, start) : start] + self.text[end:after]).strip()
        self.splices.append(_Splice(start, after if alone else end, self._comments(root) if root else ""))
        self.splices.append(_Splice(after, after, self._block(self.style.lines(new), 0)))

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

    def _mapping(self, node: Node, old: ConfigData, new: ConfigData) -> tuple[list[_Item], _Additions]:
        pairs = [(key.as_key(), key, value) for key, value in node.pairs]
        inherited = self._still_inherited([value for name, _, value in pairs if name is MERGE], new)
        last = {name: key for name, key, _ in pairs}
        items = []
        for name, key, value in pairs:
            if name is MERGE:
                items.append(self._kept_or_dropped(key, value, stays=inherited is not None))
            elif last[name] is not key:
                # A later line repeats the key, and only that one counts. This one goes when the key does.
                items.append(self._kept_or_dropped(key, value, stays=name in new and not self._is_stale(value)))
            else:
                items.append(_Item(self._key_start(key), key, value, old[name], new.get(name, MISSING)))
        added = _keys_to_add(old, new, written=last, inherited=inherited or ())
        return items, {len(items): added} if added else {}

    def _still_inherited(self, merged: list[Node], new: ConfigData) -> set[Any] | None:
        """The keys that a mapping gets through `<<`. `None` if the `<<` must go, and those keys be spelled out."""
        inherited = {name for value in merged for name in value.keys()}  # noqa: SIM118
        if inherited <= new.keys() and not any(map(self._is_stale, merged)):
            return inherited
        return None

    def _kept_or_dropped(self, key: Node, value: Node, stays: bool) -> _Item:
        """An entry that has no value of its own in the data, and so is never edited."""
        return _Item(self._key_start(key), key, value, None, None if stays else MISSING)

    def _key_start(self, key: Node) -> int:
        """An explicit key starts at its question mark."""
        return key.start - 2 if self.text.endswith("? ", 0, key.start) else key.start

    def _sequence(self, node: Node, old: list[Any], new: list[Any]) -> tuple[list[_Item], _Additions]:
        items: list[_Item] = []
        additions: _Additions = {}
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
        changed = to_text(item.old) != to_text(item.new)
        if not changed and not self._is_stale(node):
            return
        if changed and node.event.anchor and not node.target:
            self.stale.add(node.event.anchor)
        if self._edited_inside(item, depth):
            return
        self._retire(node)
        if in_block:
            self._rewrite(item)
        else:
            self.splices.append(_Splice(node.start, node.end, self.style.inline(item.new)))

    def _edited_inside(self, item: _Item, depth: int) -> bool:
        """Edit a collection entry by entry, if it can be. Otherwise leave no splice behind."""
        node = item.value
        same_kind = type(item.old) is type(item.new) and isinstance(item.new, dict | list)
        has_entries = item.new and node.children
        if not same_kind or not has_entries or node.event.tag or depth >= self.depth:
            return False
        made = len(self.splices)
        try:
            self._collection(node, item.old, item.new, depth + 1)
        except _Unusual:
            del self.splices[made:]
            return False
        return True

    def _rewrite(self, item: _Item) -> None:
        """Replace a value in a block. Its key, and the comment at the end of its line, stay."""
        node = item.value
        # The value is dumped under a stand-in key or dash. `head` is what follows that on the first line.
        if item.key:
            opening = self._match(_COLON, item.key.end).end()
            first, *rest = self.style.lines({"k": item.new})
            head = first[len("k:") :]
        else:
            opening = item.start + len("-")
            first, *rest = self.style.lines([item.new])
            head = first[len("-") :]
        was_in_brackets = node.children and not node.is_block
        if was_in_brackets and isinstance(item.new, dict | list):
            head, rest = " " + self.style.inline(item.new), []
        was_inline = not node.is_block and node.start != node.end
        if was_inline and head and not rest:
            # One line replaces one line, so the spacing before the value stays.
            self.splices.append(_Splice(node.start, node.end, head.lstrip()))
        else:
            self.splices.append(_Splice(opening, max(opening, node.end), head))
        after = next_line(self.text, node.end)
        below = self._block(rest, self._column(item)) + self._comments(node, opening)
        self.splices.append(_Splice(after, after, below))

    def _reshape_block(self, items: list[_Item], additions: _Additions) -> None:
        """Remove and add the entries of a collection that has one entry a line."""
        for item, following in zip_longest(items, items[1:]):
            if item.new is not MISSING:
                continue
            start, after = line_start(self.text, item.start), next_line(self.text, item.value.end)
            if not self.text[start : item.start].strip():
                self.splices.append(_Splice(start, after, self._comments(item.value, item.start)))
            elif following and following.new is not MISSING:
                # The first key of a list entry shares its line with the dash.
                self.splices.append(_Splice(item.start, len(self.text) - len(self.text[after:].lstrip())))
            else:
                raise _Unusual
        column = self._column(items[0])
        for index, values in additions.items():
            at = next_line(self.text, items[index - 1].value.end) if index else items[0].start - column
            if not index and self.text[at : items[0].start].strip():
                raise _Unusual
            self.splices.append(_Splice(at, at, self._block(self.style.lines(values), column)))

    def _reshape_flow(self, items: list[_Item], additions: _Additions) -> None:
        """Remove and add the entries of a collection in brackets."""
        kept = [index for index, item in enumerate(items) if item.new is not MISSING]
        if not kept:
            raise _Unusual
        last_kept = kept[-1]
        for index, item in enumerate(items):
            goes = item.new is MISSING
            if goes:
                self.splices.append(_Splice(item.start, item.value.end))
            becomes_last = index == last_kept and index < len(items) - 1
            if (goes or becomes_last) and (comma := _COMMA.match(self.text, item.value.end)):
                self.splices.append(_Splice(*comma.span(1)))
        for index, values in additions.items():
            text = self.style.inline(values)[1:-1]
            if index <= last_kept:
                at, text = items[index].start, f"{text}, "
            else:
                at, text = items[last_kept].value.end, f", {text}"
            self.splices.append(_Splice(at, at, text))

    def _retire(self, node: Node) -> None:
        """Note that the anchors inside a value go with it."""
        self.stale.update(inner.event.anchor for inner in node.walk() if inner.event.anchor and not inner.target)

    def _is_stale(self, node: Node) -> bool:
        """Whether a value holds an alias of an anchor that changed or went."""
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
