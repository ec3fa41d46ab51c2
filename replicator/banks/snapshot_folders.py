"""Which folder under banks/ belongs to which bank.

An address cannot tell servers apart, since most are localhost:8888. So a folder's marker names the bank's incarnation
and the instances that use it. Instances on one server share a folder; on different servers, each has its own.
"""

from itertools import chain, count
from typing import NamedTuple

from replicator.banks.snapshot_files import ROOT, load, plain_name, render
from replicator.git.model import MissingObject
from replicator.repo.view import View
from replicator.strategies.model import Unreadable
from replicator.system.errors import ReplicatorError, newer_format

FORMAT = 1
MARKER = "snapshot.json"


class SnapshotMarker(NamedTuple):
    folder: str
    bank: str
    instances: tuple[str, ...]
    incarnation: str
    saved_at: str
    """When the content last changed."""
    cloud: bool

    @property
    def path(self) -> str:
        return f"{ROOT}/{self.folder}/{MARKER}"

    def rendered(self) -> bytes:
        return render({"format": FORMAT, **{name: getattr(self, name) for name in self._fields[1:]}})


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

    def of(self, bank: str) -> list[SnapshotMarker]:
        """A bank's snapshots, latest first. Raises if a folder that may be one of them cannot be read."""
        for folder, error in self.unreadable.items():
            if folder.partition("@")[0] == plain_name(bank):
                raise error
        markers = [marker for marker in self.markers if marker.bank == bank]
        return sorted(markers, key=lambda marker: marker.saved_at, reverse=True)

    def to_save(self, bank: str, incarnation: str, instance: str) -> SnapshotMarker | None:
        """The snapshot of this very bank, else the one that this instance saved from an earlier server."""
        markers = self.of(bank)
        same = (marker for marker in markers if marker.incarnation == incarnation)
        return next(chain(same, (marker for marker in markers if instance in marker.instances)), None)

    def to_restore(self, bank: str, instance: str) -> SnapshotMarker | None:
        markers = self.of(bank)
        return preferred(markers, instance) if markers else None

    def new_folder(self, bank: str, instance: str) -> str:
        """A name that is free even where case does not count. It is taken from now on."""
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
        match load(view, path):
            case {"format": int(found)} if found > FORMAT:
                raise newer_format(path, found, FORMAT)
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


def _is_bank_id(bank: str) -> bool:
    """The server decodes a route before it splits it, so a slash or dots would reach another route."""
    return bank not in ("", ".", "..") and not any(c == "/" or c < " " or "\ud800" <= c <= "\udfff" for c in bank)
