"""The merge of jobs: who fires a job, and whose definition the repo holds, decided one job at a time.

A home enables a job only when the fetched repo already names it as the owner, and gives a job up only when it
has scanned that job disabled. So no crash, lost race or one-way run leaves two homes firing it. The steps of a move
between machines are in `handover`.

A job's base is a value that this home held: its own job, or its copy. It tells the owner's edits from edits made in
the repo, and a copy that was deleted here from a job that its owner removed.
"""

from ..model import Cause, Mode, Standing
from ..sides import Verdict
from . import handover
from .case import JobCase
from .job import CopyMarker, Job, malformed

_DELETED_COPY = "this copy was deleted here, and does not return"


def decide(case: JobCase) -> Verdict:
    local, remote = case.local, case.remote
    if remote is None:
        if local is None:
            return case.verdict(None, None)
        if local.marker is None:
            return _own_job_not_in_repo(case, local)
        return _copy_not_in_repo(case, local, local.marker)
    if local is None:
        return _not_in_home(case, remote)
    if case.mine:
        if local.marker is None:
            return _as_owner(case, local, remote)
        # The owner holds a copy only at the two ends of a move.
        if remote.moving_to:
            return handover.release(case, local, remote)
        return handover.take_over(case, local, remote)
    if case.me and not remote.owner and (claim := _claim(case, local, remote)):
        return claim
    if local.marker is None:
        return _give_way(case, local, remote)
    return _as_copy(case, local, local.marker, remote)


# One side lacks the job.


def _own_job_not_in_repo(case: JobCase, local: Job) -> Verdict:
    if case.base is not None and local.same_as(case.base):
        return case.verdict(None, None, "removed, as it was in the repo")
    if not case.me:
        return case.stay(Standing.OWN, "not shared, because this home has no name in the fleet")
    # The job is new, or was edited here while it was removed from the repo. An edit beats a deletion.
    return case.verdict(local, local._replace(owner=case.me))


def _copy_not_in_repo(case: JobCase, local: Job, marker: CopyMarker) -> Verdict:
    if case.base is None:
        # It came from a backup, and enabling it is how a person says where it belongs.
        if local.resumed_by_person and case.me:
            return case.verdict(local, Job(local.definition, True, local.runs, owner=case.me), again=True)
        reason = "a copy that is not in the repo; resume it to make it this machine's job"
    elif local.untouched and not local.resumed_by_person:
        # Its owner removed the job, and nobody here has shown an interest in the copy.
        return case.verdict(None, None)
    else:
        reason = "its owner removed it; this copy stays because it was edited or enabled here"
    if marker.everywhere:
        # We enabled it because the repo said so, and the repo no longer does.
        local = local.as_copy(marker._replace(everywhere=False))
    return case.verdict(local, None, reason, Standing.OWN)


def _not_in_home(case: JobCase, remote: Job) -> Verdict:
    base = case.base
    known_as_deleted = case.before is Standing.OWN
    if not case.mine:
        had_a_copy = base is not None or known_as_deleted or case.before is Standing.DRIFT
        if had_a_copy:
            return case.stay(Standing.OWN, _DELETED_COPY)
    elif base is not None and base.marker is None and not known_as_deleted and case.before is not Standing.UNDONE:
        return _removed_by_owner(case, base, remote)
    elif remote.moving_to:
        # The job is to move on, and cannot fire in a home that lacks it, so it is released at once.
        shared = handover.released(remote, base)
        if base is None:
            return case.verdict(None, shared)
        # An agreed verdict would drop the base, and the next run would bring the deleted copy back as a new one.
        return case.verdict(None, shared, _DELETED_COPY, Standing.OWN)
    elif known_as_deleted and not case.context.mode.receives:
        # The job was moved to a home that had deleted its copy. It arrives with the next run that writes the home.
        return case.stay(Standing.OWN, _DELETED_COPY)
    return _arriving(case, remote)


def _removed_by_owner(case: JobCase, base: Job, remote: Job) -> Verdict:
    if case.before is Standing.CONFLICT or not base.same_as(case.here(remote)):
        return case.stay(Standing.CONFLICT, "removed here, but edited in the repo; it does not fire here")
    return case.verdict(None, None)


def _arriving(case: JobCase, remote: Job) -> Verdict:
    if problem := malformed(remote):
        return case.stay(Standing.HELD, problem)
    if case.mine and case.context.mode is not Mode.ADD:
        return case.verdict(case.here(remote).as_own(remote.enabled), remote, "this machine owns it")
    copy = case.fresh_copy(remote)
    return case.verdict(copy, remote, _why_switched(copy, remote))


# This home is the owner.


