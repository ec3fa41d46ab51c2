"""What a run is asked to do."""

from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple

from replicator.strategies.model import Choice, Mode

Key = tuple[str, str]
"""A path in the home and a unit of it. A file that is one unit has the empty name."""


class Request(NamedTuple):
    mode: Mode = Mode.SYNC
    dry_run: bool = False
    allow_deletes: bool = False
    capture_all: bool = False
    """Take the snapshotted tier whatever its cadence."""
    only: frozenset[str] = frozenset()
    """Files, folders or `PATH#UNIT`s to which the run is limited."""
    choices: Mapping[Key, Choice] = {}
    undoing: bool = False
    """The choices take a run back, so they stay local until resolved."""
    message: str = ""
    """The commit's subject, if not an account of the changes."""
    spared: frozenset[Key] = frozenset()
    """What the home learned after a restore was asked for, which that restore leaves alone."""

    def touches(self, path: str) -> bool:
        """Whether any part of this file or folder is selected."""
        return not self.only or any(
            f"{path}/".startswith(f"{selector}/") or selector.startswith((f"{path}/", f"{path}#"))
            for selector in self.only
        )

    def selects(self, path: str, unit: str = "") -> bool:
        if self.spared and not self.spared.isdisjoint([(path, unit), (path, "")]):
            return False
        folders = accumulate(path.split("/"), "{}/{}".format) if self.only else ()
        return not self.only or any(name in self.only for name in (f"{path}#{unit}", *folders))
