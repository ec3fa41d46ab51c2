"""The hand-over: how a job moves from one machine to another, so that the two never both fire it.

    step  who             writes    what                                                    function
    1     any machine     the repo  `moving_to` names the new owner. The owner fires on.    `moved`
    2     the old owner   its home  The job becomes a disabled copy. Nobody fires it.       `disable`
    3     the old owner   the repo  `owner` is the new owner, and `moving_to` is cleared.   `release`
    4     the new owner   its home  Its copy becomes its own job, and fires.                `take_over`

Each step is a run of its own, which starts from what it has read of the step before, never from what a run meant to
do. Step 3 needs a scan that found the job disabled or gone in the old owner's home. Step 4 needs a fetch that found the
new owner named in the repo. So after a crash, a lost race to push or a one-way run, a step has either happened or is
taken again, and the worst result is a time in which nobody fires the job. Step 2 asks for another run at once, so one
`sync` on the old owner takes steps 2 and 3.

A move can be called off until step 3. The old owner then takes its own job back by step 4.

Two changes skip these steps, on a person's word: `handed_over`, for an owner that no longer runs, and `everywhere`.
`rules.decide` says which step, if any, is due for a job.
"""

from typing import NamedTuple

from ..model import Standing
from ..sides import Verdict
from .case import JobCase
from .job import CopyMarker, Job, malformed

_TAKEN_OVER = "this machine now owns it"


class Placement(NamedTuple):
    """Where the repo says that a job fires. An empty name means nobody."""

    owner: str
    everywhere: bool
    moving_to: str
    enabled: bool


# What a person's command reads and changes. Each takes the job's value in the repo.


def placement(value: str) -> Placement:
    job = Job.read(value)
    return Placement(job.owner, job.everywhere, job.moving_to, job.enabled)


def moved(value: str, to: str) -> str:
    """Step 1: ask the owner to hand the job to another instance. Naming the owner calls a move off."""
    job = Job.read(value)
    if job.owner in ("", to):
        # There is no other owner to wait for.
        return handed_over(value, to)
    return job._replace(moving_to=to).value


def handed_over(value: str, to: str) -> str:
    """Change the owner at once. Safe only when the old owner no longer runs."""
    return Job.read(value)._replace(owner=to, moving_to="", marker=None).value


def everywhere(value: str, on: bool) -> str:
    """Let every home fire its copy of the job, or only the owner again."""
    return Job.read(value)._replace(everywhere=on, marker=None).value


# What a merge does in the home that the repo names as the owner.


def is_due_to_disable(case: JobCase, remote: Job) -> bool:
    """Only a run that can go on to step 3 takes step 2. Until there is one, the job keeps firing here."""
    return bool(remote.moving_to) and case.writes_both_sides


def disable(case: JobCase, local: Job, shared: Job) -> Verdict:
    """Step 2. `shared` is the repo's job with the owner's last edits, which so move with it."""
    copy = local.as_copy(CopyMarker(shared.moving_to, case.here(shared).fingerprint))
    return case.verdict(copy, shared, _moving(shared), again=True)


def release(case: JobCase, local: Job, remote: Job) -> Verdict:
    """Step 3, in a home whose job is a copy already."""
    if local.enabled:
        # The copy was resumed after step 2, or ran as a job that runs everywhere. It must be seen disabled first.
        return case.verdict(local._replace(enabled=False), remote, _moving(remote), again=True)
    return case.verdict(local, released(remote, local))


def released(remote: Job, last_seen: Job | None) -> Job:
    """The repo's job after step 3. It takes the old owner's count of runs along."""
    runs = max(remote.runs, last_seen.runs if last_seen else 0)
    return remote._replace(owner=remote.moving_to, moving_to="", runs=runs)


def take_over(case: JobCase, local: Job, remote: Job) -> Verdict:
    """Step 4: the repo names this home as the owner of a job of which it has a copy."""
    if local.resumed_by_person and not remote.enabled:
        # The job was paused when it moved, and has been resumed here since. The repo learns that first.
        return case.verdict(local, remote._replace(enabled=True), again=True)
    current = case.here(remote)
    # A copy is never updated, so it may be old. Unless a person edited it, the repo's version takes its place.
    job = current if local.untouched and not malformed(remote) else local
    own = job.as_own(remote.enabled, max(local.runs, remote.runs))
    if own.same_as(current):
        return case.verdict(own, remote, _TAKEN_OVER)
    # An agreed verdict would make the edit the base, and the next run would not know it for this home's.
    return case.verdict(own, remote, f"{_TAKEN_OVER}, with the edits made to its copy", Standing.DRIFT, again=True)


def _moving(remote: Job) -> str:
    return f"disabled here: it is moving to {remote.moving_to}"
