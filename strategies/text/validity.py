"""Whether a file parses. Every check is bounded, and no answer quotes the file."""

import warnings
from collections.abc import Iterator
from typing import Any

from ..model import Context, Unreadable
from .decoding import decode, encoding_of
from .loading import check_yaml_size, load_json, refuse_depth
from .markdown import fenced, front_matter, is_markdown
from .patterns import parse_patterns
from .regex import regex

# A syntax tree takes some hundred times the size of its source. Hermes writes no larger file into a skill.
_LARGEST_PYTHON = 1 << 20
_LARGEST_PATTERNS = 10**6
DEEPEST_FOLDER = 100
"""No file below more folders than this is read from a home, or written into one."""
_MARKER = regex(r"(<{7}|>{7})(?: |$)|(={7})$")
_OPENS_FRONT_MATTER = regex(r"---\s*\n[\w-]+:")


class _NotYaml(Unreadable):
    """A fault of syntax, as opposed to a document that is past a limit."""


def problem(path: str, data: bytes, context: Context) -> str | None:
    """Why the file does not parse, judged by its name. `None` if it does, or if it has no syntax that we know."""
    name = path.rpartition("/")[2]
    try:
        refuse_conflict_markers(data)
        if name == "SKILL.md":
            _check_skill(data, context)
        elif name == ".replicatorignore":
            _check_patterns(data)
        elif name.lower().endswith((".yaml", ".yml")):
            _check_yaml(decode(data), context)
        elif name.lower().endswith(".json"):
            load_json(decode(data), context)
        elif name.lower().endswith(".py"):
            _check_python(data)
    except Unreadable as error:
        return str(error)
    return None


def merge_problem(path: str, data: bytes, context: Context) -> str | None:
    """What a reader would forgive but a merge must not cause: loose front matter, or a key that hides another."""
    try:
        if is_markdown(path):
            document = front_matter(decode(data))
        else:
            document = decode(data) if path.lower().endswith((".yaml", ".yml", ".json")) else None
        if document is not None:
            _check_yaml(document, context)
            _check_keys(document, context)
    except Unreadable as error:
        return str(error)
    return None


def has_conflict_markers(data: bytes) -> bool:
    """Whether a text holds an unfinished git merge. An example inside a code fence does not count."""
    return _conflict_line(data) is not None


def refuse_conflict_markers(data: bytes) -> None:
    if (line := _conflict_line(data)) is not None:
        raise Unreadable(f"line {line} starts a git conflict; keep one side and delete the markers")


def _may_hold_conflict(data: bytes, encoding: str) -> bool:
    """A quick test that spares nearly every file the reading of its lines."""
    if not encoding.startswith("utf-8"):
        return True  # The markers are other bytes in a wide encoding.
    # The single byte comes first because it is found, or not, ten times as fast.
    return b"<" in data and b"<<<<<<<" in data and b">>>>>>>" in data and b"\0" not in data


def _conflict_line(data: bytes) -> int | None:
    encoding = encoding_of(data)
    if not _may_hold_conflict(data, encoding):
        return None
    lines = data.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    start, divided = None, False
    for number, (line, code) in enumerate(zip(lines, fenced(lines), strict=True), 1):
        if not _MARKER.match(line):
            continue
        if line[0] == "<" and not code:
            start, divided = number, False
        elif line[0] == "=":
            divided = True
        elif line[0] == ">" and divided and start is not None:
            return start
    return None


def _check_skill(data: bytes, context: Context) -> None:
    """Hermes needs UTF-8, does without front matter, and reads `key: value` lines where YAML fails."""
    if not encoding_of(data).startswith("utf-8"):
        raise Unreadable("it is not UTF-8, so Hermes cannot read it; save the file as UTF-8")
    text = decode(data)
    matter = front_matter(text)
    if matter is None:
        if _OPENS_FRONT_MATTER.match(text):
            raise Unreadable("its front matter has no closing --- line")
        return
    try:
        _check_yaml(matter, context)
    except _NotYaml:
        if ":" not in matter:
            raise


def _check_patterns(data: bytes) -> None:
    if len(data) > _LARGEST_PATTERNS:
        raise Unreadable(f"it is over {_LARGEST_PATTERNS:,} bytes")
    parse_patterns(decode(data).split("\n"))


def _check_yaml(text: str, context: Context) -> None:
    """Nothing is built, so any tag and any number of documents will do."""
    check_yaml_size(_events(text, context), context)


def _events(text: str, context: Context) -> Iterator[Any]:
    import yaml

    anchors = set()
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            if isinstance(event, yaml.AliasEvent) and event.anchor not in anchors:
                raise _NotYaml(f"line {_line_of(event)} is not valid YAML (an alias has no anchor)")
            anchors.add(getattr(event, "anchor", None))
            yield event
    except yaml.YAMLError as error:
        refuse_depth(error, context)
        mark = getattr(error, "problem_mark", None)
        raise _NotYaml(f"{f'line {mark.line + 1}' if mark else 'it'} is not valid YAML") from None


def _check_keys(text: str, context: Context) -> None:
    import yaml

    opened: list[tuple[bool, set[str]]] = [(False, set())]
    counts = [0]
    for event in _events(text, context):
        if isinstance(event, yaml.NodeEvent):
            is_mapping, keys = opened[-1]
            if is_mapping and counts[-1] % 2 == 0 and isinstance(event, yaml.ScalarEvent):
                if event.value in keys:
                    raise Unreadable(f"line {_line_of(event)} repeats a key")
                keys.add(event.value)
            counts[-1] += 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((isinstance(event, yaml.MappingStartEvent), set()))
            counts.append(0)
        elif isinstance(event, yaml.CollectionEndEvent):
            opened.pop()
            counts.pop()


def _line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _check_python(data: bytes) -> None:
    import ast

    if len(data) > _LARGEST_PYTHON:
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(data)
    except SyntaxError as error:
        raise Unreadable(f"{f'line {error.lineno}' if error.lineno else 'it'} is not valid Python") from None
    except (ValueError, LookupError):
        raise Unreadable("it is not valid Python (a byte cannot be read as text)") from None
    except (RecursionError, MemoryError):
        raise Unreadable("it is nested too deeply for Python") from None
