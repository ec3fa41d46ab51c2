"""Who fires a job, decided one job at a time.

A home enables a job only when the fetched repo already names it as the owner, and gives a job up only when it
has scanned that job disabled. So no crash, lost race or one-way run leaves two homes firing it.

The base has the shape of the home's value. It tells the owner's edits from edits made in the repo, and a
deleted copy from a removed job.
"""

from typing import NamedTuple

from ..model import Context, Mode, Sides, Standing, Verdict
from ..text.paths import to_portable
from .job import Job, Marker


class Case(NamedTuple):
    """One job as each side has it."""

    unit: str
    base: Job | None
    local: Job | None
    remote: Job | None
    context: Context
    before: Standing | None = None
    fixed: bool = False

    @classmethod
    def of(cls, unit: str, sides: Sides, context: Context) -> "Case":
        base, local, remote = (None if value is None else Job.read(value) for value in sides.of(unit))
        return cls(unit, base, local, remote, context, sides.before.get(unit), unit in sides.fixed)

    @property
    def mine(self) -> bool:
        """Whether the repo names this home as the owner."""
        return self.remote is not None and bool(self.me) and self.remote.owner == self.me

    @property
    def me(self) -> str:
        return self.context.instance

    def here(self, job: Job) -> Job:
        """A job from elsewhere as this home would project it, since it may spell out this home's path."""
        return job._replace(definition=to_portable(job.definition, self.context.root))

    def runs_everywhere(self, shared: Job) -> bool:
        named = bool(self.me) and self.context.mode is not Mode.ADD
        return named and shared.everywhere and shared.enabled and not shared.spent and not self.mine

    def fresh_copy(self, shared: Job) -> Job:
        job, enabled = self.here(shared), self.runs_everywhere(shared)
        return job.as_copy(Marker(shared.owner, job.fingerprint, enabled), enabled)

    def verdict(
        self,
        home: Job | None,
        shared: Job | None,
        reason: str = "",
        standing: Standing = Standing.AGREED,
        again: bool = False,
    ) -> Verdict:
        # A run that cannot carry the verdict out would only meet it again.
        again = again and self.context.mode is Mode.SYNC and not self.fixed
        return Verdict(
            self.unit, home.value if home else None, shared.value if shared else None, standing, reason, again=again
        )

    def stay(self, standing: Standing, reason: str = "") -> Verdict:
        return self.verdict(self.local, self.remote, reason, standing)


def decide(case: Case) -> Verdict:
    local, remote = case.local, case.remote
    if remote is None:
        return case.verdict(None, None) if local is None else _not_in_repo(case, local)
    if local is None:
        return _not_in_home(case, remote)
    if case.mine:
        return _as_owner(case, local, remote) if local.marker is None else _copy_of_mine(case, local, remote)
    if case.me and not remote.owner and (claim := _claim(case, local, remote)):
        return claim
    return _give_way(case, local, remote) if local.marker is None else _as_copy(case, local, local.marker, remote)


def malformed(job: Job) -> str:
    """Why Hermes could not list or run its jobs with this one among them, if so."""
    if not isinstance(job.definition.get("schedule"), dict):
        return "its schedule in the repo is not a JSON object, so Hermes could not load it"
    if not isinstance(job.definition.get("repeat") or {}, dict):
        return "its repeat in the repo is not a JSON object, so Hermes could not load it"
    return ""


def _not_in_repo(case: Case, local: Job) -> Verdict:
    base, marker = case.base, local.marker
    if marker is None:
        if base is not None and local.same_as(base):
            return case.verdict(None, None, "removed, as it was in the repo")
        if not case.me:
            return case.stay(Standing.OWN, "not shared, because this home has no name in the fleet")
        return case.verdict(local, local._replace(owner=case.me))
    if base is None:
        # It came from a backup, and enabling it is how a person says where it belongs.
        if local.enabled and case.me and not marker.everywhere:
            return case.verdict(local, Job(local.definition, True, local.runs, owner=case.me), again=True)
        reason = "a copy that is not in the repo; resume it to make it this machine's job"
    elif local.untouched and (marker.everywhere or not local.enabled):
        return case.verdict(None, None)
    else:
        reason = "its owner removed it; this copy stays because it was edited or enabled here"
    if marker.everywhere:
        local = local.as_copy(marker._replace(everywhere=False))
    return case.verdict(local, None, reason, Standing.OWN)


def _not_in_home(case: Case, remote: Job) -> Verdict:
    base = case.base
    deleted = case.stay(Standing.OWN, "this copy was deleted here, and does not return")
    if not case.mine:
        if base is not None or case.before in (Standing.OWN, Standing.DRIFT):
            return deleted
    elif base is not None and base.marker is None and case.before is not Standing.OWN:
        if case.before is Standing.CONFLICT or not base.same_as(case.here(remote)):
            return case.stay(Standing.CONFLICT, "removed here, but edited in the repo; it does not fire here")
        return case.verdict(None, None)
    elif remote.moving_to:
        handed = case.verdict(None, _handed_on(remote, base))
        # A base that went with the hand-over would let the deleted copy return.
        return handed if base is None else deleted._replace(shared=handed.shared)
    elif case.before is Standing.OWN and not case.context.mode.receives:
        return deleted
    if problem := malformed(remote):
        return case.stay(Standing.HELD, problem)
    if case.mine and case.context.mode is not Mode.ADD:
        return case.verdict(case.here(remote).as_own(remote.enabled), remote, "this machine owns it")
    copy = case.fresh_copy(remote)
    return case.verdict(copy, remote, "runs on every machine" if copy.enabled else f"disabled here: {_owned(remote)}")


