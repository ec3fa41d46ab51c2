"""Writes the block into AGENTS.md.

Every other byte of the file stays. The block never gets the file blocked by Hermes' scanner, and never pushes
it past the length at which Hermes cuts the user's instructions.
"""

import codecs
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from replicator.context.agents_location import AgentsFile
from replicator.context.rendering import Header, fitted, is_same, render
from replicator.context.state_files import locked
from replicator.context.turns import Turn
from replicator.home import Home
from replicator.live.injection_scan import InjectionScanner
from replicator.settings.context import Excerpt
from replicator.strategies.model import Unreadable
from replicator.strategies.prose.block import find_block, with_block
from replicator.strategies.text.decoding import decode_exactly, encoding_of
from replicator.system import disk

_LOCK_SECONDS = 10
_ATTEMPTS = 3
_PLACEHOLDER = "-"
_HERMES_HEADING = len("## AGENTS.md\n\n")
"""Hermes puts this before the file's text, and counts it towards the limit."""


class Written(NamedTuple):
    changed: bool = False
    turns: Sequence[Turn] = ()
    warnings: Sequence[str] = ()
    left_out: int = 0
    """Turns that pass the scanner alone, but get the file blocked together with its other text."""


def write_block(
    home: Home, target: AgentsFile, header: Header, turns: Sequence[Turn], excerpt: Excerpt, scanner: InjectionScanner
) -> Written:
    """Raises `Unreadable` for a file that cannot be rewritten safely. The scan is slow, so it runs before the lock."""
    for _ in range(_ATTEMPTS):
        before = _read(target.path)
        after, written = _planned(before, target, header, turns, excerpt, scanner)
        if is_same(decode_exactly(after), decode_exactly(before)):
            return written
        if _replace(home, target.path, before, after):
            return written._replace(changed=True)
    raise Unreadable("another program keeps changing it; the next run tries again")


def has_block(path: Path) -> bool:
    try:
        return path.is_file() and find_block(decode_exactly(path.read_bytes())) is not None
    except (OSError, Unreadable):
        return False


def _planned(
    data: bytes, target: AgentsFile, header: Header, turns: Sequence[Turn], excerpt: Excerpt, scanner: InjectionScanner
) -> tuple[bytes, Written]:
    """The file's next bytes, and what is in their block."""
    text = decode_exactly(data)
    if not turns and find_block(text) is None:
        return data, Written()  # An empty block is no reason to touch the user's file.
    warnings = []
    if not encoding_of(data).startswith("utf-8"):
        warnings.append(f"Hermes cannot load {target.path} until it is saved as UTF-8")
    by_setting, by_hermes = _room(text, target, excerpt)
    if by_hermes < by_setting - len(_PLACEHOLDER):
        warnings.append(
            f"{target.path} is near the {target.cap:,} characters that Hermes loads, so the block is kept short or "
            "left out; shorten the file, or raise context_file_max_chars in config.yaml"
        )
    chars = min(by_setting, by_hermes)
    if chars < len(render(header, [])):
        # Not even an empty block fits, so any block that is there goes.
        return _encoded(with_block(text, None), data), Written(warnings=warnings)
    chosen = fitted(header, turns, excerpt.messages, chars)
    left_out = 0
    while (count := _turns_until_blocked(text, header, chosen, scanner)) is not None:
        if count == 0:
            warnings.append(f"Hermes' scanner blocks {target.path} for its own text, so none of it is loaded")
            break
        # Drop the turn that tips it over. An older one may then fit, so the file is scanned again.
        culprit = chosen[count - 1]
        turns = [turn for turn in turns if not _was_cut_to(turn, culprit)]
        chosen = fitted(header, turns, excerpt.messages, chars)
        left_out += 1
    return _encoded(with_block(text, render(header, chosen)), data), Written(False, chosen, warnings, left_out)


def _room(text: str, target: AgentsFile, excerpt: Excerpt) -> tuple[int, int]:
    """How many characters fit between the block's markers: by our setting, and by Hermes' limit for the file."""
    # Hermes counts characters after it has turned CRLF into LF.
    framed = with_block(text, _PLACEHOLDER).replace("\r\n", "\n")
    start, end = find_block(framed) or (0, 0)
    markers = end - start - len(_PLACEHOLDER)
    all_but_the_body = len(framed) - len(_PLACEHOLDER)
    return excerpt.chars - markers, target.cap - _HERMES_HEADING - all_but_the_body


def _turns_until_blocked(text: str, header: Header, turns: Sequence[Turn], scanner: InjectionScanner) -> int | None:
    """The fewest of the first turns with which the file is blocked. `None` if it passes with all of them."""
    bodies = [render(header, turns[:count]) for count in range(len(turns) + 1)]
    if scanner.exact:
        files = [with_block(text, body).replace("\r\n", "\n").strip() for body in bodies]
        # Nearly every file passes, so the whole one is tried first.
        answers = scanner.blocked(files[-1:])
        if answers[-1]:
            answers = scanner.blocked(files)
    # No `else`: the scanner stops being exact if Hermes has just failed to answer.
    if not scanner.exact:
        # The cautious stand-in would suspect the user's own prose, so it sees only the block.
        answers = scanner.blocked(bodies)
    return answers.index(True) if answers[-1] else None


def _was_cut_to(turn: Turn, cut: Turn) -> bool:
    """Whether `cut` is this turn, perhaps shortened. A shortened text ends with an ellipsis."""
    same_place_and_time = turn._replace(user="", reply="") == cut._replace(user="", reply="")
    return same_place_and_time and turn.user.startswith(cut.user[:-1])


def _encoded(text: str, like: bytes) -> bytes:
    """`text` in the encoding of `like`, after the same byte order mark."""
    codec = encoding_of(like).removesuffix("-sig")
    if codec != "utf-8":
        codec += "-le" if like.startswith(codecs.BOM_UTF16_LE) else "-be"
    old = like.decode(codec)
    marks = len(old) - len(old.lstrip("\ufeff"))
    return (old[:marks] + text).encode(codec)


def _replace(home: Home, path: Path, before: bytes, after: bytes) -> bool:
    """False if the file has changed since it was read. Sync takes the same lock before it writes the home's file."""
    with locked(home, "agents", _LOCK_SECONDS):
        if _read(path) != before:
            return False
        disk.replace_file(path, after)
    return True


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
