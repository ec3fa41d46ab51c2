"""Takes the steps of `strategies.cron.standby` that are due in this home, and sets its fences to match."""

import os
from collections.abc import Mapping
from functools import partial

from replicator.catalog import JOBS
from replicator.engine.leases import CLAIM, Held, Leases, Watched
from replicator.engine.observe import look_at
from replicator.engine.session import Session
from replicator.live.fences import has_marks, set_fences
from replicator.plan.notes import Note, held_whole
from replicator.plan.request import Request
from replicator.repo.jobs import job_files, shared_jobs
from replicator.repo.standbys import STANDBYS, read_standbys, standbys_file
from replicator.repo.view import View
from replicator.settings.fields import Duration
from replicator.strategies.cron.handover import Placement, placement
from replicator.strategies.cron.standby import Standby, Step, after_step, due_step
from replicator.strategies.model import Cause, Key, Mode, Standing, Unreadable, Why
from replicator.system import clock
from replicator.system.clock import Moment
from replicator.system.errors import RemoteError
from replicator.system.words import counted


class Placed:
    """The jobs and their standbys at one commit."""

    def __init__(self, session: Session, view: View) -> None:
        self.view, self.context = view, session.context(view)
        self.jobs = shared_jobs(view, self.context)
        self.standbys: dict[Key, Standby] = {}
        self.problem = ""
        """Why the standbys cannot be read."""
        try:
            self.standbys = read_standbys(view)
        except Unreadable as error:
            self.problem = str(error)

    def is_known(self, path: str) -> bool:
        """Whether anything follows from what the repo says, or does not say, of the jobs in this file."""
        return not self.problem and (path in self.jobs or path not in self.view.files)

    def job(self, key: Key) -> Placement | None:
        value = self.jobs.get(key[0], {}).get(key[1])
        return placement(value) if value else None

    def label(self, key: Key) -> str:
        return JOBS.document.label(key[1], self.jobs[key[0]][key[1]])

    def retired(self) -> set[str]:
        records = ((name, self.view.record(name)) for name in self.view.instances())
        return {name for name, record in records if record and record.retired}

    def jobs_of_others(self, me: str) -> dict[str, list[str]]:
        """By each other instance that is not retired: the names of its enabled jobs, also of those taken from it."""
        found: dict[str, list[str]] = {name: [] for name in sorted(set(self.view.instances()) - self.retired() - {me})}
        for key in ((path, id) for path, jobs in self.jobs.items() for id in jobs):
            job, standby = self.job(key), self.standbys.get(key)
            if job is None or not job.enabled:
                continue
            owners = {job.owner, standby.owner} if standby and standby.taken else {job.owner}
            for name in owners & found.keys():
                found[name].append(self.label(key))
        return found


