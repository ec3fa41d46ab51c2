"""The strategy for config.yaml. Secrets and comments never leave a home, and no write disturbs them."""

import codecs
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from ..interface import Accident, Strategy
from ..model import Choice, Context, Units, Unreadable
from ..remembering import remembered
from ..sides import Projection, Sides, Unchosen, Verdict
from ..text.decoding import decode, decode_exactly
from ..text.loading import load_yaml
from ..text.secrets import find_secrets
from . import merge, policy
from .credentials import fingerprint_of, is_secret
from .keys import name_of, part_for, path_of
from .resets import reset_seen
from .unchosen import unchosen
from .units import MISSING, ConfigData, find, split, with_missing, with_units
from .values import to_data, to_text


def with_secrets(live: bytes | None, secrets: Units, context: Context) -> bytes:
    """`live` with each of `secrets` whose key is missing or blank. One whose list entry is gone is left out."""
    document = _load(live, context) or {}
    return _written(live, document, with_missing(document, secrets), context)


def setting_of(units: Units, *path: str) -> Any:
    """The value at a key path, which may be above or inside a unit. `None` when it is missing."""
    parts = tuple(map(part_for, path))
    nearby = {unit: text for unit, text in units.items() if unit.startswith(name_of(parts[:1]))}
    value = find(with_units({}, nearby, Context()), parts)
    return None if value is MISSING else value


class ConfigStrategy(Strategy):
    noun = ("setting", "settings")
    bookkeeping = frozenset({policy.VERSION})
    has_own_keys = True
    may_be_kept = True
    needs_defaults = True

    def project(self, live: bytes, context: Context) -> Projection | None:
        found = _projected(live, context)
        return None if found is None else Projection(dict(found.units), dict(found.secrets))

    def embed(self, units: Units, live: bytes | None, context: Context) -> bytes:
        document = _load(live, context) or {}
        return _written(live, document, with_units(document, units, context), context)

    def parse(self, stored: bytes, context: Context) -> Units:
        found = self.project(stored, context)
        return found.units if found else {}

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

    def unchosen(self, sides: Sides, context: Context) -> Mapping[str, Unchosen]:
        return unchosen(sides, context)

    def take(self, unit: str, choice: Choice, sides: Sides, context: Context) -> Verdict:
        return merge.take(unit, choice, sides, context)

    def restore(self, sides: Sides, context: Context) -> list[Verdict]:
        return merge.restore(sides, context)

    def accident(self, sides: Sides, outgoing: Collection[str], context: Context, wiped: bool) -> Accident | None:
        seen = reset_seen(sides, context, wiped=wiped)
        return Accident((), seen, whole=True) if seen else None

    def is_own(self, unit: str, values: tuple[str | None, ...], context: Context) -> bool:
        return policy.is_own(unit, values, context)

    def draft_name(self, name: str) -> str:
        return "value.yaml"

    def draft(self, unit: str, value: str) -> str:
        import yaml

        return yaml.safe_dump(to_data(value), allow_unicode=True, sort_keys=False).removesuffix("...\n")

    def from_draft(self, unit: str, written: bytes, old: str | None, context: Context) -> str:
        setting = load_yaml(decode(written), context)
        if is_secret(path_of(unit), setting, context.allowed):
            raise Unreadable("it holds a secret")
        return to_text(setting)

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

    def fields(self, unit: str, value: str) -> Mapping[str, Any]:
        return {unit: to_data(value)}

    def fingerprint(self, secret: str) -> str:
        return fingerprint_of(to_data(secret))


@remembered("root", "aliases", "allowed", "max_depth", "max_nodes")
def _projected(data: bytes, context: Context) -> Projection | None:
    document = _read_only(data, context)
    if document is None:
        return None
    units, secrets = split(document, context)
    return Projection(units, {name_of(path): to_text(value) for path, value in secrets.items()})


@remembered("max_depth", "max_nodes")
def _read_only(data: bytes, context: Context) -> ConfigData | None:
    """The home's file may be split once for its units, and once for its credentials."""
    return _load(data, context)


def _load(data: bytes | None, context: Context) -> ConfigData | None:
    """The file's mapping, or `None` when the file says nothing."""
    document = load_yaml(decode_exactly(data), context) if data else None
    if document is not None and not isinstance(document, dict):
        raise Unreadable("it does not hold `key: value` lines")
    try:
        to_text(document)
    except ValueError:
        raise Unreadable("a number in it is too long") from None
    return document


def _written(data: bytes | None, old: ConfigData, new: ConfigData, context: Context) -> bytes:
    if data and to_text(old) == to_text(new):
        return data
    from .editor import edited

    mark = codecs.BOM_UTF8 if data and data.startswith(codecs.BOM_UTF8) else b""
    return mark + edited(decode_exactly(data or b""), old, new, context).encode()


def _leaks(result: bytes, old: ConfigData, context: Context) -> bool:
    """Whether a secret of a hand-written file may have survived the edit, in a comment or a shadowed key."""
    values = (value for value in split(old, context).secrets.values() if isinstance(value, str))
    return bool(find_secrets(result, context.allowed)) or any(value.encode() in result for value in values)
