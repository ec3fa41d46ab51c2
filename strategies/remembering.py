"""Strategies are pure, so the same arguments need not be worked through twice.

A run meets one document as the home's, the repo's and the saved one, and `watch` meets it in every run.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache, wraps
from typing import Any, TypeVar

from .model import Context
from .sides import Sides, Verdict

T = TypeVar("T")
Reader = Callable[[bytes, Context], T]
Merge = Callable[[Sides, Context], list[Verdict]]

_last_merges: dict[str, tuple[object, list[Verdict]]] = {}


def remembered(*fields: str) -> Callable[[Reader[T]], Reader[T]]:
    """Keep a reader's last few results, which nobody may change. It is given only these `fields` of the context."""

    def decorate(read: Reader[T]) -> Reader[T]:
        @lru_cache(maxsize=16)
        def result(data: bytes, **values: Any) -> T:
            return read(data, Context()._replace(**values))

        @wraps(read)
        def reader(data: bytes, context: Context) -> T:
            return result(data, **{field: getattr(context, field) for field in fields})

        return reader

    return decorate


def merged(path: str, merge: Merge, sides: Sides, context: Context) -> list[Verdict]:
    """The verdicts on a document, which are its last ones if nothing has changed. A merge is not told the time."""
    context = context._replace(now="")
    # Items in a list are a copy, and are equal only in the same order.
    arguments = [merge, *(list(each.items()) if isinstance(each, Mapping) else each for each in (*sides, *context))]
    last = _last_merges.get(path)
    if last is None or last[0] != arguments:
        last = _last_merges[path] = arguments, merge(sides, context)
    return list(last[1])
