"""Bounded YAML and JSON readers. Their errors give a line number and never quote the file."""

import json
import re
from typing import Any

from ..model import Context, Unreadable

_DEFAULTS = Context()
_JSON = json.JSONDecoder(strict=False)


class Unparsable(Unreadable):
    """A text does not load. `fault` is the reason without its subject, for a caller that names the place itself."""

    def __init__(self, fault: str, line: int | None = None) -> None:
        subject = "it" if line is None else f"line {line}"
        super().__init__(f"{subject} {fault}")
        self.fault = fault


def load_yaml(text: str, context: Context = _DEFAULTS) -> Any:
    """What Hermes would read: PyYAML's safe loader, so YAML 1.1 and the last of two equal keys."""
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        check_yaml_size(yaml.parse(text, loader), context)
        return yaml.load(text, loader)
    except yaml.MarkedYAMLError as error:
        refuse_depth(error, context)
        line = f"line {error.problem_mark.line + 1}" if error.problem_mark else "the text"
        problem = re.sub(r"""\s*(['"]).{6,}\1""", "", error.problem or "syntax error")
        raise Unreadable(f"{line} is not valid YAML ({problem})") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, OverflowError, RecursionError):
        raise Unreadable("it is not valid YAML (a character or value cannot be read)") from None


def load_json(text: str, context: Context = _DEFAULTS) -> Any:
    """What Hermes would read: JSON, with control characters allowed inside strings. Raises `Unparsable`."""
    try:
        value = _JSON.decode(text)
    except json.JSONDecodeError as error:
        raise Unparsable(f"is not valid JSON ({error.msg})", error.lineno) from None
    except ValueError:
        raise Unparsable("is not valid JSON (a number is too long)") from None
    except RecursionError:
        raise _too_deep(context) from None
    if text.count("[") + text.count("{") <= context.max_depth:
        return value
    level = [value]
    for _ in range(context.max_depth + 1):
        containers = (
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        )
        level = [child for children in containers for child in children]
        if not level:
            return value
    raise _too_deep(context)


def check_yaml_size(events: Any, context: Context) -> None:
    """Count values and depth as if every alias were expanded, before anything is built."""
    import yaml

    anchors: dict[str, tuple[int, int]] = {}  # How many values each anchor stands for, and how deep they nest.
    opened: list[tuple[str | None, int]] = []  # The anchor of each open collection, and the count at its start.
    deepest = [0]  # The greatest depth so far, in the document and in each open collection.
    count = 0
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            deepest.append(len(opened))
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            reached = deepest.pop()
            deepest[-1] = max(deepest[-1], reached)
            if anchor:
                anchors[anchor] = (count - start, reached - len(opened))
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor in dict(opened):
                raise Unreadable("an alias refers to the value that holds it")
            size, height = anchors.get(event.anchor or "", (1, 0))
            deepest[-1] = max(deepest[-1], len(opened) + height)
            count += size
        elif isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value) // 1000
            count += size
            if event.anchor:
                anchors[event.anchor] = (size, 0)
        if deepest[-1] > context.max_depth:
            raise _too_deep(context)
        if count > context.max_nodes:
            raise Unreadable(f"it expands to over {context.max_nodes:,} values (setting limits.values)")


def refuse_depth(error: Exception, context: Context) -> None:
    """libyaml reads ahead, so it may meet its own bound on depth before we see ours."""
    if "nesting depth" in str(getattr(error, "problem", "")):
        raise _too_deep(context) from None


def _too_deep(context: Context) -> Unparsable:
    return Unparsable(f"is nested over {context.max_depth} levels deep (setting limits.depth)")
