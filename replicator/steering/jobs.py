"""The `jobs` command's work: where each cron job fires, and a person's changes to that.

A change is made in the repo, and each home follows at its next sync; this one follows at once. A move only asks the
job's owner to hand it over. The owner disables it before naming the next one, so it never fires in two places. The
rules of that hand-over are in `strategies.cron.handover`.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from replicator.catalog import JOBS
from replicator.engine.observe import Look, look_now
from replicator.engine.report import Report
from replicator.engine.session import Session
from replicator.live.fences import fenced_in
from replicator.operations.full_sync import sync_in
from replicator.operations.heartbeat import current_heartbeats
from replicator.plan.notes import address_of
from replicator.plan.request import Request
from replicator.plan.versions import Versions
from replicator.repo.jobs import is_job_file, job_files
from replicator.repo.records import RECORD, Record, encoded, folder_of
from replicator.repo.standbys import STANDBYS, read_standbys, standbys_file, standbys_if_readable
from replicator.repo.view import DamagedFile, View
from replicator.steering.addresses import named
from replicator.steering.job_needs import require_followed, warnings_for
from replicator.strategies.cron import handover
from replicator.strategies.cron.job import Job
from replicator.strategies.cron.standby import Standby
from replicator.strategies.model import Key, Mode, Unreadable
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import command
from replicator.system.words import counted, span

_JobEdit = Callable[[View, Key, str], str]
"""Gives the new value of a job in the repo. It is asked about every job, and again if the push loses a race."""
_StandbyEdit = Callable[[View, Key, handover.Placement, Standby | None], Standby | None]
"""Gives a job's new standby in the same way, from where the job is to be and the standby that it has."""


class _Edits(NamedTuple):
    jobs: _JobEdit
    standbys: _StandbyEdit


class ListedJob(NamedTuple):
    path: str
    id: str
    name: str
    schedule: str
    owner: str
    """Empty if nobody owns it, or the repo does not have it yet."""
    moving_to: str
    everywhere: bool
    enabled: bool
    in_repo: bool
    fires_here: bool
    also_fires_on: tuple[str, ...]
    """Other instances on which a person enabled the copy."""
    finished: bool = False
    """It has had its last run."""
    behind: bool = False
    """This home has an untouched copy of an older version."""
    standby: str = ""
    standby_after: int = 0
    """Seconds."""
    standby_in_force: bool = False
    """The owner knows of the standby."""
    taken_from: str = ""
    """The silent instance from which the standby has taken it over."""
    fenced: bool = False
    """It is switched off here for want of a lease."""

    @property
    def key(self) -> Key:
        return self.path, self.id


class Awaited(NamedTuple):
    """An owner whose next sync a change waits for."""

    last_heard: float | None
    silent: bool


@dataclass
class JobsChanged:
    report: Report
    jobs: list[ListedJob] = field(default_factory=list)
    """The jobs whose placement changed, as they stand now."""
    overlap: dict[str, list[str]] = field(default_factory=dict)
    """By retired instance: the jobs that it still fires, if it runs, until its next sync."""
    warnings: list[str] = field(default_factory=list)
    waits_for: dict[str, Awaited] = field(default_factory=dict)

    def data(self) -> dict[str, Any]:
        return self.report.data() | {
            "jobs": [job._asdict() for job in self.jobs],
            "fires_until_sync": self.overlap,
            "warnings": self.warnings,
            "waits_for": {name: awaited._asdict() for name, awaited in self.waits_for.items()},
        }


def list_jobs(look: Look) -> list[ListedJob]:
    """The jobs in the repo and in this home, of every profile that this home syncs."""
    versions, scan = look.versions, look.given.scan
    paths = {*job_files(look.given.view), *filter(is_job_file, scan.documents)}
    jobs, standbys = [], standbys_if_readable(look.given.view)
    for path in sorted(filter(versions.place, paths)):
        for id in {**versions.stored(path), **scan.units(path)}:
            jobs.append(_listed(look, (path, id), versions.shared((path, id)), standbys.get((path, id))))
    return jobs


