"""The strategy for config.yaml. Secrets and comments never leave a home, and no write disturbs them."""

import codecs
from contextlib import suppress
from typing import Any

from ..model import Choice, Context, Projection, Sides, Strategy, Units, Unreadable, Verdict
from ..text.decoding import decode_exactly
from ..text.loading import load_yaml
from ..text.secrets import find_secrets
from . import merge
from .credentials import fingerprint_of
from .guards import BY_DEFAULT
from .keys import name_of, part_for
from .units import MISSING, Document, find, split, with_missing, with_units
from .values import to_data, to_text

__all__ = ["BY_DEFAULT", "ConfigStrategy", "memory_limits", "setting_of", "stored_secrets", "with_secrets"]

_MEMORY_LIMITS = {"MEMORY.md": ("memory_char_limit", 2200), "USER.md": ("user_char_limit", 1375)}


def with_secrets(live: bytes | None, secrets: Units, context: Context) -> bytes:
    """`live` with each of `secrets` whose key is missing or blank. One whose list entry is gone is left out."""
    document = _load(live, context) or {}
    return _written(live, document, with_missing(document, secrets), context)


def stored_secrets(stored: bytes, context: Context) -> list[str]:
    """The keys at which a file in the repo holds a secret."""
    return [name_of(path) for path in split(_load(stored, context) or {}, context).secrets]


def setting_of(units: Units, *path: str) -> Any:
    """The value at a key path, which may be above or inside a unit. `None` when it is missing."""
    parts = tuple(map(part_for, path))
    nearby = {unit: text for unit, text in units.items() if unit.startswith(name_of(parts[:1]))}
    value = find(with_units({}, nearby, Context()), parts)
    return None if value is MISSING else value


def memory_limits(units: Units) -> dict[str, int]:
    """The size limit of each memory file, in characters. Hermes' default stands in for an unusable value."""
    limits = {}
    for name, (key, default) in _MEMORY_LIMITS.items():
        value = setting_of(units, "memory", key)
        usable = not isinstance(value, bool) and isinstance(value, int | float) and 0 <= value < float("inf")
        limits[name] = int(value) if usable else default
    return limits


class ConfigStrategy(Strategy):
    noun = ("setting", "settings")

    with_secrets = staticmethod(with_secrets)
    stored_secrets = staticmethod(stored_secrets)
    memory_limits = staticmethod(memory_limits)
    setting_of = staticmethod(setting_of)

    def project(self, live: bytes, context: Context) -> Projection | None:
        document = _load(live, context)
        if document is None:
            return None
        units, secrets = split(document, context)
        return Projection(units, {name_of(path): to_text(value) for path, value in secrets.items()})

    def embed(self, units: Units, live: bytes | None, context: Context) -> bytes:
        document = _load(live, context) or {}
        return _written(live, document, with_units(document, units, context), context)

    def parse(self, stored: bytes, context: Context) -> Units:
        return split(_load(stored, context) or {}, context).units

    def render(self, units: Units, stored: bytes | None, context: Context) -> bytes:
        portable = context._replace(root="")
        document = with_units({}, units, portable)
        clean, secrets = split(document, portable)
        if secrets:
            document = with_units({}, clean, portable)
        with suppress(Unreadable):
            old = _load(stored, context) or {}
            result = _written(stored, old, document, context)
            if not _leaks(result, old, context):
                return result
        return _written(None, {}, document, context)

    def merge(self, sides: Sides, context: Context) -> list[Verdict]:
        return merge.merge(sides, context)

    def take(self, unit: str, choice: Choice, sides: Sides, context: Context) -> Verdict:
        return merge.take(unit, choice, sides, context)

    def restore(self, sides: Sides, context: Context) -> list[Verdict]:
        return merge.restore(sides, context)

    def readable(self, value: str) -> str:
        data = to_data(value)
        if not isinstance(data, str) or not data or data != data.strip():
            return value
        try:
            to_data(data)
        except (ValueError, TypeError, RecursionError):
            return data
        # Bare, the text `true` or `8` would pass for another type.
        return value

    def to_data(self, value: str) -> Any:
        """The value as Hermes would load it."""
        return to_data(value)

    def fingerprint(self, secret: str) -> str:
        """What `allow` needs to release a value of `Projection.secrets`."""
        return fingerprint_of(to_data(secret))


def _load(data: bytes | None, context: Context) -> Document | None:
    """The file's mapping, or `None` when the file says nothing."""
    document = load_yaml(decode_exactly(data), context) if data else None
    if document is not None and not isinstance(document, dict):
        raise Unreadable("it does not hold `key: value` lines")
    try:
        to_text(document)
    except ValueError:
        raise Unreadable("a number in it is too long") from None
    return document


def _written(data: bytes | None, old: Document, new: Document, context: Context) -> bytes:
    if data and to_text(old) == to_text(new):
        return data
    from .editor import edited

    mark = codecs.BOM_UTF8 if data and data.startswith(codecs.BOM_UTF8) else b""
    return mark + edited(decode_exactly(data or b""), old, new, context).encode()


def _leaks(result: bytes, old: Document, context: Context) -> bool:
    """Whether a secret of a hand-written file may have survived the edit, in a comment or a shadowed key."""
    values = (value for value in split(old, context).secrets.values() if isinstance(value, str))
    return bool(find_secrets(result, context.allowed)) or any(value.encode() in result for value in values)