def _as_owner(case: JobCase, local: Job, remote: Job) -> Verdict:
    if clashing := _edited_on_both_sides(case.base, local, case.here(remote)):
        waiting = f"; its move to {remote.moving_to} waits until this is settled" if remote.moving_to else ""
        return case.stay(Standing.CONFLICT, f"edited here and in the repo: {', '.join(clashing)}{waiting}")
    shared = _with_owners_edits(case, local, remote)
    if handover.is_due_to_disable(case, remote):
        return handover.disable(case, local, shared)
    differences = local.differences(case.here(shared))
    if local.enabled != shared.enabled:
        differences.append("enabled")
    if not differences:
        return case.verdict(local, shared)
    if case.base is None:
        # The base was lost, or never made, so nothing says which side was edited.
        reason = f"this machine owns it, but the remote version differs in {', '.join(differences)}"
        return case.stay(Standing.CONFLICT, reason)
    if shared != remote:
        # Each side edited other fields. The base must record what was sent, and only an agreed verdict moves it.
        # The next run reports the repo's edit as drift.
        return case.verdict(local, shared, again=True)
    return case.stay(Standing.DRIFT, f"edited in the repo, not here: {', '.join(differences)}")


def _edited_on_both_sides(base: Job | None, local: Job, theirs: Job) -> list[str]:
    """The fields that the two sides changed to different values."""
    if base is None:
        return []
    edited = set(base.differences(local)) & set(base.differences(theirs))
    return [field for field in local.differences(theirs) if field in edited]


def _with_owners_edits(case: JobCase, local: Job, remote: Job) -> Job:
    """The repo's job with what this home has changed since the base."""
    base = case.base
    shared = remote if base is None else remote.with_edits(base, local)
    if base is None or base.enabled != local.enabled:
        shared = shared._replace(enabled=local.enabled)
    if shared.same_as(remote) and shared.enabled == remote.enabled:
        return remote
    # The count of runs is sent along with a real change, and never makes a commit by itself.
    return shared._replace(runs=local.runs)


# Another home is the owner, or none is.


def _claim(case: JobCase, local: Job, remote: Job) -> Verdict | None:
    """A job with no owner goes to the first home that pushes while it runs the job. Nothing gets enabled."""
    if local.marker is not None:
        if not local.resumed_by_person:
            return None
        return case.verdict(local, remote._replace(owner=case.me, enabled=True), again=True)
    if remote.enabled and not local.enabled:
        # The home that the repo's version came from may be running it.
        return case.stay(Standing.DRIFT, "paused here and enabled in the repo; it has no owner")
    shared = _with_owners_edits(case, local, remote)._replace(owner=case.me, enabled=local.enabled)
    more_to_do = bool(shared.moving_to) or not local.same_as(case.here(shared))
    return case.verdict(local, shared, again=more_to_do)


def _give_way(case: JobCase, local: Job, remote: Job) -> Verdict:
    """This home holds the job as its own, but the repo does not name it as the owner. The job becomes a copy."""
    if not case.context.mode.receives:
        return case.stay(Standing.DRIFT, f"{_owned(remote)}; the next two-way sync makes this one a copy")
    theirs = case.here(remote)
    # A job that has not changed since the base counts as an untouched copy, even if the repo's has moved on.
    unedited = case.base is not None and local.same_as(case.base)
    arrived_as = local.fingerprint if unedited else theirs.fingerprint
    everywhere = case.runs_everywhere(remote)
    copy = local.as_copy(CopyMarker(remote.owner, arrived_as, everywhere), everywhere and local.enabled)
    reason = ""
    if local.enabled and not copy.enabled:
        reason = f"disabled here, so that it fires once: {_owned(remote)}"
    return case.verdict(copy, remote, reason, again=not local.same_as(theirs))


def _as_copy(case: JobCase, local: Job, marker: CopyMarker, remote: Job) -> Verdict:
    """A copy keeps its definition. Only its marker follows the repo, and its switch when `everywhere` changes."""
    everywhere, theirs = case.runs_everywhere(remote), case.here(remote)
    enabled = local.enabled
    if everywhere != marker.everywhere:
        # Since the last run, the job has begun or ceased to run on every machine.
        enabled = everywhere and not local.spent
    arrived_as = theirs.fingerprint if local.same_as(theirs) else marker.arrived_as
    copy = local.as_copy(CopyMarker(remote.owner, arrived_as, everywhere), enabled)

    notes = []
    if everywhere and copy.finished:
        notes.append("it has had its last run here")
    elif enabled != everywhere:
        notes.append(f"enabled here too: {_owned(remote)}" if enabled else "paused here, though it runs everywhere")
    differences = local.differences(theirs)
    if differences and copy.untouched and enabled:
        notes.append(
            f"it fires here as an older version than the remote one, which differs in {', '.join(differences)}"
        )
        return case.verdict(copy, remote, "; ".join(notes), Standing.DRIFT)._replace(cause=Cause.OUTDATED_COPY)
    if copy.untouched:
        # It is only behind its owner. That needs nobody: it does not fire, and a move brings it up to date.
        differences = []
    if differences:
        notes.append(f"this copy differs from the remote job in {', '.join(differences)}")
    if notes:
        return case.verdict(copy, remote, "; ".join(notes), Standing.DRIFT if differences else Standing.OWN)
    if enabled == local.enabled:
        return case.verdict(copy, remote)
    return case.verdict(copy, remote, _why_switched(copy, remote))


def _why_switched(copy: Job, remote: Job) -> str:
    return "runs on every machine" if copy.enabled else f"disabled here: {_owned(remote)}"


def _owned(remote: Job) -> str:
    return f"{remote.owner} owns it" if remote.owner else "it has no owner; resume it on the machine that should run it"
