"""Which folder under banks/ belongs to which bank.

An address cannot tell servers apart, since most are localhost:8888. So a folder's marker names the bank's incarnation
and the instances that use it. Instances on one server share a folder; on different servers, each has its own.
"""

import re
from itertools import chain, count
from typing import NamedTuple

from replicator.banks.snapshot_files import ROOT, plain_name
from replicator.git.model import MissingObject
from replicator.repo.view import View
from replicator.strategies.model import Unreadable
from replicator.strategies.text.decoding import decode
from replicator.strategies.text.loading import load_json
from replicator.system.errors import ReplicatorError
from replicator.system.stored import Format, Values

MARKER = "snapshot.json"
_FORMAT = Format(indented=True, sorted=True, ascii=False)


class SnapshotMarker(NamedTuple):
    """The file in a snapshot's folder that says whose snapshot it is."""

    folder: str
    bank: str
    instances: tuple[str, ...]
    incarnation: str
    saved_at: str
    """When the content last changed."""
    cloud: bool
    """Whether the bank was on Hindsight Cloud."""

    @property
    def path(self) -> str:
        return f"{ROOT}/{self.folder}/{MARKER}"

    def rendered(self) -> bytes:
        values = self._asdict()
        del values["folder"]  # The file's path says that.
        return _FORMAT.encode(values)


class SnapshotFolders:
    """The snapshots in one commit."""

    def __init__(self, view: View) -> None:
        self.markers: list[SnapshotMarker] = []
        self.unreadable: dict[str, ReplicatorError] = {}
        names = {path.split("/")[1] for path in view.files if path.startswith(f"{ROOT}/")}
        self._taken = {folder.casefold() for folder in names}
        for folder in sorted(names):
            try:
                if f"{ROOT}/{folder}/{MARKER}" in view.files:
                    self.markers.append(_read_marker(view, folder))
            except MissingObject:
                raise  # The session rebuilds its cache.
            except ReplicatorError as error:
                self.unreadable[folder] = error

    def check_readable(self, bank: str) -> None:
        """Raises if a folder whose name suggests this bank has a marker that cannot be read."""
        for folder, error in self.unreadable.items():
            if folder.partition("@")[0] == plain_name(bank):
                raise error

    def of(self, bank: str) -> list[SnapshotMarker]:
        """A bank's snapshots, latest first. Raises if one of them may be unreadable."""
        self.check_readable(bank)
        markers = [marker for marker in self.markers if marker.bank == bank]
        return sorted(markers, key=lambda marker: marker.saved_at, reverse=True)

    def to_save(self, bank: str, incarnation: str, instance: str) -> SnapshotMarker | None:
        """The snapshot of this very bank, else the one that this instance saved from an earlier server."""
        markers = self.of(bank)
        same_bank = (marker for marker in markers if marker.incarnation == incarnation)
        saved_here = (marker for marker in markers if instance in marker.instances)
        return next(chain(same_bank, saved_here), None)

    def to_restore(self, bank: str, instance: str) -> SnapshotMarker | None:
        markers = self.of(bank)
        return preferred(markers, instance) if markers else None

    def new_folder(self, bank: str, instance: str) -> str:
        """Reserve a folder name that is free, also on a file system that ignores case."""
        own = f"{plain_name(bank)}@{plain_name(instance)}"
        names = chain((plain_name(bank), own), (f"{own}-{number}" for number in count(2)))
        folder = next(name for name in names if name.casefold() not in self._taken)
        self._taken.add(folder.casefold())
        return folder


def preferred(markers: list[SnapshotMarker], instance: str) -> SnapshotMarker:
    """Of one bank's snapshots, the instance's own, else the latest."""
    return max(markers, key=lambda marker: (instance in marker.instances, marker.saved_at, marker.folder))


def _read_marker(view: View, folder: str) -> SnapshotMarker:
    path = f"{ROOT}/{folder}/{MARKER}"
    try:
        match _marker_values(view, path):
            case {
                "bank": str(bank),
                "instances": list(instances),
                "incarnation": str(incarnation),
                "saved_at": str(saved_at),
                "cloud": bool(cloud),
            } if _is_bank_id(bank):
                return SnapshotMarker(folder, bank, tuple(map(str, instances)), incarnation, saved_at, cloud)
        raise Unreadable("it does not describe a bank")
    except Unreadable as error:
        raise ReplicatorError(f"{path}: {error}", hint="revert the commit that changed it", kind="damaged") from None


def _marker_values(view: View, path: str) -> Values:
    """Raises `Unreadable` if the file is not JSON. JSON that names no format has no values."""
    content = load_json(decode(view.read(path) or b""))
    try:
        return _FORMAT.checked(content, path)
    except Unreadable:
        return {}


def _is_bank_id(bank: str) -> bool:
    """Whether an id from the repo may go into a route.

    The server decodes a route before it splits it, so a slash or dots would reach another route. Control characters
    and halves of surrogate pairs are in no real id.
    """
    return bank not in ("", ".", "..") and not re.search(r"[/\x00-\x1f\ud800-\udfff]", bank)
