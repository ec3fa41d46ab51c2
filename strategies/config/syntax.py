"""Where each value of a YAML text stands, and how new values are spelled to match it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from ..text.regex import regex

MERGE: Any = object()
"""The key `<<`."""

_LINE_END = regex(r"\r\n|\r|\n")
_UNLIMITED = 1 << 30


@dataclass
class Node:
    """A value as written. It ends with its last character, before any comment or line end."""

    event: Any
    start: int
    end: int
    children: list["Node"] = field(default_factory=list)
    target: "Node | None" = None
    """For an alias: the value that it repeats."""

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, yaml.MappingStartEvent)

    @property
    def is_block(self) -> bool:
        return bool(self.children) and not self.event.flow_style

    @property
    def pairs(self) -> list[tuple["Node", "Node"]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True))

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def as_key(self) -> Any:
        event = (self.target or self).event
        loader = yaml.SafeLoader("")
        tag = event.tag
        if tag in (None, "!"):
            tag = loader.resolve(yaml.ScalarNode, event.value, event.implicit)  # type: ignore[no-untyped-call]
        if tag.endswith(":merge"):
            return MERGE
        # YAML 1.1 gives `=` a type of its own, which PyYAML reads as text when it is a key.
        return event.value if tag.endswith(":value") else loader.construct_document(yaml.ScalarNode(tag, event.value))

    def keys(self) -> set[Any]:
        """The keys that this value gives to a mapping which merges it."""
        if self.target:
            return self.target.keys()
        if not self.is_mapping:
            return {key for child in self.children for key in child.keys()}  # noqa: SIM118
        names = set()
        for key, value in self.pairs:
            if key.as_key() is MERGE:
                names |= value.keys()
            else:
                names.add(key.as_key())
        return names


def outline(text: str) -> Node | None:
    """The root of a valid document, if it has one."""
    top = Node(None, 0, 0)
    opened, anchors = [top], dict[str, Node]()
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if isinstance(event, yaml.CollectionEndEvent):
            node = opened.pop()
            node.end = node.children[-1].end if node.is_block else _span(event, text)[1]
        elif isinstance(event, yaml.NodeEvent):
            node = Node(event, *_span(event, text))
            _add_child(opened[-1], node, text)
            if isinstance(event, yaml.AliasEvent):
                node.target = anchors[event.anchor or ""]
            elif event.anchor:
                anchors[event.anchor] = node
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append(node)
    return top.children[0] if top.children else None


def _add_child(parent: Node, node: Node, text: str) -> None:
    is_value = parent.is_mapping and len(parent.children) % 2
    if is_value and node.start == node.end and not text.endswith(":", 0, node.start):
        # A key without a colon has a null value, which the parser places at whatever comes next.
        node.start = node.end = parent.children[-1].end
    parent.children.append(node)


def _span(event: Any, text: str) -> tuple[int, int]:
    start, end = event.start_mark.index, event.end_mark.index
    if getattr(event, "style", None) in ("|", ">"):
        # The blank lines after a block scalar are part of it only when its header says to keep them.
        written = text[start:end]
        keeps = event.value.endswith("\n\n") or event.value == "\n"
        end = start + len(re.sub(r"(?:\r\n|\r|\n) *\Z", "", written) if keeps else written.rstrip())
    return start, end


def line_start(text: str, position: int) -> int:
    after_feed = text.rfind("\n", 0, position) + 1
    return max(after_feed, text.rfind("\r", after_feed, position) + 1)


def next_line(text: str, position: int) -> int:
    match = _LINE_END.search(text, position)
    return match.end() if match else len(text)


@dataclass(frozen=True)
class Style:
    """The habits of a file, which new lines follow."""

    newline: str = "\n"
    indent: int = 2
    indented_lists: bool = False
    literal_text: bool = True
    """Whether text of several lines is written as a `|` block rather than in quotes."""

    @classmethod
    def of(cls, text: str) -> "Style":
        first_end = _LINE_END.search(text)
        nested = re.search(r"(?m)^\w+:\r?\n( {2,8})\w", text)
        listed = re.search(r"(?m)^( *)\w+:\r?\n\1( *)- ", text)
        return cls(first_end[0] if first_end else "\n", len(nested[1]) if nested else 2, bool(listed and listed[2]))

    def lines(self, value: Any) -> list[str]:
        """A mapping or list in block style."""
        return self._dump(value, flow=False).split("\n")[:-1]

    def inline(self, value: Any) -> str:
        """Any value on one line, fit to stand between brackets."""
        return self._dump([value], flow=True).strip()[1:-1]

    def _dump(self, value: Any, flow: bool) -> str:
        style = self

        class Dumper(yaml.SafeDumper):
            def ignore_aliases(self, data: Any) -> bool:
                return True

            def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
                super().increase_indent(flow, indentless and not style.indented_lists)

        def represent(dumper: Dumper, text: str) -> yaml.ScalarNode:
            return dumper.represent_scalar("tag:yaml.org,2002:str", text, _quoting(text, self.literal_text))

        Dumper.add_representer(str, represent)
        return yaml.dump(
            value,
            Dumper=Dumper,
            default_flow_style=flow,
            sort_keys=False,
            allow_unicode=True,
            indent=self.indent,
            width=_UNLIMITED,
        )


def _quoting(text: str, literal: bool) -> str | None:
    """PyYAML quotes what it would misread itself. To Hermes' other readers, `1e3` is a number and `y` a boolean."""
    if re.search("[\r\x85\u2028\u2029]", text):
        return '"'
    if "\n" in text:
        return "|" if literal and not text[0].isspace() and not text.endswith("\n\n") else '"'
    return "'" if re.fullmatch(r"[yYnN]|[-+]?(?:0o[0-7]+|[0-9][0-9.]*(?:[eE][-+]?[0-9]+)?)", text) else None
