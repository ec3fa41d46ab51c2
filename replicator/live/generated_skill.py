"""Writes and removes the generated skill, beside an agent that may edit it. What the agent wrote is kept first.

The folder is known by a marker inside it, so it is still known when the curator has archived it or a profile was
cloned. The marker is named `pyvenv.cfg`, because every release of ours leaves a folder with such a file out of the
repo: a home that goes back to an older release does not send the skill to the fleet.
"""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from replicator.strategies.memory.skill import MANIFEST, NAME, NOTES_MANIFEST, is_page, is_signed
from replicator.strategies.model import Unreadable
from replicator.system import disk
from replicator.system.junctions import is_link, is_real_folder, walk
from replicator.system.regular import read_regular
from replicator.system.stored import Format

MARKER = "pyvenv.cfg"
_ABOUT = "hermes-replicator generates this skill. This file keeps it from syncing, and lists the lines that it wrote."
_FORMAT = Format()
_LARGEST_PAGE = 10**7


class Rewritten(NamedTuple):
    kept: bool
    """Something that the agent wrote was moved to the notes."""
    interrupted: bool
    """The agent wrote meanwhile, so the work is to be done again."""


def is_generated(folder: Path) -> bool:
    if is_link(folder):
        return False
    return _FORMAT.load_if_readable(folder / MARKER).get("about") == _ABOUT or _says_so_itself(folder)


def has_lost_its_marker(folder: str, consulted: set[str]) -> bool:
    """For the scan, which asks this of every folder that has no marker."""
    if not folder.rpartition("/")[2].startswith(NAME) or not _says_so_itself(Path(folder)):
        return False
    consulted.add(f"{folder}/{MANIFEST}")
    return True


def is_vacant(folder: Path) -> bool:
    """Nothing is there, or only what a killed run left."""
    if not is_real_folder(folder):
        return not os.path.lexists(folder)
    return all(name.startswith(disk.TEMP_PREFIX) for name in os.listdir(folder))


def head_of(manifest: Path) -> bytes:
    """The start of a SKILL.md, with its front matter. Empty if it cannot be read."""
    with suppress(OSError):
        if manifest.is_file():
            with manifest.open("rb") as file:
                return file.read(4000)
    return b""


def everything_in(folder: Path) -> list[Path]:
    """The folder, and all below it. No link is followed."""
    below = (Path(parent, name) for parent, folders, files in walk(folder) for name in (*folders, *files))
    return [folder, *below]


def rewrite(folder: Path, pages: Mapping[str, str], notes: Path) -> Rewritten:
    """Make the folder hold just these pages; with none, remove it. The agent's additions go to the skill `notes`."""
    wanted = {path: text.encode() for path, text in pages.items()}
    lines = {_mark(line) for text in pages.values() for line in text.split("\n")}
    stored = _FORMAT.load(folder / MARKER).get("lines")
    known = lines | set(str(stored).split())
    found = dict(_files(folder))
    additions = [_keep_additions(folder, path, data, known, notes) for path, data in found.items()]
    present = {path: data for path, data in found.items() if data is not None}

    # The manifest arrives last and goes first, so that Hermes loads no half of a skill.
    in_order = sorted({*wanted, *present}, key=lambda path: (path == MANIFEST) == bool(pages))
    changes = [path for path in in_order if wanted.get(path) != present.get(path)]
    if changes:
        # Until the last page is replaced, lines of the old pages and of the new ones are both ours.
        _write_marker(folder, known)
    if not all(_replace(folder / path, present.get(path), wanted.get(path)) for path in changes):
        return Rewritten(any(additions), interrupted=True)
    _tidy(folder)
    if pages:
        _write_marker(folder, lines)
    elif any(_files(folder)):
        return Rewritten(any(additions), interrupted=True)
    else:
        disk.remove(folder / MARKER)
        with suppress(OSError):
            disk.remove_empty_folder(folder)
    return Rewritten(any(additions), interrupted=False)


def has_additions(folder: Path) -> bool:
    known = set(str(_FORMAT.load(folder / MARKER).get("lines")).split())
    return any(data is None or _added_lines(data, known) for _, data in _files(folder))


def _says_so_itself(folder: Path) -> bool:
    return is_signed(head_of(folder / MANIFEST))


def _files(folder: Path) -> Iterator[tuple[str, bytes | None]]:
    """Each page with its content, and each other file with `None`. A hidden file may be a write that is under way."""
    for location in everything_in(folder)[1:]:
        path = location.relative_to(folder).as_posix()
        is_hidden = any(name.startswith(".") for name in path.split("/"))
        if path != MARKER and not is_hidden and not is_real_folder(location):
            yield path, _page_at(location) if is_page(path) else None


def _page_at(location: Path) -> bytes | None:
    """`None` for what only has a page's name: a link, or a file that is no text."""
    with suppress(Unreadable, UnicodeDecodeError):
        if not is_link(location) and (data := read_regular(str(location), _LARGEST_PAGE)) is not None:
            data.decode()
            return data
    return None


def _keep_additions(folder: Path, path: str, page: bytes | None, known: set[str], notes: Path) -> bool:
    """Returns whether there were any. It is safe to repeat, since a note is named by its content."""
    added = "" if page is None else _added_lines(page, known)
    if page is not None and not added:
        return False
    if not os.path.lexists(notes / MANIFEST):
        disk.replace_file(notes / MANIFEST, NOTES_MANIFEST.encode(), 0o644)
    if added:
        disk.replace_if_different(notes / "references" / f"note-{_mark(added)}.md", f"{added}\n".encode(), 0o644)
        return True
    # Hermes lists a skill's files only in its subfolders.
    target = notes / (path if "/" in path else f"references/{path}")
    names = (target if number == 1 else target.with_stem(f"{target.stem}-{number}") for number in count(1))
    disk.make_folders(target.parent)
    disk.rename(folder / path, next(name for name in names if not os.path.lexists(name)))
    return True


def _added_lines(page: bytes, known: set[str]) -> str:
    """The lines that we did not write, with the blank lines among them."""
    added: list[str] = []
    for line in page.decode("utf-8-sig").replace("\0", "").split("\n"):
        is_blank = not line.strip()
        if (is_blank and added and added[-1]) or not (is_blank or _mark(line) in known):
            added.append(line.rstrip())
    return "\n".join(added).rstrip()


def _mark(line: str) -> str:
    return hashlib.sha256(line.strip().encode()).hexdigest()[:12]


def _write_marker(folder: Path, lines: set[str]) -> None:
    disk.replace_if_different(folder / MARKER, _FORMAT.encode({"about": _ABOUT, "lines": " ".join(sorted(lines))}))


def _replace(location: Path, old: bytes | None, new: bytes | None) -> bool:
    """`None` is no file. Returns false, and changes nothing, if the file no longer holds `old`."""
    staged = disk.staged_name(location)
    if new is not None:
        disk.make_folders(location.parent)
        disk.remove(staged)
        disk.write_new(staged, new, disk.mode_in(location.parent, 0o644))
        disk.give_to_owner(staged, location.parent.stat())
    if _page_at(location) != old or (old is None and os.path.lexists(location)):
        disk.remove(staged)
        return False
    if new is None:
        disk.remove(location)
    else:
        disk.rename(staged, location)
    return True


def _tidy(folder: Path) -> None:
    """Remove what a killed run staged, and the folders that have become empty."""
    for location in reversed(everything_in(folder)[1:]):
        if location.name.startswith(disk.TEMP_PREFIX):
            disk.remove(location)
        elif is_real_folder(location) and not os.listdir(location):
            disk.remove_empty_folder(location)
