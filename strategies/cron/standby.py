"""A standby: a second machine that takes a job over while its owner is silent, so that the two never both fire it.

The two are a pair. Whichever of them the repo names as the job's owner holds a lease on it, and the other watches.

    step       who          what it writes
    claim      the holder   A commit with a new `term`. The first one tells the watcher that the holder knows the rule.
    renew      the holder   A heartbeat. It counts only if it lands while the lease runs; after that it takes a claim.
    fence      the holder   Its own jobs file, once half the lease has gone unrenewed. That needs no remote.
    take over  the watcher  A commit that makes it the owner, once it has seen no new term or heartbeat for `after`.
    ask back   the watcher  The usual move, if the job was taken from it.

The holder times a lease from before it wrote, and the watcher from after it read, each by its own clock. So the lease
has ended for the holder before it has for the watcher, and no renewal that counts can race a take-over. A claim can,
but both are pushes onto the tip that was read, and only one lands.
"""

from collections.abc import Collection
from enum import Enum
from typing import NamedTuple

from .handover import Placement, handed_over, moved, placement


class Standby(NamedTuple):
    owner: str
    """Where the job fires while all is well."""
    standby: str
    after: int
    """The length of the lease, in seconds."""
    term: str = ""
    """New with each claim and take-over. Empty until the owner has made its first claim."""
    taken: bool = False
    """The standby took the job over, and the owner has not had it back."""

    def watcher(self, holder: str) -> str:
        """Who may take the job from that instance. Nobody, if the holder may not know that it must renew."""
        if not self.term:
            return ""
        return {self.owner: self.standby, self.standby: self.owner}.get(holder, "")


class Step(Enum):
    """Each value is the subject of its commit."""

    END = "end the standby of {}"
    CLAIM = "claim the lease on {}"
    TAKE_OVER = "take over {}"
    ASK_BACK = "ask for {} back"


def due_step(
    standby: Standby, job: Placement | None, me: str, retired: Collection[str], *, stale: bool, silent: bool
) -> Step | None:
    """`stale`: this home's lease could not be renewed. `silent`: it has seen no renewal for a whole lease."""
    if job is None:
        return Step.END if me in (standby.owner, standby.standby) else None
    if job.owner == me:
        settled = _settled(standby, job)
        if settled.owner in retired or settled.standby in retired:
            return Step.END
        return Step.CLAIM if stale or not standby.term or settled != standby else None
    if standby.watcher(job.owner) != me:
        return None
    if silent and job.enabled and not job.everywhere:
        return Step.TAKE_OVER
    return Step.ASK_BACK if standby.taken and me == standby.owner and not job.moving_to else None


def after_step(step: Step, standby: Standby, value: str, me: str, term: str) -> tuple[Standby, str]:
    """The standby and the job's value in the repo, after any step but the end."""
    job = placement(value)
    if step is Step.CLAIM:
        return _settled(standby, job)._replace(term=term), value
    if step is Step.ASK_BACK:
        return standby, moved(value, me)
    value = handed_over(value, me)
    if job.moving_to not in ("", me):
        value = moved(value, job.moving_to)  # A move that the silent owner held up goes on from here.
    is_cover = me == standby.standby and job.moving_to != me
    return _settled(standby._replace(term=term, taken=is_cover), placement(value)), value


def _settled(standby: Standby, job: Placement) -> Standby:
    """The roles follow a job that a person has moved."""
    if job.owner != standby.standby:
        return standby._replace(owner=job.owner, taken=False)
    if standby.taken or job.moving_to:
        return standby
    return standby._replace(owner=standby.standby, standby=standby.owner)
