"""Names of config keys: one name for each place in a document, which a person can type.

display.skin                    plain keys
models."gpt-4.1"                a key with a dot or another sign, or text that looks like a number
channel_prompts.42              a number, `true`, `false` or `null`; other types stand in round brackets
custom_providers[work]          an entry of a list
"""

import re
from functools import lru_cache
from typing import Any

from ..text.regex import regex
from .values import to_data, to_text

KeyPath = tuple[str, ...]
"""The parts of a name, each as it is spelled there."""

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_PART = regex(rf'{_QUOTED}|\[(?:{_QUOTED}|[^\]"]*)\]|\((?:{_QUOTED}|[^)"])*\)|[^.\[]+')
_PLAIN = regex(r"[\w/@+~-]+")
_LITERAL = regex(r"-?[0-9]+|true|false|null")


def part_for(key: Any) -> str:
    if isinstance(key, str):
        return key if _PLAIN.fullmatch(key) and not _LITERAL.fullmatch(key) else to_text(key)
    text = to_text(key)
    return text if _LITERAL.fullmatch(text) else f"({text})"


def key_for(part: str) -> Any:
    if part.startswith("("):
        return to_data(part[1:-1])
    return to_data(part) if part.startswith('"') or _LITERAL.fullmatch(part) else part


def entry_part(label: str) -> str:
    return f"[{label if _PLAIN.fullmatch(label) else to_text(label)}]"


def is_entry(part: str) -> bool:
    return part.startswith("[")


def name_of(path: KeyPath) -> str:
    return "".join(part if is_entry(part) or not index else f".{part}" for index, part in enumerate(path))


@lru_cache(maxsize=4096)
def path_of(name: str) -> KeyPath:
    return tuple(_PART.findall(name))


def is_within(path: KeyPath, outer: KeyPath) -> bool:
    return path[: len(outer)] == outer


def covers(pattern: KeyPath, path: KeyPath) -> bool:
    """Whether `path` is the key that `pattern` names, or lies under it. `*` stands for any one part."""
    return 0 < len(pattern) <= len(path) and all(
        wanted in ("*", part) or (wanted == "[*]" and is_entry(part))
        for wanted, part in zip(pattern, path, strict=False)
    )


@lru_cache(maxsize=4096)
def words_of(part: str) -> str:
    """`apiKey`, `API-KEY` and `api_key` as one spelling."""
    return re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", part).lower()).strip("_")
