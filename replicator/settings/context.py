"""Settings for the digest and session summaries."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Digest:
    pass


@dataclass(frozen=True)
class Summaries:
    pass
