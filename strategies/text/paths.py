"""Portable paths: the home's own absolute path travels as a token and arrives as the receiving home's."""

import re
from collections.abc import Callable
from typing import Any

HOME_TOKEN = "{{hermes_home}}"


def to_portable(value: Any, *roots: str) -> Any:
    """`value` with each spelling of the home's path, wherever it stands whole in a string, replaced by the token."""
    spellings = [root for root in roots if len(root) > 1]

    def portable(text: str) -> str:
        if not any(map(text.__contains__, spellings)):
            return text
        # Longest first, since one spelling may begin with another.
        either = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
        return re.sub(rf"(?<![\w.~-])(?:{either})(?![\w-]|\.\w)", HOME_TOKEN, text)

    return _map_strings(value, portable) if spellings else value


def to_live(value: Any, root: str) -> Any:
    """The inverse of `to_portable`, for the home at `root`."""
    return _map_strings(value, lambda text: text.replace(HOME_TOKEN, root)) if root else value


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_map_strings(item, change) for item in value]
    if isinstance(value, dict):
        return {key: _map_strings(item, change) for key, item in value.items()}
    return value
