"""Finds the units of a bank that hold a secret. A reason says where it is, never what it is."""

import base64
import json
from collections.abc import Container, Iterator
from contextlib import suppress

from replicator.banks.content import Content, Key, Row, UnitKind
from replicator.banks.snapshot_files import render
from replicator.strategies.text.secrets import find_secrets, mask


def screen(stored: Content, live: Content, allowed: Container[str]) -> dict[Key, list[str]]:
    """Why each unit that would newly enter the repo must not."""
    held = {}
    for key in sorted(key for key in live if stored.get(key) != live[key]):
        reasons: dict[str, str] = {}
        for text in _readings(key, live[key]):
            for found in find_secrets(text, allowed):
                reasons.setdefault(
                    found.fingerprint,
                    f"{key.kind.singular} {mask(key.name)}, line {found.line}: {found.kind} {found.fingerprint}; "
                    f"remove it in Hindsight, or run: hermes-replicator allow {found.fingerprint}",
                )
        if reasons:
            held[key] = list(reasons.values())
    return held


def _readings(key: Key, row: Row) -> Iterator[bytes | str]:
    """The source text first, as its lines are those that a person knows; last, the file as a git hook will see it."""
    if key.kind is UnitKind.ATTACHMENT:
        yield base64.b64decode(row["base64"])
    yield str(row.get("original_text", ""))
    yield "\n".join(_texts(row))
    yield render(row)


def _texts(value: object) -> Iterator[str]:
    """Every string, unescaped. Hermes retains a conversation as JSON inside a string."""
    if isinstance(value, str):
        yield value
        if value.startswith(("[", "{")):
            with suppress(ValueError, RecursionError):
                yield from _texts(json.loads(value))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
