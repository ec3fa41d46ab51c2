"""Where each cron job fires, and a person's changes to that.

A change is made in the repo, and each home follows at its next sync; this one follows at once. A move goes by
way of its owner, who disables the job before naming the next one, so it never fires in two places.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from replicator.catalog import profile_of
from replicator.engine.observe import Look, look_now
from replicator.engine.report import Report
from replicator.engine.session import Session
from replicator.operations.full_sync import sync_in
from replicator.plan.notes import address_of
from replicator.plan.request import Request
from replicator.repo.records import RECORD, Record, encoded, folder_of
from replicator.repo.view import View
from replicator.steering.addresses import named
from replicator.strategies.cron import handover
from replicator.strategies.cron.job import Job
from replicator.strategies.cron.strategy import CronStrategy
from replicator.strategies.model import Key, Mode, Unreadable
from replicator.system.errors import UNCHANGED, ReplicatorError, UsageError
from replicator.system.hints import command

JOBS = "cron/jobs.json"
_STRATEGY = CronStrategy()


class Listed(NamedTuple):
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


@dataclass
class Changed:
    report: Report
    jobs: list[Listed] = field(default_factory=list)
    """The jobs whose placement changed, as they stand now."""
    overlap: dict[str, list[str]] = field(default_factory=dict)
    """By retired instance: the jobs that it still fires, if it runs, until its next sync."""

    def data(self) -> dict[str, Any]:
        return self.report.data() | {"jobs": [job._asdict() for job in self.jobs], "fires_until_sync": self.overlap}


def listed(look: Look) -> list[Listed]:
    versions, documents = look.versions, look.given.scan.documents
    paths = sorted({*_job_files(look.given.view), *(path for path in documents if _is_job_file(path))})
    units = {path: {**versions.stored(path), **(documents[path].units if path in documents else {})} for path in paths}
    keys = [(path, id) for path in paths if versions.place(path) for id in units[path]]
    return [_listed(look, key, versions.shared(key)) for key in keys]


def move(session: Session, words: list[str], to: str) -> Changed:
    look = _member_look(session)
    _require_active(look.given.view, to)
    keys = [_find(look, word) for word in words]

    def edit(view: View, key: Key, value: str) -> str:
        _require_active(view, to)
        if key not in keys:
            return value
        if _is_active(view, handover.placement(value).owner):
            return handover.moved(value, to)
        return handover.handed_over(value, to)

    return _change(look, keys, edit, f"move {_named(keys)} to {to}")


def everywhere(session: Session, words: list[str], *, on: bool) -> Changed:
    look = _member_look(session)
    keys = [_find(look, word) for word in words]
    subject = f"run {_named(keys)} {'everywhere' if on else 'at its owner alone'}"
    return _change(look, keys, lambda _, key, value: handover.everywhere(value, on) if key in keys else value, subject)


def retire(session: Session, name: str, heir: str = "") -> Changed:
    """Give up an instance's name and hand its jobs on. What it saved stays in the repo."""
    look = _member_look(session)
    view, here = look.given.view, name == session.name
    if view.record(name) is None:
        raise UsageError(f"there is no instance {name}", hint=f"the fleet has: {', '.join(view.instances())}")
    heir = heir or ("" if here else session.name)
    owned = [job for job in listed(look) if job.owner == name or (here and not job.in_repo and job.fires_here)]
    if heir == name or (owned and not heir):
        others = [other for other in view.instances() if other != name and _is_active(view, other)]
        hint = command("jobs", "retire", name, "--to", others[0]) if others else "join another machine first"
        raise UsageError(f"{name}'s jobs need another instance to go to", hint=hint)
    if heir:
        _require_active(view, heir)
    if here and not session.preview:
        _save_and_hand_on(session, heir)

    def edit(_: View, key: Key, value: str) -> str:
        at = handover.placement(value)
        if at.owner == name:
            return handover.handed_over(value, at.moving_to or heir)
        return handover.moved(value, at.owner) if at.moving_to == name else value

    changed = _change(look, [(job.path, job.id) for job in owned], edit, f"retire {name}", retiring=name)
    if not here and (firing := [job.name for job in owned if job.enabled]):
        changed.overlap[name] = firing
    return changed


def _save_and_hand_on(session: Session, heir: str) -> None:
    """While this home still holds its name, it can send its last changes and stop its jobs before others start."""
    if sync_in(session, Request(capture_all=True)).needs_person:
        raise ReplicatorError(
            f"{session.name} is not retired: it has a conflict or a held unit, which it could then no longer send",
            hint=f"settle those first: {command('status')}",
            kind="unsettled",
        )
    mine = [job for job in listed(look_now(session)) if job.owner == session.name and not job.moving_to]
    if mine:
        move(session, [address_of((job.path, job.id)) for job in mine], heir)


