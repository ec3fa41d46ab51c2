"""Patterns that are compiled when first used. A run loads over a hundred, and needs few of them."""

import re
from typing import Any, AnyStr, cast


def regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """`re.compile` for the top of a module. Use the result's own methods: the functions of `re` do not take it."""
    return cast(re.Pattern[AnyStr], _Deferred(pattern, flags))


class _Deferred:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = found = getattr(re.compile(self.pattern, self._flags), name)
        return found
