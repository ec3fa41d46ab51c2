"""Finds the files that a host names when it refuses a push. Each host has its own words, so only names are sought."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from replicator.git.failures import PushRefused
from replicator.git.model import to_bytes, to_text
from replicator.strategies.text.regex import regex

_ID = regex(r"\b[0-9a-f]{7,40}\b")
_ESCAPE = regex(rb'\\([0-3][0-7][0-7]|["\\])')
_LONGEST_REASON = 1500


def named_files(refusal: PushRefused, changes: Mapping[str, str | None], subdir: str) -> dict[str, str]:
    """Those of a commit's changed paths that the host names, each with the host's words about it."""
    lines = [_unquoted(line) for line in refusal.said if any(map(str.isalnum, line))]
    top = "".join(f"{name}/" for name in subdir.split("/") if name not in ("", "."))
    exact = {path: _lines_with(top + path, lines) for path in changes}
    for path, number in _by_content(changes, lines):
        exact[path].add(number)
    found = {path: numbers for path, numbers in exact.items() if numbers} or _by_part(changes, top, lines)
    about_files = set().union(*found.values())
    return {path: _reason(lines, about_files - numbers) for path, numbers in found.items()}


def _by_content(changes: Mapping[str, str | None], lines: list[str]) -> Iterator[tuple[str, int]]:
    """Git's fsck, and some rules on size, give only an object's id."""
    ids = defaultdict(list)
    for number, line in enumerate(lines):
        for id in _ID.findall(line):
            ids[id[:7]].append((id, number))
    for path, entry in changes.items():
        blob = (entry or "").rpartition(" ")[2]
        yield from ((path, number) for id, number in ids.get(blob[:7], ()) if blob.startswith(id))


def _by_part(changes: Mapping[str, str | None], top: str, lines: list[str]) -> dict[str, set[int]]:
    """Where no whole path is given: one in another case, a folder, or a name that occurs in only one place."""
    inside, places = defaultdict(list), defaultdict(set)
    for path in changes:
        names = path.split("/")
        for count, name in enumerate(names, 1):
            inside["/".join(names[:count])].append(path)
            places[name].add("/".join(names[:count]))
    lowered = [line.lower() for line in lines]
    found: dict[str, set[int]] = {}
    for place, paths in inside.items():
        name, numbers = place.rpartition("/")[2], set()
        # A single word, such as `skills`, may be part of any sentence.
        if "/" in place or "." in place:
            numbers = _lines_with((top + place).lower(), lowered)
        if "." in name and len(places[name]) == 1:
            numbers |= _lines_with(name, lines)
        if numbers:
            found |= dict.fromkeys(paths, numbers)
    return found


def _lines_with(name: str, lines: list[str]) -> set[int]:
    """The numbers of the lines that have this name, and not as a part of a longer one."""
    candidates = [number for number, line in enumerate(lines) if name in line]
    if not candidates:
        return set()
    whole = re.compile(rf"(?<![\w./-])(?:\.?/|[ab]/)?{re.escape(name)}(?![\w-]|[./]+[\w.-])")
    return {number for number in candidates if whole.search(lines[number])}


def _unquoted(line: str) -> str:
    """Git writes the bytes of a name that is not ASCII in octal."""
    raw = _ESCAPE.sub(lambda found: bytes([int(found[1], 8)]) if found[1].isdigit() else found[1], to_bytes(line))
    return text if (text := to_text(raw)).isprintable() else line


def _reason(lines: list[str], about_others: set[int]) -> str:
    kept = (line.strip(" -—") for number, line in enumerate(lines) if number not in about_others)
    text = "; ".join(kept).replace(":; ", ": ")
    return text if len(text) <= _LONGEST_REASON else text[:_LONGEST_REASON] + "..."
