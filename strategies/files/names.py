"""File names that cannot stand side by side, or cannot exist on a system at all."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable

from ..blobs import ancestors

_NOT_ON_WINDOWS = re.compile(
    r'[<>:"|?*\\\x00-\x1f]|[. ](/|$)|(^|/)(con|prn|aux|nul|com[1-9]|lpt[1-9])(\.[^/]*)?(/|$)', re.IGNORECASE
)


def folded(path: str) -> str:
    """The one name under which a case-blind file system keeps every spelling of `path`."""
    return unicodedata.normalize("NFC", path).casefold()


def windows_forbids(path: str) -> bool:
    return bool(_NOT_ON_WINDOWS.search(path))


def clashes(new: Collection[str], staying: Iterable[str], fold: Callable[[str], str] = str) -> dict[str, str]:
    """Each new path that cannot be written beside the others, with the path that is in its way."""
    if not new:
        return {}
    files = {fold(path): path for path in staying}
    folders: dict[str, str] = {}
    for parent in {path.rpartition("/")[0] for path in files.values()}:
        folders.update((fold(folder), folder) for folder in ancestors(f"{parent}/"))
    found = {}
    clear: set[str] = set()  # Folders that an accepted path has shown to be in nothing's way.
    for path in sorted(new):
        around = [] if (parent := path.rpartition("/")[0]) in clear else list(ancestors(path))
        obstacle = files.get(name := fold(path)) or folders.get(name)
        for folder in around:
            spelling = folders.get(fold(folder), folder)
            obstacle = obstacle or files.get(fold(folder)) or (spelling if spelling != folder else None)
        if obstacle:
            found[path] = obstacle
        else:
            files[name] = path
            clear.add(parent)
            for folder in around:
                folders[fold(folder)] = folder
    return found
