"""A person's choice of a job's version, and a restore. Neither makes a second home fire a job.

The chosen version, `wanted`, may come from the home, the repo, another instance or history, so it may have any of a
job's three shapes. It gives the definition. It never changes the owner of a job that the repo holds.
"""

from ..model import Standing
from ..sides import Verdict
from .case import JobCase
from .job import CopyMarker, Job, malformed
from .rules import decide

_DIFFERS = "it differs from the remote job"


def taken(case: JobCase, wanted: Job | None, share: bool) -> Verdict:
    """The verdict that gives `wanted` to the home, and with `share` to the repo too. `None` removes the job."""
    if wanted is None:
        if share or case.remote is None:
            return case.verdict(None, None)
        return case.verdict(None, case.remote, standing=Standing.OWN)
    already_here = case.local is not None and case.local.same_as(wanted)
    if (problem := malformed(wanted)) and not already_here:
        return case.stay(Standing.HELD, problem)
    # An older version does not give back the runs that the job has used since.
    wanted = wanted._replace(runs=max(job.runs for job in (wanted, case.local, case.remote) if job))
    shared = _for_repo(case, wanted) if share else case.remote
    home = _for_home(case._replace(remote=shared), wanted, share)
    return _compared(case, home, shared)


def restored(case: JobCase, remote: Job) -> Verdict:
    """The repo's job: as the repo has it for its owner, and as a copy for any other home."""
    if problem := malformed(remote):
        return case.stay(Standing.HELD, problem)
    local = case.local
    runs = max(remote.runs, local.runs if local else 0)
    if case.mine and not remote.moving_to:
        return case.verdict(case.here(remote).as_own(remote.enabled, runs), remote)
    if not remote.owner and local is not None and local.marker is None:
        # Nobody has claimed the job, and this home holds it as its own. It may go on firing, but does not start to.
        return case.verdict(case.here(remote).as_own(local.enabled and remote.enabled, runs), remote)
    return case.verdict(case.fresh_copy(remote)._replace(runs=runs), remote)


def restored_as_saved(case: JobCase, saved: Job | None, standing: Standing) -> Verdict:
    """This instance's saved version, brought up to date with who owns the job now."""
    if saved is None:
        # The instance had deleted the job.
        return case.verdict(None, case.remote, standing=standing)
    saved = saved._replace(runs=max(saved.runs, case.local.runs if case.local else 0))
    if standing is Standing.UNDONE and not saved.enabled:
        # The merge would do again what was undone: take the job over, or enable one that runs everywhere.
        return case.verdict(saved, case.remote, standing=standing)
    # The job may have moved since it was saved. The merge knows whether this home may still fire it.
    home = decide(case._replace(base=None, local=saved)).home
    if case.mine and standing is Standing.DRIFT:
        # The owner needs a base, or its next edit could not be told from this drift. The next run reports it.
        standing = Standing.AGREED
    return case.verdict(None, case.remote, standing=standing)._replace(home=home)


def _compared(case: JobCase, home: Job, shared: Job | None) -> Verdict:
    """The verdict with these two values, standing as they compare."""
    if shared is None:
        return case.verdict(home, None, "it is not in the repo", Standing.OWN)
    if not home.same_as(case.here(shared)):
        return case.verdict(home, shared, _DIFFERS, Standing.DRIFT)
    if home.marker and home.enabled != home.marker.everywhere:
        return case.verdict(home, shared, "a person enabled or paused this copy", Standing.OWN)
    if not home.marker and home.enabled != shared.enabled:
        return case.verdict(home, shared, _DIFFERS, Standing.DRIFT)
    return case.verdict(home, shared)


def _for_repo(case: JobCase, wanted: Job) -> Job:
    remote = case.remote
    if remote is None:
        # The job was removed from the repo, or never in it. A version from history returns to the owner that it had.
        owner = wanted.owner or case.me
        return Job(wanted.definition, _enabled_for_owner(case, wanted), wanted.runs, None, owner, wanted.everywhere)
    enabled = remote.enabled
    if case.mine and not remote.moving_to:
        # Only the owner switches a job on or off, and not during a move.
        enabled = _enabled_for_owner(case, wanted)
    return remote._replace(definition=wanted.definition, enabled=enabled, runs=wanted.runs)


def _enabled_for_owner(case: JobCase, wanted: Job) -> bool:
    """Whether the owner should run the job once `wanted` is taken."""
    local, remote = case.local, case.remote
    if remote is None and not wanted.owner:
        # Nothing says whose job this is. The home that this version came from may be running it, so it stays enabled
        # only if it is running here.
        return wanted.enabled and local is not None and local.enabled
    if wanted.marker is None:
        return wanted.enabled
    # The version is a copy, whose switch says nothing about the owner's. The job stays as it is switched today.
    if local is not None and local.marker is None:
        return local.enabled
    return remote is not None and remote.enabled


def _for_home(case: JobCase, wanted: Job, share: bool) -> Job:
    """`wanted` in the shape that this home must hold it in. `case.remote` is the repo's job after the choice."""
    local, shared = case.local, case.remote
    if shared is None:
        return _for_home_alone(case, wanted)
    held_as_own = local is not None and local.marker is None
    # An owner that has disabled the job for a move does not get it back by taking a version.
    if case.mine and (held_as_own or not shared.moving_to):
        return _for_owner(case, wanted, shared, share)
    if local is not None and held_as_own and not shared.owner:
        # Nobody has claimed the job. It may go on firing here, but does not start to.
        return case.here(wanted).as_own(local.enabled and wanted.enabled)
    return _for_other_home(case, wanted, shared)


def _for_home_alone(case: JobCase, wanted: Job) -> Job:
    """The repo does not have the job, and will not get it."""
    job = case.here(wanted)
    if wanted.marker is None and wanted.owner in ("", case.me):
        return job.as_own(_enabled_for_owner(case, wanted))
    # The copy gets no fingerprint, so it counts as edited. The next sync would clear an untouched one.
    if wanted.marker is None:
        # It is another home's job, from the repo's history.
        return job.as_copy(CopyMarker(wanted.owner, ""))
    fires_here = case.local is not None and case.local.enabled
    return job.as_copy(CopyMarker(wanted.marker.copy_of, ""), fires_here and wanted.enabled)


def _for_owner(case: JobCase, wanted: Job, shared: Job, share: bool) -> Job:
    job = case.here(wanted)
    if share:
        return job.as_own(shared.enabled)
    is_disabled_copy = wanted.marker is not None and not wanted.enabled
    if is_disabled_copy and case.local is not None and case.local.same_as(job):
        # An undo of the run that took the job over: the home gets back the copy that it had before.
        return job
    return job.as_own(_enabled_for_owner(case, wanted))


def _for_other_home(case: JobCase, wanted: Job, shared: Job) -> Job:
    """A copy, for a home that is not to fire the job as its owner."""
    job, theirs = case.here(wanted), case.here(shared)
    everywhere = case.runs_everywhere(shared)
    if wanted.marker is None:
        # The version is the owner's or the repo's, whose switch says nothing about this home's copy.
        return job.as_copy(CopyMarker(shared.owner, theirs.fingerprint, everywhere), everywhere)
    # The version is a copy. One that differs from the repo's job keeps its record of whether it was edited.
    arrived_as = theirs.fingerprint if job.same_as(theirs) else wanted.marker.arrived_as
    may_fire = everywhere or (case.local is not None and case.local.resumed_by_person)
    return job.as_copy(CopyMarker(shared.owner, arrived_as, everywhere), wanted.enabled and may_fire)
