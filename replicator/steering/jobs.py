"""The `jobs` command's work: where each cron job fires, and a person's changes to that.

A change is made in the repo, and each home follows at its next sync; this one follows at once. A move only asks the
job's owner to hand it over. The owner disables it before naming the next one, so it never fires in two places. The
rules of that hand-over are in `strategies.cron.handover`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from replicator.catalog import JOBS, profile_of
from replicator.engine.observe import Look, look_now
from replicator.engine.report import Report
from replicator.engine.session import Session
from replicator.operations.full_sync import sync_in
from replicator.plan.notes import address_of
from replicator.plan.request import Request
from replicator.plan.versions import Versions
from replicator.repo.records import RECORD, Record, encoded, folder_of
from replicator.repo.view import View
from replicator.steering.addresses import named
from replicator.strategies.cron import handover
from replicator.strategies.cron.job import Job
from replicator.strategies.model import Key, Mode, Unreadable
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import command
from replicator.system.words import counted

_JobEdit = Callable[[View, Key, str], str]
"""Gives the new value of a job in the repo. It is asked about every job, and again if the push loses a race."""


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

    @property
    def key(self) -> Key:
        return self.path, self.id


@dataclass
class JobsChanged:
    report: Report
    jobs: list[ListedJob] = field(default_factory=list)
    """The jobs whose placement changed, as they stand now."""
    overlap: dict[str, list[str]] = field(default_factory=dict)
    """By retired instance: the jobs that it still fires, if it runs, until its next sync."""

    def data(self) -> dict[str, Any]:
        return self.report.data() | {"jobs": [job._asdict() for job in self.jobs], "fires_until_sync": self.overlap}


def list_jobs(look: Look) -> list[ListedJob]:
    """The jobs in the repo and in this home, of every profile that this home syncs."""
    versions, scan = look.versions, look.given.scan
    paths = {*_job_files(look.given.view), *filter(_is_job_file, scan.documents)}
    jobs = []
    for path in sorted(filter(versions.place, paths)):
        for id in {**versions.stored(path), **scan.units(path)}:
            jobs.append(_listed(look, (path, id), versions.shared((path, id))))
    return jobs


def move(session: Session, words: list[str], to: str) -> JobsChanged:
    look = _member_look(session)
    _require_active(look.given.view, to)
    keys = [_find(look, word) for word in words]

    def edit(view: View, key: Key, value: str) -> str:
        _require_active(view, to)
        if key not in keys:
            return value
        if _is_active(view, handover.placement(value).owner):
            return handover.moved(value, to)
        return handover.handed_over(value, to)  # Its owner is retired or unknown, and would never hand it over.

    return _change(look, keys, edit, f"move {_named(keys)} to {to}")


def everywhere(session: Session, words: list[str], *, on: bool) -> JobsChanged:
    look = _member_look(session)
    keys = [_find(look, word) for word in words]
    subject = f"run {_named(keys)} {'everywhere' if on else 'at its owner alone'}"
    return _change(look, keys, lambda _, key, value: handover.everywhere(value, on) if key in keys else value, subject)


def retire(session: Session, name: str, heir: str = "") -> JobsChanged:
    """Give up an instance's name and hand its jobs on. What it saved stays in the repo."""
    look = _member_look(session)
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
    keys = [job.key for job in owned]
    changed = _change(look, keys, lambda _, __, value: _without(name, heir, value), f"retire {name}", retiring=name)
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
        _require_active(view, heir)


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


def _change(look: Look, keys: list[Key], edit: _JobEdit, subject: str, retiring: str = "") -> JobsChanged:
    """Edit the jobs in the repo, and have this home follow. `keys` has those to report on."""
    session = look.session
    paths = frozenset({*_job_files(look.given.view), *(path for path, _ in keys)})
    if any(look.versions.shared(key) is None for key in keys):
        sync_in(session, Request(only=paths))  # A job that is new here must be in the repo before it can be placed.

    def files(view: View) -> dict[str, bytes]:
        edited = _edited_files(session, view, edit)
        if retiring:
            edited[folder_of(retiring) + RECORD] = encoded(replace(view.record(retiring) or Record(), retired=True))
        return edited

    commit = session.publish(files, f"{session.name}: {subject}")
    if session.dry_run:
        return _as_it_would_be(look, keys, edit)  # The repo is as before, so a second look would show no change.
    report = sync_in(session, Request(only=paths)) if paths else Report(session.name, Mode.SYNC)
    report.commit = report.commit or commit
    jobs = [job for job in list_jobs(look_now(session)) if job.key in keys]
    return JobsChanged(report, jobs, {} if retiring else _taken_from_retired(look, jobs))


def _as_it_would_be(look: Look, keys: list[Key], edit: _JobEdit) -> JobsChanged:
    jobs = []
    for key in dict.fromkeys(keys):
        # A job that is new here would first reach the repo as this home's.
        value = look.versions.shared(key) or handover.handed_over(look.versions.local(key) or "", look.session.name)
        jobs.append(_listed(look, key, edit(look.given.view, key, value)))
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


def _edited_files(session: Session, view: View, edit: _JobEdit) -> dict[str, bytes]:
    files, context = {}, session.context(view)
    for path in _job_files(view):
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
        edited = {id: edit(view, (path, id), value) for id, value in units.items()}
        if edited != units:
            files[path] = JOBS.document.render(edited, stored, context)
    return files


def _listed(look: Look, key: Key, shared: str | None) -> ListedJob:
    local = look.versions.local(key)
    value = shared or local or ""
    job = Job.read(value)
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
        fires_here=bool(local and Job.read(local).enabled),
        also_fires_on=_enabled_copies(look.versions, key, job),
        finished=job.finished,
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


def _find(look: Look, word: str) -> Key:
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


def _member_look(session: Session) -> Look:
    """A look, from a home that may change the repo."""
    look = look_now(session)
    session.require_name(look.given.view)
    return look


def _job_files(view: View) -> list[str]:
    """Also those of profiles that this home does not sync, in which a retired instance may own jobs."""
    return list(filter(_is_job_file, view.files))


def _is_job_file(path: str) -> bool:
    return path == profile_of(path) + JOBS.path


def _is_active(view: View, name: str) -> bool:
    record = view.record(name) if name in view.instances() else None
    return record is not None and not record.retired


def _require_active(view: View, name: str) -> None:
    if not _is_active(view, name):
        active = ", ".join(other for other in view.instances() if _is_active(view, other))
        what = f"{name} is retired" if name in view.instances() else f"there is no instance {name}"
        raise UsageError(what, hint=f"a job can go to: {active}")


def _named(keys: list[Key]) -> str:
    return f"job {ascii(keys[0][1])[1:-1]}" if len(keys) == 1 else counted(len(keys), "job")