def _as_owner(case: Case, local: Job, remote: Job) -> Verdict:
    if clashing := _edited_on_both_sides(case.base, local, case.here(remote)):
        return case.stay(Standing.CONFLICT, f"edited here and in the repo: {', '.join(clashing)}")
    shared = _with_owners_edits(case, local, remote)
    theirs = case.here(shared)
    # Only a two-way run can finish what it starts. Until then the job keeps firing here.
    if remote.moving_to and case.context.mode is Mode.SYNC and not case.fixed:
        copy = local.as_copy(Marker(remote.moving_to, theirs.fingerprint))
        return case.verdict(copy, shared, f"disabled here: it is moving to {remote.moving_to}", again=True)
    differences = local.differences(theirs) + (["enabled"] if local.enabled != shared.enabled else [])
    if not differences:
        return case.verdict(local, shared)
    if case.base is None:
        reason = f"this machine owns it, but the repo's version differs in {', '.join(differences)}"
        return case.stay(Standing.CONFLICT, reason)
    if shared != remote:
        # The base must record what was sent. The next run reports the drift that is left.
        return case.verdict(local, shared, again=True)
    return case.stay(Standing.DRIFT, f"edited in the repo, not here: {', '.join(differences)}")


def _edited_on_both_sides(base: Job | None, local: Job, theirs: Job) -> list[str]:
    edited = set(base.differences(local)) & set(base.differences(theirs)) if base else ()
    return [field for field in local.differences(theirs) if field in edited]


def _with_owners_edits(case: Case, local: Job, remote: Job) -> Job:
    base = case.base
    shared = remote if base is None else remote.with_edits(base, local)
    if base is None or base.enabled != local.enabled:
        shared = shared._replace(enabled=local.enabled)
    if shared.same_as(remote) and shared.enabled == remote.enabled:
        return remote
    # The count rides along with a real change, and never makes a commit by itself.
    return shared._replace(runs=local.runs)


def _copy_of_mine(case: Case, local: Job, remote: Job) -> Verdict:
    """The two ends of a move: the old owner has disabled the job, or the new owner has yet to enable it."""
    if remote.moving_to and local.enabled:
        reason = f"disabled here: it is moving to {remote.moving_to}"
        return case.verdict(local._replace(enabled=False), remote, reason, again=True)
    if remote.moving_to:
        return case.verdict(local, _handed_on(remote, local))
    if local.enabled and not remote.enabled and not (local.marker and local.marker.everywhere):
        return case.verdict(local, remote._replace(enabled=True), again=True)
    # It is the job that moves, not the older version that this home happened to receive.
    current = case.here(remote)
    job = current if local.untouched and not malformed(remote) else local
    own = job.as_own(remote.enabled, max(local.runs, remote.runs))
    return case.verdict(own, remote, "this machine now owns it", again=not own.same_as(current))


def _handed_on(remote: Job, last_seen: Job | None) -> Job:
    runs = max(remote.runs, last_seen.runs if last_seen else 0)
    return remote._replace(owner=remote.moving_to, moving_to="", runs=runs)


def _claim(case: Case, local: Job, remote: Job) -> Verdict | None:
    """A job with no owner goes to the first home that pushes while it runs the job. Nothing gets enabled."""
    if local.marker is not None:
        chosen = local.enabled and not local.marker.everywhere
        return case.verdict(local, remote._replace(owner=case.me, enabled=True), again=True) if chosen else None
    if remote.enabled and not local.enabled:
        return case.stay(Standing.DRIFT, "paused here and enabled in the repo; it has no owner")
    shared = _with_owners_edits(case, local, remote)._replace(owner=case.me, enabled=local.enabled)
    return case.verdict(local, shared, again=bool(shared.moving_to) or not local.same_as(case.here(shared)))


def _give_way(case: Case, local: Job, remote: Job) -> Verdict:
    """This home took the job for its own, and the repo says otherwise."""
    if not case.context.mode.receives:
        return case.stay(Standing.DRIFT, f"{_owned(remote)}; the next two-way sync makes this one a copy")
    theirs = case.here(remote)
    known = local if case.base is not None and local.same_as(case.base) else theirs
    everywhere = case.runs_everywhere(remote)
    copy = local.as_copy(Marker(remote.owner, known.fingerprint, everywhere), everywhere and local.enabled)
    reason = f"disabled here, so that it fires once: {_owned(remote)}" if local.enabled and not copy.enabled else ""
    return case.verdict(copy, remote, reason, again=not local.same_as(theirs))


def _as_copy(case: Case, local: Job, marker: Marker, remote: Job) -> Verdict:
    everywhere, theirs = case.runs_everywhere(remote), case.here(remote)
    enabled = local.enabled if everywhere == marker.everywhere else everywhere and not local.spent
    arrived_as = theirs.fingerprint if local.same_as(theirs) else marker.arrived_as
    copy = local.as_copy(Marker(remote.owner, arrived_as, everywhere), enabled)
    notes = []
    if enabled != everywhere:
        notes.append(f"enabled here too: {_owned(remote)}" if enabled else "paused here, though it runs everywhere")
    if differences := local.differences(theirs):
        notes.append(f"this copy differs from the repo's job in {', '.join(differences)}")
    if notes:
        return case.verdict(copy, remote, "; ".join(notes), Standing.DRIFT if differences else Standing.OWN)
    if enabled == local.enabled:
        return case.verdict(copy, remote)
    return case.verdict(copy, remote, "runs on every machine" if enabled else f"disabled here: {_owned(remote)}")


def _owned(remote: Job) -> str:
    return f"{remote.owner} owns it" if remote.owner else "it has no owner; resume it on the machine that should run it"
