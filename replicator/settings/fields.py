"""How a setting is declared: a field of a named tuple, with a default and one line of help in its annotation.

A field's type says how it is read: `str`, `int`, `bool`, `Duration`, `Size`, `Literal[...]`,
`tuple[str, ...]`, `Mapping[str, str]`, or another section.
"""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self, get_type_hints

_WEEK = 7 * 86400
_WORDS = {"second": 1, "min": 60, "minute": 60, "hour": 3600, "day": 86400, "week": _WEEK, "month": 30 * 86400}


class _Quantity(int):
    """A whole number that people write with a unit."""

    units: ClassVar[dict[str, int]]
    other_names: ClassVar[dict[str, int]] = {}
    """Units that are read, and never written."""
    example: ClassVar[str]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises `ValueError` with the form that is expected."""
        match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([a-zA-Z]*)", text.strip())
        factors = {name.lower(): factor for name, factor in (cls.units | cls.other_names).items()}
        if match and float(match[1]) == 0 and not match[2]:
            return cls(0)  # Zero is the only number that needs no unit.
        if not match or match[2].lower() not in factors:
            raise ValueError(f"a number with a unit ({', '.join(cls.units)}), such as {cls.example}")
        return cls(float(match[1]) * factors[match[2].lower()])

    def __str__(self) -> str:
        for name, factor in reversed(self.units.items()):
            if self and self % factor == 0:
                return f"{self // factor}{name}"
        return "0"


class Duration(_Quantity):
    """Seconds."""

    units: ClassVar[dict[str, int]] = {"s": 1, "m": 60, "h": 3600, "d": 86400}
    other_names: ClassVar[dict[str, int]] = {"w": _WEEK, **_WORDS, **{f"{word}s": _WORDS[word] for word in _WORDS}}
    example = "15m"


class Size(_Quantity):
    """Bytes."""

    units: ClassVar[dict[str, int]] = {"B": 1, "KB": 10**3, "MB": 10**6, "GB": 10**9}
    example = "100MB"


class Field(NamedTuple):
    kind: Any
    help: str
    """Its comment in the settings file."""

    @property
    def is_section(self) -> bool:
        return hasattr(self.kind, "_fields")


@cache
def fields_of(section: Any) -> Mapping[str, Field]:
    """The settings of a section's class, by name."""
    hints = get_type_hints(section, include_extras=True)
    return {name: Field(hint.__origin__, *hint.__metadata__) for name, hint in hints.items() if _has_help(hint)}


def _has_help(hint: object) -> bool:
    """A field without is for the program alone, and no file can set it."""
    return hasattr(hint, "__metadata__")
