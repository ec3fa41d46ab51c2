"""A run meets one document as the home's, the repo's and the saved one, and `watch` meets it in every run."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar

from .model import Context

T = TypeVar("T")
Reader = Callable[[bytes, Context], T]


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
