"""What a run is asked to do."""

from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

from replicator.strategies.model import WHOLE, Choice, Key, Mode


class Request(NamedTuple):
    mode: Mode = Mode.SYNC
    allow_deletes: bool = False
    capture_all: bool = False
    """Take the snapshotted tier whatever its cadence."""
    only: frozenset[str] = frozenset()
    """Files, folders or `PATH#UNIT`s to which the run is limited."""
    choices: Mapping[Key, Choice] = {}
    contents: tuple[bytes, ...] = ()
    """Files that the choices name, and that are neither in the home nor in the repo."""
    undoing: bool = False
    """The choices take a run back, so they stay local until resolved."""
    message: str = ""
    """The commit's subject, if not an account of the changes."""
    spared: frozenset[Key] = frozenset()
    """What the home learned after a restore was asked for, which that restore leaves alone."""
    unwritable: frozenset[str] = frozenset()
    """Documents that an earlier pass could not write. Nothing is planned on what they were to hold."""
    may_put_off: bool = False
    """The periodic job asks, so what is saved daily may wait."""

    @property
    def is_whole_sync(self) -> bool:
        """Whether it syncs all of the home, in one direction or both."""
        return not self.only and self.mode in (Mode.SYNC, Mode.PUSH, Mode.PULL)

    def touches(self, path: str) -> bool:
        """Whether any part of this file or folder is selected."""
        if not self.only:
            return True
        inside_it = (f"{path}/", f"{path}#")
        return any(f"{path}/".startswith(f"{selector}/") or selector.startswith(inside_it) for selector in self.only)

    def selects(self, path: str, unit: str = WHOLE) -> bool:
        if self.spared and not self.spared.isdisjoint([(path, unit), (path, WHOLE)]):
            return False
        if not self.only:
            return True
        itself_and_its_folders = accumulate(path.split("/"), "{}/{}".format)
        return f"{path}#{unit}" in self.only or not self.only.isdisjoint(itself_and_its_folders)