def move(session: Session, words: list[str], to: str) -> JobsChanged:
    look = member_look(session)
    require_active(look.given.view, to)
    keys = [find(look, word) for word in words]

    def edit(view: View, key: Key, value: str) -> str:
        require_active(view, to)
        if key not in keys:
            return value
        if _is_active(view, handover.placement(value).owner):
            return handover.moved(value, to)
        return handover.handed_over(value, to)  # Its owner is retired or unknown, and would never hand it over.

    def settled(view: View, key: Key, job: handover.Placement, standby: Standby | None) -> Standby | None:
        """A job that a person leaves with the standby is no longer owed back."""
        return standby._replace(taken=False) if standby and key in keys and standby.standby == to else standby

    return change(look, keys, f"move {named_jobs(keys)} to {to}", jobs=edit, standbys=settled, going_to=to)


def everywhere(session: Session, words: list[str], *, on: bool) -> JobsChanged:
    look = member_look(session)
    keys = [find(look, word) for word in words]
    subject = f"run {named_jobs(keys)} {'everywhere' if on else 'at its owner alone'}"
    return change(
        look,
        keys,
        subject,
        jobs=lambda _, key, value: handover.everywhere(value, on) if key in keys else value,
        standbys=lambda _, key, __, standby: None if on and key in keys else standby,
    )


def retire(session: Session, name: str, heir: str = "") -> JobsChanged:
    """Give up an instance's name and hand its jobs on. What it saved stays in the repo."""
    look = member_look(session)
    view, here = look.given.view, name == session.name
    if view.record(name) is None:
        raise UsageError(f"there is no instance {name}", hint=f"the fleet has: {', '.join(view.instances())}")
    if not here:
        heir = heir or session.name
    owned = _owned_by(look, name)
    _require_heir(view, name, heir, needed=bool(owned))
    # A dry run would send nothing, so it would then find the home as unsettled as before.
    if here and not session.dry_run:
        _save_and_hand_on(session, heir)
    changed = change(
        look,
        [job.key for job in list_jobs(look) if job in owned or job.taken_from == name],
        f"retire {name}",
        jobs=lambda _, __, value: _without(name, heir, value),
        retiring=name,
        going_to=heir,
    )
    if not here and (firing := [job.name for job in owned if job.enabled]):
        changed.overlap[name] = firing
    return changed


def _without(retired: str, heir: str, value: str) -> str:
    """The job, placed so that it neither belongs to the retired instance nor moves to it."""
    placement = handover.placement(value)
    if placement.owner == retired:
        return handover.handed_over(value, placement.moving_to or heir)
    if placement.moving_to == retired:
        return handover.moved(value, placement.owner)  # This calls the move off.
    return value


def _owned_by(look: Look, name: str) -> list[ListedJob]:
    """This home also owns the jobs that it fires and has not sent yet."""
    here = name == look.session.name
    return [job for job in list_jobs(look) if job.owner == name or (here and job.fires_here and not job.in_repo)]


def _require_heir(view: View, name: str, heir: str, *, needed: bool) -> None:
    if heir == name or (needed and not heir):
        others = [other for other in view.instances() if other != name and _is_active(view, other)]
        hint = command("jobs", "retire", name, "--to", others[0]) if others else "join another machine first"
        raise UsageError(f"{name}'s jobs need another instance to go to", hint=hint)
    if heir:
        require_active(view, heir)


def _save_and_hand_on(session: Session, heir: str) -> None:
    """While this home still holds its name, it can send its last changes and stop its jobs before others start."""
    if sync_in(session, Request(capture_all=True)).needs_person:
        raise ReplicatorError(
            f"{session.name} is not retired: it has a conflict or a held unit, which it could then no longer send",
            hint=f"settle those first: {command('status')}",
            kind="unsettled",
        )
    mine = [job for job in list_jobs(look_now(session)) if job.owner == session.name and not job.moving_to]
    if mine:
        move(session, [address_of(job.key) for job in mine], heir)


