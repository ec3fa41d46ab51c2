"""One run: scan, fetch, plan, push, apply. Every command that moves units is a request to this."""

import time
from contextlib import nullcontext
from pathlib import Path

from replicator.catalog import IGNORE_FILE, Place, Tier
from replicator.engine import health
from replicator.engine.apply import MOVED, Applier
from replicator.engine.report import Report, summary
from replicator.engine.session import Session, attempts
from replicator.engine.undo_log import UndoLog
from replicator.home import STATE_FOLDER
from replicator.live.scan import UNSTEADY, Scanner, load_catalog
from replicator.operations import idle as rest
from replicator.operations.idle_inputs import watched
from replicator.plan.model import Contents, Given, Moved, Plan
from replicator.plan.notes import Note
from replicator.plan.planner import make_plan
from replicator.plan.request import Request
from replicator.plan.state import WHOLE, Advance
from replicator.repo.choices import spent_decisions, with_decisions
from replicator.repo.view import View
from replicator.strategies.model import Mode, Standing
from replicator.strategies.text.secrets import find_secrets
from replicator.system.hashes import Hashes

SAVED_FILES = ("settings.yaml", "schedule.json")
"""Our own files that are saved with the instance, so that a rebuilt machine is set up as before."""
_PASSES = 4


def run(session: Session, request: Request, view: View | None = None) -> Report:
    """Carry out a request in an open session, after finishing a restore or undo that was cut short.

    `view` is the remote's tip, if it has just been fetched.
    """
    whole = not session.preview and not request.only and request.mode in (Mode.SYNC, Mode.PUSH, Mode.PULL)
    with health.recording(session.home) if whole else nullcontext():
        if session.state.unfinished:
            view = None
            finish_interrupted(session)
        this = Run(session, request)
        report = this.complete(view)
        if this.at_rest and rest.is_plain(request):
            _remember_rest(session, this.at_rest, report)
    return report


def _remember_rest(session: Session, given: Given, report: Report) -> None:
    if report.displaced or report.snapshots_skipped or not report.tip:
        return
    session.journal.checkpoint()
    if files := watched(given.scan, session.started_ns):
        home, settings, address = session.home, session.settings, session.store.address
        network = tuple(int(value) if isinstance(value, int) else value for value in settings.network)
        packed = rest.packed(home, files, given.context, int(settings.limits.file_size))
        last = rest.Rest(report, address.text, bool(address.path), settings.branch, network, packed)
        rest.remember(home, last, files.stamps[f"{home.root}/{STATE_FOLDER}/settings.yaml"])


def finish_interrupted(session: Session) -> None:
    unfinished = session.state.unfinished
    if unfinished is None or session.preview:
        return
    if unfinished["command"] == "restore":
        from replicator.operations.restore import finish_restore

        finish_restore(session, unfinished.get("pending"))
    else:
        from replicator.operations.undo import finish_undo

        finish_undo(session, unfinished["run"])
        session.journal.set(unfinished=None)


