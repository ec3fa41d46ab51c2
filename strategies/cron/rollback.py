"""A job's value in the repo after a rollback. Its definition and its switch go back.

Its count of runs and its owner do not. An earlier owner would fire it beside the present one until that had synced.
"""

from .job import Job

_PAUSED = "it is back, but paused, since it may have had its runs already; if not, resume it where it belongs"


def without_edit(old: Job, edited: Job, now: Job) -> Job | None:
    """`None` if a field of that edit was changed again since."""
    if set(old.differences(edited)) & set(edited.differences(now)) & set(old.differences(now)):
        return None
    job = now.with_edits(edited, old)
    enabled = now.enabled if old.enabled == edited.enabled else old.enabled
    return job._replace(enabled=enabled and not job.spent)


def returning(old: Job, last: Job) -> tuple[Job, str]:
    """Hermes removes a job after its last run, which the repo cannot tell from any other removal."""
    job = last._replace(definition=old.definition, enabled=old.enabled, runs=max(old.runs, last.runs), leftovers={})
    if job.enabled and (old.limit or last.limit):
        return job._replace(enabled=False), _PAUSED
    return job, ""