def change(
    look: Look,
    keys: list[Key],
    subject: str,
    *,
    jobs: _JobEdit = lambda _, __, value: value,
    standbys: _StandbyEdit = lambda _, __, ___, old: old,
    retiring: str = "",
    going_to: str = "",
) -> JobsChanged:
    """Edit the repo, and have this home follow. `keys` has the jobs to report on, which may be `going_to` a machine."""
    session, edits = look.session, _Edits(jobs, standbys)
    if going_to:
        require_followed(look, keys, going_to)
    paths = frozenset({*job_files(look.given.view), *(path for path, _ in keys)})
    if any(look.versions.shared(key) is None for key in keys):
        sync_in(session, Request(only=paths))  # A job that is new here must be in the repo before it can be placed.

    def files(view: View) -> dict[str, bytes | None]:
        edited = _edited_files(session, view, edits)
        if retiring:
            edited[folder_of(retiring) + RECORD] = encoded(replace(view.record(retiring) or Record(), retired=True))
        return edited

    commit = session.publish(files, f"{session.name}: {subject}")
    if session.dry_run:
        changed = _as_it_would_be(look, keys, edits)  # The repo is as before, so a second look would show no change.
    else:
        report = sync_in(session, Request(only=paths)) if paths else Report(session.name, Mode.SYNC)
        report.commit = report.commit or commit
        listed = [job for job in list_jobs(look_now(session)) if job.key in keys]
        changed = JobsChanged(report, listed, {} if retiring else _taken_from_retired(look, listed))
    for job in changed.jobs if going_to else ():
        changed.warnings += warnings_for(look, job.key, job.name, going_to)
    had_standby = standbys_if_readable(look.given.view)
    ended = (job.name for job in changed.jobs if job.key in had_standby and not job.standby)
    changed.report.messages += [f"{name} no longer has a standby." for name in ended]
    _note_silences(look, changed, going_to)
    return changed


def _note_silences(look: Look, changed: JobsChanged, going_to: str) -> None:
    """A change needs a sync of the job's owner, and of the machine that it is going to."""
    me, heartbeats, now = look.session.name, current_heartbeats(look.session, look.given.view), time.time()
    for job in changed.jobs:
        if job.owner != me and (job.moving_to or (job.standby and not job.standby_in_force)):
            heard = heartbeats.of(job.owner)
            changed.waits_for[job.owner] = Awaited(heard.at, heard.is_silent(now)) if heard else Awaited(None, False)
    if changed.jobs and going_to != me and (heard := heartbeats.of(going_to)) and heard.is_silent(now):
        changed.warnings.append(f"{going_to} has been silent for {span(now - heard.at)}, and may fire nothing.")


def _as_it_would_be(look: Look, keys: list[Key], edits: _Edits) -> JobsChanged:
    jobs, view = [], look.given.view
    for key in dict.fromkeys(keys):
        # A job that is new here would first reach the repo as this home's.
        value = look.versions.shared(key) or handover.handed_over(look.versions.local(key) or "", look.session.name)
        value = edits.jobs(view, key, value)
        standby = edits.standbys(view, key, handover.placement(value), standbys_if_readable(view).get(key))
        jobs.append(_listed(look, key, value, standby))
    return JobsChanged(Report(look.session.name, Mode.SYNC, dry_run=True), jobs)


def _taken_from_retired(before: Look, jobs: list[ListedJob]) -> dict[str, list[str]]:
    """By retired instance: the enabled jobs that it has lost without a hand-over."""
    taken: dict[str, list[str]] = {}
    for job in jobs:
        value = before.versions.shared(job.key)
        if not value:
            continue
        old = handover.placement(value)
        record = before.versions.records.get(old.owner)
        if record and record.retired and old.enabled and job.owner != old.owner:
            taken.setdefault(old.owner, []).append(job.name)
    return taken


def _edited_files(session: Session, view: View, edits: _Edits) -> dict[str, bytes | None]:
    files, context = dict[str, bytes | None](), session.context(view)
    old_standbys = standbys_if_readable(view)
    standbys = dict(old_standbys)
    for path in job_files(view):
        try:
            stored = view.read(path)
            units = JOBS.document.parse(stored, context) if stored is not None else {}
        except Unreadable as error:
            raise ReplicatorError(
                f"the remote's {path} cannot be read: {error}",
                hint=f"correct it in the repo, or: {command('resolve', path, '--take', 'local')}",
                state=UNCHANGED,
                kind="damaged-remote",
            ) from None
        edited = {id: edits.jobs(view, (path, id), value) for id, value in units.items()}
        if edited != units:
            files[path] = JOBS.document.render(edited, stored, context)
        for id, value in edited.items():
            if standby := edits.standbys(view, (path, id), handover.placement(value), standbys.pop((path, id), None)):
                standbys[path, id] = standby
    if standbys != old_standbys:
        _require_readable_standbys(view)
        files[STANDBYS] = standbys_file(standbys)
    return files