class LeaseKeeper:
    """For a home that holds its name. The session's last fetch or push must have given `placed`."""

    def __init__(self, session: Session, request: Request, placed: Placed) -> None:
        self._session, self._request, self.placed = session, request, placed
        self._leases = Leases(session.home)
        self.commit: str | None = None
        self.notes: list[Note] = []
        self.taken: list[Key] = []
        """The jobs that this home has just taken over. It has yet to enable them."""
        self.newly_watched: list[Key] = []
        self._failure = ""
        self._done: dict[Key, Standby] = {}
        """What the commit that is being sent is about, as it stood before."""

    def keep(self) -> None:
        self._follow(self.placed)
        try:
            for step in Step:
                # This first look only saves a fetch. What is done is decided on the tip that it is pushed onto.
                if keys := self._due(step, self.placed, clock.now()):
                    self._take(step, keys)
        except RemoteError as error:
            self._failure = "; ".join(error.message.splitlines())
        finally:
            self._set_fences()
        self._report_troubles()

    def _follow(self, placed: Placed) -> None:
        """Bring this home's leases into line with the repo."""
        leases, me = self._leases, self._session.name
        held = {key: lease for key, lease in leases.held.items() if not placed.is_known(key[0])}
        watched = {}
        for key, standby in placed.standbys.items():
            job = placed.job(key)
            if job is None and key in leases.held:
                held[key] = leases.held[key]  # The job may come back before the standby is ended.
            elif job and job.owner == me and standby.term:
                lease = leases.held.get(key, Held(standby.after, None))
                held[key] = lease._replace(after=min(lease.after, standby.after))
            elif job and standby.watcher(job.owner) == me:
                watched[key] = self._watching(key, Watched(standby.after, job.owner, standby.term, "", clock.now()))
        for key in leases.held.keys() - held.keys() - placed.standbys.keys():
            if placed.job(key):
                self.notes.append(Note(*key, placed.label(key), Standing.AGREED, "it no longer has a standby"))
        leases.held, leases.watched = held, watched
        leases.notice(self._session.store.heartbeat_ids())
        leases.save()

    def _watching(self, key: Key, anew: Watched) -> Watched:
        old = self._leases.watched.get(key)
        if old is None:
            self.newly_watched.append(key)
        is_the_same = old is not None and (old.after, old.holder, old.term) == (anew.after, anew.holder, anew.term)
        return old if old and is_the_same else anew

    def _due(self, step: Step, placed: Placed, asked: Moment) -> list[Key]:
        # A change of owner is left to a run that can carry it through. The other steps keep a job firing here.
        is_allowed = self._request.mode.sends if step in (Step.CLAIM, Step.END) else self._is_plain_sync()
        if not (is_allowed and placed.standbys and placed.context.instance):
            return []
        due, retired = [], placed.retired()
        for key, standby in placed.standbys.items():
            held, watched = self._leases.held.get(key), self._leases.watched.get(key)
            stale, silent = held is None or held.used() >= CLAIM, watched is not None and watched.has_ended(asked)
            found = due_step(standby, placed.job(key), self._session.name, retired, stale=stale, silent=silent)
            if found is step and placed.is_known(key[0]):
                due.append(key)
        if step is Step.TAKE_OVER and due:
            return self._able_to_fire(placed.view, due)
        return due

    def _is_plain_sync(self) -> bool:
        return self._request.mode is Mode.SYNC and not self._request.only

    def _able_to_fire(self, view: View, keys: list[Key]) -> list[Key]:
        """A home that leaves a jobs file out, or cannot read it, would hold the lease and never fire the job."""
        given = look_at(self._session, view, Request(only=frozenset(path for path, _ in keys))).given
        broken = {path for path, document in given.scan.documents.items() if document.broken}
        return [key for key in keys if given.looked_for(key[0]) and key[0] not in broken]

    def _take(self, step: Step, keys: list[Key]) -> None:
        session, began = self._session, clock.now()
        what = f"job {ascii(keys[0][1])[1:-1]}" if len(keys) == 1 else counted(len(keys), "job")
        commit = session.publish(partial(self._files_after, step, began), f"{session.name}: {step.value.format(what)}")
        if commit is None:
            return
        before, self.placed, self.commit = self.placed, Placed(session, session.last_seen()), commit
        if step in (Step.CLAIM, Step.TAKE_OVER):
            self._leases.held |= {key: Held(standby.after, began) for key, standby in self._done.items()}
        self._follow(self.placed)
        if step is Step.TAKE_OVER:
            self.taken += self._done
        self.notes += filter(None, (self._notice(step, key, before) for key in self._done))

    def _files_after(self, step: Step, began: Moment, view: View) -> Mapping[str, bytes | None]:
        """`began` is from before `view` was fetched."""
        placed = self.placed = Placed(self._session, view)
        self._follow(placed)
        self._done = {key: placed.standbys[key] for key in self._due(step, placed, began)}
        standbys, files = dict(placed.standbys), dict[str, bytes | None]()
        jobs = {path: dict(units) for path, units in placed.jobs.items()}
        for (path, id), standby in self._done.items():
            if step is Step.END:
                del standbys[path, id]
                continue
            if not standby.term:
                # The answer to the first claim may be lost, and the standby would then be watching all the same.
                self._leases.held[path, id] = Held(standby.after, began)
            term = os.urandom(8).hex()
            standbys[path, id], jobs[path][id] = after_step(step, standby, jobs[path][id], self._session.name, term)
            if jobs[path] != placed.jobs[path]:
                files[path] = JOBS.document.render(jobs[path], view.read(path), placed.context)
        self._leases.save()
        return files | {STANDBYS: standbys_file(standbys)} if self._done else {}

    def _set_fences(self) -> None:
        home, leased = self._session.home, {path for path, _ in (*self.placed.standbys, *self._leases.held)}
        for path in {JOBS.path, *job_files(self.placed.view), *leased}:
            if path in leased or has_marks(home, path):
                set_fences(home, path, partial(self._may_fire, path))

    def _may_fire(self, path: str, id: str) -> bool | None:
        key, job = (path, id), self.placed.job((path, id))
        if key in self._leases.held or not self.placed.is_known(path):
            return self._leases.may_fire(key)
        if job and job.owner not in ("", self._session.name):
            # This run could not make it a copy: it only sent, or jobs were not due.
            return False if key in self.placed.standbys else None
        return True

    def _notice(self, step: Step, key: Key, before: Placed) -> Note | None:
        job, standby = before.job(key), self._done[key]
        if job is None or step in (Step.CLAIM, Step.END):
            return None
        reason = {
            Step.TAKE_OVER: f"taken over from {job.owner}, which has been silent for {Duration(standby.after)}",
            Step.ASK_BACK: f"{job.owner} took it over while this machine was silent, and is asked to hand it back",
        }[step]
        return Note(*key, before.label(key), Standing.AGREED, reason)

    def _report_troubles(self) -> None:
        if self.placed.problem:
            reason = f"no job is taken over while the repo's file cannot be read: {self.placed.problem}"
            self.notes.append(held_whole(STANDBYS, Why(reason, Cause.BAD_STANDBYS)))
        cause = self._failure or self.placed.problem or "only a sync that sends can renew it"
        for key, label in self._leases.fenced().items():
            reason = f"switched off here, because its lease has run out: {cause}"
            self.notes.append(Note(*key, label, Standing.HELD, reason, cause=Cause.FENCED))
        if self._failure and not self._leases.fenced():
            reason = f"a job's lease could not be changed: {self._failure}"
            self.notes.append(held_whole(STANDBYS, Why(reason, Cause.FENCED)))
