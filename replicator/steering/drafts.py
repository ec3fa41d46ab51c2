"""The copies that `resolve --edit` opens: what they show, and the check that what comes back is fit for the home."""

import os
import shlex
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from replicator.plan.notes import address_of
from replicator.plan.versions import Versions
from replicator.repo.judge import explained, judge_content
from replicator.steering.choices import LOCAL, REMOTE, Chooser
from replicator.strategies.blobs import PLAIN, entry_of, mode_of
from replicator.strategies.model import Key, Unreadable
from replicator.strategies.text.validity import has_conflict_markers, problem
from replicator.system import disk
from replicator.system.console import is_terminal
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError

_MARKS = ("<<<<<<< ", ">>>>>>> ")


class Draft(NamedTuple):
    name: str
    content: bytes
    """The lines that all sides have, once, and each side's own between conflict markers."""


def draft(chooser: Chooser, key: Key) -> Draft:
    versions = chooser.versions
    try:
        sides = {side: _text(versions, key, value) for side, value in _sides(chooser, key).items()}
    except (Unreadable, UnicodeError) as error:
        why = error if isinstance(error, Unreadable) else "it is not text"
        raise UsageError(f"{address_of(key)} cannot be edited: {why}", hint="choose a side with --take") from None
    name = key[0].rpartition("/")[2]
    if strategy := versions.strategy(key[0]):
        name = strategy.draft_name(name)
    return Draft(name, _side_by_side({side: text.splitlines(keepends=True) for side, text in sides.items()}).encode())


class Copies:
    """A file for each draft, in a temporary folder. It stays until it is removed, so that no refused edit is lost."""

    def __init__(self, drafts: Mapping[Key, Draft]) -> None:
        self._drafts = drafts
        self.folder = disk.lasting_scratch_folder()
        self.files: dict[Key, Path] = {}
        for number, (key, (name, content)) in enumerate(drafts.items(), 1):
            file = self.files[key] = self.folder / str(number) / name
            disk.make_plain_folders(file.parent)
            disk.write_plain(file, [content])

    def edited(self) -> dict[Key, Path]:
        """Those in which the person has saved something."""
        saved = {key: file for key, file in self.files.items() if file.exists()}
        return {key: file for key, file in saved.items() if file.read_bytes() != self._drafts[key].content}

    def remove(self) -> None:
        with suppress(OSError):
            disk.remove_tree(self.folder)


def open_editor(copy: Path) -> None:
    terminal = sys.stdin is not None and is_terminal(sys.stdin)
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


def _sides(chooser: Chooser, key: Key) -> dict[str, str]:
    """The value of each side that has the unit, by the name that its conflict marker gets."""
    versions, conflict = chooser.versions, chooser.conflicts.get(key)
    values = {}
    if conflict is None or key in chooser.notes:
        values[LOCAL] = versions.local(key)
    if conflict:
        values |= {name: versions.of(name, key) for name in conflict.others}
    values[REMOTE] = versions.shared(key)
    return {side: value for side, value in values.items() if value is not None}


def _is_our_mark(versions: Versions, line: str) -> bool:
    """Whether it is a marker that a draft had. One that is left over counts even without its partners."""
    return line.startswith(_MARKS) and line[len(_MARKS[0]) :].strip() in (LOCAL, REMOTE, *versions.others)


def _text(versions: Versions, key: Key, value: str) -> str:
    if strategy := versions.strategy(key[0]):
        return strategy.draft(key[1], value)
    text = versions.content(value).decode()
    if "\0" in text:
        raise Unreadable("it is not text")
    return text


def _side_by_side(sides: dict[str, list[str]]) -> str:
    if not sides:
        return ""
    texts = list(sides.values())
    # Each side is cut at the lines that all have. The last cut is at its end.
    cuts = [*_common_lines(texts), [len(text) for text in texts]]
    lines, starts = [], [0] * len(texts)
    for ends in cuts:
        parts = {name: sides[name][start:end] for name, start, end in zip(sides, starts, ends, strict=True)}
        if any(parts.values()):
            lines += _marked(parts)
        lines += texts[0][ends[0] : ends[0] + 1]
        starts = [end + 1 for end in ends]
    return "".join(lines)


def _common_lines(texts: list[list[str]]) -> list[list[int]]:
    """For each line that all the texts have: its number in each of them."""
    first, matches = texts[0], []
    for text in texts:
        blocks = SequenceMatcher(None, first, text).get_matching_blocks()
        matches.append({block.a + n: block.b + n for block in blocks for n in range(block.size)})
    common = (line for line in range(len(first)) if all(line in match for match in matches))
    return [[match[line] for match in matches] for line in common]


def _marked(parts: dict[str, list[str]]) -> list[str]:
    """Each side's lines, between conflict markers like git's."""
    names = list(parts)
    lines = []
    for name in names:
        if name == names[0]:
            lines.append(f"{_MARKS[0]}{name}\n")
        elif name == names[-1]:
            lines.append("=======\n")
        else:
            lines.append(f"||||||| {name}\n")
        if text := "".join(parts[name]):
            lines.append(text.removesuffix("\n") + "\n")
    return [*lines, f"{_MARKS[1]}{names[-1]}\n"]
