"""A person's choice of a job's version, and a restore. Neither makes a second home fire a job."""

from ..model import Standing, Verdict
from .job import Job, Marker
from .rules import Case, decide, malformed


def taken(case: Case, wanted: Job | None, share: bool) -> Verdict:
    """`wanted` gives the definition. Who owns the job is never changed by taking a version of it."""
    if wanted is None:
        shared = None if share else case.remote
        return case.verdict(None, shared, standing=Standing.OWN if shared else Standing.AGREED)
    if (problem := malformed(wanted)) and not (case.local and case.local.same_as(wanted)):
        return case.stay(Standing.HELD, problem)
    wanted = wanted._replace(runs=max(job.runs for job in (wanted, case.local, case.remote) if job))
    shared = _shared(case, wanted) if share else case.remote
    home = _for_home(case._replace(remote=shared), wanted, share)
    if shared is None:
        return case.verdict(home, None, "it is not in the repo", Standing.OWN)
    if not home.same_as(case.here(shared)):
        return case.verdict(home, shared, "it differs from the repo's job", Standing.DRIFT)
    if home.marker and home.enabled != home.marker.everywhere:
        return case.verdict(home, shared, "a person enabled or paused this copy", Standing.OWN)
    if not home.marker and home.enabled != shared.enabled:
        return case.verdict(home, shared, "it differs from the repo's job", Standing.DRIFT)
    return case.verdict(home, shared)


def restored(case: Case, remote: Job) -> Verdict:
    """The repo's job: as the repo has it for its owner, and as a copy for any other home."""
    if problem := malformed(remote):
        return case.stay(Standing.HELD, problem)
    local = case.local
    runs = max(remote.runs, local.runs if local else 0)
    if case.mine and not remote.moving_to:
        return case.verdict(case.here(remote).as_own(remote.enabled, runs), remote)
    if not remote.owner and local is not None and local.marker is None:
        return case.verdict(case.here(remote).as_own(local.enabled and remote.enabled, runs), remote)
    return case.verdict(case.fresh_copy(remote)._replace(runs=runs), remote)


def restored_as_saved(case: Case, saved: Job | None, standing: Standing) -> Verdict:
    """This instance's saved version, brought up to date with who owns the job now."""
    if saved is None:
        return case.verdict(None, case.remote, standing=standing)
    saved = saved._replace(runs=max(saved.runs, case.local.runs if case.local else 0))
    home = decide(case._replace(base=None, local=saved)).home
    if case.mine and standing is Standing.DRIFT:
        # The owner needs a base, or its next edit could not be told from this drift. The next run reports it.
        standing = Standing.AGREED
    return case.verdict(None, case.remote, standing=standing)._replace(home=home)


def _shared(case: Case, wanted: Job) -> Job:
    remote = case.remote
    if remote is None:
        owner = wanted.owner or case.me
        return Job(wanted.definition, _enabled(case, wanted), wanted.runs, None, owner, wanted.everywhere)
    enabled = _enabled(case, wanted) if case.mine and not remote.moving_to else remote.enabled
    return remote._replace(definition=wanted.definition, enabled=enabled, runs=wanted.runs)


def _enabled(case: Case, wanted: Job) -> bool:
    """Whether the owner should run the job. A copy's switch says nothing about that."""
    if case.remote is None and not wanted.owner:
        # The home that this version came from may be running it.
        return wanted.enabled and case.local is not None and case.local.enabled
    if wanted.marker is None:
        return wanted.enabled
    own = case.local if case.local and case.local.marker is None else case.remote
    return own is not None and own.enabled


def _for_home(case: Case, wanted: Job, share: bool) -> Job:
    local, shared, job = case.local, case.remote, case.here(wanted)
    running = local is not None and local.enabled
    was_own = local is not None and local.marker is None
    if shared is None:
        if wanted.marker is None and wanted.owner in ("", case.me):
            return job.as_own(_enabled(case, wanted))
        # No fingerprint: an untouched copy of a removed job would be cleared by the next sync.
        owner = wanted.marker.copy_of if wanted.marker else wanted.owner
        return job.as_copy(Marker(owner, ""), running and wanted.enabled and wanted.marker is not None)
    if case.mine and (was_own or not shared.moving_to):
        undoes_take_over = wanted.marker and not wanted.enabled and not share and local and local.same_as(job)
        return job if undoes_take_over else job.as_own(shared.enabled if share else _enabled(case, wanted))
    if was_own and not shared.owner:
        return job.as_own(running and wanted.enabled)
    everywhere, theirs = case.runs_everywhere(shared), case.here(shared)
    arrived_as = wanted.marker.arrived_as if wanted.marker and not job.same_as(theirs) else theirs.fingerprint
    if wanted.marker is None:
        enabled = everywhere
    else:
        chosen_here = running and local is not None and local.marker is not None and not local.marker.everywhere
        enabled = wanted.enabled and (everywhere or chosen_here)
    return job.as_copy(Marker(shared.owner, arrived_as, everywhere), enabled)
