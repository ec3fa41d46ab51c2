"""File names that cannot stand side by side, or cannot exist on a system at all."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping

from ..blobs import ancestors, enclosing
from ..text.regex import regex

_NOT_ON_WINDOWS = regex(
    r'[<>:"|?*\\\x00-\x1f]|[. ](/|$)|(^|/)(con|prn|aux|nul|com[1-9]|lpt[1-9])(\.[^/]*)?(/|$)', re.IGNORECASE
)


def composed(path: str) -> str:
    """The one name for every Unicode form of `path`."""
    return unicodedata.normalize("NFC", path)


def respelled(path: str, spellings: Mapping[str, str]) -> str:
    """`path`, with the other spelling of itself or of the nearest folder around it that has one."""
    found = enclosing(path, spellings)
    return spellings[found] + path[len(found) :] if found else path


def folded(path: str) -> str:
    """The one name under which a case-blind file system keeps every spelling of `path`."""
    return composed(path).casefold()


def windows_forbids(path: str) -> bool:
    return bool(_NOT_ON_WINDOWS.search(path))


def clashes(new: Collection[str], staying: Iterable[str], fold: Callable[[str], str] = str) -> dict[str, str]:
    """Each new path that cannot be written beside the others, with the path that is in its way."""
    if not new:
        return {}
    taken = _TakenNames(staying, fold)
    found = {}
    for path in sorted(new):
        if obstacle := taken.in_the_way_of(path):
            found[path] = obstacle
        else:
            taken.add(path)
    return found


class _TakenNames:
    """The files and folders of a tree, by the name under which the file system keeps each."""

    def __init__(self, paths: Iterable[str], fold: Callable[[str], str]) -> None:
        self.fold = fold
        self.files = {fold(path): path for path in paths}
        self.folders: dict[str, str] = {}
        for parent in {path.rpartition("/")[0] for path in self.files.values()}:
            self.folders.update((fold(folder), folder) for folder in ancestors(f"{parent}/"))
        self.checked: set[str] = set()
        """Folders into which a new file was accepted. The next file in one needs no look at the folders around it."""

    def in_the_way_of(self, path: str) -> str | None:
        name = self.fold(path)
        if obstacle := self.files.get(name) or self.folders.get(name):
            return obstacle
        if path.rpartition("/")[0] in self.checked:
            return None
        for folder in ancestors(path):
            name = self.fold(folder)
            if name in self.files:
                return self.files[name]  # A file stands where the folder must be.
            if self.folders.get(name, folder) != folder:
                return self.folders[name]  # The folder exists in another spelling.
        return None

    def add(self, path: str) -> None:
        self.files[self.fold(path)] = path
        parent = path.rpartition("/")[0]
        if parent not in self.checked:
            self.checked.add(parent)
            self.folders.update((self.fold(folder), folder) for folder in ancestors(path))
