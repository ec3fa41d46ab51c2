"""Which links a scan may follow. No link lets an excluded file, or a stray outside one, into the repo."""

import errno
import os
from collections.abc import Collection, Iterator
from pathlib import PurePath

from replicator.catalog import Catalog, profile_of
from replicator.exclusions import is_excluded, is_forbidden, is_private
from replicator.live.model import Link
from replicator.system.junctions import is_link, link_target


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
        return self._problem_with_target(path, target, around)

    def followed(self, path: str) -> Link:
        """For a link that has no `problem`."""
        folder, name = os.path.split(os.path.join(self._root, path))
        link = os.path.join(os.path.realpath(folder), name)
        real = os.path.realpath(link)
        route = tuple(self._in_home(step) or step for step in _route(link))
        return Link(route, self._in_home(real) or real, bool(self._in_home(real)))

    def _problem_with_target(self, path: str, target: str, around: Collection[str]) -> str | None:
        slash = "/" if os.path.isdir(target) else ""
        here, inside = self._catalog.place(path + slash), self._in_home(target)
        if inside and (there := self._catalog.place(inside + slash)):
            # The target syncs anyway. But a document read as a plain file would take its secrets along.
            is_plain = there.artifact.is_tree and not (slash and (there.artifact.only or _is_closed(inside)))
            same_kind = here is not None and here.artifact == there.artifact
            return (
                None if is_plain or same_kind else "it is a link to something that syncs only through its own strategy"
            )
        if is_forbidden(target) or _is_closed(inside):
            return "it is a link to something that is excluded"
        if self._may_lead_out(path, target, around):
            return None
        return "it is a link to something that does not sync; list it in the setting follow_links to sync its content"

    def _may_lead_out(self, path: str, target: str, around: Collection[str]) -> bool:
        place = self._catalog.place(path)
        is_dotfile = place is not None and place.path == path and place.artifact.may_link_anywhere
        in_skills = path.removeprefix(profile_of(path)).startswith("skills/")
        is_skill = in_skills and os.path.isfile(os.path.join(target, "SKILL.md"))
        within_a_followed_link = any(_within(target, folder) for folder in around)
        return is_dotfile or is_skill or within_a_followed_link or path in self._permitted

    def _in_home(self, target: str) -> str:
        """The target's path relative to the home. Empty if it lies outside."""
        if not _within(target, self._real_root):
            return ""
        return os.path.relpath(target, self._real_root).replace(os.sep, "/")


def _route(link: str) -> Iterator[str]:
    """The link, whose folder is a real path, and each link through which it leads."""
    yield link
    reached = os.path.dirname(link)
    for name in PurePath(link_target(link)).parts:
        step = os.path.join(reached, name)
        if is_link(step):
            yield from _route(step)
        reached = os.path.realpath(step)


def _is_closed(inside: str) -> bool:
    """Whether a path in the home is one that no link may bring in."""
    return bool(inside) and (is_excluded(inside) or is_private(inside.removeprefix(profile_of(inside))))


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)
