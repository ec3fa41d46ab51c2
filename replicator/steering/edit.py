"""Settles a unit with a version that a person writes. They edit a copy; the home gets only what Hermes can load."""

import json
import os
import shlex
import subprocess
import sys
from difflib import SequenceMatcher
from pathlib import Path

from replicator.plan.request import Key
from replicator.plan.versions import Versions, address_of
from replicator.steering.choices import Chooser
from replicator.strategies.blobs import PLAIN, entry_of, mode_of
from replicator.strategies.config.credentials import is_secret
from replicator.strategies.config.keys import path_of
from replicator.strategies.config.values import to_data, to_text
from replicator.strategies.cron.job import Job
from replicator.strategies.cron.rules import malformed
from replicator.strategies.model import Unreadable
from replicator.strategies.registry import strategy_named
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.loading import load_json, load_yaml
from replicator.strategies.text.secrets import find_secrets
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
    name = {"config": "value.yaml", "cron": "job.json"}.get(versions.kind(key[0]), key[0].rpartition("/")[2])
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
    kind, context, old = versions.kind(key[0]), versions.given.context, versions.local(key) or versions.shared(key)
    if not data.strip():
        raise Unreadable("it is empty")
    lines = data.decode("utf-8-sig", "replace").splitlines()
    if has_conflict_markers(data) or any(_is_our_mark(versions, line) for line in lines):
        raise Unreadable("it still has conflict markers")
    if findings := find_secrets(data, context.allowed):
        raise Unreadable(f"it holds a secret: line {findings[0].line} ({findings[0].kind})")
    if kind == "config":
        setting = load_yaml(decode(data), context)
        if is_secret(path_of(key[1]), setting, context.allowed):
            raise Unreadable("it holds a secret")
        return to_text(setting)
    if kind == "cron" and old:
        return _job(old, key[1], decode(data))
    if kind in ("soul", "agents"):
        if not (units := strategy_named(kind).parse(data, context)):
            raise Unreadable("it has no text of your own")
        return units[key[1]]
    if key[1]:
        raise Unreadable("an entry is changed in Hermes, where its new wording becomes a new entry")
    if why := problem(key[0], data, context):
        raise Unreadable(why)
    return entry_of(data, mode_of(old or PLAIN))


def _is_our_mark(versions: Versions, line: str) -> bool:
    return line.startswith(_MARKS) and line[len(_MARKS[0]) :].strip() in ("local", "remote", *versions.others)


def _job(old: str, id: str, text: str) -> str:
    record = load_json(text)
    if not isinstance(record, dict):
        raise Unreadable("a job is a JSON object")
    job = Job.read(old)._replace(definition={**Job.from_record(record).definition, "id": id})
    if malformed(job):
        raise Unreadable("its schedule and repeat must be JSON objects")
    return job.value


def _text(versions: Versions, key: Key, value: str) -> str:
    kind = versions.kind(key[0])
    if kind == "cron":
        return json.dumps(Job.read(value).definition, indent=2, ensure_ascii=False) + "\n"
    if kind == "config":
        import yaml

        return yaml.safe_dump(to_data(value), allow_unicode=True, sort_keys=False).removesuffix("...\n")
    if key[1]:
        raise Unreadable("an entry is changed in Hermes, where its new wording becomes a new entry")
    text = versions.content(key[0], value).decode()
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
