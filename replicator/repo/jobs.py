"""The repo's cron jobs, in every profile: also in those that this home does not sync."""

from contextlib import suppress

from replicator.catalog import JOBS, profile_of
from replicator.repo.view import View
from replicator.strategies.model import Context, Units, Unreadable


def is_job_file(path: str) -> bool:
    return path.endswith(JOBS.path) and path == profile_of(path) + JOBS.path


def job_files(view: View) -> list[str]:
    return [path for path in (JOBS.path, *view.in_profiles) if is_job_file(path) and path in view.files]


def shared_jobs(view: View, context: Context) -> dict[str, Units]:
    """By file. One that cannot be read is left out: a sync holds it, and says why."""
    found = {}
    for path in job_files(view):
        with suppress(Unreadable):
            found[path] = JOBS.document.parse(view.read(path) or b"", context)
    return found
