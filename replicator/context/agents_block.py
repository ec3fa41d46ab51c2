"""Writes the block into AGENTS.md.

Every other byte of the file stays. The block never gets the file blocked by Hermes' scanner, and never pushes
it past the length at which Hermes cuts the user's instructions.
"""

import codecs
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from replicator.context.agents_location import AgentsFile
from replicator.context.injection_scan import InjectionScanner
from replicator.context.rendering import BLOCK_HEADER, fitted, render
from replicator.context.turns import Turn
from replicator.home import Home
from replicator.settings.context import Excerpt
from replicator.strategies.model import Unreadable
from replicator.strategies.prose.block import find_block, with_block
from replicator.strategies.text.decoding import decode_exactly, encoding_of
from replicator.system import disk
from replicator.system.errors import BusyError
from replicator.system.locks import LockTimeout, file_lock

_LOCK_SECONDS = 10
_ATTEMPTS = 3
_HERMES_HEADING = len("## AGENTS.md\n\n")


class Written(NamedTuple):
    changed: bool = False
    turns: Sequence[Turn] = ()
    warnings: Sequence[str] = ()
    left_out: int = 0
    """Turns that would have got the file blocked only together with its other text."""


def write_block(
    home: Home, target: AgentsFile, turns: Sequence[Turn], view: Excerpt, scanner: InjectionScanner, dry: bool
) -> Written:
    """Raises `Unreadable` for a file that cannot be rewritten safely. The scan is slow, so it runs before the lock."""
    for _ in range(_ATTEMPTS):
        before = _read(target.path)
        after, written = _planned(before, target, turns, view, scanner)
        if after == before:
            return written
        if dry or _replace(home, target.path, before, after):
            return written._replace(changed=True)
    raise Unreadable("another program keeps changing it; the next run tries again")


def _planned(
    data: bytes, target: AgentsFile, turns: Sequence[Turn], view: Excerpt, scanner: InjectionScanner
) -> tuple[bytes, Written]:
    text = decode_exactly(data)
    if not turns and find_block(text) is None:
        return data, Written()
    warnings = []
    if not encoding_of(data).startswith("utf-8"):
        warnings.append(f"Hermes cannot load {target.path} until it is saved as UTF-8")
    # Hermes counts characters after it has turned CRLF into LF.
    frame = with_block(text, "-").replace("\r\n", "\n")
    start, end = find_block(frame) or (0, 0)
    room = target.cap - _HERMES_HEADING - len(frame) + 1
    chars = min(view.chars - (end - start) + 1, room)
    if room < view.chars - (end - start):
        warnings.append(
            f"{target.path} is near the {target.cap:,} characters that Hermes loads, so the block is kept short or "
            "left out; shorten the file, or raise context_file_max_chars in config.yaml"
        )
    if chars < len(render(BLOCK_HEADER, [])):
        return _encoded(with_block(text, None), data), Written(warnings=warnings)
    chosen = fitted(BLOCK_HEADER, turns, view.messages, chars)
    left_out = 0
    while (culprit := _culprit(text, chosen, scanner)) is not None:
        if culprit < 0:
            warnings.append(f"Hermes' scanner blocks {target.path} for its own text, so none of it is loaded")
            break
        turns = [turn for turn in turns if not _same(turn, chosen[culprit])]
        chosen = fitted(BLOCK_HEADER, turns, view.messages, chars)
        left_out += 1
    return _encoded(with_block(text, render(BLOCK_HEADER, chosen)), data), Written(False, chosen, warnings, left_out)


def _culprit(text: str, turns: Sequence[Turn], scanner: InjectionScanner) -> int | None:
    """The first turn with which the file is blocked: -1 if it is blocked with none, `None` if it never is."""
    bodies = [render(BLOCK_HEADER, turns[:count]) for count in range(len(turns) + 1)]
    if scanner.exact:
        files = [with_block(text, body).replace("\r\n", "\n").strip() for body in bodies]
        answers = scanner.blocked(files) if scanner.blocked(files[-1:])[0] else [False]
    if not scanner.exact:
        answers = scanner.blocked(bodies)
    return answers.index(True) - 1 if answers[-1] else None


def _same(turn: Turn, cut: Turn) -> bool:
    return turn._replace(user="", reply="") == cut._replace(user="", reply="") and turn.user.startswith(cut.user[:-1])


def _encoded(text: str, like: bytes) -> bytes:
    """`text` in the encoding of `like`, after the same byte order mark."""
    codec = encoding_of(like).removesuffix("-sig")
    if codec != "utf-8":
        codec += "-le" if like.startswith(codecs.BOM_UTF16_LE) else "-be"
    marked = like.decode(codec)
    return (marked[: len(marked) - len(marked.lstrip("\ufeff"))] + text).encode(codec)


def _replace(home: Home, path: Path, before: bytes, after: bytes) -> bool:
    try:
        with file_lock(home.state_dir / "agents.lock", _LOCK_SECONDS):
            if _read(path) != before:
                return False
            disk.replace_file(path, after)
    except LockTimeout:
        raise BusyError(str(home.root)) from None
    return True


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
