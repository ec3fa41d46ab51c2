"""Lines in gitignore syntax. Each pattern judges one name; `replicator.selection` says what that means for a tree."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..model import Unreadable
from .regex import regex

_TRAILING_SPACES = regex(r"((?:\\.|[^\\])*?) *", re.DOTALL)
_NOTHING = regex(b"(?!)")


class Pattern(NamedTuple):
    glob: str
    """Without the `!`, and without a slash at either end."""
    negated: bool
    anchored: bool
    """It is matched against the whole path. Any other is matched against the last name."""
    folders_only: bool
    regex: re.Pattern[bytes]

    def matches(self, path: str) -> bool:
        """Whether it names this very file, or this very folder if the path ends in `/`."""
        if self.folders_only and not path.endswith("/"):
            return False
        name = path.removesuffix("/")
        return bool(self.regex.fullmatch(_raw(name if self.anchored else name.rpartition("/")[2])))

    def may_match_inside(self, folder: str) -> bool:
        """`False` only if it can name nothing below the folder, whose path ends in `/`."""
        if not self.anchored:
            return True
        globs, names = self.glob.split("/"), folder.split("/")[:-1]
        for glob, name in zip(globs, names, strict=False):
            if "**" in glob or "[" in glob or "\\" in glob:
                return True  # It may span a slash, so its parts cannot be compared one by one.
            if not _compiled(glob).fullmatch(_raw(name)):
                return False
        return len(globs) > len(names)


def parse_patterns(lines: Iterable[str]) -> list[Pattern]:
    """Raises `Unreadable` for a line that was left unfinished."""
    patterns = []
    for number, line in enumerate(lines, 1):
        if line.startswith("#") or not line.strip(" "):
            continue
        trimmed = _TRAILING_SPACES.fullmatch(line)
        if trimmed is None or trimmed[1] == "!":
            raise Unreadable(f"line {number} is not a valid pattern")
        text = trimmed[1].removeprefix("!")
        glob = text.removesuffix("/").removeprefix("/")
        anchored = "/" in text.removesuffix("/")
        patterns.append(Pattern(glob, line.startswith("!"), anchored, text.endswith("/"), _compiled(glob)))
    return patterns


def _compiled(glob: str) -> re.Pattern[bytes]:
    from dulwich.wildmatch import MalformedPattern, translate

    if glob.endswith("/"):
        return _NOTHING  # No name is empty.
    try:
        # To git, a longer run of stars is the same as two.
        return re.compile(translate(_raw(re.sub(r"(?<!\\)\*{3,}", "**", glob))), re.DOTALL)
    except MalformedPattern:
        return _NOTHING  # As in git, a bracket that is never closed matches nothing.


def _raw(text: str) -> bytes:
    """Git compares bytes, so `?` stands for one byte."""
    return text.encode("utf-8", "surrogateescape")
