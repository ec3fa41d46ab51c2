"""Removes a link in place of the files behind it, and makes it again for an undo. Nothing behind it is touched."""

import os
from collections.abc import Iterable

from replicator.engine.journal import Journal, Ready
from replicator.engine.undo_log import RemovedLink, UndoLog
from replicator.live.model import Scan
from replicator.plan.model import LinkChange, PlanContents, Write
from replicator.plan.state import Advance
from replicator.strategies.blobs import blob_of
from replicator.strategies.model import WHOLE, Changed
from replicator.system import disk
from replicator.system.hashes import stamp_at
from replicator.system.junctions import is_link, link_target


def by_link(writes: Iterable[Write]) -> dict[LinkChange, list[Write]]:
    """The writes for which each change of a link stands."""
    grouped: dict[LinkChange, list[Write]] = {}
    for write in writes:
        if write.link:
            grouped.setdefault(write.link, []).append(write)
    return grouped


class LinkWriter:
    def __init__(self, scan: Scan, journal: Journal, undo: UndoLog) -> None:
        self._scan, self._journal, self._undo = scan, journal, undo

    def remove(self, link: str, writes: list[Write], contents: PlanContents) -> None:
        location = self._scan.at(link)
        if not is_link(location) or any(self._is_edited(write.path) for write in writes):
            raise Changed
        # The content is kept too, for an undo that finds nothing where the link led.
        for write in writes:
            if entry := self._scan.entry(write.path):
                self._undo.add(write.path, {WHOLE: entry}, {}, contents.read(blob_of(entry)))
            else:
                document = self._scan.document(write.place)
                self._undo.add(write.path, document.units, {}, document.live)
        self._undo.add_link(link, RemovedLink(link_target(location), [write.path for write in writes]))
        self._undo.flush()
        ready = Ready(location, None, stamp_at(location), Advance.joined(write.advance for write in writes))
        self._journal.ready([ready])
        disk.remove(location)
        self._finish(ready)

    def can_make(self, link: LinkChange) -> bool:
        location = self._scan.at(link.path)
        target = os.path.realpath(os.path.join(os.path.dirname(location), link.target))
        return os.path.exists(target) and not os.path.lexists(location)

    def make(self, link: LinkChange, writes: list[Write]) -> None:
        location = self._scan.at(link.path)
        folder, staged = os.path.dirname(location), disk.staged_name(location)
        disk.flush_all([os.path.dirname(made) for made in disk.make_folders(folder)])
        self._journal.stage([staged])
        disk.make_link(staged, link.target)
        disk.flush_path(folder)
        ready = Ready(location, staged, None, Advance.joined(write.advance for write in writes))
        self._journal.ready([ready])
        disk.rename(staged, location)
        self._finish(ready)

    def _is_edited(self, path: str) -> bool:
        """An edit beats a deletion, also one made since the scan."""
        stamps = self._scan.stamps
        return path in stamps and stamp_at(self._scan.at(path)) != stamps[path]

    def _finish(self, ready: Ready) -> None:
        disk.flush_path(os.path.dirname(ready.target))
        self._journal.advance(ready.advance)
