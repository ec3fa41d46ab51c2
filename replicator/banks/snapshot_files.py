"""A snapshot's files in the repo: one for each document and attachment, and one for each other kind of unit.

An id is made into a plain name before it goes into a path, and every file is checked as it is read.
"""

import json
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from replicator.banks.content import Content, Key, Row, UnitKind, digest, rows_of, units
from replicator.repo.view import View
from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.loading import load_json
from replicator.strategies.text.regex import regex

ROOT = "banks"

_ONE_FILE_EACH = (UnitKind.DOCUMENT, UnitKind.ATTACHMENT)
_DEVICES = regex(r"(?i)con|prn|aux|nul|com[0-9]|lpt[0-9]")


class Stored(NamedTuple):
    """A snapshot as it was read from the repo."""

    content: Content
    paths: Collection[str]
    """The files that `content` came from."""
    damaged: Mapping[str, str]
    """Why each other file of the snapshot could not be read."""


NOTHING = Stored({}, (), {})


def plain_name(name: str, length: int = 64) -> str:
    """`name` as a file name for every system. It has no dot, so it is never `.git`, `state.db` or `auth.json`."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:length]
    return plain if re.match(r"[A-Za-z0-9_]", plain) and not _DEVICES.fullmatch(plain) else f"_{plain}"


def render(value: object) -> bytes:
    text = json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False) + "\n"
    return text.encode("utf-8", "backslashreplace")


def read_snapshot(view: View, folder: str) -> Stored:
    content: dict[Key, Row] = {}
    paths, damaged = [], {}
    prefix = f"{ROOT}/{folder}/"
    for path in sorted(path for path in view.files if path.startswith(prefix)):
        kind = _kind_at(path.removeprefix(prefix))
        if kind is None:
            continue
        try:
            value = load_json(decode(view.read(path) or b""))
            content |= units(kind, [value] if kind in _ONE_FILE_EACH else value)
            paths.append(path)
        except Unreadable as error:
            damaged[path] = str(error)
    return Stored(content, frozenset(paths), damaged)


def changed_files(folder: str, stored: Stored, content: Content) -> dict[str, bytes | None]:
    """The changes to files that turn `stored` into `content`. `None` removes a file."""
    before, after = _files(folder, stored.content), _files(folder, content)
    changes: dict[str, bytes | None] = {path: None for path in stored.paths if path not in after}
    for path, value in after.items():
        if path not in stored.paths or before.get(path) != value:
            changes[path] = render(value)
    return changes


def _files(folder: str, content: Content) -> dict[str, object]:
    files: dict[str, object] = {}
    for kind in {key.kind for key in content}.difference(_ONE_FILE_EACH):
        files[f"{ROOT}/{folder}/{kind}.json"] = rows_of(content, kind)
    for key, row in content.items():
        if key.kind in _ONE_FILE_EACH:
            files[f"{ROOT}/{folder}/{file_of(key)}"] = row
    return files


def file_of(key: Key) -> str:
    """The path, inside the snapshot's folder, of the file that holds a unit."""
    if key.kind not in _ONE_FILE_EACH:
        return f"{key.kind}.json"
    # The digest keeps apart ids that differ only in case, or in characters that the plain name drops.
    return f"{key.kind}/{plain_name(key.name, 48)}-{digest(key.name, 12)}.json"


def _kind_at(name: str) -> UnitKind | None:
    """The kind of unit in a file, by its path inside the snapshot's folder. `None` for a file that holds none."""
    if not name.endswith(".json"):
        return None
    for kind in UnitKind:
        if kind in _ONE_FILE_EACH:
            if name.startswith(f"{kind}/"):
                return kind
        elif name == f"{kind}.json":
            return kind
    return None
