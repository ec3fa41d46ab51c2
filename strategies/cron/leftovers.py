"""Run state that has reached the repo: it bears on no merge, enters no home, and is taken out by the job's owner.

Only by the owner, because an owner on an earlier release sends it anew after each run. To that release, a field that
another home has removed is an edit in conflict with its own.
"""

from ..model import Standing
from ..sides import Verdict
from .case import JobCase
from .job import Job
from .sightings import is_unknown

_CLEANED = "its run state is taken out of the repo; earlier commits still hold it"


def for_home(job: Job, case: JobCase) -> Job:
    """A version from the repo or its history, without what is run state in this home."""
    return job.setting_aside(case.context.run_state.get(case.unit, ()))._replace(leftovers={})


def set_aside(case: JobCase) -> JobCase:
    """The case with no run state in any definition, including the kind that only this home has found out."""
    names = case.context.run_state.get(case.unit, ())
    base, remote = (job and job.setting_aside(names) for job in (case.base, case.remote))
    return case._replace(base=base, remote=remote)


def with_copy_cleaned(case: JobCase) -> JobCase:
    """An untouched copy lets go of the unknown fields that the owner has taken out, or they would be drift for good."""
    local, remote = case.local, case.remote
    if local is None or remote is None or not case.context.mode.receives:
        return case
    gone = [name for name in local.meaning.keys() - remote.meaning.keys() if is_unknown(name, case.context)]
    if not ((gone or local.leftovers) and local.untouched):
        return case
    return case._replace(local=local.setting_aside(gone)._replace(leftovers={}))


def with_repo_cleaned(verdict: Verdict, case: JobCase) -> Verdict:
    if verdict.shared is None or case.remote is None or not case.remote.leftovers:
        return verdict
    is_ours_to_clean = case.mine or (bool(case.me) and not case.remote.owner)
    if not (is_ours_to_clean and case.context.mode.sends):
        return verdict
    shared = for_home(Job.read(verdict.shared), case)
    reason = verdict.reason or (_CLEANED if verdict.standing is Standing.AGREED else "")
    return verdict._replace(shared=shared.value, reason=reason)