def _change(
    look: Look, keys: list[Key], edit: Callable[[View, Key, str], str], subject: str, retiring: str = ""
) -> Changed:
    session, versions = look.session, look.versions
    paths = tuple({*_job_files(look.given.view), *(path for path, _ in keys)})
    follow = Request(only=frozenset(paths))
    if any(versions.shared(key) is None for key in keys) and not session.preview:
        sync_in(session, follow)

    def files(view: View) -> dict[str, bytes]:
        edited = _edited_files(session, view, edit)
        if retiring:
            edited[folder_of(retiring) + RECORD] = encoded(replace(view.record(retiring) or Record(), retired=True))
        return edited

    commit = session.publish(files, f"{session.name}: {subject}")
    if session.preview:
        values = {key: versions.shared(key) or _as_first_shared(look, key) for key in keys}
        jobs = [_listed(look, key, edit(look.given.view, key, value)) for key, value in values.items()]
        return Changed(Report(session.name, Mode.SYNC, dry_run=True), jobs)
    report = sync_in(session, follow) if paths else Report(session.name, Mode.SYNC)
    report.commit = report.commit or commit
    changed = Changed(report, [job for job in listed(look_now(session)) if (job.path, job.id) in keys])
    for job in changed.jobs:
        before = handover.placement(value) if (value := versions.shared((job.path, job.id))) else None
        record = versions.records.get(before.owner) if before else None
        if before and before.enabled and record and record.retired and job.owner != before.owner and not retiring:
            changed.overlap.setdefault(before.owner, []).append(job.name)
    return changed


def _edited_files(session: Session, view: View, edit: Callable[[View, Key, str], str]) -> dict[str, bytes]:
    files, context = {}, session.context(view)
    for path in _job_files(view):
        try:
            stored = view.read(path)
            units = _STRATEGY.parse(stored or b"", context)
        except Unreadable as error:
            raise ReplicatorError(
                f"the remote's {path} cannot be read: {error}",
                hint=f"correct it in the repo, or: {command('resolve', path, '--take', 'local')}",
                state=UNCHANGED,
                kind="damaged-remote",
            ) from None
        edited = {id: edit(view, (path, id), value) for id, value in units.items()}
        if edited != units:
            files[path] = _STRATEGY.render(edited, stored, context)
    return files


def _listed(look: Look, key: Key, shared: str | None) -> Listed:
    versions = look.versions
    local = versions.local(key)
    value = shared or local or ""
    job, schedule = Job.read(value), Job.read(value).definition.get("schedule")
    when = schedule.get("display") or schedule.get("expr") or schedule.get("kind") if isinstance(schedule, dict) else ""
    copies = (name for name in versions.others if name != job.owner and not versions.records[name].retired)
    saved = {name: versions.stored(key[0], folder_of(name)).get(key[1]) for name in copies}
    also = tuple(name for name, copy in saved.items() if copy and Job.read(copy).enabled and not job.everywhere)
    return Listed(
        path=key[0],
        id=key[1],
        name=_STRATEGY.label(key[1], value),
        schedule=str(when or ""),
        owner=job.owner,
        moving_to=job.moving_to,
        everywhere=job.everywhere,
        enabled=job.enabled,
        in_repo=shared is not None,
        fires_here=bool(local and Job.read(local).enabled),
        also_fires_on=also,
    )


def _as_first_shared(look: Look, key: Key) -> str:
    return handover.handed_over(look.versions.local(key) or "", look.session.name)


def _find(look: Look, word: str) -> Key:
    """A job by its id, its name or the start of either; with `PATH#` before it, in that file alone."""
    jobs = {(job.path, job.id): job for job in listed(look)}
    path, _, rest = word.partition("#")
    if any(path == key[0] for key in jobs):
        jobs, word = {key: job for key, job in jobs.items() if key[0] == path}, rest
    paths = sorted({key[0] for key in jobs})
    found = [key for path in paths for key in named(f"{path}#{word}", jobs, lambda key: jobs[key].name)]
    if len(found) > 1:
        raise UsageError(f"{word} could mean {' or '.join(map(address_of, found))}", hint="name one of them")
    if not found:
        raise ReplicatorError(f"there is no job {word}", hint=f"see {command('jobs')}", state=UNCHANGED, kind="no-job")
    if not jobs[found[0]].in_repo and not any((c.path, c.unit) == found[0] for c in look.report.going("out")):
        raise ReplicatorError(
            f"the job {word} is not shared, so it cannot be placed",
            hint=f"see why: {command('status')}",
            state=UNCHANGED,
            kind="no-job",
        )
    return found[0]


def _member_look(session: Session) -> Look:
    look = look_now(session)
    session.require_name(look.given.view)
    return look


def _job_files(view: View) -> list[str]:
    return list(filter(_is_job_file, view.files))


def _is_job_file(path: str) -> bool:
    return path.endswith(JOBS) and path == profile_of(path) + JOBS


def _is_active(view: View, name: str) -> bool:
    record = view.record(name) if name in view.instances() else None
    return record is not None and not record.retired


def _require_active(view: View, name: str) -> None:
    if not _is_active(view, name):
        active = ", ".join(other for other in view.instances() if _is_active(view, other))
        what = f"{name} is retired" if name in view.instances() else f"there is no instance {name}"
        raise UsageError(what, hint=f"a job can go to: {active}")


def _named(keys: list[Key]) -> str:
    return f"job {ascii(keys[0][1])[1:-1]}" if len(keys) == 1 else f"{len(keys):,} jobs"
