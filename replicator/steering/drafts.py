"""Settles a unit with a version that a person writes. They edit a copy; the home gets only what Hermes can load."""

import os
import shlex
import subprocess
import sys
from difflib import SequenceMatcher
from pathlib import Path

from replicator.plan.notes import address_of
from replicator.plan.versions import Versions
from replicator.repo.judge import explained, judge_content
from replicator.steering.choices import Chooser
from replicator.strategies.blobs import PLAIN, entry_of, mode_of
from replicator.strategies.model import Key, Unreadable
from replicator.strategies.text.validity import has_conflict_markers, problem
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError

_MARKS = ("<<<<<<< ", ">>>>>>> ")


def draft(chooser: Chooser, key: Key) -> tuple[str, str]:
    """A name for the copy, and its text: the common lines once, and each side's where they differ."""
    versions, conflict = chooser.versions, chooser.conflicts.get(key)
    values = {"local": versions.local(key)} if key in chooser.notes or not conflict else {}
    values |= {name: versions.of(name, key) for name in (conflict.others if conflict else ())}
    values["remote"] = versions.shared(key)
    try:
        texts = {name: _text(versions, key, value) for name, value in values.items() if value is not None}
    except (Unreadable, UnicodeError) as error:
        why = error if isinstance(error, Unreadable) else "it is not text"
        raise UsageError(f"{address_of(key)} cannot be edited: {why}", hint="choose a side with --take") from None
    name = key[0].rpartition("/")[2]
    if strategy := versions.strategy(key[0]):
        name = strategy.draft_name(name)
    return name, _side_by_side({side: text.splitlines(keepends=True) for side, text in texts.items()})


def open_editor(copy: Path) -> None:
    terminal = sys.stdin is not None and sys.stdin.isatty()
    editor = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
    if not (editor or terminal):
        raise UsageError("--edit needs a terminal or $EDITOR", hint="give the finished version with --file FILE")
    editor = editor or ("notepad" if sys.platform == "win32" else "vi")
    try:
        words = shlex.split(editor, posix=sys.platform != "win32")
        code = subprocess.call([*words, str(copy)], stdin=None if terminal else subprocess.DEVNULL)
    except (OSError, ValueError) as error:
        raise ReplicatorError(
            f"the editor {editor} cannot be run: {error}", hint="set $EDITOR", state=UNCHANGED, kind="editor"
        ) from None
    if code:
        raise ReplicatorError(f"the editor {editor} ended with status {code}", state=UNCHANGED, kind="editor")


def value_of(versions: Versions, key: Key, data: bytes) -> str:
    """The unit's value for what a person wrote. Raises `Unreadable` if it must not enter the home."""
    context, old = versions.given.context, versions.local(key) or versions.shared(key)
    if not data.strip():
        raise Unreadable("it is empty")
    lines = data.decode("utf-8-sig", "replace").splitlines()
    if has_conflict_markers(data) or any(_is_our_mark(versions, line) for line in lines):
        raise Unreadable("it still has conflict markers")
    if offences := judge_content([data], context.allowed):
        raise Unreadable(explained(offences[:1]))
    if strategy := versions.strategy(key[0]):
        return strategy.from_draft(key[1], data, old, context)
    if why := problem(key[0], data, context):
        raise Unreadable(why)
    return entry_of(data, mode_of(old or PLAIN))


def _is_our_mark(versions: Versions, line: str) -> bool:
    return line.startswith(_MARKS) and line[len(_MARKS[0]) :].strip() in ("local", "remote", *versions.others)


def _text(versions: Versions, key: Key, value: str) -> str:
    if strategy := versions.strategy(key[0]):
        return strategy.draft(key[1], value)
    text = versions.content(value).decode()
    if "\0" in text:
        raise Unreadable("it is not text")
    return text


def _side_by_side(sides: dict[str, list[str]]) -> str:
    texts = list(sides.values())
    first = texts[0] if texts else []
    places = [
        {a + n: b + n for a, b, size in SequenceMatcher(None, first, text).get_matching_blocks() for n in range(size)}
        for text in texts
    ]
    common = [[place[line] for place in places] for line in range(len(first)) if all(line in place for place in places)]
    lines, starts = [], [0] * len(texts)
    for ends in (*common, [len(text) for text in texts]):
        parts = {name: text[start:end] for (name, text), start, end in zip(sides.items(), starts, ends, strict=True)}
        lines += _marked(parts) if any(parts.values()) else []
        lines += first[ends[0] : ends[0] + 1] if ends else []
        starts = [end + 1 for end in ends]
    return "".join(lines)


def _marked(parts: dict[str, list[str]]) -> list[str]:
    names = list(parts)
    lines = []
    for index, name in enumerate(names):
        mark = f"{_MARKS[0]}{name}" if index == 0 else "=======" if name == names[-1] else f"||||||| {name}"
        text = "".join(parts[name])
        lines += [f"{mark}\n", text if text.endswith("\n") or not text else f"{text}\n"]
    return [*lines, f"{_MARKS[1]}{names[-1]}\n"]