def _require_readable_standbys(view: View) -> None:
    try:
        read_standbys(view)
    except Unreadable as error:
        raise DamagedFile(STANDBYS, str(error)) from None


def _listed(look: Look, key: Key, shared: str | None, standby: Standby | None) -> ListedJob:
    local = look.versions.local(key)
    value = shared or local or ""
    job, here = Job.read(value), Job.read(local) if local else None
    fenced = standby is not None and key[1] in fenced_in(look.session.home, key[0])
    return ListedJob(
        path=key[0],
        id=key[1],
        name=JOBS.document.label(key[1], value),
        schedule=_schedule_of(job),
        owner=job.owner,
        moving_to=job.moving_to,
        everywhere=job.everywhere,
        enabled=job.enabled,
        in_repo=shared is not None,
        fires_here=here is not None and here.enabled and not fenced,
        also_fires_on=_enabled_copies(look.versions, key, job),
        finished=job.finished,
        behind=here is not None and here.untouched and not here.same_as(job),
        standby=standby.standby if standby else "",
        standby_after=standby.after if standby else 0,
        standby_in_force=standby is not None and bool(standby.watcher(job.owner)),
        taken_from=standby.owner if standby and standby.taken and job.owner == standby.standby else "",
        fenced=fenced,
    )


def _schedule_of(job: Job) -> str:
    schedule = job.definition.get("schedule")
    if not isinstance(schedule, dict):
        return ""
    return str(schedule.get("display") or schedule.get("expr") or schedule.get("kind") or "")


def _enabled_copies(versions: Versions, key: Key, job: Job) -> tuple[str, ...]:
    """The other instances that fire a job which is not theirs to fire."""
    if job.everywhere:
        return ()
    names = []
    for name in versions.others:
        if name == job.owner or versions.records[name].retired:
            continue
        copy = versions.stored(key[0], folder_of(name)).get(key[1])
        if copy and Job.read(copy).enabled:
            names.append(name)
    return tuple(names)


def find(look: Look, word: str) -> Key:
    """A job by its id, its name or the start of either; with `PATH#` before it, in that file alone."""
    jobs = {job.key: job for job in list_jobs(look)}
    paths = sorted({path for path, _ in jobs})
    path, _, rest = word.partition("#")
    if path in paths:
        paths, word = [path], rest
    found = [key for path in paths for key in named(f"{path}#{word}", jobs, lambda key: jobs[key].name)]
    if len(found) > 1:
        raise UsageError(f"{word} could mean {' or '.join(map(address_of, found))}", hint="name one of them")
    if not found:
        raise ReplicatorError(f"there is no job {word}", hint=f"see {command('jobs')}", state=UNCHANGED, kind="no-job")
    if not _is_or_will_be_shared(look, jobs[found[0]]):
        raise ReplicatorError(
            f"the job {word} is not shared, so it cannot be placed",
            hint=f"see why: {command('status')}",
            state=UNCHANGED,
            kind="no-job",
        )
    return found[0]


def _is_or_will_be_shared(look: Look, job: ListedJob) -> bool:
    return job.in_repo or any((change.path, change.unit) == job.key for change in look.report.going("out"))


def member_look(session: Session) -> Look:
    """A look, from a home that may change the repo."""
    look = look_now(session)
    session.require_name(look.given.view)
    return look


def _is_active(view: View, name: str) -> bool:
    record = view.record(name) if name in view.instances() else None
    return record is not None and not record.retired


def require_active(view: View, name: str) -> None:
    if not _is_active(view, name):
        active = ", ".join(other for other in view.instances() if _is_active(view, other))
        what = f"{name} is retired" if name in view.instances() else f"there is no instance {name}"
        raise UsageError(what, hint=f"a job can go to: {active}")


def named_jobs(keys: list[Key]) -> str:
    return f"job {ascii(keys[0][1])[1:-1]}" if len(keys) == 1 else counted(len(keys), "job")
