"""Which paths a list of patterns leaves out. The scan and the plan both ask this, through the catalog.

A folder is left out only if all that it could hold is, so a scan that skips it misses nothing that a plan expects.
"""

import re
from collections.abc import Iterator, Sequence

from replicator.strategies.files.names import composed
from replicator.strategies.text.patterns import Pattern, parse_patterns

_NONE = -1
"""In place of the number of a pattern."""


class Selection:
    """Patterns with git's meaning: the last one that names a path decides, and nothing leaves a dropped folder."""

    def __init__(self, lines: list[str]) -> None:
        """Raises `Unreadable`."""
        self._patterns = parse_patterns(map(composed, lines))
        self._folders: dict[tuple[str, str], int] = {}

    def drops(self, path: str, profile: str = "") -> bool:
        """`path` is relative to the home, and ends in `/` for a folder. `profile` is the one that it lies in."""
        if not self._patterns:
            return False
        path = composed(path)
        return self._drops(path, "") or (path != profile and bool(profile) and self._drops(path, profile))

    def _drops(self, path: str, top: str) -> bool:
        """With the patterns read from the folder `top`."""
        dropper = self._dropper(path, top)
        if not path.endswith("/"):
            return dropper != _NONE
        inner = path.removeprefix(top)
        if dropper != _NONE:
            return not any(self._reopens(p) and p.may_match_inside(inner) for p in self._patterns[dropper + 1 :])
        return not top and self._drops_all_files_in(path)

    def _dropper(self, path: str, top: str) -> int:
        """The number of the pattern that drops this file or folder, by its own name or by a folder around it."""
        around = _NONE
        for folder in _folders_between(top, path):
            if (folder, top) not in self._folders:
                self._folders[folder, top] = self._decided(folder, top, around)
            around = self._folders[folder, top]
        return self._decided(path, top, around)

    def _decided(self, path: str, top: str, around: int) -> int:
        """`around` is the pattern that drops the folder in which the path lies."""
        inner = path.removeprefix(top)
        for number in range(len(self._patterns) - 1, around, -1):
            pattern = self._patterns[number]
            if not pattern.matches(inner):
                continue
            if pattern.negated:
                if around == _NONE or self._reopens(pattern):
                    return _NONE
            # One that names the path from the home too, as `*` does, has had its say there and may have been overruled.
            elif not (top and any(map(pattern.matches, (*_folders_between("", path), path)))):
                return number
        return around

    def _drops_all_files_in(self, folder: str) -> bool:
        """As `*` and `!*/` do wherever no other negation reaches."""
        for pattern in reversed(self._patterns):
            if pattern.negated and not pattern.folders_only and pattern.may_match_inside(folder):
                return False
            if not pattern.negated and pattern.glob in ("*", "**") and not (pattern.anchored or pattern.folders_only):
                return True
        return False

    def _reopens(self, pattern: Pattern) -> bool:
        """Whether it takes a path back although a folder around that is dropped."""
        return False


class PlainSelection(Selection):
    """For the setting `exclude`: git's meaning, and the plain one for two negations that git would pass over.

    After `*`, both `!skills/ops/**` and `!skills/ops` take that folder back with all that it holds.
    """

    def __init__(self, lines: list[str]) -> None:
        super().__init__(lines)
        sweeping = [number for number, pattern in enumerate(self._patterns) if _sweeps(pattern)]
        if sweeping:
            # Right after the sweep, so that a narrower pattern such as `*.log` still holds inside the folder.
            after = sweeping[-1] + 1
            folders = [pattern.glob for pattern in self._patterns[after:] if self._means_whole_folder(pattern)]
            self._patterns[after:after] = parse_patterns(f"!/{folder}/**" for folder in folders)

    def _means_whole_folder(self, pattern: Pattern) -> bool:
        """Not so in git's own idiom, where it only opens the way for another negation."""
        if not pattern.negated or re.search(r"[*?\[\\]", pattern.glob):
            return False
        return not any(other.negated and other.glob.startswith(("*", f"{pattern.glob}/")) for other in self._patterns)

    def _reopens(self, pattern: Pattern) -> bool:
        return pattern.negated and pattern.anchored and not pattern.glob.startswith("**")


class Only:
    """For the setting `only`: plain paths from the top of the home. With none, nothing is left out."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._folders = tuple(f"{path.removeprefix('./').strip('/')}/" for path in paths)

    def drops(self, path: str, profile: str = "") -> bool:
        if not self._folders or f"{path}/".startswith(self._folders):
            return False
        leads_to_one = path.endswith("/") and any(folder.startswith(path) for folder in self._folders)
        return not leads_to_one


def _sweeps(pattern: Pattern) -> bool:
    """Whether it drops everything at every depth, in the home or in one folder."""
    everything = pattern.glob.endswith(("**", "**/*")) or (pattern.glob == "*" and not pattern.anchored)
    return everything and not (pattern.negated or pattern.folders_only)


def _folders_between(top: str, path: str) -> Iterator[str]:
    """The folders below `top` that hold `path`, outermost first. Each ends in `/`."""
    end = len(top)
    while end := path.find("/", end, len(path) - 1) + 1:
        yield path[:end]
