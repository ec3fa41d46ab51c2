"""Settings for Hindsight memory banks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Banks:
    pass
