"""What a run has to say about a unit."""

from typing import NamedTuple

from replicator.strategies.model import Standing

WIPE = "this deletion looks like a wipe"


class Note(NamedTuple):
    """A unit that is not agreed, or (as AGREED) something that the person should know."""

    path: str
    unit: str
    label: str
    standing: Standing
    reason: str
    fingerprints: tuple[str, ...] = ()
    """Of the secrets for which the unit is held."""

    @property
    def address(self) -> str:
        return f"{self.path}#{self.unit}" if self.unit else self.path
