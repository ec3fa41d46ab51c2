"""The base rule: what a run in a given mode does with a verdict, and where the base stands after each step.

The base only ever moves to a value from which both sides now descend. So whenever a run stops, between the
push and the apply or for good as a one-way run does, the next one still sees who changed what.
"""

from typing import NamedTuple

from .model import Mode, Sides, Standing, Verdict


class Settled(NamedTuple):
    verdict: Verdict
    local: str | None
    remote: str | None
    sends: bool
    receives: bool
    base_pushed: str | None
    base_applied: str | None

    @property
    def home(self) -> str | None:
        """The unit in the home once the run is over."""
        return self.verdict.home if self.receives else self.local


def settle(verdict: Verdict, sides: Sides, mode: Mode) -> Settled:
    base, local, remote = sides.of(verdict.unit)
    outgoing, incoming = verdict.shared != remote, verdict.home != local
    sends = outgoing and mode.sends
    receives = incoming and mode.receives and (mode is not Mode.ADD or local is None)
    if mode is Mode.RESTORE and incoming and (local is None or verdict.standing.saved):
        # What is about to be put back no longer counts as deleted, and a saved side may be older than the base.
        base = None
    if verdict.standing is not Standing.AGREED:
        # A restored instance lacks the unit on purpose; only a base can say so.
        lacks = mode is Mode.RESTORE and verdict.standing.saved and verdict.home is None
        kept = remote if lacks else base
        return Settled(verdict, local, remote, sends, receives, kept, kept)
    pushed = local if sends or not (outgoing or incoming) else base
    applied = pushed
    if receives:
        applied = remote if outgoing and not sends else verdict.home
    return Settled(verdict, local, remote, sends, receives, pushed, applied)
