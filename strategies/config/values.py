"""Canonical one-line text for any value that YAML can hold: equal text means equal value and equal type.

The text is JSON with sorted keys. What JSON lacks is a mapping with one key that starts with `!`.
"""

import datetime
import json
from collections.abc import Callable
from functools import cache
from typing import Any

from ..text.regex import regex

BLANKS = frozenset({"{}", "[]", "null", '""'})
"""Values that only keep a key's place."""

_TAGS: dict[str, Callable[[Any], Any]] = {
    "!map": dict,
    "!set": set,
    "!pair": tuple,
    "!bytes": bytes.fromhex,
    "!date": datetime.date.fromisoformat,
    "!time": datetime.datetime.fromisoformat,
}
_BREAKS = regex("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_write = json.JSONEncoder(ensure_ascii=False, sort_keys=True).encode


def to_text(value: Any) -> str:
    return _BREAKS.sub(lambda match: f"\\u{ord(match[0]):04x}", _write(_tagged(value)))


def to_data(text: str) -> Any:
    return _decoder().decode(text)


@cache
def _decoder() -> json.JSONDecoder:
    return json.JSONDecoder(object_hook=_untagged)


def is_blank(value: Any) -> bool:
    return value is None or value in ("", [], {})


def say_nothing(*texts: str | None) -> bool:
    """Whether each of these units is absent or blank."""
    return all(text is None or text in BLANKS for text in texts)


def copied(value: Any) -> Any:
    """A deep copy that shares nothing, not even where the file used an alias."""
    if isinstance(value, dict):
        return {key: copied(item) for key, item in value.items()}
    return [copied(item) for item in value] if isinstance(value, list) else value


def _tagged(value: Any) -> Any:
    match value:
        case dict():
            return _tagged_mapping(value)
        case list():
            return [_tagged(item) for item in value]
        case tuple():
            return {"!pair": [_tagged(item) for item in value]}
        case set():
            return {"!set": [_tagged(item) for item in sorted(value, key=to_text)]}
        case bytes():
            return {"!bytes": value.hex()}
        case datetime.datetime():
            return {"!time": value.isoformat()}
        case datetime.date():
            return {"!date": value.isoformat()}
    return value


def _tagged_mapping(mapping: dict[Any, Any]) -> dict[str, Any]:
    if all(isinstance(key, str) and key not in _TAGS for key in mapping):
        return {key: _tagged(item) for key, item in mapping.items()}
    # JSON cannot hold one of the keys, or would take it for a tag, so the mapping becomes a list of pairs.
    return {"!map": [[_tagged(key), _tagged(mapping[key])] for key in sorted(mapping, key=to_text)]}


def _untagged(mapping: dict[str, Any]) -> Any:
    tag = next(iter(mapping), "")
    return _TAGS[tag](mapping[tag]) if tag in _TAGS else mapping
