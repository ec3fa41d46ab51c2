"""Finds the units of a bank that may not enter the repo. A reason says where a secret is, never what it is."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress

from replicator.banks.content import Content, Key, Row, UnitKind
from replicator.banks.snapshot_files import file_of, plain_name, render
from replicator.repo.judge import Offence, judge_content, judge_text
from replicator.strategies.text.secrets import mask
from replicator.system.hints import command


def screen(stored: Content, live: Content, allowed: frozenset[str]) -> dict[Key, list[str]]:
    """Why each unit that would newly enter the repo must not."""
    held = {}
    for key in sorted(key for key in live if stored.get(key) != live[key]):
        reasons: dict[str, str] = {}
        for offence in _offences(key, live[key], allowed):
            reasons.setdefault(offence.fingerprint, _reason(key, offence))
        if reasons:
            held[key] = list(reasons.values())
    return held


def screen_id(bank: str, allowed: frozenset[str]) -> str:
    """Why a bank with this id cannot be saved. Empty if it can. The id is stored as it is, and names a folder."""
    offences = judge_text(bank, allowed) or judge_text(plain_name(bank), allowed)
    if not offences:
        return ""
    first = offences[0]
    return f"its id looks like a {first.what}; if it is none, run: {command('allow', first.fingerprint)}"


def _offences(key: Key, row: Row, allowed: frozenset[str]) -> list[Offence]:
    """The source text first, as its lines are those that a person knows; last, the file as a git hook will see it."""
    offences = []
    if key.kind is UnitKind.ATTACHMENT:
        offences += judge_content([base64.b64decode(row["base64"])], allowed)
    for text in (str(row.get("original_text", "")), "\n".join(_texts(row)), render(row)):
        offences += judge_text(text, allowed)
    # The file's name is made from the id, so it can look like a secret even if the id does not, or is allowed.
    return offences or [offence._replace(in_name=True) for offence in judge_text(file_of(key), allowed)]


def _reason(key: Key, offence: Offence) -> str:
    unit = f"{key.kind.singular} {mask(key.name)}"
    if not offence.fingerprint:
        return f"{unit} is {offence.what}; remove it in Hindsight"
    where = "its file's name" if offence.in_name else f"line {offence.line}"
    return (
        f"{unit}, {where}: {offence.what} {offence.fingerprint}; "
        f"remove it in Hindsight, or if it is no secret: {command('allow', offence.fingerprint)}"
    )


def _texts(value: object) -> Iterator[str]:
    """Every string, unescaped. Hermes retains a conversation as JSON inside a string."""
    if isinstance(value, str):
        yield value
        if value.startswith(("[", "{")):
            with suppress(ValueError, RecursionError):
                yield from _texts(json.loads(value))
    elif isinstance(value, dict):
        yield from _texts(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
