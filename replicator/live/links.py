"""Which links a scan may follow. No link lets an excluded file, or a stray outside one, into the repo."""

import errno
import os
from collections.abc import Collection

from replicator.catalog import Catalog, profile_of
from replicator.exclusions import is_excluded, is_forbidden, is_private

_MAY_BE_ANYWHERE = ("config.yaml", "SOUL.md")


class Links:
    def __init__(self, root: str, catalog: Catalog, permitted: Collection[str]) -> None:
        self._root, self._catalog = root, catalog
        self._real_root = os.path.realpath(root)
        self._permitted = {path.strip("/") for path in permitted}

    def problem(self, path: str, around: Collection[str] = ()) -> str | None:
        """Why the link at `path` is not followed. `around` holds the real folders of the links that led to it."""
        link = os.path.join(self._root, path)
        try:
            target = os.path.realpath(link, strict=True)
        except OSError as error:
            return "it is a link that loops" if error.errno == errno.ELOOP else "it is a link to nothing"
        entered = (self._real_root, os.path.realpath(os.path.dirname(link)), *around)
        if any(_within(folder, target) for folder in entered):
            return "it is a link that loops"
        inner = path[len(profile_of(path)) :]
        inside = (
            os.path.relpath(target, self._real_root).replace(os.sep, "/") if _within(target, self._real_root) else ""
        )
        slash = "/" * os.path.isdir(target)
        if inside and (there := self._catalog.place(inside + slash)):
            here = self._catalog.place(path + slash)
            is_plain = there.artifact.is_tree and not (slash and there.artifact.only)
            same_kind = is_plain or (here is not None and here.artifact == there.artifact)
            return None if same_kind else "it is a link to something that syncs only through its own strategy"
        if is_forbidden(target) or (inside and (is_excluded(inside) or is_private(inside[len(profile_of(inside)) :]))):
            return "it is a link to something that is excluded"
        is_skill = inner.startswith("skills/") and os.path.isfile(os.path.join(target, "SKILL.md"))
        if is_skill or inner in _MAY_BE_ANYWHERE or path in self._permitted:
            return None
        if any(_within(target, folder) for folder in around):
            return None
        return "it is a link to something that does not sync; list it in the setting follow_links to sync its content"


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)
