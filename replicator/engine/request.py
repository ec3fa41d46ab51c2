"""What a run is asked to do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from replicator.strategies.model import Choice, Mode

Key = tuple[str, str]
"""A path in the home and a unit of it. A file that is one unit has the empty name."""


@dataclass(frozen=True)
class Request:
    mode: Mode = Mode.SYNC
    dry_run: bool = False
    allow_deletes: bool = False
    capture_all: bool = False
    """Take the snapshotted tier whatever its cadence."""
    only: tuple[str, ...] = ()
    """Files, folders or `PATH#UNIT`s to which the run is limited."""
    choices: Mapping[Key, Choice] = field(default_factory=dict)
    undoing: bool = False
    """The choices take a run back, so they stay local until resolved."""
    message: str = ""
    """The commit's subject, if not an account of the changes."""

    def touches(self, path: str) -> bool:
        """Whether any part of this file or folder is selected."""
        return not self.only or any(
            f"{path}/".startswith(f"{selector}/") or selector.startswith((f"{path}/", f"{path}#"))
            for selector in self.only
        )

    def selects(self, path: str, unit: str = "") -> bool:
        folders = accumulate(path.split("/"), "{}/{}".format) if self.only else ()
        return not self.only or f"{path}#{unit}" in self._selectors or not self._selectors.isdisjoint(folders)

    @cached_property
    def _selectors(self) -> frozenset[str]:
        return frozenset(self.only)