class Run:
    def __init__(self, session: Session, request: Request) -> None:
        self.session, self.request = session, request
        self.report = Report(session.name, request.mode, session.preview)
        self.undo = UndoLog(session.folder, "resolve" if request.choices and request.mode.sends else request.mode)
        self.at_rest: Given | None = None
        """What the run was given, if it found nothing at all to do."""
        self.skipped: dict[str, str] = {}
        """The paths that the last apply left alone, with the reason."""
        self._fetched: View | None = None
        self._hashes: Hashes
        self._hasty = not session.preview and request.mode.receives

    def complete(self, view: View | None = None) -> Report:
        """Make passes until nothing asks for another: a job that changes hands, or a file that moved under us."""
        self._fetched = view
        for _ in range(_PASSES):
            if not self.session.healing(self._pass):
                break
        self.undo.prune(self.session.settings.undo)
        return self.report

    def prepare(self, view: View) -> Given:
        """Scan the home, and gather all that a plan against `view` needs."""
        session, request = self.session, self.request
        context = session.context(view, request.mode)
        record = view.record(session.name)
        if session.name and not context.instance:
            retired = record is not None and record.retired
            self.report.displaced = "copied" if session.identity.copied else "retired" if retired else "replaced"
            context = context._replace(mode=Mode.PULL if request.mode.sends else request.mode)
        snapshots = self._snapshots_due() or not context.instance
        self.report.snapshots_skipped = not snapshots

        def wanted(place: Place) -> bool:
            return (snapshots or place.artifact.tier is Tier.VERSIONED) and request.touches(place.path)

        catalog = load_catalog(session.home, session.settings)
        hashes = self._hashes = Hashes(session.folder / "hashes")
        scan = Scanner(session.home, session.settings, catalog, hashes, context).run(wanted)
        hashes.save(complete=snapshots and not request.only)
        if request.mode is not Mode.RESTORE and session.state.unfinished:
            for path, reason in session.state.unfinished.get("unwritten", {}).items():
                scan.held[path] = f"a restore has yet to put it back: {reason}"
        contents = Contents(scan, view, lambda path: Path(scan.root, path).read_bytes())
        saved = view.saved(session.name)
        state, home_id = session.state, session.identity.id
        return Given(
            request, catalog, scan, view, state, context, contents, session.name, home_id, record, saved, wanted
        )

    def carry_out(self, given: Given, plan: Plan, *, foreign: bool = False) -> bool:
        """Apply a plan whose commit, if any, has landed. Returns whether another pass is called for."""
        session, skipped = self.session, {}
        if not session.preview:
            session.journal.advance(Advance.none() if foreign else plan.pushed)
        if plan.writes and not session.preview:
            applier = Applier(given, session.journal, self.undo, session.settings.limits.file_size, foreign=foreign)
            skipped = applier.apply(plan.writes, plan.unscreened)
            written = {write.path: write.entry for write in plan.writes if write.entry and write.path not in skipped}
            self._hashes.learn(written, applier.stamps)
        self.skipped = skipped
        done = [change for change in plan.changes if change.direction == "out" or change.path not in skipped]
        notices = [note for note in self.report.standing(Standing.AGREED) if note not in plan.notes]
        held = [Note(path, WHOLE, path, Standing.HELD, reason) for path, reason in skipped.items()]
        self.report.changes += done
        self.report.notes = [*notices, *plan.notes, *held]
        self.report.memory, self.report.tip = plan.memory, self.report.commit or given.view.tip
        unsteady = MOVED in skipped.values() or UNSTEADY in given.scan.held.values()
        rules_arrived = any(change.path == IGNORE_FILE and change.direction == "in" for change in done)
        return not session.preview and (plan.again or unsteady or rules_arrived)

    def _pass(self) -> bool:
        session, request = self.session, self.request
        for _ in attempts():
            view, self._fetched = self._fetched or session.fetch(), None
            given = with_decisions(self.prepare(view))._replace(hasty=self._hasty)
            plan = make_plan(given, {} if request.only else self._saved_files(given))
            plan.commit |= spent_decisions(given)
            try:
                if not plan.commit or session.preview or self._push(given, plan):
                    break
            except Moved:
                continue
        idle = not (plan.commit or plan.writes or any(plan.pushed) or self.report.changes or session.state.by_hand)
        again = self.carry_out(given, plan)
        self._hasty &= not plan.unscreened
        self.at_rest = given if idle and not (again or session.state.intents) else None
        if not (session.preview or request.only or self.report.snapshots_skipped):
            self._completed(given)
        if request.choices and not any(note.reason == MOVED for note in self.report.notes):
            self.request = request._replace(choices={})
        return again

    def _push(self, given: Given, plan: Plan) -> bool:
        session = self.session
        session.store.keep(given.contents.read(blob) for blob in plan.keep)
        seen = given.mode is Mode.SYNC and not given.request.only
        commit = session.send(given.view, plan.commit, given.contents.read, self._message(plan), plan.pushed, seen=seen)
        self.report.commit = commit or self.report.commit
        return commit is not None

    def _completed(self, given: Given) -> None:
        session = self.session
        if session.settings.snapshot_every and given.mode.sends:
            session.journal.set(snapshot_at=time.time())
        if given.mode in (Mode.SYNC, Mode.PULL, Mode.RESTORE):
            session.journal.set(by_hand=False)
            if session.state.tip and given.context.instance:
                session.store.mark_seen(session.name, session.state.tip)

    def _snapshots_due(self) -> bool:
        request, since = self.request, time.time() - self.session.state.snapshot_at
        asked = request.capture_all or request.only or request.choices or request.mode in (Mode.ADD, Mode.RESTORE)
        return bool(asked) or not 0 <= since < self.session.settings.snapshot_every

    def _saved_files(self, given: Given) -> dict[str, bytes]:
        paths = (path for name in SAVED_FILES if (path := self.session.home.state_dir / name).exists())
        files = {f"{STATE_FOLDER}/{path.name}": path.read_bytes() for path in paths}
        return {path: data for path, data in files.items() if not find_secrets(data, given.context.allowed)}

    def _message(self, plan: Plan) -> str:
        sent = [change for change in plan.changes if change.direction == "out"]
        subject = self.request.message or f"{self.session.name}: {summary(sent) or 'own values'}"
        paths = list(dict.fromkeys(ascii(change.path)[1:-1] for change in sent))
        listed = paths if len(paths) <= 20 else [*paths[:20], f"and {len(paths) - 20:,} more"]
        return "\n".join([subject, "", *listed]).strip()
